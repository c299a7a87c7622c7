"""One field's values for a whole batch, and the steps into them."""

import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from operator import itemgetter
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct, msgpack
from numpy.typing import NDArray

from recallwatch.config.expressions import Steps
from recallwatch.decode.scalars import MISSING
from recallwatch.model import arrow
from recallwatch.model.arrays import Bools, Floats, Ints

Values: TypeAlias = list[Any] | arrow.Array
T = TypeVar("T", bound=np.generic)
R = TypeVar("R")

_FEW_TEXTS = 500  # are numbered more quickly without Arrow
_FLOAT_MARK = b"\xcb"
_LIST_HEADERS = {
    **dict.fromkeys(range(0x90, 0xA0), 1),
    0xDC: 3,
    0xDD: 5,
}  # their lengths, by their first byte


@dataclass(frozen=True)
class Column:
    """Row `i` is `values[codes[i]]`, or `values[i]` without codes. A shared value is converted once."""

    values: Values
    codes: Ints | None = None

    @classmethod
    def constant(cls, value: object, length: int) -> "Column":
        return cls([value], np.zeros(length, np.int32))

    def __len__(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    @property
    def is_missing(self) -> bool:
        values = self.values
        return isinstance(values, list) and len(values) == 1 and values[0] is MISSING

    def converted(self, convert: Callable[[Values], NDArray[T]]) -> NDArray[T]:
        result = convert(self.values)
        return result if self.codes is None else result.take(self.codes)

    def mapped(self, convert: Callable[[Any], object], dtype: type[T]) -> NDArray[T]:
        """For a field with few different values: `convert` is called once for each."""
        codes, values = self.distinct()
        return np.array([convert(value) for value in values], dtype).take(codes)

    def distinct(self) -> tuple[Ints, list[Any]]:
        codes, values = _distinct(self.values)
        return (codes if self.codes is None else codes.take(self.codes)), values

    def objects(self) -> list[Any]:
        values = as_objects(self.values)
        return values if self.codes is None else list(map(values.__getitem__, self.codes.tolist()))

    def take(self, rows: Ints) -> "Column":
        if self.codes is not None:
            return Column(self.values, self.codes[rows])
        if isinstance(self.values, list):
            return Column(list(map(self.values.__getitem__, rows.tolist())))
        return Column(arrow.take(self.values, rows))

    def shared(self, rows: Ints) -> "Column":
        """Like `take`, for rows that repeat."""
        return Column(self.values, rows if self.codes is None else self.codes[rows])

    def spread(self, is_given: Bools) -> "Column":
        """A longer column, which has these values where they are given and MISSING in between."""
        rows = np.where(is_given, np.cumsum(is_given) - 1, len(self))
        return Column([*self.objects(), MISSING]).take(rows)

    def at(self, steps: Steps) -> "Column":
        values = self.values
        while steps:
            if not isinstance(values, list) and pa.types.is_struct(values.type):
                values, steps = _struct_field(values, steps)
            else:
                values, steps = step_into(as_objects(values), steps[0]), steps[1:]
            if isinstance(values, list) and all_missing(values):
                return Column.constant(MISSING, len(self))
        return Column(values, self.codes)


def as_objects(values: Values) -> list[Any]:
    """A table has no way to leave a field out but a null or an empty cell."""
    if isinstance(values, list):
        return values
    objects = arrow.as_list(values)
    if values.null_count or (arrow.is_text(values) and not all(objects)):
        return [MISSING if value is None or value == "" else value for value in objects]
    return objects


def map_with_fallback(
    usual: Callable[[Any], R], fallback: Callable[[int], R], values: Iterable[Any]
) -> list[R]:
    """The loop runs in C, and goes on after a value that fails, whose row `fallback` then gets."""
    results: list[R] = []
    remaining = map(usual, values)
    while True:
        try:
            results.extend(remaining)
        except (ValueError, TypeError, RecursionError):
            results.append(fallback(len(results)))
        else:
            return results


def packed_texts(texts: list[Any]) -> bytes | None:
    """With a NUL between each two. None unless every item is text that UTF-8 can spell, with no NUL in it."""
    try:
        packed = "\0".join(texts).encode()
    except (TypeError, ValueError):
        return None
    return (
        packed if len(packed) - np.count_nonzero(np.frombuffer(packed, np.uint8)) == len(texts) - 1 else None
    )


def text_array(packed: bytes, count: int) -> arrow.Array:
    """The `count` texts that `packed_texts` packed."""
    data = np.frombuffer(packed, np.uint8)
    stride, rest = divmod(len(data) + 1, count)
    if (
        stride > 1 and not rest and not data[stride - 1 :: stride].any()
    ):  # of one length, as ids and times are
        texts = np.ndarray(count, f"V{stride - 1}", packed, strides=stride).copy()
        return _cut_into_texts(texts.view(np.uint8), np.arange(count + 1) * (stride - 1))
    ends = np.flatnonzero(data == 0)
    offsets = np.concatenate([[0], np.column_stack([ends, ends + 1]).ravel(), [len(data)]])
    return arrow.take(_cut_into_texts(data, offsets), np.arange(0, 2 * count, 2))  # leaves out the NULs


def _cut_into_texts(data: NDArray[np.uint8], offsets: Ints) -> arrow.Array:
    buffers = [None, *map(pa.py_buffer, (offsets, data))]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def plain_floats(values: list[Any]) -> Floats | None:
    """None unless every item is a float. MessagePack writes each as a mark and eight bytes, in one call."""
    try:
        packed = msgpack.encode(values)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None
    start = _LIST_HEADERS[packed[0]]
    if not values or packed[start::9] != _FLOAT_MARK * len(values):
        return None
    return np.ndarray(len(values), ">f8", packed, start + 1, 9).astype(np.float64)


@cache
def attribute_for(field: str) -> str:
    """The name under which a parsed struct holds a field, which may be any text."""
    return "f" + field.encode(errors="surrogatepass").hex()


@cache
def _attribute_reader(attribute: str) -> Callable[[list[Any]], list[Any]]:
    # The interpreter specialises a spelt-out attribute; `attrgetter` takes over twice as long.
    reader: Callable[[list[Any]], list[Any]] = eval(f"lambda rows: [row.{attribute} for row in rows]")
    return reader


def all_missing(values: list[Any]) -> bool:
    return not values or (values[0] is MISSING and values.count(MISSING) == len(values))


def step_into(values: list[Any], step: str | int) -> list[Any]:
    if isinstance(step, int):
        return [v[step] if type(v) is list and -len(v) <= step < len(v) else MISSING for v in values]
    attribute = attribute_for(step)
    if values and isinstance(values[0], Struct):
        try:
            return _attribute_reader(attribute)(values)
        except AttributeError:
            pass
    return [v.get(step, MISSING) if type(v) is dict else getattr(v, attribute, MISSING) for v in values]


def _struct_field(rows: arrow.Array, steps: Steps) -> tuple[Values, Steps]:
    """A flattened table calls its column `payment.id`."""
    for taken in range(len(steps), 0, -1):
        if found := rows.type.get_all_field_indices(".".join(map(str, steps[:taken]))):
            return arrow.simplified(pc.struct_field(rows, found[:1])), steps[taken:]
    return [], ()


def _distinct(values: Values) -> tuple[Ints, list[Any]]:
    if not isinstance(values, list):
        if values.type.num_fields or isinstance(values.type, pa.BaseExtensionType | type(None)):
            return _distinct(as_objects(values))
        if values.null_count == len(values):
            return np.zeros(len(values), np.int32), [MISSING]
        encoded = values.dictionary_encode(null_encoding="encode")
        return arrow.as_numpy(encoded.indices, np.int32), as_objects(encoded.dictionary)
    if len(values) > _FEW_TEXTS and (packed := packed_texts(values)):
        encoded = text_array(packed, len(values)).dictionary_encode()
        return arrow.as_numpy(encoded.indices, np.int32), encoded.dictionary.to_pylist()
    try:
        codes, found = _numbered(values)
        # Python takes True, 1 and 1.0 for one key.
        numeric = any(isinstance(value, int | float) for value in found)
        if not numeric or len({bool, int, float}.intersection(map(type, values))) == 1:
            return codes, found
    except TypeError:
        pass
    keys = [value if type(value) is str else _identity(value) for value in values]
    return _numbered(keys)[0], list(dict(zip(keys, values, strict=True)).values())


def _identity(value: object) -> object:
    """Equal only for values that no reader could tell apart."""
    if not isinstance(value, (list, dict)):
        return type(value), value
    try:
        return msgpack.encode(value)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return id(value)


class _Numbering(dict[object, int]):
    def __missing__(self, key: object) -> int:
        code = self[key] = len(self)
        return code


def _numbered(keys: list[Any]) -> tuple[Ints, list[Any]]:
    numbering = _Numbering()
    codes = itemgetter(*keys)(numbering) if len(keys) > 1 else [numbering[key] for key in keys]
    return np.frombuffer(struct.pack(f"{len(keys)}i", *codes), np.int32).copy(), list(numbering)
