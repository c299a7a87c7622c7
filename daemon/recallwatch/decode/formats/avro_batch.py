"""A short cut for many Avro bodies of one schema: each step reads one field of all of them.

Fields that are not wanted are stepped over. Whatever is unusual is left to the library.
"""

from typing import Any

import numpy as np
from fastavro.read import LOGICAL_READERS

from recallwatch.decode.formats.nested import interleaved, records, split
from recallwatch.decode.formats.payloads import Wanted
from recallwatch.model.arrays import Ints
from recallwatch.model.arrow import printed_singles

AS_PRINTED = {"type": "float", "logicalType": "as-printed"}

_BYTES_FOR_A_STEP = 256  # the library reads about so many in the time that a step takes
_DEEPEST = 32
_FIXED_WIDTH: dict[str, np.dtype[Any]] = {
    "boolean": np.dtype("u1"),
    "float": np.dtype("<f4"),
    "double": np.dtype("<f8"),
}
_NOTHING: Wanted = {}


class NotWorthItError(Exception):
    """The bodies are too few, too unlike or too odd to be read side by side."""


def read_batch(bodies: list[bytes], schema: Any, named: dict[str, Any], wanted: Wanted) -> list[Any]:
    return _Bodies(bodies, named).read(schema, np.arange(len(bodies)), wanted, 0)


class _Bodies:
    """Each method reads the next value of the given rows. For `_NOTHING`, it may give an empty list."""

    def __init__(self, bodies: list[bytes], named: dict[str, Any]) -> None:
        self._data, self._named = b"".join(bodies), named
        self._steps_left = len(self._data) // _BYTES_FOR_A_STEP
        self._require(self._steps_left > 0)
        self._octets = np.frombuffer(self._data, np.uint8)
        lengths = np.fromiter(map(len, bodies), np.int64, len(bodies))
        self._end = np.cumsum(lengths)
        self._at = self._end - lengths

    def read(self, declared: Any, rows: Ints, wanted: Wanted, depth: int) -> list[Any]:
        self._steps_left -= 1
        self._require(self._steps_left >= 0 and depth < _DEEPEST)
        if isinstance(declared, list):
            return self._union(declared, rows, wanted, depth + 1)
        if isinstance(declared, str):
            declared = self._named.get(declared) or {"type": declared}
        if declared == AS_PRINTED:
            return printed_singles(self._plain(declared, rows, None))
        if logical := LOGICAL_READERS.get(f"{declared['type']}-{declared.get('logicalType')}"):
            return [logical(value, declared, None) for value in self._plain(declared, rows, None)]
        if "fields" in declared:
            return self._record(declared["fields"], rows, wanted, depth + 1)
        if declared["type"] in ("array", "map"):
            return self._collection(declared, rows, wanted, depth + 1)
        return self._plain(declared, rows, wanted)

    def _plain(self, declared: dict[str, Any], rows: Ints, wanted: Wanted) -> list[Any]:
        kind = declared["type"]
        if kind == "null":
            return [None] * len(rows)
        if kind in ("int", "long"):
            numbers = self._longs(rows)
        elif kind == "enum":
            numbers = np.array(declared["symbols"], object)[self._indexes(rows, len(declared["symbols"]))]
        elif kind in _FIXED_WIDTH:
            starts = self._advance(rows, (dtype := _FIXED_WIDTH[kind]).itemsize)
            if wanted is _NOTHING:
                return []
            numbers = self._octets[starts[:, None] + np.arange(dtype.itemsize)].view(dtype).ravel()
            numbers = numbers != 0 if kind == "boolean" else numbers
        else:
            lengths = declared["size"] if kind == "fixed" else self._indexes(rows, len(self._data))
            starts, data = self._advance(rows, lengths), self._data
            if wanted is _NOTHING:
                return []
            spans = zip(starts.tolist(), self._at[rows].tolist(), strict=True)
            if kind == "string":
                return [data[start:end].decode("utf-8", "replace") for start, end in spans]
            return [data[start:end] for start, end in spans]
        return [] if wanted is _NOTHING else list(numbers.tolist())

    def _record(self, fields: list[Any], rows: Ints, wanted: Wanted, depth: int) -> list[Any]:
        found = {}
        for field in fields:
            inner = None if wanted is None else wanted.get(field["name"], _NOTHING)
            values = self.read(field["type"], rows, inner, depth)
            if inner is not _NOTHING:
                found[field["name"]] = values
        return [] if wanted is _NOTHING else records(found, len(rows), wanted)

    def _union(self, branches: list[Any], rows: Ints, wanted: Wanted, depth: int) -> list[Any]:
        chosen = self._indexes(rows, len(branches))
        parts = {
            branch: self.read(branches[branch], rows[chosen == branch], wanted, depth)
            for branch in np.flatnonzero(np.bincount(chosen)).tolist()
        }
        if wanted is _NOTHING or len(parts) == 1:
            return parts.popitem()[1]
        return interleaved(chosen.tolist(), parts)

    def _collection(self, declared: dict[str, Any], rows: Ints, wanted: Wanted, depth: int) -> list[Any]:
        """Only one block, with a plain count and then a 0, as most writers make it."""
        inner, is_map = _NOTHING if wanted is _NOTHING else None, declared["type"] == "map"
        counts = self._indexes(rows, self._steps_left)
        items: list[Any] = []
        owners = [rows[:0]]
        for place in range(counts.max()):
            owners.append(owning := rows[counts > place])
            keys = self.read("string", owning, inner, depth) if is_map else []
            values = self.read(declared["values" if is_map else "items"], owning, inner, depth)
            items += zip(keys, values, strict=False) if is_map else values
        self._indexes(rows[counts > 0], 1)
        if wanted is _NOTHING:
            return []
        order = np.argsort(np.concatenate(owners), kind="stable").tolist()
        lists = split(list(map(items.__getitem__, order)), counts.tolist())
        return list(map(dict, lists)) if is_map else lists

    def _indexes(self, rows: Ints, limit: int) -> Ints:
        numbers = self._longs(rows)
        self._require(bool(((numbers >= 0) & (numbers < limit)).all()))
        return numbers

    def _longs(self, rows: Ints) -> Ints:
        """Zigzag varints."""
        octets = self._octets[self._advance(rows, 1)]
        bits, longer = (octets & 0x7F).astype(np.uint64), np.flatnonzero(octets > 0x7F)
        for shift in range(7, 70, 7):
            if not len(longer):
                break
            octets = self._octets[self._advance(rows[longer], 1)]
            bits[longer] |= (octets & 0x7F).astype(np.uint64) << shift
            longer = longer[octets > 0x7F]
        self._require(not len(longer))
        return ((bits >> 1) ^ -(bits & 1)).view(np.int64)

    def _advance(self, rows: Ints, lengths: Ints | int) -> Ints:
        """Gives where the rows stood before."""
        starts = self._at[rows]
        self._at[rows] = ends = starts + lengths
        if (ends > self._end[rows]).any():
            raise EOFError
        return starts

    @staticmethod
    def _require(usual: bool) -> None:
        if not usual:
            raise NotWorthItError
