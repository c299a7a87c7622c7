"""The rate of positives over time: a random walk that now and then jumps.

Arrays are by block, oldest first, and then by series. A series has counts `seen`, which are Poisson about
its rate times `exposure`. Every series is fitted by itself, and all of them at once.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from recallwatch.estimate.cohorts import ratio
from recallwatch.model.arrays import Floats

# The prior on how far the logarithm of a rate drifts in the length of the shortest window.
DRIFTS, DRIFT_PRIOR = np.array([0.04, 0.12, 0.35, 1.0]), np.array([0.4, 0.3, 0.2, 0.1])
JUMP_CHANCE = 0.02  # in the same time
JUMP_VARIANCE = 0.5  # of the logarithm
_HALF = 0.5  # Jeffreys' prior count
_TINY = 1e-9


@dataclass(frozen=True)
class Walk:
    """A fitted series. All but `rate` are for the step from each block to the next."""

    rate: Floats
    variance: Floats  # of the step, in the units of the rate
    jump: Floats  # the chance that the step was a jump
    fall: Floats  # the rate before the step less the rate after it, if it was one


def fit_walk(seen: Floats, exposure: Floats, gaps: Floats, known_jumps: Floats | float = 0) -> Walk:
    """`known_jumps` is further variance of each step's logarithm, where something else has shown a jump."""
    gaps, jump = gaps[:, None], np.zeros((len(gaps), seen.shape[1]))
    own = np.array([seen, exposure])
    for _ in range(2):  # The second round keeps the first one's jump from passing for drift.
        steps = jump * JUMP_VARIANCE + known_jumps
        drift = np.exp(np.log(DRIFTS) @ _normalised(_evidence(seen, exposure, gaps, steps))) ** 2 * gaps
        before = _filter(seen, exposure, steps + drift)
        after = _filter(seen[::-1], exposure[::-1], (steps + drift)[::-1])[:, ::-1]
        left, right = (before + own)[:, :-1], (after + own)[:, 1:]
        deviation, noise = _apart(*left, *right)
        without, with_one = (
            -(deviation / (1 + step / noise) + np.log1p(step / noise)) / 2
            for step in (drift, drift + JUMP_VARIANCE)
        )
        odds = np.log(JUMP_CHANCE * gaps) + with_one - without
        jump = np.maximum(jump, _normalised(np.vstack([np.zeros(seen.shape[1]), odds]))[1:])
        if jump.max(initial=0) < _HALF:
            break
    count, exposed = before + after + own
    # Half a count at the series' mean rate keeps a rate from being taken for exactly nothing.
    mean = (seen.sum(axis=0) + _HALF) / (exposure.sum(axis=0) + _TINY)
    rate = (count + _HALF) / (exposed + _HALF / mean)
    fall = ratio(*left) - ratio(*right)
    level = np.sqrt(rate[1:] * rate[:-1])
    variance = level**2 * (drift + known_jumps + jump * JUMP_VARIANCE) + jump**2 * fall**2
    return Walk(rate, variance, jump, fall)


def share_following(seen: Floats, exposure: Floats, level: Floats, gaps: Floats, steps: Floats) -> Floats:
    """The chance that each series moves in proportion to `level`, rather than by itself."""
    alone, along = (
        np.logaddexp.reduce(_evidence(seen, exposure * factor, gaps[:, None], steps)) for factor in (1, level)
    )
    chance: Floats = _normalised(np.array([alone, along]))[1]
    return chance


def solve(exposure: Floats, stiffness: Floats, outstanding: Floats) -> Floats:
    """How many further positives each seen one stands for, in the exposure that is `outstanding`.

    The smoothed rates are M⁻¹·seen, where M is the exposure on its diagonal plus a spring of that `stiffness`
    between neighbours. So the expected number is (M⁻¹·outstanding)·seen. Both are by block, span and series.
    """
    weights, kept = outstanding.copy(), np.zeros_like(stiffness)
    pivot = exposure + _TINY
    for block, spring in enumerate(stiffness):
        kept[block] = spring / (spring + pivot[block])
        pivot[block + 1] += kept[block] * pivot[block]
        weights[block + 1] += kept[block] * weights[block]
    pivot[:-1] += stiffness
    weights /= pivot[:, None]
    for block in reversed(range(len(stiffness))):
        weights[block] += kept[block] * weights[block + 1]
    return weights


def _evidence(seen: Floats, exposure: Floats, gaps: Floats, steps: Floats) -> Floats:
    """The log of the prior times the likelihood, by drift and series."""
    seen, exposure = seen[:, None], exposure[:, None]
    carried = _filter(seen, exposure, steps[:, None] + (DRIFTS**2 * gaps)[..., None])
    expected = exposure * ratio(*carried)
    spread = 1 + expected / (carried[0] + _HALF)
    # The root of a Poisson count has a variance of a quarter, whatever its mean.
    surprise = 4 * (np.sqrt(seen + 3 / 8) - np.sqrt(expected + 3 / 8)) ** 2 * (carried[1] > 0)
    found: Floats = np.log(DRIFT_PRIOR)[:, None] - (surprise / spread + np.log(spread)).sum(axis=0) / 2
    return found


def _apart(count: Floats, exposure: Floats, other: Floats, other_exposure: Floats) -> tuple[Floats, Floats]:
    """The squared standard errors between two rates, and the variance of the logarithm of their ratio."""
    pooled = ratio(count + other, exposure + other_exposure)
    expected, other_expected = pooled * exposure + _TINY, pooled * other_exposure + _TINY
    deviance = 2 * (xlogy(count, count / expected) + xlogy(other, other / other_expected))
    return np.maximum(deviance, 0), 2 / (count + expected) + 2 / (other + other_expected)


def _normalised(logarithms: Floats) -> Floats:
    chances = np.exp(logarithms - logarithms.max(axis=0))
    normalised: Floats = chances / chances.sum(axis=0)
    return normalised


def _filter(seen: Floats, exposure: Floats, steps: Floats) -> Floats:
    """What the blocks before each one tell of its rate, as a count and an exposure."""
    observed = np.stack(np.broadcast_arrays(seen, exposure), axis=1)
    carried = np.zeros((len(seen), 2, *np.broadcast_shapes(observed.shape[2:], steps.shape[1:])))
    for block, step in enumerate(steps):
        known = carried[block] + observed[block]
        np.divide(known, 1 + step * (known[0] + _HALF), out=carried[block + 1])
    return carried.swapaxes(0, 1)
