"""A shard that this replica owns. One transaction commits both its halves, its counts and its positions.

Its disk holds nothing that the topics do not, so after any doubt it is thrown away and built again.
"""

import time
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

from recallwatch.background import in_background
from recallwatch.model.messages import Messages, combine_messages
from recallwatch.model.stoppages import Stoppage
from recallwatch.runtime.clock import Clock
from recallwatch.runtime.cluster.entries import Entry, NameLog, pack_entry, settings_digest
from recallwatch.runtime.cluster.joining import JoiningHalf, refuse_stranger
from recallwatch.runtime.cluster.reading import ReadingHalf
from recallwatch.runtime.cluster.topics import MissingRecords, Topics
from recallwatch.runtime.cluster.view import LEADING_SHARD, ClusterView
from recallwatch.runtime.cluster.writer import Outgoing, Writer
from recallwatch.runtime.pipeline import Progress
from recallwatch.runtime.state.fingerprint import fingerprint_of
from recallwatch.runtime.state.rereading import start_readings
from recallwatch.runtime.state.saved import SavedMonitor, TableLog
from recallwatch.runtime.topic_streams import TopicStreams
from recallwatch.sources.kafka.reader import Fetched, Positions
from recallwatch.sources.kafka.subscription import Subscription, by_partition


@dataclass(frozen=True)
class Surroundings:
    """What all the shards of a replica share."""

    topics: Topics
    cluster_view: ClusterView
    clock: Clock
    streams: TopicStreams
    accepted: Collection[str]


@dataclass(frozen=True)
class ReaderStatus:
    """Of the reader that all the shards of a replica share."""

    ends: Mapping[str, Mapping[int, int]]  # by topic and partition
    stoppages: list[Stoppage]


@dataclass(frozen=True)
class Commit:
    time: int
    seconds: float
    positions: Positions
    offsets: dict[str, int]  # of its first message in each topic
    is_whole: bool


class Shard:
    def __init__(
        self, number: int, writer: Writer, around: Surroundings, stoppages: Collection[Stoppage] = ()
    ) -> None:
        """The cluster view must have been read to its end since the writer was made.

        The monitors that have `stoppages` are not counted here. A later owner catches up on their events.
        """
        self.number, self._writer, self._stoppages = number, writer, stoppages
        self._topics, self._cluster, self._clock = around.topics, around.cluster_view, around.clock
        self._header, tables = self._cluster.state_of(number)
        self._adopt_settings(around.accepted)
        self.reading = ReadingHalf(
            number,
            self._topics,
            self._header,
            around.streams,
            self._cluster,
            self._clock.latest,
            partial(refuse_stranger, around.accepted),
        )
        stopped = {one.monitor for one in stoppages}
        self.joining = JoiningHalf(number, self._topics, self._header, tables, around.accepted, stopped)
        self.claimed_at = self._clock()
        self.is_restored = False
        self.is_dirty = True
        self.committing: Future[Commit] | None = None
        self.last_commit: Commit | None = None
        self.trim_before: dict[tuple[str, int], int] = {}
        self._table_log, self._name_log = TableLog(), NameLog()
        self._offered: dict[str, int] = {}
        self._unjoined: list[Messages] = []  # of the events topic, and already behind its position

    @property
    def is_awaited(self) -> bool:
        """Whether a sender, or a replica that needs an analysis, is waiting for its next commit."""
        lending = self._cluster.lending
        has_kept_a_promise = any(not at and lending.offer(name) != at for name, at in self._offered.items())
        return bool(self._header.fates) or self.reading.is_awaited or has_kept_a_promise

    @property
    def misses_a_reading(self) -> bool:
        """Whether another shard has begun to read a topic again, which this one does once rebuilt."""
        return any(
            reading.number > saved.repairs(stream).reading.number
            for name, saved in self._header.monitors.items()
            for stream, reading in self._cluster.readings(name).items()
            if stream in saved.engine.counts.feeds
        )

    def reads(self, topic: str, partition: int) -> bool:
        needs_it = self.is_restored != (topic in self._topics.records)
        return needs_it and self._topics.reading_shard(topic, partition) == self.number

    def positions(self) -> Positions:
        own = {self._topics.events: self._header.events}
        if self._topics.takes_sends:
            own[self._topics.inbox] = self._header.inbox.start
        cursors = {stream: one.cursor for stream, one in self.reading.pipeline.progress.items()}
        decoded = Subscription(self.reading.source.subscription.topics, cursors)
        return by_partition(decoded.starts(cursors)) | {
            (topic, self.number): at for topic, at in own.items() if at
        }

    def restore(self, own: Fetched, watermark: Mapping[tuple[str, int], int | None]) -> None:
        for messages in own.messages:
            self.joining.restore(messages)
        if all(
            (watermark.get((topic, self.number)) or 0) >= self.claimed_at for topic in self._topics.records
        ):
            self.joining.finish_restoring()
            self.is_restored = True

    def receive(self, own: Fetched, positions: Positions, watermark: Mapping[str, int | None]) -> None:
        """`positions` and `watermark` are the reader's, after it gave what `own` is a part of."""
        events = self._topics.events
        if any(skip.topic == events for skip in own.skipped):
            raise MissingRecords(events, self.number, self._header.events)
        self._unjoined += [messages for messages in own.messages if messages.topic == events]
        if not self._stoppages:
            self._header.events = positions.get((events, self.number), self._header.events)
        reached = {at: position for at, position in positions.items() if self.reads(*at)}
        self.reading.source.receive(own, reached, watermark)
        if self._topics.takes_sends:
            inbox = self._topics.inbox
            self.reading.inbox.receive(own, positions.get((inbox, self.number)), watermark.get(inbox))

    def join(self, at_least: int = 0) -> None:
        """Takes in the events that were sent to it, if they come to about this many bytes."""
        if self._unjoined and sum(len(one) * one.longest_value for one in self._unjoined) >= at_least:
            messages, self._unjoined = combine_messages(self._unjoined), []
            self.is_dirty |= self.joining.join(messages, self._clock(), self._cluster.alert_states)

    def decode(self) -> None:
        self.is_dirty |= self.reading.decode()

    def commit(self, status: ReaderStatus) -> None:
        """Starts a transaction. There may be no other until `settle` has seen it end."""
        self.join()
        started, positions = time.monotonic(), self.positions()
        messages = [*self.reading.take_messages(), *self.joining.take_messages()]
        entry = self._next_entry(status)
        messages += [Outgoing(self._topics.tables, self.number, piece) for piece in pack_entry(entry)]
        self._header.fates = {}
        now, is_whole = entry.header.time, entry.tables.whole is not None

        def write() -> Commit:
            offsets = self._writer.commit(messages, now)
            return Commit(now, time.monotonic() - started, positions, offsets, is_whole)

        self.committing, self.is_dirty = in_background(write), False

    def settle(self) -> None:
        """Takes note of a transaction that has ended. Raises the client's error if it failed or may have."""
        if not (self.committing and self.committing.done()):
            return
        self.last_commit = done = self.committing.result()
        self.committing = None
        frees = {
            topic: changelog.committed(done.offsets.get(topic))
            for topic, changelog in self.joining.changelogs.items()
        }
        for topic in self._topics.queues:
            if position := done.positions.get((topic, self.number)):
                frees[topic] = position.offset
        if done.is_whole:
            frees[self._topics.tables] = done.offsets[self._topics.tables]
        # To Kafka, an offset of -1 would mean everything.
        self.trim_before |= {(topic, self.number): offset for topic, offset in frees.items() if offset > 0}

    def close(self) -> None:
        self._writer.close()
        self.joining.close()

    def _adopt_settings(self, accepted: Collection[str]) -> None:
        header, monitors = self._header, self._topics.settings.monitors
        header.monitors = {
            name: header.monitors.get(name) or SavedMonitor(fingerprint_of(monitor))
            for name, monitor in monitors.items()
        }
        furthest = max(header.joined.values(), default=0)
        header.joined = {name: header.joined.get(name, furthest) for name in monitors}
        header.heard = {
            shard: {name: marks[name] for name in marks.keys() & monitors.keys()}
            for shard, marks in header.heard.items()
        }
        header.passed_on = {one for one in header.passed_on if one[0] in monitors}
        for name, saved in header.monitors.items():
            unused = {stream for stream in saved.unused_streams if (name, stream) not in header.passed_on}
            saved.adopt(monitors[name], unused)
            start_readings(name, saved, monitors[name], accepted, self._cluster.readings(name))
            takers = monitors[name].streams if self._topics.takes_sends else ()
            saved.sent = {stream: saved.sent.get(stream) or Progress() for stream in takers}
        header.fates = {}  # The last owner has told them.

    def _next_entry(self, status: ReaderStatus) -> Entry:
        header, engines = self._header, self.joining.engines
        header.number += 1
        header.time, header.clock_in_doubt = self._clock(), self._clock.in_doubt
        header.clock_is_borne_out = self._clock.is_borne_out
        header.digests = {name: settings_digest(engine.monitor) for name, engine in engines.items()}
        header.stored = {name: engine.stored for name, engine in engines.items()}
        header.lag = {name: {} for name in engines}
        pipeline, subscription = self.reading.pipeline, self.reading.source.subscription
        for stream, topic in subscription.topics.items():
            ends = {one: end for one, end in status.ends.get(topic, {}).items() if self.reads(topic, one)}
            lag = subscription.lag(stream, ends)
            header.lag[stream.monitor][stream.name] = lag + pipeline.held_records(stream)
        header.stoppages = [*self._stoppages, *status.stoppages, *pipeline.stoppages()]
        if self.number == LEADING_SHARD:
            for name, saved in header.monitors.items():
                saved.alert_state = self._cluster.alert_states[name]
        tables = self._table_log.take({name: engine.counts for name, engine in engines.items()})
        entry = self._name_log.entry(header, tables)
        if self.number == LEADING_SHARD:
            self._lend(entry)
        return entry

    def _lend(self, entry: Entry) -> None:
        lending, offered = self._cluster.lending, self._offered
        entry.header.offers = self._offered = {
            name: offer for name in entry.header.monitors if (offer := lending.offer(name)) is not None
        }
        for name, loan in lending.loans.items():
            if offered.get(name) != loan.time or entry.tables.whole is not None:
                entry.loans[name] = loan
                self._table_log.weigh(len(loan.packed) * (entry.tables.whole is None))
