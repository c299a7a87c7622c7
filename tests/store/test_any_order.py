"""No order of reading, batch size, restart or crash changes a count."""

import random
import tempfile
from collections import Counter
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recallwatch.config.root import Settings
from recallwatch.model.events import NEGATIVE, POSITIVE
from recallwatch.model.time import DAY, HOUR
from recallwatch.runtime.single.folder import StateFolder
from recallwatch.store.join import store
from tests.store import events, oracle

NOW = 1_800_000_000_000
HORIZON = 10 * DAY
SOURCES = ("reviews", "chargebacks")
MONITOR = {
    "horizon": "10d",
    "unlabelled": "negative",
    "labels": [{"name": name} for name in SOURCES],
    "segments": ["country"],
    "shadow": ["candidate"],
}
TRUTHS = {0: None, NEGATIVE: 0, POSITIVE: 1}

ids = st.integers(0, 7)
# Whole horizons apart, and a millisecond more, so that both ties and the horizon's edge are met often.
times = st.builds(lambda step, nudge: NOW - step * HORIZON // 2 - nudge, st.integers(0, 5), st.integers(0, 1))
predictions = st.fixed_dictionaries(
    {
        "id": ids,
        "time": times,
        "model": st.sampled_from(["v1", "v2", "candidate"]),
        "prediction": st.booleans(),
        "score": st.sampled_from([0.0, 0.25, 0.7, 1.0]),
        "amount": st.integers(0, 10**6).map(lambda cents: cents / 100),
        "country": st.sampled_from(["DE", "FR"]),
    }
)
# Which of two that differ only in amount or country counts is arbitrary, so the oracle is not asked.
distinct = st.lists(
    predictions, max_size=25, unique_by=itemgetter("id", "time", "model", "prediction", "score")
)
labels = st.fixed_dictionaries({"id": ids, "time": times, "label": st.sampled_from([0, 1, None])})


def batches(streams, rng):
    queues = {name: list(queue) for name, queue in streams.items() if queue}
    for queue in queues.values():
        rng.shuffle(queue)
    while queues:
        name = rng.choice(sorted(queues))
        size = rng.choice([1, 1, 2, 5, 100])
        yield name, queues[name][:size]
        queues[name] = queues[name][size:]
        if not queues[name]:
            del queues[name]


def read_with_crashes(folder, monitor, streams, rng, crashes):
    """Every table, once all is read."""
    config = Settings(state_dir=folder, monitors={"m": monitor})
    todo, saved = list(batches(streams, rng)), 0
    while True:
        with StateFolder(config) as state:
            engine = state.engines["m"]
            engine.advance(NOW)
            for done, (name, batch) in enumerate(todo[saved:], saved + 1):
                is_prediction = name == "predictions"
                engine.add(
                    name, events.predictions(batch, ["country"]) if is_prediction else events.labels(batch)
                )
                if rng.random() < crashes:
                    state.checkpoint()
                    saved = done
                if rng.random() < crashes / 2:
                    break
            else:
                return engine.counts


def by_name(counts, rows, *dimensions):
    """Codes follow the order of reading, so compare names."""
    rows = rows.by("model", *dimensions)
    names = [counts.codebook.models.name(code) for code in rows["model"]]
    keys = zip(names, *(rows[dimension].tolist() for dimension in dimensions), strict=True)
    return {
        key: (count, round(amount, 4))
        for key, count, amount in zip(keys, rows.count, rows.amount, strict=True)
    }


@settings(max_examples=120)
@given(
    distinct,
    st.lists(labels, max_size=20),
    st.lists(labels, max_size=20),
    st.integers(),
)
def test_counts_equal_the_oracles(made, reviews, chargebacks, seed):
    streams = {"predictions": made, "reviews": reviews, "chargebacks": chargebacks}
    with tempfile.TemporaryDirectory() as folder:
        counts = read_with_crashes(Path(folder), MONITOR, streams, random.Random(seed), crashes=0.15)

    number, amount, countries = Counter(), Counter(), Counter()
    for prediction, truth in oracle.truths(made, [reviews, chargebacks], HORIZON):
        cell = prediction["model"], int(prediction["prediction"]), truth
        number[cell] += 1
        amount[cell] += prediction["amount"]
        countries[prediction["country"], truth] += 1
    expected = {cell: (number[cell], round(amount[cell], 4)) for cell in number}
    for rows in (counts.rows("outcomes"), counts.rows("scores"), counts.segment_rows("country")):
        found = by_name(counts, rows, "flagged", "truth")
        assert {
            (model, flag, TRUTHS[truth]): sums for (model, flag, truth), sums in found.items()
        } == expected
        assert (rows.count > 0).all()
    rows = counts.segment_rows("country").by("value", "truth")
    values = counts.codebook.segments["country"].values
    found = zip(rows["value"], rows["truth"], rows.count, strict=True)
    assert {(values.name(value), TRUTHS[truth]): count for value, truth, count in found} == countries

    for name, stream in streams.items():
        assert sum(counts.feeds[name].fates.values()) == len(stream)
    assert counts.rows("traffic").count.sum() == number.total()
    accepted = sum(counts.feeds[name].fates["accepted"] for name in SOURCES)
    assert counts.rows("arrivals").count.sum() == accepted


@pytest.mark.parametrize("seed", range(6))
def test_of_labels_that_differ_only_in_amount_the_largest_counts_in_any_order(tmp_path, seed):
    streams = {
        "predictions": [{"id": 1, "time": NOW - DAY, "prediction": 0, "amount": 5, "country": "DE"}],
        "reviews": [{"id": 1, "time": NOW, "label": 1, "amount": one} for one in (30, 70, np.nan, 0, 70)],
    }
    counts = read_with_crashes(tmp_path, MONITOR, streams, random.Random(seed), crashes=0.2)
    assert counts.rows("outcomes").amount.tolist() == [70]
    assert counts.feeds["reviews"].fates["duplicate"] == 1


@settings(max_examples=40)
@given(st.lists(predictions, max_size=40), st.lists(labels, max_size=25), st.integers())
def test_every_table_is_the_same_in_any_order(made, reviews, seed):
    streams = {"predictions": made, "reviews": reviews}
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        first = read_with_crashes(Path(one), MONITOR, streams, random.Random(0), crashes=0)
        second = read_with_crashes(Path(other), MONITOR, streams, random.Random(seed), crashes=0.1)
    for table in ("outcomes", "pairs", "development", "arrivals", "uncounted", "traffic"):
        dimensions = sorted(first.rows(table).dimensions.keys() - {"model", "champion"})
        assert by_name(first, first.rows(table), *dimensions) == by_name(
            second, second.rows(table), *dimensions
        )


def test_a_label_that_is_dated_ahead_arrives_at_one_time_whichever_model_is_read_first(tmp_path):
    start = NOW - 3 * HORIZON
    made = [
        {"id": 1, "time": start, "model": "v1", "prediction": True},
        {"id": 1, "time": start + DAY, "model": "candidate", "prediction": True},
    ]
    told = events.labels([{"id": 1, "time": start + HORIZON + HOUR, "label": 1}])
    told = replace(told, events=replace(told.events, ahead=np.array([12.0 * HOUR])))
    arrivals = []
    for order in (1, -1):
        with StateFolder(Settings(state_dir=tmp_path / str(order), monitors={"m": MONITOR})) as state:
            engine = state.engines["m"]
            engine.advance(start + HORIZON)
            for one in made[::order]:
                engine.add("predictions", events.predictions([one]))
            engine.add("reviews", told)
            arrivals.append(engine.counts.rows("arrivals")["time"].tolist())
    assert arrivals[0] == arrivals[1] < [start + HORIZON - 6 * HOUR]


def test_an_amount_of_zero_is_not_missing_even_if_it_is_stored_by_itself(tmp_path):
    made = [{"id": 1, "time": NOW, "prediction": False, "amount": 0}]
    with StateFolder(Settings(state_dir=tmp_path, monitors={"m": MONITOR})) as state:
        engine = state.engines["m"]
        engine.advance(NOW)
        engine.add("predictions", events.predictions(made))
        engine.add("reviews", events.labels([{"id": 1, "time": NOW, "label": 1}]))
        rows = engine.counts.rows("outcomes")
    assert (rows.count.tolist(), rows.measure("no_amount").tolist()) == ([1], [0])


@pytest.mark.parametrize("seed", [1, 2])
def test_many_files_and_merges(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(store, "_MOST_ROWS_IN_MEMORY", 300)
    rng = random.Random(seed)
    made = [
        {
            "id": rng.randrange(9000),
            "time": NOW - rng.randrange(30 * 24) * HOUR,
            "prediction": rng.random() < 0.3,
            "country": "DE",
        }
        for _ in range(12_000)
    ]
    told = [
        {
            "id": rng.randrange(9000),
            "time": NOW - rng.randrange(30 * 24) * HOUR,
            "label": rng.choice([0, 1, None]),
        }
        for _ in range(8000)
    ]
    counts = read_with_crashes(tmp_path, MONITOR, {"predictions": made, "reviews": told}, rng, crashes=0.01)
    rows = counts.rows("outcomes").by("flagged", "truth")
    found = zip(rows["flagged"].astype(bool), map(TRUTHS.get, rows["truth"]), rows.count, strict=True)
    expected = Counter((one["prediction"], truth) for one, truth in oracle.truths(made, [told], HORIZON))
    assert {(flag, truth): count for flag, truth, count in found} == expected
    assert np.sum(rows.count) > 6000
    assert len(list(tmp_path.rglob("*.run"))) < 30
