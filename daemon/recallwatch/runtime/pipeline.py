"""From a source's records to decoded events: the one loop behind every command, and behind a shard.

A batch that cannot be decoded yet is held, and its stream is paused. The other streams go on.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic

import msgspec

from recallwatch.model.events import NO_TIME, Decoded
from recallwatch.model.feeds import PREDICTIONS, Feed
from recallwatch.model.losses import Loss
from recallwatch.model.stoppages import Stoppage, StoppageReason
from recallwatch.sources.source import Batch, Cursor, Payload, Source, StreamId
from recallwatch.store.engine import Engine

_SHARE_FOR_RETRIES = 0.02  # of a core, for each stream that waits
_SECONDS_UNTIL_STOPPED = 2  # for a routine wait, such as for a schema that is being fetched


class Progress(msgspec.Struct):
    """How far a stream has been counted. It is saved together with the counts."""

    cursor: Cursor = None
    watermark: int | None = None


class StreamWaits(Exception):
    """A batch cannot be decoded now. Nothing of it has been used."""

    def __init__(self, reason: StoppageReason, message: str, *, is_routine: bool = False) -> None:
        """A routine wait is mostly short, so it is no stoppage unless it lasts."""
        self.reason, self.message, self.is_routine = reason, message, is_routine


@dataclass(frozen=True)
class Delivery:
    stream: StreamId
    decoded: Decoded[Any] | None
    skipped: Feed | None  # records that the source lost
    records: Any = None  # as the source gave them

    def count_in(self, engine: Engine) -> None:
        if self.skipped:
            engine.counts.feeds[self.stream.name].absorb(self.skipped)
        if self.decoded:
            engine.add(self.stream.name, self.decoded)


@dataclass
class _Held(Generic[Payload]):
    batch: Batch[Payload]
    cause: StreamWaits
    since: float
    retry_at: float


class Pipeline(Generic[Payload]):
    def __init__(
        self,
        source: Source[Payload],
        decoders: Mapping[StreamId, Callable[[Payload, int], Decoded[Any]]],
        clock: Callable[[], int],
        progress: Mapping[StreamId, Progress] | None = None,
    ) -> None:
        """A decoder is given records and the time. `progress` is kept up to date, for its owner to save."""
        self._source, self._decoders, self._clock = source, decoders, clock
        self.progress = defaultdict(Progress) if progress is None else progress
        self.has_ended = False
        self.read_to_end: set[StreamId] = set()  # the streams that have caught up at least once
        self._held: dict[StreamId, _Held[Payload]] = {}
        self._abandoned: set[StreamId] = set()

    def step(self, timeout: float) -> Iterator[Delivery]:
        """What the source has now. A stream's progress moves once the caller has taken its delivery."""
        for held in list(self._held.values()):
            if time.monotonic() >= held.retry_at:
                yield from self._deliver(held.batch)
        batches = self._source.poll(timeout, self._held.keys() | self._abandoned)
        self.has_ended = batches is None
        for batch in batches or ():
            if batch.stream not in self._abandoned:
                yield from self._deliver(batch)

    def drain(self) -> Iterator[Delivery]:
        """All that a source with an end has."""
        while not self.has_ended:
            yield from self.step(0)

    def abandon(self, monitor: str) -> None:
        """Delivers nothing more for this monitor."""
        self._abandoned |= {stream for stream in self._decoders if stream.monitor == monitor}
        self._held = {stream: held for stream, held in self._held.items() if stream.monitor != monitor}

    def held_records(self, stream: StreamId) -> int:
        return len(held.batch.records or ()) if (held := self._held.get(stream)) else 0

    def stoppages(self) -> list[Stoppage]:
        return [
            _stoppage(held.batch, held.cause)
            for held in self._held.values()
            if not held.cause.is_routine or time.monotonic() - held.since > _SECONDS_UNTIL_STOPPED
        ]

    def _deliver(self, batch: Batch[Payload]) -> Iterator[Delivery]:
        stream, decoded = batch.stream, None
        if batch.records is not None:
            started = time.thread_time()
            try:
                decoded = self._decoders[stream](batch.records, self._clock())
            except StreamWaits as cause:
                now, earlier = time.monotonic(), self._held.get(stream)
                rest = (time.thread_time() - started) / _SHARE_FOR_RETRIES
                since = earlier.since if earlier else now
                # Early retries come quickly, since most waits are for one answer from a registry.
                retry_at = now + min(rest, now - since)
                self._held[stream] = _Held(batch, cause.with_traceback(None), since, retry_at)
                return
            self._held.pop(stream, None)
        if decoded or batch.skipped:
            yield Delivery(stream, decoded, self._skipped(batch) if batch.skipped else None, batch.records)
        progress = self.progress[stream]
        progress.cursor, progress.watermark = batch.cursor, batch.watermark or progress.watermark
        if batch.watermark:
            self.read_to_end.add(stream)

    def _skipped(self, batch: Batch[Payload]) -> Feed:
        feed = Feed(skipped=dict(batch.skipped))
        if batch.stream.name != PREDICTIONS:
            since = self.progress[batch.stream].watermark or NO_TIME
            feed.lose(Loss("skipped", since, self._clock(), sum(batch.skipped.values())))
        return feed


def _stoppage(batch: Batch[Any], cause: StreamWaits) -> Stoppage:
    place = " at topic {}, partition {}, offset {}".format(*batch.origin) if batch.origin else ""
    message = f"The stream {batch.stream.name} waits{place}: {cause.message}. Its events stay in the topic."
    return Stoppage(batch.stream.monitor, cause.reason, message, batch.stream.name, batch.origin)


def earliest(watermarks: Iterable[int | None]) -> int | None:
    """The watermark of several streams together. None if one of them has none yet."""
    times = list(watermarks)
    return None if None in times else min((time for time in times if time is not None), default=None)
