"""Copies rejected messages to a topic, with their reason and origin in headers."""

import logging
import threading
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from kafka import KafkaProducer

from recallwatch.config.kafka import MEGABYTE, KafkaSettings
from recallwatch.model.events import Rejection
from recallwatch.model.messages import Messages
from recallwatch.model.time import SECOND
from recallwatch.sources.kafka.client import abandon, client_options
from recallwatch.sources.kafka.failures import RareWarnings, describe
from recallwatch.sources.kafka.reach import list_topics

log = logging.getLogger(__name__)

MOST_LETTERS = 10_000
_MOST_BYTES = 16 * MEGABYTE
_LARGEST_PAYLOAD = 900_000  # under the megabyte that a broker takes by default
_RETRY_SECONDS = 1


class _Letter(NamedTuple):
    value: bytes | None
    key: bytes | None
    headers: list[tuple[str, bytes]]

    @property
    def size(self) -> int:
        return (
            len(self.value or b"") + len(self.key or b"") + sum(len(a) + len(b) + 8 for a, b in self.headers)
        )


def _letter(messages: Messages, rejection: Rejection, monitor: str, stream: str) -> _Letter:
    row = rejection.row
    origin = {
        "reason": rejection.reason,
        "detail": rejection.detail,
        "monitor": monitor,
        "stream": stream,
        "topic": messages.topic,
        "partition": messages.partition[row],
        "offset": messages.offset[row],
        "timestamp": messages.timestamp[row],
    }
    ours = [(f"recallwatch.{name}", str(value).encode(errors="replace")) for name, value in origin.items()]
    # The producer refuses a null header, and a message with neither key nor value.
    theirs = [(name, value or b"") for name, value in messages.headers[row]] if messages.headers else []
    value, key = messages.values[row], messages.keys[row] if messages.keys else None
    letter = _Letter(value, b"" if key is None and value is None else key, theirs + ours)
    if letter.size > _LARGEST_PAYLOAD:
        return _Letter(b"", None, [*ours, ("recallwatch.omitted_bytes", str(letter.size).encode())])
    return letter


class DeadLetters:
    """Does nothing without `dead_letter_topic`. What does not fit the buffer is dropped, never waited for."""

    def __init__(self, settings: KafkaSettings) -> None:
        self.dropped = 0
        self._settings = settings
        self._topic = settings.dead_letter_topic or ""
        self._warnings = RareWarnings(log)
        self._changed = threading.Condition()
        self._letters: list[_Letter] = []  # until they are written or given up
        self._bytes = 0
        self._is_failing = False
        self._is_closed = False
        if self._topic:
            threading.Thread(target=self._run, name="dead-letters", daemon=True).start()

    def send(self, messages: Messages, rejections: Iterable[Rejection], monitor: str, stream: str) -> None:
        # A letter that is read and rejected again would go round for ever.
        if not self._topic or messages.topic == self._topic:
            return
        distinct = list({(one.row, one.reason): one for one in rejections}.values())
        with self._changed:
            for taken, rejection in enumerate(distinct):
                if len(self._letters) >= MOST_LETTERS or self._bytes >= _MOST_BYTES:
                    self._drop(len(distinct) - taken, "they come faster than they can be written")
                    break
                self._letters.append(letter := _letter(messages, rejection, monitor, stream))
                self._bytes += letter.size
            self._changed.notify_all()

    def flush(self, timeout: float = 1) -> bool:
        """Whether the buffer emptied within `timeout` seconds. It does not wait for a topic that fails."""
        with self._changed:
            self._changed.wait_for(lambda: not self._letters or self._is_failing, timeout)
            return not self._letters

    def close(self) -> None:
        self.flush()
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _drop(self, count: int, why: str) -> None:
        self.dropped += count
        self._warnings.warn(why, f"Dropping dead letters for {self._topic!r} ({self.dropped} so far): {why}")

    def _run(self) -> None:
        producer = None
        while letters := self._next_letters():
            try:
                producer = producer or self._connect()
                failures = self._write(producer, letters)
            except Exception as error:
                self._is_failing = True
                self._warnings.warn(
                    "write", f"Cannot write dead letters to {self._topic!r}: {describe(error)}"
                )
                if producer:
                    abandon(producer)
                producer = None
                time.sleep(_RETRY_SECONDS)
                continue
            with self._changed:
                self._is_failing = False
                if failures:
                    self._drop(len(failures), describe(failures[0]))
                del self._letters[: len(letters)]
                self._bytes -= sum(letter.size for letter in letters)
                self._changed.notify_all()
        if producer:
            abandon(producer)

    def _next_letters(self) -> list[_Letter]:
        with self._changed:
            self._changed.wait_for(lambda: self._letters or self._is_closed)
            return [] if self._is_closed else list(self._letters)

    def _connect(self) -> Any:
        # The producer would create a missing topic, with no thought for who may read it.
        if error := list_topics(self._settings, [self._topic])[self._topic].error:
            raise error
        return KafkaProducer(**client_options(self._settings), linger_ms=20, metrics_enabled=False)

    def _write(self, producer: Any, letters: list[_Letter]) -> list[Exception]:
        results = [producer.send(self._topic, *letter) for letter in letters]
        producer.flush(self._settings.client.request_timeout_ms / SECOND)
        return [result.exception for result in results if result.failed()]
