"""Runs of cohorts that share one rate: short ones near the present, and longer with age."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from recallwatch.estimate.cohorts import HORIZONS_REMEMBERED, Cohorts, Span
from recallwatch.model.arrays import Floats, Ints

_BLOCKS_IN_A_TERM = 7  # or in a window that is shorter than one of those
_GROWTH = 0.2  # An older block is this share of its age long.


class Blocks:
    """Oldest first. The edges of `spans` are edges of blocks."""

    def __init__(self, cohorts: Cohorts, spans: Sequence[Span] = ()) -> None:
        self._cohorts, self._spans = cohorts, spans
        reach = (HORIZONS_REMEMBERED + 1) * max(cohorts.horizon, *cohorts.window_lengths, 0)
        newest = cohorts.watermark - int(cohorts.youngest_age[-1:].sum())
        edges = (newest - _ages(cohorts.term, reach)) // cohorts.grain * cohorts.grain
        if spans and 0 < (shortest := min(cohorts.window_lengths, default=0)) < newest - edges[0]:
            edges = np.append(edges, newest - _ages(shortest, newest - edges[0])[:-1])
        by_age = np.searchsorted(cohorts.starts, edges)
        by_span = np.searchsorted(cohorts.starts, np.array(spans, np.int64).ravel())
        firsts = np.unique([0, *by_age, *by_span])
        self.firsts: Ints = firsts[firsts < max(len(cohorts), 1)]  # the first cohort of each
        self.of_cohort: Ints = np.searchsorted(self.firsts, np.arange(len(cohorts)), "right") - 1
        self.gaps: Floats = np.zeros(0)  # between the middles of neighbours, in terms
        self.places: Floats = np.zeros(len(cohorts))  # of each cohort, where block n has its middle at n
        if len(self.firsts) > 1:
            lasts = np.append(self.firsts[1:], len(cohorts)) - 1
            middles = (cohorts.oldest_age[self.firsts] + cohorts.youngest_age[lasts]) / 2
            self.gaps = np.maximum(-np.diff(middles) / cohorts.term, 1e-6)
            ages = (cohorts.oldest_age + cohorts.youngest_age) / 2
            self.places = np.interp(-ages, -middles, np.arange(len(middles)))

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
