"""Streams that share topics, and are paused and resumed at random."""

import random
import time
from contextlib import closing

import pytest

from recallwatch.sources.kafka.reader import Wants
from recallwatch.sources.kafka.source import KafkaSource
from recallwatch.sources.source import StreamId
from tests.services.tools import wait_for
from tests.sources.kafka.helpers import settings_for


def clock():
    return time.time_ns() // 1_000_000


class Streams:
    def __init__(self, broker, topics):
        self.broker, self.topics = broker, topics
        self.sent = {topic: {} for topic in topics.values()}  # by value: a time by which it was in the topic
        self.got = {stream: [] for stream in topics}
        self.cursors, self.watermarks = {}, dict.fromkeys(topics, 0)

    def open(self):
        wants = dict.fromkeys(self.sent, Wants(keys=False, headers=False))
        return closing(
            KafkaSource(settings_for(self.broker), self.topics, wants, self.cursors, clock, lambda *_: None)
        )

    def send(self, topic, count):
        values = [b"%d" % (len(self.sent[topic]) + number) for number in range(count)]
        self.broker.produce(topic, values)
        self.sent[topic] |= dict.fromkeys(values, clock() + 1)

    def poll(self, source, paused=frozenset()):
        for batch in source.poll(0.05, paused):
            stream = batch.stream
            assert stream not in paused
            self.got[stream] += batch.records.values if batch.records else []
            self.cursors[stream] = batch.cursor
            self.watermarks[stream] = batch.watermark or self.watermarks[stream]
            due = {
                value for value, at in self.sent[self.topics[stream]].items() if at < self.watermarks[stream]
            }
            assert due <= set(self.got[stream]), "the watermark ran ahead of the records"

    def catch_up(self, source, paused=frozenset()):
        started = clock() + 2

        def is_level():
            self.poll(source, paused)
            return all(self.watermarks[stream] > started for stream in self.topics.keys() - paused)

        wait_for(is_level, what="the streams to catch up")


@pytest.mark.parametrize("seed", [1, 2])
def test_each_stream_gets_each_record_once(broker, seed):
    rng, shared, own = random.Random(seed), broker.create_topic(3), broker.create_topic(2)
    topics = {StreamId(name, "predictions"): shared for name in "abc"} | {StreamId("a", "labels"): own}
    streams = Streams(broker, topics)
    for _ in range(2):
        with streams.open() as source:
            for _ in range(8):
                streams.send(rng.choice([shared, shared, own]), rng.randrange(1, 30))
                paused = {stream for stream in topics if rng.random() < 0.4}
                for _ in range(rng.randrange(1, 9)):
                    streams.poll(source, paused)
    with streams.open() as source:
        streams.catch_up(source)
        wait_for(lambda: streams.poll(source) or not source._catch_up_reader, what="one reader to do")
        assert not any(source.status().lag.values())
    for stream, topic in topics.items():
        assert sorted(streams.got[stream]) == sorted(streams.sent[topic])


def test_a_stream_that_catches_up_does_not_take_its_neighbour_back(broker):
    topic = broker.create_topic()
    old, new = StreamId("old", "predictions"), StreamId("new", "predictions")
    streams = Streams(broker, {old: topic, new: topic})
    streams.send(topic, 50)
    with streams.open() as source:
        streams.catch_up(source, {new})
        assert source.status().lag == {old: 0, new: 50}
        source.poll(0, set())
        assert source._reader.positions[topic, 0].offset == 50
        streams.catch_up(source)
    assert streams.got[new] == streams.got[old]
