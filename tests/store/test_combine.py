"""Several decisions on one item count once, in any order of reading."""

import random
from collections import Counter
from contextlib import closing
from itertools import product

import pytest

from recallwatch.config.monitor import Monitor
from recallwatch.model.events import NEGATIVE, POSITIVE
from recallwatch.model.time import DAY, HOUR
from recallwatch.store.engine import Engine
from recallwatch.store.join.combine import AGREEING, DIFFERING
from tests.store import events, oracle

NOW = 1_800_000_000_000
HORIZON = 10 * DAY
TRUTHS = {0: None, NEGATIVE: 0, POSITIVE: 1}
WAYS = ("any", "all", "first", "last")


def monitor(combine):
    settings = {"horizon": "10d", "unlabelled": "negative", "shadow": ["candidate"], "combine": combine}
    return Monitor.model_validate(settings)


def history(seed):
    rng = random.Random(seed)
    made = [
        {
            "id": rng.randrange(60),
            "time": NOW - rng.randrange(3) * 7 * HOUR,
            "model": rng.choice(["model", "rules", "candidate"]),
            "prediction": rng.random() < 0.4,
            "score": rng.choice([0.1, 0.5, 0.9]),
        }
        for _ in range(300)
    ]
    return made, [{"id": id, "time": NOW, "label": rng.choice([0, 1])} for id in range(45)]


def read(engine, made, labels, seed):
    rng = random.Random(seed)
    batches = []
    for stream, build, queue in (
        ("predictions", events.predictions, made),
        ("labels", events.labels, labels),
    ):
        queue, size = rng.sample(queue, len(queue)), rng.choice([17, 60, 500])
        batches += [(stream, build(queue[start : start + size])) for start in range(0, len(queue), size)]
    engine.advance(NOW)
    for batch in rng.sample(batches, len(batches)):
        engine.add(*batch)


def table(counts, name, *dimensions, own=False):
    rows = counts.rows(name)
    assert (rows.count > 0).all()
    rows = (rows.where(rows["shadow"] == 0) if own else rows).by(*dimensions)
    spell = {"model": counts.codebook.models.name, "truth": TRUTHS.get}
    columns = [map(spell.get(dimension, int), rows[dimension]) for dimension in dimensions]
    return dict(zip(zip(*columns, strict=True), rows.count, strict=True))


def assert_equals_the_oracle(counts, made, labels, combine):
    deciding = [prediction for prediction in made if prediction["model"] != "candidate"]
    own = oracle.truths(oracle.combined(deciding, combine, "id"), [labels], HORIZON)
    expected = Counter((one["prediction"], truth) for one, truth in own)
    assert table(counts, "outcomes", "flagged", "truth", own=True) == expected
    each = oracle.truths(oracle.combined(made, combine, "id", "model"), [labels], HORIZON)
    expected = Counter((one["model"], one["prediction"], truth) for one, truth in each)
    assert table(counts, "outcomes", "model", "flagged", "truth") == expected


@pytest.mark.parametrize("combine", WAYS)
def test_counts_equal_the_oracles_in_any_order(tmp_path, combine):
    made, labels = history(WAYS.index(combine))
    seen = []
    for order in range(4):
        with closing(Engine(monitor(combine), tmp_path / str(order))) as engine:
            read(engine, made, labels, order)
        assert_equals_the_oracle(engine.counts, made, labels, combine)
        scores = table(
            engine.counts, "scores", "time", "model", "shadow", "side", "contested", "bin", "truth"
        )
        steps = table(engine.counts, "development", "time", "side", "delay")
        seen.append((scores, steps, table(engine.counts, "traffic", "model", "flagged")))
    assert all(tables == seen[0] for tables in seen)


@pytest.mark.parametrize("combine", [None, *WAYS])
def test_ids_that_are_scored_all_the_time_count_alike_live_and_from_a_backlog(tmp_path, combine):
    """Live, the predictions overtake one another, and an item's first ones are the first to grow old."""
    rng, days = random.Random(0), [([], []) for _ in range(50)]
    for day, id in product(range(45), range(12)):
        for _ in range(rng.choice([0, 0, 1, 1 + id])):
            made = {"id": id, "time": NOW + day * DAY - rng.randrange(DAY), "prediction": rng.random() < 0.2}
            days[day + rng.randrange(4)][0].append(made | {"model": rng.choice(["model", "rules"])})
        if rng.random() < 0.15:
            days[day][1].append({"id": id, "time": NOW + day * DAY, "label": rng.randrange(2)})

    def counted(name, days):
        settings = monitor(combine).model_copy(update={"grace": 5 * DAY})
        with closing(Engine(settings, tmp_path / name)) as engine:
            for day, (made, labels) in enumerate(days, 50 - len(days)):
                events.pass_time(engine, NOW + day * DAY)
                engine.add("labels", events.labels(labels))
                engine.add("predictions", events.predictions(made))
        assert (engine.joiner.frontier.time > NOW + 10 * DAY) == (name == "live")
        cell = "time", "model", "shadow", "side", "contested", "several", "flagged", "truth"
        return table(engine.counts, "outcomes", *cell)

    backlog = [[event for day in days for event in day[stream]] for stream in (0, 1)]
    assert counted("live", days) == counted("backlog", [backlog])


@pytest.mark.parametrize("step", [1, -1])
def test_an_id_that_is_scored_every_few_minutes_is_not_crowded_out(tmp_path, step):
    made = [{"id": 1, "time": NOW - number * HOUR // 7, "prediction": number % 2} for number in range(6000)]
    with closing(Engine(monitor(None), tmp_path)) as engine:
        engine.advance(NOW)
        for start in range(0, len(made), 500):
            engine.add("predictions", events.predictions(made[::step][start : start + 500]))
        assert engine.stored["predictions"] < 450
    expected = Counter((one["prediction"],) for one in oracle.standing_predictions(made, HORIZON))
    assert table(engine.counts, "outcomes", "flagged") == expected
    assert +Counter(engine.counts.feeds["predictions"].fates) == {"accepted": 4, "duplicate": 5996}


def test_setting_it_later_counts_the_remembered_items_again(tmp_path):
    made, labels = history(9)
    with closing(Engine(monitor(None), tmp_path)) as engine:
        read(engine, made, labels, 0)
        fates = engine.counts.feeds["predictions"].fates
        assert fates["accepted"] == len(oracle.standing_predictions(made)) == len(made) - fates["duplicate"]
        engine.configure(monitor("any"))
    assert_equals_the_oracle(engine.counts, made, labels, "any")
    assert not engine.counts.rows("outcomes")["several"].any()


def test_without_it_the_items_with_several_decisions_are_marked(tmp_path):
    decisions = {
        "alone": [("model", 1), ("candidate", 0), ("candidate", 1)],
        "sent twice": [("model", 1), ("model", 1)],
        "agreed": [("model", 0), ("rules", 0)],
        "disputed": [("model", 0), ("rules", 1)],
        "scored again": [("model", 0), ("model", 1)],
    }
    made = [
        {"id": id, "time": NOW, "model": model, "prediction": flagged}
        for id, pairs in decisions.items()
        for model, flagged in pairs
    ]
    with closing(Engine(monitor(None), tmp_path)) as engine:
        engine.advance(NOW)
        engine.add("predictions", events.predictions(made))
    assert table(engine.counts, "outcomes", "several", "flagged", own=True) == {
        (0, 1): 2,
        (AGREEING, 0): 2,
        (DIFFERING, 0): 2,
        (DIFFERING, 1): 1,
    }
