"""The rows of a count table: whole-number dimensions, and measures that add up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from recallwatch.model.arrays import Bools, Floats, Ints, run_starts
from recallwatch.model.columns import absent_column, concatenate_columns, take_rows
from recallwatch.store.join.records import AMOUNT_UNIT

# A table leaves out the columns that its items do not have, so each is declared here. `tally` explains them.
DIMENSIONS = {
    *("time", "model", "shadow", "side", "contested", "flagged", "truth", "sources", "month"),
    *("value", "bin", "score_cell", "band", "clock", "delay", "source", "status"),
    *("champion", "champion_flagged"),
    *("several", "dissent", "holdout", "overdue"),
    *("class", "true_class", "unlike", "unsure"),
}
MEASURES = {
    *("count", "amount", "amount_squares", "no_amount"),
    *("extra_weight", "extra_weight_squares", "extra_amount"),
    *("holdout_weight", "holdout_weight_squares", "holdout_amount"),
    *("score", "score_squares", "loss"),
}


@dataclass(frozen=True)
class Rows:
    """Never changed once made. A declared column that is missing reads as zeros.

    Counts and amounts are whole numbers held in float64, which adds them exactly up to 2^53.
    Dimensions come in the narrowest type that holds them, so widen one before computing with it.
    """

    dimensions: dict[str, Ints] = field(default_factory=dict)
    measures: dict[str, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.measures.get("count", ()))

    def __getitem__(self, dimension: str) -> Ints:
        found = self.dimensions.get(dimension)
        return absent_column(dimension, DIMENSIONS, len(self), np.int64) if found is None else found

    def measure(self, name: str) -> Floats:
        found = self.measures.get(name)
        return absent_column(name, MEASURES, len(self), np.float64) if found is None else found

    @property
    def count(self) -> Floats:
        return self.measure("count")

    @property
    def amount(self) -> Floats:
        return self.measure("amount") / AMOUNT_UNIT

    @property
    def amount_squares(self) -> Floats:
        return self.measure("amount_squares") / AMOUNT_UNIT**2

    # An item's weight is 1/sample rate, and 1 if it has none. Only the excess over 1 is stored.

    @property
    def weight(self) -> Floats:
        return self.count + self.measure("extra_weight")

    @property
    def weight_squares(self) -> Floats:
        return self.count + self.measure("extra_weight_squares")

    @property
    def weighted_amount(self) -> Floats:
        return self.amount + self.measure("extra_amount") / AMOUNT_UNIT

    def where(self, rows: Bools | Ints | slice) -> "Rows":
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            rows = np.flatnonzero(rows)
        return Rows(take_rows(self.dimensions, rows), take_rows(self.measures, rows))

    def replace(self, **dimensions: Ints) -> "Rows":
        return Rows(self.dimensions | dimensions, self.measures)

    def negated(self) -> "Rows":
        return Rows(self.dimensions, {name: -column for name, column in self.measures.items()})

    def by(self, *dimensions: str) -> "Rows":
        """Sums for each distinct combination of these dimensions, in their order."""
        return total({name: self[name] for name in dimensions}, self.measures)


def total(dimensions: Mapping[str, Ints], measures: Mapping[str, Floats]) -> Rows:
    """Sum the measures for each distinct combination of the dimensions, and sort by those."""
    return total_with_groups(dimensions, measures)[0]


def total_with_groups(dimensions: Mapping[str, Ints], measures: Mapping[str, Floats]) -> tuple[Rows, Ints]:
    """The same, with the row that each input went into."""
    size = len(measures["count"]) if measures else 0
    if not size:
        return Rows(), np.zeros(0, np.int64)
    group, groups = _combine(dimensions, size)
    if groups > 4 * size + 1024:
        group, groups = _ranks(group)
    example = np.full(groups, -1)
    example[group] = np.arange(size)
    if len(used := np.flatnonzero(example >= 0)) < groups:
        ranks, example, groups = example, example.take(used), len(used)
        ranks[used] = np.arange(groups)
        group = ranks.take(group)
    # Two measures may be one array, as `count` and `no_amount` are in a stream with no amounts.
    columns = {id(column): column for column in measures.values()}
    summed = {key: np.asarray(np.bincount(group, one, groups), np.float64) for key, one in columns.items()}
    sums = {name: summed[id(column)] for name, column in measures.items()}
    return Rows(
        {name: _narrowed(name, column.take(example)) for name, column in dimensions.items()}, sums
    ), group


def stack(parts: Sequence[Rows]) -> Rows:
    """The parts' rows, one after another."""
    parts = [part for part in parts if len(part)]
    lengths = [len(part) for part in parts]
    return Rows(
        concatenate_columns([part.dimensions for part in parts], lengths),
        concatenate_columns([part.measures for part in parts], lengths),
    )


def _combine(dimensions: Mapping[str, Ints], size: int) -> tuple[Ints, int]:
    """One number for each row that sorts as its dimensions do, and how many such numbers there can be."""
    group: Ints = np.zeros(size, np.int64)
    groups = 1
    for column in dimensions.values():
        low = int(column.min())
        if (values := int(column.max()) - low + 1) == 1:
            continue
        if values > 1 << 16:  # bucket starts: few, but far apart
            column, values = _numbered(column - low, values)
            low = 0
        if groups * values >= 1 << 62:
            group, groups = _ranks(group)
        group *= values
        group += column
        if low:
            group -= low
        groups *= values
    return group, groups


def _numbered(offsets: Ints, reach: int) -> tuple[Ints, int]:
    """Small numbers in the order of these far-apart ones, and how many there can be."""
    distinct = np.sort(offsets[run_starts(offsets)])
    distinct = distinct[run_starts(distinct)]
    shift = int(np.diff(distinct).min()).bit_length() - 1  # the most that keeps them apart
    if reach >> shift > 1 << 16:
        return np.searchsorted(distinct, offsets), len(distinct)
    numbers = np.zeros((reach >> shift) + 1, np.int64)
    numbers[distinct >> shift] = np.arange(len(distinct))
    return numbers.take(offsets >> shift), len(distinct)


def _ranks(values: Ints) -> tuple[Ints, int]:
    # The stable sort is far faster on a table that is in order but for its end, and far slower otherwise.
    nearly_sorted = np.count_nonzero(values[1:] < values[:-1]) < 64
    order = np.argsort(values, kind="stable" if nearly_sorted else None)
    in_order = np.cumsum(run_starts(values[order]))
    ranks = np.empty(len(values), np.int64)
    ranks[order] = in_order - 1
    return ranks, int(in_order[-1])


def _narrowed(name: str, column: Ints) -> Ints:
    fits = name != "time" and column.min() >= -(1 << 15) and column.max() < 1 << 15
    return column.astype(np.int16 if fits else np.int64, copy=False)
