"""A file as the bodies of requests. They wait on disk, so that a file that is refused sends nothing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from recallwatch.errors import UsageError
from recallwatch.model.combining import combine_events
from recallwatch.model.feeds import Feed
from recallwatch.present.words import counted
from recallwatch.runtime.files.history import History
from recallwatch.runtime.files.loaded import EventTimes
from recallwatch.runtime.ingest.protocol import (
    LARGEST_BODY,
    LARGEST_REPLACEMENT,
    MOST_LINES,
    MOST_REPLACING_EVENTS,
)
from recallwatch.sources.files.scratch import spooled
from recallwatch.sources.inbox.shipment import Shipment, pack_shipment
from recallwatch.store.engine import unjoined_fates

_TOO_LARGE = (
    f"a replacement may have {MOST_REPLACING_EVENTS:,} rows, and {LARGEST_REPLACEMENT >> 20} MiB once they "
    "are decoded. Nothing was replaced. Split the range, and send each part with its own rows"
)


@dataclass
class Packed:
    bodies: list[Path] = field(default_factory=list)
    span: EventTimes = field(default_factory=EventTimes)


def pack_file(history: History, now: int, scratch: Path, progress: Callable[[float], None]) -> Packed:
    packed = Packed()
    for delivery in history.read(progress):
        if decoded := delivery.decoded:
            packed.span.add(decoded.events.time)
            shipment = Shipment(delivery.stream, decoded.events, unjoined_fates(decoded, now))
            packed.bodies += [spooled([body], scratch) for body in _bodies(shipment)]
    return packed


def pack_replacement(history: History, now: int, scratch: Path, progress: Callable[[float], None]) -> Packed:
    """All of the file as one body. Right events must not be taken back for rows that cannot be read."""
    packed, unjoined, rows = Packed(), Feed(), 0
    parts: list[Any] = []
    for delivery in history.read(progress):
        if decoded := delivery.decoded:
            packed.span.add(decoded.events.time)
            unjoined.absorb(unjoined_fates(decoded, now))
            parts.append(decoded.events)
            if (rows := rows + len(decoded.events)) > MOST_REPLACING_EVENTS:
                raise UsageError(_TOO_LARGE)
    if rejected := unjoined.fates["rejected"]:
        cause = f"nothing was replaced, since {counted(rejected, 'row')} cannot be read. Mend or remove them."
        raise UsageError("\n".join([cause, *history.findings.notes]))
    if parts:
        body = pack_shipment(Shipment(delivery.stream, combine_events(parts), unjoined))
        if len(body) > LARGEST_REPLACEMENT:
            raise UsageError(_TOO_LARGE)
        packed.bodies.append(spooled([body], scratch))
    return packed


def _bodies(shipment: Shipment) -> Iterator[bytes]:
    """A shipment is halved until the daemon's limits hold."""
    body = pack_shipment(shipment)
    if len(shipment) == 1 or (len(shipment) <= MOST_LINES and len(body) <= LARGEST_BODY):
        yield body
        return
    first, second = (shipment.events.take(rows) for rows in np.array_split(np.arange(len(shipment)), 2))
    yield from _bodies(replace(shipment, events=first))
    yield from _bodies(replace(shipment, events=second, unjoined=Feed()))
