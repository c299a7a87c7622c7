"""Record batches built by the stock client, and ways to read a topic with it and with ours."""

import contextlib
import struct
import time

from crc32c import crc32c
from kafka import KafkaConsumer, TopicPartition
from kafka.record.default_records import DefaultRecordBatchBuilder

from recallwatch.config.kafka import KafkaSettings
from recallwatch.sources.kafka.reader import TopicReader, Wants

EVERYTHING = Wants(keys=True, headers=True)


def build_batch(first_offset, records, codec=0, producer=-1, attributes=0):
    """`records` are (offset delta, time, key, value, headers)."""
    builder = DefaultRecordBatchBuilder(2, codec, False, producer, 0, 0, 1 << 30)
    for record in records:
        builder.append(*record)
    batch = builder.build()
    struct.pack_into(">q", batch, 0, first_offset)
    batch[22] |= attributes
    return sealed(batch)


def sealed(batch):
    """The batch with its length and checksum made right."""
    batch = bytearray(batch)
    struct.pack_into(">i", batch, 8, len(batch) - 12)
    struct.pack_into(">I", batch, 17, crc32c(batch[21:]))
    return bytes(batch)


def rows(messages):
    columns = (messages.partition.tolist(), messages.offset.tolist(), messages.timestamp.tolist())
    return list(zip(*columns, messages.keys, messages.values, messages.headers, strict=True))


def stock_rows(broker, topic, start=0):
    consumer = KafkaConsumer(
        bootstrap_servers=broker.address, isolation_level="read_committed", fetch_max_wait_ms=20
    )
    with contextlib.closing(consumer):
        partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
        consumer.assign(partitions)
        for partition in partitions:
            consumer.seek(partition, start)
        ends = consumer.end_offsets(partitions)
        found = []
        while any(consumer.position(partition) < ends[partition] for partition in partitions):
            for records in consumer.poll(100, 100_000).values():
                found += [(r.partition, r.offset, r.timestamp, r.key, r.value, r.headers) for r in records]
    return sorted(found)


def now():
    return time.time_ns() // 1_000_000


def settings_for(broker, client=None, **more):
    client = {"fetch_max_wait_ms": 50, **(client or {})}
    return KafkaSettings(**{"bootstrap_servers": broker.address, "client": client, **more})


class Reading(TopicReader):
    """A reader that keeps what it has returned."""

    def __init__(self, settings, *topics, positions=None, partitions=None):
        super().__init__(settings, dict.fromkeys(topics, EVERYTHING), positions or {}, partitions)
        self.rows, self.skipped, self.polls = [], [], []

    @property
    def values(self):
        return [row[4] for row in self.rows]

    def until(self, condition, timeout=40):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline
            fetched = self.poll(0.05)
            self.skipped += fetched.skipped
            self.rows += [row for messages in fetched.messages for row in rows(messages)]
            if fetched.messages:
                self.polls.append({messages.topic: len(messages) for messages in fetched.messages})
        return self

    def for_seconds(self, seconds):
        deadline = time.monotonic() + seconds
        return self.until(lambda: time.monotonic() > deadline)

    def catch_up(self, *topics):
        """Trusts watermark, so a test that then misses records has caught it running ahead."""
        start = now()
        return self.until(lambda: all((self.watermark[one] or 0) > start for one in topics or self.watermark))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
