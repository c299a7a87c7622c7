"""Writes events to topics, for the demo."""

from collections.abc import Iterable
from contextlib import closing
from typing import Self

from kafka import KafkaAdminClient, KafkaProducer

from recallwatch.config.kafka import KafkaSettings
from recallwatch.model.time import SECOND
from recallwatch.sources.kafka.client import abandon, client_options
from recallwatch.sources.kafka.reach import explained, list_topics

# The producer's own buffer has no limit.
_MOST_UNSENT = 20_000


class EventWriter:
    def __init__(self, settings: KafkaSettings, topics: Iterable[str]) -> None:
        """Creates those of the topics that are missing."""
        self._settings = settings
        self._failure: Exception | None = None
        self._unsent = 0
        missing = [name for name, listing in list_topics(settings, list(topics)).items() if listing.error]
        options = client_options(settings)
        if missing:
            # Retention goes by the events' own times, so it would soon delete a history.
            layout = {"num_partitions": -1, "replication_factor": -1, "configs": {"retention.ms": "-1"}}
            with (
                explained(settings, f"create {', '.join(missing)}"),
                closing(KafkaAdminClient(**options)) as admin,
            ):
                admin.create_topics(dict.fromkeys(missing, layout), wait_for_metadata=True)
        with explained(settings, "write to Kafka"):
            self._producer = KafkaProducer(**options, linger_ms=20, batch_size=1 << 17, metrics_enabled=False)

    def write(self, topic: str, key: bytes | None, value: bytes, timestamp: int) -> None:
        with explained(self._settings, f"write to topic {topic!r}"):
            self._producer.send(topic, value, key, timestamp_ms=timestamp).add_errback(self._fail)
        self._unsent += 1
        if self._unsent >= _MOST_UNSENT:
            self.flush()

    def flush(self) -> None:
        """Waits until everything is written, and raises if anything was not."""
        self._unsent = 0
        with explained(self._settings, "write to Kafka"):
            self._producer.flush(self._settings.client.request_timeout_ms / SECOND)
            if self._failure:
                raise self._failure

    def _fail(self, error: Exception) -> None:
        self._failure = error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                self.flush()
        finally:
            abandon(self._producer)
