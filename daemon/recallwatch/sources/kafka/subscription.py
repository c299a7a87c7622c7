"""Several streams on one reader. Each keeps its own place, and gets only the records that it has not seen."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import replace
from typing import TypeAlias

import msgspec
import numpy as np

from recallwatch.errors import RecallwatchError
from recallwatch.model.messages import Messages
from recallwatch.model.stoppages import Origin, Stoppage
from recallwatch.sources.kafka.progress import NO_EPOCH, Position, Positions, Skipped
from recallwatch.sources.kafka.reader import Fetched
from recallwatch.sources.source import Batch, Cursor, StreamId

log = logging.getLogger(__name__)

TopicCursor: TypeAlias = dict[int, Position]  # by partition; it is replaced, never changed


def topic_cursor(saved: Cursor) -> TopicCursor:
    return msgspec.convert(msgspec.to_builtins(saved or {}), TopicCursor)


def slowest(cursors: Iterable[TopicCursor]) -> TopicCursor:
    """Where to read a topic from, for streams with these cursors to miss nothing.

    Where one has no position, reading starts at offset 0 rather than at the earliest that is left, so that
    the reader still tells what the others have lost.
    """
    cursors = list(cursors)
    return {
        partition: min(
            (cursor.get(partition, Position(0, NO_EPOCH, known.topic_id)) for cursor in cursors),
            key=lambda position: position.offset,
        )
        for some in cursors
        for partition, known in some.items()
    }


def stoppages_of(
    topics: Mapping[StreamId, str], failures: Mapping[str, RecallwatchError], monitors: Set[str]
) -> list[Stoppage]:
    """Of the streams whose topics cannot be read. If that leaves no monitor, the failure is raised."""
    stopped = [stream for stream, topic in topics.items() if topic in failures] if failures else []
    if stopped and {stream.monitor for stream in stopped} == {*monitors, *(one.monitor for one in topics)}:
        raise failures[topics[stopped[0]]]
    return [
        Stoppage(stream.monitor, "topic", f"Reading waits, because {failures[topics[stream]]}.", stream.name)
        for stream in stopped
    ]


class Subscription:
    def __init__(self, topics: Mapping[StreamId, str], cursors: Mapping[StreamId, Cursor]) -> None:
        self.topics = topics
        self.cursors = {stream: topic_cursor(cursors.get(stream)) for stream in topics}
        self._read_before = {
            (topics[stream], partition)
            for stream, cursor in self.cursors.items()
            for partition, position in cursor.items()
            if position.offset
        }

    def starts(self, streams: Iterable[StreamId]) -> dict[str, TopicCursor]:
        """By topic, where a reader for these streams has to start."""
        cursors: dict[str, list[TopicCursor]] = {}
        for stream in streams:
            cursors.setdefault(self.topics[stream], []).append(self.cursors[stream])
        return {topic: slowest(each) for topic, each in cursors.items()}

    def lag(self, stream: StreamId, ends: Mapping[int, int]) -> int:
        """`ends` are those of its topic's partitions."""
        offsets = {number: position.offset for number, position in self.cursors[stream].items()}
        return sum(max(end - offsets.get(number, 0), 0) for number, end in ends.items())

    def batches(
        self,
        streams: Iterable[StreamId],
        fetched: Fetched,
        positions: Positions,
        watermarks: Mapping[str, int | None],
    ) -> Iterator[Batch[Messages]]:
        """`positions` and `watermarks` are the reader's, after it gave `fetched`."""
        messages, reached = {one.topic: one for one in fetched.messages}, by_topic(positions)
        for stream in streams:
            topic = self.topics[stream]
            skips = [skip for skip in fetched.skipped if skip.topic == topic]
            batch = self._batch(stream, messages.get(topic), skips, reached.get(topic, {}))
            self.cursors[stream] = batch.cursor
            yield replace(batch, watermark=watermarks.get(topic))

    def _batch(
        self, stream: StreamId, messages: Messages | None, skips: list[Skipped], reached: TopicCursor
    ) -> Batch[Messages]:
        before, topic = self.cursors[stream], self.topics[stream]
        if not (messages or skips) and before == reached:
            return Batch(stream, None, before)
        restarted = {skip.partition for skip in skips if skip.reason in ("recreated", "truncated")}
        valid = {
            number: at
            for number, at in before.items()
            if number not in restarted and reached.get(number, at).topic_id == at.topic_id
        }
        ahead = {n: at for n, at in valid.items() if n not in reached or at.offset > reached[n].offset}
        # Offset 0 of a partition that others have read is no position yet: it may be long gone.
        after = ahead | {
            number: at
            for number, at in reached.items()
            if number not in ahead and (at.offset or (topic, number) not in self._read_before)
        }
        skipped = _count_losses(stream, filter(None, (_own_loss(skip, before, ahead) for skip in skips)))
        if not (unread := messages and _unread(messages, valid)):
            return Batch(stream, None, after, skipped=skipped)
        origin = Origin(topic, int(unread.partition[0]), int(unread.offset[0]))
        return Batch(stream, unread, after, skipped=skipped, origin=origin)


def by_topic(positions: Positions) -> dict[str, TopicCursor]:
    cursors: dict[str, TopicCursor] = {}
    for (topic, partition), position in positions.items():
        cursors.setdefault(topic, {})[partition] = position
    return cursors


def by_partition(cursors: Mapping[str, TopicCursor]) -> Positions:
    return {(topic, number): at for topic, cursor in cursors.items() for number, at in cursor.items()}


def changed_topics(topics: Mapping[StreamId, str], before: Set[StreamId], after: Set[StreamId]) -> set[str]:
    return {topics[stream] for stream in before ^ after}


def _unread(messages: Messages, cursor: TopicCursor) -> Messages:
    first_unread = np.zeros(max([int(messages.partition.max()), *cursor]) + 1, np.int64)
    first_unread[list(cursor)] = [position.offset for position in cursor.values()]
    return messages.where(messages.offset >= first_unread[messages.partition])


def _own_loss(skip: Skipped, cursor: TopicCursor, ahead: TopicCursor) -> Skipped | None:
    """The part of the reader's loss that is this stream's. What went before its first start is no loss."""
    if skip.reason == "oversized":
        return None if skip.partition in ahead else skip
    if skip.partition not in cursor:
        return None
    if skip.reason != "retention":
        return skip
    lost = skip.from_offset + skip.records - cursor[skip.partition].offset
    return replace(skip, records=lost) if lost > 0 else None


def _count_losses(stream: StreamId, skips: Iterable[Skipped]) -> Counter[str]:
    lost = Counter[str]()
    for skip in skips:
        log.error(
            "%s: %d offsets of topic %s, partition %d could not be read (%s) and are not counted. "
            "Send those events again if you can",
            *(stream.monitor, skip.records, skip.topic, skip.partition, skip.reason),
        )
        lost[skip.reason] += skip.records
    return lost
