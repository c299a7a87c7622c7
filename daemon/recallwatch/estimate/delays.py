"""How long labels take, learned from cohorts that are themselves still waiting for theirs."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from recallwatch.estimate.cohorts import Cohorts, ratio, sums
from recallwatch.model.arrays import Bools, Floats
from recallwatch.store.counts.delay_grid import DELAY_EDGES
from recallwatch.store.counts.rows import Rows

_LABELS_A_PRIOR_IS_WORTH = 10
_PLAIN_DEVIATIONS = 3


@lru_cache(maxsize=64)
def delay_edges(horizon: int) -> Floats:
    """The last bin ends at the horizon, and takes the labels that reached their topic after it."""
    return np.append(DELAY_EDGES[: np.searchsorted(DELAY_EDGES, horizon)], horizon).astype(np.float64)


@dataclass(frozen=True)
class Delay:
    """The labels that stand after each delay, as a share of those that stand in the end.

    It passes 1 where labels are withdrawn or corrected later.
    """

    edges: Floats
    arrived: Floats
    variance: Floats  # of the logarithm of `arrived`

    def mean_between(self, youngest: Floats, oldest: Floats) -> Floats:
        """The share that is in, over predictions spread evenly between two ages."""
        return (self.integral(oldest) - self.integral(youngest)) / (oldest - youngest)

    def integral(self, ages: Floats) -> Floats:
        areas = np.zeros(len(self.edges))
        np.cumsum(np.diff(self.edges) * (self.arrived[1:] + self.arrived[:-1]) / 2, out=areas[1:])
        ages = np.maximum(ages, 0)
        edge = np.searchsorted(self.edges, ages, "right") - 1
        height = (self.arrived[edge] + np.interp(ages, self.edges, self.arrived)) / 2
        area: Floats = areas[edge] + (ages - self.edges[edge]) * height
        return area

    def of(self, cohorts: Cohorts, speed: float = 1) -> Floats:
        """The share that is in for each cohort, if labels come `speed` times as fast as they did."""
        shares = self.mean_between(cohorts.youngest_age * speed, cohorts.oldest_age * speed)
        return np.where(cohorts.settled, 1, np.maximum(shares, 0))

    def differs_from(self, other: "Delay") -> bool:
        gap = np.log((self.arrived + 0.01) / (other.arrived + 0.01))
        return bool((gap**2 > _PLAIN_DEVIATIONS**2 * (self.variance + other.variance) + 1e-4).any())

    def instant(self) -> "Delay":
        return Delay(self.edges, np.ones(len(self.edges)), np.zeros(len(self.edges)))

    def variance_of(self, cohorts: Cohorts) -> Floats:
        return np.interp(cohorts.oldest_age, self.edges, self.variance) * ~cohorts.settled


class Development:
    """The rows of the development table that can teach a delay."""

    def __init__(self, rows: Rows, cohorts: Cohorts) -> None:
        self.edges = delay_edges(max(cohorts.horizon, 1))
        self._bins = len(self.edges) - 1
        # A cohort speaks of a bin only once all its predictions have lived through it.
        lived = (np.searchsorted(self.edges, cohorts.youngest_age, "right") - 1) * cohorts.recent
        lived = np.repeat(lived, np.diff(np.searchsorted(rows["time"], cohorts.starts), append=len(rows)))
        delay = np.minimum(rows["delay"], self._bins - 1)
        kept = np.flatnonzero(delay < lived)
        self._delay, self._lived, self._count = delay[kept].astype(np.intp), lived[kept], rows.count[kept]
        self.side, self.truth, self.sources = (rows[name][kept] for name in ("side", "truth", "sources"))

    def learn(self, chosen: Bools, prior: Floats | None = None) -> Delay:
        """Of the labels in by the end of a bin, the share that came within it does not depend on how
        many are still to come. The curve is the product of those shares, back from the horizon."""
        count = self._count * chosen
        within = sums(self._delay, count, self._bins)
        so_far = np.cumsum(within - sums(self._lived, count, self._bins + 1)[:-1])
        if prior is not None:
            within += _LABELS_A_PRIOR_IS_WORTH * np.diff(prior)
            so_far += _LABELS_A_PRIOR_IS_WORTH * prior[1:]
        share = np.minimum(ratio(within, so_far), 1)
        share[0] = 1
        arrived, variance = np.ones(self._bins + 1), np.zeros(self._bins + 1)
        arrived[:-1] = np.cumprod(1 - share[::-1])[::-1]
        noise = np.abs(share) * (share < 1) / np.maximum(so_far - within, 0.5)
        variance[:-1] = np.cumsum(noise[::-1])[::-1]
        return Delay(self.edges, arrived, variance)

    def prior(self, points: dict[int, float]) -> Floats | None:
        if not points:
            return None
        horizon = self.edges[-1]
        inside = {delay: share for delay, share in points.items() if delay < horizon}
        return np.interp(self.edges, [0, *inside, horizon], [0, *inside.values(), 1])
