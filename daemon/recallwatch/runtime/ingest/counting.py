"""What a shipment does to a monitor. A single daemon and a cluster's shards both go through here."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.model.arrays import Ints
from recallwatch.model.completeness import Completeness, Promise
from recallwatch.model.events import Decoded, E, Labels
from recallwatch.model.repairs import SENT
from recallwatch.sources.inbox.shipment import TAKEN_BACK, Shipment
from recallwatch.sources.source import StreamId
from recallwatch.store.engine import Engine
from recallwatch.store.repair.replacing import take_back_range

_EVENTS_AT_ONCE = 500_000  # which bounds the memory that a large replacement takes


def shipment_decoders(streams: Iterable[StreamId]) -> dict[StreamId, Callable[[Shipment, int], Decoded[Any]]]:
    """For a pipeline. A shipment was decoded before it was stored, so its stream never waits."""
    return dict.fromkeys(streams, lambda shipment, _: Decoded(shipment.events))


def count_shipment(engine: Engine, shipment: Shipment) -> Ints:
    """Gives each event's place in FATES, and after those TAKEN_BACK for each that it has replaced."""
    stream, instructions = shipment.stream.name, shipment.instructions
    feed = engine.counts.feeds[stream]
    taken = 0
    if instructions.replacement:
        taken = take_back_range(engine.records_of(stream), instructions.replacement, engine.now)
    feed.absorb(shipment.unjoined)
    events = shipment.events
    if feed.completeness and isinstance(events, Labels) and not instructions.keeps_arrivals:
        events = _with_late_arrivals(events, feed.completeness, instructions.promise, engine.now)
    parts = [events]
    if len(events) > _EVENTS_AT_ONCE:
        parts = list(
            map(events.take, np.array_split(np.arange(len(events)), len(events) // _EVENTS_AT_ONCE + 1))
        )
    fates = [engine.add(stream, Decoded(part)) for part in parts]  # type: ignore[arg-type, type-var]
    if instructions.promise and not engine.monitor.streams[stream].topic:
        feed.note_promise(instructions.promise)
    return np.concatenate([*fates, np.full(taken, TAKEN_BACK, np.int8)])


def as_sent(events: E, monitor: Monitor, stream: str) -> E:
    """Marked, where reading the stream's topic again would otherwise take them for messages that are gone."""
    has_topic = bool(monitor.streams[stream].topic)
    return replace(events, reading=np.full(len(events), SENT, np.int8) if has_topic else None)


def _with_late_arrivals(labels: Labels, before: Completeness, promise: Promise | None, now: int) -> Labels:
    """A new label with a date that the feed had delivered through became known only with this batch."""
    last = before.promises[-1]
    # Without a promise of its own, the batch is taken to be as far behind as the last one.
    reach = max(promise.through if promise else now - (last.made_at - last.through), last.through)
    return replace(labels, arrival=np.where(labels.arrival <= last.through, reach, labels.arrival))
