"""What a shipment does to a monitor. A single daemon and a cluster's shards both go through here."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from recallwatch.model.arrays import Ints
from recallwatch.model.events import Decoded, Labels
from recallwatch.sources.inbox.shipment import Shipment
from recallwatch.sources.source import StreamId
from recallwatch.store.engine import Engine


def shipment_decoders(streams: Iterable[StreamId]) -> dict[StreamId, Callable[[Shipment, int], Decoded[Any]]]:
    """For a pipeline. A shipment was decoded before it was stored, so its stream never waits."""
    return dict.fromkeys(streams, lambda shipment, _: Decoded(shipment.events))


def count_shipment(engine: Engine, shipment: Shipment) -> Ints:
    """Gives each event's place in FATES."""
    stream, instructions = shipment.stream.name, shipment.instructions
    feed = engine.counts.feeds[stream]
    feed.absorb(shipment.unjoined)
    events = shipment.events
    if feed.completeness and isinstance(events, Labels):
        # Whatever its date, a new label was not known by the time that the feed was complete through.
        events = replace(events, arrival=np.maximum(events.arrival, feed.completeness.through + 1))
    fates = engine.add(stream, Decoded(events))  # type: ignore[arg-type, type-var]
    if instructions.promise and not engine.monitor.streams[stream].topic:
        feed.note_promise(instructions.promise)
    return fates
