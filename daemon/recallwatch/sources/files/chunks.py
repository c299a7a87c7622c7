"""What every file format gives."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa

from recallwatch.errors import UsageError
from recallwatch.model.arrays import Ints
from recallwatch.model.arrow import Array
from recallwatch.sources.files.inputs import Input


@dataclass(frozen=True)
class Chunk:
    rows: list[bytes] | pa.Table  # JSON texts, or columns
    lines: Ints  # where each row starts in the file, from 1
    broken: list[tuple[int, str]] = field(default_factory=list)  # the line and fault of what gave no row
    longest: int = sys.maxsize  # no JSON text is longer
    places: Ints | None = None  # the number of each row among those of its stream, from 1
    # Numbers and dates in the spelling of programs, by the field that reads them and its column.
    respelt: dict[tuple[str, str], Array] = field(default_factory=dict)


class RowFile(Protocol):
    input: Input
    unit: str  # what `Chunk.lines` counts

    @property
    def fields(self) -> list[str]:
        """The dotted paths that are there, as far as the start of the file tells."""

    def chunks(self) -> Iterator[Chunk]: ...


def loosely(name: str) -> str:
    return "_".join(name.replace("-", " ").casefold().split())


def as_wanted(names: list[str], wanted: Iterable[str]) -> list[str]:
    """A column stands for a wanted field whatever its case and padding, unless another is spelt exactly."""
    spellings = {loosely(name): name for name in wanted if name not in names}
    return [name if name in wanted else spellings.get(loosely(name), name) for name in names]


def wanted_columns(input: Input, names: list[str], wanted: set[str]) -> dict[str, int]:
    """The place of each wanted column."""
    columns = {name: number for number, name in enumerate(names) if name in wanted}
    if repeated := [name for name in columns if names.count(name) > 1]:
        raise UsageError(f"{input.name} has two columns called {repeated[0]!r}; rename or remove one")
    return columns
