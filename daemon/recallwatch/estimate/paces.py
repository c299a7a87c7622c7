"""How the delay of a segment, a model, a class or a range of scores differs from the common one."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from recallwatch.estimate.cohorts import ratio, sums
from recallwatch.estimate.delays import arrived_by, reverse_hazard
from recallwatch.model.arrays import Floats, Ints

OWN_DELAY_CHANCE = 0.05  # that a group has a delay of its own
_DIFFERENCE_VARIANCE = 0.5  # of the logarithm of its hazard, if it has
_LABELS_IN_A_BIN = 2  # A bin's own hazard counts for half once it has so many labels.
_NEGLIGIBLE = 0.1  # A group that is less likely than this to differ is left with the common curve.


@dataclass(frozen=True)
class Paces:
    """Arrays are by cohort and then by curve. The first curve is the common one."""

    curve_of: Ints  # by the group's code; the last entry serves every higher code
    factor: Floats  # the share of the group's labels that is in, over that share for all groups
    variance: Floats  # of its logarithm
    chance: Floats  # by curve: that it is not the common one

    def curves(self, codes: Ints) -> Ints:
        return self.curve_of.take(codes, mode="clip")

    def differs(self, code: int) -> bool:
        return bool(self.chance[self.curves(np.array(code))] > 1 / 2)

    def with_curve(self, code: int, factor: Floats, variance: Floats) -> "Paces":
        curve_of = self.curves(np.arange(max(len(self.curve_of), code + 2)))
        curve_of[code] = len(self.chance)
        columns = np.column_stack([self.factor, factor]), np.column_stack([self.variance, variance])
        return Paces(curve_of, *columns, np.append(self.chance, 1))


def fit_paces(code: Ints, delay: Ints, lived: Ints, count: Floats, edges: Floats, ages: Floats) -> Paces:
    """Each row's `delay` is among the bins that its cohort has `lived`. `ages` is by cohort."""
    codes, group = np.unique(code, return_inverse=True)
    curve_of, bins = np.zeros(int(code.max(initial=0)) + 2, np.intp), len(edges) - 1
    if len(codes) < 2:
        return Paces(curve_of, np.ones((len(ages), 1)), np.zeros((len(ages), 1)), np.zeros(1))
    within, left = (
        sums(group * (bins + 1) + at, count, len(codes) * (bins + 1)).reshape(-1, bins + 1)[:, :-1]
        for at in (delay, lived)
    )
    at_risk = np.cumsum(within - left, axis=1)
    common = reverse_hazard(within.sum(axis=0), at_risk.sum(axis=0))
    open_bins = (common > 0) & (common < 1)
    within, at_risk = np.maximum(within, 0) * open_bins, np.maximum(at_risk, 0) * open_bins
    expected = at_risk * common

    # The log-rank test, as a Bayes factor.
    information = (expected * (1 - common) * (1 - ratio(at_risk, at_risk.sum(axis=0)))).sum(axis=1)
    gain = (within - expected).sum(axis=1) ** 2 / (information + 1 / _DIFFERENCE_VARIANCE)
    differs = expit(logit(OWN_DELAY_CHANCE) + (gain - np.log1p(information * _DIFFERENCE_VARIANCE)) / 2)
    own = np.flatnonzero(differs > _NEGLIGIBLE)
    curve_of[codes[own]] = 1 + np.arange(len(own))
    within, at_risk, expected, differs = within[own], at_risk[own], expected[own], differs[own, None]

    prior = 1 / _DIFFERENCE_VARIANCE
    overall = (within.sum(axis=1, keepdims=True) + prior) / (expected.sum(axis=1, keepdims=True) + prior)
    relative = (within + _LABELS_IN_A_BIN * overall) / (expected + _LABELS_IN_A_BIN)
    hazard = np.where(open_bins, np.minimum(common * relative, (1 + common) / 2), common)
    kept = np.where(open_bins, (1 - hazard) / (1 - common * open_bins), 1)
    logarithm = np.log(arrived_by(1 - kept))
    noise = np.zeros_like(logarithm)
    noise[:, :-1] = np.cumsum((hazard**2 * open_bins / (within + _LABELS_IN_A_BIN))[:, ::-1], axis=1)[:, ::-1]

    place = np.interp(ages, edges, np.arange(bins + 1))
    below = np.minimum(place.astype(np.intp), bins - 1)

    def by_cohort(by_edge: Floats) -> Floats:
        between = by_edge[:, below] + (place - below) * (by_edge[:, below + 1] - by_edge[:, below])
        return np.vstack([np.zeros(len(ages)), between]).T

    variance = differs * noise + differs * (1 - differs) * logarithm**2
    return Paces(curve_of, np.exp(by_cohort(differs * logarithm)), by_cohort(variance), np.append(0, differs))
