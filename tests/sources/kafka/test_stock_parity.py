"""On a real broker, the reader returns what the stock consumer does."""

import random

import pytest
from kafka import TopicPartition
from kafka.record import MemoryRecords

from recallwatch.sources.kafka import splitter
from recallwatch.sources.kafka.reader import Position
from tests.services.kafka import Record
from tests.services.tools import wait_for
from tests.sources.kafka.helpers import Reading, now, settings_for, stock_rows


def varied(count, partitions=1):
    chance = random.Random(count)
    return [
        Record(
            None if n % 11 == 0 else f"value {n} ".encode() * chance.randrange(30),
            f"key {n}" if n % 3 or n % 11 == 0 else None,
            n % partitions,
            1_700_000_000_000 + chance.randrange(10**9),
            [("trace", chance.randbytes(8)), ("é", b"")][: n % 3],
        )
        for n in range(count)
    ]


def read(broker, topic, positions=None, **client):
    with Reading(settings_for(broker, client), topic, positions=positions) as reader:
        reader.catch_up()
        assert (reader.skipped, reader.lag) == ([], {topic: 0})
        ends = [reader.positions[topic, number].offset for number in range(len(reader.positions))]
        assert ends == broker.end_offsets(topic)
        return sorted(reader.rows, key=lambda row: row[0])


def test_every_codec_with_keys_headers_and_tombstones(broker):
    topic = broker.create_topic(3)
    for codec in (None, "gzip", "snappy", "lz4", "zstd"):
        broker.produce(topic, varied(900, 3), compression=codec)
    expected = stock_rows(broker, topic)
    assert len(expected) == 4500
    assert read(broker, topic) == expected


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_batches_compressed_and_timed_by_the_broker(broker, codec):
    topic = broker.create_topic(1, {"compression.type": codec, "message.timestamp.type": "LogAppendTime"})
    with broker.producer(batch_size=0) as producer:
        for n in range(40):
            producer.send(topic, b"x" * n * 2000, timestamp_ms=1)
    expected = stock_rows(broker, topic)
    assert len(expected) == 40
    assert read(broker, topic) == expected


def test_fetches_that_start_and_end_inside_a_batch(broker, monkeypatch):
    parts, table = [], splitter.BatchTable
    monkeypatch.setattr(splitter, "BatchTable", lambda given: parts.extend(given) or table(given))
    topic = broker.create_topic(2)
    broker.produce(topic, varied(8000, 2))
    positions = {(topic, number): Position(17, -1, "") for number in range(2)}
    found = read(broker, topic, positions, fetch_max_bytes=1, max_partition_fetch_bytes=1)
    assert len(found) == 8000 - 2 * 17
    assert found == stock_rows(broker, topic, 17)
    assert any(int.from_bytes(part.batches[:8]) < part.offset for part in parts if part.batches)
    assert any(MemoryRecords(part.batches).valid_bytes() < len(part.batches) for part in parts)


def test_transactions(broker):
    topic = broker.create_topic(2)
    with (
        broker.producer(transactional_id=f"{topic}-a", retry_backoff_ms=10) as one,
        broker.producer(transactional_id=f"{topic}-b", retry_backoff_ms=10, compression_type="lz4") as other,
    ):
        one.init_transactions()
        other.init_transactions()
        for outcomes in [(True, False), (False, False), (False, True), (True, True), (True, False)]:
            one.begin_transaction()
            other.begin_transaction()
            for partition in (0, 1, 0):
                for producer, commits in zip((one, other), outcomes, strict=True):
                    producer.send(topic, (b"kept" if commits else b"aborted") * 20, partition=partition).get()
            for producer, commits in zip((one, other), outcomes, strict=True):
                producer.commit_transaction() if commits else producer.abort_transaction()
    wait_for(lambda: broker.end_offsets(topic) == [30, 20], 20, "the last markers")
    found = read(broker, topic)
    assert [row[4] for row in found] == [b"kept" * 20] * 15
    assert found == stock_rows(broker, topic)
    inside_an_aborted_one = {(topic, number): Position(2, -1, "") for number in range(2)}
    assert read(broker, topic, inside_an_aborted_one) == stock_rows(broker, topic, 2)


def test_records_behind_an_open_transaction_are_unread(broker):
    topic = broker.create_topic()
    with broker.producer(transactional_id=topic) as producer, Reading(settings_for(broker), topic) as reader:
        producer.init_transactions()
        reader.catch_up()
        producer.begin_transaction()
        producer.send(topic, b"aborted").get()
        opened = now()
        broker.produce(topic, "behind")
        reader.until(lambda: reader.lag[topic] == 2).for_seconds(0.8)
        assert reader.values == []
        assert reader.watermark[topic] <= opened
        producer.abort_transaction()
        assert reader.catch_up().values == [b"behind"]


def test_compaction_is_not_loss(broker):
    config = {"cleanup.policy": "compact", "segment.ms": 100, "min.cleanable.dirty.ratio": 0}
    topic = broker.create_topic(1, config)
    broker.produce(topic, [Record(n, "first", timestamp=1000) for n in range(50)])
    with Reading(settings_for(broker), topic) as reader:
        epoch, topic_id = (one := reader.catch_up().positions[topic, 0]).leader_epoch, one.topic_id
    later = [Record(n, "first" if n % 2 else str(n), timestamp=2000) for n in range(50)]
    broker.produce(topic, later, compression="zstd")
    broker.produce(topic, Record("rolls the segment", "last", timestamp=3000))
    wait_for(lambda: len(stock_rows(broker, topic)) == 27, 40, "compaction")
    assert read(broker, topic, {(topic, 0): Position(3, epoch, topic_id)}) == stock_rows(broker, topic)
    with broker.admin() as admin:
        (start,) = admin.list_partition_offsets({TopicPartition(topic, 0): -2}).values()
    assert start.offset == 0  # or a moved start could not be taken for retention
