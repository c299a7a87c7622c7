"""The worker of a daemon in a cluster: it follows everyone's tables, and runs the shards that it is given."""

import logging
import shutil
from collections.abc import Collection
from contextlib import ExitStack
from time import sleep

import numpy as np

from recallwatch.alerts.state import AlertState
from recallwatch.config.root import Settings
from recallwatch.errors import UsageError
from recallwatch.model.time import SECOND
from recallwatch.present.snapshot import DaemonHealth
from recallwatch.runtime.clock import Clock
from recallwatch.runtime.cluster.joining import shards_folder
from recallwatch.runtime.cluster.membership import Membership
from recallwatch.runtime.cluster.owned_shards import OwnedShards
from recallwatch.runtime.cluster.seed import refuse_unseeded
from recallwatch.runtime.cluster.shard import Surroundings
from recallwatch.runtime.cluster.startup_check import StartupCheck
from recallwatch.runtime.cluster.topics import Topics
from recallwatch.runtime.cluster.view import ClusterView
from recallwatch.runtime.ingest.replacements import Application, ReplacementGate
from recallwatch.runtime.single.database import unusable
from recallwatch.runtime.single.lock import lock_folder
from recallwatch.runtime.topic_streams import TopicStreams
from recallwatch.runtime.worker import MonitorStatus
from recallwatch.sources.inbox.topic import TopicInbox
from recallwatch.sources.kafka.reader import Positions, TopicReader, Wants
from recallwatch.store.counts.counts import Counts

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
        streams = self._streams = TopicStreams(settings)
        self.replacements = ReplacementGate()
        closing.callback(streams.close)
        self._cluster = ClusterView(self._topics, accepted)
        self.lender = self._cluster.lending
        self._owned = OwnedShards(Surroundings(self._topics, self._cluster, clock, streams, accepted))
        closing.callback(self._owned.close)
        self._wants = streams.wants
        self._users_topics = frozenset(self._wants)
        self._open_reader({})
        self._startup_check = StartupCheck(self._topics, self._cluster, clock)
        self._membership: Membership | None = None
        closing.callback(self._leave)
        self.inbox = TopicInbox(settings.kafka, self._topics.inbox, self._topics.cluster.shards, clock)
        closing.callback(self.inbox.close)
        self._cluster.on_fates = self.inbox.note_fates

    def step(self, timeout: float) -> set[str]:
        try:
            if self._membership:
                self._check_others()
                self._owned.follow(self._membership.shards, self._reader)
                self.replacements.answer(self._earliest_for)
            else:
                self._enter()
            return self._read(timeout)
        except OSError as error:
            raise unusable(self._topics.settings.state_dir, error) from None

    def statuses(self) -> dict[str, MonitorStatus]:
        statuses = self._cluster.statuses(self._clock(), self._started)
        return {name: status.by(self._clock) for name, status in statuses.items()}

    def counts(self, monitor: str) -> Counts:
        return self._cluster.counts(monitor)

    def alert_state(self, monitor: str) -> AlertState:
        return self._cluster.alert_states[monitor]

    def keep_alert_state(self, monitor: str, state: AlertState) -> None:
        self._cluster.alert_states[monitor] = state

    def health(self) -> DaemonHealth:
        commit = self._owned.last_commit
        return DaemonHealth(
            connected=self._reader.connected,
            missing_topics=tuple(sorted(self._reader.missing_topics)),
            state_bytes=self._owned.disk_bytes,
            last_checkpoint=commit.time if commit else None,
            checkpoint_seconds=commit.seconds if commit else None,
            shards=self._topics.cluster.shards,
            shards_behind=len(self._cluster.shards_behind(self._clock())),
        )

    def save(self) -> None:
        self._owned.save(self._reader)

    def reload(self, settings: Settings) -> None:
        self._streams.reload(settings)

    def _earliest_for(self, application: Application) -> int | None:
        """The cluster view has only what is committed, so what it shows as read is saved too."""
        name, stream = application.stream
        is_read = (self._cluster.watermarks(name)[stream] or 0) >= application.made_at
        return self._cluster.repairable_from(application.stream) if is_read else None

    def _open_reader(self, positions: Positions) -> None:
        self._started = self._clock()
        self._cluster.restart()
        self._reader = TopicReader(
            self._topics.settings.kafka,
            self._wants,
            positions,
            self._owned.reads,
            self._clock,
            self._users_topics,
        )

    def _enter(self) -> None:
        if self._topics.tables not in self._wants:
            if self._startup_check.topics_are_there():
                records = self._topics.records
                self._wants |= {
                    name: Wants(keys=name in records, headers=False) for name in self._topics.names
                }
                self._reader.include(self._wants)
                self._reader.reassign(self._owned.reads, {})
            return
        before, is_read = self._clock(), self._cluster.watermark >= self._started
        if self._startup_check.may_join(is_connected=self._reader.connected, is_read=is_read):
            self._cluster.check(others_run=self._startup_check.others_run)
            if abs(self._clock() - before) > SECOND:
                self._read_by_new_time()
            self._membership = Membership(self._topics)
            self.inbox.refusal = None  # Its settings are now known to agree with the cluster's.

    def _read_by_new_time(self) -> None:
        """The reader's watermarks, and the claims that wait for them, are of a clock that was put right."""
        self._owned.follow(frozenset(), self._reader)
        self._reader.close()
        self._open_reader(self._reader.positions)

    def _leave(self) -> None:
        if self._membership:
            self._membership.close()
        self._reader.close()

    def _check_others(self) -> None:
        try:
            self._cluster.check()
        except UsageError as difference:
            raise UsageError(
                f"another replica has started with other settings, so this one stops: {difference}"
            ) from None

    def _read(self, timeout: float) -> set[str]:
        if self._owned.is_full:
            sleep(timeout / 10)
            self._owned.work(None, self._reader)
            return set()
        fetched = self._reader.poll(timeout)
        times_put_back, borne_out = self._clock.times_put_back, self._cluster.borne_out_time
        changed = self._cluster.receive(fetched, self._reader.watermark.get(self._topics.tables))
        lag = self._reader.lag
        for messages in fetched.messages:
            if messages.topic in self._users_topics:
                self._clock.witness(messages.topic, messages.timestamp, not lag[messages.topic])
        # A replica may have none of the user's partitions, and then learns the time from the others.
        if (time := self._cluster.borne_out_time) > borne_out:
            self._clock.witness(self._topics.tables, np.array([time]), not lag[self._topics.tables])
        if self._clock.times_put_back > times_put_back:
            self._read_by_new_time()
        else:
            self._owned.work(fetched, self._reader)
        return changed
