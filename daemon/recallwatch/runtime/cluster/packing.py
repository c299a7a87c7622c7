"""Columns as bytes, for a cluster's shuffle."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from recallwatch.store.join.run import ValueRange

_TYPE_BYTES = 3  # as in "<i8"
_LOW_BYTES = 8
_PLAIN, _FROM_LOW = 0, 1


def _from_array(array: NDArray[Any]) -> msgspec.msgpack.Ext:
    """Times lie close together, and go as their distance from the least."""
    if array.dtype != np.int64 or not len(array):
        return msgspec.msgpack.Ext(_PLAIN, _typed(array))
    span = ValueRange(int(array.min()), int(array.max()))
    return msgspec.msgpack.Ext(
        _FROM_LOW, span.low.to_bytes(_LOW_BYTES, signed=True) + _typed(span.narrow(array))
    )


def _typed(array: NDArray[Any]) -> bytes:
    return array.dtype.str.encode() + np.ascontiguousarray(array).data


def _to_array(code: int, data: memoryview) -> NDArray[Any]:
    start = _LOW_BYTES if code == _FROM_LOW else 0
    array = np.frombuffer(data, bytes(data[start : start + _TYPE_BYTES]).decode(), offset=start + _TYPE_BYTES)
    return np.add(array, int.from_bytes(data[:start], signed=True), dtype=np.int64) if start else array.copy()


def pack(value: object) -> bytes:
    """Dataclasses become maps."""
    return msgspec.msgpack.encode(value, enc_hook=_from_array)


def unpack(data: bytes) -> Any:
    return msgspec.msgpack.decode(data, ext_hook=_to_array)
