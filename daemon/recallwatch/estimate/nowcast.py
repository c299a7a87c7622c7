"""The one estimator: the positives seen, plus those still expected of the items that wait.

A *series* is one kind of positive in one lot. Its rate is smoothed over the blocks of time, and the lot's
outstanding items are expected to have that rate. The result is a weighted sum of labels, so periods add up.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recallwatch.estimate.cohorts import ratio, sums
from recallwatch.estimate.estimates import REASON_CODES
from recallwatch.estimate.labelling import FLAGGED, PASSED
from recallwatch.estimate.labels.corrections import Corrections
from recallwatch.estimate.lots import Lots, Placed, distinct, grouped, highest
from recallwatch.estimate.matrix import FN, FP, TN, TP, Count, Matrix, mapped, take
from recallwatch.estimate.rates import Walk, fit_walk, led_by, solve
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.model.events import POSITIVE
from recallwatch.store.counts.rows import Rows


def chosen_rows(placed: Placed, chosen: Bools) -> Placed:
    at = np.flatnonzero(chosen)
    marks = mapped(lambda column: column[at], placed.marks)
    return Placed(
        placed.rows.where(at), marks, placed.lot[at], placed.block[at], placed.count[at], placed.amount[at]
    )


class Worth(NamedTuple):
    """What each row's items are worth together, and the sum of the squares."""

    sum: Floats
    squares: Floats


class Nowcast:
    """`within` puts several groups in one population, whose catches then inform the misses of each."""

    def __init__(self, lots: Lots, within: Ints | None = None) -> None:
        self.lots, self.corrections = lots, Corrections(lots)
        self._population = lots.group if within is None else within[lots.group]
        self._dispersion = np.array([side.dispersion for side in lots.evidence.sides])[lots.side]

    def positives(self) -> "Positives":
        """Those of the lots' own items. Cell `2 * group + flagged` is a group's misses or catches."""
        return self.by_decision(self.corrections.positives)

    def by_decision(self, events: Placed) -> "Positives":
        lots = self.lots
        return Positives(self, events, events.lot, np.arange(len(lots)), 2 * lots.group + lots.flagged)

    def by_cell(self, events: Placed, cell: Ints, classes: Ints | None = None) -> "Positives":
        """`classes` has each cell's true class, whose own delay then applies."""
        (lot, of_series), series = distinct(events.lot, cell)
        return Positives(
            self, events, series, lot, of_series, None if classes is None else classes[of_series]
        )

    @cached_property
    def _catches(self) -> Walk:
        """By population: the catches for each item, flagged or not. They are known sooner than the misses."""
        lots, size = self.lots, int(self._population.max(initial=0)) + 1
        items, flagged = lots.items, lots.side == FLAGGED
        caught = chosen_rows(
            items, (items.rows["truth"] == POSITIVE) & flagged[items.lot] & items.marks.pooled
        )
        place = caught.block * size + self._population[caught.lot]
        seen = sums(place, lots.labels(caught), len(lots.blocks) * size).reshape(-1, size)
        exposure, flags, every = (
            grouped(each, self._population, size)
            for each in (lots.exposure * flagged, lots.count * flagged, lots.count)
        )
        exposure = ratio(exposure, flags, 1) * every
        dispersion = lots.evidence.sides[FLAGGED].dispersion
        return fit_walk(seen / dispersion, exposure / dispersion, lots.blocks.gaps)

    def weights(
        self, lot: Ints, seen: Floats, exposure: Floats, noise: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """For some series: how many further positives a seen one stands for, by block, span and series; the
        variance that the rate's moves add to their sum; and each block's rate.

        `noise` is how many times its mean the variance of `seen` is.
        """
        lots, gaps = self.lots, self.lots.blocks.gaps
        outstanding, level = lots.count[:, lot] - exposure, np.ones_like(exposure)
        # In a sample the rarer outcome carries the news, and the other is the rest.
        mostly = lots.sampled[lot] & (2 * seen.sum(axis=0) > exposure.sum(axis=0))
        rarer = np.maximum(np.where(mostly, exposure - seen, seen), 0) / noise
        jumps, doubts = np.zeros((len(gaps), len(lot))), np.zeros((3, *level.shape))
        if len(gaps) and len(passed := np.flatnonzero(lots.side[lot] == PASSED)):
            catches = mapped(lambda array: array[:, self._population[lot[passed]]], self._catches)
            mine, exposed = rarer[:, passed], (exposure / noise)[:, passed]
            unreported, of_cohorts = lots.evidence.sides[PASSED].unreported, lots.evidence.cohorts.items
            if unreported is not None:
                by_block = ratio(lots.blocks.sums(of_cohorts * unreported), lots.blocks.sums(of_cohorts), 1)
                level[:, passed] = by_block[:, None]
            exposed = exposed * level[:, passed]
            every = grouped(lots.count, self._population, 1 + int(self._population.max())).sum(axis=0)
            usual = ratio(mine.sum(axis=0) + 0.5, exposed.sum(axis=0))
            usual *= ratio(lots.count[:, lot[passed]].sum(axis=0), every[self._population[lot[passed]]])
            led, jumps[:, passed], doubts[..., passed] = led_by(catches, usual, mine, exposed, gaps)
            level[:, passed] *= led
        exposure, outstanding = exposure * level, outstanding * level
        walk = fit_walk(rarer, exposure / noise, gaps, jumps)
        stiffness = noise * np.sqrt(walk.rate[1:] * walk.rate[:-1]) / walk.give
        by_span = outstanding[:, None] * lots.blocks.inside.T[:, :, None]
        weights = solve(exposure, stiffness, by_span)
        drift = ((stiffness**2 * walk.variance)[:, None] * np.diff(weights, axis=0) ** 2).sum(axis=0)
        # Were the level another, the estimate would miss what the labels so far do not make up for.
        missed = np.einsum("bws,hbs->hws", by_span - weights * exposure[:, None], doubts * walk.rate)
        return (
            weights,
            drift + (missed**2).sum(axis=0),
            np.where(mostly, np.maximum(1 - walk.rate, 0), walk.rate) * level,
        )


class Positives:
    """Kinds of positive, each in one `lot` and counted in one `cell`. `of_row` gives each event's."""

    def __init__(
        self,
        nowcast: Nowcast,
        events: Placed,
        of_row: Ints,
        lot: Ints,
        cell: Ints,
        classes: Ints | None = None,
    ) -> None:
        self._lots = lots = nowcast.lots
        self._corrections = nowcast.corrections
        self._events, self._of_row, self._lot, self._cell = events, of_row, lot, cell
        self._labels = lots.labels(events)
        self._each = ratio(self._labels, events.count)  # the weight of one of a row's items
        self._seen = self._by_block(self._labels * events.marks.pooled)
        self._exposure = lots.exposure[:, lot] * (1 if classes is None else self._pace(classes))
        self._exposure = np.where(
            lots.sampled[lot],
            self._exposure,
            np.minimum(self._exposure, np.maximum(lots.count, lots.exposure)[:, lot]),
        )
        self._dispersion = nowcast._dispersion[lot]

        # Only the series with something outstanding need a rate.
        estimated = (lots.waiting > 0) & ~lots.blind
        self._live = live = np.flatnonzero(estimated.sum(axis=0)[lot])
        self._estimated = estimated[:, lot]
        seen = self._seen[:, live]
        squares = self._by_block(self._squares(events.count) * events.marks.pooled)[:, live]
        noise = self._dispersion[live] * ratio(squares.sum(axis=0), seen.sum(axis=0), 1)
        noise *= np.array([max(side.spells / side.dispersion, 1) for side in lots.evidence.sides])[
            lots.side[lot[live]]
        ]
        self._weights, self._drift, self._rate = nowcast.weights(
            lot[live], seen, self._exposure[:, live], noise
        )
        self._weights *= self._estimated[:, live]

    def count(
        self, size: int, lots_of: Ints, values: Worth | None = None, *, any_decision: bool = False
    ) -> Count:
        """For `size` cells, with the amounts or else with `values`.

        The items that a cell's positives can be among are those of `lots_of[cell]`, which is
        `2 * group + flagged`, or with `any_decision` the group.
        """
        lots, events, inside = self._lots, self._events, self._lots.blocks.inside
        among = lots.group if any_decision else 2 * lots.group + lots.flagged
        places = lots.size * (1 if any_decision else 2)

        def of_lots(by_lot: Floats) -> Floats:
            return grouped(by_lot, among, places)[:, lots_of]

        def of_cells(by_series: Floats) -> Floats:
            return grouped(by_series, self._cell, size)

        amounts = values or Worth(
            events.amount, events.rows.amount_squares * ratio(events.count, events.rows.count)
        )
        known, known_amount = (
            of_cells(inside @ self._by_block(each)) for each in (events.count, amounts.sum)
        )
        value, variance, error = (
            of_cells(each) for each in self._estimate(Worth(events.count, events.count))
        )
        variance += error**2
        amount, amount_squares, amount_variance = np.zeros((3, *value.shape))
        if amounts.squares.any():
            amount, amount_variance, error = (of_cells(each) for each in self._estimate(amounts))
            amount_variance += error**2
            amount_squares = of_cells(self._estimate(Worth(amounts.squares, amounts.squares))[0])

        waiting, waiting_amount = of_lots(lots.waiting), of_lots(lots.waiting_amount)
        # Reports may be withdrawn, so an estimate of them may lie under what is known.
        possible = np.clip(value, known * (of_lots(lots.waiting * ~lots.sampled) == 0), known + waiting)
        amount = np.where(
            possible == value,
            amount,
            known_amount + (amount - known_amount) * ratio(possible - known, value - known),
        )
        doubted = lots.reason > 0
        reason = highest(lots.reason, among, places)[:, lots_of].astype(np.intp)
        unlabelled = lots.unlabelled[:, lots_of // (1 if any_decision else 2)]
        reason = np.maximum(reason, (reason > 0) * unlabelled * REASON_CODES["no_labels"])

        count, exposure = inside @ lots.count, inside @ lots.exposure
        dispersion = np.array([side.dispersion for side in lots.evidence.sides])[lots.side]
        # A lot with hardly a label in the span takes its rate from other times, where labels count for less.
        in_span = ratio(of_lots(count), of_lots(exposure), 1)
        unit = np.where((lots.waiting > 0) & ~lots.blind, dispersion * count / np.maximum(exposure, 1), 1)
        unit = np.minimum(
            highest(unit, among, places)[:, lots_of], np.maximum(in_span, 1) ** 2 * dispersion.max(initial=1)
        )

        rate = np.ones_like(self._exposure) * ratio(
            self._seen.sum(axis=0) + 0.5, self._exposure.sum(axis=0) + 1
        )
        expected, in_the_end = (
            of_cells(inside @ (rate * each)) for each in (self._exposure, lots.count[:, self._lot])
        )
        found = Count(
            possible,
            variance,
            amount,
            amount_squares,
            amount_variance,
            np.maximum(unit, 1),
            lots.mean_weight(events, True, self._cell[self._of_row], size),
            np.minimum(of_lots(lots.waiting * doubted), np.maximum(known + waiting - possible, 0)),
            of_lots(lots.waiting_amount * doubted),
            reason,
            of_cells(inside @ self._seen),
            np.where(
                in_the_end > 0, ratio(expected, in_the_end), ratio(of_lots(exposure), of_lots(count), 1)
            ),
            known,
            known_amount,
            waiting,
            waiting_amount,
        )
        return self._corrections.applied(found, among, places, lots_of)

    def stands_for(self) -> Floats:
        """By span and event: how many positives each of the row's items counts for."""
        events, inside = self._events, self._lots.blocks.inside
        weights = np.zeros((len(inside), len(events.count)))
        place = np.searchsorted(self._live, self._of_row)
        live = np.flatnonzero(np.isin(self._of_row, self._live) & events.marks.pooled)
        weights[:, live] = self._weights[events.block[live], :, place[live]].T * self._each[live]
        return weights + inside[:, events.block] * np.where(self._estimated[:, self._of_row], self._each, 1)

    def _estimate(self, values: Worth) -> tuple[Floats, Floats, Floats]:
        """By span and series: the final sum of `values`, its variance, and the error of the delay curve."""
        lots, inside, live, pooled = (
            self._lots,
            self._lots.blocks.inside,
            self._live,
            self._events.marks.pooled,
        )
        total = inside @ self._by_block(values.sum)
        variance, error = np.zeros((2, *total.shape))
        if not len(live):
            return total, variance, error
        weights, estimated, lot = self._weights, self._estimated[:, live], self._lot[live]
        own, seen, squares = (
            self._by_block(each)[:, live]
            for each in (
                values.sum * self._each,
                values.sum * self._each * pooled,
                self._squares(values.squares) * pooled,
            )
        )
        rest = np.einsum("bws,bs->ws", weights, seen)
        found = np.where(estimated, inside @ own + rest, total[:, live])

        # Chance decides the labels that are in, and also the positives among the items that are outstanding.
        labels, exposure = self._seen[:, live].sum(axis=0), self._exposure[:, live]
        mean, mean_square = (
            ratio(self._by_block(each * self._each * pooled)[:, live].sum(axis=0), labels) for each in values
        )
        outstanding = inside @ (self._rate * np.maximum(lots.count[:, lot] - exposure, 0))
        chance = np.einsum("bws,bs->ws", weights**2, squares) + outstanding * mean_square
        # A sample is of a known number of items, so its positives are binomial.
        rate = np.minimum(ratio(labels, exposure.sum(axis=0) + 1), 1) * lots.sampled[lot]
        chance *= 1 - rate * ratio(mean**2, mean_square)
        dispersion = self._dispersion[live]
        spread = dispersion * chance + (dispersion - 1) * outstanding * mean_square + self._drift * mean**2
        # Had more labels been due, the rate would be lower and fewer would be outstanding.
        moved = lots.error[:, lot]
        shift = (
            np.einsum("bws,bs->ws", weights, seen * moved) + inside @ (self._rate * exposure * moved) * mean
        )
        total[:, live], variance[:, live], error[:, live] = (
            found,
            spread * estimated,
            shift * (1 - rate) * estimated,
        )
        return total, variance, error

    def _squares(self, squares: Floats) -> Floats:
        """Of the weighted values, where a row's items may have different weights."""
        rows: Rows = self._events.rows
        uneven = (
            ratio(rows.weight_squares * rows.count, rows.weight**2, 1)
            if "extra_weight" in rows.measures
            else 1
        )
        return np.asarray(squares * self._each**2 * np.where(self._each == 1, 1, uneven))

    def _by_block(self, by_row: Floats) -> Floats:
        size, blocks = len(self._lot), len(self._lots.blocks)
        return sums(self._events.block * size + self._of_row, by_row, blocks * size).reshape(blocks, size)

    def _pace(self, classes: Ints) -> Floats:
        """By block and series: the share of a class's reports that is in, over that of all classes'."""
        lots, found = self._lots, np.ones((len(self._lots.blocks), len(classes)))
        for side, labelling in enumerate(lots.evidence.sides):
            mine = np.flatnonzero((lots.side[self._lot] == side) & ~lots.sampled[self._lot])
            if len(mine) and (paces := lots.evidence.paces("true_class")[side]).curve_of.any():
                due = labelling.due[POSITIVE][:, None]
                factor = ratio(lots.blocks.sums(due * paces.factor), lots.blocks.sums(due), 1)
                found[:, mine] = factor[:, paces.curves(classes[mine])]
        return found


def binary_matrix(nowcast: Nowcast, positives: Placed | None = None) -> Matrix:
    """`positives` replaces the rows whose truth is positive."""
    lots = nowcast.lots
    items, cells = lots.items, 2 * lots.size
    count = (nowcast.by_decision(positives) if positives else nowcast.positives()).count(
        cells, np.arange(cells)
    )
    positives = positives or chosen_rows(items, items.rows["truth"] == POSITIVE)
    every = lots.total(items, 2 * lots.group[items.lot] + lots.flagged[items.lot], cells)
    flagged, passed = slice(1, None, 2), slice(0, None, 2)

    def outcomes(measure: Callable[[Rows], Floats]) -> Floats:
        def by_outcome(placed: Placed, outcome: Ints) -> Floats:
            cell = 6 * lots.group[placed.lot] + outcome
            found = lots.by_span(placed.block, measure(placed.rows), cell, 6 * lots.size)
            return found.reshape(len(found), lots.size, 6)

        silence = items.marks.silence
        found = by_outcome(items, np.where(silence > 0, silence, np.where(items.rows["flagged"], FP, TN)))
        known = by_outcome(positives, np.where(positives.rows["flagged"], TP, FN))
        found[..., [FP, TN]] -= known[..., [TP, FN]]
        return found + known

    observed = outcomes(lambda rows: rows.count), outcomes(lambda rows: rows.amount)
    parts = take(every, flagged), take(every, passed), take(count, flagged), take(count, passed)
    without_amount = np.zeros_like(observed[0])
    if "no_amount" in items.rows.measures:
        without_amount = outcomes(lambda rows: rows.measure("no_amount"))
    return Matrix(*parts, *observed, np.zeros_like(parts[0].count), without_amount)
