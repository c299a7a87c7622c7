"""The worker of a single daemon: it reads every partition and keeps its own state folder."""

import logging
import time
from contextlib import ExitStack
from functools import partial

from recallwatch.config.root import Settings
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.time import SECOND
from recallwatch.present.snapshot import DaemonHealth
from recallwatch.runtime.clock import Clock
from recallwatch.runtime.intake import Intake, earliest, streams_of, wants_of
from recallwatch.runtime.rejections import Rejections, ask_for_threshold
from recallwatch.runtime.single.database import StateInUseError
from recallwatch.runtime.single.folder import StateFolder
from recallwatch.runtime.worker import MonitorStatus, Source
from recallwatch.sources.kafka.offsets import OffsetPublisher
from recallwatch.sources.kafka.reader import TopicReader

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_IDLE_CHECKPOINTS = 60
_MOST_UNSAVED_ROWS = 250_000  # of changes to the tables, which wait in memory
_CLOCK_IS_LOST = (
    "By the clock, the daemon was stopped for over a week. Scores return once a new message confirms that."
)


class Single:
    def __init__(
        self, settings: Settings, state: StateFolder, clock: Clock, closing: ExitStack, source: Source | None
    ) -> None:
        self._state, self._clock = state, clock
        self._interval = settings.checkpoint_interval / SECOND
        clock.resume(state.saved.time, state.saved.clock_in_doubt)
        self._streams = streams_of(settings)
        self._rejections = Rejections(settings)
        closing.callback(self._rejections.close)
        progress = {one: state.saved.monitors[one.monitor].progress[one.name] for one in self._streams}
        self._intake = Intake(progress, self._rejections)
        self._source = source or TopicReader(
            settings.kafka, wants_of(self._streams, settings), self._intake.starting_positions(), clock=clock
        )
        closing.callback(self._source.close)
        self._offsets = OffsetPublisher(settings.kafka)
        closing.callback(self._offsets.close)
        self._read_to_end: set[str] = set()
        self._unsaved, self._last_checkpoint = False, state.saved.time or None
        self._saved_at, self._checkpoint_seconds = time.monotonic(), 0.0

    def step(self, timeout: float) -> bool:
        engines = self._state.engines
        is_idle = not any(self._source.lag.values())
        if is_idle and any(engine.merge_step() for engine in engines.values()):
            timeout = 0
        if self._intake.is_waiting:
            time.sleep(timeout)
        else:
            fetched = self._source.poll(timeout)
            for messages in fetched.messages:
                self._clock.witness(messages.timestamp)
            self._intake.receive(fetched, self._source.positions, self._source.watermark)
        now, changed = self._clock(), False
        for name, engine in engines.items():
            engine.advance(now, earliest(list(self._watermarks(name).values())))
        for delivery in self._intake.deliveries(now):
            engine = engines[delivery.stream.monitor]
            engine.counts.feeds[delivery.stream.name].absorb(delivery.skipped)
            if delivery.decoded:
                engine.add(delivery.stream.name, delivery.decoded)
                if delivery.stream.name == PREDICTIONS:
                    ask_for_threshold(
                        delivery.stream.monitor, engine.monitor, engine.counts.feeds[PREDICTIONS]
                    )
            changed = self._unsaved = True
        if not self._intake.is_waiting:
            self._read_to_end |= {topic for topic, time in self._source.watermark.items() if time}
        due = self._interval if self._unsaved else max(self._interval, _SECONDS_BETWEEN_IDLE_CHECKPOINTS)
        if self._state.unsaved_rows > _MOST_UNSAVED_ROWS:
            due = min(due, 1)
        if time.monotonic() - self._saved_at >= due:
            self.save()
        return changed

    def views(self) -> dict[str, MonitorStatus]:
        lag = self._source.lag
        views = {}
        for name, engine in self._state.engines.items():
            streams = [stream for stream in self._streams if stream.monitor == name]
            views[name] = MonitorStatus(
                engine.counts,
                self._state.saved.monitors[name].alert_state,
                partial(setattr, self._state.saved.monitors[name], "alert_state"),
                self._watermarks(name),
                lag={stream.name: lag.get(stream.topic, 0) for stream in streams},
                stored=engine.stored,
                whole=all(stream.topic in self._read_to_end for stream in streams)
                and not self._clock.is_lost,
                notes=[_CLOCK_IS_LOST] if self._clock.is_lost else [],
            )
        return views

    def health(self) -> DaemonHealth:
        return DaemonHealth(
            connected=self._source.connected,
            missing_topics=tuple(sorted(self._source.missing_topics)),
            state_bytes=self._state.disk_bytes,
            last_checkpoint=self._last_checkpoint,
            checkpoint_seconds=self._checkpoint_seconds,
        )

    def reload(self, settings: Settings) -> None:
        for name, engine in self._state.engines.items():
            engine.counts.monitor = settings.monitors[name]

    def save(self) -> None:
        started = time.monotonic()
        for engine in self._state.engines.values():
            engine.scrub_step()
        self._state.saved.time, self._state.saved.clock_in_doubt = self._clock(), self._clock.in_doubt
        try:
            self._state.checkpoint()
        except StateInUseError as error:
            log.warning("Putting off the checkpoint: %s", error)
        else:
            self._offsets.publish(self._intake.starting_positions())
            self._unsaved, self._last_checkpoint = False, self._state.saved.time
            self._checkpoint_seconds = time.monotonic() - started
        self._saved_at = time.monotonic()

    def _watermarks(self, monitor: str) -> dict[str, int | None]:
        return {
            stream.name: progress.watermark
            for stream, progress in self._intake.progress.items()
            if stream.monitor == monitor
        }
