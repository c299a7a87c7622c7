"""The confusion matrices of many groups of predictions at once. Every array has one row for each group."""

from dataclasses import dataclass, fields
from typing import TypeVar

import numpy as np

from recallwatch.model.arrays import Bools, Floats, Ints

TP, FP, FN, TN, PENDING, UNKNOWN = range(6)
POSITIVES, NEGATIVES = slice(TP, None, 2), slice(FP, None, 2)  # of four cells, giving [flagged, passed]

# Why the truth of some items cannot be estimated. Where several apply, the last one is given.
DOUBTS = (
    None,
    "too_early",
    "warming_up",
    "labels_follow_score",
    "unlabelled_scores",
    "flagged_unlabelled",
    "passed_unlabelled",
    "no_labels",
    "labels_missing",
)


@dataclass(frozen=True)
class CellTotals:
    # By cell: TP, FP, FN, TN.
    count: Floats
    variance: Floats
    amount: Floats
    amount_variance: Floats
    # By decision: flagged, passed.
    slack: Floats  # items that are counted as negative here, though any of them may be positive
    slack_amount: Floats
    unit: Floats  # what one more label would count for
    lean: Floats  # 0 to 0.5: how far to widen an interval because the labels are a thin sample
    projected: Floats  # the part of the positives' variance that the negatives share, being the rest


@dataclass(frozen=True)
class Cells:
    outcomes: Floats  # observed: TP, FP, FN, TN, PENDING, UNKNOWN
    outcome_amounts: Floats
    # The labels as they are, with every item that lacks one as slack. The truth lies within it.
    known: CellTotals
    # Flagged and passed items each by all of their own labels: for precision, cost and other totals.
    totals: CellTotals
    # Both thinned to the evidence that they have in common, so that they describe the same days, and
    # scaled to the group's size: for recall, and for whatever else compares flagged with passed items.
    aligned: CellTotals
    doubt: Ints  # by decision: an index into DOUBTS, which is 0 where there is no slack in the estimates
    completeness: Floats  # the share of the expected evidence that is in
    age: Floats  # of the predictions behind `aligned`, on average

    def __len__(self) -> int:
        return len(self.outcomes)

    @property
    def reasons(self) -> list[str | None]:
        """For each group, why its matrix cannot be known, as a key of REASONS."""
        return [DOUBTS[doubt] for doubt in self.doubt.max(axis=1).tolist()]

    def take(self, groups: Ints | Bools | slice) -> "Cells":
        return _take(self, groups)


_NOT_ADDITIVE = ("unit", "lean", "doubt", "completeness", "age")
_Arrays = TypeVar("_Arrays", Cells, CellTotals)


def _take(whole: _Arrays, groups: Ints | Bools | slice) -> _Arrays:
    columns = vars(whole).values()
    return type(whole)(*(_take(c, groups) if isinstance(c, CellTotals) else c[groups] for c in columns))  # type: ignore[arg-type]


def concatenate(parts: list[_Arrays]) -> _Arrays:
    columns = ([getattr(part, field.name) for part in parts] for field in fields(parts[0]))
    joined = (concatenate(c) if isinstance(c[0], CellTotals) else np.concatenate(c) for c in columns)
    return type(parts[0])(*joined)  # type: ignore[arg-type]


def added(whole: _Arrays, parts: int) -> _Arrays:
    """The sum of so many equally long runs of groups. Completeness and age are those of the highest."""

    def over_parts(name: str, column: Floats) -> Floats:
        by_part = column.reshape(parts, -1, *column.shape[1:])
        joined: Floats = by_part.max(axis=0) if name in _NOT_ADDITIVE else by_part.sum(axis=0)
        return joined

    columns = vars(whole).items()
    joined = (added(c, parts) if isinstance(c, CellTotals) else over_parts(name, c) for name, c in columns)
    return type(whole)(*joined)  # type: ignore[arg-type]
