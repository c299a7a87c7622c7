"""A shard that this replica owns. It reads some of the user's partitions, and joins the ids that are its own.

One transaction commits what it passes on, what it has stored and counted, and its positions. Its disk
holds nothing that the topics do not, so after any doubt it is thrown away and built again.
"""

import logging
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future
from pathlib import Path

import numpy as np

from recallwatch.batches.events import Decoded
from recallwatch.batches.messages import Messages
from recallwatch.cluster.background import in_background
from recallwatch.cluster.changelog import Changelog, Extent
from recallwatch.cluster.entries import Entry, fingerprint, pack_entry
from recallwatch.cluster.picture import Picture, lost_state, read_up_to
from recallwatch.cluster.shuffle import Batch, Marks, StreamName, pack_events, pack_marks, unpack_all
from recallwatch.cluster.topics import Topics
from recallwatch.cluster.writer import Outgoing, Writer
from recallwatch.engine.engine import Engine, unjoined_fates
from recallwatch.engine.intake import Intake, OnRejected, Stream, earliest
from recallwatch.errors import UsageError
from recallwatch.join.records import concatenate
from recallwatch.join.store import Store
from recallwatch.sources.kafka.reader import Fetched, Positions
from recallwatch.state.meaning import meaning_of
from recallwatch.state.saved import SavedMonitor, TableLog, plain_name

log = logging.getLogger(__name__)

_MOST_ROWS_IN_MEMORY = 250_000


class Shard:
    def __init__(
        self,
        number: int,
        topics: Topics,
        writer: Writer,
        picture: Picture,
        streams: list[Stream],
        on_rejected: OnRejected,
        accepted: Collection[str],
    ) -> None:
        """The picture must have been read to its end since the writer was made."""
        self.number, self._topics, self._writer, self._picture = number, topics, writer, picture
        self._accepted = accepted
        self.folder = shards_folder(topics.settings.state_dir) / str(number)
        shutil.rmtree(self.folder, ignore_errors=True)
        monitors = topics.settings.monitors
        self._header, tables = picture.state_of(number)
        self._header.monitors = {
            name: self._header.monitors.get(name) or SavedMonitor(meaning_of(monitor))
            for name, monitor in monitors.items()
        }
        self.engines: dict[str, Engine] = {}
        for name, saved in self._header.monitors.items():
            saved.adopt(monitors[name], picture.unused_streams(name))
            folder = self.folder / plain_name(name)
            self.engines[name] = Engine(
                monitors[name], folder, saved.engine, tables.pop(name, []), configured=False
            )
        self._changelogs = {
            topic: Changelog(self._header.changelogs.get(topic, Extent()), monitors[name].horizon or 0)
            for topic, (name, _) in topics.records.items()
        }
        self.intake = Intake(
            {one: self._header.monitors[one.monitor].progress[one.name] for one in streams}, on_rejected
        )
        self.is_restored = False
        self.is_dirty = True
        self.trim_before: dict[tuple[str, int], int] = {}
        self._outbox: dict[StreamName, list[Batch]] = defaultdict(list)
        self._table_log = TableLog()
        self._commit: Future[dict[str, int]] | None = None
        self._frees: tuple[bool, int | None] = False, None

    @property
    def waiting_events(self) -> int:
        return sum(len(batch) for batches in self._outbox.values() for batch in batches)

    def reads(self, topic: str, partition: int) -> bool:
        if topic in self._changelogs or topic == self._topics.events:
            return partition == self.number and self.is_restored == (topic == self._topics.events)
        return self.is_restored and self._topics.reading_shard(topic, partition) == self.number

    def positions(self) -> Positions:
        events = {(self._topics.events, self.number): self._header.events} if self._header.events else {}
        return self.intake.starting_positions() | events

    def restore(self, fetched: Fetched, is_at_end: bool) -> None:
        for messages in fetched.messages:
            if messages.topic in self._changelogs and len(
                own := messages.where(messages.partition == self.number)
            ):
                self._store(messages.topic).add(self._changelogs[messages.topic].read(own))
        self._keep_up()
        if is_at_end:
            for topic, changelog in self._changelogs.items():
                if not changelog.is_read_whole:
                    raise lost_state(topic, self.number)
                self._store(topic).journal = []
            for name, engine in self.engines.items():
                engine.configure(self._topics.settings.monitors[name])
            self.is_restored = True
            stored = sum(sum(engine.stored.values()) for engine in self.engines.values())
            log.info("Took over shard %d, with %d records", self.number, stored)

    def receive(
        self, fetched: Fetched, positions: Positions, read: Mapping[str, int | None], now: int
    ) -> None:
        for engine in self.engines.values():
            engine.advance(now)
        skipped = [skip for skip in fetched.skipped if self.reads(skip.topic, skip.partition)]
        if any(skip.topic == self._topics.events for skip in skipped):
            raise lost_state(self._topics.events, self.number)
        own = [self._own(one) for one in fetched.messages if one.topic != self._topics.tables]
        for messages in own:
            if len(messages) and messages.topic == self._topics.events:
                self._join(messages, now)
        self._header.events = positions.get((self._topics.events, self.number), self._header.events)
        reached = {partition: position for partition, position in positions.items() if self.reads(*partition)}
        self.intake.receive(Fetched([one for one in own if len(one)], skipped), reached, read)

    def pass_on(self, now: int) -> None:
        for delivery in self.intake.deliveries(now):
            feed = self.engines[delivery.stream.monitor].counts.feeds[delivery.stream.name]
            feed.absorb(delivery.skipped)
            if delivery.decoded:
                feed.absorb(unjoined_fates(delivery.decoded))
                if len(delivery.decoded.events):
                    self._outbox[delivery.stream.monitor, delivery.stream.name].append(
                        delivery.decoded.events
                    )
            self.is_dirty = True

    def is_committing(self) -> bool:
        """Raises the client's error if the last commit failed or may have."""
        if self._commit and self._commit.done():
            offsets, self._commit = self._commit.result(), None
            whole, events = self._frees
            frees = {topic: log.committed(offsets.get(topic)) for topic, log in self._changelogs.items()}
            frees |= {
                self._topics.events: events,
                self._topics.tables: offsets[self._topics.tables] if whole else None,
            }
            self.trim_before |= {(topic, self.number): offset for topic, offset in frees.items() if offset}
        return self._commit is not None

    def commit(self, now: int, lag: Mapping[tuple[str, int], int]) -> Future[dict[str, int]]:
        messages = [*self._shuffled(), *self._stored()]
        header = self._header
        header.number, header.time = header.number + 1, now
        header.changelogs = {topic: changelog.extent for topic, changelog in self._changelogs.items()}
        header.lag = {name: {} for name in self.engines}
        for stream in self.intake.progress:
            own = (unread for at, unread in lag.items() if at[0] == stream.topic and self.reads(*at))
            header.lag[stream.monitor][stream.name] = sum(own)
        for name, engine in self.engines.items():
            header.fingerprints[name], header.stored[name] = fingerprint(engine.monitor), engine.stored
            if self.number == 0:
                header.monitors[name].memory = self._picture.memory(name)
        whole, tables = self._table_log.take({name: engine.counts for name, engine in self.engines.items()})
        messages += [
            Outgoing(self._topics.tables, self.number, one)
            for one in pack_entry(Entry(header, whole, tables))
        ]
        self._frees = whole, header.events.offset if header.events else None
        self._commit, self.is_dirty = in_background(lambda: self._writer.commit(messages)), False
        return self._commit

    def close(self) -> None:
        in_background(self._writer.close)
        for engine in self.engines.values():
            engine.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _own(self, messages: Messages) -> Messages:
        numbers = range(int(messages.partition.max()) + 1)
        return messages.where(
            np.array([self.reads(messages.topic, one) for one in numbers])[messages.partition]
        )

    def _store(self, topic: str) -> Store:
        monitor, kind = self._topics.records[topic]
        return self.engines[monitor].joiner.stores[kind]

    def _join(self, messages: Messages, now: int) -> None:
        batches, marks = unpack_all(messages.values)
        for (monitor, stream), events in batches.items():
            if any(one.monitor == monitor and one.name == stream for one in self.intake.progress):
                self.engines[monitor].add(stream, Decoded(events))  # type: ignore[arg-type]
                self.is_dirty = True
            elif not {f"monitors.{monitor}", f"monitors.{monitor}.labels"} & set(self._accepted):
                raise UsageError(
                    f"another replica reads {stream!r} for the monitor {monitor!r}, and this one does not"
                )
        self._header.heard |= marks
        for name, engine in self.engines.items():
            streams = [one.name for one in self.intake.progress if one.monitor == name]
            shards = self._topics.cluster.shards
            engine.advance(
                now, earliest([read_up_to(self._header.heard, shards, name, one) for one in streams])
            )
        self._keep_up()

    def _keep_up(self) -> None:
        for topic in self._changelogs:
            self._store(topic).flush(beyond=_MOST_ROWS_IN_MEMORY)
            self._store(topic).merge_step()

    def _shuffled(self) -> Iterator[Outgoing]:
        shards = self._topics.cluster.shards
        while self._outbox:
            for shard, value in pack_events(*self._outbox.popitem(), shards):
                yield Outgoing(self._topics.events, shard, value)
        marks: Marks = defaultdict(dict)
        for stream, progress in self.intake.progress.items():
            marks[stream.monitor][stream.name] = progress.read_up_to
        yield from (
            Outgoing(self._topics.events, shard, pack_marks(self.number, marks)) for shard in range(shards)
        )

    def _stored(self) -> Iterator[Outgoing]:
        for topic, changelog in self._changelogs.items():
            store = self._store(topic)
            records, store.journal = concatenate(store.journal or []), []
            for key, value in changelog.write(records, store.dropped_before):
                yield Outgoing(topic, self.number, value, key)


def shards_folder(state_dir: Path) -> Path:
    return state_dir / "shards"
