"""A cluster's inbox, which is an internal topic. All of a stream's shipments go to one of its partitions.

A shipment may be larger than a Kafka message, so it is written in pieces, and counts only once all are there.
A transaction would do as well, but one that a dead replica had left open would hold up the whole partition.
"""

import logging
import secrets
import struct
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Set
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from zlib import crc32

import msgspec
import numpy as np
from kafka import KafkaProducer, errors

from recallwatch.config.kafka import KafkaSettings
from recallwatch.model.arrays import Ints
from recallwatch.model.time import MINUTE, SECOND
from recallwatch.sources.inbox.shipment import (
    TAKEN_BACK,
    InboxUnavailable,
    Shipment,
    pack_shipment,
    tell_fates,
    unpack_shipment,
)
from recallwatch.sources.kafka.client import abandon, client_options
from recallwatch.sources.kafka.failures import describe
from recallwatch.sources.kafka.progress import NO_EPOCH, Position
from recallwatch.sources.kafka.reader import Fetched
from recallwatch.sources.source import Batch, StreamId

log = logging.getLogger(__name__)

_PIECE_BYTES = 900_000  # under Kafka's default limit for a message
_PIECE_HEADER = struct.Struct(
    ">QHH?"
)  # the shipment's id, this piece, how many, and whether fates are wanted
_LONGEST_WAIT_FOR_A_PIECE = 10 * MINUTE  # far longer than its writer keeps trying


@dataclass
class _Awaited:
    answers: int  # one for each event, and for a replacement one from each shard
    fates: Future[Ints] = field(default_factory=Future)
    counted: Counter[int] = field(default_factory=Counter)


class TopicInbox:
    def __init__(
        self, settings: KafkaSettings, topic: str, partitions: int, clock: Callable[[], int]
    ) -> None:
        self._settings, self._topic, self._partitions, self._clock = settings, topic, partitions, clock
        self.refusal: str | None = "the replica is still starting"
        self._producer: Any = None
        self._connecting = threading.Lock()
        self._awaited: dict[int, _Awaited] = {}
        self._patience = settings.client.request_timeout_ms + SECOND

    def put(self, shipment: Shipment, *, wants_fates: bool) -> Future[Ints] | None:
        if self.refusal:
            raise InboxUnavailable(self.refusal)
        number, awaited = secrets.randbits(63) + 1, None
        answers = len(shipment) + self._partitions * bool(shipment.instructions.replacement)
        if wants_fates and answers:
            awaited = self._awaited[number] = _Awaited(answers)
            awaited.fates.add_done_callback(lambda _: self._awaited.pop(number))
        partition = crc32("/".join(shipment.stream).encode()) % self._partitions
        try:
            self._write(partition, _pieces(pack_shipment(shipment), number, awaited is not None))
        except errors.KafkaError as error:
            self._awaited.pop(number, None)
            raise InboxUnavailable(f"cannot write to the topic {self._topic}: {describe(error)}") from None
        return awaited.fates if awaited else None

    def note_fates(self, by_shipment: Mapping[int, list[int]]) -> None:
        """A shard has committed these counts, in the order of FATES, for its part of each shipment."""
        for number, counts in by_shipment.items():
            if awaited := self._awaited.get(number):
                awaited.counted.update(dict(enumerate(counts)))
                if awaited.counted.total() - awaited.counted[TAKEN_BACK] >= awaited.answers:
                    tell_fates(
                        awaited.fates, np.repeat(list(awaited.counted), list(awaited.counted.values()))
                    )

    def close(self) -> None:
        self.refusal = "the replica is stopping"
        if self._producer:
            abandon(self._producer)

    def _write(self, partition: int, pieces: Iterator[bytes]) -> None:
        producer = self._connected()
        try:
            now = self._clock()
            for written in [producer.send(self._topic, one, None, None, partition, now) for one in pieces]:
                written.get((self._patience + SECOND) / SECOND)
        except errors.KafkaError:
            with self._connecting:  # After a failure, its sequence numbers are in doubt.
                if self._producer is producer:
                    self._producer = None
                    abandon(producer)
            raise

    def _connected(self) -> Any:
        with self._connecting:
            if self._producer is None:
                self._producer = KafkaProducer(
                    **client_options(self._settings),
                    acks="all",
                    enable_idempotence=True,
                    linger_ms=0,
                    delivery_timeout_ms=self._patience,
                    max_block_ms=self._patience,
                    allow_auto_create_topics=False,
                    max_request_size=4 * _PIECE_BYTES,
                    metrics_enabled=False,
                )
                # The library's hook at exit prints a traceback for what is unsent, which nobody was promised.
                self._producer._unregister_cleanup()
            return self._producer


def _pieces(packed: bytes, number: int, wants_fates: bool) -> Iterator[bytes]:
    starts = range(0, len(packed), _PIECE_BYTES)
    for piece, start in enumerate(starts):
        yield (
            _PIECE_HEADER.pack(number, piece, len(starts), wants_fates) + packed[start : start + _PIECE_BYTES]
        )


class InboxCursor(msgspec.Struct, frozen=True):
    start: Position | None = None  # where reading goes on: at the first piece of any unfinished shipment
    delivered: int = 0  # A shipment whose last piece lies before this offset has been delivered.


class _Unfinished(NamedTuple):
    offset: int
    seen_at: int
    pieces: dict[int, bytes]


class PartitionInbox:
    """One partition of the topic, as a source for the shard that reads it. Its streams are never paused."""

    def __init__(
        self,
        topic: str,
        cursor: InboxCursor,
        streams: Collection[StreamId],
        on_stranger: Callable[[StreamId], None],
        clock: Callable[[], int],
    ) -> None:
        """`on_stranger` is told of a shipment for any other stream, which is dropped unless it raises."""
        self.topic, self.cursor, self._streams = topic, cursor, streams
        self._on_stranger, self._clock = on_stranger, clock
        self._unfinished: dict[int, _Unfinished] = {}
        self._batches: list[Batch[Shipment]] = []

    def receive(self, own: Fetched, position: Position | None, watermark: int | None) -> None:
        """Takes the shard's part of a fetch, and the reader's state. Then call `poll`."""
        delivered = self.cursor.delivered
        for skip in (skip for skip in own.skipped if skip.topic == self.topic):
            log.error(
                "%d records of %s were lost (%s). Send the latest events again",
                skip.records,
                *(skip.topic, skip.reason),
            )
            delivered, self._unfinished = 0, {}
            # Nothing says which streams they were of, so each of them may lack them.
            self._batches += [Batch(one, None, skipped={skip.reason: skip.records}) for one in self._streams]
        for messages in (messages for messages in own.messages if messages.topic == self.topic):
            for offset, piece in zip(messages.offset.tolist(), messages.values, strict=True):
                if (
                    piece
                    and (shipment := self._completed_by(piece, offset)) is not None
                    and offset >= delivered
                ):
                    self._deliver(shipment)
        if watermark:
            overdue = watermark - _LONGEST_WAIT_FOR_A_PIECE
            self._unfinished = {key: one for key, one in self._unfinished.items() if one.seen_at > overdue}
            self._batches += [Batch(stream, None, watermark=watermark) for stream in self._streams]
        if position:
            first = min((one.offset for one in self._unfinished.values()), default=None)
            start = position if first is None else Position(first, NO_EPOCH, position.topic_id)
            self.cursor = InboxCursor(start, max(delivered, position.offset))

    def poll(self, timeout: float, paused: Set[StreamId]) -> list[Batch[Shipment]]:
        batches, self._batches = self._batches, []
        return batches

    def _completed_by(self, piece: bytes, offset: int) -> Shipment | None:
        number, place, pieces, wants_fates = _PIECE_HEADER.unpack_from(piece)
        unfinished = self._unfinished.setdefault(number, _Unfinished(offset, self._clock(), {}))
        unfinished.pieces[place] = piece[_PIECE_HEADER.size :]
        if len(unfinished.pieces) < pieces:
            return None
        del self._unfinished[number]
        shipment = unpack_shipment(b"".join(unfinished.pieces[place] for place in range(pieces)))
        return replace(shipment, awaited_as=number if wants_fates else None)

    def _deliver(self, shipment: Shipment) -> None:
        if shipment.stream in self._streams:
            self._batches.append(Batch(shipment.stream, shipment))
        else:
            self._on_stranger(shipment.stream)
