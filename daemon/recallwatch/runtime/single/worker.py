"""The worker of a single daemon: it reads every partition and keeps its own state folder."""

import logging
import time
from contextlib import ExitStack
from dataclasses import replace

from recallwatch.alerts.state import AlertState
from recallwatch.config.root import Settings
from recallwatch.model.feeds import Feed
from recallwatch.model.time import SECOND
from recallwatch.present.snapshot import DaemonHealth
from recallwatch.runtime.clock import Clock
from recallwatch.runtime.ingest.replacements import Application, ReplacementGate
from recallwatch.runtime.pipeline import Delivery, Pipeline, Progress, earliest
from recallwatch.runtime.single.database import StateInUseError
from recallwatch.runtime.single.folder import StateFolder
from recallwatch.runtime.single.sent import SentEvents
from recallwatch.runtime.state.rereading import as_read, coverage_of
from recallwatch.runtime.state.saved import newest_record
from recallwatch.runtime.topic_streams import TopicStreams
from recallwatch.runtime.worker import MonitorStatus
from recallwatch.sources.kafka.source import KafkaSource
from recallwatch.sources.source import LiveSource, NoSource, StreamId
from recallwatch.store.counts.counts import Counts
from recallwatch.store.engine import Engine
from recallwatch.store.repair.rereading import note_coverage

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_IDLE_CHECKPOINTS = 60
_MOST_UNSAVED_ROWS = 250_000  # of changes to the tables, which wait in memory


class SingleWorker:
    lender = None

    def __init__(
        self,
        settings: Settings,
        state: StateFolder,
        clock: Clock,
        closing: ExitStack,
        source: LiveSource | None,
    ) -> None:
        self._state, self._clock = state, clock
        self._interval = settings.checkpoint_interval / SECOND
        clock.resume(
            state.saved.time, state.saved.clock_in_doubt, newest_record(state.saved.monitors.values())
        )
        streams = self._topic_streams = TopicStreams(settings)
        self.replacements = ReplacementGate()
        closing.callback(streams.close)
        self._topics = streams.topics
        self._streams = {
            name: [StreamId(name, stream) for stream in monitor.streams]
            for name, monitor in settings.monitors.items()
        }
        progress = self._saved_progress()
        cursors = {stream: one.cursor for stream, one in progress.items()}
        if source is None and streams.topics:
            source = KafkaSource(
                settings.kafka,
                streams.topics,
                streams.wants,
                cursors,
                clock,
                clock.witness,
                self._streams.keys(),
            )
        self._source = source or NoSource()
        closing.callback(self._source.close)
        self._pipeline = Pipeline(self._source, streams.decoders(self._has_events), clock.latest, progress)
        self._sent = SentEvents(state, state.journal, clock, self._source.wake) if state.journal else None
        self.inbox = self._sent.inbox if self._sent else None
        if self.inbox:
            closing.callback(self.inbox.close)
        self._source_status = self._source.status()
        self._may_merge = set(state.engines)
        self._read_again = {
            one
            for one in self._topics
            if state.counts[one.monitor].feeds.get(one.name, Feed()).repairs.reading.is_under_way
        }
        self._unsaved, self._last_checkpoint = False, state.saved.time or None
        self._saved_at, self._checkpoint_seconds = time.monotonic(), 0.0

    def step(self, timeout: float) -> set[str]:
        for name in self._state.stoppages:
            self._pipeline.abandon(name)
        is_busy = self.inbox and self.inbox.has_shipments
        if is_busy or (not any(self._source_status.lag.values()) and self._merge_a_little()):
            timeout = 0
        changed = set()
        for delivery in self._pipeline.step(timeout):
            if (name := delivery.stream.monitor) in self._state.engines:
                with self._state.guarding(name):
                    self._count(delivery)
                changed.add(name)
        changed |= self._finish_readings()
        self.replacements.answer(self._earliest_for)
        if self._sent:
            changed |= self._sent.step(0 if self._topics else timeout, self._advanced)
        self._source_status = self._source.status()
        self._unsaved |= bool(changed)
        self._may_merge |= changed
        due = self._interval if self._unsaved else max(self._interval, _SECONDS_BETWEEN_IDLE_CHECKPOINTS)
        if changed and self._state.unsaved_rows > _MOST_UNSAVED_ROWS:
            due = min(due, 1)
        if time.monotonic() - self._saved_at >= due:
            self.save()
        return changed

    def statuses(self) -> dict[str, MonitorStatus]:
        pipeline, source, engines = self._pipeline, self._source_status, self._state.engines
        stoppages = [*self._state.stoppages.values(), *source.stoppages, *pipeline.stoppages()]
        return {
            name: MonitorStatus(
                self._watermarks(name),
                lag={one.name: source.lag.get(one, 0) + pipeline.held_records(one) for one in streams},
                stored=engines[name].stored if name in engines else {},
                whole=all(map(self._was_read_to_its_end, streams)),
                stoppages=[one for one in stoppages if one.monitor == name],
            ).by(self._clock)
            for name, streams in self._streams.items()
        }

    def health(self) -> DaemonHealth:
        return DaemonHealth(
            connected=self._source_status.connected,
            missing_topics=tuple(sorted(self._source_status.missing_topics)),
            state_bytes=self._state.disk_bytes,
            last_checkpoint=self._last_checkpoint,
            checkpoint_seconds=self._checkpoint_seconds,
        )

    def counts(self, monitor: str) -> Counts:
        if monitor in self._state.engines:
            with self._state.guarding(monitor):
                self._advanced(monitor)
        return self._state.counts[monitor]

    def alert_state(self, monitor: str) -> AlertState:
        return self._state.saved.monitors[monitor].alert_state

    def keep_alert_state(self, monitor: str, state: AlertState) -> None:
        self._state.saved.monitors[monitor].alert_state = state

    def save(self) -> None:
        started = time.monotonic()
        for name in list(self._state.engines):
            with self._state.guarding(name):
                self._advanced(name).scrub_step()
        self._state.saved.time, self._state.saved.clock_in_doubt = self._clock(), self._clock.in_doubt
        try:
            self._state.checkpoint()
        except StateInUseError as error:
            log.warning("The state is not saved for now, because %s. Counting goes on", error)
        else:
            self._source.committed({stream: one.cursor for stream, one in self._saved_progress().items()})
            if self._sent:
                self._sent.committed()
            self._unsaved, self._last_checkpoint = False, self._state.saved.time
            self._checkpoint_seconds = time.monotonic() - started
        self._may_merge = set(self._state.engines)
        self._saved_at = time.monotonic()

    def reload(self, settings: Settings) -> None:
        self._topic_streams.reload(settings)

    def _count(self, delivery: Delivery) -> None:
        engine = self._advanced(delivery.stream.monitor)
        if delivery.decoded:
            reading = engine.counts.feeds[delivery.stream.name].repairs.reading
            delivery = replace(delivery, decoded=as_read(reading, delivery.records, delivery.decoded))
        delivery.count_in(engine)

    def _finish_readings(self) -> set[str]:
        """Gives the monitors of the streams that have now been read again to their end."""
        finished = set()
        for name, stream in [one for one in self._read_again if one.monitor in self._state.engines]:
            if coverage := coverage_of(self._state.saved.monitors[name], stream):
                self._read_again.remove(StreamId(name, stream))
                with self._state.guarding(name):
                    note_coverage(self._state.engines[name].records_of(stream), 0, coverage, 1, self._clock())
                    log.info("%s: the topic of %s has been read again", name, stream)
                finished.add(name)
        return finished

    def _earliest_for(self, application: Application) -> int | None:
        name, stream = application.stream
        has_topic = application.stream in self._topics
        if name not in self._state.engines or (
            has_topic and (self._watermarks(name)[stream] or 0) < application.made_at
        ):
            return None
        earliest = self._advanced(name).keep_for_repair(stream, application.start)
        if has_topic and application.start >= earliest:
            self._unsaved = True
            self.save()
            return None if self._unsaved else earliest
        return earliest

    def _advanced(self, monitor: str) -> Engine:
        """An engine learns the time only when it is used, so that an idle monitor costs nothing."""
        engine = self._state.engines[monitor]
        watermark = earliest(self._watermarks(monitor).values())
        engine.advance(self._clock(), watermark, self.alert_state(monitor).missing_since)
        return engine

    def _merge_a_little(self) -> bool:
        """False if no monitor has files to merge."""
        for name in self._may_merge & self._state.engines.keys():
            with self._state.guarding(name):
                if self._state.engines[name].merge_step():
                    return True
            self._may_merge.remove(name)
        return False

    def _saved_progress(self) -> dict[StreamId, Progress]:
        """In the topics. A monitor that is set aside may not have taken up its newest streams."""
        saved = self._state.saved.monitors
        return {one: saved[one.monitor].progress.get(one.name) or Progress() for one in self._topics}

    def _was_read_to_its_end(self, stream: StreamId) -> bool:
        in_topic = stream not in self._topics or stream in self._pipeline.read_to_end
        return in_topic and (not self._sent or stream in self._sent.pipeline.read_to_end)

    def _watermarks(self, monitor: str) -> dict[str, int | None]:
        saved = self._state.saved.monitors[monitor]
        return {stream.name: saved.watermark(stream.name) for stream in self._streams[monitor]}

    def _has_events(self, stream: StreamId) -> bool:
        return bool(self._state.counts[stream.monitor].feeds[stream.name].fates["accepted"])
