"""A file as the bodies of requests. They wait on disk, so that a file that is refused sends nothing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from recallwatch.model.feeds import Feed
from recallwatch.runtime.files.history import History
from recallwatch.runtime.files.loaded import Span
from recallwatch.runtime.ingest.protocol import LARGEST_BODY, MOST_LINES
from recallwatch.sources.files.scratch import spooled
from recallwatch.sources.inbox.shipment import Shipment, pack_shipment
from recallwatch.store.engine import unjoined_fates


@dataclass
class Packed:
    bodies: list[Path] = field(default_factory=list)
    span: Span = field(default_factory=Span)


def pack_file(history: History, now: int, scratch: Path, progress: Callable[[float], None]) -> Packed:
    packed = Packed()
    for delivery in history.read(progress):
        if decoded := delivery.decoded:
            packed.span.add(decoded.events.time)
            shipment = Shipment(delivery.stream, decoded.events, unjoined_fates(decoded, now))
            packed.bodies += [spooled([body], scratch) for body in _bodies(shipment)]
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
