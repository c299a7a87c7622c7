"""Expiry, windows and caps, as time passes."""

import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recallwatch.config.monitor import Monitor
from recallwatch.model.time import DAY, HOUR, SECOND
from recallwatch.store.counts.timeline import PAST, Timeline
from recallwatch.store.engine import Engine
from recallwatch.store.join.scorings import MOST_RECORDS_FOR_AN_ID
from tests.state.states import NOW, outcomes
from tests.store import events, oracle


def engine_for(folder, **settings):
    engine = Engine(Monitor(**{"horizon": "10d", "unlabelled": "negative"} | settings), folder)
    events.pass_time(engine, NOW)
    return engine


def predict(engine, number, time, **fields):
    segments = engine.monitor.segments
    engine.add(
        "predictions", events.predictions([{"id": number, "time": time, "prediction": 0} | fields], segments)
    )


def label(engine, number, time):
    engine.add("labels", events.labels([{"id": number, "time": time, "label": 1}]))


def test_old_history_is_kept_for_a_grace_period_after_it_was_read(tmp_path):
    engine, made = engine_for(tmp_path), NOW - 100 * DAY
    predict(engine, 1, made)
    predict(engine, 2, made)
    events.pass_time(engine, NOW + DAY - SECOND)
    label(engine, 1, made + DAY)
    events.pass_time(engine, NOW + 3 * DAY)
    label(engine, 2, made + DAY)
    predict(engine, 1, made)
    assert outcomes(engine, now=NOW + 3 * DAY) == {"fn": 1, "tn": 1}
    assert [engine.counts.feeds[name].fates["expired"] for name in ("predictions", "labels")] == [1, 1]
    assert engine.stored == {"predictions": 0, "labels": 0}


def test_nothing_is_forgotten_while_labels_may_be_unread(tmp_path):
    engine = engine_for(tmp_path)
    predict(engine, 1, NOW)
    engine.advance(NOW + 300 * DAY, NOW + DAY)
    label(engine, 1, NOW + 2 * DAY)
    assert outcomes(engine, now=NOW + 300 * DAY) == {"fn": 1}


def test_counts_stay_exact_and_the_store_levels_off_over_many_horizons(tmp_path):
    engine, rng = engine_for(tmp_path, windows=["3d"], longest_outage="6h"), random.Random(0)
    made, told, due, stored = [], [], {}, []
    for step in range(1, 300):
        now = NOW + step * 6 * HOUR
        engine.advance(now, now)
        fresh = [
            {"id": f"{step}-{n}", "time": now - rng.randrange(6 * HOUR), "prediction": rng.random() < 0.3}
            for n in range(40)
        ]
        for one in rng.choices(fresh, k=30):  # some before their prediction, some past the horizon
            time = one["time"] + rng.randrange(-9 * DAY, 12 * DAY)
            arrives = max(-((NOW - time) // (6 * HOUR)), step)
            due.setdefault(arrives, []).append(
                {"id": one["id"], "time": time, "label": rng.choice([0, 1, None])}
            )
        engine.add("labels", events.labels(due.get(step, [])))
        engine.add("predictions", events.predictions(fresh))
        made, told = made + fresh, told + due.get(step, [])
        engine.prepare()
        engine.committed()
        stored.append(engine.disk_bytes)

    def without_silence(counts):  # the end of pending is only exact to a bucket
        return counts["tp"], counts["fn"], counts.total()

    found = outcomes(engine, now=now)
    earliest, latest = (
        oracle.outcomes(made, [told], 10 * DAY, at, "negative") for at in (now - 4 * HOUR, now)
    )
    assert without_silence(found) == without_silence(latest)
    assert latest["pending"] <= found["pending"] <= earliest["pending"]
    assert max(stored[200:]) < 1.1 * max(stored[100:200])
    assert engine.stored["predictions"] < 1.3 * 40 * 4 * 10
    assert len(engine.counts.rows("outcomes").by("time")) < 300


@given(
    st.lists(st.integers(SECOND, 400 * DAY), min_size=1, max_size=5), st.integers(0, 50 * DAY), st.randoms()
)
def test_buckets_are_fine_enough_and_only_merge(lengths, later, rng):
    spans = [(length, 60) for length in lengths]
    before, after = Timeline.at(NOW, spans), Timeline.at(NOW + later, spans)
    times = np.array([NOW - int(rng.random() * 2 * length) for length in lengths for _ in range(20)])
    starts = before.starts(times)
    assert ((starts <= times) & (times < before.ends(starts))).all()
    assert (after.starts(starts) == after.starts(times)).all()
    for length in lengths:
        inside = starts[times >= NOW - length]
        assert (inside != PAST).all()
        assert (before.ends(inside) - inside <= length / 60).all()


@pytest.mark.parametrize("size", [1, 1000])
def test_a_placeholder_id_cannot_swamp_the_join(tmp_path, size):
    engine = engine_for(tmp_path)
    told = [{"id": "unknown", "time": NOW - number, "label": 1} for number in range(300)]
    for start in range(0, len(told), size):
        engine.add("labels", events.labels(told[start : start + size]))
    feed = engine.counts.feeds["labels"]
    assert +Counter(feed.fates) == {
        "accepted": MOST_RECORDS_FOR_AN_ID,
        "rejected": 300 - MOST_RECORDS_FOR_AN_ID,
    }
    assert list(feed.rejected) == ["crowded_id"]
    engine.add("labels", events.labels(told))
    assert sum(loss.labels for loss in feed.losses) == 300 - MOST_RECORDS_FOR_AN_ID


def test_a_constant_wrong_date_cannot_stop_forgetting(tmp_path):
    engine = engine_for(tmp_path)
    for step in range(160):
        now = NOW + step * 6 * HOUR
        events.pass_time(engine, now)
        predict(engine, step, now)
        predict(engine, f"wrong-{step}", 946_684_800_000)
        engine.prepare()
        engine.committed()
    assert engine.stored["predictions"] < 60
    assert engine.counts.feeds["predictions"].fates["expired"] > 130


def test_a_history_that_is_loaded_in_parts_is_not_taken_for_a_producer_with_a_stuck_date(tmp_path):
    engine = Engine(Monitor(horizon="10d", unlabelled="negative"), tmp_path)
    now = 1_800_000_000_000
    for second, ages in enumerate([[30], [50, 12], [45, 13]]):
        engine.advance(now + second * 1000, now + second * 1000)
        made = [{"id": age, "time": now - age * DAY, "prediction": 0} for age in ages]
        engine.add("predictions", events.predictions(made))
    assert engine.counts.feeds["predictions"].fates["accepted"] == 5


@pytest.mark.parametrize(
    ("habit", "days", "name", "is_lost"),
    [
        ("new labels only", range(60), "", False),  # the whole file, once
        ("all labels", range(60), "", False),
        ("all labels", range(20), "", False),  # the oldest part of a large file
        ("new labels only", range(20), "other", True),
        ("all labels", range(60), "other", True),
    ],
)
def test_forgotten_labels_that_are_sent_again_are_no_loss(tmp_path, habit, days, name, is_lost):
    def send(days, name=""):
        rows = [{"id": f"{name}{day}", "time": NOW + day * DAY, "label": 1} for day in days]
        engine.add("labels", events.labels(rows))

    engine = engine_for(tmp_path)
    for day in range(60):
        events.pass_time(engine, NOW + day * DAY)
        predict(engine, day, NOW + day * DAY)
        send(range(day + 1) if habit == "all labels" else [day])
    send(days, name)
    feed = engine.counts.feeds["labels"]
    assert feed.fates["expired"] >= 20
    assert bool(feed.losses) == is_lost
