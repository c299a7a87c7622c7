"""The share of predictions that turn out to be catches. It falls with recall, long before misses are in."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from recallwatch.alerts.incidents.change_points import dispersion_of
from recallwatch.estimate.cohorts import ratio
from recallwatch.model.arrays import Floats


@dataclass(frozen=True)
class Catches:
    """By period, oldest first."""

    seen: Floats
    exposure: Floats  # the predictions, times the share of their catches that is in

    @property
    def dispersion(self) -> float:
        kept = self.exposure > 0
        return dispersion_of(self.exposure[kept], self.seen[kept], np.ones(int(kept.sum())))

    def falls(self) -> tuple[Floats, Floats]:
        """For each period: the rate from it on over the rate before it, and the evidence that it fell.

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
        evidence = (xlogy(came, ratio(came, due)) + due - came) / noise
        return ratio(came, due, 1), np.where(came < due, evidence, 0)
