"""Busy and quiet spells, in which reports come more or less freely for predictions of every age.

One inquiry may turn up dozens of old misses in a day. The more the flow varies like that, the less a period's
first reports say about its rate.
"""

import numpy as np

from recallwatch.estimate.cohorts import HORIZONS_REMEMBERED, Cohorts, ratio, sums
from recallwatch.estimate.delays import Delay, Triangle
from recallwatch.estimate.deliveries import Deliveries
from recallwatch.model.arrays import Ints

_SPELLS_IN_A_HORIZON = 12


def spell_dispersion(
    triangle: Triangle, delay: Delay, shift: Ints, cohorts: Cohorts, deliveries: Deliveries
) -> float:
    """How many times more than by chance the reports of a spell vary, given each cohort's number so far.

    `delay` is the curve at the usual speed, and `shift` each cohort's speed in bins.
    """
    if cohorts.settled.all():
        return 1
    length, size = cohorts.horizon / _SPELLS_IN_A_HORIZON, HORIZONS_REMEMBERED * _SPELLS_IN_A_HORIZON + 1
    edges, ages = triangle.edges, (cohorts.youngest_age + cohorts.oldest_age) / 2
    bins, cohort = np.arange(len(edges)), np.arange(len(cohorts))[:, None]
    # By cohort and bin of delay: the spell, and the chance of a report.
    spell = np.clip((ages[:, None] - (edges[1:] + edges[:-1]) / 2) / length, 0, size - 1).astype(np.intp)
    chance = np.maximum(np.diff(delay.arrived[triangle.at_usual_speed(bins, shift[:, None])]), 0)
    # What a delivery has held up or brought forward is explained already.
    begins, (since, until) = np.arange(size) * length, deliveries.stretches[:, :, None]
    plain = ~((begins < since) & (begins + length > until - length / 2)).any(axis=0)
    chance *= plain[spell] & (bins[:-1] < triangle.lived[:, None])
    shares = sums((cohort * size + spell).ravel(), chance.ravel(), len(cohorts) * size).reshape(-1, size)
    shares = ratio(shares, shares.sum(axis=1, keepdims=True))

    of_row = spell[triangle.cohort, triangle.low]
    count = np.maximum(triangle.count, 0) * plain[of_row]
    labels = sums(triangle.cohort, count, len(cohorts))
    surplus, by_chance = sums(of_row, count, size) - labels @ shares, labels @ (shares * (1 - shares))
    return max(float((surplus @ surplus + 1) / (by_chance.sum() + 1)), 1)
