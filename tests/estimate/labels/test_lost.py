import numpy as np
import pytest
from pytest import approx

from recallwatch.model.time import DAY, HOUR
from tests.estimate.labels.support import assert_right, figure, monitor, text
from tests.files.support import report
from tests.simulation.imperfect_labels import PAYMENTS, charged_back_payments, lose_ids, payments, truth
from tests.simulation.replay import START, Replay, result


def losing(share, seed=1, since=0, **options):
    rng = np.random.default_rng(seed)
    return lose_ids(
        charged_back_payments(rng, **{"size": 20_000} | options), "chargebacks", share, rng, since
    )


def lost(outcome):
    return monitor(outcome)["lost_labels"]["chargebacks"]


@pytest.mark.parametrize("days", [60, 200])
def test_ids_of_another_kind_withhold_recall_by_every_route(reported, days):
    world = losing(1, days=days)
    world.columns |= {
        "shop": np.resize(["a", "b"], len(world)),
        "model": np.resize(["v1", "v1", "v2"], len(world)),
    }
    settings = PAYMENTS | {"segments": ["shop"], "objectives": {"recall": 0.7}}
    found = reported(world, settings)
    for which in ({}, {"window": "56d"}, {"shop": "a"}, {"model": "v2"}):
        assert figure(found, **which).withheld == "labels_lost"
    assert not any(point["recall"]["value"] for point in monitor(found)["history"])
    assert_right(figure(found, "precision"), truth(world, "precision"), 0.01)
    assert lost(found)["matters"]
    assert "found no prediction" in text(reported(world, settings, format="table"))
    assert reported(world, settings, "--check").status == 4


def test_the_bounds_hold_the_truth(reported):
    world = losing(0.4, since=100 * DAY)
    found = figure(reported(world, PAYMENTS), window="56d")
    assert found.withheld == "labels_lost"
    assert 0.6 < found.lower < truth(world, "recall", 144 * DAY) < found.upper


def test_a_few_strays_cost_nobody_their_figures(reported):
    whole, found = reported(losing(0), PAYMENTS), reported(losing(0.008), PAYMENTS)
    assert 0 < lost(found)["by_cause"]["unmatched"] <= 5
    assert not lost(found)["matters"]
    assert figure(found).value == approx(figure(whole).value, abs=0.002)


def test_labels_for_predictions_from_before_the_first_are_no_loss(reported):
    world = losing(0, days=300)
    world.time = np.where(world.time < 100 * DAY, np.inf, world.time)
    found = reported(world, PAYMENTS, at=300 * DAY)
    assert lost(found)["by_cause"] == {}
    assert_right(figure(found), truth(world, "recall", 100 * DAY, 300 * DAY), 0.02)


@pytest.mark.parametrize(
    ("predictions", "source", "withheld"),
    [
        ({}, {}, "labels_lost"),
        ({}, {"unmatched": "ignore"}, None),
        ({"filter": "shop == 'a'"}, {}, None),
        ({"filter": "shop == 'a'"}, {"unmatched": "lost"}, "labels_lost"),
    ],
)
def test_a_source_may_cover_other_items(reported, predictions, source, withheld):
    world = losing(0)
    world.columns["shop"] = shop = np.resize(["a", "b"], len(world))
    if not predictions:
        world.time = np.where(shop == "a", world.time, np.inf)
    labels = [one | source for one in PAYMENTS["labels"]]
    found = reported(world, PAYMENTS | {"predictions": predictions, "labels": labels}, at=200 * DAY)
    assert figure(found).withheld == withheld
    assert lost(found)["matters"] == bool(withheld)


def test_unreadable_labels_withhold_only_what_they_could_change(tmp_path):
    (predictions := tmp_path / "p.csv").write_text(
        "id,prediction\n" + "".join(f"{n},{int(n < 100)}\n" for n in range(1000))
    )
    (labels := tmp_path / "l.jsonl").write_text(
        "".join(f'{{"id": {n}, "label": 1}}\n' if n % 5 > 1 else '{"id"\n' for n in range(120))
    )
    found = report(predictions, labels, "--unlabelled", "negative")
    assert figure(found, "precision").withheld == "labels_lost"
    assert figure(found, "precision").upper == 1


def test_with_a_label_on_every_item_further_labels_change_nothing(tmp_path):
    (predictions := tmp_path / "p.csv").write_text(
        "id,prediction\n" + "".join(f"{n},{int(n < 40)}\n" for n in range(100))
    )
    (labels := tmp_path / "l.csv").write_text(
        "id,label\n" + "".join(f"{n},{int(n % 100 < 50)}\n" for n in range(1000))
    )
    assert figure(report(predictions, labels)).value == 0.8


@pytest.mark.parametrize("live", [False, True])
def test_too_short_a_horizon_is_said_with_the_recall_and_the_horizon_that_would_do(reported, live):
    world = charged_back_payments(np.random.default_rng(3), size=60_000, days=240, longest=200 * DAY)
    settings = PAYMENTS | {"horizon": "36d"}  # 16% come later, and 1% after 81 days
    if live:
        with Replay(world, settings) as replay:
            for day in range(1, 241):
                replay.read(day * DAY)
                replay.engine.advance(START + day * DAY, START + day * DAY)  # which forgets, as a daemon does
            scores = replay.at(240 * DAY)
        short, recall = (
            vars(scores.labels.lost["chargebacks"].short_horizon),
            result(scores, "settled").figures["recall"],
        )
    else:
        found = reported(world, settings)
        short, recall = lost(found)["short_horizon"], figure(found, window="settled")
        short["enough"] = 1000 * short["enough_seconds"]
        said = text(reported(world, settings, format="table"))
        assert "The horizon is too short" in said
    assert short["share"] == approx(0.16, abs=0.04)
    assert short["recall_with_late"] == approx(0.8, abs=0.02)
    assert 65 * DAY < short["enough"] < 130 * DAY
    assert recall.value == approx(0.8 / (0.8 + 0.2 * 0.84), abs=0.02)


def test_a_loss_long_ago_withholds_only_the_figures_of_its_time(reported):
    world = losing(0, median=60_000, longest=HOUR)
    name, items, *rest = world.labels.pop()
    world.labels.append((name, items + len(world) * (world.time[items] < 100 * DAY), *rest))
    found = reported(world, PAYMENTS | {"horizon": "5h"})
    assert figure(found).withheld == "labels_lost"
    assert_right(figure(found, window="56d"), truth(world, "recall", 144 * DAY), 0.01)
    assert not lost(found)["matters"]
    assert "found no prediction" in text(reported(world, PAYMENTS | {"horizon": "5h"}, format="table"))


@pytest.mark.parametrize("horizon", [{"horizon": "5h"}, {}])
def test_a_file_of_labels_may_cover_more_time_than_the_predictions(reported, horizon):
    world = losing(0, median=60_000, longest=HOUR)
    world.time = np.where(abs(world.time - 100 * DAY) < 50 * DAY, world.time, np.inf)
    found = reported(world, {key: PAYMENTS[key] for key in ("unlabelled", "labels")} | horizon, at=200 * DAY)
    assert_right(figure(found), truth(world, "recall", 50 * DAY, 150 * DAY), 0.001)


def test_a_loss_while_every_flag_had_its_label_leaves_todays_flags_alone():
    world, delay = payments(np.random.default_rng(1), size=20_000)
    world.label("reviews", world.flagged, 4 * DAY).label(
        "chargebacks", world.positive & ~world.flagged, delay
    )
    old = world.flagged & world.positive & (abs(world.time - 60 * DAY) < 10 * DAY)
    world.label("reviews", old, 4 * DAY)
    name, items, *rest = world.labels.pop()
    world.labels.append((name, items + len(world), *rest))
    with Replay(world, PAYMENTS | {"horizon": "30d", "windows": ["14d"], "unlabelled": "negative"}) as replay:
        found = result(replay.at(200 * DAY), "14d").figures["precision"]
    assert_right(found, truth(world, "precision", 186 * DAY), 0.05)


@pytest.mark.parametrize(
    ("share", "days", "prior", "matters"), [(0, 15, {}, False), (1, 50, {}, True), (1, 15, {"7d": 0.1}, True)]
)
def test_a_new_monitor_waits_for_slow_labels_to_match(reported, share, days, prior, matters):
    rng = np.random.default_rng(1)
    world, delay = payments(rng, size=20_000)
    world.label("reviews", world.flagged, HOUR)
    world.label("chargebacks", world.positive & ~world.flagged, np.maximum(delay, 20 * DAY))
    world = lose_ids(world, "chargebacks", share, rng, 0)
    world.time = np.where(world.time < 100 * DAY, np.inf, world.time)
    found = reported(world, PAYMENTS | {"estimation": {"prior_delay": prior}}, at=(100 + days) * DAY)
    assert lost(found)["matters"] == matters
    assert figure(found).value is None
