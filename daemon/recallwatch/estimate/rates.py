"""The rate of positives over time: a random walk that now and then jumps.

Arrays are by block, oldest first, and then by series. A series has counts `seen`, which are Poisson about
its rate times `exposure`. Every series is fitted by itself, and all of them at once.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax, xlogy

from recallwatch.estimate.cohorts import ratio
from recallwatch.model.arrays import Floats

# The prior on how far the logarithm of a rate drifts in a term, which is a sixth of the horizon.
DRIFTS, DRIFT_PRIOR = np.array([0.02, 0.1, 0.35, 1.0]), np.array([0.4, 0.3, 0.2, 0.1])
JUMP_CHANCE = 0.02  # in the same time
JUMP_VARIANCE, SMALL_JUMP_VARIANCE = 0.5, 0.03  # of the logarithm. Half of the jumps are small.
RESPONSE_VARIANCE = 0.05  # of the logarithm of the misses, about one of their responses to the catches
# A slow move of the catches is mostly one of all positives, so that the misses move in proportion.
_RESPONSE_PRIOR = np.array([0.15, 0.7, 0.15])
_RESPONSE_RANGE = 0.2, 10  # times the misses
_MOST_JUMPS = 3
_HALF = 0.5  # Jeffreys' prior count
_TINY = 1e-9


@dataclass(frozen=True)
class Walk:
    """A fitted series. All but `rate` are for the step from each block to the next."""

    rate: Floats
    variance: Floats  # of the step, in the units of the rate
    give: Floats  # the variance that lets a smoother follow the step as far as it is likely to be real
    jump: Floats  # the chance that the step was a jump
    # If it was one: the rate before it less the rate after it, and the logarithm of the factor between them.
    fall: Floats
    change: Floats

    def responses(self, usual: Floats) -> Floats:
        """If these are the catches: the logarithms of what a jump may do to misses at the `usual` rate.

        They stay as they are, or move in proportion, or take up what was lost and give back what was gained.
        """
        taken_up = np.log(_taken_up(self.fall, usual))
        return np.array([0 * taken_up, self.change, taken_up])


class Lead(NamedTuple):
    level: Floats  # a factor on each block's rate
    jumps: Floats  # the variance that is added to the logarithm of each step
    doubts: Floats  # by response: its relative distance from the level, times the root of its chance


def fit_walk(seen: Floats, exposure: Floats, gaps: Floats, known_jumps: Floats | float = 0) -> Walk:
    """`known_jumps` is further variance of each step's logarithm, where something else has shown a jump."""
    gaps, jump = gaps[:, None], np.zeros((len(gaps), seen.shape[1]))
    own, drifts = np.array([seen, exposure]), (DRIFTS**2 * gaps)[..., None]
    # Every drift is weighed with no further jump, and with one at each step. A series that has one is looked
    # at again, for a second.
    drift, searched = np.zeros_like(jump), np.arange(seen.shape[1])
    known, ends = np.broadcast_to(known_jumps, jump.shape), np.zeros((2, *jump.shape))
    # Half a count at the series' mean rate keeps a rate from being taken for exactly nothing.
    half = _HALF * (exposure.sum(axis=0) + _TINY) / (seen.sum(axis=0) + _HALF)
    for _ in range(_MOST_JUMPS):
        mine = own[:, :, None, searched]
        steps = drifts + (known + jump * JUMP_VARIANCE)[:, None, searched]
        before, after = _both_ways(mine, steps)
        left, right = (before + mine)[:, :-1], (after + mine)[:, 1:]
        deviation, noise = _apart(*left, *right)
        without, small, large = (
            -(deviation / (1 + step / noise) + np.log1p(step / noise)) / 2
            for step in (steps, steps + SMALL_JUMP_VARIANCE, steps + JUMP_VARIANCE)
        )
        odds = np.log(JUMP_CHANCE * gaps / 2)[..., None] + np.logaddexp(small, large) - without
        odds = np.concatenate([np.zeros((1, *odds.shape[1:])), odds]) + _evidence(mine, before)
        chances = softmax(odds, axis=(0, 1))
        found = chances[1:].sum(axis=1)
        drift[:, searched] = np.exp(np.log(DRIFTS) @ chances.sum(axis=0)) ** 2 * gaps
        # A jump within a block is shared by the steps on either side of it. Each has its whole size.
        for end, (count, exposed) in zip(ends, (left, right), strict=True):
            rates = (count + _HALF) / (exposed + half[searched])
            end[:, searched] += (1 - jump[:, searched]) * (chances[1:] * rates).sum(axis=1)
        jump[:, searched] += (1 - jump[:, searched]) * found
        if not len(searched := searched[found.sum(axis=0) > _HALF]):
            break
    before, after = _both_ways(own, drift + known + jump * JUMP_VARIANCE)
    _, noise = _apart(*(before + own)[:, :-1], *(after + own)[:, 1:])
    count, exposed = before + after + own
    rate = (count + _HALF) / (exposed + half)
    earlier, later = np.where(jump > _TINY, ends / np.maximum(jump, _TINY), rate[1:])
    change, steady = np.log(later / earlier), drift + known_jumps
    leap = steady + JUMP_VARIANCE + jump * change**2
    # A step with the variance v is followed by the share v / (v + noise). Those shares are what is averaged.
    kept = (1 - jump) / (noise + steady) + jump / (noise + leap)
    give = np.maximum(1 / kept - noise, steady)
    level = rate[1:] * rate[:-1]
    return Walk(rate, level * (steady + jump * (leap - steady)), level * give, jump, earlier - later, change)


def led_by(catches: Walk, usual: Floats, seen: Floats, exposure: Floats, gaps: Floats) -> Lead:
    """What the catches suggest for misses whose `usual` rate is given in the units of the catches' rate.

    Each jump may have its own response. The response to their drift is the same throughout, so the past
    tells which it is.
    """
    factors, jump = np.exp(catches.responses(usual)), catches.jump
    mean = 1 + jump * (factors.mean(axis=0) - 1)
    squares = 1 + jump * ((factors**2).mean(axis=0) * (1 + RESPONSE_VARIANCE) - 1)
    variance = np.maximum(squares / mean**2 - 1, 0)
    leaps, drifts = _path(np.log(mean)), _path(np.diff(np.log(catches.rate), axis=0) - jump * catches.change)
    taken_up = _taken_up((1 - drifts) * catches.rate.mean(axis=0), usual)
    levels = leaps * np.array([np.ones_like(drifts), drifts, taken_up])
    observed = np.array(np.broadcast_arrays(seen, exposure * levels)).swapaxes(1, 2)[:, :, :, None]
    carried = _filter(observed, (variance[:, None] + (DRIFTS**2 * gaps[:, None])[..., None])[:, None])
    evidence = np.logaddexp.reduce(_evidence(observed, carried), axis=1)
    chances = softmax(evidence + np.log(_RESPONSE_PRIOR)[:, None], axis=0)[:, None]
    level = (chances * levels).sum(axis=0)
    return Lead(level, variance, np.sqrt(chances) * (levels / level - 1))


def _taken_up(fall: Floats, usual: Floats) -> Floats:
    return np.asarray(np.clip(1 + ratio(fall, usual), *_RESPONSE_RANGE))


def _path(steps: Floats) -> Floats:
    """Factors by block, about 1, from the steps of their logarithm."""
    logarithms = np.cumsum(np.vstack([0 * steps[:1], steps]), axis=0)
    return np.asarray(np.exp(logarithms - logarithms.mean(axis=0)))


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


def _evidence(observed: Floats, carried: Floats) -> Floats:
    """The log of the prior times the likelihood, by drift and series."""
    seen, exposure = observed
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


def _both_ways(observed: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """What the blocks before each one tell of its rate, and what those after it do."""
    found = _filter(np.stack([observed, observed[:, ::-1]], axis=2), np.stack([steps, steps[::-1]], axis=1))
    return found[:, :, 0], found[:, ::-1, 1]


def _filter(observed: Floats, steps: Floats) -> Floats:
    """What the earlier blocks tell of each one's rate. Like `observed`, it is a count and an exposure."""
    carried = np.zeros((observed.shape[1], 2, *np.broadcast_shapes(observed.shape[2:], steps.shape[1:])))
    for block, step in enumerate(steps):
        known = carried[block] + observed[:, block]
        np.divide(known, 1 + step * (known[0] + _HALF), out=carried[block + 1])
    return carried.swapaxes(0, 1)
