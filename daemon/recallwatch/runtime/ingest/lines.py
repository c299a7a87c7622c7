"""The JSON Lines of several requests as one shipment, and each request's share of it."""

from codecs import BOM_UTF8
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import msgspec
import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.decode.decoder import Decoder, stream_decoder
from recallwatch.model.arrays import Ints
from recallwatch.model.combining import combine_decoded
from recallwatch.model.events import Decoded, Rejection
from recallwatch.model.feeds import ACCEPTED, CROWDED_ID, DUPLICATE, EXPIRED, REJECTED
from recallwatch.runtime.ingest.protocol import MOST_LINES, Receipt, RejectedRows, too_large
from recallwatch.sources.files.chunks import Chunk
from recallwatch.sources.inbox.shipment import Shipment
from recallwatch.sources.source import StreamId
from recallwatch.store.engine import unjoined_fates
from recallwatch.store.join.scorings import MOST_RECORDS_FOR_AN_ID

_LINES_NAMED = 100  # for each cause of rejection
_LINES_AT_ONCE = 8192  # The parser holds the interpreter's lock, and the reading loop must get its turn.
_CROWDED = f"the id has {MOST_RECORDS_FOR_AN_ID} events already, so it is taken for a placeholder"


@dataclass(frozen=True)
class RequestPart:
    """One request's part of a shipment."""

    events: slice
    unjoined: Receipt  # of its rows that gave no event

    @classmethod
    def of_all(cls, shipment: Shipment) -> Self:
        fates = shipment.unjoined.fates
        return cls(slice(0, len(shipment)), Receipt(filtered=fates["filtered"], rejected=fates["rejected"]))


def count_fates(share: RequestPart, fates: Ints | None) -> Receipt:
    """`fates` are those of the whole shipment, where they are known."""
    receipt = msgspec.structs.replace(share.unjoined)
    if fates is None:
        receipt.queued = share.events.stop - share.events.start
        return receipt
    counts = np.bincount(fates[share.events], minlength=REJECTED + 1).tolist()
    receipt.accepted, receipt.duplicate, receipt.expired = (
        counts[ACCEPTED],
        counts[DUPLICATE],
        counts[EXPIRED],
    )
    if crowded := counts[REJECTED]:
        receipt.rejected += crowded
        receipt.rejections = [*receipt.rejections, RejectedRows(CROWDED_ID, _CROWDED, crowded)]
    return receipt


class LineDecoder:
    def __init__(self, stream: StreamId, monitor: Monitor) -> None:
        self._stream = stream
        self._decoder: Decoder[Any] = stream_decoder(monitor, stream.name)
        self._has_lists = bool(monitor.streams[stream.name].each)

    def decode(self, bodies: Sequence[bytes], arrival: int, now: int) -> tuple[Shipment, list[RequestPart]]:
        """A line with no time of its own is dated at `arrival`."""
        requests = [_numbered_lines(body) for body in bodies]
        # Where a line holds a list, only its own decoding tells how many of its events were filtered out.
        groups = [[one] for one in requests] if self._has_lists else [requests]
        parts: list[Decoded[Any]] = []
        shares: list[RequestPart] = []
        for group in groups:
            decoded, own = self._decode(group, arrival, now, shares[-1].events.stop if shares else 0)
            parts.append(decoded)
            shares += own
        whole = combine_decoded(dict(enumerate(parts)))
        return Shipment(self._stream, whole.events, unjoined_fates(whole, now)), shares

    def _decode(
        self, requests: list[dict[int, bytes]], arrival: int, now: int, events_before: int
    ) -> tuple[Decoded[Any], list[RequestPart]]:
        lines = [line for request in requests for line in request.values()]
        parts, origins = {}, []
        for start in range(0, len(lines) or 1, _LINES_AT_ONCE):
            some = lines[start : start + _LINES_AT_ONCE]
            chunk = Chunk(some, np.arange(len(some)), longest=max(map(len, some), default=0))
            rows = self._decoder.decode_chunk(chunk, now, timestamp=arrival)
            parts[start] = rows.decoded
            origins.append(rows.origin + start)
        decoded = combine_decoded(parts)
        edges = np.cumsum([0, *map(len, requests)])
        events = pairwise((np.concatenate(origins).searchsorted(edges) + events_before).tolist())
        faults = pairwise(np.searchsorted([one.row for one in decoded.rejections], edges).tolist())
        shares = []
        for request, start, (first, last), (low, high) in zip(
            requests, edges.tolist(), events, faults, strict=False
        ):
            filtered = decoded.filtered if self._has_lists else len(request) - (last - first) - (high - low)
            causes = _causes(decoded.rejections[low:high], request, start) if high > low else []
            unjoined = Receipt(filtered=filtered, rejected=high - low, rejections=causes)
            shares.append(RequestPart(slice(first, last), unjoined))
        return decoded, shares


def _numbered_lines(body: bytes) -> dict[int, bytes]:
    lines = body.removeprefix(BOM_UTF8).rstrip().split(b"\n", MOST_LINES)
    if len(lines) > MOST_LINES:
        raise too_large("the body has too many lines")
    return {number: line for number, line in enumerate(lines, 1) if line and not line.isspace()}


def _causes(rejections: Sequence[Rejection], request: dict[int, bytes], first_row: int) -> list[RejectedRows]:
    numbers = list(request)
    causes: dict[tuple[str, str], RejectedRows] = {}
    for one in rejections:
        if (kind := (one.reason, one.detail)) not in causes:
            causes[kind] = RejectedRows(one.reason, one.detail.replace("the message", "the line"), 0)
        causes[kind].count += 1
        if causes[kind].count <= _LINES_NAMED:
            causes[kind].lines.append(numbers[one.row - first_row])
    return list(causes.values())
