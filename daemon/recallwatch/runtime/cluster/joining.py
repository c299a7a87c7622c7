"""A shard's second half: it joins and counts the ids that are its own, and logs what it stores."""

import shutil
from collections.abc import Collection, Iterator, Mapping
from itertools import accumulate, groupby
from pathlib import Path

import numpy as np

from recallwatch.alerts.state import AlertState
from recallwatch.errors import UsageError
from recallwatch.model.arrays import Ints
from recallwatch.model.combining import combine_events
from recallwatch.model.feeds import Feed
from recallwatch.model.messages import Messages
from recallwatch.runtime.cluster.changelog import Changelog, Extent
from recallwatch.runtime.cluster.entries import Header
from recallwatch.runtime.cluster.shuffle import slowest_watermark, unpack_all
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


class JoiningHalf:
    """Its engines keep their state in the shard's header, and their files in a scratch folder."""

    def __init__(
        self,
        number: int,
        topics: Topics,
        header: Header,
        tables: dict[str, Blocks],
        accepted: Collection[str],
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
        self.changelogs = {
            topic: Changelog(header.changelogs.get(topic, Extent()), monitors[name].horizon or 0)
            for topic, (name, _) in topics.records.items()
        }

    def restore(self, messages: Messages) -> None:
        self._store(messages.topic).add(self.changelogs[messages.topic].read(messages))
        self._keep_up()

    def finish_restoring(self) -> None:
        for topic, changelog in self.changelogs.items():
            if not changelog.is_read_whole:
                raise MissingRecords(topic, self._number, changelog.extent)
            self._store(topic).journal = []
        for name, engine in self.engines.items():
            engine.configure(self._topics.settings.monitors[name])

    def join(self, messages: Messages, now: int, alert_states: Mapping[str, AlertState]) -> bool:
        """Messages of the events topic. True if there were events among them, and not marks alone."""
        batches, news = unpack_all(messages.values)
        for engine in self.engines.values():
            engine.advance(now)
        for stream, parts in batches.items():
            if stream.name in self._streams(stream.monitor):
                self._count(self.engines[stream.monitor], parts)
            else:
                refuse_stranger(self._accepted, stream)
        shards = self._topics.cluster.shards
        for told in news:
            self._header.heard[told.shard] = told.marks
            for (name, source), coverage in told.coverages:
                if source in self._streams(name):
                    note_coverage(self.engines[name].records_of(source), told.shard, coverage, shards, now)
            for (name, source), time in told.heartbeats:
                if source in self._streams(name):
                    self.engines[name].counts.feeds[source].absorb(Feed(last_heartbeat=time))
        for name, engine in self.engines.items():
            heard = [slowest_watermark(self._header.heard, shards, name, one) for one in self._streams(name)]
            engine.advance(now, earliest(heard), alert_states[name].missing_since)
        self._keep_up()
        return bool(batches)

    def take_messages(self) -> Iterator[Outgoing]:
        """The records that were stored since the last call. The header then says which are needed."""
        # A monitor that was removed needs none of its records, should its name come back.
        extents = {topic: Extent(was.end, was.end) for topic, was in self._header.changelogs.items()}
        for topic, changelog in self.changelogs.items():
            store = self._store(topic)
            store.check_touched_files()
            records, store.journal = concatenate(store.journal or []), []
            for key, value in changelog.write(records, store.dropped_before):
                yield Outgoing(topic, self._number, value, key)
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

    def _keep_up(self) -> None:
        for store in map(self._store, self.changelogs):
            store.merge_step()
