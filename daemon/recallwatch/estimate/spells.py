"""How freely reports have come in calendar time, for predictions of every age alike.

One inquiry may turn up dozens of old misses in a day. The more the flow varies in such spells, the less a
period's first reports say about its rate. The flow may also take a step, as when a team begins to work
off its backlog. Both show in the cohorts that were waiting then, given each one's number of reports so far.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from recallwatch.estimate.cohorts import HORIZONS_REMEMBERED, Cohorts, ratio, sums
from recallwatch.estimate.delays import Delay, Triangle
from recallwatch.estimate.deliveries import Deliveries
from recallwatch.model.arrays import Floats, Ints

_SPELLS_IN_A_HORIZON, _TICKS_IN_A_SPELL = 12, 4
_TICKS = (HORIZONS_REMEMBERED * _SPELLS_IN_A_HORIZON + 1) * _TICKS_IN_A_SPELL
_STEP_TICKS = _SPELLS_IN_A_HORIZON * _TICKS_IN_A_SPELL  # An older step has become the usual flow.
_STEP_CHANCE = 0.02  # in that time
_LASTING = 0.5  # of the spells' variance, which is taken not to average out over a cohort's reports
_STEP_FACTORS = np.array([0.3, 0.4, 0.5, 0.6, 0.7, 1.4, 1.7, 2, 2.5, 3.3])  # all equally likely


@dataclass(frozen=True)
class Spells:
    dispersion: float  # how many times more than by chance a spell's reports vary, beside any step
    evened: Triangle  # without the step
    # By cohort: the reports that it has had for each that it would have had without a step, and the variance.
    factor: Floats
    variance: Floats

    def due(self, usual: Floats) -> Floats:
        """The share of each cohort's reports that is in. Those still to come are not taken to be changed."""
        return ratio(usual * self.factor, 1 + np.minimum(usual, 1) * (self.factor - 1))


def fit_spells(
    triangle: Triangle, delay: Delay, shift: Ints, cohorts: Cohorts, deliveries: Deliveries
) -> Spells:
    """`delay` is the curve at the usual speed, and `shift` each cohort's speed in bins."""
    length = cohorts.horizon / (_SPELLS_IN_A_HORIZON * _TICKS_IN_A_SPELL)
    edges, ages = triangle.edges, (cohorts.youngest_age + cohorts.oldest_age) / 2
    bins, cohort = np.arange(len(edges)), np.arange(len(cohorts))[:, None]
    # By cohort and bin of delay: the tick of the calendar, the latest first, and the chance of a report.
    tick = np.clip((ages[:, None] - (edges[1:] + edges[:-1]) / 2) / length, 0, _TICKS - 1).astype(np.intp)
    chance = np.maximum(np.diff(delay.arrived[triangle.at_usual_speed(bins, shift[:, None])]), 0)
    chance *= bins[:-1] < triangle.lived[:, None]
    shares = sums((cohort * _TICKS + tick).ravel(), chance.ravel(), len(cohorts) * _TICKS).reshape(-1, _TICKS)
    # What a delivery has held up or brought forward is explained already.
    begins, (since, until) = np.arange(_TICKS) * length, deliveries.stretches[:, :, None]
    plain = ~((begins < since + length) & (begins > until - 2 * length)).any(axis=0)
    of_row = tick[triangle.cohort, triangle.low]
    count = np.maximum(triangle.count, 0) * plain[of_row]
    labels, came = sums(triangle.cohort, count, len(cohorts)), sums(of_row, count, _TICKS)

    # Steps are by factor, and then by the oldest tick that they reach.
    factors, reached = _STEP_FACTORS[:, None], np.arange(_TICKS)
    gain = came[:_STEP_TICKS].cumsum() * np.log(factors) - labels @ np.log(_had(shares * plain))
    best, oldest = np.unravel_index(gain.argmax(), gain.shape)
    without, with_one = (
        _variation(labels, came, shares * plain * np.where(reached <= oldest, factor, 1))
        for factor in (1, _STEP_FACTORS[best])
    )
    prior = _STEP_CHANCE / gain.size
    chances = softmax(np.append(np.log(prior) + gain / np.sqrt(without[0] * with_one[0]), 0))[:-1].reshape(
        gain.shape
    )
    had = np.log(_had(shares))
    mean, squares = (np.einsum("ft,fct->c", chances, had**power) for power in (1, 2))
    by_tick = np.exp((np.log(_STEP_FACTORS) @ chances) @ (reached[:_STEP_TICKS, None] >= reached))
    dispersion, unsteadiness = without + chances.sum() * (with_one - without)
    return Spells(
        float(dispersion),
        replace(triangle, count=triangle.count / by_tick[of_row]),
        np.exp(mean),
        np.maximum(squares - mean**2, 0) + _LASTING * unsteadiness,
    )


def _had(shares: Floats) -> Floats:
    """By factor, cohort and oldest tick: the reports so far with such a step, over those without."""
    since = ratio(shares[:, :_STEP_TICKS].cumsum(axis=1), shares.sum(axis=1, keepdims=True))
    return np.asarray(1 + (_STEP_FACTORS[:, None, None] - 1) * since)


def _variation(labels: Floats, came: Floats, shares: Floats) -> Floats:
    """The spells' variance over that of chance, and what is beyond chance over their squared mean."""
    shares, came = (
        each.reshape(*each.shape[:-1], -1, _TICKS_IN_A_SPELL).sum(axis=-1) for each in (shares, came)
    )
    shares = ratio(shares, shares.sum(axis=1, keepdims=True))
    expected, by_chance = labels @ shares, (labels @ (shares * (1 - shares))).sum()
    excess = max((came - expected) @ (came - expected) - by_chance, 0)
    return np.array([1 + excess / (by_chance + 1), excess / (expected @ expected + 1)])
