"""What every file format gives."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NoReturn, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from recallwatch.errors import UsageError
from recallwatch.model.arrays import Bools, Ints
from recallwatch.model.arrow import Array
from recallwatch.model.events import HashedIds
from recallwatch.model.markers import MISSING_MARKERS


@dataclass(frozen=True)
class Chunk:
    rows: list[bytes] | pa.Table  # JSON texts, or columns
    lines: Ints  # where each row starts in the file, from 1
    broken: list[tuple[int, str]] = field(default_factory=list)  # the line and fault of what gave no row
    longest: int = sys.maxsize  # no JSON text is longer
    places: Ints | None = None  # the number of each row among those of its stream, from 1
    # Numbers and dates in the spelling of programs, by the field that reads them and its column.
    respelt: dict[tuple[str, str], Array] = field(default_factory=dict)
    captioned: Bools | None = None  # the rows that begin with a word such as Total
    totals: Sequence[int] = ()  # the lines that were left out as rows of totals
    empty: Sequence[int] = ()  # the blank lines of a table with one column, which are its empty cells
    keys: HashedIds = field(default_factory=dict, init=False)  # filled by the first stream that reads it


@dataclass(frozen=True)
class Wish:
    """What the mapping is going to read in a file."""

    columns: set[str]  # the names that a column may have to be of use
    fields: Sequence[tuple[str, str]] = ()  # each field, or "segment", with its path
    needed: Sequence[set[str]] = ()  # a table is of use only if it has a column of each set
    yes_or_no: bool = True  # the task is binary
    may_be_empty: Set[str] = frozenset()  # the columns in which an empty cell is a verdict
    rows_are_events: bool = True  # as against lists of them


class Readable(Protocol):
    name: str
    size: int
    share_read: float

    def forget_head(self) -> None: ...


class RowFile(Protocol):
    unit: str  # what `Chunk.lines` counts
    is_json: bool

    @property
    def input(self) -> Readable: ...

    @property
    def fields(self) -> list[str]:
        """The dotted paths that are there, as far as the start of the file tells."""

    def chunks(self) -> Iterator[Chunk]: ...


def refuse_cell(file: RowFile, cells: Array, where: Array, lines: Ints, fault: str) -> NoReturn:
    row = pc.index(where, True).as_py()
    raise UsageError(f"{file.input.name}, {file.unit} {lines[row]}: {cells[row].as_py()!r} {fault}")


def without_placeholders(cells: Array) -> Array:
    if (pc.min(pc.binary_length(cells)).as_py() or 0) > max(map(len, MISSING_MARKERS)):
        return cells
    empty = pc.match_substring_regex(cells, f"^({'|'.join(map(re.escape, sorted(MISSING_MARKERS)))})$")
    return pc.if_else(empty, pa.nulls(len(cells), cells.type), cells)


def loosely(name: str) -> str:
    return "_".join(name.replace("-", " ").casefold().split())


def as_wanted(names: list[str], wanted: Iterable[str]) -> list[str]:
    """A column stands for a wanted field whatever its case and padding, unless another is spelt exactly."""
    spellings = {loosely(name): name for name in wanted if name not in names}
    return [name if name in wanted else spellings.get(loosely(name), name) for name in names]


def wanted_columns(names: list[str], wanted: set[str]) -> dict[str, list[int]]:
    """The places of each wanted column. A join of two tables may leave one twice."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        if name in wanted:
            places.setdefault(name, []).append(place)
    return places


def one_of(file: str, name: str, copies: list[Array]) -> Array:
    """Columns of one name must agree."""
    first, *others = copies
    # To Arrow, NaN differs from itself.
    if not all(first.equals(other) or str(first.to_pylist()) == str(other.to_pylist()) for other in others):
        raise UsageError(
            f"{file} has two columns called {name!r}, with different values; rename or remove one"
        )
    return first


class TypedColumns:
    """The wanted columns of a format that has a schema."""

    def __init__(self, file: str, schema: pa.Schema, wanted: set[str]) -> None:
        names = as_wanted(schema.names, wanted)
        self._file, self._places = file, wanted_columns(names, wanted)
        self.places = {place for places in self._places.values() for place in places}
        self.fields = [
            path for name, kind in zip(names, schema.types, strict=True) for path in _paths(name, kind)
        ]

    def chunk(self, columns: Sequence[Array] | Mapping[int, Array], lines: Ints) -> Chunk:
        copies = {name: [columns[place] for place in places] for name, places in self._places.items()}
        table = pa.table({name: one_of(self._file, name, arrays) for name, arrays in copies.items()})
        return Chunk(table, lines)


def _paths(name: str, kind: pa.DataType) -> list[str]:
    if pa.types.is_struct(kind):
        return [path for inner in kind for path in _paths(f"{name}.{inner.name}", inner.type)]
    return [name]
