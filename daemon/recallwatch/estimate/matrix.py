"""The estimated confusion matrices of many groups at once. Every array is by span and then by group."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from operator import attrgetter
from typing import Any, TypeVar, cast

import numpy as np

from recallwatch.estimate.cohorts import STRAY_SHARE
from recallwatch.model.arrays import Bools, Floats, Ints

TP, FP, FN, TN, PENDING, UNKNOWN = range(6)
_Arrays = TypeVar("_Arrays")


@dataclass(frozen=True)
class Items:
    """Predictions, which need no label to be counted."""

    count: Floats
    amount: Floats
    amount_squares: Floats
    weight: Floats  # how many items a negative one stands for, in downsampled predictions; else 1

    def less(self, part: "Items", times: float = 1) -> "Items":
        """What is left of so many `times` these items without a part of them."""
        sums = (
            times * getattr(self, name) - getattr(part, name)
            for name in ("count", "amount", "amount_squares")
        )
        return Items(*sums, self.weight)  # type: ignore[call-arg]


@dataclass(frozen=True)
class Count:
    """The positives of some kind that there will be in the end: those seen, and those still expected."""

    value: Floats
    variance: Floats  # of the estimate about that final count, so 0 with every label in
    amount: Floats
    amount_squares: Floats
    amount_variance: Floats
    unit: Floats  # what one more label would count for
    weight: Floats  # how many items a positive one stands for, in downsampled predictions; else 1
    slack: Floats  # how many more there may be, among items that no label speaks for
    slack_amount: Floats
    reason: Ints  # why there is slack, as an index into REASON_NAMES
    # The evidence as it is, with nothing borrowed from other periods.
    seen: Floats
    share: Floats  # of the final count that `seen` is expected to be
    # The truth lies between those known, and those together with all the items that wait.
    known: Floats
    known_amount: Floats
    waiting: Floats
    waiting_amount: Floats

    def may_be_none(self, chance: Floats) -> Bools:
        """Whether it is at least this likely that there are none in the end, by the negative binomial."""
        excess = np.maximum(self.variance / np.maximum(self.value, 1e-9), 1e-9)
        return np.asarray((self.known <= 0) & (-self.value * np.log1p(excess) / excess > np.log(chance)))

    def certain(self) -> "Count":
        none = np.zeros_like(self.value)
        return replace(
            self,
            value=self.known,
            amount=self.known_amount,
            variance=none,
            amount_variance=none,
            unit=none + 1,
            slack=self.waiting,
            slack_amount=self.waiting_amount,
        )


@dataclass(frozen=True)
class Matrix:
    """The negatives are the rest: false alarms of the flags, and true negatives of what was passed."""

    flagged_items: Items
    passed_items: Items
    caught: Count
    missed: Count
    outcomes: Floats  # observed, with a last axis of TP, FP, FN, TN, PENDING and UNKNOWN
    outcome_amounts: Floats
    confused: Floats  # the misses that are false alarms too, being flagged as a wrong class
    without_amount: Floats  # those of `outcomes` that have no amount

    @property
    def flags(self) -> Floats:
        return self.flagged_items.count

    @property
    def passed(self) -> Floats:
        return self.passed_items.count

    @property
    def counts(self) -> Floats:
        """TP, FP, FN and TN, on a first axis."""
        caught, missed = self.caught.value, self.missed.value
        return np.maximum([caught, self.flags - caught, missed, self.passed - missed], 0)

    @property
    def amounts(self) -> Floats:
        caught, missed = self.caught.amount, self.missed.amount
        return np.array(
            [caught, self.flagged_items.amount - caught, missed, self.passed_items.amount - missed]
        )

    @property
    def reason(self) -> Ints:
        return np.maximum(self.caught.reason, self.missed.reason)

    def lacks_amounts(self, needed: Sequence[float] | Floats) -> Bools:
        """Whether more than a stray few have no amount, in a cell of the four that needs it."""
        lacking = self.without_amount[..., :PENDING] > STRAY_SHARE * self.outcomes[..., :PENDING]
        return np.asarray(lacking[..., np.flatnonzero(needed)].any(axis=-1))

    def certain(self) -> "Matrix":
        return replace(self, caught=self.caught.certain(), missed=self.missed.certain())


def mapped(change: Callable[..., Any], *wholes: _Arrays) -> _Arrays:
    """Applies `change` to each array of nested dataclasses, or to the like arrays of several."""
    first, found = wholes[0], cast(Any, None)
    if is_dataclass(first):
        names = (field.name for field in fields(first))
        found = cast(Any, type(first))(*(mapped(change, *map(attrgetter(name), wholes)) for name in names))
    elif first is not None:
        found = change(*wholes)
    return cast(_Arrays, found)


def take(whole: _Arrays, groups: Ints | slice) -> _Arrays:
    return mapped(lambda array: array[:, groups], whole)


def side_by_side(parts: Sequence[_Arrays]) -> _Arrays:
    return parts[0] if len(parts) == 1 else mapped(lambda *arrays: np.concatenate(arrays, axis=1), *parts)
