"""Writes to the internal topics in transactions. Its calls wait for Kafka."""

from collections.abc import Iterable
from typing import NamedTuple

from kafka import KafkaProducer

from recallwatch.cluster.topics import LARGEST_MESSAGE, Topics
from recallwatch.sources.kafka.client import client_options


class Outgoing(NamedTuple):
    topic: str
    partition: int
    value: bytes
    key: bytes | None = None


class Writer:
    def __init__(self, topics: Topics, shard: int, timeout_ms: int = 60_000) -> None:
        """Once this returns, the shard's former owner can commit nothing more."""
        self._producer = KafkaProducer(
            **client_options(topics.settings.kafka),
            transactional_id=f"{topics.cluster.name}.shard-{shard}",
            transaction_timeout_ms=timeout_ms,
            allow_auto_create_topics=False,
            max_request_size=4 * LARGEST_MESSAGE,
            linger_ms=50,  # a commit sends at once; until then, let all partitions share a request
        )
        try:
            self._producer.init_transactions()
        except BaseException:
            self.close()
            raise

    def commit(self, messages: Iterable[Outgoing]) -> dict[str, int]:
        """All or none. Returns the offset of the first message for each topic."""
        self._producer.begin_transaction()
        first = {}
        for count, message in enumerate(messages, 1):
            sent = self._producer.send(message.topic, message.value, message.key, partition=message.partition)
            first.setdefault(message.topic, sent)
            if count % 64 == 0:  # the producer's buffer has no bound of its own
                self._producer.flush()
        self._producer.flush()
        offsets = {topic: int(sent.get().offset) for topic, sent in first.items()}
        self._producer.commit_transaction()
        return offsets

    def close(self) -> None:
        self._producer.close(timeout=0)
