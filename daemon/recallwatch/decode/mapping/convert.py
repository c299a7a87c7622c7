"""Whole columns into ids, numbers, times and names.

`scalars` says what a value means. The short cuts here give the same result, or give up.
"""

import struct
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recallwatch.decode.columns import Column, Values, as_objects, map_with_fallback, packed_texts, text_array
from recallwatch.decode.scalars import calendar_time_of, id_of, number_of
from recallwatch.model import arrow
from recallwatch.model.arrays import Bools, Floats, Ints, Keys
from recallwatch.model.events import Names, id_keys

_NO_ID = id_keys([b""])[0]
_EPOCH_UNIT_BOUNDS = np.array([1e11, 1e14, 1e17])  # each is 1973 in the finer unit, and 5138 in the coarser
_MILLISECONDS_IN_UNIT = np.array([1e3, 1, 1e-3, 1e-6])
_RETRY_ROWS = 256
_IDS_AT_ONCE = 2048  # few enough for their objects to stay in the processor's cache
_FEW_ROWS = 24  # Arrow's fixed cost for a call is more than these take one by one


def ids(parts: Sequence[Column]) -> tuple[Keys, Bools]:
    """Each row's key, and whether it lacks an id."""
    key = parts[0].converted(_id_keys)
    lacking = key == _NO_ID
    for part in parts[1:]:
        further = part.converted(_id_keys)
        lacking |= further == _NO_ID
        key = id_keys(np.column_stack([key, further]).astype("<u8").view("V16").ravel().tolist())
    return key, lacking


def id_texts(parts: Sequence[Column]) -> list[str]:
    """The ids as a reader is shown them."""
    spelt = [Column(_spelt_ids(part.values), part.codes).objects() for part in parts]
    return [b":".join(own).decode("utf-8", "replace") for own in zip(*spelt, strict=True)]


def _id_keys(values: Values) -> Keys:
    starts = range(0, len(values) or 1, _IDS_AT_ONCE)
    return np.concatenate([id_keys(_spelt_ids(values[at : at + _IDS_AT_ONCE])) for at in starts])


def _spelt_ids(values: Values) -> list[bytes]:
    if not isinstance(values, list) and len(values):
        array = values.cast(pa.string()) if pa.types.is_integer(values.type) else values
        is_plain = arrow.is_text(array) and not array.null_count
        if is_plain and not _may_end_in_fraction(arrow.text_bytes(array).decode("latin-1")):
            return arrow.encoded_texts(array)
    objects = as_objects(values)
    if objects and type(objects[0]) is int and set(map(type, objects)) == {int}:
        return msgspec.json.encode(objects)[1:-1].split(b",")
    try:
        if not _may_end_in_fraction("".join(objects)):
            return list(map(str.encode, objects))
    except (TypeError, UnicodeEncodeError):
        pass
    spelt = map_with_fallback(str.encode, lambda row: id_of(objects[row]), objects)
    if _may_end_in_fraction(b"".join(spelt).decode("latin-1")):
        spelt = [id_of(one) if text[-1:] == b"0" else text for one, text in zip(objects, spelt, strict=True)]
    return spelt


def _may_end_in_fraction(joined: str) -> bool:
    return "." in joined and ".0" in joined  # a search for one character is much the quicker


def numbers(values: Values) -> Floats:
    """NaN where there is none, and infinity where it is unreadable or not finite."""
    if isinstance(values, list):
        if (found := _plain_numbers(values)) is not None:
            return found
        try:
            found = np.fromiter(values, np.float64, len(values))
        except (TypeError, ValueError, OverflowError):
            pass
        else:
            # To numpy, a boolean is 0 or 1 and a null is NaN.
            doubtful = np.flatnonzero((found == 0) | (found == 1) | ~np.isfinite(found))
            found[doubtful] = _one_by_one(Column(values).take(doubtful).values)
            return found
    elif arrow.is_text(values) or pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        try:
            cast = arrow.as_numpy(values.cast(pa.float64(), safe=False), np.float64)
            return _without_nulls(values, np.where(np.isfinite(cast), cast, np.inf))
        except pa.ArrowInvalid:
            pass
    return _one_by_one(as_objects(values))


def _plain_numbers(values: list[Any]) -> Floats | None:
    """None unless all are finite numbers, which is the usual case and takes half the time."""
    try:
        found = np.frombuffer(struct.pack(f"{len(values)}d", *values)).copy()
    except (struct.error, OverflowError, ValueError):
        return None
    has_booleans = ((found == 0) | (found == 1)).any() and bool in set(map(type, values))
    return None if has_booleans or not np.isfinite(found).all() else found


def _one_by_one(objects: list[Any]) -> Floats:
    return np.array([v if type(v) is float and v - v == 0 else number_of(v) for v in objects], np.float64)


def _without_nulls(array: arrow.Array, found: Floats) -> Floats:
    return np.where(arrow.as_mask(array.is_null()), np.nan, found) if array.null_count else found


def times(values: Values) -> Floats:
    """Whole milliseconds. NaN where there is none, and infinity where it is unreadable."""
    if not isinstance(values, list) and pa.types.is_timestamp(values.type):
        return _without_nulls(values, arrow.as_numpy(values, np.int64).astype(float))
    if len(values) > _FEW_ROWS and _looks_like_iso(as_objects(values[:1])[0]):
        if (found := _uniform_iso_times(values)) is not None:
            return found
        if len(values) > _RETRY_ROWS:
            starts = range(0, len(values), _RETRY_ROWS)
            return np.concatenate([times(values[start : start + _RETRY_ROWS]) for start in starts])
    elif len(values) > _RETRY_ROWS and _looks_like_iso(as_objects(values[-1:])[0]):
        return np.concatenate([times(values[: len(values) // 2]), times(values[len(values) // 2 :])])
    return _mixed_times(values)


def _looks_like_iso(value: object) -> bool:
    return type(value) is str and value[4:5] == "-"


def _uniform_iso_times(values: Values) -> Floats | None:
    if not isinstance(values, list):
        array = values
    elif packed := packed_texts(values):
        array = text_array(packed, len(values))
    else:
        return None
    # Nanoseconds overflow silently in other centuries.
    if not pc.all(pc.starts_with(array, "20")).as_py():
        return None
    clock = array[0].as_py()[10:]
    zone = "UTC" if any(sign in clock for sign in "Z+-") else None
    try:
        nanoseconds = arrow.as_numpy(array.cast(pa.timestamp("ns", zone)), np.int64)
    except pa.ArrowInvalid:
        return None
    return _without_nulls(array, (nanoseconds // 1_000_000).astype(float))


def _mixed_times(values: Values) -> Floats:
    if not len(values) or not _looks_like_iso(as_objects(values[:1])[0]):
        epoch = numbers(values)
    else:
        epoch = np.array([np.inf if _looks_like_iso(v) else number_of(v) for v in as_objects(values)])
    scale = _MILLISECONDS_IN_UNIT[np.searchsorted(_EPOCH_UNIT_BOUNDS, epoch, "right")]
    # As a float, a time on a millisecond can lie just below it.
    found: Floats = np.floor(np.maximum(epoch, -1) * scale + 0.0006)
    found[epoch < 0] = -1
    found[epoch == 0] = np.nan  # how Protobuf and many programs say "not set"
    if len(rows := np.flatnonzero(np.isinf(epoch))):
        found[rows] = list(map(calendar_time_of, Column(values).take(rows).objects()))
    return found


def names(codes: Ints, spellings: list[str]) -> Names:
    """Values that are spelt alike, such as 7 and "7", get one code."""
    merged = {spelling: code for code, spelling in enumerate(dict.fromkeys(spellings))}
    if len(merged) < len(spellings):
        codes = np.array([merged[spelling] for spelling in spellings], np.int32).take(codes)
    return Names(codes, list(merged))
