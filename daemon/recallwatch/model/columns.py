"""Named numpy columns of one length: what the join's records and the tables' rows are both made of."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from recallwatch.model.arrays import Bools, Ints

Columns: TypeAlias = Mapping[str, NDArray[Any]]


def length_of(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def absent_column(name: str, declared: Collection[str], length: int, dtype: DTypeLike) -> NDArray[Any]:
    """A declared column may be left out where it is all zeros. Any other name is a bug.

    A family of numbered columns, such as `tags.0` and `tags.1`, is declared as `tags.`.
    """
    if length and name.rstrip("0123456789") not in declared:
        raise KeyError(f"{name!r} is neither present nor declared as an optional column")
    return np.zeros(length, dtype)


def take_rows(columns: Columns, rows: Bools | Ints | slice) -> dict[str, NDArray[Any]]:
    if isinstance(rows, slice):
        return {name: column[rows] for name, column in columns.items()}
    if rows.dtype == bool:
        rows = np.flatnonzero(rows)
    return {name: column.take(rows) for name, column in columns.items()}


def concatenate_columns(parts: Sequence[Columns], lengths: Sequence[int]) -> dict[str, NDArray[Any]]:
    """A column that only some of the parts have is zeros in the others."""
    types = {name: column.dtype for part in parts for name, column in part.items()}
    return {
        name: np.concatenate(
            [
                part[name] if name in part else np.zeros(length, dtype)
                for part, length in zip(parts, lengths, strict=True)
            ]
        )
        for name, dtype in types.items()
    }
