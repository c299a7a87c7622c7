"""What a shipment does to a monitor. A single daemon and a cluster's shards both go through here."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from recallwatch.model.arrays import Ints
from recallwatch.model.completeness import Completeness, Promise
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
        events = _with_late_arrivals(events, feed.completeness, instructions.promise, engine.now)
    fates = engine.add(stream, Decoded(events))  # type: ignore[arg-type, type-var]
    if instructions.promise and not engine.monitor.streams[stream].topic:
        feed.note_promise(instructions.promise)
    return fates


def _with_late_arrivals(labels: Labels, before: Completeness, promise: Promise | None, now: int) -> Labels:
    """A new label with a date that the feed had delivered through became known only with this batch."""
    last = before.promises[-1]
    # Without a promise of its own, the batch is taken to be as far behind as the last one.
    reach = max(promise.through if promise else now - (last.made_at - last.through), last.through)
    return replace(labels, arrival=np.where(labels.arrival <= last.through, reach, labels.arrival))
