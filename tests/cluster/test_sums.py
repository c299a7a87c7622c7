"""A replica's sum and a reopened state against one engine, row by row and with no broker."""

import random
from dataclasses import replace

import numpy as np
import pytest

from recallwatch.alerts.self_check import Ledger, Statement
from recallwatch.alerts.state import AlertState
from recallwatch.estimate.class_matrices import is_right
from recallwatch.model.events import Tags, id_keys
from recallwatch.model.stoppages import counting_failed
from recallwatch.model.time import DAY, HOUR, MINUTE
from recallwatch.runtime.cluster import merged, share
from recallwatch.runtime.cluster.shuffle import shard_of
from recallwatch.runtime.publisher import Publisher
from recallwatch.runtime.state import saved
from recallwatch.store.counts import table
from tests.cluster.simulated import SHARDS, Simulation, named
from tests.store import events

TABLES = ("outcomes", "scores", "pairs", "development", "arrivals", "uncounted", "traffic", "country")
SETTINGS = [{"windows": ["10d"]}, {"windows": ["1h", "60d"]}, {"segments": ["shop", "country"]}]


def predictions(ids, time, **fields):
    made = [{"id": one, "time": time, "prediction": True, "country": "DE"} | fields for one in ids]
    return events.predictions(made, ["country"])


def labels(ids, time):
    return events.labels([{"id": one, "time": time, "label": 1} for one in ids])


def with_classes(decoded, classes):
    tags = Tags(np.ones(len(classes), int), events.names(classes))
    return replace(decoded, events=replace(decoded.events, classes=tags))


def send_anything(run, rng, step):
    def some_event():
        return {"id": rng.randrange(max(step - 5, 0) * 20, step * 20 + 20), "time": some_time()}

    def some_time():
        return run.now - int(rng.random() ** 4 * 8 * DAY)

    def some_prediction():
        score, country = rng.random(), f"country-{rng.randrange(2 + step // 4)}"
        fields = {"prediction": score > 0.6, "score": score, "amount": rng.randrange(100)}
        return some_event() | fields | {"model": rng.choice("ab"), "country": country, "shop": "any"}

    run.add("predictions", events.predictions([some_prediction() for _ in range(30)], ["country", "shop"]))
    made = [some_event() | {"label": rng.choice([0, 1, None])} for _ in range(20)]
    run.add(rng.choice(["reviews", "chargebacks"]), events.labels(made))


@pytest.mark.parametrize("seed", range(2))
def test_any_history_adds_up_to_the_tables_of_one_engine(tmp_path, monkeypatch, seed):
    for module, name, small in (
        (table, "_PIECE_ROWS", 32),
        (share, "_SMALL_BLOCK", 16),
        (share, "_MOST_SMALL_BLOCKS", 20),
        (merged, "_MANY_BLOCKS", 1),
        (saved, "_MOST_CHANGES", 6),
    ):
        monkeypatch.setattr(module, name, small)
    rng = random.Random(seed)
    with Simulation(tmp_path) as run:
        for step in range(3 * (seed % 2)):
            send_anything(run, rng, step)
        run.start(seeded=seed % 2)
        followers = [run.follower(), run.follower()]
        for step in range(3, 33):
            run.wait(rng.choice([MINUTE, HOUR, DAY, 5 * DAY]))
            send_anything(run, rng, step)
            if (chance := rng.random()) < 0.1:
                run.configure(**rng.choice(SETTINGS))
                run.take_over(*range(SHARDS))
                followers = [run.follower(), run.follower()]
            elif chance < 0.25:
                run.reopen()
                run.take_over(rng.randrange(SHARDS))
            run.single.checkpoint()
            run.commit()
            # The second one falls so far behind that entries are trimmed under it.
            for follower in followers[: 1 + (step % 8 == 0)]:
                counts = follower.counts()
                assert counts.feeds["predictions"].fates == run.engine.counts.feeds["predictions"].fates
                for name in rng.sample(TABLES, 2):
                    for measure in ("count", "amount"):
                        assert named(counts, name, measure) == named(run.engine.counts, name, measure), name


def test_a_replica_that_misses_entries_goes_on_from_a_whole_one(tmp_path, monkeypatch):
    monkeypatch.setattr(saved, "_MOST_CHANGES", 2)
    with Simulation(tmp_path) as run:
        run.start()
        follower = run.follower()
        for step in range(5):
            run.add("predictions", predictions(range(step * 30, step * 30 + 30), run.now))
            run.commit()
            if step in (0, 4):
                assert follower.counts().rows("outcomes").count.sum() == step * 30 + 30


def right_and_wrong(counts):
    rows = counts.rows("classes")
    return rows.count[is_right(rows)].sum(), rows.count[~is_right(rows)].sum()


def test_two_classes_that_the_sum_folds_are_still_told_apart(tmp_path):
    with Simulation(tmp_path, task="multiclass", unlabelled="unknown", limits={"classes": 10}) as run:
        run.start()
        ids = range(12)  # every one is wrong
        run.add("predictions", with_classes(predictions(ids, run.now), [f"said-{one}" for one in ids]))
        run.add("reviews", with_classes(labels(ids, run.now), [f"true-{one}" for one in ids]))
        run.commit()
        assert right_and_wrong(run.engine.counts) == (0, 12)
        assert right_and_wrong(run.follower().counts()) == (0, 12)


def test_two_classes_that_lose_their_places_are_still_told_apart(tmp_path):
    with Simulation(tmp_path, task="multiclass", unlabelled="unknown", limits={"classes": 2}) as run:
        run.add("predictions", with_classes(predictions(range(3), run.now), ["cat", "dog", "eel"]))
        run.add("reviews", with_classes(labels(range(3), run.now), ["cat", "cat", "dog"]))
        run.wait(100 * DAY)
        run.add("predictions", with_classes(predictions(range(3, 11), run.now), ["fox", "gnu"] * 4))
        run.wait(MINUTE)
        assert run.engine.counts.codebook.classes.code("cat") == 0
        assert right_and_wrong(run.engine.counts) == (1, 2 + 8)


def test_a_seeded_cluster_counts_again_though_its_shards_do_so_at_different_times(tmp_path):
    with Simulation(tmp_path, windows=["1h"]) as run:
        for minute in range(60):
            run.add("predictions", predictions(range(minute * 5, minute * 5 + 5), run.now - minute * MINUTE))
        run.start(seeded=True)
        run.configure(windows=["1h", "2h"])
        for number in range(SHARDS):
            run.take_over(number)
            run.wait(10 * MINUTE)
        run.commit()
        assert named(run.follower().counts(), "outcomes") == named(run.engine.counts, "outcomes")


def test_a_name_that_loses_its_place_in_a_seeded_shard_leaves_no_negative_count(tmp_path):
    with Simulation(tmp_path, limits={"segment_values": 1}) as run:
        run.add("predictions", predictions(range(30), run.now))
        run.start(seeded=True)
        run.add("reviews", labels(range(30), run.now))
        run.shards[0].joining.engines["fraud"].add(
            "predictions", predictions(range(30, 130), run.now, country="FR")
        )
        run.wait(MINUTE)
        run.commit()
        assert run.shards[0].joining.engines["fraud"].counts.codebook.segments["country"].values.code("FR")
        assert min(named(run.follower().counts(), "country").values()) > 0


def test_a_replica_points_out_a_window_that_the_past_cannot_serve(tmp_path):
    with Simulation(tmp_path) as run:
        run.start()
        run.add("predictions", predictions(range(30), run.now))
        run.wait(20 * DAY)
        run.configure(windows=["60d"])
        run.take_over(*range(SHARDS))
        for counts in (run.engine.counts, run.follower().counts()):
            notes = Publisher("fraud", counts, AlertState()).snapshot(run.now, run.now).notes
            assert any(note.startswith("The window 60d was added") for note in notes)


def test_a_new_window_does_not_part_saved_changes_that_cancel(tmp_path):
    with Simulation(tmp_path, windows=["1h"]) as run:
        run.add("predictions", predictions(range(30), run.now))
        run.single.checkpoint()
        run.wait(9 * DAY)
        run.add("reviews", labels(range(30), run.now))
        run.wait(12 * DAY)
        run.wait(2 * DAY)
        assert not run.engine.stored["predictions"]
        run.configure(windows=["1h", "24d"])
        assert run.engine.counts.rows("outcomes").count.tolist() == [30]


def test_a_change_that_moves_only_the_squares_reaches_every_reader(tmp_path):
    with Simulation(tmp_path) as run:
        run.start()
        ids = np.flatnonzero(shard_of(id_keys(b"%d" % n for n in range(40)), SHARDS) == 0)[:4].tolist()
        for one, amount in zip(ids, (1, 3, 2, 2), strict=True):
            run.add("predictions", predictions([one], run.now, amount=amount))
        follower = run.follower()
        for step, values in enumerate([(1, 1, 0, 0), (0, 0, 1, 1)]):
            told = [
                {"id": one, "time": run.now + step, "label": value}
                for one, value in zip(ids, values, strict=True)
            ]
            run.add("reviews", events.labels(told))
            run.commit()
            run.single.checkpoint()
            follower.counts().rows("outcomes")
        run.reopen()
        for counts in (follower.counts(), run.follower().counts(), run.engine.counts):
            assert counts.rows("outcomes").by("truth").amount_squares == pytest.approx([1 + 9, 4 + 4])


def test_the_self_check_is_sent_when_it_changes_and_survives_a_takeover(tmp_path):
    said = [Statement("14d", "recall", day, day + 14, 0.8, 0.7, 0.9, 1, 0.81) for day in range(500)]
    with Simulation(tmp_path) as run:
        run.start()
        follower, entries = run.follower(), run.log.partitions[run.topics.tables, 0]
        run.shards[0]._cluster.alert_states["fraud"] = state = AlertState(ledger=Ledger(checked=said))
        run.commit(0, 0)
        assert len(entries[-1].value) < len(entries[-2].value) / 5
        assert follower.catch_up().alert_states["fraud"] == state
        run.take_over(0)
        assert run.follower().catch_up().alert_states["fraud"] == state


def test_a_monitor_that_is_stopped_from_its_start_can_still_be_summed(tmp_path):
    with Simulation(tmp_path, segments=["country"]) as cluster:
        cluster.take_over(0, stoppages=[counting_failed("fraud", KeyError())])
        cluster.take_over(1, 2)
        view = cluster.follower().catch_up()
        assert not named(view.counts("fraud"), "country")
        assert [one.reason for one in view.statuses(cluster.now, 0)["fraud"].stoppages] == ["counting"]
