"""A day from which every report that is still due comes faster or slower, however old its prediction.

A bank that doubles its staff does that. It is told from two things that look like it: a new speed for new
predictions only, and a flow that grows or shrinks without running out any sooner or later.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from recallwatch.estimate.cohorts import Cohorts, ratio, sums
from recallwatch.estimate.delays import Delay, Triangle
from recallwatch.estimate.rates import DRIFTS, JUMP_CHANCE, JUMP_VARIANCE
from recallwatch.estimate.speed import smooth_curve
from recallwatch.model.arrays import Floats, Ints

_FACTORS: Floats = np.array([0.5, 0.7, 1.3, 1.6, 2, 2.7])[:, None, None]  # all equally likely
# How long ago, in terms. After an older change, few of the reports that are due are of older predictions.
_ONSETS: Floats = np.array([0.1, 0.2, 0.3, 0.45, 0.6, 0.75, 0.95, 1.2, 1.5])[:, None]
_PRIOR = np.log(JUMP_CHANCE * np.diff(_ONSETS, axis=0, prepend=0).T / len(_FACTORS))
REACH = float(_ONSETS.max())
_RATE_VARIANCE = DRIFTS[1] ** 2 * REACH
_LONGEST_DELAY = 0.8  # of the horizon. Later reports may pile up at a deadline, which no tempo moves.
_NEGLIGIBLE, _TINY = 0.002, 1e-4


class Tempo(NamedTuple):
    """Each likely change: its chance, and by cohort the share of the reports that is then in."""

    chances: Floats
    due: Floats

    def mixed_with(self, due: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """The share that is in and the variance of its logarithm, from what they are with no such change."""
        apart = np.log((self.due + _TINY) / (due + _TINY))
        mean = self.chances @ apart
        return due * np.exp(mean), variance + np.maximum(self.chances @ apart**2 - mean**2, 0)


def fit_tempo(
    triangle: Triangle, usual: Delay, speed: Floats, items: Floats, cohorts: Cohorts, dispersion: float
) -> Tempo | None:
    """`usual` is the curve of the whole triangle, and `speed` each cohort's if there is no new tempo."""
    age_before = cohorts.youngest_age - REACH * cohorts.term
    lived = np.maximum(np.searchsorted(triangle.edges, age_before, "right") - 1, 0)
    triangle = triangle.without_withdrawals()
    old = triangle.count * (triangle.high <= lived[triangle.cohort])
    before = replace(triangle, count=old, lived=lived).learn(prior=usual.arrived)
    last = np.searchsorted(triangle.edges, _LONGEST_DELAY * cohorts.horizon)
    triangle = replace(
        triangle, count=triangle.count * (triangle.high <= last), lived=np.minimum(triangle.lived, last)
    )
    factor = np.exp(speed - ratio(old @ speed[triangle.cohort], old.sum()))
    latest = _Latest(
        triangle, lived, _continued(before.edges, smooth_curve(before)), items, cohorts, dispersion
    )
    gains = np.array([latest.with_tempo(), latest.with_flow()]).swapaxes(0, 1)
    delays, rate = latest.with_speeds(factor)
    # A tempo that would take a change of the rate is the less likely for it, but none may explain one away.
    gains = gains[0] - delays + np.minimum(gains[1] - rate, 0) + _PRIOR
    chances = softmax(np.append(gains, 0))
    chances = chances[: gains[0].size].reshape(gains[0].shape)
    if chances.sum() < _NEGLIGIBLE:
        return None
    before = _continued(before.edges, before.arrived)
    size, onset = np.nonzero(chances >= _NEGLIGIBLE * chances.max())
    factors, onsets = _FACTORS[size, 0], _ONSETS[onset] * cohorts.term
    youngest, oldest = (
        _stretched(age, age - onsets, factors) for age in (cohorts.youngest_age, cohorts.oldest_age)
    )
    in_the_end = _stretched(cohorts.horizon, cohorts.oldest_age - onsets, factors)
    due = ratio(before.mean_between(youngest, oldest), np.interp(in_the_end, before.edges, before.arrived))
    return Tempo(chances[size, onset], np.where(cohorts.settled, 1, due))


def _continued(edges: Floats, arrived: Floats) -> Delay:
    """Past the horizon, as over its last tenth: at a faster tempo, late reports come in time."""
    further = np.array([1.1, _FACTORS.max()])
    slope = max(arrived[-1] - np.interp(0.9 * edges[-1], edges, arrived), 0) / 0.1
    edges, arrived = np.r_[edges, further * edges[-1]], np.r_[arrived, arrived[-1] + (further - 1) * slope]
    return Delay(edges, arrived, 0 * edges)


def _stretched(delay: Floats | float, at: Floats, factor: Floats) -> Floats:
    """What a delay amounts to, if time has run faster by this `factor` since the prediction was `at` old."""
    return np.asarray(delay + (factor - 1) * np.maximum(delay - np.maximum(at, 0), 0))


class _Latest:
    """The reports that came after their cohorts had `lived` so many bins. Times are in terms.

    The methods give two log likelihoods: of the delays, and of the young cohorts' rate. Each is by factor
    and onset, where there are those.
    """

    def __init__(
        self,
        triangle: Triangle,
        lived: Ints,
        curve: Delay,
        items: Floats,
        cohorts: Cohorts,
        dispersion: float,
    ) -> None:
        self._dispersion = dispersion
        self._edges, self._arrived = curve.edges / cohorts.term, curve.arrived
        ages = (cohorts.youngest_age + cohorts.oldest_age) / 2 / cohorts.term
        is_new = triangle.high > lived[triangle.cohort]
        labels, old = (sums(triangle.cohort, triangle.count * each, len(items)) for each in (True, ~is_new))
        self._count = triangle.count[is_new]

        # A point is a cohort and a delay. Each report has the two edges of its bin. Each open cohort has what
        # it had lived through before, and what it has now.
        is_open, is_young = triangle.lived > lived, ages < REACH
        cohort = np.r_[np.tile(triangle.cohort[is_new], 2), np.tile(np.flatnonzero(is_open), 2)]
        edge = np.r_[triangle.low[is_new], triangle.high[is_new], lived[is_open], triangle.lived[is_open]]
        self._cohort, self._points, self._at = cohort, self._edges[edge], ages[cohort] - _ONSETS
        self._weights = np.r_[old[is_open], -labels[is_open]]
        exposure = items * self._share(self._edges[triangle.lived])
        just_before = ~is_young & (ages < 2 * REACH)
        rate = ratio(labels @ just_before, exposure @ just_before)
        self._young = labels @ is_young, np.r_[0 * old[is_open], (rate * items * is_young)[is_open]]

    def with_tempo(self) -> Floats:
        return self._fit(self._share(_stretched(self._points, self._at, _FACTORS)))

    def with_flow(self) -> Floats:
        shares = self._share(self._points)
        after = shares - self._share(np.minimum(self._points, self._at))
        return self._fit(shares + (_FACTORS - 1) * after)

    def with_speeds(self, factor: Floats) -> Floats:
        """`factor` is by cohort."""
        return self._fit(self._share(self._points * factor[self._cohort]))

    def _share(self, delays: Floats) -> Floats:
        return np.interp(delays, self._edges, self._arrived)

    def _fit(self, shares: Floats) -> Floats:
        """From the share that is in at each point. The young cohorts' rate is the usual one, or jumps."""
        low, high, shares = np.split(shares, [len(self._count), 2 * len(self._count)], axis=-1)
        seen, usual = self._young
        moved = np.log((seen + 1) / (shares @ usual + 1)) ** 2
        steady, jumped = (
            np.log(chance) - (moved / variance + np.log(variance)) / 2
            for chance, spread in ((1, _RATE_VARIANCE), (JUMP_CHANCE * REACH, JUMP_VARIANCE))
            for variance in [spread + self._dispersion / (seen + 1)]
        )
        delays = np.log(high - low + _TINY**3) @ self._count + np.log(shares + _TINY**2) @ self._weights
        return np.array([delays / self._dispersion, np.logaddexp(steady, jumped)])
