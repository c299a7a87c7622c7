"""Checks a shipment that its sender has decoded. Once it is stored, it has to be countable at every start."""

from typing import Any, get_args, get_type_hints

import msgspec
import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.decode.fates import REJECTION_REASONS
from recallwatch.model.arrays import Bools, Floats, Ints, Keys
from recallwatch.model.events import (
    LARGEST_AMOUNT,
    NO_TIME,
    POSITIVE,
    SMALLEST_SAMPLE_RATE,
    WITHDRAWN,
    Names,
    Tags,
)
from recallwatch.model.feeds import Feed
from recallwatch.model.losses import FINGERPRINT
from recallwatch.model.repairs import Repairs
from recallwatch.runtime.ingest.protocol import MOST_LINES, Refusal
from recallwatch.sources.inbox.shipment import Shipment, unpack_shipment
from recallwatch.sources.source import StreamId

_YEAR_10000 = 253_402_300_800_000
_DTYPES: dict[Any, tuple[type, ...]] = {
    Keys: (np.uint64,),
    Ints: (np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32),
    Floats: (np.float64,),
    Bools: (np.bool_,),
}
_RANGES = {
    "time": (NO_TIME + 1, _YEAR_10000),
    "arrival": (NO_TIME, _YEAR_10000),
    "ahead": (0, _YEAR_10000),
    "value": (WITHDRAWN, POSITIVE),
    "sample_rate": (SMALLEST_SAMPLE_RATE, 1),
    "holdout_rate": (0, 1),
    "amount": (-LARGEST_AMOUNT, LARGEST_AMOUNT),
    "score": (np.finfo(np.float64).min, np.finfo(np.float64).max),
}


def checked_shipment(body: bytes, stream: StreamId, monitor: Monitor, most_events: int) -> Shipment:
    try:
        shipment = unpack_shipment(body)
        is_sound = shipment.stream == stream and len(shipment) <= most_events and _is_sound(shipment, monitor)
    except (msgspec.MsgspecError, ValueError, TypeError, AttributeError, LookupError, OverflowError):
        is_sound = False
    if not is_sound:
        raise Refusal(400, "the body is not a shipment as `recallwatch send` writes it. Post JSON Lines")
    return shipment


def _is_sound(shipment: Shipment, monitor: Monitor) -> bool:
    events, kinds = shipment.events, get_type_hints(type(shipment.events))
    numbers = ((getattr(events, name, None), *limits) for name, limits in _RANGES.items())
    return (
        all(_has_shape(column, kinds[name], len(events)) for name, column in vars(events).items())
        and not any(((one < low) | (one > high)).any() for one, low, high in numbers if one is not None)
        and (events.classes is None) == (monitor.task == "binary")
        and _tells_only_of_unjoined_rows(shipment.unjoined)
        and not shipment.instructions  # They come in the query, where the token is checked for them.
    )


def _has_shape(column: Any, kind: Any, length: int) -> bool:
    if kind in _DTYPES:
        return isinstance(column, np.ndarray) and column.dtype in _DTYPES[kind] and len(column) == length
    if kind is Names:
        return (
            _has_shape(column.codes, Ints, length)
            and len(set(msgspec.convert(column.values, list[str]))) == len(column.values)
            and not ((column.codes < 0) | (column.codes >= len(column.values))).any()
        )
    if kind is Tags:
        lengths = column.lengths
        is_whole = _has_shape(lengths, Ints, length) and not ((lengths < 0) | (lengths > MOST_LINES)).any()
        return is_whole and _has_shape(column.names, Names, int(lengths.sum()))
    if type(None) in get_args(kind):
        return column is None or _has_shape(column, get_args(kind)[0], length)
    return all(isinstance(field, str) and _has_shape(one, Names, length) for field, one in column.items())


def _tells_only_of_unjoined_rows(feed: Feed) -> bool:
    size = FINGERPRINT.itemsize
    counts = [*feed.fates.values(), *feed.rejected.values(), *(loss.labels for loss in feed.losses)]
    return (
        all(0 <= count < 1 << 40 for count in counts)
        and all(len(one.fingerprints) in range(0, size * one.labels + 1, size) for one in feed.losses)
        and feed.rejected.keys() <= set(REJECTION_REASONS)
        and sum(feed.fates.values()) == feed.fates["filtered"] + feed.fates["rejected"]
        and not (feed.skipped or feed.completeness or feed.first_time or feed.last_time)
        and feed.repairs == Repairs()
    )
