"""With nothing left to estimate, every figure is the plain formula."""

import math
from dataclasses import asdict

import numpy as np
import pytest
from sklearn import metrics

from recallwatch.alerts.assess import assess
from recallwatch.config.monitor import Monitor
from recallwatch.model.reasons import REASONS
from recallwatch.model.time import DAY, HOUR, MINUTE
from tests.simulation.replay import START, Replay, World, result

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def typed(tp, fp, fn, tn, over=1):
    cell = np.repeat(np.arange(4), [tp, fp, fn, tn])
    return World(np.linspace(0, over, len(cell)), cell < 2, cell % 2 == 0)


def scored(world, at=DAY, **settings):
    with Replay(world, settings) as replay:
        return replay.at(at, details=True)


def values(found):
    return {name: figure.value for name, figure in found.figures.items()}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ((0, 0, 10, 990), {"accuracy": 0.99, "precision": 0, "recall": 0, "f1": 0, "cost": 2000}),
        ((20, 80, 0, 0), {"precision": 0.2, "recall": 1, "f1": 1 / 3, "mcc": None}),
        ((1, 0, 99, 0), {"precision": 1, "recall": 0.01, "f1": 2 / 101, "specificity": None}),
        ((0, 0, 0, 50), {"precision": None, "recall": None, "f1": None, "accuracy": 1, "cost": 0}),
        (
            (70, 330, 30, 9570),
            {"f1": 0.28, "cost": 7650, "cost_flagging_nothing": 20_000, "accuracy_flagging_nothing": 0.99}
            | {"cost_flagging_everything": 49_500, "fbeta": 41 * 70 / (41 * 70 + 330 + 40 * 30)},
        ),
    ],
)
def test_textbook_cases(cells, expected):
    found = values(result(scored(typed(*cells).label("labels", True), cost={"fn": 200, "fp": 5}), "all"))
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("silence", ["negative", "unknown", {"flagged": "unknown", "passed": "negative"}])
@pytest.mark.parametrize("seed", range(4))
def test_every_label_in_gives_what_scikit_learn_does_whatever_the_delays(seed, silence):
    rng = np.random.default_rng(seed)
    world = World(rng.uniform(0, 10 * DAY, 600), rng.random(600) < 0.3, rng.random(600) < 0.3)
    amount = world.columns["amount"] = rng.integers(1, 500, 600).astype(float)
    world.columns |= {"model": rng.integers(0, 3, 600)}
    weight = rng.choice([1, 2, 10], 600) ** (seed % 2)  # Every other file is downsampled.
    world.columns["sample_rate"] = 1 / weight
    world.label("labels", True, (10 * DAY - world.time) * rng.random(600) ** (1 + 5 * world.flagged))
    cost = {"fp": 5, "fn": {"fixed": 15, "amount": 0.5}, "tp": -2}
    scores = scored(world, 10 * DAY, horizon="90d", unlabelled=silence, cost=cost, analysis={"beta": 2})

    assert (scores.warming_up, scores.downsampled) == (False, seed % 2)
    for model, chosen in ((None, world.time >= 0), ("v1", world.columns["model"] == 1)):
        truth, flagged, amounts = world.positive[chosen], world.flagged[chosen], amount[chosen]
        weights = weight[chosen]
        expected = {
            "precision": metrics.precision_score(truth, flagged, sample_weight=weights),
            "recall": metrics.recall_score(truth, flagged, sample_weight=weights),
            "f1": metrics.f1_score(truth, flagged, sample_weight=weights),
            "fbeta": metrics.fbeta_score(truth, flagged, beta=2, sample_weight=weights),
            "accuracy": metrics.accuracy_score(truth, flagged, sample_weight=weights),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, flagged, sample_weight=weights),
            "mcc": metrics.matthews_corrcoef(truth, flagged, sample_weight=weights),
            "kappa": metrics.cohen_kappa_score(truth, flagged, sample_weight=weights),
            "specificity": metrics.recall_score(~truth, ~flagged, sample_weight=weights),
            "prevalence": np.average(truth, weights=weights),
            "recall_by_amount": metrics.recall_score(truth, flagged, sample_weight=amounts * weights),
            "cost": weights @ np.where(flagged, np.where(truth, -2, 5), truth * (15 + amounts / 2)),
        }
        found = result(scores, "14d", model)
        assert {name: values(found)[name] for name in expected} == pytest.approx(expected, rel=1e-12)
        if not scores.downsampled:
            assert found.observed == pytest.approx({name: expected[name] for name in found.observed})


def test_a_clear_breach_shows_at_once_even_with_a_few_labels_to_come():
    settings = {"horizon": "90d", "unlabelled": "negative", "objectives": {"recall": 0.9, "precision": 0.5}}
    for labelled in (True, np.arange(300) % 60 > 0):
        world = typed(60, 20, 40, 180, over=MINUTE)
        scores = scored(world.label("labels", labelled, MINUTE - world.time), MINUTE, **settings)
        assert [(each.breached, each.judged) for each in scores.verdicts] == [(True, True), (False, True)]
        assert values(result(scores, "14d"))["recall"] == pytest.approx(0.6, abs=0.01)


def test_silence_is_pending_until_the_labels_are_read_past_the_horizon():
    world = typed(6, 4, 2, 8)
    settings = {"horizon": "1h", "unlabelled": {"flagged": "unknown", "passed": "negative"}}
    with Replay(world.label("labels", world.positive), settings) as replay:
        assert result(replay.at(59 * MINUTE), "all").counts == (6, 0, 2, 0, 12, 0)
        assert result(replay.at(62 * MINUTE), "settled").counts == (6, 0, 2, 8, 0, 4)
        for watermark in (None, START + 59 * MINUTE):
            scores = assess(replay.engine.counts, START + 62 * MINUTE, watermark, replay.alert_state)[0]
            assert result(scores, "all").counts == (6, 0, 2, 0, 12, 0)
            assert not any(result(scores, "settled").counts)


def test_settled_silence_gives_the_plain_figures():
    world = typed(70, 330, 30, 570, over=DAY)
    world.label("labels", world.positive, np.where(world.flagged, HOUR, 20 * DAY))
    found = result(scored(world, 40 * DAY, horizon="30d", unlabelled="negative"), "settled")
    assert (values(found)["precision"], values(found)["recall"]) == pytest.approx((0.175, 0.7))
    assert found.figures["recall"][1:3] == pytest.approx((0.605, 0.783), abs=0.001)  # Jeffreys' interval


@pytest.mark.parametrize("seed", range(60))
def test_any_small_history_gives_sound_figures_or_a_reason(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.choice([1, 3, 30, 400]))
    shares = rng.choice([0, 0.1, 0.5, 1], 5)
    world = World(rng.uniform(0, 3 * DAY, size), rng.random(size) < shares[0], rng.random(size) < shares[1])
    world.columns = {
        "amount": rng.normal(5, 9, size),
        "score": rng.random(size),
        "model": rng.integers(0, 2, size),
    }
    world.label("a", rng.random(size) < np.where(world.flagged, *shares[2:4]), rng.exponential(DAY / 4, size))
    world.label("b", rng.random(size) < shares[4], rng.exponential(DAY, size), value=rng.integers(0, 3, size))
    settings = {
        "horizon": str(rng.choice(["1h", "1d", "30d"])),
        "unlabelled": {side: str(rng.choice(["negative", "unknown"])) for side in ("flagged", "passed")},
        "labels": [{"name": "a"}, {"name": "b"}],
        "cost": {"fn": {"amount": 1}, "fp": 2, "tp": -1},
        "shadow": ["v1"] if seed % 3 == 0 else [],
        "objectives": {"recall": 0.8, "f1": 0.5, "cost_per_prediction": 1} if seed % 2 else {},
    }
    with Replay(world, settings) as replay:
        for at in np.array([-1, 0.5, 3, 9]) * DAY:
            scores = replay.at(at, details=True)
            assert sum(result(scores, "all").counts) == np.sum(
                (world.time <= at) & ((world.columns["model"] == 0) | (not settings["shadow"]))
            )
            numbers = [value for each in scores.verdicts for value in asdict(each).values()]
            for found in scores.results:
                for name, (value, lower, upper, withheld) in found.figures.items():
                    assert (value is None) == (withheld in REASONS)
                    known = [number for number in (lower, value, upper) if number is not None]
                    assert known == sorted(known)
                    if name in ("precision", "recall", "f1", "accuracy"):
                        assert all(0 <= number <= 1 for number in known)
                    numbers += known
            assert all(math.isfinite(number) for number in numbers if isinstance(number, float))


@pytest.mark.parametrize(
    ("horizon", "windows"),
    [
        ("90d", "14d 28d 56d"),
        ("120d", "21d 42d 90d"),
        ("7d", "1d 2d 4d"),
        ("1h", "15m 1h 1d"),
        ("5s", "1m 1d"),
    ],
)
def test_default_windows_are_round(horizon, windows):
    assert list(Monitor.model_validate({"horizon": horizon}).window_lengths) == windows.split()


def test_beta_follows_costs_by_amount():
    world = typed(6, 4, 2, 8)
    world.columns["amount"] = np.where(world.positive, 100.0, 30.0)
    scores = scored(
        world.label("labels", True), cost={"fn": {"fixed": 20, "amount": 1}, "fp": {"amount": 0.25}}
    )
    assert scores.beta == pytest.approx(4)
    expected = metrics.fbeta_score(world.positive, world.flagged, beta=4)
    assert values(result(scores, "all"))["fbeta"] == pytest.approx(expected)
