"""Writes to the internal topics in transactions. Its calls wait for Kafka."""

import threading
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from kafka import KafkaProducer, errors

from recallwatch.background import in_background
from recallwatch.model.time import MINUTE, SECOND
from recallwatch.runtime.cluster.topics import LARGEST_MESSAGE, Topics
from recallwatch.sources.kafka.client import abandon, client_options

_MOST_IN_FLIGHT = 64  # the producer's buffer has no bound of its own
_LINGER = 50  # a flush sends at once; until then, let all partitions share a request


class Outgoing(NamedTuple):
    topic: str
    partition: int
    value: bytes
    key: bytes | None = None


class Writer:
    def __init__(self, topics: Topics, shard: int, timeout: int = MINUTE) -> None:
        """Once this returns, the shard's former owner can commit nothing more."""
        options = client_options(topics.settings.kafka)
        patience = options["request_timeout_ms"] + SECOND
        self._seconds_to_wait = (patience + SECOND) / SECOND
        self._producer = KafkaProducer(
            **options,
            transactional_id=f"{topics.cluster.name}.shard-{shard}",
            transaction_timeout_ms=timeout,
            delivery_timeout_ms=patience,
            max_block_ms=patience,
            allow_auto_create_topics=False,
            max_request_size=4 * LARGEST_MESSAGE,
            linger_ms=_LINGER,
            metrics_enabled=False,
        )
        # The library's hook at exit prints a traceback if anything is unsent, which here is no loss.
        self._producer._unregister_cleanup()
        self._in_use = threading.Lock()
        try:
            self._producer.init_transactions()
        except BaseException:
            self.close()
            raise

    def commit(self, messages: Iterable[Outgoing], now: int) -> dict[str, int]:
        """All or none. Returns the offset of the first message for each topic, or -1 if it is not known.

        They are dated `now`, since a wall clock that has jumped would otherwise bear itself out.
        """
        offsets: dict[str, int] = {}
        unsent = iter(messages)
        with self._in_use:
            self._producer.begin_transaction()
            while some := list(islice(unsent, _MOST_IN_FLIGHT)):
                sent = [
                    self._producer.send(one.topic, one.value, one.key, None, one.partition, now)
                    for one in some
                ]
                self._producer.flush(self._seconds_to_wait)
                # The library would commit a transaction in which a message has timed out, so each is asked.
                for message, answer in zip(some, sent, strict=True):
                    offsets.setdefault(message.topic, int(answer.get().offset))
            try:
                # The library drops this request if it cannot reconnect at once, and then waits for ever.
                in_background(self._producer.commit_transaction).result(self._seconds_to_wait)
            except TimeoutError:
                raise errors.KafkaTimeoutError("the commit got no answer") from None
        return offsets

    def close(self) -> None:
        """Returns at once."""
        in_background(self._close)

    def _close(self) -> None:
        with self._in_use:
            abandon(self._producer, self._seconds_to_wait)
