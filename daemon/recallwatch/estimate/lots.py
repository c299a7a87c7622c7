"""How far the labels so far speak for the items of some groups.

A *lot* is the items of one group and stratum. In each block of time it has an *exposure*, which is the items
that its labels speak for, and the rest of its items are *outstanding*.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recallwatch.estimate.blocks import Blocks
from recallwatch.estimate.cohorts import STRAY_SHARE, Span, ratio, sums
from recallwatch.estimate.estimates import REASON_CODES
from recallwatch.estimate.evidence import Evidence, Marks
from recallwatch.estimate.labelling import FLAGGED, PASSED, Design
from recallwatch.estimate.matrix import Items
from recallwatch.estimate.strata import HOLDOUT_STRATA, MOST_STRATA
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.model.events import NEGATIVE, POSITIVE
from recallwatch.store.counts.rows import Rows, total_with_groups
from recallwatch.store.join.resolve import UNLABELLED

_LEAST_EXPOSURE = 0.005  # of a span's items, for an estimate that is more than a forecast


def distinct(*columns: Ints) -> tuple[list[Ints], Ints]:
    """The combinations that occur, in order and by column, and the combination of each row."""
    named = {str(at): column for at, column in enumerate(columns)}
    found, of_row = total_with_groups(named, {"count": np.ones(len(columns[0]))})
    return [found.dimensions.get(name, of_row).astype(np.intp) for name in named], of_row


def grouped(values: Floats, group: Ints, size: int) -> Floats:
    """Sums over the last axis, by group."""
    place = group + size * np.arange(len(values))[:, None]
    return sums(place.ravel(), values.ravel(), size * len(values)).reshape(len(values), size)


def highest(values: Floats | Ints, group: Ints, size: int) -> Floats:
    found = np.zeros(len(values) * size)
    np.maximum.at(
        found, (group + size * np.arange(len(values))[:, None]).ravel(), values.ravel().astype(float)
    )
    return found.reshape(len(values), size)


@dataclass(frozen=True)
class Placed:
    """Rows, each with its lot and block."""

    rows: Rows
    marks: Marks
    lot: Ints
    block: Ints
    # These allow for downsampling.
    count: Floats
    amount: Floats


class Lots:
    """The `items` of `size` groups. Arrays are by block and lot, or by span and lot.

    `field` is the segment field of the rows' `value`. `paced` has the dimensions that tell the groups apart,
    whose own delays then apply.
    """

    def __init__(
        self,
        evidence: Evidence,
        items: Rows,
        group: Ints,
        size: int,
        spans: Sequence[Span],
        field: str | None = None,
        paced: Sequence[str] = (),
    ) -> None:
        self.evidence, self.size, self._field, self.spans, self.paced = evidence, size, field, spans, paced
        self.blocks = Blocks(evidence.cohorts, spans)
        items = evidence.flaws.holdouts.recast(items)
        marks = evidence.mark(items, field)
        (self.group, self._stratum), lot = distinct(group, marks.stratum)
        self.side, self.flagged = self._stratum & 1, self._stratum >> 1 & 1
        self.sampled = np.array([one.design is Design.SAMPLE for one in evidence.sides])[self.side]
        self.items = placed = self._placed(items, marks, lot)
        place, pooled = placed.block * len(self) + lot, placed.count * marks.pooled

        def by_block(values: Floats) -> Floats:
            return sums(place, values, len(self.blocks) * len(self)).reshape(len(self.blocks), len(self))

        self.count, waiting = by_block(pooled), by_block(placed.count * marks.waiting)
        self._open = waiting > 0
        self.waiting, self.waiting_amount = (
            self.blocks.inside @ each for each in (waiting, by_block(placed.amount * marks.waiting))
        )
        labelled = marks.pooled & ~marks.waiting & (marks.design == Design.SAMPLE)
        # A sample's weights are scaled to add up to the number of plain labels that would tell as much.
        self._scale = np.ones_like(self.count)
        if "extra_weight" in items.measures and not evidence.downsampled:
            self._scale = ratio(
                by_block(items.weight * labelled), by_block(items.weight_squares * labelled), 1
            )

        # The share of a lot's items that can get a label at all. It is under 1 only for a hold-out.
        self._let_through = np.ones_like(self.count)
        if evidence.flaws.has_holdouts:
            inverse = evidence.flaws.holdouts.inverse_rates(items)
            self._let_through = ratio(self.count, by_block(pooled * inverse), 1)

        due, error = self._due(placed, paced)
        reports = marks.design == Design.REPORTS
        reported = pooled * due * self._let_through[placed.block, lot]
        self.exposure = by_block(np.where(reports, reported, self.labels(placed) * labelled))
        self.exposure = np.where(self._open, self.exposure, self.count)
        self.error = ratio(by_block(pooled * due * error), by_block(pooled * due)) * self._open
        has_label = placed.count * (items["truth"] != UNLABELLED)
        self.unlabelled = self.by_span(placed.block, has_label, group, size) == 0  # by span and group
        # A sample speaks only as far as the labels of both truths are due.
        slowest = np.array([one.due[[NEGATIVE, POSITIVE]].min(axis=0) for one in evidence.sides])
        self.reason, self.blind = self._reasons(
            placed, by_block(pooled * slowest[items["side"], marks.cohort]), by_block(placed.count * labelled)
        )

    def __len__(self) -> int:
        return len(self.group)

    def other(self, items: Rows, group: Ints, size: int, paced: Sequence[str]) -> "Lots":
        """Some of the same items, in finer groups."""
        return Lots(self.evidence, items, group, size, self.spans, self._field, (*self.paced, *paced))

    def place(self, rows: Rows, group: Ints) -> Placed:
        """Rows of another table, which tell more of the same items."""
        rows = self.evidence.flaws.holdouts.recast(rows)
        marks, strata = self.evidence.mark(rows, self._field), int(self._stratum.max(initial=0)) + 1
        lot = np.searchsorted(self.group * strata + self._stratum, group * strata + marks.stratum)
        return self._placed(rows, marks, np.minimum(lot, len(self) - 1))

    def labels(self, placed: Placed) -> Floats:
        """What each labelled row counts for in its lot's rate."""
        rows, marks, at = placed.rows, placed.marks, (placed.block, placed.lot)
        weight = placed.count if self.evidence.downsampled else rows.weight
        weighed = (marks.design == Design.SAMPLE) & self._open[at] & marks.pooled
        labels = np.where(weighed, weight * marks.thinning * self._scale[at], placed.count)
        if self.evidence.flaws.has_holdouts:
            share = self.evidence.flaws.holdouts.stands_for(rows) * self._let_through[at]
            labels = np.where(self._open[at] & marks.pooled, labels * share, labels)
        return labels

    def by_span(self, block: Ints, values: Floats, cell: Ints, size: int) -> Floats:
        """Sums of rows, by span and cell."""
        by_block = sums(block * size + cell, values, len(self.blocks) * size)
        return self.blocks.inside @ by_block.reshape(len(self.blocks), size)

    def total(self, placed: Placed, cell: Ints, size: int) -> Items:
        rows = placed.rows
        weight = ratio(placed.count, rows.count) if self.evidence.downsampled else 1
        count, amount, squares = (
            self.by_span(placed.block, each, cell, size)
            for each in (placed.count, placed.amount, rows.amount_squares * weight)
        )
        return Items(count, amount, squares, self.mean_weight(placed, rows["truth"] != POSITIVE, cell, size))

    def mean_weight(self, placed: Placed, chosen: Bools | bool, cell: Ints, size: int) -> Floats:
        if not self.evidence.downsampled:
            return np.ones((len(self.blocks.inside), size))
        squares, weights = (
            self.by_span(placed.block, each * chosen, cell, size)
            for each in (placed.rows.weight_squares, placed.rows.weight)
        )
        return ratio(squares, weights, 1)

    def _placed(self, rows: Rows, marks: Marks, lot: Ints) -> Placed:
        weighted = self.evidence.downsampled
        measures = (rows.weight, rows.weighted_amount) if weighted else (rows.count, rows.amount)
        return Placed(rows, marks, lot, self.blocks.of_cohort[marks.cohort], *measures)

    def _due(self, placed: Placed, paced: Sequence[str]) -> tuple[Floats, Floats]:
        """For each row, the share of its positives' labels that is in, and the error of its logarithm."""
        evidence, rows, cohort = self.evidence, placed.rows, placed.marks.cohort
        at = rows["side"], cohort
        due = np.array([one.due[POSITIVE] for one in evidence.sides])[at]
        error = np.array([one.error for one in evidence.sides])[at]
        common = rows["side"] == PASSED
        for side, labelling in enumerate(evidence.sides):
            for dimension in paced if labelling.design is Design.REPORTS and self._open.any() else ():
                table = "true_class" if dimension == "class" else dimension
                paces = evidence.paces(table, self._field if dimension == "value" else None)[side]
                if paces.curve_of.any():
                    own = cohort, paces.curves(rows[dimension]) * (rows["side"] == side)
                    due = np.minimum(due * paces.factor[own], np.maximum(due, 1))
                    error = np.sqrt(error**2 + paces.variance[own])
                    common &= own[1] == 0
        if mixture := evidence.mixture:
            due = due * np.where(common, mixture.factor[cohort], 1)
            error = np.sqrt(error**2 + common * mixture.variance[cohort])
        return due, error

    def _reasons(self, placed: Placed, due: Floats, labels: Floats) -> tuple[Ints, Bools]:
        """Why a lot's waiting items cannot be estimated in a span, and whether nothing is known of them."""
        inside, marks, codes = self.blocks.inside, placed.marks, REASON_CODES
        decision, decisions = 2 * self.group + self.flagged, 2 * self.size

        def of_decision(values: Floats) -> Floats:
            return grouped(values, decision, decisions)[:, decision]

        given = np.zeros(self.count.size)
        np.maximum.at(
            given, placed.block * len(self) + placed.lot, (marks.reason * marks.waiting).astype(float)
        )
        reason = (inside[:, :, None] * given.reshape(self.count.shape)).max(axis=1, initial=0).astype(np.intp)
        count, waiting = (of_decision(each) for each in (inside @ self.count, self.waiting))
        reason[(reason == codes["warming_up"]) & (waiting <= STRAY_SHARE * count)] = 0

        unlabelled = np.array([self.evidence.unlabelled_reason(side) for side in (PASSED, FLAGGED)])[
            self.side
        ]
        ever = labels.sum(axis=0, keepdims=True)
        by_score = np.array([bool(bands.cuts) for bands in self.evidence.strata.bands])[self.side]
        is_part = (of_decision(ever) > 0) & (self._stratum // 4 % MOST_STRATA > 0)
        part = np.where(by_score, codes["unlabelled_scores"], codes["unlabelled_part"])
        is_part |= (of_decision(ever) > 0) & (by_score | (self._stratum >= HOLDOUT_STRATA))
        none = self.sampled & ((ever == 0) | (of_decision(inside @ labels) == 0))
        due = np.where(self.sampled, due, self.exposure / self._let_through)
        early = of_decision(inside @ due) < _LEAST_EXPOSURE * count
        own = np.where(
            none & ~early, np.where(is_part & (ever == 0), part, unlabelled), early * codes["too_early"]
        )
        reports = np.array([one.design is Design.REPORTS for one in self.evidence.sides])[self.side]
        # While reports warm up or are missing, the estimate is still the least that there will be.
        blind = (own > 0) | (reason > 0) & ~reports
        waits = self.waiting > 0
        return np.maximum(reason, own) * waits, blind & waits
