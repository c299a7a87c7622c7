"""What a topic delivers, before it is decoded."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar

import numpy as np

from recallwatch.batches.arrays import Bools, Ints

Headers: TypeAlias = list[tuple[str, bytes | None]]
T = TypeVar("T")

# Why records of a topic could never be read.
SkipReason: TypeAlias = Literal["retention", "truncated", "recreated", "oversized"]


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
    headers: list[Headers] | None = None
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

        def cut(column: Sequence[T]) -> list[T]:
            kept: list[T] = []
            for start, end in edges:
                kept += column[start:end]
            return kept

        return Messages(
            self.topic,
            self.partition[wanted],
            self.offset[wanted],
            self.timestamp[wanted],
            cut(self.values),
            None if self.keys is None else cut(self.keys),
            None if self.headers is None else cut(self.headers),
            self.longest_value,
        )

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
