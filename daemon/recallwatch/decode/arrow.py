"""Between Arrow, numpy and lists, by routes on which Arrow does not import pandas."""

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from recallwatch.batches.arrays import Bools, Ints

Array: TypeAlias = Any  # pyarrow ships no types


def is_text(array: Array) -> bool:
    return bool(array.type in (pa.string(), pa.large_string()))


def as_numpy(array: Array, dtype: type[np.generic]) -> NDArray[Any]:
    """A view of a fixed-width array. What stands in the place of a null is arbitrary."""
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def as_mask(booleans: Array) -> Bools:
    return as_numpy(booleans.cast(pa.uint8()), np.bool_)


def take(array: Array, rows: Ints) -> Array:
    indices = pa.py_buffer(np.ascontiguousarray(rows, np.int64))
    return array.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, indices]))


def simplified(array: Array) -> Array:
    """The same values in the few types that the converters know."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return simplified(array.dictionary_decode())
    if pa.types.is_string_view(kind) or pa.types.is_decimal(kind) or pa.types.is_time(kind):
        return array.cast(pa.large_string())
    if pa.types.is_float16(kind):
        return array.cast(pa.float64())
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return array.cast(pa.timestamp("ms"), safe=False)
    return array


def as_list(array: Array) -> list[Any]:
    if pa.types.is_timestamp(array.type):
        array = array.cast(pa.string())
    values: list[Any] = array.to_pylist(maps_as_pydicts="lossy" if array.type.num_fields else None)
    return values
