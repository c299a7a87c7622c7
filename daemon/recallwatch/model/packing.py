"""Columns as bytes, for a cluster's shuffle and for events that are sent."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from recallwatch.model.events import Labels, Names, Predictions, Tags
from recallwatch.model.feeds import PREDICTIONS

_TYPE_BYTES = 3  # as in "<i8"
_LOW_BYTES = 8
_PLAIN, _FROM_LOW = 0, 1


def _from_array(array: NDArray[Any]) -> msgspec.msgpack.Ext:
    """Times lie close together, and go as their distance from the least."""
    if array.dtype != np.int64 or not len(array):
        return msgspec.msgpack.Ext(_PLAIN, _typed(array))
    low = int(array.min())
    distances = (array - low).astype(np.min_scalar_type(int(array.max()) - low))
    return msgspec.msgpack.Ext(_FROM_LOW, low.to_bytes(_LOW_BYTES, signed=True) + _typed(distances))


def _typed(array: NDArray[Any]) -> bytes:
    return array.dtype.str.encode() + np.ascontiguousarray(array).data


def _to_array(code: int, data: memoryview) -> NDArray[Any]:
    start = _LOW_BYTES if code == _FROM_LOW else 0
    array = np.frombuffer(data, bytes(data[start : start + _TYPE_BYTES]).decode(), offset=start + _TYPE_BYTES)
    return array.astype(np.int64) + int.from_bytes(data[:start], signed=True) if start else array.copy()


def pack(value: object) -> bytes:
    """Dataclasses become maps."""
    return msgspec.msgpack.encode(value, enc_hook=_from_array)


def unpack(data: bytes) -> Any:
    return msgspec.msgpack.decode(data, ext_hook=_to_array)


def events_of(stream: str, unpacked: dict[str, Any]) -> Predictions | Labels:
    columns = {name: _column(column) for name, column in unpacked.items()}
    return (Predictions if stream == PREDICTIONS else Labels)(**columns)


def _column(packed: Any) -> Any:
    if not isinstance(packed, dict):
        return packed
    if isinstance(packed.get("codes"), np.ndarray):
        return Names(**packed)
    if isinstance(packed.get("lengths"), np.ndarray):
        return Tags(packed["lengths"], Names(**packed["names"]))
    return {field: Names(**names) for field, names in packed.items()}


def lean(column: Any) -> Any:
    """Without the names that no row uses, and with codes no wider than they need be."""
    if isinstance(column, Names):
        if len(column.values) > 256:
            used, codes = np.unique(column.codes, return_inverse=True)
            column = Names(codes, [column.values[code] for code in used.tolist()])
        return Names(column.codes.astype(np.min_scalar_type(len(column.values))), column.values)
    if isinstance(column, Predictions | Labels | Tags | dict):
        return {
            name: lean(part) for name, part in (column if isinstance(column, dict) else vars(column)).items()
        }
    return column
