"""A name that matters gets its place whenever it comes, and no cap changes a headline figure."""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from recallwatch.alerts.state import AlertState
from recallwatch.model.events import POSITIVE, Tags
from recallwatch.model.time import DAY, HOUR, MINUTE
from recallwatch.runtime.publisher import Publisher
from recallwatch.store.join.vocabulary import ABSENT, OTHER_NAME
from tests.cluster.simulated import SHARDS, Simulation, named
from tests.decode import support
from tests.files.support import json_lines, report
from tests.store import events


def both(run):
    """The single daemon's counts after a restart, and the cluster's after every shard has moved."""
    run.wait(MINUTE)
    run.reopen()
    run.take_over(*range(SHARDS))
    return run.engine.counts, run.follower().counts()


def by_name(counts, table, dimension, *others):
    sums = Counter()
    for cell, count in named(counts, table).items():
        assert count > 0, cell
        sums[tuple(dict(cell).get(name, 0) for name in (dimension, *others))] += count
    return sums


def made(run, ids, **fields):
    fields = {"time": run.now, "prediction": 0} | fields
    return [{"id": id, "model": fields["country"]} | fields for id in ids]


@pytest.mark.parametrize("junk", [20, 400])
def test_a_shop_that_comes_after_a_load_test_has_all_its_items(tmp_path, junk):
    with Simulation(tmp_path, limits={"segment_values": 10, "models": 10}) as run:
        run.start()
        follower = run.follower()
        load_test = [one for n in range(junk) for one in made(run, [f"test-{n}"], country=f"test-{n}")]
        run.add("predictions", events.predictions(load_test, ["country"]))
        for id in range(60):
            run.wait(MINUTE)
            run.add("predictions", events.predictions(made(run, [id], country="shop"), ["country"]))
            run.add("reviews", events.labels([{"id": id - 9, "time": run.now, "label": 1}]))
            if id % 10 == 9:
                run.commit()
                follower.counts()
        for counts in (follower.counts(), *both(run)):
            for table, dimension in (("country", "value"), ("outcomes", "model")):
                found = by_name(counts, table, dimension, "truth")
                assert (found["shop", POSITIVE], found["shop", 0], found.total()) == (51, 9, junk + 60)
                assert len({name for name, _ in found}) <= 11
            assert by_name(counts, "traffic", "model")["shop",] == 60
            assert by_name(counts, "delays", "model") == {("shop",): 51}


def test_a_name_that_loses_its_place_and_wins_it_back_has_all_that_is_remembered(tmp_path):
    with Simulation(tmp_path, limits={"segment_values": 1}) as run:
        run.start()
        for turn, (shop, items) in enumerate([("a", 30), ("b", 200), ("a", 900)]):
            ids = [f"{turn}-{number}" for number in range(items)]
            run.add("predictions", events.predictions(made(run, ids, country=shop), ["country"]))
            run.wait(HOUR)
            assert by_name(run.engine.counts, "country", "value")[shop,] >= items
        run.add(
            "reviews", events.labels([{"id": f"{turn}-0", "time": run.now, "label": 1} for turn in "012"])
        )
        for counts in both(run):
            assert by_name(counts, "country", "value", "truth") == {
                ("a", 0): 928,
                ("a", POSITIVE): 2,
                (OTHER_NAME, 0): 199,
                (OTHER_NAME, POSITIVE): 1,
            }
            assert counts.codebook.segments["country"].values.hidden_share == pytest.approx(0.177, abs=0.01)


def test_a_name_that_has_gone_quiet_makes_way_for_a_small_one(tmp_path):
    with Simulation(tmp_path, limits={"models": 1}) as run:
        run.add("predictions", events.predictions(made(run, range(500), country="old"), ["country"]))
        run.wait(40 * DAY)
        run.add("predictions", events.predictions(made(run, range(5), country="new"), ["country"]))
        assert by_name(run.engine.counts, "outcomes", "model") == {("new",): 5, (OTHER_NAME,): 500}


def with_tags(decoded, sets):
    tags = Tags(np.array([len(one) for one in sets]), events.names([tag for one in sets for tag in one]))
    return replace(decoded, events=replace(decoded.events, classes=tags))


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
@pytest.mark.parametrize("seed", range(2))
def test_right_and_wrong_classes_add_up_the_same_under_any_cap(tmp_path, task, seed):
    rng, said, true = random.Random(seed), {}, {}

    def some(step):  # The common classes change, until c7 is the commonest.
        return {
            f"c{min(step, 7) + int(rng.random() ** 3 * 9)}" for _ in range(1 if task == "multiclass" else 4)
        }

    with Simulation(tmp_path, task=task, unlabelled="unknown", limits={"classes": 4}) as run:
        run.start()
        for step in range(12):
            run.wait(DAY // 2)
            fresh = {f"{step}-{number}": some(step) for number in range(40)}
            if task == "multilabel" and step == 4 * seed:
                fresh = {"junk": {f"junk-{number}" for number in range(1000)}} | fresh
            said |= fresh
            decoded = events.predictions(made(run, fresh, country="DE", prediction=1), ["country"])
            run.add("predictions", with_tags(decoded, fresh.values()))
            told = {id: rng.choice([said[id], some(step)]) for id in rng.sample(sorted(said), 30)}
            true |= told
            decoded = events.labels([{"id": id, "time": run.now, "label": 1} for id in told])
            run.add("reviews", with_tags(decoded, told.values()))
        right = sum(len(said[id] & true[id]) for id in true)
        for counts in both(run):
            assert counts.codebook.classes.code("c7")
            rows = counts.rows("classes")
            assert (rows.count > 0).all()
            rows = rows.where(rows["truth"] == POSITIVE)
            is_said, is_true = rows["class"] != ABSENT, rows["true_class"] != ABSENT
            alike = (rows["class"] == rows["true_class"]) & (rows["unlike"] == 0)
            assert rows.count @ (alike & is_said) == right
            assert rows.count @ is_said == sum(len(said[id]) for id in true)
            assert rows.count @ is_true == sum(map(len, true.values()))
            if task == "multilabel":
                assert rows.count @ ~(is_said | is_true) == sum(said[id] == true[id] for id in true)


def test_names_that_differ_only_in_normalisation_are_one():
    composed, decomposed = "caf\N{LATIN SMALL LETTER E WITH ACUTE}", "cafe\N{COMBINING ACUTE ACCENT}"
    decoder = support.predictions(task="multiclass", segments=["shop"], classes=[decomposed, "tea"])
    sent = ({"id": 1, "prediction": name, "model": name, "shop": name} for name in (composed, decomposed))
    read = decoder.decode(support.messages(*sent), support.NOW).events
    assert len(read) == 2
    for names in (read.model, read.segments["shop"], read.classes.names):
        assert {names.values[code] for code in names.codes} == {composed}


def scored(counts, now):
    return Publisher("fraud", counts, AlertState()).snapshot(now, now)


def test_a_limit_that_hides_events_says_how_many_and_a_higher_one_brings_them_back(tmp_path):
    with Simulation(tmp_path, limits={"segment_values": 2}) as run:
        run.start()
        for shop, items in {"a": 400, "b": 300, "c": 200, "d": 100}.items():
            ids = [f"{shop}-{number}" for number in range(items)]
            run.add("predictions", events.predictions(made(run, ids, country=shop), ["country"]))
        for counts in both(run):
            assert scored(counts, run.now).folded == {("segment_values", "country"): pytest.approx(0.3)}
        run.configure()
        run.take_over(*range(SHARDS))
        for counts in both(run):
            assert by_name(counts, "country", "value") == {("a",): 400, ("b",): 300, ("c",): 200, ("d",): 100}
            snapshot = scored(counts, run.now)
            assert not snapshot.folded
            assert not any(OTHER_NAME in note for note in snapshot.notes)


def test_a_message_with_a_thousand_tags_changes_no_figure_that_is_given(tmp_path):
    rng, tags = random.Random(0), [f"tag-{number}" for number in range(30)]
    rows = [{"id": "junk", "prediction": [f"junk-{number}" for number in range(1000)], "label": []}]
    for id in range(300):
        true = rng.sample(tags, 4)
        rows.append({"id": id, "prediction": [*true[: rng.choice([3, 4])], rng.choice(tags)], "label": true})
    (path := tmp_path / "tags.jsonl").write_text(json_lines(rows))
    metrics = (result := report(path, "--task", "multilabel").row())["metrics"]
    right = sum(len({*row["prediction"]} & {*row["label"]}) for row in rows)
    assert metrics["recall"] == metrics["micro_recall"] == pytest.approx(right / 1200)
    assert metrics["weighted_recall"] == pytest.approx(right / 1200)
    assert metrics["precision"] == pytest.approx(right / sum(len({*row["prediction"]}) for row in rows))
    assert result["withheld"]["macro_recall"] == "classes_folded"


@pytest.mark.parametrize(("shared", "is_given"), [(10, True), (1200, False)])
def test_tags_that_are_too_many_to_tell_apart_widen_or_withhold_the_figures(tmp_path, shared, is_given):
    rows = [{"id": id, "prediction": ["a", "b"], "label": ["a", "b"]} for id in range(500)]
    tags = [f"tag-{number}" for number in range(1400)]
    rows.append({"id": "long", "prediction": tags, "label": tags[-shared:]})
    (path := tmp_path / "tags.jsonl").write_text(json_lines(rows))
    result = report(path, "--task", "multilabel").row()
    for name, truth in ("recall", 1), ("precision", (1000 + shared) / 2400):
        if is_given:
            assert result["metrics"][name] == pytest.approx(truth, abs=0.01)
            assert result["intervals"][name][0] <= truth <= result["intervals"][name][1] + 1e-3
        else:
            assert (result["metrics"].get(name), result["withheld"][name]) == (None, "classes_folded")


def test_ten_thousand_merchants_and_twenty_models_are_all_counted_by_default(tmp_path):
    with Simulation(tmp_path) as run:
        run.start()
        sent = [
            {"id": n, "time": run.now, "prediction": 0, "country": f"m{n % 10_000}", "model": f"v{n % 20}"}
            for n in range(20_000)
        ]
        run.add("predictions", events.predictions(sent, ["country"]))
        run.commit()
        run.add("reviews", events.labels([{"id": n, "time": run.now, "label": 1} for n in range(9)]))
        run.commit()
        assert len(run.log.partitions[run.topics.tables, 0][-1].value) < 10_000  # It repeats no names.
        for counts in (run.follower().counts(), *both(run)):
            assert by_name(counts, "country", "value", "truth")["m8", POSITIVE] == 1
            assert by_name(counts, "country", "value") == {(f"m{n}",): 2 for n in range(10_000)}
            assert by_name(counts, "outcomes", "model") == {(f"v{n}",): 1000 for n in range(20)}


def test_the_settings_may_spell_a_name_in_the_other_normalisation(tmp_path):
    composed, decomposed = "caf\N{LATIN SMALL LETTER E WITH ACUTE}", "cafe\N{COMBINING ACUTE ACCENT}"
    with Simulation(tmp_path, shadow=[decomposed]) as run:
        run.add("predictions", events.predictions(made(run, [1], country=composed), ["country"]))
        assert by_name(run.engine.counts, "outcomes", "model", "shadow") == {(composed, 1): 1}
    decoder = support.labels({"values": {decomposed: 1}})
    read = decoder.decode(support.messages({"id": 1, "label": composed}), support.NOW).events
    assert read.value.tolist() == [POSITIVE]


def test_a_report_gives_a_shop_that_comes_after_a_load_test_its_place(tmp_path):
    rows = [{"prediction": 0, "label": 0, "shop": f"test-{number}"} for number in range(50)]
    rows += [{"prediction": number < 10, "label": 1, "shop": "real"} for number in range(100)]
    (tmp_path / "rows.jsonl").write_text(json_lines(rows))
    (tmp_path / "config.yml").write_text("monitors: {m: {segments: [shop], limits: {segment_values: 10}}}")
    result = report(tmp_path / "rows.jsonl", "--config", tmp_path / "config.yml")
    assert result.cells(shop="real") == {"tp": 10, "fn": 90}
    assert result.cells(shop=OTHER_NAME) == {"tn": 41}
