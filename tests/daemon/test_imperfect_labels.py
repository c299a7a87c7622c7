"""Judges, hold-outs and lost labels on a real broker, in a single daemon and in a cluster."""

from contextlib import contextmanager

import pytest
from kafka import TopicPartition
from pytest import approx
from sklearn.metrics import cohen_kappa_score

from tests.cluster.replicas import Replicas
from tests.daemon.traffic import DAY, now
from tests.services.daemon import Daemon


@contextmanager
def running(broker, monitors, in_cluster):
    if in_cluster:
        with Replicas(broker, monitors, shards=2) as replicas:
            yield replicas.scale_to(1)[0]
    else:
        with Daemon(broker, monitors) as daemon:
            yield daemon


def monitor(broker, predictions, unlabelled, **sources):
    """Everything happened three days ago, and has settled."""

    def stream(events):
        broker.produce(topic := broker.create_topic(1), [one | {"time": now() - 3 * DAY} for one in events])
        return {"topic": topic}

    labels = [stream(events) | {"name": name} for name, events in sources.items()]
    return {"predictions": stream(predictions), "labels": labels, "horizon": "1d", "unlabelled": unlabelled}


def flags(items, flagged, **fields):
    return [{"id": n, "prediction": n < flagged} | fields for n in range(items)]


def positives(ids):
    return [{"id": id, "label": 1} for id in ids]


@pytest.mark.parametrize("in_cluster", [False, True], ids=["single", "cluster"])
def test_flaws_in_the_labels_reach_the_scrape_and_the_page(broker, in_cluster):
    # The judge accuses 200 harmless items. People audit every other verdict.
    said = [n < 200 or n >= 1800 for n in range(2000)]
    verdicts = [{"id": n, "label": one} for n, one in enumerate(said)]
    audits = [{"id": n, "label": n < 200} for n in range(0, 2000, 2)]
    blocked = flags(1000, 1000, holdout_rate=0.1) + flags(2000, 0)[1000:]
    monitors = {
        "judged": monitor(broker, flags(2000, 160), "unknown", people=audits, judge=verdicts),
        "held": monitor(broker, blocked, "negative", reports=positives([*range(60), *range(1000, 1200)])),
        "ids": monitor(broker, flags(1000, 0), "negative", reports=positives(f"x{n}" for n in range(100))),
        "skipped": monitor(broker, flags(500, 100), "negative", reports=positives(range(60))),
        "rivals": monitor(
            broker,
            flags(99, 9, model="a") + flags(99, 20, model="b"),
            "negative",
            reports=positives(range(30)),
        ),
    }
    with running(broker, monitors, in_cluster) as daemon:

        def value(name, monitor, **labels):
            return daemon.scrape().value(name, monitor=monitor, **labels)

        def wait(expected, name, monitor, **labels):
            daemon.wait_for_scrape(lambda scrape: scrape.value(name, monitor=monitor, **labels), expected)

        wait(approx(0.8, abs=0.01), "recall_ratio", "judged", window="all")
        wait(approx(cohen_kappa_score(said[::2], [one["label"] for one in audits])), "judge_kappa", "judged")
        wait(approx(0.6), "precision_ratio", "held", window="all")
        wait(approx(0.75), "recall_ratio", "held", window="all")
        wait(1, "labels_lost", "ids")
        wait(approx(0.3), "model_recall_ratio", "rivals", model="a", window="all")
        assert value("recall_ratio", "ids", window="all") is None
        assert value("recall_ratio", "rivals", window="all") is None
        for name, words in {"judged": "kappa", "ids": "found no prediction", "rivals": "combine"}.items():
            daemon.wait_for_text(words, f"/?monitor={name}")

        wait(0.6, "precision_ratio", "skipped", window="all")
        assert daemon.stop() == 0
        topic = monitors["skipped"]["labels"][0]["topic"]
        broker.produce(topic, positives(range(60, 100)))
        with broker.admin() as admin:  # as retention would
            admin.delete_records({TopicPartition(topic, 0): 100})
        daemon.start()
        wait(40, "recent_lost_labels", "skipped", cause="skipped")
        wait(1, "labels_lost", "skipped")
        assert value("precision_ratio", "skipped", window="all") is None
