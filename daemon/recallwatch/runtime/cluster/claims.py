"""Shards that are assigned to this replica and not yet running, while their former owners are fenced."""

import logging
import time
from collections.abc import Iterator, Set
from concurrent.futures import Future

from kafka import errors

from recallwatch.background import in_background
from recallwatch.errors import RecallwatchError
from recallwatch.model.time import SECOND
from recallwatch.runtime.clock import Clock
from recallwatch.runtime.cluster.topics import Topics
from recallwatch.runtime.cluster.writer import Writer
from recallwatch.sources.kafka.failures import RareWarnings, describe

log = logging.getLogger(__name__)


class Claims:
    def __init__(self, topics: Topics, clock: Clock) -> None:
        self._topics, self._clock = topics, clock
        self._fencing: dict[int, Future[tuple[Writer, int]]] = {}
        self._not_before: dict[int, float] = {}
        self._warnings = RareWarnings(log)

    def pursue(self, wanted: Set[int], tables_watermark: int) -> Iterator[tuple[int, Writer]]:
        """The shards that can start: the cluster view has all that their former owners committed."""
        for number in self._fencing.keys() - wanted:
            self._fencing.pop(number).add_done_callback(_close_writer)
        for number in sorted(wanted):
            if number not in self._fencing:
                if time.monotonic() >= self._not_before.get(number, 0):
                    self._fencing[number] = self._fence(number)
            elif self._fencing[number].done():
                try:
                    writer, fenced_at = self._fencing[number].result()
                except errors.KafkaError as error:
                    del self._fencing[number]
                    self.failed(number, error)
                    continue
                if tables_watermark > fenced_at:
                    del self._fencing[number]
                    yield number, writer

    def failed(self, number: int, error: Exception) -> None:
        """Kafka did not take a shard's transaction, or may not have."""
        cause = next((one for one in error.args if isinstance(one, errors.KafkaError)), error)
        if isinstance(cause, errors.AuthorizationError):
            raise RecallwatchError(
                f"Kafka does not let this replica write shard {number} ({describe(cause)}). "
                "See docs/how-to/cluster.md for the ACLs"
            ) from None
        if not isinstance(cause, errors.ProducerFencedError | errors.InvalidProducerEpochError):
            self._warnings.warn(
                type(cause), f"Cannot commit shard {number} ({describe(cause)}); building it again from Kafka"
            )
        self.hold_back(number)

    def hold_back(self, number: int) -> None:
        """Long enough for the group to tell a replica that was replaced, which must not fence its heir."""
        self._not_before[number] = time.monotonic() + self._topics.cluster.session_timeout / SECOND / 2

    def _fence(self, number: int) -> Future[tuple[Writer, int]]:
        return in_background(lambda: (Writer(self._topics, number), self._clock()))


def _close_writer(fencing: Future[tuple[Writer, int]]) -> None:
    if not fencing.exception():
        fencing.result()[0].close()
