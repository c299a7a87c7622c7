"""Runs of cohorts that share one rate: short ones near the present, and longer with age."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from recallwatch.estimate.cohorts import HORIZONS_REMEMBERED, Cohorts, Span
from recallwatch.model.arrays import Floats, Ints

_BLOCKS_IN_A_WINDOW = 7  # of the shortest one
_GROWTH = 0.2  # An older block is this share of its age long.


class Blocks:
    """Oldest first. The edges of the monitor's windows and of `spans` are edges of blocks."""

    def __init__(self, cohorts: Cohorts, spans: Sequence[Span] = ()) -> None:
        self._cohorts, self._spans = cohorts, spans
        # Rates are taken to move on the scale of time that the user watches.
        unit = min(cohorts.window_lengths, default=cohorts.horizon) or 1
        reach = (HORIZONS_REMEMBERED + 1) * max(cohorts.horizon, *cohorts.window_lengths, 0)
        ages = [0.0]
        while ages[-1] < reach:
            ages.append(ages[-1] + max(unit / _BLOCKS_IN_A_WINDOW, ages[-1] * _GROWTH))
        newest = cohorts.youngest_age[-1:].sum()
        by_age = np.searchsorted(-cohorts.oldest_age, -newest - np.array(ages[1:]) - 1)
        by_span = np.searchsorted(cohorts.starts, np.ravel([*cohorts.windows.values(), *spans]))
        firsts = np.unique([0, *by_age, *by_span])
        self.firsts: Ints = firsts[firsts < max(len(cohorts), 1)]  # the first cohort of each
        self.of_cohort: Ints = np.searchsorted(self.firsts, np.arange(len(cohorts)), "right") - 1
        self.gaps: Floats = np.zeros(0)  # between the middles of neighbours, in shortest windows
        if len(self.firsts) > 1:
            lasts = np.append(self.firsts[1:], len(cohorts)) - 1
            middles = (cohorts.oldest_age[self.firsts] + cohorts.youngest_age[lasts]) / 2
            self.gaps = np.maximum(-np.diff(middles) / unit, 1e-3)

    def __len__(self) -> int:
        return len(self.firsts)

    @cached_property
    def inside(self) -> Floats:
        """By span and block: 1 if the block is in the span."""
        starts = self._cohorts.starts[self.firsts] if len(self._cohorts) else self.firsts
        return np.array([span.holds(starts) for span in self._spans], np.float64).reshape(-1, len(self))

    def sums(self, by_cohort: Floats) -> Floats:
        return np.add.reduceat(by_cohort, self.firsts, axis=0)
