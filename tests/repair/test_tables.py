"""After a repair, every table is that of a monitor that never needed one, in a folder and in a cluster."""

import random
from collections import defaultdict

import pytest

from recallwatch.alerts.assess import assess
from recallwatch.alerts.state import AlertState
from recallwatch.config.monitor import Monitor
from recallwatch.model.repairs import Replacement
from recallwatch.model.time import DAY, HOUR
from recallwatch.runtime.publisher import Publisher
from recallwatch.store.engine import Engine
from recallwatch.store.repair.replacing import take_back_range
from tests.cluster.simulated import SHARDS, Simulation, named, without
from tests.state.states import NOW
from tests.store import events

STREAMS = ("predictions", "reviews", "chargebacks")


def history(rng, ids=60, days=40, now=NOW):
    """Ids are scored by two models, again, and anew after a horizon. No event is another's exact repeat."""

    def some_time():
        return now - rng.randrange(days * DAY)

    made = [
        {"id": id, "time": start - rng.randrange(DAY), "model": model, "prediction": flag}
        | {"score": rng.randrange(10) / 10, "amount": rng.randrange(99), "country": rng.choice("AB")}
        for id in range(ids)
        for start in rng.choice([[some_time()], [now - 2 * DAY, now - (days - 2) * DAY]])
        for model, flag in rng.sample([("v1", 0), ("v1", 1), ("v2", 0)], rng.choice([1, 1, 2, 3]))
    ]
    streams = {"predictions": sorted(made, key=lambda one: one["time"])}
    for source, values in (("reviews", [0, 1, None]), ("chargebacks", [1])):
        streams[source] = [
            {"id": rng.randrange(ids + 5), "time": time, "label": rng.choice(values)}
            | {"arrival": min(time + rng.choice([0, DAY]), now)}
            for time in (some_time() for _ in range(ids * 2))
        ]
    return streams


def add(run, stream, rows):
    if rows:
        run.add(
            stream, events.predictions(rows, ["country"]) if stream == "predictions" else events.labels(rows)
        )


def load(run, streams, rng):
    for stream in rng.sample(STREAMS, 3):
        add(run, stream, streams[stream])


def replace(run, stream, start, end):
    engines = (run.engine, *(shard.joining.engines["fraud"] for shard in run.shards.values()))
    single, *shards = (
        take_back_range(one.records_of(stream), Replacement(start, end, run.now), run.now) for one in engines
    )
    assert single == sum(shards)
    return single


def restart(run):
    run.reopen()
    run.take_over(*range(SHARDS))


def assert_alike(run, clean, ignoring=()):
    run.commit()
    expected = clean.engine.counts
    for counts in (run.engine.counts, run.follower().counts()):
        for table in (expected.tables.keys() | run.engine.counts.tables.keys()) - set(ignoring):
            for measure in ("count", "amount"):
                assert named(counts, table, measure) == named(expected, table, measure), table


def figures(counts):
    results = assess(counts, NOW, NOW, AlertState(), details=False)[0].results
    return [number for one in results for figure in one.figures.values() for number in figure[:3]]


@pytest.mark.parametrize("seed", range(3))
def test_replacements_leave_no_trace(tmp_path, seed):
    rng, settings = random.Random(seed), {"combine": [None, "any", None][seed]}
    streams = history(rng)
    with Simulation(tmp_path / "a", **settings) as run, Simulation(tmp_path / "b", **settings) as clean:
        if seeded := seed == 2:
            load(run, streams, rng)
        run.start(seeded)
        if not seeded:
            load(run, streams, rng)
        for stream in rng.sample(STREAMS * 2, 6):
            start = NOW - rng.randrange(5 * DAY, 45 * DAY)
            end = start + rng.choice([3, 20]) * DAY
            bad = [one for one in streams[stream] if start <= one["time"] < end]
            assert replace(run, stream, start, end) == len(bad)
            right = rng.sample(bad, len(bad) // 2) if stream != "predictions" else []
            right = [one | {"label": 1} for one in right]
            add(run, stream, right)
            streams[stream] = [one for one in streams[stream] if one not in bad] + right
            if rng.random() < 0.4:
                restart(run)
        load(clean, streams, rng)
        assert_alike(run, clean)
        assert figures(run.engine.counts) == pytest.approx(figures(clean.engine.counts))
        assert run.engine.stored == clean.engine.stored


@pytest.mark.parametrize(("before", "after"), [("10d", "25d"), ("25d", "3d")])
def test_another_horizon_gives_the_tables_of_a_monitor_that_always_had_it(tmp_path, before, after):
    rng = random.Random(after)
    streams, later = history(rng), history(rng, days=2)
    with (
        Simulation(tmp_path / "a", horizon=before) as run,
        Simulation(tmp_path / "b", horizon=after) as clean,
    ):
        run.start()
        load(run, streams, rng)
        run.accepted = {"monitors.fraud.horizon"}
        run.configure(horizon=after)
        run.take_over(*range(SHARDS))
        restart(run)
        load(clean, streams, rng)
        for each in (run, clean):
            add(each, "reviews", later["reviews"])
        assert_alike(run, clean)


@pytest.mark.parametrize("horizon", ["4d", "30d"])
def test_what_is_forgotten_keeps_its_counts_under_another_horizon(tmp_path, horizon):
    with Simulation(tmp_path, grace="3d") as run:
        run.start()
        for day in range(0, 40, 2):
            made = [
                {"id": f"{day}-{n}", "time": run.now, "prediction": n < 3, "country": "A"} for n in range(9)
            ]
            add(run, "predictions", made)
            labels = [
                {"id": f"{day - age}-{age}", "time": run.now, "label": 1} for age in (0, 2, 8) if age <= day
            ]
            add(run, "chargebacks", labels)
            run.wait(2 * DAY)
        forgotten, before = run.engine.joiner.frontier.time, named(run.engine.counts, "outcomes")
        arrivals = without(named(run.engine.counts, "arrivals"), "time", "status")
        run.accepted = {"monitors.fraud.horizon"}
        run.configure(horizon=horizon, grace="3d")
        run.take_over(*range(SHARDS))
        run.wait(HOUR)
        run.commit()
        for counts in (run.engine.counts, run.follower().counts()):
            for table in run.engine.counts.tables:
                assert min(named(counts, table).values(), default=0) >= 0, table
            assert +without(named(counts, "arrivals"), "time", "status") == arrivals
            positives = without(
                named(counts, "outcomes"), "time", "month", "model", "flagged", "side", "sources"
            )
            earlier = without(before, "time", "month", "model", "flagged", "side", "sources")
            # The labels that took eight days no longer count, where their predictions are remembered.
            late = sum(NOW + day * DAY >= forgotten for day in range(0, 32, 2)) * (horizon == "4d")
            assert (positives.total(), positives[(("truth", 2),)]) == (180, earlier[(("truth", 2),)] - late)
            notes = Publisher("fraud", counts, AlertState()).snapshot(run.now, run.now).notes
            assert any("forgotten before the horizon was changed" in note for note in notes)


def test_a_longer_horizon_learns_nothing_from_predictions_that_the_old_one_cut_short(tmp_path):
    """Recall is 0.7. A miss takes up to 28 days to be reported, so a horizon of 10 shows about 0.86."""
    rng, due, shown = random.Random(1), defaultdict(list), {}
    settings = {"unlabelled": "negative", "windows": ["14d"]}
    engine = Engine(Monitor(horizon="10d", **settings), tmp_path)
    for day in range(0, 74, 2):
        made = []
        for number in range(200):
            time, is_caught = NOW + day * DAY + rng.randrange(2 * DAY), rng.random() < 0.7
            made.append({"id": f"{day}-{number}", "time": time, "prediction": is_caught})
            made.append({"id": f"{day}-{number}-honest", "time": time, "prediction": rng.random() < 0.2})
            time += rng.randrange((2 if is_caught else 28) * DAY)
            due[(time - NOW) // (2 * DAY) * 2].append({"id": f"{day}-{number}", "time": time, "label": 1})
        engine.advance(now := NOW + (day + 2) * DAY)
        engine.add("predictions", events.predictions(made))
        engine.add("labels", events.labels(due[day]))
        events.pass_time(engine, now)
        if day == 40:
            engine.configure(Monitor(horizon="30d", **settings))
        if day in (44, 72):
            scores = assess(engine.counts, now, now, AlertState(), details=False)[0]
            shown[day] = scores.results[0].figures["recall"]
    assert (shown[44].value, shown[44].lower) == (None, None)
    assert shown[72].value == pytest.approx(0.7, abs=0.05)


@pytest.mark.parametrize("stream", ["predictions", "chargebacks"])
def test_the_earliest_start_that_is_allowed_leaves_no_trace_though_much_is_forgotten(tmp_path, stream):
    def play(run, is_left_out):
        for day in range(0, 30, 2):
            made = [
                {"id": f"{day}-{n}", "time": run.now, "prediction": n < 3, "country": "A"} for n in range(11)
            ]
            labels = [
                {"id": f"{day - age}-{age}", "time": run.now, "label": 1} for age in (0, 2, 10) if age <= day
            ]
            for name, rows in (("predictions", made), ("chargebacks", labels)):
                add(run, name, [one for one in rows if not (name == stream and is_left_out(one))])
            add(run, "reviews", [{"id": f"{day}-5", "time": run.now, "label": 0}])
            run.wait(2 * DAY)

    with Simulation(tmp_path / "a", grace="5d") as run, Simulation(tmp_path / "b", grace="5d") as clean:
        run.start()
        play(run, lambda _: False)
        earliest = run.engine.records_of(stream).repairable_from
        assert NOW < run.engine.joiner.frontier.time <= earliest
        assert replace(run, stream, earliest, run.now)
        play(clean, lambda one: one["time"] >= earliest)
        assert_alike(run, clean)
        ours, theirs = (one.engine.counts.feeds[stream] for one in (run, clean))
        assert (ours.first_time, ours.first_arrival) == (theirs.first_time, theirs.first_arrival)
        # Where nothing that is remembered is left, the last one is known only to be before the frontier.
        assert (
            ours.last_time == ours.last_arrival == (earliest if stream == "predictions" else theirs.last_time)
        )
