"""Collects one field's values from many slices of messages into one column.

Text and numbers are packed as each slice comes. Their objects are then freed while they are still in the
processor's cache, and the next slice uses the same memory.
"""

import struct
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np

from recallwatch.decode.columns import Column, all_missing, packed_texts, plain_floats, text_array
from recallwatch.decode.scalars import MISSING
from recallwatch.model import arrow


class _Slice(NamedTuple):
    kind: Literal["absent", "text", "floats", "integers", "objects"]
    rows: int
    content: Any = None

    def objects(self) -> list[Any]:
        values: list[Any] = self.content
        if self.kind == "absent":
            values = [MISSING] * self.rows
        elif self.kind == "text":
            values = self.content.decode().split("\0")
        elif self.kind != "objects":
            values = self.content.tolist()
        return values


class ColumnCollector:
    def __init__(self) -> None:
        self._slices: list[_Slice] = []

    def add(self, values: list[Any]) -> None:
        if values:
            self._slices.append(_packed(values))

    def add_absent(self, rows: int) -> None:
        self._slices.append(_Slice("absent", rows))

    def column(self) -> Column:
        kinds, counts, contents = zip(*self._slices or [_Slice("absent", 0)], strict=True)
        kind = kinds[0] if len(set(kinds)) == 1 else "objects"
        if kind == "absent":
            return Column.constant(MISSING, sum(counts))
        if kind == "floats":
            return Column(arrow.from_floats(np.concatenate(contents)))
        if kind == "integers":
            return Column(arrow.from_integers(np.concatenate(contents)))
        # In an Arrow array an empty text stands for a missing value, which in a message it does not.
        if kind == "text" and arrow.are_all_filled(texts := text_array(b"\0".join(contents), sum(counts))):
            return Column(texts)
        return Column(list(chain.from_iterable(one.objects() for one in self._slices)))


def _packed(values: list[Any]) -> _Slice:
    rows, first = len(values), type(values[0])
    if first is str and (texts := packed_texts(values)):
        return _Slice("text", rows, texts)
    if first is float and (floats := plain_floats(values)) is not None:
        return _Slice("floats", rows, floats)
    if first is int and list(map(type, values)).count(int) == rows:
        try:
            return _Slice("integers", rows, np.frombuffer(struct.pack(f"{rows}q", *values), np.int64))
        except struct.error:
            pass  # an integer has over 64 bits
    return _Slice("absent", rows) if all_missing(values) else _Slice("objects", rows, values)
