"""Runs of cohorts that share one rate: short ones near the present, and longer with age."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from recallwatch.estimate.cohorts import HORIZONS_REMEMBERED, Cohorts, Span
from recallwatch.model.arrays import Floats, Ints

_BLOCKS_IN_A_TERM = 7
_GROWTH = 0.2  # An older block is this share of its age long.


class Blocks:
    """Oldest first. The edges of `spans` are edges of blocks. Without any, no window has a say in them."""

    def __init__(self, cohorts: Cohorts, spans: Sequence[Span] = ()) -> None:
        self._cohorts, self._spans = cohorts, spans
        reach = (HORIZONS_REMEMBERED + 1) * max(cohorts.horizon, *cohorts.window_lengths, 0)
        newest, ages = cohorts.watermark - int(cohorts.youngest_age[-1:].sum()), _ages(cohorts.term, reach)
        # A window that would vanish in the newest block has that block divided.
        shortest = min(cohorts.window_lengths, default=ages[0]) if spans else ages[0]
        finer = _ages(shortest, ages[0])[:-1] if shortest < ages[0] else ages[:0]
        by_age = (newest - ages) // cohorts.grain * cohorts.grain
        edges = np.r_[newest - finer, by_age, np.array(spans, np.int64).ravel()]
        firsts = np.unique(np.append(0, np.searchsorted(cohorts.starts, edges)))
        self.firsts: Ints = firsts[firsts < max(len(cohorts), 1)]  # the first cohort of each
        self.of_cohort: Ints = np.searchsorted(self.firsts, np.arange(len(cohorts)), "right") - 1
        self.gaps: Floats = np.zeros(0)  # between the middles of neighbours, in terms
        self.places: Floats = np.zeros(len(cohorts))  # of each cohort, where block n has its middle at n
        if len(self.firsts) > 1:
            lasts = np.append(self.firsts[1:], len(cohorts)) - 1
            middles = (cohorts.oldest_age[self.firsts] + cohorts.youngest_age[lasts]) / 2
            times = middles / cohorts.term
            if len(finer):  # A rate is as free to move between these blocks as between whole ones.
                steps = np.arange(len(finer)) / _BLOCKS_IN_A_TERM
                times += np.interp(middles - cohorts.youngest_age[-1], finer, steps)
            self.gaps = np.maximum(-np.diff(times), 1e-3)
            of_cohorts = (cohorts.oldest_age + cohorts.youngest_age) / 2
            self.places = np.interp(-of_cohorts, -middles, np.arange(len(middles)))

    def __len__(self) -> int:
        return len(self.firsts)

    @cached_property
    def inside(self) -> Floats:
        """By span and block: 1 if the block is in the span."""
        starts = self._cohorts.starts[self.firsts] if len(self._cohorts) else self.firsts
        return np.array([span.holds(starts) for span in self._spans], np.float64).reshape(-1, len(self))

    def sums(self, by_cohort: Floats) -> Floats:
        return np.add.reduceat(by_cohort, self.firsts, axis=0)


def _ages(term: float, reach: float) -> Ints:
    """At which blocks begin, up to the first that is past `reach`."""
    ages = [term / _BLOCKS_IN_A_TERM]
    while ages[-1] < reach:
        ages.append(ages[-1] + max(ages[0], ages[-1] * _GROWTH))
    return np.array(ages, np.int64)
