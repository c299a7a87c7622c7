"""Brings a single daemon's state into a new cluster."""

from collections.abc import Iterator
from contextlib import closing
from copy import deepcopy
from pathlib import Path

import msgspec

from recallwatch.config.root import Settings
from recallwatch.errors import UsageError
from recallwatch.model.feeds import PREDICTIONS, Feed
from recallwatch.runtime.clock import Clock
from recallwatch.runtime.cluster.changelog import Extent, pack_records
from recallwatch.runtime.cluster.entries import Entry, Header, pack_entry
from recallwatch.runtime.cluster.offline import read_cluster_view
from recallwatch.runtime.cluster.shuffle import shard_of, watermarks_of
from recallwatch.runtime.cluster.topics import Topics
from recallwatch.runtime.cluster.view import LEADING_SHARD
from recallwatch.runtime.cluster.writer import Outgoing, Writer
from recallwatch.runtime.pipeline import Progress
from recallwatch.runtime.single.database import DATABASE
from recallwatch.runtime.single.folder import StateFolder
from recallwatch.runtime.single.sent import count_what_was_sent
from recallwatch.runtime.state.fingerprint import stream_key
from recallwatch.runtime.state.saved import SavedMonitor, SavedTables
from recallwatch.sources.kafka.reach import explained
from recallwatch.sources.kafka.subscription import topic_cursor
from recallwatch.sources.source import StreamId
from recallwatch.store.counts.counts import Counts
from recallwatch.store.engine import Engine, EngineState
from recallwatch.store.join.joiner import JoinState

_SEEDED = "seeded"
_LONGEST_TRANSACTION = 15 * 60_000  # that a broker allows by default


def refuse_unseeded(state_dir: Path) -> None:
    if (state_dir / DATABASE).exists() and not (state_dir / _SEEDED).exists():
        raise UsageError(
            f"{state_dir} holds a single daemon's state, which a cluster would not use. "
            "Bring it in with `recallwatch seed`, or use another state_dir"
        )


def seed(settings: Settings) -> int:
    """One transaction writes it all, so that a failure leaves the cluster empty. Returns how many records."""
    topics = Topics(settings)
    name = topics.cluster.name
    if not (settings.state_dir / DATABASE).exists():
        raise UsageError(
            f"there is no state in {settings.state_dir}; `recallwatch import` makes one from files"
        )
    with StateFolder(settings) as state, explained(settings.kafka, f"seed the cluster {name!r}"):
        count_what_was_sent(state, Clock())
        topics.ensure()
        _refuse_started(topics)  # before its first shard is fenced, and again once that can no longer start
        with closing(Writer(topics, LEADING_SHARD, _LONGEST_TRANSACTION)) as writer:
            _refuse_started(topics)
            writer.commit(_messages(topics, state), Clock()())
        (state.path / _SEEDED).write_text(f"This state was brought into the cluster {name}.\n")
        return sum(sum(engine.stored.values()) for engine in state.engines.values())


def _refuse_started(topics: Topics) -> None:
    if read_cluster_view(topics).has_begun:
        raise UsageError(
            f"the cluster {topics.cluster.name!r} has already started, and only a new one can be seeded. "
            "Use another cluster.name"
        )


def _messages(topics: Topics, state: StateFolder) -> Iterator[Outgoing]:
    shards = range(topics.cluster.shards)
    written = {(topic, shard): 0 for topic in topics.records for shard in shards}
    topic_of = {place: topic for topic, place in topics.records.items()}
    for name, engine in state.engines.items():
        for both in engine.joiner.everything():
            for kind, records in zip(engine.joiner.stores, both, strict=True):
                topic, owners = topic_of[name, kind], shard_of(records["key"], len(shards))
                for shard in shards:
                    for key, value in pack_records(records.take(owners == shard), written[topic, shard]):
                        written[topic, shard] += 1
                        yield Outgoing(topic, shard, value, key)

    counts = {name: _counts_of_shards(engine, len(shards)) for name, engine in state.engines.items()}
    monitors = state.saved.monitors
    used = {
        StreamId(name, stream)
        for name, saved in monitors.items()
        for stream in saved.engine.counts.feeds.keys() - saved.unused_streams
    }
    for shard in shards:
        header = Header(
            time=state.saved.time,
            monitors={name: _share(topics, saved, shard) for name, saved in monitors.items()},
            passed_on=used,
            heard=dict.fromkeys(shards, watermarks_of(monitors)),
            changelogs={topic: Extent(0, written[topic, shard]) for topic in topics.records},
        )
        tables = {name: each[shard].blocks() for name, each in counts.items()}
        for value in pack_entry(Entry(header, SavedTables(None, tables))):
            yield Outgoing(topics.tables, shard, value)


def _counts_of_shards(engine: Engine, shards: int) -> list[Counts]:
    """Each must hold the counts that it may take back: those of its records. The first has the rest too."""
    counts = [Counts(engine.monitor, engine.counts.state) for _ in range(shards)]
    for table, block in engine.counts.blocks():
        counts[0].add(table, block)
    for both in engine.joiner.everything():
        owners = [shard_of(records["key"], shards) for records in both]
        for shard in range(1, shards):
            own = (records.take(owner == shard) for records, owner in zip(both, owners, strict=True))
            resolved = engine.joiner.resolve(*own)
            counts[0].count_items(resolved, None)
            counts[shard].count_items(None, resolved)
    return counts


def _share(topics: Topics, saved: SavedMonitor, shard: int) -> SavedMonitor:
    counts = deepcopy(saved.engine.counts)
    if shard:
        counts.feeds = {
            stream: Feed(
                first_time=feed.first_time,
                last_time=feed.last_time,
                first_arrival=feed.first_arrival,
                completeness=feed.completeness,
                repairs=feed.repairs,
            )
            for stream, feed in counts.feeds.items()
        }
    progress = {}
    for stream in (PREDICTIONS, *saved.fingerprint["labels"]):
        topic, whole = saved.fingerprint[stream_key(stream)].get("topic", ""), saved.progress[stream]
        own = {
            number: at
            for number, at in topic_cursor(whole.cursor).items()
            if topics.reading_shard(topic, number) == shard
        }
        progress[stream] = Progress(own, whole.watermark)
    sent = {stream: Progress(watermark=one.watermark) for stream, one in saved.sent.items()}
    engine = EngineState(JoinState(saved.engine.join.frontier), counts)
    return msgspec.structs.replace(saved, engine=engine, progress=progress, sent=sent)
