"""The newest messages of a topic, read without changing anything."""

import time
from contextlib import closing

import numpy as np
from kafka import KafkaConsumer, TopicPartition

from recallwatch.config.kafka import KafkaSettings
from recallwatch.errors import RecallwatchError
from recallwatch.model.messages import Messages, combine_messages
from recallwatch.model.time import SECOND
from recallwatch.sources.kafka.client import client_options
from recallwatch.sources.kafka.progress import NO_EPOCH, Position
from recallwatch.sources.kafka.reach import explained, require_topic
from recallwatch.sources.kafka.reader import TopicReader
from recallwatch.sources.kafka.splitter import Wants

_WIDENING = 16


def newest_messages(settings: KafkaSettings, topic: str, count: int) -> Messages:
    """Of the last committed messages in all partitions, the `count` latest, with keys and headers."""
    listing = require_topic(settings, topic)
    partitions = [TopicPartition(topic, number) for number in listing.leaders]
    timeout = settings.client.bootstrap_timeout_ms
    with (
        explained(settings, f"read topic {topic!r}"),
        closing(KafkaConsumer(**client_options(settings), isolation_level="read_committed")) as consumer,
    ):
        starts = consumer.beginning_offsets(partitions, timeout)
        ends = consumer.end_offsets(partitions, timeout)
    nothing = np.empty(0, np.int64)
    found = Messages(topic, nothing, nothing, nothing, [], [], [])
    depth = count
    # Compaction and transactions use offsets that hold no message, so one look back may not be enough.
    while len(found) < count and ends != starts:
        firsts = {one: max(starts[one], ends[one] - depth) for one in partitions}
        spans = {
            one.partition: range(firsts[one], ends[one]) for one in partitions if firsts[one] < ends[one]
        }
        found = _read(settings, found, spans, listing.topic_id, count)
        ends, depth = firsts, depth * _WIDENING
    return found.take(np.lexsort((found.offset, found.partition)))


def _read(
    settings: KafkaSettings, found: Messages, spans: dict[int, range], topic_id: str, count: int
) -> Messages:
    topic = found.topic
    positions = {(topic, number): Position(span.start, NO_EPOCH, topic_id) for number, span in spans.items()}
    stops = np.zeros(max(spans, default=0) + 1, np.int64)
    stops[list(spans)] = [span.stop for span in spans.values()]
    wants = {topic: Wants(keys=True, headers=True)}
    with closing(TopicReader(settings, wants, positions, lambda _, number: number in spans)) as reader:
        moved = time.monotonic()
        while any(position.offset < stops[number] for (_, number), position in positions.items()):
            for messages in reader.poll(0.1).messages:
                found = combine_messages(
                    [found, messages.take(np.flatnonzero(messages.offset < stops[messages.partition]))]
                )
                found = found.take(np.lexsort((found.offset, found.timestamp))[-count:])
            if reader.positions != positions:
                positions, moved = reader.positions, time.monotonic()
            elif time.monotonic() - moved > settings.client.bootstrap_timeout_ms / SECOND:
                raise RecallwatchError(
                    f"cannot read topic {topic!r}: its brokers do not answer. Check their health"
                )
    return found
