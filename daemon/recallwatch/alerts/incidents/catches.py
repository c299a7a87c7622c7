"""The share of predictions that turn out to be catches. It falls with recall, long before misses are in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from recallwatch.alerts.incidents.change_points import HINTED, dispersion_of
from recallwatch.estimate.cohorts import ratio
from recallwatch.model.arrays import Floats

# Where catches have plainly moved, recall is about twenty times as likely to have moved as on any other day.
_CORROBORATION = 3
_POISSON = 1e6  # A binomial with so many times the trials is a Poisson.


@dataclass(frozen=True)
class Catches:
    """By period, oldest first."""

    seen: Floats
    exposure: Floats  # the predictions, times the share of their catches that is in

    @cached_property
    def dispersion(self) -> float:
        kept = self.exposure > 0
        return dispersion_of(_POISSON * self.exposure[kept], self.seen[kept], np.ones(int(kept.sum())))

    def changes(self, direction: int) -> tuple[Floats, Floats]:
        """For each period: the rate from it on over the rate before it, and the evidence that it rose (1)
        or fell (-1).

        The rate also follows how many positives there are. So however much it varied before, beyond
        chance, it may do so again, and for just as long as the fall has lasted.
        """
        terms = self.seen, self.exposure, ratio(self.seen**2, self.exposure), 1.0 * (self.exposure > 0)
        seen, exposure, squares, periods = (term.cumsum() - term for term in terms)
        rate, dispersion = ratio(seen, exposure), self.dispersion
        scatter = ratio(squares - rate * seen, rate)  # Pearson's statistic, of the periods before
        wander = ratio(np.maximum(scatter - dispersion * (periods - 1), 0), seen)
        came, due = self.seen.sum() - seen, rate * (self.exposure.sum() - exposure)
        noise = dispersion * (1 + ratio(due, seen)) + wander * due
        evidence = (xlogy(came, ratio(came, due, 1)) + due - came) / noise
        return ratio(came, due, 1), np.where((due > 0) & ((came - due) * direction > 0), evidence, 0)

    def corroboration(self, direction: int) -> Floats:
        """For each period, what such a change adds to the evidence that recall changed as it began."""
        evidence = self.changes(direction)[1]
        likely = evidence > evidence.max(initial=0) - HINTED
        return np.where(likely, np.clip(evidence - HINTED, 0, _CORROBORATION), 0)

    def latest(self, periods: int) -> "Catches":
        first = len(self.seen) - periods
        return Catches(self.seen[first:], self.exposure[first:])
