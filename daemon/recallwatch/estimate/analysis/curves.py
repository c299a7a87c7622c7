"""What every threshold would do, from the positives and negatives in each bin of the score."""

from typing import NamedTuple

import numpy as np

from recallwatch.config.quality import Cost
from recallwatch.estimate.metrics import error_costs
from recallwatch.model.analysis import Curve, OperatingPoint
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.store.join.score_grid import SCORE_EDGES

_EDGES = np.append(SCORE_EDGES, np.finfo(np.float64).max)
_ROUNDING = 1e-12


class Histogram(NamedTuple):
    """Only bins that hold something, lowest first."""

    bins: Ints
    positives: Floats
    negatives: Floats
    positive_amounts: Floats
    negative_amounts: Floats
    lowest_scores: Floats  # A bin in which scores crowd comes once for each of its finer cells.


def curve_of(histogram: Histogram, cost: Cost) -> Curve:
    """From flagging everything to flagging nothing. Each threshold is an edge, so its counts are exact."""
    tp, fn = _above_and_below(histogram.positives)
    fp, _ = _above_and_below(histogram.negatives)
    # Where late positives are scaled up, a thin bin's negatives can fall below zero.
    negatives = max(fp[0], 0)
    fp = np.minimum(np.maximum.accumulate(fp[::-1])[::-1], negatives)
    tn = negatives - fp
    amounts = (*_above_and_below(histogram.positive_amounts), *_above_and_below(histogram.negative_amounts))
    total = np.zeros(len(tp))
    for unit, count, amount in zip(
        (cost.tp, cost.fn, cost.fp, cost.tn), (tp, fn, fp, tn), amounts, strict=True
    ):
        total += unit.fixed * count + unit.amount * amount
    thresholds = np.append(histogram.lowest_scores, _EDGES[int(histogram.bins[-1]) + 1])
    return Curve(thresholds, tp, fp, fn, tn, total)


def roc_auc(curve: Curve) -> float:
    return float(-np.trapezoid(curve.tp, curve.fp) / (curve.tp[0] * curve.fp[0]))


def average_precision(curve: Curve) -> float:
    """The step function that scikit-learn sums, with a bin's scores read as ties."""
    return float(-np.diff(curve.tp) @ _precisions(curve)[:-1] / curve.tp[0])


def cheapest(curve: Curve) -> OperatingPoint:
    """Of equally cheap thresholds, the one that flags least."""
    least = curve.cost.min()
    return _point(curve, int(np.flatnonzero(curve.cost <= least + abs(least) * _ROUNDING)[-1]))


def at_precision(curve: Curve, precision: float) -> OperatingPoint | None:
    return _best_recall(curve, (_precisions(curve) >= precision - _ROUNDING) & (curve.tp > 0))


def at_budget(curve: Curve, share: float) -> OperatingPoint | None:
    flagged = curve.tp + curve.fp
    return _best_recall(curve, flagged <= (share + _ROUNDING) * flagged[0])


def break_even(histogram: Histogram, cost: Cost) -> float | None:
    """How many false alarms one more catch is worth, at the mean amounts."""
    positives, negatives = histogram.positives.sum(), histogram.negatives.sum()
    of_positive = histogram.positive_amounts.sum() / positives if positives else 0
    of_negative = histogram.negative_amounts.sum() / negatives if negatives else 0
    catch, false_alarm = error_costs(cost, of_positive, of_negative)
    return float(catch / false_alarm) if false_alarm > 0 else None


def _above_and_below(by_bin: Floats) -> tuple[Floats, Floats]:
    return np.append(np.cumsum(by_bin[::-1])[::-1], 0), np.append(0, np.cumsum(by_bin))


def _precisions(curve: Curve) -> Floats:
    flagged = curve.tp + curve.fp
    precisions: Floats = curve.tp / np.where(flagged > 0, flagged, 1)
    return precisions


def _best_recall(curve: Curve, allowed: Bools) -> OperatingPoint | None:
    if not allowed.any():
        return None
    return _point(curve, int(np.flatnonzero(allowed & (curve.tp >= curve.tp[allowed].max()))[-1]))


def _point(curve: Curve, at: int) -> OperatingPoint:
    tp, fp, fn, tn = (float(column[at]) for column in (curve.tp, curve.fp, curve.fn, curve.tn))
    precision = tp / (tp + fp) if tp + fp else 0.0 if fn else None
    recall = tp / (tp + fn) if tp + fn else None
    return OperatingPoint(
        float(curve.threshold[at]), tp, fp, fn, tn, precision, recall, float(curve.cost[at])
    )
