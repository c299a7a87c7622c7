"""A shard's second half: it joins and counts the ids that are its own, and logs what it stores."""

import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate, groupby
from pathlib import Path

import numpy as np

from recallwatch.alerts.state import AlertState
from recallwatch.errors import RecallwatchError, UsageError
from recallwatch.model.arrays import Ints
from recallwatch.model.combining import combine_events
from recallwatch.model.feeds import Feed
from recallwatch.model.messages import Messages
from recallwatch.runtime.cluster.changelog import Changelog, Extent
from recallwatch.runtime.cluster.entries import Header
from recallwatch.runtime.cluster.shuffle import ReaderNews, slowest_watermark, unpack_all
from recallwatch.runtime.cluster.topics import MissingRecords, Topics
from recallwatch.runtime.cluster.writer import Outgoing
from recallwatch.runtime.ingest.counting import count_shipment
from recallwatch.runtime.pipeline import earliest
from recallwatch.runtime.state.saved import plain_name
from recallwatch.sources.inbox.shipment import SHARD_REPLACED, Shipment
from recallwatch.sources.source import StreamId
from recallwatch.store.counts.counts import Blocks
from recallwatch.store.engine import Engine
from recallwatch.store.join.records import concatenate
from recallwatch.store.join.store import Store
from recallwatch.store.repair.rereading import note_coverage


def shards_folder(state_dir: Path) -> Path:
    return state_dir / "shards.scratch"  # deleted at each start, so no name that a person would pick


def refuse_stranger(accepted: Collection[str], stream: StreamId) -> None:
    """The events of a stream that this replica lacks are dropped only if it was removed on purpose."""
    if {f"monitors.{stream.monitor}", f"monitors.{stream.monitor}.labels"}.isdisjoint(accepted):
        raise UsageError(
            f"another replica has read {stream.name!r} for the monitor {stream.monitor!r}, which this one's "
            "configuration lacks. Give every replica the same one"
        )


class EngineFailure(Exception):
    """A bug in one monitor's engine, which may have left its work half done."""

    def __init__(self, monitor: str, error: Exception) -> None:
        self.monitor, self.error = monitor, error


class JoiningHalf:
    """Its engines keep their state in the shard's header, and their files in a scratch folder.

    The engine of a stopped monitor stays as it was committed, and its events wait in the events topic.
    """

    def __init__(
        self,
        number: int,
        topics: Topics,
        header: Header,
        tables: dict[str, Blocks],
        accepted: Collection[str],
        stopped: Collection[str],
    ) -> None:
        self._number, self._topics, self._header, self._accepted = number, topics, header, set(accepted)
        self._folder = shards_folder(topics.settings.state_dir) / str(number)
        shutil.rmtree(self._folder, ignore_errors=True)
        monitors = topics.settings.monitors
        self.engines = {
            name: Engine(
                monitors[name],
                self._folder / plain_name(name),
                saved.engine,
                tables.get(name),
                configured=False,
            )
            for name, saved in header.monitors.items()
        }
        self._running = {name: engine for name, engine in self.engines.items() if name not in stopped}
        self.changelogs = {
            topic: Changelog(header.changelogs.get(topic, Extent()), monitors[name].horizon or 0)
            for topic, (name, _) in topics.records.items()
            if name in self._running
        }

    def restore(self, messages: Messages) -> None:
        if changelog := self.changelogs.get(messages.topic):
            with self._guarding(self._topics.records[messages.topic][0]):
                self._store(messages.topic).add(changelog.read(messages))
                self._store(messages.topic).merge_step()

    def finish_restoring(self) -> None:
        for topic, changelog in self.changelogs.items():
            if not changelog.is_read_whole:
                raise MissingRecords(topic, self._number, changelog.extent)
            self._store(topic).journal = []
        for name, engine in self._running.items():
            with self._guarding(name):
                engine.configure(self._topics.settings.monitors[name])
        for name in self.engines.keys() - self._running.keys():  # Even their new streams are still read.
            for stream in self._streams(name):
                self.engines[name].counts.feeds.setdefault(stream, Feed())

    def join(self, messages: Messages, now: int, alert_states: Mapping[str, AlertState]) -> bool:
        """Messages of the events topic. True if there were events among them, and not marks alone."""
        joined, has_events = self._header.joined, False
        # The monitors all start at the same message, unless one is catching up after it was stopped.
        starts = {name: max(joined[name], int(messages.offset[0])) for name in self._running}
        for start in sorted(set(starts.values())):
            batches, news = unpack_all(messages.where(messages.offset >= start).values)
            has_events |= bool(batches)
            for stream in batches if start == max(starts.values()) else ():
                if stream.name not in self._streams(stream.monitor):
                    refuse_stranger(self._accepted, stream)
            for name in (name for name in starts if starts[name] == start):
                with self._guarding(name):
                    self._join(name, batches, news, now, alert_states[name])
        joined |= {name: max(joined[name], int(messages.offset[-1]) + 1) for name in self._running}
        return has_events

    def _join(
        self,
        name: str,
        batches: Mapping[StreamId, list[Shipment]],
        news: list[ReaderNews],
        now: int,
        alert_state: AlertState,
    ) -> None:
        engine, streams = self.engines[name], self._streams(name)
        heard, shards = self._header.heard, self._topics.cluster.shards
        engine.advance(now)
        for (monitor, stream), parts in batches.items():
            if monitor == name and stream in streams:
                self._count(engine, parts)
        for told in news:
            heard.setdefault(told.shard, {})[name] = told.marks.get(name, {})
            for (monitor, stream), coverage in told.coverages:
                if monitor == name and stream in streams:
                    note_coverage(engine.records_of(stream), told.shard, coverage, shards, now)
            for (monitor, stream), time in told.heartbeats:
                if monitor == name and stream in streams:
                    engine.counts.feeds[stream].absorb(Feed(last_heartbeat=time))
        watermark = earliest(slowest_watermark(heard, shards, name, one) for one in streams)
        engine.advance(now, watermark, alert_state.missing_since)
        for store in engine.joiner.stores.values():
            store.merge_step()

    def scrub_step(self) -> None:
        for name, engine in self._running.items():
            with self._guarding(name):
                engine.scrub_step()

    def take_messages(self) -> Iterator[Outgoing]:
        """The records that were stored since the last call. The header then says which are needed."""
        # A monitor that was removed needs none of its records, should its name come back.
        extents = {
            topic: was if topic in self._topics.records else Extent(was.end, was.end)
            for topic, was in self._header.changelogs.items()
        }
        for topic, changelog in self.changelogs.items():
            store = self._store(topic)
            with self._guarding(self._topics.records[topic][0]):
                store.check_touched_files()
                records, store.journal = concatenate(store.journal or []), []
                written = changelog.write(records, store.dropped_before)
            yield from (Outgoing(topic, self._number, value, key) for key, value in written)
            extents[topic] = changelog.extent
        self._header.changelogs = extents

    def close(self) -> None:
        for engine in self.engines.values():
            engine.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _count(self, engine: Engine, parts: list[Shipment]) -> None:
        """As few batches as can be, since only an instruction has to keep its place."""
        for has_instructions, run in groupby(parts, lambda part: bool(part.instructions)):
            if has_instructions:
                for part in run:
                    self._note_fates(part, count_shipment(engine, part))
                continue
            some = list(run)
            events = combine_events([part.events for part in some])  # type: ignore[type-var]
            fates = count_shipment(engine, Shipment(some[0].stream, events))
            for part, end in zip(some, accumulate(map(len, some)), strict=True):
                self._note_fates(part, fates[end - len(part) : end])

    def _note_fates(self, part: Shipment, fates: Ints) -> None:
        if part.awaited_as:
            counts = np.bincount(fates, minlength=SHARD_REPLACED + 1)
            counts[SHARD_REPLACED] = bool(part.instructions.replacement)
            earlier = self._header.fates.get(part.awaited_as, 0)
            self._header.fates[part.awaited_as] = (counts + earlier).tolist()

    def _streams(self, monitor: str) -> tuple[str, ...]:
        return tuple(self.engines[monitor].monitor.streams) if monitor in self.engines else ()

    def _store(self, topic: str) -> Store:
        monitor, kind = self._topics.records[topic]
        return self.engines[monitor].joiner.stores[kind]

    @contextmanager
    def _guarding(self, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, MemoryError, RecallwatchError):  # These are the shard's, and no one monitor's.
            raise
        except Exception as error:
            if len(self._running) == 1:
                raise
            raise EngineFailure(name, error) from error
