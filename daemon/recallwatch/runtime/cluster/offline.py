"""Reads a cluster's state straight from its topics, for commands that are no replica."""

import time
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from recallwatch.errors import RecallwatchError
from recallwatch.model.arrays import Keys
from recallwatch.model.time import SECOND, wall_time
from recallwatch.runtime.cluster.changelog import Extent, needed_part, unpack_records
from recallwatch.runtime.cluster.entries import Header
from recallwatch.runtime.cluster.shuffle import shard_of
from recallwatch.runtime.cluster.topics import KINDS, Topics
from recallwatch.runtime.cluster.view import ClusterView
from recallwatch.sources.kafka.reader import Fetched, TopicReader, Wants
from recallwatch.store.join.joiner import Joiner
from recallwatch.store.join.records import Records, concatenate


def read_cluster_view(topics: Topics, accepted: Collection[str] = ()) -> ClusterView:
    cluster_view = ClusterView(topics, accepted)
    for fetched in _read_to_end(topics, [topics.tables], None):
        cluster_view.receive(fetched, None)
    return cluster_view


def find_records(topics: Topics, key: Keys, extents: dict[str, Extent]) -> dict[tuple[str, str], Records]:
    """The records of one key, by monitor and kind. It reads through all of that key's shard."""
    found: dict[tuple[str, str], list[Records]] = {
        (name, kind): [] for name in topics.settings.monitors for kind in KINDS
    }
    for fetched in _read_to_end(topics, list(topics.records), int(shard_of(key, topics.cluster.shards)[0])):
        for messages in fetched.messages:
            records = unpack_records(needed_part(messages, extents.get(messages.topic, Extent())))
            found[topics.records[messages.topic]].append(records.take(records["key"] == key[0]))
    return {place: concatenate(parts) for place, parts in found.items()}


def read_joiners(topics: Topics, monitor: str, headers: list[Header], scratch: Path) -> Iterator[Joiner]:
    """Each shard's records in turn, as its header has them. They are kept under `scratch` meanwhile."""
    kinds = {topic: kind for topic, (name, kind) in topics.records.items() if name == monitor}
    for shard, header in enumerate(headers):
        saved = header.monitors[monitor]
        with TemporaryDirectory(dir=scratch) as folder:
            joiner = Joiner(
                Path(folder), saved.fingerprint["horizon"], saved.engine.counts.codebook, saved.engine.join
            )
            for fetched in _read_to_end(topics, list(kinds), shard):
                for messages in fetched.messages:
                    needed = needed_part(messages, header.changelogs.get(messages.topic, Extent()))
                    joiner.stores[kinds[messages.topic]].add(unpack_records(needed))
            yield joiner


def _read_to_end(topics: Topics, names: list[str], shard: int | None) -> Iterator[Fetched]:
    kafka = topics.settings.kafka
    wants = dict.fromkeys(names, Wants(keys=True, headers=False))
    started, heard_at = wall_time(), time.monotonic()
    with closing(TopicReader(kafka, wants, {}, lambda _, partition: shard in (None, partition))) as reader:
        while min(read or 0 for read in reader.watermark.values()) < started:
            fetched = reader.poll(0.2)
            yield fetched
            if topics.tables in reader.missing_topics:  # The cluster has never started.
                return
            if fetched.messages:
                heard_at = time.monotonic()
            if time.monotonic() - heard_at > kafka.client.bootstrap_timeout_ms / SECOND:
                raise RecallwatchError(f"cannot read {', '.join(names)} from {kafka.bootstrap_servers}")
