"""Each metric of a confusion matrix, and its quantiles. NaN here means undefined, and goes no further."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from recallwatch.config.quality import Cost
from recallwatch.estimate.cells import FN, FP, NEGATIVES, POSITIVES, TN, TP, CellTotals
from recallwatch.estimate.cohorts import ratio
from recallwatch.estimate.intervals import Tally, share_quantile, sum_quantile
from recallwatch.model.arrays import Floats

Level = Floats | float


def share(part: Floats, rest: Floats) -> Floats:
    return ratio(part, part + rest, np.nan)


def precision(count: Floats) -> Floats:
    """It is 0 where nothing was flagged and positives were missed."""
    nothing_flagged = (count[:, TP] + count[:, FP] <= 0) & (count[:, FN] > 0)
    return np.where(nothing_flagged, 0, share(count[:, TP], count[:, FP]))


def recall(count: Floats) -> Floats:
    return share(count[:, TP], count[:, FN])


def fbeta(count: Floats, beta: float = 1) -> Floats:
    return share((1 + beta**2) * count[:, TP], count[:, FP] + beta**2 * count[:, FN])


def mcc(count: Floats) -> Floats:
    tp, fp, fn, tn = count.T
    return ratio(tp * tn - fp * fn, np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)), np.nan)


def unit_costs(cost: Cost) -> tuple[Floats, Floats]:
    """By cell: the fixed part, and the share of the amount."""
    cells = (cost.tp, cost.fp, cost.fn, cost.tn)
    return np.array([cell.fixed for cell in cells], float), np.array([cell.amount for cell in cells], float)


def error_costs(cost: Cost, of_positive: float, of_negative: float) -> tuple[float, float]:
    """What a miss and a false alarm of these amounts cost more than the right decision."""
    return (
        cost.fn.fixed - cost.tp.fixed + (cost.fn.amount - cost.tp.amount) * of_positive,
        cost.fp.fixed - cost.tn.fixed + (cost.fp.amount - cost.tn.amount) * of_negative,
    )


def total_cost(count: Floats, amount: Floats, cost: Cost) -> Floats:
    fixed, by_amount = unit_costs(cost)
    return count @ fixed + amount @ by_amount


def tally(estimate: CellTotals, cell: int) -> Tally:
    decision = cell // 2
    count = np.maximum(estimate.count[:, cell], 0)
    return Tally(count, estimate.variance[:, cell], estimate.unit[:, decision], estimate.lean[:, decision])


def tallies(estimate: CellTotals, level: Level) -> tuple[Tally, Tally, Tally, Tally]:
    """The four cells with the slack at its best for a level above a half, and else at its worst."""
    tp, fp, fn, tn = (tally(estimate, cell) for cell in (TP, FP, FN, TN))
    best = np.greater(level, 0.5)
    caught, missed = np.minimum(estimate.slack[:, 0], fp.count) * best, estimate.slack[:, 1] * ~best
    return _grown(tp, caught), _grown(fp, -caught), _grown(fn, missed), _grown(tn, -missed)


def recall_quantile(estimate: CellTotals, level: Level) -> Floats:
    tp, _, fn, _ = tallies(estimate, level)
    return share_quantile(tp, fn, level)


def precision_quantile(estimate: CellTotals, level: Level) -> Floats:
    """Where false alarms are the flags less the projected catches, one error moves both."""
    tp, fp, _, _ = tallies(estimate, level)
    projected, flags = estimate.projected[:, 0], tp.count + fp.count
    unit = np.where(projected > 0, 1, tp.unit)
    tp = replace(tp, variance=np.where(projected > 0, tp.count, tp.variance), unit=unit)
    fp = replace(fp, unit=unit)
    middle = ratio(tp.count, flags)
    reach = np.hypot(share_quantile(tp, fp, level) - middle, ndtri(level) * ratio(np.sqrt(projected), flags))
    quantile: Floats = np.clip(middle + np.sign(np.subtract(level, 0.5)) * reach, 0, 1)
    return quantile


def fbeta_quantile(estimate: CellTotals, level: Level, beta: float = 1) -> Floats:
    tp, fp, fn, _ = tallies(estimate, level)
    moved = estimate.projected[:, 0] * (1 + 2 * ratio(fp.count + beta**2 * fn.count, tp.count))
    errors = replace(fp, variance=fp.variance + moved).plus(fn.times(beta**2))
    return share_quantile(tp.times(1 + beta**2), errors, level)


def cost_quantile(estimate: CellTotals, level: Level, cost: Cost) -> Floats:
    fixed, by_amount = unit_costs(cost)
    count, amount = np.maximum(estimate.count, 0), estimate.amount
    cells = count * fixed + amount * by_amount
    mean_amount = np.abs(ratio(amount, count))
    variance = estimate.variance * fixed * (fixed + 2 * by_amount * mean_amount)
    variance = np.abs(variance + estimate.amount_variance * by_amount**2)
    variance[:, NEGATIVES] += estimate.projected * (fixed + by_amount * mean_amount)[:, NEGATIVES] ** 2
    # One more error would be as large as those that carry the variance, or else as any item.
    large = np.sqrt(ratio(estimate.amount_variance, estimate.variance))
    large = np.maximum(large, np.abs(ratio(amount.sum(axis=1), count.sum(axis=1)))[:, None])
    unit = (np.abs(fixed) + np.abs(by_amount) * large) * np.repeat(estimate.unit, 2, axis=1)

    def part(sign: int) -> Tally:
        chosen = (sign * cells > 0) | (cells == 0) & (sign * (fixed + by_amount) > 0)
        sums = (np.abs(cells) * chosen).sum(axis=1), (variance * chosen).sum(axis=1)
        return Tally(*sums, (unit * chosen).max(axis=1), estimate.lean.max(axis=1))

    costs, gains = part(1), part(-1)
    reach = np.hypot(
        sum_quantile(costs, level) - costs.count, sum_quantile(gains, np.subtract(1, level)) - gains.count
    )
    direction = np.sign(np.subtract(level, 0.5))
    swings = (
        estimate.slack * (fixed[POSITIVES] - fixed[NEGATIVES]),
        estimate.slack_amount * (by_amount[POSITIVES] - by_amount[NEGATIVES]),
    )
    for swing in np.concatenate(swings, axis=1).T:
        reach = reach + np.maximum(direction * swing, 0)
    quantile: Floats = costs.count - gains.count + direction * reach
    return np.where(gains.unit > 0, quantile, np.maximum(quantile, 0))


def _grown(cell: Tally, items: Floats) -> Tally:
    count = np.maximum(cell.count + items, 0)
    variance = np.where(items < 0, cell.variance * ratio(count, cell.count), cell.variance + items)
    return Tally(count, variance, cell.unit, cell.lean)
