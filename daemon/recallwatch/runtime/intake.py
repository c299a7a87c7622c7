"""Hands each topic's messages to the streams that read it, and keeps each stream's place."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import msgspec
import numpy as np

from recallwatch.config.root import Settings
from recallwatch.decode.decoder import Decoder, label_decoder, prediction_decoder
from recallwatch.decode.formats.registry import RegistryUnavailable
from recallwatch.model.events import Decoded
from recallwatch.model.feeds import PREDICTIONS, Feed
from recallwatch.model.messages import Messages
from recallwatch.sources.kafka.failures import RareWarnings
from recallwatch.sources.kafka.progress import NO_EPOCH
from recallwatch.sources.kafka.reader import Fetched, Position, Positions, Skipped, Wants

log = logging.getLogger(__name__)


class Progress(msgspec.Struct):
    """Streams keep their own, so that a new one can read a topic from its start while others wait."""

    positions: dict[int, Position] = {}  # by partition
    watermark: int | None = msgspec.field(default=None, name="read_up_to")


@dataclass(frozen=True, eq=False)
class Stream:
    monitor: str
    name: str  # PREDICTIONS or a label source's
    topic: str
    decoder: Decoder[Any]


def streams_of(settings: Settings) -> list[Stream]:
    streams = []
    for name, monitor in settings.monitors.items():
        streams.append(
            Stream(name, PREDICTIONS, monitor.predictions.topic or "", prediction_decoder(monitor))
        )
        for source_name, source in zip(monitor.source_names, monitor.labels, strict=True):
            streams.append(Stream(name, source_name, source.topic or "", label_decoder(monitor, source)))
    return streams


def wants_of(streams: list[Stream], settings: Settings) -> dict[str, Wants]:
    def wants(topic: str) -> Wants:
        if settings.kafka.dead_letter_topic:  # a dead letter is the whole message
            return Wants(keys=True, headers=True)
        decoders = [stream.decoder for stream in streams if stream.topic == topic]
        return Wants(any(one.wants_keys for one in decoders), any(one.wants_headers for one in decoders))

    return {stream.topic: wants(stream.topic) for stream in streams}


OnRejected: TypeAlias = Callable[[Stream, Messages, Decoded[Any]], None]


@dataclass(frozen=True)
class Delivery:
    stream: Stream
    decoded: Decoded[Any] | None
    skipped: Feed


class Intake:
    def __init__(self, progress: Mapping[Stream, Progress], on_rejected: OnRejected) -> None:
        self.progress = progress
        self._on_rejected = on_rejected
        self._read_before = {
            (stream.topic, number)
            for stream, one in progress.items()
            for number, at in one.positions.items()
            if at.offset
        }
        self._warnings = RareWarnings(log)
        self._waiting: deque[tuple[Stream, Fetched, Positions, int | None]] = deque()

    @property
    def is_waiting(self) -> bool:
        """Something that was fetched is not delivered yet, so nothing more may be."""
        return bool(self._waiting)

    def starting_positions(self) -> Positions:
        """Those of the stream that is furthest behind.

        Where one has none, reading starts at offset 0 rather than at the earliest that is left, so that
        the reader still tells what the others have lost.
        """
        starts: Positions = {}
        for stream, progress in self.progress.items():
            readers = [one.positions for other, one in self.progress.items() if other.topic == stream.topic]
            for partition, own in progress.positions.items():
                known = (
                    positions.get(partition, Position(0, NO_EPOCH, own.topic_id)) for positions in readers
                )
                starts[stream.topic, partition] = min(known, key=lambda position: position.offset)
        return starts

    def receive(self, fetched: Fetched, positions: Positions, watermark: Mapping[str, int | None]) -> None:
        """`positions` and `watermark` are the reader's, after it gave `fetched`."""
        self._waiting += [
            (stream, fetched, positions, watermark.get(stream.topic)) for stream in self.progress
        ]

    def deliveries(self, now: int) -> Iterator[Delivery]:
        """A stream's place moves once its delivery has been taken. If `is_waiting` after, call again."""
        while self._waiting:
            stream, fetched, positions, watermark = self._waiting[0]
            progress = self.progress[stream]
            reached = {number: at for (topic, number), at in positions.items() if topic == stream.topic}
            skips = [skip for skip in fetched.skipped if skip.topic == stream.topic]
            restarted = {skip.partition for skip in skips if skip.reason in ("recreated", "truncated")}
            own = {
                number: at
                for number, at in progress.positions.items()
                if number not in restarted and reached.get(number, at).topic_id == at.topic_id
            }
            ahead = {n: at for n, at in own.items() if n not in reached or at.offset > reached[n].offset}
            messages = next((one for one in fetched.messages if one.topic == stream.topic), None)
            try:
                decoded = self._decode(stream, _unread(messages, own), now) if messages else None
            except RegistryUnavailable as error:
                self._warnings.warn("registry", f"Waiting for the schema registry: {error}")
                return
            skips = [own_loss for skip in skips if (own_loss := _own_loss(skip, progress.positions, ahead))]
            if decoded or skips:
                yield Delivery(stream, decoded, _note_skips(stream, skips))
            # Offset 0 of a partition that others have read is no position yet: it may be long gone.
            progress.positions = ahead | {
                number: at
                for number, at in reached.items()
                if number not in ahead and (at.offset or (stream.topic, number) not in self._read_before)
            }
            progress.watermark = watermark or progress.watermark
            self._waiting.popleft()

    def _decode(self, stream: Stream, messages: Messages, now: int) -> Decoded[Any] | None:
        if not len(messages):
            return None
        decoded = stream.decoder.decode(messages, now)
        if decoded.rejections:
            self._on_rejected(stream, messages, decoded)
        return decoded


def _unread(messages: Messages, positions: dict[int, Position]) -> Messages:
    first_unread = np.zeros(max([int(messages.partition.max()), *positions]) + 1, np.int64)
    first_unread[list(positions)] = [position.offset for position in positions.values()]
    return messages.where(messages.offset >= first_unread[messages.partition])


def _own_loss(skip: Skipped, positions: dict[int, Position], ahead: dict[int, Position]) -> Skipped | None:
    """What of the reader's loss is this stream's. What went before its first start is none."""
    if skip.reason == "oversized":
        return None if skip.partition in ahead else skip
    if skip.partition not in positions:
        return None
    if skip.reason != "retention":
        return skip
    lost = skip.from_offset + skip.records - positions[skip.partition].offset
    return replace(skip, records=lost) if lost > 0 else None


def _note_skips(stream: Stream, skips: list[Skipped]) -> Feed:
    feed = Feed()
    for skip in skips:
        log.error(
            "%s: %d offsets of topic %s, partition %d could not be read (%s) and are not counted",
            *(stream.monitor, skip.records, skip.topic, skip.partition, skip.reason),
        )
        feed.skipped[skip.reason] = feed.skipped.get(skip.reason, 0) + skip.records
    return feed


def earliest(times: list[int | None]) -> int | None:
    """The time up to which all have been read; None if one never has."""
    return None if None in times else min((time for time in times if time is not None), default=None)
