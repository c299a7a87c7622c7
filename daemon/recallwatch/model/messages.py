"""What a topic delivers, before it is decoded."""

import sys
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, chain
from operator import iadd
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from recallwatch.model.arrays import Bools, Ints

Headers: TypeAlias = list[tuple[str, bytes | None]]
T = TypeVar("T")

# Why records of a topic could never be read.
SkipReason: TypeAlias = Literal["retention", "truncated", "recreated", "oversized"]


class PackedValues(Sequence[bytes | None]):
    """Values that lie in the fetched bytes, and that a parser can read without an object for each."""

    @abstractmethod
    def braced_lines(self) -> Iterator[memoryview]:
        """A few values at a time, each on a line. Raises ValueError at one that is not within `{` and `}`."""


@dataclass(frozen=True)
class Messages:
    """Committed records of one topic, in offset order within each partition."""

    topic: str
    partition: Ints
    offset: Ints
    timestamp: Ints
    values: Sequence[bytes | None]  # None is a tombstone
    # Keys and headers cost time, so they are filled in only for a reader that asks for them.
    keys: list[bytes | None] | None = None
    headers: Sequence[Headers] | None = None
    longest_value: int = sys.maxsize  # no value is longer

    def __len__(self) -> int:
        return len(self.values)

    def between(self, start: int, end: int) -> "Messages":
        columns = self.partition, self.offset, self.timestamp, self.values, self.keys, self.headers
        cut = (None if one is None else one[start:end] for one in columns)
        return Messages(self.topic, *cut, longest_value=self.longest_value)  # type: ignore[arg-type, misc]

    def where(self, wanted: Bools) -> "Messages":
        """Quick where the wanted ones lie together, as those of a partition do."""
        if wanted.all():
            return self
        edges = np.flatnonzero(np.diff(wanted, prepend=False, append=False)).reshape(-1, 2).tolist()
        return combine_messages([self.between(start, end) for start, end in edges or [[0, 0]]])

    def take(self, rows: Ints) -> "Messages":
        wanted = rows.tolist()
        return Messages(
            self.topic,
            self.partition[rows],
            self.offset[rows],
            self.timestamp[rows],
            [self.values[row] for row in wanted],
            None if self.keys is None else [self.keys[row] for row in wanted],
            None if self.headers is None else [self.headers[row] for row in wanted],
            self.longest_value,
        )


def combine_messages(pieces: Sequence[Messages]) -> Messages:
    first = pieces[0]
    if len(pieces) == 1:
        return first
    return Messages(
        first.topic,
        np.concatenate([piece.partition for piece in pieces]),
        np.concatenate([piece.offset for piece in pieces]),
        np.concatenate([piece.timestamp for piece in pieces]),
        _ValueChain([piece.values for piece in pieces]),
        None if first.keys is None else _joined(piece.keys or [] for piece in pieces),
        None if first.headers is None else _Chain([piece.headers or [] for piece in pieces]),
        max(piece.longest_value for piece in pieces),
    )


def _joined(lists: Iterable[list[T]]) -> list[T]:
    return reduce(iadd, lists, [])


def pieces_of(values: Sequence[T]) -> list[Sequence[T]]:
    """The sequences that `combine_messages` laid end to end."""
    if isinstance(values, _Chain):
        return [piece for part in values.parts for piece in pieces_of(part)] or [[]]
    return [values]


class _Chain(Sequence[T]):
    """Sequences end to end. None is read until it has to be, as a source may make its values only then."""

    def __init__(self, parts: Sequence[Sequence[T]]) -> None:
        self.parts = parts
        self._starts = [0, *accumulate(map(len, parts))]

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(self.parts)

    def __getitem__(self, rows: Any) -> Any:
        wanted = range(len(self))[rows]
        if isinstance(wanted, int):
            part = bisect_right(self._starts, wanted) - 1
            return self.parts[part][wanted - self._starts[part]]
        return type(self)(
            [
                part[max(wanted.start - start, 0) : wanted.stop - start]
                for part, start in zip(self.parts, self._starts, strict=False)
                if start < wanted.stop and start + len(part) > wanted.start
            ]
        )


class _ValueChain(_Chain[bytes | None], PackedValues):
    def braced_lines(self) -> Iterator[memoryview]:
        for part in self.parts:
            if not isinstance(part, PackedValues):
                raise ValueError("the values are objects already")
            yield from part.braced_lines()
