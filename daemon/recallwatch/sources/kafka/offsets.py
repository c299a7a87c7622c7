"""Publishes positions under a consumer group's name, so that the usual lag tools can see them."""

import logging
import threading
from contextlib import closing

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition, errors

from recallwatch.config.kafka import KafkaSettings
from recallwatch.sources.kafka.client import client_options
from recallwatch.sources.kafka.failures import RareWarnings, describe
from recallwatch.sources.kafka.progress import Positions

log = logging.getLogger(__name__)

_RETRY_SECONDS = 10
_CLOSE_SECONDS = 1


class OffsetPublisher:
    """Does nothing without `group_id`. It never blocks or raises, since no count depends on it."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._positions: Positions = {}
        self._wake = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="offsets", daemon=True)
        if settings.group_id:
            self._thread.start()

    def publish(self, positions: Positions) -> None:
        self._positions = dict(positions)
        self._wake.set()

    def close(self) -> None:
        self._closing.set()
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join(_CLOSE_SECONDS)

    def _run(self) -> None:
        warnings = RareWarnings(log)
        group = self._settings.group_id
        while True:
            self._wake.wait()
            try:
                self._commit_until_closed()
                return
            except errors.GroupAuthorizationFailedError:
                log.warning("Not publishing offsets: this user lacks the READ ACL on group %r", group)
                return
            except Exception as error:
                warnings.warn(group, f"Cannot publish offsets to group {group!r}: {describe(error)}")
            if self._closing.wait(_RETRY_SECONDS):
                return
            self._wake.set()

    def _commit_until_closed(self) -> None:
        settings = self._settings
        consumer = KafkaConsumer(
            **client_options(settings), group_id=settings.group_id, enable_auto_commit=False
        )
        with closing(consumer):
            is_last = False
            while not is_last:
                self._wake.wait()
                self._wake.clear()
                is_last = self._closing.is_set()
                offsets = {
                    TopicPartition(*key): OffsetAndMetadata(position.offset, "", position.leader_epoch)
                    for key, position in self._positions.items()
                }
                if offsets:
                    consumer.commit(offsets, timeout_ms=settings.client.request_timeout_ms)
