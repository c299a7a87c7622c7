"""Names for the array types, and the small operations on arrays that every stage needs."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.float64]
Bools: TypeAlias = NDArray[np.bool_]
Keys: TypeAlias = NDArray[np.uint64]

SCATTER = np.uint64(0x9E3779B97F4A7C15)  # An odd number, whose multiples look random.


def expand(starts: Ints, lengths: Ints) -> Ints:
    """The ranges `start .. start + length`, one after another."""
    ends = np.cumsum(lengths)
    shifts: Ints = np.repeat(starts - (ends - lengths), lengths)
    return shifts + np.arange(len(shifts))


def run_starts(ordered: NDArray[Any]) -> Bools:
    """True at the first of each run of equal values."""
    first = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return first


def group_starts(columns: Sequence[NDArray[Any]], order: Ints) -> Bools:
    """The same for rows that are equal in several columns, and that `order` puts side by side."""
    first: Bools = np.logical_or.reduce([run_starts(column[order]) for column in columns])
    return first


def places_in_runs(ordered: NDArray[Any]) -> Ints:
    """How many equal values come before each of these sorted ones."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)


def rows_by_code(codes: Ints) -> dict[int, Ints]:
    """The rows that have each code, in their order."""
    if not len(codes):
        return {}
    if codes.min() == codes.max():
        return {int(codes[0]): np.arange(len(codes))}
    order = np.argsort(codes, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
    return {int(codes[rows[0]]): rows for rows in groups}
