"""Real shards on topics that are lists, beside a single daemon's state that gets the same events."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from recallwatch.config.root import Settings
from recallwatch.model.messages import Messages
from recallwatch.runtime.cluster import seed
from recallwatch.runtime.cluster.shard import ReaderStatus, Shard, Surroundings
from recallwatch.runtime.cluster.shuffle import shard_of
from recallwatch.runtime.cluster.topics import Topics
from recallwatch.runtime.cluster.view import ClusterView
from recallwatch.runtime.single.folder import StateFolder
from recallwatch.runtime.topic_streams import TopicStreams
from recallwatch.sources.kafka.reader import Fetched
from tests.state.states import MONITOR, NOW
from tests.store.events import pass_time

SHARDS = 3


class Log:
    """The cluster's topics, and every shard's writer."""

    def __init__(self):
        self.partitions, self.first = defaultdict(list), Counter()

    def commit(self, messages, _now):
        offsets = {}
        for message in messages:
            partition = self.partitions[message.topic, message.partition]
            offsets.setdefault(message.topic, len(partition))
            partition.append(message)
        return offsets

    def read(self, topic, shard, start):
        start = max(start, self.first[topic, shard])
        found = self.partitions[topic, shard][start:]
        offsets = start + np.arange(len(found))
        values, keys = [one.value for one in found], [one.key for one in found]
        return Messages(topic, np.full(len(found), shard), offsets, offsets, values, keys)

    def close(self):
        pass


class Follower:
    """A replica's view of the cluster, which reads only when it is asked."""

    def __init__(self, topics, log, accepted=()):
        self.topics, self._log, self._offsets = topics, log, Counter()
        self.cluster_view = ClusterView(topics, accepted)

    def catch_up(self):
        for shard in range(SHARDS):
            messages = self._log.read(self.topics.tables, shard, self._offsets[shard])
            self._offsets[shard] = len(self._log.partitions[self.topics.tables, shard])
            self.cluster_view.receive(Fetched([messages], []), None)
        self.cluster_view.check()
        return self.cluster_view

    def counts(self):
        return self.catch_up().counts("fraud")


class Simulation:
    in_doubt = is_borne_out = False  # it is the shards' clock too
    accepted = ()

    def __init__(self, folder, **changes):
        self.now, self.log, self.shards, self.single = NOW, Log(), {}, None
        self._folder = folder
        self.configure(**changes)

    def __call__(self):
        return self.now

    latest = __call__

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.single.__exit__(None, None, None)
        for shard in self.shards.values():
            shard.close()

    @property
    def engine(self):
        return self.single.engines["fraud"]

    def configure(self, **changes):
        """The single daemon restarts with these settings. A shard gets them when it is taken over."""
        settings = Settings(
            state_dir=self._folder, cluster={"shards": SHARDS}, monitors={"fraud": MONITOR | changes}
        )
        self.topics = Topics(settings)
        self.reopen()

    def reopen(self):
        if self.single:
            self.single.checkpoint()
            self.single.__exit__(None, None, None)
        self.single = StateFolder(self.topics.settings, self.accepted)
        self.engine.advance(self.now)

    def start(self, seeded=False):
        if seeded:
            self.log.commit(seed._messages(self.topics, self.single), self.now)
        self.take_over(*range(SHARDS))

    def follower(self):
        return Follower(self.topics, self.log, self.accepted)

    def take_over(self, *numbers, stoppages=()):
        for number in numbers:
            if number in self.shards:
                self.commit(number)
                self.shards[number].close()
            around = Surroundings(
                self.topics, self.follower().catch_up(), self, TopicStreams(self.topics.settings), ()
            )
            shard = self.shards[number] = Shard(number, self.log, around, stoppages)
            for topic in self.topics.records:
                shard.joining.restore(self.log.read(topic, number, 0))
            shard.joining.finish_restoring()
            shard.joining.engines["fraud"].advance(self.now)
            self.commit(number)

    def commit(self, *numbers):
        for number in numbers or self.shards:
            shard = self.shards[number]
            shard.commit(ReaderStatus({}, []))
            shard.committing.result()
            shard.settle()
            dict.update(self.log.first, shard.trim_before)

    def wait(self, milliseconds):
        self.now += milliseconds
        for engine in (self.engine, *(shard.joining.engines["fraud"] for shard in self.shards.values())):
            pass_time(engine, self.now)

    def add(self, stream, decoded):
        self.engine.add(stream, decoded)
        owners = shard_of(decoded.events.key, SHARDS)
        for number, shard in self.shards.items():
            own = decoded.events.take(np.flatnonzero(owners == number))
            shard.joining.engines["fraud"].add(stream, replace(decoded, events=own))


def named(counts, table, measure="count"):
    """A table's rows by name, which do not depend on anyone's codes."""
    if table in counts.codebook.segments:
        table = counts.codebook.segments[table].column
    rows, found = counts.rows(table), Counter()
    columns = {
        dimension: list(map(names.name, codes)) if names else codes.tolist()
        for dimension, codes in sorted(rows.dimensions.items())
        for names in [counts.vocabulary_of(table, dimension)]
    }
    for *cell, value in zip(*columns.values(), rows.measure(measure).tolist(), strict=True):
        found[tuple(pair for pair in zip(columns, cell, strict=True) if pair[1])] += value
    return {cell: value for cell, value in found.items() if value}


def without(rows, *dimensions):
    sums = Counter()
    for cell, value in rows.items():
        sums[tuple(pair for pair in cell if pair[0] not in dimensions)] += value
    return sums
