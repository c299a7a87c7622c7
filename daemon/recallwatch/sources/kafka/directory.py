"""Keeps asking the cluster which topics, partitions and leaders there are, and notices when it is away."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping, Set
from typing import Any

from kafka import errors

from recallwatch.config.kafka import KafkaSettings
from recallwatch.errors import RecallwatchError, UsageError
from recallwatch.sources.kafka.failures import RareWarnings, describe, not_allowed, refusal
from recallwatch.sources.kafka.progress import Skipped, Topic
from recallwatch.sources.kafka.wire import Listing, Node, Wire

log = logging.getLogger(__name__)

_EVERY_SECONDS = 0.35
_TOPICS_A_SECOND = 200  # A list of more takes so long to decode that it is asked for less often.
_PATIENCE_SECONDS = 3


class Directory:
    def __init__(self, settings: KafkaSettings, wire: Wire, topics: Mapping[str, Topic]) -> None:
        self.connected = False
        self._settings = settings
        self._wire = wire
        self._topics = topics
        self._warnings = RareWarnings(log)
        self._was_connected = False
        self._asked = -math.inf
        self._newest_answered = -math.inf
        self._is_waiting = False
        self._asked_node: Node = ""
        self._turn = 0
        self._failed: set[Node] = set()

    def ask_if_due(self, busy: Set[Node], deliver: Callable[..., Callable[[Any], None]]) -> None:
        now = time.monotonic()
        # A broker that enforces a quota is silent for a time that it has announced, and is not away.
        throttled_until = self._wire.throttled_until(self._asked_node) if self._is_waiting else 0
        if throttled_until > now + _EVERY_SECONDS:
            self._warnings.warn(
                "quota",
                f"Kafka slows reading down for {throttled_until - now:.0f}s, to keep this client within its "
                "quota. If lag builds up, raise consumer_byte_rate for its user or client_id",
            )
        age = now - max(self._asked, throttled_until)
        pause = min(max(_EVERY_SECONDS, len(self._topics) / _TOPICS_A_SECOND), _PATIENCE_SECONDS / 2)
        if not self._topics or age < (_PATIENCE_SECONDS if self._is_waiting else pause):
            return
        if self._is_waiting and self._newest_answered < self._asked:
            self._lose("it does not answer")
        nodes = [node for node in self._wire.nodes() if node not in self._failed]
        if not nodes or self._turn % 64 == 0:
            self._failed.clear()
        nodes = nodes or self._wire.nodes()
        nodes = [node for node in nodes if isinstance(node, int)] or nodes
        # A broker answers in order, so a question would wait behind a fetch that it is holding.
        idle = [node for node in nodes if node not in busy]
        if not idle and age < 3 * _EVERY_SECONDS:
            return
        self._turn += 1
        node = (idle or nodes)[self._turn % len(idle or nodes)]
        self._failed.add(node)  # until it answers
        self._asked, self._asked_node, self._is_waiting = now, node, True
        self._wire.list_topics(node, list(self._topics), deliver(self._on_listing, node, now))

    def _on_listing(
        self, node: Node, asked: float, asked_at: int, answer: dict[str, Listing] | Exception
    ) -> Iterator[Skipped]:
        if asked == self._asked:
            self._is_waiting = False
        if asked < self._newest_answered:
            return
        if isinstance(answer, Exception):
            problem = refusal(answer, self._settings)
            if problem and not self._was_connected:
                raise RecallwatchError(problem)
            self._lose(problem or describe(answer))
            return
        if not self.connected:
            log.info("Connected to Kafka at %s", self._settings.bootstrap_servers)
        self.connected = self._was_connected = True
        self._newest_answered = asked
        self._failed.discard(node)
        for name, listing in answer.items():
            yield from self._update(name, listing, asked_at)

    def _update(self, name: str, listing: Listing, asked_at: int) -> list[Skipped]:
        topic = self._topics[name]
        if listing.error is None:
            if topic.is_missing:
                log.info("Topic %r exists now", name)
            if leaderless := [number for number, leader in listing.leaders.items() if leader.node < 0]:
                self._warnings.warn(
                    name, f"Partition {leaderless[0]} of topic {name!r} has no leader; waiting"
                )
            return topic.update(listing, asked_at)
        if isinstance(listing.error, errors.InvalidTopicError):
            topic.refusal = UsageError(f"{name!r} is not a name that a Kafka topic can have")
        elif isinstance(listing.error, errors.UnknownTopicOrPartitionError):
            topic.is_missing = True
            self._warnings.warn((name, "missing"), f"Topic {name!r} does not exist; waiting for it")
        else:
            self.cannot_read(topic, listing.error)
        return []

    def cannot_read(self, topic: Topic, error: Exception) -> None:
        is_forbidden = isinstance(error, errors.TopicAuthorizationFailedError)
        if is_forbidden and not topic.was_read:
            topic.refusal = RecallwatchError(not_allowed(topic.name))
            return
        problem = (
            not_allowed(topic.name)
            if is_forbidden
            else f"Cannot read topic {topic.name!r}: {describe(error)}"
        )
        self._warnings.warn((topic.name, is_forbidden), f"{problem}; trying again")

    def cannot_reach(self, node: Node, error: Exception) -> None:
        problem = refusal(error, self._settings)
        if problem and not any(topic.was_read for topic in self._topics.values()):
            raise RecallwatchError(problem)
        where = self._wire.address(node)
        self._warnings.warn(
            node, f"Waiting for broker {node}, advertised at {where}: {problem or describe(error)}"
        )

    def _lose(self, reason: str) -> None:
        # One broker of several may be away without the cluster being so.
        if (
            self._failed >= set(self._wire.nodes())
            or time.monotonic() - self._newest_answered > _PATIENCE_SECONDS
        ):
            self.connected = False
            self._warnings.warn("away", f"Waiting for Kafka at {self._settings.bootstrap_servers}: {reason}")
