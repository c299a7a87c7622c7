"""The worker of a daemon in a cluster: it follows everyone's tables, and runs the shards that it is given."""

import logging
import shutil
from collections.abc import Collection
from contextlib import ExitStack
from time import sleep

from recallwatch.cluster.entrance import Entrance
from recallwatch.cluster.holdings import Holdings
from recallwatch.cluster.joining import shards_folder
from recallwatch.cluster.membership import Membership
from recallwatch.cluster.picture import Picture
from recallwatch.cluster.seed import refuse_unseeded
from recallwatch.cluster.shard import Surroundings
from recallwatch.cluster.topics import Topics
from recallwatch.engine.clock import Clock
from recallwatch.engine.intake import streams_of, wants_of
from recallwatch.engine.rejections import Rejections
from recallwatch.engine.worker import View
from recallwatch.errors import UsageError
from recallwatch.export.snapshot import DaemonHealth
from recallwatch.settings.base import SECOND
from recallwatch.settings.root import Settings
from recallwatch.sources.kafka.reader import Positions, TopicReader, Wants
from recallwatch.state.database import unusable
from recallwatch.state.lock import lock_folder

log = logging.getLogger(__name__)


class Replica:
    def __init__(
        self, settings: Settings, clock: Clock, closing: ExitStack, accepted: Collection[str]
    ) -> None:
        self._topics, self._clock = Topics(settings), clock
        if settings.kafka.group_id == self._topics.cluster.name:
            raise UsageError("kafka.group_id must differ from cluster.name, which is the replicas' own group")
        closing.enter_context(lock_folder(settings.state_dir))
        refuse_unseeded(settings.state_dir)
        shutil.rmtree(shards_folder(settings.state_dir), ignore_errors=True)
        streams, rejections = streams_of(settings), Rejections(settings)
        closing.callback(rejections.close)
        self._picture = Picture(self._topics, accepted)
        self._holdings = Holdings(
            Surroundings(self._topics, self._picture, clock, streams, rejections, accepted)
        )
        closing.callback(self._holdings.close)
        self._wants = wants_of(streams, settings)
        self._open_reader({})
        self._entrance = Entrance(self._topics, self._picture, clock)
        self._membership: Membership | None = None
        closing.callback(self._leave)

    def step(self, timeout: float) -> bool:
        try:
            if self._membership:
                self._check_others()
                self._holdings.follow(self._membership.shards, self._reader)
            else:
                self._enter()
            return self._read(timeout)
        except OSError as error:
            raise unusable(self._topics.settings.state_dir, error.strerror) from None

    def views(self) -> dict[str, View]:
        now = self._clock()
        return {name: self._picture.view(name, now, self._started) for name in self._picture.monitors}

    def health(self) -> DaemonHealth:
        commit = self._holdings.last_commit
        return DaemonHealth(
            connected=self._reader.connected,
            missing_topics=tuple(sorted(self._reader.missing_topics)),
            state_bytes=self._holdings.disk_bytes,
            last_checkpoint=commit.time if commit else None,
            checkpoint_seconds=commit.seconds if commit else None,
            shards=self._topics.cluster.shards,
            shards_behind=len(self._picture.shards_behind(self._clock())),
        )

    def reload(self, settings: Settings) -> None:
        self._picture.monitors = settings.monitors

    def save(self) -> None:
        self._holdings.save(self._reader)

    def _open_reader(self, positions: Positions) -> None:
        self._started = self._clock()
        self._picture.restart()
        self._reader = TopicReader(
            self._topics.settings.kafka, self._wants, positions, self._holdings.reads, self._clock
        )

    def _enter(self) -> None:
        if self._topics.tables not in self._wants:
            if self._entrance.topics_are_there():
                records = self._topics.records
                self._wants |= {
                    name: Wants(keys=name in records, headers=False) for name in self._topics.names
                }
                self._reader.include(self._wants)
                self._reader.reassign(self._holdings.reads, {})
            return
        before, is_read = self._clock(), self._picture.read_up_to >= self._started
        if self._entrance.may_join(is_connected=self._reader.connected, is_read=is_read):
            self._picture.check()
            if abs(self._clock() - before) > SECOND:  # the reader's times are of a clock that was put right
                self._reader.close()
                self._open_reader(self._reader.positions)
            self._membership = Membership(self._topics)

    def _leave(self) -> None:
        if self._membership:
            self._membership.close()
        self._reader.close()

    def _check_others(self) -> None:
        try:
            self._picture.check()
        except UsageError as difference:
            raise UsageError(
                f"another replica has started with other settings, so this one stops: {difference}"
            ) from None

    def _read(self, timeout: float) -> bool:
        if self._holdings.is_full:
            sleep(timeout / 10)
            self._holdings.work(None, self._reader)
            return False
        fetched = self._reader.poll(timeout)
        for messages in fetched.messages:
            self._clock.witness(messages.timestamp)
        changed = self._picture.receive(fetched, self._reader.read_up_to.get(self._topics.tables))
        self._holdings.work(fetched, self._reader)
        return changed
