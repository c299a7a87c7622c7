"""Figures that are no function of one confusion matrix, dressed as one.

A mean of shares stands in as a recall, and a sum of costs as the amount of the misses. They then get
their intervals and verdicts by the same rules as every other figure.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.estimate.cells import FN, TN, TP, Cells, CellTotals, concatenate
from recallwatch.estimate.metrics import figures
from recallwatch.model.arrays import Floats, Ints
from recallwatch.model.estimates import Estimate

_COSTS_AS_AMOUNTS = {"cost": {"fn": {"amount": 1}, "tn": {"amount": 1}}}


class Reading(NamedTuple):
    """One figure for each group, as the metric `metric` of `cells`."""

    cells: Cells
    metric: str
    monitor: Monitor

    def figures(self) -> list[Estimate]:
        found = figures(self.cells, self.monitor, (self.metric,))[self.metric]
        return [
            Estimate(withheld=reason) if reason and figure.withheld == "no_predictions" else figure
            for figure, reason in zip(found, self.cells.reasons, strict=True)
        ]

    def first(self, groups: int) -> "Reading":
        return self._replace(cells=self.cells.take(slice(groups)))


def chained(readings: list[Reading]) -> Reading:
    return readings[0]._replace(cells=concatenate([reading.cells for reading in readings]))


def share(value: Floats, size: Floats, doubt: Ints, like: Cells, monitor: Monitor) -> Reading:
    """`size` is how many plain labels would tell as much."""
    count = np.zeros((len(like), 4))
    size = np.where(np.isnan(value) | (doubt > 0), 0, size)
    count[:, TP], count[:, FN] = np.nan_to_num(value) * size, (1 - np.nan_to_num(value)) * size
    nothing = np.zeros_like(count)
    return Reading(_dressed(like, doubt, count, count, nothing, nothing), "recall", monitor)


def cost(costs: Floats, variances: Floats, unit: float, items: Cells) -> Reading:
    """Both arrays are by group, then for [costs, gains]. `unit` is what one more error could cost."""
    count, variance, amount, amount_variance = np.zeros((4, len(items), 4))
    count[:, TP] = items.outcomes.sum(axis=1)
    amount[:, [FN, TN]], amount_variance[:, [FN, TN]] = costs, variances
    unit = unit or 1
    amount_variance[:, FN] += (1e-6 * unit) ** 2  # so that the size of an error is known before there is one
    variance[:, [FN, TN]] = amount_variance[:, [FN, TN]] / unit**2
    cells = _dressed(items, items.doubt.max(axis=1), count, variance, amount, amount_variance)
    return Reading(cells, "cost_per_prediction", Monitor.model_validate(_COSTS_AS_AMOUNTS))


def _dressed(like: Cells, doubt: Ints, *measures: Floats) -> Cells:
    count, variance, amount, amount_variance = measures
    zeros, ones = np.zeros((len(like), 2)), np.ones((len(like), 2))
    estimate = CellTotals(count, variance, amount, amount_variance, zeros, zeros, ones, zeros, zeros)
    # Nothing bounds what missing labels could do to a stand-in, so a group in doubt reads as empty.
    outcomes = like.outcomes * (doubt == 0)[:, None]
    doubts = np.column_stack([doubt, doubt])
    return replace(like, outcomes=outcomes, known=estimate, totals=estimate, aligned=estimate, doubt=doubts)
