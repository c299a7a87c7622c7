"""Collects one field's values from many slices of messages into one column.

Text and numbers are packed as each slice comes. Their objects are then freed while they are still in the
processor's cache, and the next slice uses the same memory.
"""

import struct
from itertools import chain
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from recallwatch.decode.columns import Column, as_objects, packed_texts, text_array
from recallwatch.decode.scalars import MISSING
from recallwatch.model import arrow

_NUMBERS = {"d": pa.float64(), "q": pa.int64()}


class _Slice(NamedTuple):
    kind: Literal["absent", "text", "d", "q", "objects"]  # d and q are `struct`'s floats and integers
    rows: int
    content: Any = None

    def objects(self) -> list[Any]:
        if self.kind in _NUMBERS:
            return list(struct.unpack(f"{self.rows}{self.kind}", self.content))
        if self.kind == "absent":
            return [MISSING] * self.rows
        values: list[Any] = self.content.decode().split("\0") if self.kind == "text" else self.content
        return values


class ColumnCollector:
    def __init__(self) -> None:
        self._slices: list[_Slice] = []

    def add(self, column: Column) -> None:
        if column.is_missing and len(column):
            self._slices.append(_Slice("absent", len(column)))
        elif len(column):
            self._slices.append(_packed(as_objects(column.values)))

    def column(self) -> Column:
        kinds, counts, contents = zip(*self._slices or [_Slice("absent", 0)], strict=True)
        kind = kinds[0] if len(set(kinds)) == 1 else "objects"
        if kind == "absent":
            return Column.constant(MISSING, sum(counts))
        if kind in _NUMBERS:
            buffer = pa.py_buffer(b"".join(contents))
            return Column(pa.Array.from_buffers(_NUMBERS[kind], sum(counts), [None, buffer]))
        # In an Arrow array an empty text stands for a missing value, which in a message it does not.
        if kind == "text" and arrow.are_all_filled(texts := text_array(b"\0".join(contents))):
            return Column(texts)
        return Column(list(chain.from_iterable(one.objects() for one in self._slices)))


def _packed(values: list[Any]) -> _Slice:
    rows, first = len(values), type(values[0])
    if first is str and (texts := packed_texts(values)):
        return _Slice("text", rows, texts)
    if first in (float, int) and list(map(type, values)).count(first) == rows:
        kind: Literal["d", "q"] = "d" if first is float else "q"
        try:
            return _Slice(kind, rows, struct.pack(f"{rows}{kind}", *values))
        except struct.error:
            pass  # an integer has over 64 bits
    return _Slice("objects", rows, values)
