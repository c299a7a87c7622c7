import time
import uuid

import pytest

from recallwatch.config.loading.file import load_settings
from recallwatch.model.time import DAY
from recallwatch.runtime.single.folder import StateFolder
from recallwatch.store.counts.tally import OUTCOMES
from tests.files.support import recallwatch
from tests.services.daemon import Daemon

NOW = round(time.time() * 1000)
# One a day for 100 days, newest last. Every second one is flagged, and every third reported a day later.
PREDICTIONS = [
    {"id": n, "time": NOW - (101 - n) * DAY - DAY // 2, "prediction": int(n % 2 == 0)} for n in range(100)
]
LABELS = [{"id": one["id"], "time": one["time"] + DAY, "label": 1} for one in PREDICTIONS[::3]]


@pytest.fixture
def daemon(write):
    name = uuid.uuid4().hex
    monitor = {
        "predictions": {"topic": f"{name}-predictions"},
        "labels": [{"topic": f"{name}-labels", "name": "reports"}],
        "horizon": "10d",
        "unlabelled": "negative",
    }
    daemon = Daemon("127.0.0.1:9", {"fraud": monitor})
    daemon.load = lambda predictions, labels: recallwatch(
        "import", write("p.jsonl", predictions), write("l.jsonl", labels), "--config", daemon.write_config()
    )
    yield daemon
    daemon.close()


def stored(daemon):
    with StateFolder(load_settings(daemon.config)) as state:
        counts = state.engines["fraud"].counts
        rows = counts.rows(OUTCOMES)
        return rows.count.sum(), counts.feeds["reports"].fates["accepted"]


def test_it_says_what_it_loaded_and_loads_nothing_twice(daemon):
    first = daemon.load([*PREDICTIONS[:60], {"id": "x", "time": NOW}], LABELS[:20])
    assert first.status == 0
    assert "60 loaded, 1 rejected" in first.out
    assert "missing_prediction (line 61)" in first.out
    assert "40 loaded, 60 already there" in daemon.load(PREDICTIONS, LABELS).out
    assert stored(daemon) == (100, 34)


@pytest.mark.parametrize(
    ("predictions", "labels", "said"),
    [
        (PREDICTIONS, [*LABELS, {"id": 1, "label": 1}], "l.jsonl has rows with no time"),
        (PREDICTIONS, [{"id": 1, "truth": 1}], "l.jsonl has no usable row"),
        ([*PREDICTIONS, {"id": "x", "time": NOW, "score": 0.9}], LABELS, "line 101: there is a score but no"),
    ],
)
def test_it_loads_all_or_nothing(daemon, predictions, labels, said):
    assert daemon.load(PREDICTIONS[:5], LABELS[:1]).status == 0
    assert said in daemon.load(predictions, labels).refusal
    assert stored(daemon) == (5, 1)


def test_a_file_of_labels_may_come_alone(daemon, write):
    def load(rows, *options):
        return recallwatch("import", write("f.jsonl", rows), "--config", daemon.write_config(), *options)

    assert ": 100 loaded" in load(PREDICTIONS, "--stream", "predictions").out
    assert "reports, " in load(LABELS[:20]).out
    daemon.settings["monitors"]["fraud"]["labels"].append({"topic": "reviews"})
    assert "--stream with one of: reports, reviews" in load(LABELS).refusal
    assert "14 loaded, 20 already there" in load(LABELS, "--stream", "reports").out
    assert stored(daemon) == (100, 34)


def test_a_cluster_is_told_to_seed(daemon):
    daemon.settings["cluster"] = True
    assert "recallwatch seed" in daemon.load(PREDICTIONS, LABELS).out


def test_what_the_topics_hold_as_well_counts_once(daemon, broker):
    daemon.settings["kafka"]["bootstrap_servers"] = broker.address
    monitor = daemon.settings["monitors"]["fraud"]
    assert daemon.load(PREDICTIONS[:95], LABELS[:30]).status == 0
    for stream, events in (monitor["predictions"], PREDICTIONS[50:]), (monitor["labels"][0], LABELS[10:]):
        broker.create_topic(name=stream["topic"])
        broker.produce(stream["topic"], events)
    daemon.start()
    # The last eight are within the horizon, and three of them are reported.
    expected = {"tp": 17, "fn": 17, "fp": 30, "tn": 31, "pending": 5}
    daemon.wait_for_outcomes(expected, 20)
    running = daemon.load(PREDICTIONS, LABELS)
    assert (running.status, "is locked" in running.err) == (1, True)
    assert daemon.stop() == 0
    assert daemon.load(PREDICTIONS, LABELS).out.count(": 0 loaded") == 2
    assert stored(daemon) == (100, 34)
