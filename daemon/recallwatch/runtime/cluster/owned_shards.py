"""The shards that a replica holds: when they start, what each is given, when they commit, when they go."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Set
from concurrent.futures import wait
from contextlib import contextmanager

import numpy as np
from kafka import errors

from recallwatch.background import in_background
from recallwatch.errors import DamagedStateError
from recallwatch.model.stoppages import Stoppage, counting_failed
from recallwatch.runtime.cluster.claims import Claims
from recallwatch.runtime.cluster.joining import EngineFailure
from recallwatch.runtime.cluster.shard import Commit, ReaderStatus, Shard, Surroundings
from recallwatch.runtime.cluster.topics import MissingRecords
from recallwatch.runtime.cluster.view import LEADING_SHARD
from recallwatch.sources.kafka.offsets import OffsetPublisher
from recallwatch.sources.kafka.reader import Fetched, Positions, TopicReader
from recallwatch.sources.kafka.subscription import by_topic, stoppages_of

log = logging.getLogger(__name__)

_COMMIT_SECONDS, _IDLE_COMMIT_SECONDS, _CATCH_UP_COMMIT_SECONDS = 1, 2, 3
_HURRIED_COMMIT_SECONDS, _SECONDS_OF_HURRY = 0.25, 3  # after a takeover, which scores wait for
_MOST_WAITING_EVENTS = 600_000
_BYTES_WORTH_A_JOIN = 4 << 20  # while catching up, when larger batches save more than haste does
_TIDY_SECONDS = 10
_SECONDS_TO_SAVE = 3


class OwnedShards:
    def __init__(self, around: Surroundings) -> None:
        self._around, self._topics, self._cluster = around, around.topics, around.cluster_view
        self._shards: dict[int, Shard] = {}
        self._claims = Claims(around.topics, around.clock)
        self._offsets = OffsetPublisher(around.topics.settings.kafka)
        self._missed: dict[int, tuple[object, ...]] = {}
        self._stoppages = defaultdict[int, list[Stoppage]](list)  # by shard, until the next start
        self._announced: Set[int] | None = None
        self._committed_at = self._tidied_at = self._hurry_until = time.monotonic()
        self._trimming = in_background(lambda: None)

    @property
    def is_full(self) -> bool:
        """Nothing more may be fetched until the events that wait have been sent on."""
        return self._waiting_events > _MOST_WAITING_EVENTS

    @property
    def last_commit(self) -> Commit | None:
        return max(self._commits(), key=lambda commit: commit.time, default=None)

    @property
    def disk_bytes(self) -> int:
        return sum(
            one.disk_bytes for shard in self._shards.values() for one in shard.joining.engines.values()
        )

    def reads(self, topic: str, partition: int) -> bool:
        shard = self._shards.get(self._topics.reading_shard(topic, partition))
        return topic == self._topics.tables or (shard is not None and shard.reads(topic, partition))

    def follow(self, assigned: Set[int], reader: TopicReader) -> None:
        """Gives up and takes over shards. The cluster view must have been checked since it last changed."""
        staying = {number for number, shard in self._shards.items() if not shard.misses_a_reading}
        for number in self._shards.keys() - (assigned & staying):
            self._give_up(number, reader)
        # In a new cluster one shard goes first, so that of two replicas that disagree only one ever writes.
        may_start = assigned if self._cluster.has_begun else assigned & {LEADING_SHARD}
        won = dict(self._claims.pursue(may_start - self._shards.keys(), self._cluster.watermark))
        for number, writer in won.items():
            self._shards[number] = Shard(number, writer, self._around, self._stoppages[number])
        if won:
            reader.reassign(self.reads, {})
        self._cluster.lending.is_leading = LEADING_SHARD in self._shards
        running = {number for number, shard in self._shards.items() if shard.is_restored}
        if running == assigned != self._announced and (assigned or self._announced):
            self._announced = assigned
            log.info("Running the shards %s", ", ".join(map(str, sorted(assigned))) or "(none)")

    def work(self, fetched: Fetched | None, reader: TopicReader) -> None:
        positions, watermark, each_read = reader.positions, reader.watermark, reader.partition_watermarks
        restored: Positions | None = None
        is_catching_up = self._is_catching_up(reader)
        for shard in list(self._shards.values()):
            with self._guarding(shard, reader):
                if shard.is_restored:
                    shard.settle()
                    if fetched:
                        shard.receive(self._part_for(shard, fetched), positions, watermark)
                    shard.join(at_least=_BYTES_WORTH_A_JOIN if is_catching_up else 0)
                    shard.decode()
                    self._seek_for(shard, reader)
                elif fetched:
                    shard.restore(self._part_for(shard, fetched), each_read)
                    if shard.is_restored:
                        restored = (restored or {}) | shard.positions()
        if restored is not None:
            reader.reassign(self.reads, restored)
            self._hurry_until = time.monotonic() + _SECONDS_OF_HURRY
        if self._is_commit_due(reader):
            self._commit(reader)
        if time.monotonic() - self._tidied_at >= _TIDY_SECONDS:
            self._tidy(reader)

    def save(self, reader: TopicReader) -> None:
        """Whatever is not committed in time is simply read again by the next owner."""
        self._commit(reader)
        wait([shard.committing for shard in self._shards.values() if shard.committing], _SECONDS_TO_SAVE)

    def close(self) -> None:
        self._offsets.close()
        for shard in self._shards.values():
            shard.close()

    @property
    def _waiting_events(self) -> int:
        return sum(shard.reading.waiting_events for shard in self._shards.values())

    def _commits(self) -> list[Commit]:
        return [shard.last_commit for shard in self._shards.values() if shard.last_commit]

    def _part_for(self, shard: Shard, fetched: Fetched) -> Fetched:
        own = []
        for messages in fetched.messages:
            if messages.topic != self._topics.tables:
                numbers = range(int(messages.partition.max()) + 1)
                is_own = np.array([shard.reads(messages.topic, one) for one in numbers])[messages.partition]
                own += [messages.where(is_own)] if is_own.any() else []
        return Fetched(own, [skip for skip in fetched.skipped if shard.reads(skip.topic, skip.partition)])

    def _seek_for(self, shard: Shard, reader: TopicReader) -> None:
        for topic, own in shard.reading.source.take_seeks().items():
            current = by_topic(reader.positions).get(topic, {})
            reader.seek(topic, {one: at for one, at in current.items() if not shard.reads(topic, one)} | own)

    @contextmanager
    def _guarding(self, shard: Shard, reader: TopicReader) -> Iterator[None]:
        """A shard that is in any doubt is given up, and built again if it is still this replica's."""
        try:
            yield
            return
        except errors.KafkaError as error:
            self._claims.failed(shard.number, error)
        except DamagedStateError as damage:
            log.error("Building shard %d again from Kafka, as %s", shard.number, damage.what)
        except EngineFailure as failure:
            log.error("%s: could not count shard %d", failure.monitor, shard.number, exc_info=failure.error)
            self._stoppages[shard.number].append(counting_failed(failure.monitor, failure.error))
        except MissingRecords as missing:
            # Another owner may have moved on and trimmed them. If not, the same ones are missed again.
            if self._missed.get(shard.number) == missing.args:
                raise missing.as_loss() from None
            self._missed[shard.number] = missing.args
            self._claims.hold_back(shard.number)
        self._give_up(shard.number, reader)

    def _give_up(self, number: int, reader: TopicReader) -> None:
        self._shards.pop(number).close()
        reader.reassign(self.reads, {})

    def _is_catching_up(self, reader: TopicReader) -> bool:
        lag = reader.lag
        return sum(lag[topic] for topic in self._around.streams.topics.values()) > _MOST_WAITING_EVENTS

    def _is_commit_due(self, reader: TopicReader) -> bool:
        if self._waiting_events > _MOST_WAITING_EVENTS:
            return not any(shard.committing for shard in self._shards.values())
        if self._is_catching_up(reader):
            pause: float = _CATCH_UP_COMMIT_SECONDS
        elif time.monotonic() < self._hurry_until or any(one.is_awaited for one in self._shards.values()):
            pause = _HURRIED_COMMIT_SECONDS
        elif any(shard.is_dirty for shard in self._shards.values()):
            pause = _COMMIT_SECONDS
        else:
            pause = _IDLE_COMMIT_SECONDS
        return time.monotonic() - self._committed_at >= pause

    def _commit(self, reader: TopicReader) -> None:
        stoppages = stoppages_of(self._around.streams.topics, reader.failures, self._cluster.monitors.keys())
        status = ReaderStatus(reader.ends, stoppages)
        for shard in list(self._shards.values()):
            if shard.is_restored and not shard.committing:
                with self._guarding(shard, reader):
                    shard.commit(status)
                self._committed_at = time.monotonic()

    def _tidy(self, reader: TopicReader) -> None:
        self._tidied_at = time.monotonic()
        for shard in list(self._shards.values()):
            with self._guarding(shard, reader):
                shard.joining.scrub_step()
        positions = {at: one for commit in self._commits() for at, one in commit.positions.items()}
        self._offsets.publish({at: one for at, one in positions.items() if at[0] not in self._topics.queues})
        before = {at: offset for shard in self._shards.values() for at, offset in shard.trim_before.items()}
        if before and self._trimming.done():
            self._trimming = in_background(lambda: self._topics.trim(before))
