"""Which shards are this replica's, as the consumer group assigns the partitions of the events topic.

The group only spreads the work. Exactness does not rest on it: each shard's transactional id fences
a former owner, whatever that one believes.
"""

import logging
import threading
from collections.abc import Collection
from contextlib import closing, suppress
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, errors
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from recallwatch.background import in_background
from recallwatch.errors import RecallwatchError
from recallwatch.runtime.cluster.topics import Topics
from recallwatch.sources.kafka.client import client_options

log = logging.getLogger(__name__)

_SECONDS_TO_LEAVE = 2


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, topics: Topics) -> None:
        self._topics = topics
        self._shards: frozenset[int] = frozenset()
        self._leaving = threading.Event()
        self._consumer: Any = None
        self._running = in_background(self._run)

    @property
    def shards(self) -> frozenset[int]:
        if self._running.done():
            self._running.result()
        return self._shards

    def on_partitions_revoked(self, revoked: Collection[Any]) -> None:
        """Most come straight back, so work goes on until the new assignment is known."""

    def on_partitions_lost(self, lost: Collection[Any]) -> None:
        self._shards = frozenset()

    def on_partitions_assigned(self, assigned: Collection[Any]) -> None:
        self._consumer.pause(*assigned)  # the shards read them, from their own positions
        self._shards = frozenset(partition.partition for partition in assigned)

    def close(self) -> None:
        """Leave the group, so that the others take over without waiting for the session to end."""
        self._leaving.set()
        with suppress(TimeoutError):
            self._running.exception(_SECONDS_TO_LEAVE)

    def _run(self) -> None:
        while not self._leaving.is_set():
            try:
                self._take_part()
            except (errors.AuthorizationError, errors.InvalidSessionTimeoutError) as error:
                group = self._topics.cluster.name
                raise RecallwatchError(
                    f"cannot join the consumer group {group}: {type(error).__name__}. Check the READ "
                    "ACL on that group, and that the broker allows the timeout in cluster.session_timeout"
                ) from None
            except errors.KafkaError as error:
                log.warning("Joining the consumer group again, after %s", type(error).__name__)
                self._shards = frozenset()
                self._leaving.wait(1)

    def _take_part(self) -> None:
        cluster = self._topics.cluster
        self._consumer = KafkaConsumer(
            **client_options(self._topics.settings.kafka),
            group_id=cluster.name,
            enable_auto_commit=False,
            metrics_enabled=False,
            allow_auto_create_topics=False,
            session_timeout_ms=cluster.session_timeout,
            heartbeat_interval_ms=min(cluster.session_timeout // 4, 1000),
            max_poll_interval_ms=2 * cluster.session_timeout,
            partition_assignment_strategy=[StickyPartitionAssignor],
        )
        with closing(self._consumer):
            self._consumer.subscribe([self._topics.events], listener=self)
            while not self._leaving.is_set():
                self._consumer.poll(timeout_ms=500)
