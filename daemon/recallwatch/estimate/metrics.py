"""Each metric of a confusion matrix, with its quantiles. NaN means undefined, and goes no further."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.config.quality import Cost
from recallwatch.estimate.cohorts import ratio
from recallwatch.estimate.estimates import REASON_CODES, Estimates, Level
from recallwatch.estimate.intervals import Tally, share_quantile, sum_quantile
from recallwatch.estimate.matrix import FN, FP, TN, TP, Matrix
from recallwatch.model.arrays import Floats, Ints

BOUNDED = ("precision", "recall", "f1", "fbeta", "accuracy", "cost", "cost_per_prediction")
Split = Callable[[Matrix, Level], tuple[Tally, Tally]]  # gives the part and the rest of a share


def share(part: Floats, rest: Floats) -> Floats:
    return ratio(part, part + rest, np.nan)


def precision(counts: Floats) -> Floats:
    """It is 0 where nothing was flagged and positives were missed. The cells are on the first axis."""
    nothing_flagged = (counts[TP] + counts[FP] <= 0) & (counts[FN] > 0)
    return np.where(nothing_flagged, 0, share(counts[TP], counts[FP]))


def recall(counts: Floats) -> Floats:
    return share(counts[TP], counts[FN])


def fbeta(counts: Floats, beta: float = 1) -> Floats:
    return share((1 + beta**2) * counts[TP], counts[FP] + beta**2 * counts[FN])


def unit_costs(cost: Cost) -> tuple[Floats, Floats]:
    """By cell: the fixed part, and the share of the amount."""
    cells = (cost.tp, cost.fp, cost.fn, cost.tn)
    return np.array([cell.fixed for cell in cells], float), np.array([cell.amount for cell in cells], float)


def amounts_needed(metric: str, cost: Cost) -> Floats:
    """By cell: 0 where the metric does without the amounts."""
    by_amount = unit_costs(cost)[1]
    needed = {
        "cost": by_amount,
        "cost_per_prediction": by_amount,
        "cost_flagging_nothing": by_amount[[FN, TN, FN, TN]],
        "cost_flagging_everything": by_amount[[TP, FP, TP, FP]],
        "recall_by_amount": np.array([1.0, 0, 1, 0]),
    }
    return needed.get(metric, np.zeros(4))


def error_costs(cost: Cost, of_positive: float, of_negative: float) -> tuple[float, float]:
    """What a miss and a false alarm of these amounts cost more than the right decision."""
    return (
        cost.fn.fixed - cost.tp.fixed + (cost.fn.amount - cost.tp.amount) * of_positive,
        cost.fp.fixed - cost.tn.fixed + (cost.fp.amount - cost.tn.amount) * of_negative,
    )


def total_cost(counts: Floats, amounts: Floats, cost: Cost) -> Floats:
    fixed, by_amount = unit_costs(cost)
    return np.asarray(np.tensordot(fixed, counts, 1) + np.tensordot(by_amount, amounts, 1))


def beta_of(monitor: Monitor, of_positive: float = 0, of_negative: float = 0) -> float:
    """Unless it is set, a miss weighs as many false alarms as it costs, at these mean amounts."""
    miss, false_alarm = error_costs(monitor.cost, of_positive, of_negative)
    return monitor.analysis.beta or (math.sqrt(miss / false_alarm) if min(miss, false_alarm) > 0 else 1)


def tallies(matrix: Matrix, level: Level) -> tuple[Tally, Tally, Tally, Tally]:
    """The four cells with the slack at its best for a level above a half, and else at its worst.

    The positives' variance includes the error of their estimate, and the negatives' leaves it to them.
    """
    best, cells = np.greater(level, 0.5), []
    for positives, items, slack in (
        (matrix.caught, matrix.flagged_items, best),
        (matrix.missed, matrix.passed_items, ~best),
    ):
        count = np.maximum(positives.value + slack * positives.slack, 0)
        count = count * (slack | ~positives.may_be_none(_tail(level)))
        rest, thin = np.maximum(items.count - count, 0), 1 - 1 / positives.unit
        weight = positives.weight
        cells.append(Tally(count, weight * (count + positives.variance), weight * positives.unit, thin))
        cells.append(Tally(rest, items.weight * rest, items.weight + 0 * rest, thin))
    return cells[TP], cells[FP], cells[FN], cells[TN]


def _tail(level: Level) -> Floats:
    """The chance beyond a quantile. The median has none, as it stands for the estimate itself."""
    return np.where(np.equal(level, 0.5), 1, np.minimum(level, np.subtract(1, level)))


def recall_split(matrix: Matrix, level: Level) -> tuple[Tally, Tally]:
    tp, _, fn, _ = tallies(matrix, level)
    # One catch more can be one wrong class less, so the two errors add up.
    shared = np.sqrt(matrix.caught.variance * matrix.missed.variance) * ratio(matrix.confused, fn.count)
    return tp, replace(fn, variance=fn.variance + 2 * shared * ratio(fn.count, tp.count))


def precision_split(matrix: Matrix, level: Level) -> tuple[Tally, Tally]:
    tp, fp, _, _ = tallies(matrix, level)
    caught = matrix.caught
    return _of_a_known_whole(replace(tp, variance=caught.weight * tp.count), fp, caught.variance, caught.unit)


def accuracy_split(matrix: Matrix, level: Level) -> tuple[Tally, Tally]:
    tp, fp, fn, tn = tallies(matrix, level)
    caught, missed = matrix.caught, matrix.missed
    right = replace(tp, variance=caught.weight * tp.count).plus(tn)
    wrong = replace(fn, variance=missed.weight * fn.count).plus(fp)
    return _of_a_known_whole(
        right, wrong, caught.variance + missed.variance, np.maximum(caught.unit, missed.unit)
    )


def fbeta_split(matrix: Matrix, level: Level, beta: float = 1) -> tuple[Tally, Tally]:
    tp, fp, fn, _ = tallies(matrix, level)
    caught, missed = matrix.caught.variance, matrix.missed.variance
    confused = matrix.confused + np.sqrt(caught * missed) * ratio(matrix.confused, fn.count)
    # One catch more is one false alarm less, which moves both terms.
    moved = caught * (1 + 2 * ratio(fp.count + beta**2 * fn.count, tp.count))
    fp = replace(fp, variance=fp.variance + moved, unit=np.maximum(fp.unit, tp.unit))
    return tp.times(1 + beta**2), fp.plus(fn.times(beta**2), beta**2 * confused)


def _of_a_known_whole(part: Tally, rest: Tally, error: Floats, unit: Floats) -> tuple[Tally, Tally]:
    """The rest is the whole less the part, so the variance `error` makes both count for fewer labels."""
    least = np.maximum(np.sqrt(error), unit / 2)
    binomial = 1 / (1 / np.maximum(part.count, least) + 1 / np.maximum(rest.count, least))
    effect = 1 + (error + (unit - 1) * unit / 4) / (binomial + unit / 4)
    part, rest = (
        Tally(one.count, one.variance * effect, ratio(one.variance, one.count, 1) * effect, one.thin)
        for one in (part, rest)
    )
    return part, rest


def _bounded(quantile: Callable[[Matrix, Level], Floats], matrix: Matrix) -> Callable[[Level], Floats]:
    """With nearly every label in, the few that are not bound a metric better than its estimate does."""

    def at(level: Level) -> Floats:
        found = quantile(matrix, level)
        if not (matrix.caught.waiting.any() or matrix.missed.waiting.any()):
            return found
        certain = quantile(matrix.certain(), level)
        return np.where(np.greater(level, 0.5), np.minimum(found, certain), np.maximum(found, certain))

    return at


def cost_quantile(total: Floats, gross: Tally, swings: Floats, level: Level) -> Floats:
    """`gross` has the gains too, counted as costs. `swings` has what slack could add or take."""
    direction = np.sign(np.subtract(level, 0.5))
    reach = sum(np.maximum(direction * swing, 0) for swing in swings)
    found: Floats = total + sum_quantile(gross, level) - gross.count + direction * reach
    return np.where(total >= gross.count, np.maximum(found, 0), found)


def _cost_quantile(matrix: Matrix, level: Level, cost: Cost) -> Floats:
    fixed, by_amount = (unit[:, None, None] for unit in unit_costs(cost))
    counts, amounts = matrix.counts, matrix.amounts
    sides = (matrix.caught, matrix.flagged_items), (matrix.missed, matrix.passed_items)
    squares = np.abs(
        [
            each
            for one, items in sides
            for each in (one.amount_squares, items.amount_squares - one.amount_squares)
        ]
    )
    weights = np.array([each.weight for side in sides for each in side])
    cells = counts * fixed + amounts * by_amount
    variance = (
        weights * np.abs(fixed**2 * counts + 2 * fixed * by_amount * amounts + by_amount**2 * squares)
    ).sum(axis=0)
    # One more error would be as large as those that carry the variance, or else as any item.
    large = np.maximum(
        np.sqrt(ratio(squares, counts)), np.abs(ratio(amounts.sum(axis=0), counts.sum(axis=0)))
    )
    units = np.repeat([one.unit for one, _ in sides], 2, axis=0)
    swings, spared = [], np.zeros(())
    for cell, (one, _) in zip((TP, FN), sides, strict=True):
        dearer, by_share = fixed[cell] - fixed[cell + 1], by_amount[cell] - by_amount[cell + 1]
        variance += (
            one.weight
            * (abs(dearer) * np.sqrt(one.variance) + abs(by_share) * np.sqrt(one.amount_variance)) ** 2
        )
        swings += [one.slack * dearer, one.slack_amount * by_share]
        expected = one.value * dearer + one.amount * by_share
        spared = spared + np.maximum(expected, 0) * one.may_be_none(_tail(level))
    unit = ((np.abs(fixed) + np.abs(by_amount) * large) * units * weights).max(axis=0)
    gross = Tally(np.abs(cells).sum(axis=0), variance, unit, 1 - 1 / units.max(axis=0))
    found = cost_quantile(cells.sum(axis=0), gross, np.array(swings), level)
    return np.where(np.less(level, 0.5), np.minimum(found, cells.sum(axis=0) - spared), found)


class Metrics:
    """Those of a binary decision, each worked out when it is asked for."""

    def __init__(self, matrix: Matrix, cost: Cost, beta: float) -> None:
        self._matrix, self._cost, self._beta = matrix, cost, beta
        self._counts = tp, fp, fn, tn = matrix.counts
        self._empty = ~matrix.outcomes.any(axis=-1)
        self.reason = np.where(self._empty, REASON_CODES["no_predictions"], matrix.reason)
        self._positives, self._negatives = tp + fn, fp + tn
        self._one_truth = np.where(tp + fn > 0, REASON_CODES["no_negatives"], REASON_CODES["no_positives"])

    def __getitem__(self, name: str) -> Estimates:
        return self._metric(name).unless_lacking(self._matrix.lacks_amounts(amounts_needed(name, self._cost)))

    def _metric(self, name: str) -> Estimates:
        counts, matrix = self._counts, self._matrix
        if name == "precision":
            # With no flag, it rests on the misses.
            on_flags = (matrix.flags > 0) | (matrix.missed.known > 0)
            reason = np.where(on_flags, matrix.caught.reason, self.reason)
            found = self._share(precision(counts), precision_split, [TP, FP], reason, "nothing_flagged")
            return replace(found, worse=0)
        if name == "recall":
            return self._share(recall(counts), recall_split, [TP, FN], self.reason, self._one_truth)
        if name in ("f1", "fbeta"):
            beta = 1 if name == "f1" else self._beta
            split: Split = lambda matrix, level: fbeta_split(matrix, level, beta)  # noqa: E731
            return self._share(fbeta(counts, beta), split, [TP, FP, FN], self.reason, self._one_truth)
        if name == "accuracy":
            value = share(counts[TP] + counts[TN], counts[FP] + counts[FN])
            return self._share(value, accuracy_split, [TP, FP, FN], self.reason, self._one_truth)
        if name in ("cost", "cost_per_prediction"):
            per = np.maximum(counts.sum(axis=0), 1) if name == "cost_per_prediction" else 1
            quantiles = _bounded(
                lambda matrix, level: _cost_quantile(matrix, level, self._cost) / per, matrix
            )
            value = total_cost(counts, matrix.amounts, self._cost) / per
            return Estimates.of(value, self.reason, self._one_truth, self._labels([TP, FP, FN]), quantiles, 1)
        value, undefined = self._plain(name)
        return Estimates.of(value, self.reason, undefined, self._labels([TP, FP, FN]))

    def _plain(self, name: str) -> tuple[Floats, str | Ints]:
        """A metric with no interval, and why it may be undefined."""
        tp, fp, fn, tn = counts = self._counts
        positives, negatives, one_truth = self._positives, self._negatives, self._one_truth
        match name:
            case "balanced_accuracy":
                return (recall(counts) + share(tn, fp)) / 2, one_truth
            case "mcc":
                spread = np.sqrt((tp + fp) * positives * negatives * (tn + fn))
                both = (positives > 0) & (negatives > 0)
                return ratio(tp * tn - fp * fn, spread, np.nan), np.where(
                    both, REASON_CODES["one_decision"], one_truth
                )
            case "kappa":
                by_chance = (tp + fp) * negatives + positives * (tn + fn)
                return ratio(2 * (tp * tn - fp * fn), by_chance, np.nan), one_truth
            case "specificity":
                return share(tn, fp), "no_negatives"
            case "false_positive_rate":
                return share(fp, tn), "no_negatives"
            case "prevalence" | "accuracy_flagging_everything":
                return share(positives, negatives), one_truth
            case "accuracy_flagging_nothing":
                return share(negatives, positives), one_truth
            case "recall_by_amount":
                return recall(self._matrix.amounts), np.where(
                    positives > 0, REASON_CODES["no_amounts"], one_truth
                )
        # Every item goes to the cells of one decision.
        cells = {"cost_flagging_nothing": [FN, TN], "cost_flagging_everything": [TP, FP]}[name]
        moved = np.eye(4)[cells * 2].T
        counts, amounts = np.tensordot(moved, counts, 1), np.tensordot(moved, self._matrix.amounts, 1)
        return total_cost(counts, amounts, self._cost), one_truth

    def _labels(self, cells: list[int]) -> Floats:
        return np.asarray(self._matrix.outcomes[..., cells].sum(axis=-1))

    def _share(
        self, value: Floats, split: Split, cells: list[int], reason: Ints, undefined: str | Ints
    ) -> Estimates:
        quantiles = _bounded(lambda matrix, level: share_quantile(*split(matrix, level), level), self._matrix)
        return Estimates.of(value, reason, undefined, self._labels(cells), quantiles)


NAMES = (
    *(
        "precision",
        "recall",
        "f1",
        "accuracy",
        "cost",
        "cost_per_prediction",
        "balanced_accuracy",
        "mcc",
        "kappa",
        "fbeta",
    ),
    *("specificity", "false_positive_rate", "prevalence", "recall_by_amount"),
    *(
        "accuracy_flagging_nothing",
        "accuracy_flagging_everything",
        "cost_flagging_nothing",
        "cost_flagging_everything",
    ),
)


def observed(matrix: Matrix) -> dict[str, Floats]:
    """By the plain formulas, from the labels as they are."""
    seen = np.moveaxis(matrix.outcomes[..., :4], -1, 0)
    flags_wait = (matrix.flags > 0) & (seen[TP] + seen[FP] == 0)
    return {
        "precision": np.where(flags_wait, np.nan, precision(seen)),
        "recall": recall(seen),
        "f1": fbeta(seen),
    }


def observed_cost(matrix: Matrix, cost: Cost) -> Floats:
    seen, amounts = (np.moveaxis(each[..., :4], -1, 0) for each in (matrix.outcomes, matrix.outcome_amounts))
    return total_cost(seen, amounts, cost)
