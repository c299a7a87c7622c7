"""What the topics hold decides the counts, not when the daemon ran or what its clock said."""

import os
import random
import tempfile
from collections import Counter, defaultdict
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recallwatch.alerts.state import AlertState
from recallwatch.model.time import DAY, HOUR, MINUTE
from recallwatch.present.prometheus.exposition import Exposition
from recallwatch.present.snapshot import Snapshot
from recallwatch.runtime.publisher import Publisher
from tests.daemon.simulated import START, STREAMS, ClusterMachine, Machine
from tests.files.support import json_lines, report
from tests.services.daemon import Scrape
from tests.store import oracle

STEP, STEPS = 20 * MINUTE, 36


def history(seed, steps=STEPS):
    """By step and stream. A few customers are scored again and again, and labels may come before or after.

    The topic has no keys, so their predictions overtake one another.
    """
    rng, sent = random.Random(seed), defaultdict(lambda: {stream: [] for stream in STREAMS})
    for step in range(steps):
        for id in (f"once-{step}", *rng.sample(range(8), 2), *["busy"] * 3):
            time = START + step * STEP - rng.randrange(STEP)
            made = {"id": id, "time": time, "prediction": rng.randrange(2)}
            sent[step + rng.choice([0, 0, 1, 2])]["predictions"].append(made)
            for _ in range(rng.randrange(3)):
                dated = time + rng.randrange(-HOUR // 2, HOUR * 5 // 4)
                label = {"id": id, "time": dated, "label": rng.choice([0, 1, 1, None])}
                sent[max(-((START - dated) // STEP), 0)]["labels"].append(label)
    return [sent[step] for step in range(max(sent) + 1)]


def expected(steps, horizon=HOUR):
    made, labels = ([event for step in steps for event in step[stream]] for stream in STREAMS)
    return Counter((one["prediction"], truth) for one, truth in oracle.truths(made, [labels], horizon))


def play(machine, steps, *, stopped=(), held=(), errors=(), step_length=STEP, after_each=lambda: None):
    """`held` has pairs of a step and a stream. `errors` has the clock's, by the step at which it is set."""
    backlog = {stream: [] for stream in STREAMS}
    for step, streams in enumerate([*steps, dict.fromkeys(STREAMS, ())]):
        machine.now, is_over = START + step * step_length, step == len(steps)
        machine.error = dict(errors).get(step, machine.error)
        if machine.worker and step in stopped:
            machine.stop(save=step % 3 > 0)
        if not machine.worker and (is_over or step not in stopped):
            machine.start()
        machine.catch_up()
        for stream, events in streams.items():
            backlog[stream] += events
            if is_over or (step, stream) not in held:
                machine.send(stream, backlog[stream])
                backlog[stream] = []
        machine.catch_up()
        after_each()


def assert_nothing_is_lost(machine, steps, horizon=HOUR):
    assert machine.truths() == expected(steps, horizon)
    for feed in machine.counts.feeds.values():
        assert feed.fates["expired"] == feed.fates["rejected"] == 0


stretches = st.builds(
    lambda first, length: range(first, first + length), st.integers(0, STEPS), st.integers(0, 20)
)
clock_errors = st.sampled_from([0, 3 * HOUR, -3 * HOUR, 2 * DAY, -2 * DAY, 400 * DAY, -400 * DAY])


@pytest.mark.parametrize("kind", [Machine, ClusterMachine])
@settings(max_examples=int(os.environ.get("EXAMPLES", 10)))  # Set it for a longer search.
@given(
    seed=st.integers(0, 1000),
    stops=st.lists(stretches, max_size=2),
    holds=st.lists(st.tuples(stretches, st.sampled_from(STREAMS)), max_size=2),
    errors=st.dictionaries(st.just(0) | st.integers(0, STEPS), clock_errors, max_size=3),
    batch=st.sampled_from([7, 1000]),
)
def test_no_stop_wrong_clock_or_held_feed_changes_a_count(kind, seed, stops, holds, errors, batch):
    steps, held = history(seed), {(step, stream) for stretch, stream in holds for step in stretch}
    with tempfile.TemporaryDirectory() as folder, kind(Path(folder), batch, horizon="1h") as machine:
        play(machine, steps, stopped=set().union(*stops), held=held, errors=errors)
        assert_nothing_is_lost(machine, steps)


def test_an_undisturbed_cluster_forgets_as_it_goes(tmp_path):
    with ClusterMachine(tmp_path, horizon="1h") as machine:
        play(machine, steps := history(0))
        assert_nothing_is_lost(machine, steps)
        for shard in machine.worker:
            assert shard.joining.engines["m"].joiner.frontier.time > machine.now - 8 * HOUR


def test_an_undisturbed_daemon_forgets_as_it_goes(tmp_path):
    with Machine(tmp_path, horizon="1h") as machine:
        play(machine, steps := history(0))
        assert_nothing_is_lost(machine, steps)
        assert machine.state.engines["m"].joiner.frontier.time > machine.now - 5 * HOUR


@pytest.mark.parametrize("error", [3 * HOUR, 400 * DAY])
def test_one_start_with_a_clock_that_is_ahead_is_got_over(tmp_path, error):
    with Machine(tmp_path, horizon="1h") as machine:
        play(machine, steps := history(1, 6), stopped={1}, errors={0: error, 2: 0})
        assert_nothing_is_lost(machine, steps)
        assert (machine.clock(), machine.worker.statuses()["m"].whole) == (machine.now, True)
        assert machine.counts.rows("outcomes")["time"].min() > START - HOUR


@pytest.mark.parametrize("stopped", [(), range(8, 20), range(24)], ids=["throughout", "stopped", "backlog"])
@pytest.mark.parametrize("kind", [Machine, ClusterMachine])
def test_customers_who_are_scored_daily_count_each_day(tmp_path, kind, stopped):
    with kind(tmp_path, horizon="6h") as machine:
        play(machine, steps := daily_scorings(), stopped=stopped, step_length=6 * HOUR)
        assert_nothing_is_lost(machine, steps, 6 * HOUR)
        assert machine.truths().total() == 3000


def test_a_report_counts_those_customers_alike_in_any_order_of_rows(tmp_path):
    steps = daily_scorings()
    for stream in STREAMS:
        rows = [event for step in steps for event in step[stream]]
        (tmp_path / f"{stream}.jsonl").write_text(json_lines(random.Random(0).sample(rows, len(rows))))
    files, options = sorted(tmp_path.iterdir(), reverse=True), ["--horizon", "6h", "--unlabelled", "negative"]
    truths = expected(steps, 6 * HOUR)
    assert report(*files, *options, "--at", START + 9 * DAY).cells() == {
        oracle.outcome(flagged, truth or 0): count for (flagged, truth), count in truths.items()
    }


def daily_scorings():
    rng, steps = random.Random(0), [{stream: [] for stream in STREAMS} for _ in range(24)]
    for step in range(0, 24, 4):
        for id in range(500):
            time = START + step * 6 * HOUR
            steps[step]["predictions"].append({"id": id, "time": time, "prediction": rng.randrange(2)})
            steps[step + 1]["labels"] += [{"id": id, "time": time + 5 * HOUR, "label": 1}] * rng.randrange(2)
    return steps


@pytest.mark.parametrize("stream", STREAMS)
@pytest.mark.parametrize("stamped_late", [False, True])
@pytest.mark.parametrize("kind", [Machine, ClusterMachine])
def test_a_stream_that_is_steadily_three_hours_late_loses_nothing(tmp_path, kind, stream, stamped_late):
    prompt = history(2, 60)
    steps = [{name: [] for name in STREAMS} for _ in range(len(prompt) + 9)]
    for step, streams in enumerate(prompt):
        for name, events in streams.items():
            stamp = {"stamp": START + step * STEP} if stamped_late else {}
            steps[step + 9 * (name == stream)][name] += [event | stamp for event in events]
    with kind(tmp_path, horizon="1h") as machine:
        play(machine, steps)
        assert_nothing_is_lost(machine, steps)


def test_a_silent_feed_is_waited_for_up_to_the_longest_outage(tmp_path):
    with Machine(tmp_path, horizon="1h", longest_outage="4h") as machine:
        play(machine, history(3), held={(step, "labels") for step in range(3, 100)})
        assert START + 4 * HOUR < machine.state.engines["m"].joiner.frontier.time < START + 8 * HOUR
        assert machine.counts.feeds["labels"].fates["expired"] > 10


@pytest.mark.parametrize("stopped", [(), range(99)], ids=["at once", "later"])
def test_labels_that_are_dated_two_hours_ahead_count_whenever_they_are_read(tmp_path, stopped):
    steps = [{stream: [] for stream in STREAMS} for _ in range(12)]
    steps[0]["predictions"] = [{"id": id, "time": START, "prediction": 0} for id in range(9)]
    steps[1]["labels"] = [{"id": id, "time": START + STEP + 2 * HOUR, "label": 1} for id in range(4)]
    with Machine(tmp_path, horizon="6h") as machine:
        play(machine, steps, stopped=stopped)
        assert machine.truths() == {(0, 1): 4, (0, None): 5}


def shop(labels_ahead=0, predictions_ahead=0, ids="{step}-{number}"):
    """Recall is 0.6. Each positive is reported after 20 minutes, and half of the misses by a branch."""
    steps = [{stream: [] for stream in STREAMS} for _ in range(13)]
    for step, number in product(range(12), range(60)):
        id, time = ids.format(step=step, turn=step % 6, number=number), START + step * STEP - number
        made = {"id": id, "time": time + predictions_ahead, "prediction": number < 18}
        steps[step]["predictions"].append(made)
        if number < 30:
            ahead = labels_ahead if number >= 24 else predictions_ahead
            steps[step + 1]["labels"].append({"id": id, "time": time + STEP + ahead, "label": 1})
    return steps


def scores_of(machine):
    return scrape_of(Publisher("m", machine.counts, AlertState()).snapshot(machine.now, machine.now))


@pytest.mark.parametrize(
    ("kind", "stopped", "predictions_ahead"),
    [(Machine, (), 0), (Machine, range(99), 0), (ClusterMachine, range(99), 0), (Machine, (), 3 * HOUR)],
)
def test_labels_dated_hours_ahead_of_a_short_horizon_count(tmp_path, kind, stopped, predictions_ahead):
    with kind(tmp_path, horizon="1h") as machine:
        play(machine, shop(3 * HOUR, predictions_ahead), stopped=stopped)
        assert machine.truths() == {(1, 1): 216, (0, 1): 144, (0, None): 360}
        scrape = scores_of(machine)
    assert (scrape.value("labels_lost"), scrape.value("labels_missing")) == (0, 0)
    if not predictions_ahead:
        assert scrape.value("recall_ratio", window="all") == pytest.approx(0.6, abs=0.01)


def test_such_a_label_that_points_at_a_later_scoring_of_its_id_shows_as_a_loss(tmp_path):
    with Machine(tmp_path, horizon="1h") as machine:
        play(machine, shop(2 * HOUR, ids="{turn}-{number}"))
        scrape = scores_of(machine)
    assert (scrape.value("labels_lost"), scrape.value("recall_ratio", window="all")) == (1, None)


@pytest.mark.parametrize("kind", [Machine, ClusterMachine])
def test_a_rejected_label_is_lost_once_however_often_it_is_sent(tmp_path, kind):
    steps = shop()
    unreadable = [
        {"id": "0-40", "time": START, "label": "maybe"},
        {"id": "0-41", "time": START + DAY, "label": 1},
    ]
    for step in steps[1:]:
        step["labels"] += unreadable * 2
    with kind(tmp_path, horizon="1h") as machine:
        play(machine, steps, stopped={5})
        feed, scrape = machine.counts.feeds["labels"], scores_of(machine)
    assert (feed.fates["rejected"], sum(loss.labels for loss in feed.losses)) == (48, 2)
    assert scrape.value("recall_ratio", window="all") == pytest.approx(0.6, abs=0.01)


@pytest.mark.parametrize(
    ("spelt", "is_read"),
    [
        (lambda time: time / 1_000_000, True),
        (lambda time: time // DAY, True),
        (lambda time: int(datetime.fromtimestamp(time / 1000, UTC).strftime("%Y%m%d")), True),
        (lambda time: time // HOUR, False),
    ],
    ids=["seconds as milliseconds", "days", "calendar date", "hours"],
)
def test_a_date_in_another_unit_is_read_in_it_or_shows_as_a_loss(tmp_path, spelt, is_read):
    """A third of the misses' labels are dated so. Without them, recall would read 0.6."""
    steps = [{stream: [] for stream in STREAMS} for _ in range(20)]
    for day, step in enumerate(steps):
        for number in range(60):
            id, time = f"{day}-{number}", START + day * DAY
            step["predictions"].append({"id": id, "time": time, "prediction": number % 2})
            if number < 30:
                step["labels"].append({"id": id, "time": time if number % 6 else spelt(time), "label": 1})
    with Machine(tmp_path, horizon="3d") as machine:
        play(machine, steps, step_length=DAY)
        snapshot = Publisher("m", machine.counts, AlertState()).snapshot(machine.now, machine.now)
    scrape = scrape_of(snapshot)
    assert scrape.value("labels_lost") == (not is_read)
    assert scrape.value("rejected_events_total", stream="labels", reason="bad_time") == 100 * (not is_read)
    recall = scrape.value("recall_ratio", window="all")
    assert recall == (pytest.approx(0.5, abs=0.01) if is_read else None)


@pytest.mark.parametrize("kind", [Machine, ClusterMachine])
def test_a_stop_of_ten_days_is_got_over_though_timestamps_trail_the_clock(tmp_path, kind):
    before, after = history(4, 3), history(5, 3)
    for event in (event for step in after for events in step.values() for event in events):
        event["time"] += 10 * DAY
    with kind(tmp_path, horizon="1h") as machine:
        play(machine, before)
        machine.stop()
        machine.now = START + 10 * DAY + len(after) * STEP
        machine.start()
        assert machine.clock.is_lost
        for stream in STREAMS:
            stamp = {"stamp": machine.now - 2 * MINUTE}
            machine.send(stream, [event | stamp for step in after for event in step[stream]])
        machine.catch_up()
        assert (machine.clock(), machine.clock.is_lost) == (machine.now, False)
        assert_nothing_is_lost(machine, before + after)


@pytest.mark.parametrize(("error", "is_whole"), [(20_000, True), (40_000, False), (-40_000, False)])
def test_a_replica_that_disagrees_with_the_shards_about_the_time_has_no_figures(tmp_path, error, is_whole):
    with ClusterMachine(tmp_path, horizon="1h") as machine:
        play(machine, history(4, 1))
        view = machine.view
    with patch("time.monotonic", return_value=view.heard_at):
        assert view.statuses(machine.now + error, START)["m"].whole == is_whole
        assert bool(view.shards_behind(machine.now + error)) != is_whole


def test_a_breach_outlasts_five_hours_without_labels_and_nothing_settles_meanwhile(tmp_path):
    rng, steps = random.Random(0), [{stream: [] for stream in STREAMS} for _ in range(40)]
    for step, number in product(range(39), range(200)):
        made = {"id": f"{step}-{number}", "time": START + step * STEP - rng.randrange(STEP)}
        is_positive = number < 50
        steps[step]["predictions"].append(made | {"prediction": is_positive and number % 5 < 3})
        if is_positive:
            steps[step + 1]["labels"].append(made | {"time": made["time"] + STEP, "label": 1})
    outage, looks = range(20, 35), []

    def look():
        publisher = Publisher("m", machine.counts, machine.worker.alert_state("m"))
        looks.append(scrape_of(publisher.snapshot(machine.now, machine.now, details=False)))
        machine.worker.keep_alert_state("m", publisher.alert_state)

    with Machine(tmp_path, horizon="1h", objectives={"recall": 0.7}) as machine:
        play(machine, steps, held={(step, "labels") for step in outage}, after_each=look)
        assert_nothing_is_lost(machine, steps)
    assert all(one.value("objective_breached") for one in looks[15:])
    first, last = looks[outage[0]], looks[outage[-1]]
    assert (last.value("labels_missing"), last.value("recall_ratio", window="all")) == (1, None)
    assert last.outcomes()["fp"] == 0
    assert last.outcomes()["tn"] <= first.outcomes()["tn"]
    assert looks[-1].value("recall_ratio", window="all") == pytest.approx(0.6, abs=0.01)


@pytest.mark.parametrize("step_length", [5 * MINUTE, STEP])
def test_a_dead_feed_is_noticed_before_its_silence_lowers_precision(tmp_path, step_length):
    """Every flag is right, and each positive is reported after 20 minutes."""
    rng, hour = random.Random(0), HOUR // step_length
    steps, precisions = [{stream: [] for stream in STREAMS} for _ in range(6 * hour)], []
    for step, number in product(range(5 * hour), range(600 // hour)):
        made = {"id": f"{step}-{number}", "time": START + step * step_length - rng.randrange(step_length)}
        steps[step]["predictions"].append(made | {"prediction": number % 8 == 0})
        if number % 4 == 0 and step < 3 * hour:
            steps[step + hour // 3]["labels"].append(made | {"time": made["time"] + STEP, "label": 1})

    def look():
        if machine.now > START + 3 * HOUR:
            publisher = Publisher("m", machine.counts, machine.worker.alert_state("m"))
            scrape = scrape_of(publisher.snapshot(machine.now, machine.now, details=False))
            precisions.append([scrape.value("precision_ratio", window=name) for name in ("all", "settled")])
            machine.worker.keep_alert_state("m", publisher.alert_state)

    with Machine(tmp_path, horizon="1h") as machine:
        play(machine, steps[: 5 * hour], after_each=look, step_length=step_length)
    assert (precisions[0], precisions[-1]) == (pytest.approx([1, 1], abs=0.03), [None, None])
    assert min(one for pair in precisions for one in pair if one is not None) > 0.95


def scrape_of(snapshot):
    return Scrape.of(Exposition().render(Snapshot([snapshot])).decode())
