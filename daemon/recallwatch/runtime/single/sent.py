"""Sent events, from a single daemon's inbox into its engines."""

import logging
from collections.abc import Callable

from recallwatch.errors import RecallwatchError
from recallwatch.runtime.ingest.counting import count_shipment, shipment_decoders
from recallwatch.runtime.pipeline import Pipeline, Progress
from recallwatch.runtime.single.folder import StateFolder
from recallwatch.sources.inbox.folder import FolderInbox
from recallwatch.sources.inbox.journal import Journal
from recallwatch.sources.source import StreamId
from recallwatch.store.engine import Engine

log = logging.getLogger(__name__)


class SentEvents:
    def __init__(
        self, state: StateFolder, journal: Journal, clock: Callable[[], int], wake: Callable[[], None]
    ) -> None:
        self._state, self._journal = state, journal
        progress = {
            StreamId(name, stream): state.saved.monitors[name].sent.setdefault(stream, Progress())
            for name, counts in state.counts.items()
            for stream in counts.monitor.streams
        }
        self.inbox = FolderInbox(
            journal, {stream: one.cursor for stream, one in progress.items()}, clock, wake
        )
        self.pipeline = Pipeline(self.inbox, shipment_decoders(progress), clock, progress)
        self._stopped: set[str] = set()

    def step(self, timeout: float, engine_of: Callable[[str], Engine]) -> set[str]:
        """Counts a shipment of each stream that has one. Gives the monitors whose counts changed."""
        self._refuse_for_stopped_monitors()
        changed = set()
        for delivery in self.pipeline.step(timeout):
            name = delivery.stream.monitor
            with self._state.guarding(name):
                self.inbox.counted(delivery.stream, count_shipment(engine_of(name), delivery.records))
            self._refuse_for_stopped_monitors()
            changed.add(name)
        return changed

    def committed(self) -> None:
        """After a checkpoint, which now holds what the counted shipments changed."""
        try:
            self._journal.trim(self._state.saved.sent_cursors)
        except RecallwatchError as error:
            log.warning("Sent events that are counted stay in the inbox for now: %s", error)

    def _refuse_for_stopped_monitors(self) -> None:
        for name in self._state.stoppages.keys() - self._stopped:
            self._stopped.add(name)
            self.pipeline.abandon(name)
            streams = [stream for stream in self.pipeline.progress if stream.monitor == name]
            self.inbox.refuse(streams, f"the monitor has stopped. {self._state.stoppages[name].message}")


def count_what_was_sent(state: StateFolder, clock: Callable[[], int]) -> None:
    """A daemon that was killed has left events in its inbox that no checkpoint holds."""
    if state.journal and state.journal.uncounted:
        sent = SentEvents(state, state.journal, clock, lambda: None)
        while sent.inbox.has_shipments:
            sent.step(0, state.engines.__getitem__)
        state.checkpoint()
