"""Quantiles of shares and sums of weighted counts, each count taken as a scaled gamma variable."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, gammaincinv

from recallwatch.estimate.cohorts import ratio
from recallwatch.model.arrays import Floats

_TINY = 1e-12


@dataclass(frozen=True)
class Tally:
    count: Floats
    variance: Floats
    unit: Floats  # what one more would count for
    lean: Floats

    def plus(self, other: "Tally") -> "Tally":
        widest = np.maximum(self.unit, other.unit), np.maximum(self.lean, other.lean)
        return Tally(self.count + other.count, self.variance + other.variance, *widest)

    def times(self, factor: Floats | float) -> "Tally":
        return Tally(self.count * factor, self.variance * factor**2, self.unit * np.abs(factor), self.lean)

    def gamma(self, direction: Floats | float) -> tuple[Floats, Floats]:
        """Shape and scale, with half a count added (Jeffreys).

        In a thin sample that grows to a whole one on the way up and to none on the way down (Clopper
        and Pearson), because a few labels then stand for many items.
        """
        added = 0.5 + direction * self.lean
        mean = np.maximum(self.count + added * self.unit, _TINY)
        scale = np.maximum(self.variance + added * self.unit**2, _TINY**2) / mean
        return np.maximum(mean / scale, 1e-3), scale


def share_quantile(part: Tally, rest: Tally, level: Floats | float) -> Floats:
    """Of part / (part + rest)."""
    direction = np.sign(np.subtract(level, 0.5))
    (part_shape, part_scale), (rest_shape, rest_scale) = part.gamma(direction), rest.gamma(-direction)
    drawn = betaincinv(part_shape, rest_shape, level)
    share = ratio(part_scale * drawn, part_scale * drawn + rest_scale * (1 - drawn))
    return np.where(direction > 0, np.where(rest.count > 0, share, 1), np.where(part.count > 0, share, 0))


def sum_quantile(tally: Tally, level: Floats | float) -> Floats:
    direction = np.sign(np.subtract(level, 0.5))
    shape, scale = tally.gamma(direction)
    possible = (tally.count > 0) | (direction > 0) & (tally.unit > 0)
    return np.where(possible, scale * gammaincinv(shape, level), 0)
