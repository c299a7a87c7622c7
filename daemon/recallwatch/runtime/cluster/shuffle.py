"""Decoded events on their way to the shard of their id, and the watermarks of those who read them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TypeAlias

import msgspec
import numpy as np

from recallwatch.model.arrays import Ints, Keys
from recallwatch.model.combining import combine_events
from recallwatch.model.events import Labels, Predictions
from recallwatch.model.packing import events_of, lean, pack, unpack
from recallwatch.model.repairs import Coverage
from recallwatch.runtime.cluster.topics import LARGEST_MESSAGE
from recallwatch.runtime.pipeline import earliest
from recallwatch.runtime.state.saved import SavedMonitor
from recallwatch.sources.inbox.shipment import Instructions, Shipment
from recallwatch.sources.source import StreamId

Watermarks: TypeAlias = dict[str, dict[str, int | None]]  # by monitor and stream
Coverages: TypeAlias = list[tuple[StreamId, Coverage]]  # of the topics that a shard has read again
EventBatch: TypeAlias = Predictions | Labels

_MOST_EVENTS_IN_A_MESSAGE = 15_000


def shard_of(keys: Keys, shards: int) -> Ints:
    # These bits are the ones that a store's filter does not use.
    return ((keys >> 24 & 0xFFFF).astype(np.uint32) % shards).astype(np.uint8)


def pack_shipments(
    stream: StreamId, shipments: Sequence[Shipment], shards: int
) -> Iterator[tuple[int, bytes]]:
    """Messages for each shard, in order. Every shard gets a shipment's instructions: a replacement before its
    events, and a promise after them."""
    for is_plain, run in groupby(shipments, lambda shipment: shipment.is_plain):
        if is_plain:
            yield from pack_events(stream, [shipment.events for shipment in run], shards)
            continue
        for shipment in run:
            asked, awaited_as = shipment.instructions, shipment.awaited_as
            if asked.replacement:
                yield from _to_every_shard(shipment, Instructions(replacement=asked.replacement), shards)
            with_events = Instructions(keeps_arrivals=asked.keeps_arrivals)
            yield from pack_events(
                stream, [shipment.events], shards, awaited_as=awaited_as, instructions=with_events
            )
            if asked.promise:
                yield from _to_every_shard(shipment, Instructions(asked.promise), shards)


def _to_every_shard(
    shipment: Shipment, instructions: Instructions, shards: int
) -> Iterator[tuple[int, bytes]]:
    nothing = lean(shipment.events.take(np.arange(0)))
    awaited_as = shipment.awaited_as if instructions.replacement else None
    packed = pack(
        {"stream": shipment.stream, "events": nothing, "instructions": instructions, "awaited_as": awaited_as}
    )
    return ((shard, packed) for shard in range(shards))


def pack_events(
    stream: StreamId, batches: Sequence[EventBatch], shards: int, **further: object
) -> Iterator[tuple[int, bytes]]:
    """Messages for each shard. Each stands alone, since those of several writers interleave."""
    events = combine_events(batches)  # type: ignore[type-var]
    owners = shard_of(events.key, shards)
    order = np.argsort(owners, kind="stable")
    for shard, rows in enumerate(np.split(order, np.cumsum(np.bincount(owners, minlength=shards))[:-1])):
        parts = np.array_split(rows, len(rows) // _MOST_EVENTS_IN_A_MESSAGE + 1)[::-1] if len(rows) else []
        while parts:
            part = parts.pop()
            packed = pack({"stream": stream, "events": lean(events.take(part)), **further})
            if len(packed) <= LARGEST_MESSAGE or len(part) == 1:
                yield shard, packed
            else:
                parts += np.array_split(part, 2)[::-1]


def watermarks_of(monitors: dict[str, SavedMonitor]) -> Watermarks:
    return {
        name: {stream: saved.watermark(stream) for stream in saved.progress}
        for name, saved in monitors.items()
    }


def slowest_watermark(heard: dict[int, Watermarks], shards: int, monitor: str, stream: str) -> int | None:
    """A shard has all of a stream up to the watermark of the slowest shard that reads it."""
    return earliest([heard.get(reader, {}).get(monitor, {}).get(stream) for reader in range(shards)])


class ReaderNews(msgspec.Struct):
    """What a shard tells every shard. All that it has read up to these times lies before this message."""

    shard: int
    marks: Watermarks
    coverages: Coverages = []
    # A heartbeat has no id, but every shard needs it before it can forget.
    heartbeats: list[tuple[StreamId, int]] = []

    def packed(self) -> bytes:
        return pack(msgspec.structs.asdict(self))


def unpack_all(values: Sequence[bytes | None]) -> tuple[dict[StreamId, list[Shipment]], list[ReaderNews]]:
    """Each stream's messages in their order, and each reading shard's latest news."""
    parts: dict[StreamId, list[Shipment]] = defaultdict(list)
    news: dict[int, ReaderNews] = {}
    for message in map(unpack, filter(None, values)):
        if "marks" in message:
            news[message["shard"]] = msgspec.convert(message, ReaderNews)
        else:
            stream = StreamId(*message["stream"])
            part = Shipment(
                stream,
                events_of(stream.name, message["events"]),
                instructions=msgspec.convert(message.get("instructions", {}), Instructions),
                awaited_as=message.get("awaited_as"),
            )
            parts[stream].append(part)
    return parts, list(news.values())
