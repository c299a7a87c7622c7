"""The benchmark's workload, read back with the stock consumer, is what it claims to be."""

import itertools
import json
import uuid
from collections import Counter
from contextlib import closing
from datetime import datetime

import pytest
from kafka import KafkaConsumer
from kafka.partitioner import murmur2

from tests.benchmarks.bulk_produce import CODECS
from tests.benchmarks.measure import measure
from tests.benchmarks.peers.contenders import PythonPeer
from tests.benchmarks.workload import VARIANTS, Workload


def read(broker, topic):
    consumer = KafkaConsumer(
        topic, bootstrap_servers=broker.address, auto_offset_reset="earliest", consumer_timeout_ms=30_000
    )
    with closing(consumer):
        return list(itertools.islice(consumer, sum(broker.end_offsets(topic))))


@pytest.mark.parametrize(
    "options", [*VARIANTS.values(), *({"codec": codec, "partitions": 3} for codec in CODECS)], ids=str
)
def test_the_topics_hold_the_expected_counts(broker, options):
    workload = Workload(predictions=3000, **options)
    written = workload.write(broker)
    predictions, labels = read(broker, written.predictions_topic), read(broker, written.labels_topic)

    assert len(predictions) == 3000
    for record in predictions + labels:
        event = json.loads(record.value)
        assert record.key.decode() == event["id"] == str(uuid.UUID(event["id"], version=4))
        assert record.partition == (murmur2(record.key) & 0x7FFFFFFF) % workload.partitions
        assert record.timestamp == round(datetime.fromisoformat(event["time"]).timestamp() * 1000)
        assert record.timestamp <= workload.end

    truths = {event["id"]: event for event in (json.loads(record.value) for record in labels)}
    firsts = {}
    for event in (json.loads(record.value) for record in predictions):
        firsts.setdefault((event["id"], event["model"]), event)
    counts = Counter()
    for event in firsts.values():
        outcome = "pending"
        if truth := truths.get(event["id"]):
            assert truth["time"] > event["time"]
            outcome = (("tn", "fn"), ("fp", "tp"))[event["score"] >= 0.5][truth["label"]]
        counts.update([(event["country"], outcome), ("total", outcome)])
    expected = {(name, cell): n for name, row in workload.expected().items() for cell, n in row.items()}
    assert counts == Counter(expected)
    assert len(firsts) == 2997


def test_a_contender_is_measured_only_if_its_counts_are_right(broker):
    class Miscounting(PythonPeer):
        def counts(self, job):
            counts = super().counts(job)
            counts["DE"]["tp"] += 1
            return counts

    written = Workload(predictions=3000).write(broker)
    assert measure(PythonPeer("plain-loop", "plain_loop"), written).events == written.events
    with pytest.raises(AssertionError, match="wrong counted"):
        measure(Miscounting("wrong", "plain_loop"), written)
