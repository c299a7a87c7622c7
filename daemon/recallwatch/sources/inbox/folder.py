"""A single daemon's inbox. Senders' threads put shipments in, and the reading loop polls them out."""

import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Set
from concurrent.futures import Future
from dataclasses import dataclass, field

from recallwatch.model.arrays import Ints
from recallwatch.sources.inbox.journal import Journal
from recallwatch.sources.inbox.shipment import InboxUnavailable, Shipment, tell_fates
from recallwatch.sources.source import Batch, StreamId

_SECONDS_BETWEEN_WATERMARKS = 0.25  # of streams that are idle


@dataclass(frozen=True)
class _Waiting:
    number: int
    stored_after: int | None = None
    shipment: Shipment | None = None  # None if it is from before the start, and so only on disk
    fates: Future[Ints] = field(default_factory=Future)


class FolderInbox:
    """A stream stores only one shipment while the last is counted, so no sender outruns the daemon."""

    def __init__(
        self,
        journal: Journal,
        cursors: dict[StreamId, int | None],
        clock: Callable[[], int],
        wake: Callable[[], None],
    ) -> None:
        """`wake` is called for each shipment, in case the reading loop is waiting on another source."""
        self._journal, self._cursors, self._clock, self._wake = journal, cursors, clock, wake
        self._waiting = {
            stream: deque(map(_Waiting, numbers)) for stream, numbers in journal.uncounted.items()
        }
        self._refusals: dict[StreamId, str] = {}
        self._changed = threading.Condition()
        self._watermarks_due = 0.0

    def put(self, shipment: Shipment, *, wants_fates: bool) -> Future[Ints]:
        stream = shipment.stream
        with self._changed:
            self._changed.wait_for(lambda: len(self._waiting.get(stream, ())) <= 1)
            self._raise_if_refused(stream)
        started = self._clock()
        waiting = _Waiting(self._journal.append(shipment), started, shipment)
        with self._changed:
            self._raise_if_refused(stream)
            self._waiting.setdefault(stream, deque()).append(waiting)
            self._changed.notify_all()
        self._wake()
        return waiting.fates

    @property
    def has_shipments(self) -> bool:
        return bool(self._waiting)

    def poll(self, timeout: float, paused: Set[StreamId]) -> Iterator[Batch[Shipment]]:
        """A shipment is given again until `counted` has been called for it."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting.keys() - paused, timeout)
            now = self._clock()
            first = {
                stream: (queue[0], queue[1].stored_after if len(queue) > 1 else now)
                for stream, queue in self._waiting.items()
            }
        for stream, (waiting, watermark) in first.items():
            if stream not in paused:
                shipment = (
                    self._journal.read(waiting.number) if waiting.shipment is None else waiting.shipment
                )
                self._cursors[stream] = waiting.number
                yield Batch(stream, shipment, waiting.number, watermark=watermark)
        if time.monotonic() >= self._watermarks_due:
            self._watermarks_due = time.monotonic() + _SECONDS_BETWEEN_WATERMARKS
            for stream in self._cursors.keys() - first.keys() - paused:
                yield Batch(stream, None, self._cursors[stream], watermark=now)

    def counted(self, stream: StreamId, fates: Ints) -> None:
        with self._changed:
            waiting = self._waiting[stream].popleft()
            if not self._waiting[stream]:
                del self._waiting[stream]
            self._changed.notify_all()
        tell_fates(waiting.fates, fates)

    def refuse(self, streams: Collection[StreamId], reason: str) -> None:
        """From now on. What is stored already is counted at the next start, so its senders learn no fates."""
        with self._changed:
            for stream in streams:
                self._refusals[stream] = reason
                for waiting in self._waiting.pop(stream, ()):
                    waiting.fates.cancel()
            self._changed.notify_all()

    def close(self) -> None:
        self.refuse(list(self._cursors), "the daemon is stopping")

    def _raise_if_refused(self, stream: StreamId) -> None:
        if reason := self._refusals.get(stream):
            raise InboxUnavailable(reason)
