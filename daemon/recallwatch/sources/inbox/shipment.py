"""The unit in which sent events are stored and delivered, and what takes them in."""

from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

import msgspec

from recallwatch.errors import RecallwatchError
from recallwatch.model.arrays import Ints
from recallwatch.model.completeness import Promise
from recallwatch.model.events import Labels, Predictions
from recallwatch.model.feeds import FATES, Feed
from recallwatch.model.packing import events_of, lean, pack, unpack
from recallwatch.model.repairs import Replacement
from recallwatch.sources.source import StreamId

# A replacement's fates have one of the first for each event that it took back, and in a cluster one of the
# second for each shard that has done so.
TAKEN_BACK, SHARD_REPLACED = len(FATES), len(FATES) + 1


class Instructions(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What a sender asks for beside its events."""

    promise: Promise | None = None  # holds once the events are in
    replacement: Replacement | None = None  # comes before the events
    keeps_arrivals: bool = False  # The events count as having come when those that they replace should have.

    def __bool__(self) -> bool:
        return self != Instructions()


@dataclass(frozen=True)
class Shipment:
    """It is stored whole or not at all, and a stream's shipments are counted in the order of storing.

    It holds decoded columns, so nothing is kept that the state would not keep.
    """

    stream: StreamId
    events: Predictions | Labels
    unjoined: Feed = field(default_factory=Feed)  # the fates of the rows that gave no event
    instructions: Instructions = field(default_factory=Instructions)
    awaited_as: int | None = None  # in a cluster, the id under which the shards report its fates

    @property
    def is_plain(self) -> bool:
        """Whether its events may simply be added to those before and after it."""
        return not (self.instructions or self.awaited_as)

    def __len__(self) -> int:
        return len(self.events)


class InboxUnavailable(RecallwatchError):
    """The shipment may or may not have been stored. Sending it again does no harm."""


class Inbox(Protocol):
    def put(self, shipment: Shipment, *, wants_fates: bool) -> Future[Ints] | None:
        """Returns once the shipment is durable. Any thread may call it, but one at a time for a stream.

        The result gives each event's place in FATES, or is cancelled. A cluster gives one only if it is
        wanted, and not in the events' order, so a shipment that wants it must be of one request alone.
        """


def tell_fates(result: Future[Ints], fates: Ints) -> None:
    with suppress(InvalidStateError):  # Its sender has stopped waiting.
        result.set_result(fates)


def pack_shipment(shipment: Shipment) -> bytes:
    return pack([shipment.stream, lean(shipment.events), shipment.unjoined, shipment.instructions])


def unpack_shipment(packed: bytes) -> Shipment:
    stream, events, unjoined, instructions = unpack(packed)
    stream = msgspec.convert(stream, StreamId)
    return Shipment(
        stream,
        events_of(stream.name, events),
        msgspec.convert(unjoined, Feed),
        msgspec.convert(instructions, Instructions),
    )
