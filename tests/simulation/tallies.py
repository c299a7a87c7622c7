"""The fraud world as daily tallies, put straight to the scan that decides a page.

It leaves out the join and the estimator, so centuries can be run.
The delay curve and the clusters are still learned from the labels so far, by the daemon's own code.
The estimator can only hold a page back, and so this counts more false pages than the daemon would give.
"""

from functools import cache
from types import SimpleNamespace

import numpy as np

from recallwatch.alerts.incidents.catches import Catches
from recallwatch.alerts.incidents.change_points import FADED, SHOWN, Fit, Trail, dispersion_of
from recallwatch.alerts.incidents.signs import shortfall
from recallwatch.alerts.incidents.speeds import LOG_SPEEDS, RARITY, delay_fit, with_strays
from recallwatch.alerts.incidents.trails import periods
from recallwatch.estimate.delays import Triangle, delay_edges
from recallwatch.model.time import DAY
from tests.simulation.fraud import CHANGE, HORIZON, RECALL, lognormal
from tests.simulation.replay import START

KEPT = 270  # days; older ones are in one bucket
STRIDE = 8  # days between looks, while there is next to no evidence
EDGES = delay_edges(HORIZON)


class Tallies:
    """For `until` days from day `CHANGE`, the counts and the speed are so many times the usual."""

    def __init__(self, rng, frauds_a_day, days, cluster=1, catches=1, misses=1, speed=1, until=np.inf):
        after = (np.arange(days) >= CHANGE) & (np.arange(days) < CHANGE + until)
        groups = frauds_a_day / cluster * np.array([RECALL, 1 - RECALL])[:, None]
        caught, missed = (
            np.repeat(np.arange(days), rng.poisson(each))
            for each in groups * np.where(after, [[catches], [misses]], 1)
        )
        self.catches = np.bincount(caught, rng.geometric(1 / cluster, len(caught)), days)
        delay = lognormal(rng, len(missed), 20 * DAY / np.where(after[missed], speed, 1), 0.75)
        came = (missed + rng.random(len(missed)) + delay / DAY).astype(int)
        rows, of_miss = np.unique(
            [missed, np.searchsorted(EDGES, delay, "right") - 1, came], axis=1, return_inverse=True
        )
        self.day, self.bin, self.came = rows
        self.count = np.bincount(of_miss.ravel(), rng.geometric(1 / cluster, len(missed)))

    def trail(self, today):
        first = max(today - KEPT, 0)
        age = np.arange(today - first, 0, -1.0) * DAY
        cohorts = SimpleNamespace(
            oldest_age=age,
            youngest_age=age - DAY,
            settled=age > HORIZON,
            recent=age <= 2 * HORIZON,
            horizon=HORIZON,
        )
        rows = np.arange(*np.searchsorted(self.day, [first, today]))
        rows = rows[self.came[rows] < today]
        cohort, bins, count = self.day[rows] - first, self.bin[rows], self.count[rows]
        misses = np.bincount(cohort, count, len(age))

        lived = np.searchsorted(EDGES, age - DAY, "right") - 1
        kept = (bins < lived[cohort]) & cohorts.recent[cohort]
        triangle = Triangle(EDGES, cohort[kept], bins[kept], bins[kept] + 1, count[kept], lived)
        delay = with_strays(triangle.learn(), triangle)

        times = START + np.arange(first, today) * DAY
        starts, _ = periods(times, int(times[-1]), 14 * DAY, [])
        firsts, period = times.searchsorted(starts), starts.searchsorted(times, "right") - 1
        by_day = [self.catches[first:today], misses, delay.variance_of(cohorts), np.ones(len(age))]
        hits, errors, variance, days = np.add.reduceat(by_day, firsts, axis=1)
        due = np.add.reduceat(delay.of(cohorts, LOG_SPEEDS[:, None]), firsts, axis=1) / days
        fit = delay_fit(delay, triangle, period, len(starts))
        dispersion = dispersion_of(hits, errors, due[0])
        return Trail(starts, hits, errors, due, fit, RARITY, np.sqrt(variance / days), dispersion)

    def evidence(self, today):
        trail = self.trail(today)
        days = np.diff(trail.starts, append=START + today * DAY) / DAY
        return shortfall(Fit(trail, 1 / RECALL - 1), Catches(trail.hits, days)).max()


def false_pages(seeds, frauds_a_day, cluster):
    """In a year for each seed. Recall is exactly on its objective."""
    pages = 0
    for seed in seeds:
        rng, paging = np.random.default_rng([seed, frauds_a_day, cluster]), False
        evidence = cache(Tallies(rng, frauds_a_day, CHANGE + 366 + STRIDE, cluster).evidence)
        for first in range(CHANGE, CHANGE + 365, STRIDE):
            for today in _days_worth_a_look(evidence, first, STRIDE):
                before, paging = paging, evidence(today) >= (FADED if paging else SHOWN)
                pages += paging and not before
    return int(pages)


def _days_worth_a_look(evidence, first, length):
    """Evidence builds up over weeks, so a stretch is halved only where it is near a page at either end."""
    if length == 1 or max(evidence(first), evidence(first + length)) < SHOWN - 1 - np.log2(length):
        return [first]
    half = length // 2
    return _days_worth_a_look(evidence, first, half) + _days_worth_a_look(evidence, first + half, half)
