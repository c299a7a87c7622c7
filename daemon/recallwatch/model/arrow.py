"""Between Arrow, numpy and lists, by routes on which Arrow does not import pandas."""

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from recallwatch.model.arrays import Bools, Ints

Array: TypeAlias = Any  # pyarrow ships no types


def is_text(array: Array) -> bool:
    return bool(array.type in (pa.string(), pa.large_string()))


def are_all_filled(texts: Array) -> bool:
    return not texts.null_count and bool(np.diff(_text_offsets(texts)).all())


def text_bytes(texts: Array) -> bytes:
    """All the texts, end to end."""
    offsets = _text_offsets(texts)
    joined: bytes = texts.buffers()[2][offsets[0] : offsets[-1]].to_pybytes()
    return joined


def encoded_texts(texts: Array) -> list[bytes]:
    """Each text as UTF-8. There must be some, and no null."""
    offsets = _text_offsets(texts)
    lengths = np.diff(offsets)
    if lengths[0] and (lengths == lengths[0]).all():  # numpy makes objects faster than Arrow does
        same: list[bytes] = np.frombuffer(
            texts.buffers()[2], f"V{lengths[0]}", len(texts), offsets[0]
        ).tolist()
        return same
    encoded: list[bytes] = texts.view(
        pa.binary() if texts.type == pa.string() else pa.large_binary()
    ).to_pylist()
    return encoded


def _text_offsets(texts: Array) -> Ints:
    width = np.int64 if texts.type == pa.large_string() else np.int32
    offsets: NDArray[Any] = np.frombuffer(texts.buffers()[1], width, texts.offset + len(texts) + 1)
    return offsets[texts.offset :]


def as_numpy(array: Array, dtype: type[np.generic]) -> NDArray[Any]:
    """A view of a fixed-width array. What stands in the place of a null is arbitrary."""
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def as_mask(booleans: Array) -> Bools:
    return as_numpy(booleans.cast(pa.uint8()), np.bool_)


def in_one_piece(column: Any) -> Array:
    """Arrow would copy even a column that is in one piece already."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def from_integers(integers: Ints) -> Array:
    buffer = pa.py_buffer(np.ascontiguousarray(integers, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(integers), [None, buffer])


def from_floats(floats: ArrayLike) -> Array:
    held = np.ascontiguousarray(floats, np.float64)
    return pa.Array.from_buffers(pa.float64(), len(held), [None, pa.py_buffer(held)])


def take(array: Array, rows: Ints) -> Array:
    return array.take(from_integers(rows))


def simplified(array: Array) -> Array:
    """The same values in the few types that the converters know."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return simplified(array.dictionary).take(array.indices)
    if pa.types.is_string_view(kind) or pa.types.is_decimal(kind) or pa.types.is_time(kind):
        return array.cast(pa.large_string())
    if pa.types.is_float32(kind):
        return _as_printed(array)
    if pa.types.is_float16(kind):
        return array.cast(pa.float64())
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return array.cast(pa.timestamp("ms"), safe=False)
    return array


def as_list(array: Array) -> list[Any]:
    if pa.types.is_timestamp(array.type):
        array = array.cast(pa.string())
    elif array.type.num_fields:
        array = _as_printed(array)
    # Asking for dicts makes Arrow several times slower, even where there is no map.
    values: list[Any] = array.to_pylist(maps_as_pydicts="lossy" if "map<" in str(array.type) else None)
    return values


def printed_singles(singles: ArrayLike) -> list[float]:
    held = np.ascontiguousarray(singles, np.float32)
    array = pa.Array.from_buffers(pa.float32(), len(held), [None, pa.py_buffer(held)])
    printed: list[float] = as_numpy(_as_printed(array), np.float64).tolist()
    return printed


def _as_printed(column: Any) -> Any:
    """Widened bit by bit, a single-precision 0.7 is 0.69999999, and misses a threshold of 0.7."""
    if (printed := _with_singles_as(pa.string(), column.type)) == column.type:
        return column
    return column.cast(printed).cast(_with_singles_as(pa.float64(), column.type))


def _with_singles_as(other: Any, kind: Any) -> Any:
    def inner(field: Any) -> Any:
        return field.with_type(_with_singles_as(other, field.type))

    if pa.types.is_struct(kind):
        return pa.struct(map(inner, kind))
    if pa.types.is_map(kind):
        return pa.map_(kind.key_field, inner(kind.item_field))
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(inner(kind.value_field), getattr(kind, "list_size", -1))
    if pa.types.is_large_list(kind):
        return pa.large_list(inner(kind.value_field))
    return other if pa.types.is_float32(kind) else kind
