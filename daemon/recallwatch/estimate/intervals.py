"""Quantiles of shares and sums of estimated counts, each count taken as a scaled gamma variable."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, gammaincinv

from recallwatch.estimate.cohorts import ratio
from recallwatch.estimate.estimates import Level
from recallwatch.model.arrays import Floats

_TINY = 1e-12
_FEW = 500  # quantiles, among which it does not pay to look for repeats
_HASH_FACTOR, _HASH_BITS = np.uint64(0x9E3779B97F4A7C15), 16


@dataclass(frozen=True)
class Tally:
    count: Floats
    variance: Floats
    unit: Floats  # what one more would count for
    thin: Floats  # from 0 with every label in, to 1 where a few labels stand for many items

    def plus(self, other: "Tally", covariance: Floats | float = 0) -> "Tally":
        widest = np.maximum(self.unit, other.unit), np.maximum(self.thin, other.thin)
        return Tally(self.count + other.count, self.variance + other.variance + 2 * covariance, *widest)

    def times(self, factor: Floats | float) -> "Tally":
        return Tally(self.count * factor, self.variance * factor**2, self.unit * np.abs(factor), self.thin)

    def gamma(self, direction: Level) -> tuple[Floats, Floats]:
        """Shape and scale, with half a count added (Jeffreys).

        In a thin sample that grows to a whole one on the way up and to none on the way down (Clopper
        and Pearson).
        """
        added = (1 + direction * self.thin) / 2
        mean = np.maximum(self.count + added * self.unit, _TINY)
        scale = np.maximum(self.variance + added * self.unit**2, _TINY**2) / mean
        return np.maximum(mean / scale, 1e-3), scale


def share_quantile(part: Tally, rest: Tally, level: Level) -> Floats:
    """Of part / (part + rest)."""
    direction = np.sign(np.subtract(level, 0.5))
    (part_shape, part_scale), (rest_shape, rest_scale) = part.gamma(direction), rest.gamma(-direction)
    drawn = _once_each(betaincinv, part_shape, rest_shape, level)
    share = ratio(part_scale * drawn, part_scale * drawn + rest_scale * (1 - drawn))
    return np.where(direction > 0, np.where(rest.count > 0, share, 1), np.where(part.count > 0, share, 0))


def sum_quantile(tally: Tally, level: Level) -> Floats:
    direction = np.sign(np.subtract(level, 0.5))
    shape, scale = tally.gamma(direction)
    possible = (tally.count > 0) | (direction > 0) & (tally.unit > 0)
    return np.where(possible, scale * _once_each(gammaincinv, shape, level), 0)


def _once_each(function: np.ufunc, *arguments: Level) -> Floats:
    """These functions are slow, and among many small groups most arguments are repeats of the same few."""
    whole = np.broadcast(*arguments)
    if whole.size < _FEW:
        return np.asarray(function(*arguments))
    columns = np.array(np.broadcast_arrays(*arguments), np.float64).reshape(len(arguments), -1)
    hashes, places = np.zeros(whole.size, np.uint64), np.arange(whole.size)
    for bits in columns.view(np.uint64):
        hashes = (hashes ^ hashes >> 32 ^ bits) * _HASH_FACTOR
    slot, examples = (hashes >> 64 - _HASH_BITS).astype(np.intp), np.empty(1 << _HASH_BITS, np.intp)
    examples[slot] = places
    twin = np.where((columns.take(examples[slot], axis=1) == columns).all(axis=0), examples[slot], places)
    found, needed = np.empty(whole.size), np.flatnonzero(twin == places)
    found[needed] = function(*columns.take(needed, axis=1))
    return found[twin].reshape(whole.shape)


def effective_size(part: Tally, rest: Tally) -> Floats:
    """How many plain labels would tell as much about part / (part + rest)."""
    whole = np.maximum(part.count + rest.count, _TINY)
    of_part, of_rest = ((one.variance + one.unit**2) / (one.count + one.unit) for one in (part, rest))
    size: Floats = whole / (of_part + (of_rest - of_part) * part.count / whole)
    return size


def split_of(value: Floats, size: Floats) -> tuple[Tally, Tally]:
    """A share that is known as well as `size` plain labels would tell it."""
    part, rest = np.nan_to_num(value) * size, (1 - np.nan_to_num(value)) * size
    return Tally(part, part, np.ones_like(size), 0 * size), Tally(rest, rest, np.ones_like(size), 0 * size)
