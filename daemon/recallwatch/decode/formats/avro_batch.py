"""A short cut for many Avro bodies of one schema: each step reads one field of all of them.

Fields that are not wanted are stepped over. Whatever is unusual is left to the library.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from fastavro.read import LOGICAL_READERS

from recallwatch.decode.formats.nested import Batch, Wanted, interleaved, objects_of, records, split
from recallwatch.model import arrow
from recallwatch.model.arrays import Ints, rows_by_code
from recallwatch.sources.kafka.kernels import Longs
from recallwatch.sources.kafka.values import Cursor, FetchedValues

AS_PRINTED = {"type": "float", "logicalType": "as-printed"}
SOUND, UNFITTING, UNUSUAL = range(3)  # what a body turns out to be

_BYTES_FOR_A_STEP = 256  # the library reads about so many in the time that a step takes
_DEEPEST = 32
_LONGEST_VARINT = 10
_WIDTHS = {"boolean": 1, "float": 4, "double": 8}
_NOTHING: Wanted = {}


class NotWorthItError(Exception):
    """The bodies are too few, too unlike or too odd to be read side by side."""


def read_batch(
    bodies: FetchedValues, schema: Any, named: dict[str, Any], wanted: Wanted
) -> tuple[Batch, Ints]:
    """The values, which are of use only if every body is SOUND, and what each body is."""
    reader = _SideBySide(bodies, named)
    return reader.read(schema, np.arange(len(bodies)), wanted, 0), reader.findings


class _SideBySide:
    """Each method reads the next value of the given rows. Where it only steps over them, it gives []."""

    def __init__(self, bodies: FetchedValues, named: dict[str, Any]) -> None:
        self._cursor, self._named = Cursor(bodies), named
        self._steps_left = int(bodies.lengths.sum()) // _BYTES_FOR_A_STEP
        self.findings = np.full(len(bodies), SOUND, np.int8)
        self._are_all_sound = True

    def read(self, declared: Any, rows: Ints, wanted: Wanted, depth: int) -> Batch:
        self._steps_left -= 1
        if self._steps_left < 0 or depth >= _DEEPEST:
            raise NotWorthItError
        if not self._are_all_sound:
            rows = rows[self.findings[rows] == SOUND]
        if isinstance(declared, list):
            return self._union(declared, rows, wanted, depth + 1)
        if isinstance(declared, str):
            declared = self._named.get(declared) or {"type": declared}
        if declared != AS_PRINTED and _logical_name(declared) in LOGICAL_READERS:
            return self._logical(declared, rows)
        if "fields" in declared:
            return self._record(declared["fields"], rows, wanted, depth + 1)
        if declared["type"] in ("array", "map"):
            return self._collection(declared, rows, wanted, depth + 1)
        return self._plain(declared, rows, wanted)

    def _steps_over(self, wanted: Wanted) -> bool:
        return wanted is _NOTHING or not self._are_all_sound

    def _logical(self, declared: dict[str, Any], rows: Ints) -> Batch:
        convert, values = LOGICAL_READERS[_logical_name(declared)], self._plain(declared, rows, None)
        try:
            return [convert(value, declared, None) for value in objects_of(values)]
        except Exception:  # The library names no set of errors for a value that does not fit.
            raise NotWorthItError from None

    def _plain(self, declared: dict[str, Any], rows: Ints, wanted: Wanted) -> Batch:
        kind = declared["type"]
        if kind == "null":
            return [None] * len(rows)
        if kind in ("int", "long"):
            return arrow.from_integers(self._longs(rows))
        if kind == "enum":
            chosen = self._indexes(rows, len(declared["symbols"]), UNFITTING)
            return [] if self._steps_over(wanted) else np.array(declared["symbols"], object)[chosen].tolist()
        if kind in ("string", "bytes"):
            lengths = self._longs(rows)
        else:
            lengths = np.full(len(rows), declared["size"] if kind == "fixed" else _WIDTHS[kind])
        self._stop(rows[(lengths < 0) | (lengths > self._cursor.left(rows))], UNFITTING)
        found = self._cursor.advance(rows, lengths)
        return [] if self._steps_over(wanted) else _from_bytes(declared, found)

    def _record(self, fields: list[Any], rows: Ints, wanted: Wanted, depth: int) -> Batch:
        found = {}
        for field in fields:
            inner = None if wanted is None else wanted.get(field["name"], _NOTHING)
            values = self.read(field["type"], rows, inner, depth)
            if inner is not _NOTHING:
                found[field["name"]] = values
        return [] if self._steps_over(wanted) else records(found, len(rows), wanted)

    def _union(self, branches: list[Any], rows: Ints, wanted: Wanted, depth: int) -> Batch:
        places = rows_by_code(self._indexes(rows, len(branches), UNFITTING))
        places.pop(-1, None)
        parts = [self.read(branches[branch], rows[own], wanted, depth) for branch, own in places.items()]
        return [] if self._steps_over(wanted) else interleaved(parts, [*places.values()])

    def _collection(self, declared: dict[str, Any], rows: Ints, wanted: Wanted, depth: int) -> Batch:
        """Only one block, with a plain count and then a 0, as most writers make it."""
        inner, is_map = _NOTHING if wanted is _NOTHING else None, declared["type"] == "map"
        counts = self._indexes(rows, self._steps_left, UNUSUAL)
        owners, keys, values = [], [], []
        for place in range(counts.max(initial=0)):
            owners.append(owning := rows[counts > place])
            keys.append(self.read("string", owning, inner, depth) if is_map else [])
            values.append(self.read(declared["values" if is_map else "items"], owning, inner, depth))
        self._indexes(rows[(counts > 0) & (self.findings[rows] == SOUND)], 1, UNUSUAL)
        if self._steps_over(wanted):
            return []
        lists = split(interleaved(values, owners), counts.tolist())
        if not is_map:
            return lists
        return list(map(dict, map(zip, split(interleaved(keys, owners), counts.tolist()), lists)))

    def _indexes(self, rows: Ints, limit: int, finding_beyond: int) -> Ints:
        """-1 for one that is out of range. The library makes sense of some negative ones."""
        numbers = self._longs(rows)
        self._stop(rows[numbers < 0], UNUSUAL)
        self._stop(rows[numbers >= limit], finding_beyond)
        return numbers if self._are_all_sound else np.where(self.findings[rows] == SOUND, numbers, -1)

    def _longs(self, rows: Ints) -> Longs:
        left = self._cursor.left(rows)
        numbers = self._cursor.varints(rows)
        if (is_endless := self._cursor.left(rows) < 0).any():
            self._stop(rows[is_endless & (left > _LONGEST_VARINT)], UNUSUAL)
            self._stop(rows[is_endless], UNFITTING)
        return numbers

    def _stop(self, rows: Ints, finding: int) -> None:
        """These bodies are read no further. The first finding stands."""
        if len(rows):
            self.findings[rows[self.findings[rows] == SOUND]] = finding
            self._are_all_sound = False


def _logical_name(declared: dict[str, Any]) -> str:
    return f"{declared['type']}-{declared.get('logicalType')}"


def _from_bytes(declared: dict[str, Any], found: FetchedValues) -> Batch:
    match declared["type"]:
        case "boolean":
            return found.joined().astype(bool).tolist()
        case "float" if declared == AS_PRINTED:
            return arrow.printed_singles(found.joined().view("<f4"))
        case "float" | "double":
            return arrow.from_floats(found.joined().view(f"<f{_WIDTHS[declared['type']]}"))
        case "string":
            try:
                return found.as_arrow().cast(pa.large_string())
            except pa.ArrowInvalid:
                return [text.decode(errors="replace") for text in found.all()]
    return found.all()
