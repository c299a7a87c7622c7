"""How long labels take, learned from cohorts that are themselves still waiting for theirs."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from recallwatch.estimate.cohorts import Cohorts, ratio, sums
from recallwatch.estimate.deliveries import Deliveries
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.model.events import POSITIVE
from recallwatch.store.counts.delay_grid import DELAY_EDGES
from recallwatch.store.counts.rows import Rows

BIN_WIDTH = np.log(2) / 8  # of the grid of delays, in their logarithm
_LABELS_A_PRIOR_IS_WORTH = 10
_ROUNDS = 30  # of sharing a delivery's labels out over its stretch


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
        return np.maximum(ratio(self.integral(oldest) - self.integral(youngest), oldest - youngest), 0)

    def integral(self, ages: Floats) -> Floats:
        areas = np.zeros(len(self.edges))
        np.cumsum(np.diff(self.edges) * (self.arrived[1:] + self.arrived[:-1]) / 2, out=areas[1:])
        ages = np.maximum(ages, 0)
        edge = np.searchsorted(self.edges, ages, "right") - 1
        height = (self.arrived[edge] + np.interp(ages, self.edges, self.arrived)) / 2
        area: Floats = areas[edge] + (ages - self.edges[edge]) * height
        return area

    def of(self, cohorts: Cohorts, speed: Floats | float = 0, deliveries: Deliveries | None = None) -> Floats:
        """The share that is in for each cohort. `speed` is the logarithm of a factor."""
        factor = np.exp(speed)
        shares = self.mean_between(cohorts.youngest_age * factor, cohorts.oldest_age * factor)
        if deliveries and deliveries.lag:
            youngest = deliveries.ages(cohorts.youngest_age)
            oldest = youngest + cohorts.oldest_age - cohorts.youngest_age
            shares += deliveries.share * (self.mean_between(youngest * factor, oldest * factor) - shares)
        in_the_end = np.interp(self.edges[-1] * factor, self.edges, self.arrived)
        shares = np.minimum(ratio(shares, in_the_end), self.arrived.max())
        return np.where(cohorts.settled, 1, shares)

    def variance_of(self, cohorts: Cohorts) -> Floats:
        return np.interp(cohorts.oldest_age, self.edges, self.variance) * ~cohorts.settled


@dataclass(frozen=True)
class Triangle:
    """Net counts of labels, each of a cohort and with a delay in the bins from `low` up to `high`."""

    edges: Floats
    cohort: Ints
    low: Ints
    high: Ints
    count: Floats
    lived: Ints  # by cohort: the bins that all its predictions have lived through

    def at_usual_speed(self, bins: Ints, shift: Ints | int) -> Ints:
        """Where these edges would lie if the labels had not come `shift` bins faster."""
        last = len(self.edges) - 1
        return np.where(bins == 0, 0, np.clip(bins + shift, 1, last))

    def without_withdrawals(self) -> "Triangle":
        return replace(self, count=np.maximum(self.count, 0))

    def shifted(self, shift: Ints) -> "Triangle":
        """As it would be at the usual speed. `shift` is by cohort."""
        low, high = (self.at_usual_speed(edge, shift[self.cohort]) for edge in (self.low, self.high))
        return replace(
            self, low=np.minimum(low, high - 1), high=high, lived=self.at_usual_speed(self.lived, shift)
        )

    def learn(self, weight: Floats | None = None, prior: Floats | None = None) -> Delay:
        """`weight` is by cohort."""
        bins, count = len(self.edges) - 1, self.count if weight is None else self.count * weight[self.cohort]
        low, high, lived = self.low, self.high, self.lived[self.cohort]
        wide = high - low > 1
        exact, left = sums(low[~wide], count[~wide], bins), sums(lived, count, bins + 1)[:-1]
        if prior is not None:
            exact += _LABELS_A_PRIOR_IS_WORTH * np.diff(prior)
        low, high, count = low[wide], high[wide], count[wide]
        density = np.diff(self.edges) / self.edges[-1]
        for _ in range(_ROUNDS if len(count) else 1):
            # Turnbull's algorithm: a label goes to the bins of its range as the curve so far has it.
            so_far = np.append(0, np.cumsum(density))
            each = ratio(count, so_far[high] - so_far[low])
            within = exact + density * np.cumsum(sums(low, each, bins + 1) - sums(high, each, bins + 1))[:-1]
            at_risk = np.cumsum(within - left)
            hazard = reverse_hazard(within, at_risk)
            density = np.maximum(np.diff(arrived := arrived_by(hazard)), 0) + 1e-9 * density
        noise = np.abs(hazard) * (hazard < 1) / np.maximum(at_risk - within, 0.5)
        if weight is not None and self.count.any():
            noise *= ratio(
                np.abs(self.count) @ weight[self.cohort] ** 2, np.abs(self.count) @ weight[self.cohort], 1
            )
        return Delay(self.edges, arrived, np.append(np.cumsum(noise[::-1])[::-1], 0))


def reverse_hazard(within: Floats, at_risk: Floats) -> Floats:
    """Of the labels that are in by the end of a bin, the share that came within it.

    That share does not depend on how many are still to come, so young cohorts can teach it too.
    """
    hazard = np.minimum(ratio(within, np.where(at_risk > 1e-6, at_risk, 0)), 1)
    hazard[..., 0] = 1
    return hazard


def arrived_by(hazard: Floats) -> Floats:
    """The curve is the product of the shares that came earlier, back from the horizon."""
    arrived = np.ones((*hazard.shape[:-1], hazard.shape[-1] + 1))
    arrived[..., :-1] = np.cumprod(1 - hazard[..., ::-1], axis=-1)[..., ::-1]
    return arrived


class Development:
    """The rows of the development table that can teach a delay."""

    def __init__(self, rows: Rows, cohorts: Cohorts, oldest_age: Floats | None = None) -> None:
        """`oldest_age` is by cohort, for rows that also hold older ones."""
        self._oldest_age = cohorts.oldest_age if oldest_age is None else oldest_age
        self.cohorts, self.edges = cohorts, delay_edges(max(cohorts.horizon, 1))
        cohort = cohorts.of(rows)
        self._every, self._is_earlier = rows, cohorts.earlier[cohort]
        recent = np.flatnonzero(cohorts.recent[cohort])
        self.rows, self._cohort = rows.where(recent), cohort[recent]
        self.side, self.truth, self.sources = (self.rows[name] for name in ("side", "truth", "sources"))

    def learn(self, chosen: Bools) -> Delay:
        return self.triangle(chosen, Deliveries()).learn()

    def triangle(self, chosen: Bools, deliveries: Deliveries) -> Triangle:
        edges, cohorts, bins = self.edges, self.cohorts, len(self.edges) - 1
        cohort, count = self._cohort[chosen], self.rows.count[chosen]
        low = np.minimum(self.rows["delay"][chosen], bins - 1).astype(np.intp)
        high = low + 1
        lived = np.maximum(np.searchsorted(edges, deliveries.ages(cohorts.youngest_age), "right") - 1, 0)
        if deliveries.came.size:
            youngest, oldest = cohorts.youngest_age[cohort], self._oldest_age[cohort]
            earliest, latest = oldest - edges[low], youngest - edges[high]
            at = np.minimum(np.searchsorted(-deliveries.came[1], -earliest), deliveries.came.shape[1] - 1)
            start, end = deliveries.stretches[:, at]
            held = (earliest > deliveries.came[1, at]) & (deliveries.came[0, at] >= latest)
            held &= (start - end > earliest - latest) & (self.sources[chosen] >> deliveries.source & 1 > 0)
            since = np.searchsorted(edges, youngest - start, "right") - 1
            high = np.where(held, np.clip(np.searchsorted(edges, oldest - end), 1, bins), high)
            low = np.where(held, np.clip(since, 0, high - 1), low)
            # The latest delivery reaches into a bin that its cohort has only partly lived through.
            np.maximum.at(lived, cohort[held], high[held])
        kept = np.flatnonzero(high <= lived[cohort])
        return Triangle(edges, cohort[kept], low[kept], high[kept], count[kept], lived)

    def earlier_curve(self, side: int) -> Floats | None:
        """That of older positives, where the recent ones have too few settled to tell how late any come."""
        rows, bins, settled = self._every, len(self.edges) - 1, self.cohorts.settled[self._cohort]
        if (
            self.rows.count @ (settled & (self.side == side) & (self.truth == POSITIVE))
            >= _LABELS_A_PRIOR_IS_WORTH
        ):
            return None
        count = rows.count * (self._is_earlier & (rows["side"] == side) & (rows["truth"] == POSITIVE))
        arrived = np.append(0, np.cumsum(sums(np.minimum(rows["delay"], bins - 1), count, bins)))
        return arrived / arrived[-1] if arrived[-1] >= _LABELS_A_PRIOR_IS_WORTH else None

    def prior(self, points: dict[int, float]) -> Floats | None:
        if not points:
            return None
        horizon = self.edges[-1]
        inside = {delay: share for delay, share in points.items() if delay < horizon}
        return np.interp(self.edges, [0, *inside, horizon], [0, *inside.values(), 1])
