"""How much faster or slower than usual the reports of each block of predictions come.

Many early reports can mean more positives or faster labels. So the speed and the rate of positives are
followed together, as a hidden Markov chain on a grid. Each drifts, and now and then jumps.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import softmax, xlogy

from recallwatch.estimate.blocks import Blocks
from recallwatch.estimate.cohorts import ratio, sums
from recallwatch.estimate.delays import BIN_WIDTH, Delay, Triangle
from recallwatch.estimate.paces import OWN_DELAY_CHANCE
from recallwatch.estimate.rates import (
    DRIFT_PRIOR,
    DRIFTS,
    JUMP_CHANCE,
    JUMP_VARIANCE,
    RESPONSE_VARIANCE,
    Walk,
)
from recallwatch.model.arrays import Floats, Ints

# The grids, in logarithms: a quarter to four times the usual speed, and a tenth to ten times the mean rate.
_SHIFTS = np.arange(-16, 17)  # in bins of delay
_USUAL = len(_SHIFTS) // 2
_SPEEDS = _SHIFTS * BIN_WIDTH
_RATE_STEP = 0.1
_RATES = np.arange(-23, 24, dtype=np.float64) * _RATE_STEP

# The prior on how far the logarithm of the speed drifts in a term.
_SPEED_DRIFTS, _SPEED_DRIFT_PRIOR = np.array([0.01, 0.05, 0.12, 0.3]), np.array([0.5, 0.25, 0.15, 0.1])
_SPEED_VARIANCE = 0.25  # of the logarithm of a jump in speed
_CHANCE_WITH_A_JUMP = 0.2  # that the speed jumps too, where the catches do
_BLUR = np.array([1, 4, 6, 4, 1]) / 16  # Chance in single bins must not speak for the usual speed.
_OUTLIERS = 0.002  # the share of labels that may come after any delay
_UNLIKELY = 0.001  # A jump with less chance than this is not worth working out.
_ROUNDS = 4
_TINY = 1e-30


class Speed(NamedTuple):
    """The logarithm of how many times as fast as usual each cohort's labels come."""

    mean: Floats
    deviation: Floats

    @property
    def shift(self) -> Ints:
        return np.asarray(np.rint(self.mean / BIN_WIDTH), np.intp)


def fit_speed(
    triangle: Triangle,
    items: Floats,
    blocks: Blocks,
    catches: Walk | None,
    dispersion: float,
    curve: Floats | None = None,
) -> Speed:
    """`items` is by cohort. `catches` is their rate for each of those, if the reports are of misses.

    `dispersion` is how many times more than by chance the reports vary. `curve` is the share that is in
    at each edge at the usual speed, if that is known.
    """
    if len(blocks) < 2 or not (triangle.count > 0).any():
        return Speed(*np.zeros((2, len(items))))
    triangle = triangle.without_withdrawals()
    first = min(blocks.of_cohort[np.argmax(items > 0)], len(blocks) - 2)
    gaps = blocks.gaps[first:]
    jump = catches.jump[first:, 0] if catches else 0 * gaps
    block = np.maximum(blocks.of_cohort - first, 0)
    reports = _Reports(triangle, items, block, len(gaps) + 1)
    chance = np.minimum(JUMP_CHANCE * gaps + _CHANCE_WITH_A_JUMP * jump, 1)[:, None, None]
    moves = (1 - chance) * _drift(len(_SPEEDS), (_SPEED_DRIFTS[:, None] / BIN_WIDTH) ** 2 * gaps)
    moves += chance * _jump(_SPEEDS, 0, _SPEED_VARIANCE)

    # The delays alone tell how freely the speed drifts. The usual curve is learned again without that drift.
    shift, start = np.zeros(len(items), np.intp), _jump(_SPEEDS, 0, _SPEED_VARIANCE)[_USUAL]
    if curve is not None:
        start = OWN_DELAY_CHANCE * start + (1 - OWN_DELAY_CHANCE) * (_SHIFTS == 0)
    for _ in range(_ROUNDS):
        delays, exposure = reports.fit(triangle.shifted(shift).learn().arrived if curve is None else curve)
        delays /= max(dispersion, _dispersion(delays))
        chances, evidence = _posterior(delays[:, :, None], start, moves, np.ones((1, len(gaps), 1, 1)))
        weights = softmax(evidence + np.log(_SPEED_DRIFT_PRIOR))
        mean = weights @ (chances @ _SHIFTS)
        if curve is not None:
            break
        mean -= ratio(mean @ reports.labels, reports.labels.sum())
        before, shift = shift, np.rint(mean).astype(np.intp)[block]
        if np.array_equal(shift, before):
            break

    usual = (reports.labels.sum() + 0.5) / (exposure[np.arange(len(mean)), _nearest(mean)].sum() + _TINY)
    counts = _counts(reports.labels, usual * exposure, dispersion)
    chances, evidence = _posterior(
        delays[:, :, None] + counts,
        start,
        np.tensordot(weights, moves, 1)[None],
        _rate_moves(gaps, jump, catches.responses(usual)[:, first:, 0] if catches else np.zeros((1, 1))),
    )
    chances = np.tensordot(softmax(evidence + np.log(DRIFT_PRIOR)), chances, 1)
    # A jump may lie anywhere between the middles of two blocks.
    place = np.clip(blocks.places - first, 0, len(gaps))
    below = np.minimum(place.astype(np.intp), len(gaps) - 1)
    chances = chances[below] + (place - below)[:, None] * (chances[below + 1] - chances[below])
    mean, squares = chances @ _SPEEDS, chances @ _SPEEDS**2
    # A jump that is unlikely but not ruled out lies further off than the standard deviation would reach.
    reach = np.abs([_quantile(chances, level) - mean for level in (0.025, 0.975)]).max(axis=0)
    return Speed(mean, np.maximum(np.sqrt(np.maximum(squares - mean**2, 0)), reach / 1.96))


def _quantile(chances: Floats, level: float) -> Floats:
    """The grid's points count in part, so that it moves smoothly with the chances."""
    below = chances.cumsum(axis=1)
    passed = np.clip(ratio(level - below + chances, chances, 1), 0, 1) * (below - chances < level)
    return np.asarray(_SPEEDS[0] + BIN_WIDTH * (passed.sum(axis=1) - 0.5))


class _Reports:
    """Those that are in, by block."""

    def __init__(self, triangle: Triangle, items: Floats, block: Ints, blocks: int) -> None:
        self._triangle, self._items, edges = triangle, items, len(triangle.edges)
        self._in_block = (block == np.arange(blocks)[:, None]).astype(np.float64)
        count = triangle.count
        self._by_cohort = sums(triangle.cohort, count, len(items))
        self.labels = self._in_block @ self._by_cohort
        self._lived = triangle.at_usual_speed(triangle.lived[:, None], _SHIFTS)
        # Rows with the same range of delays share their likelihood.
        ranges, of_row = np.unique(triangle.low * edges + triangle.high, return_inverse=True)
        place = block[triangle.cohort] * len(ranges) + of_row
        self._by_range = sums(place, count, blocks * len(ranges)).reshape(blocks, -1)
        self._ranges = [edge[:, None] for edge in np.divmod(ranges, edges)]

    def fit(self, curve: Floats) -> tuple[Floats, Floats]:
        """By block and speed: the log likelihood of the delays, and the items that the reports speak for."""
        triangle = self._triangle
        arrived, strays = _blurred(curve), _strays(triangle.edges)
        low, high = (triangle.at_usual_speed(edge, _SHIFTS) for edge in self._ranges)
        so_far = arrived[self._lived] + strays[triangle.lived, None] + _TINY
        floor = strays[self._ranges[1]] - strays[self._ranges[0]]
        delays = self._by_range @ np.log(arrived[high] - arrived[low] + floor)
        delays -= self._in_block @ (self._by_cohort[:, None] * np.log(so_far))
        in_the_end = arrived[triangle.at_usual_speed(np.array(len(curve) - 1), _SHIFTS)] + _OUTLIERS
        return delays, self._in_block @ (self._items[:, None] * so_far / in_the_end)


def _blurred(curve: Floats) -> Floats:
    density = np.convolve(np.pad(np.maximum(np.diff(curve), 0), 2, "symmetric"), _BLUR, "valid")
    return np.append(0, np.cumsum(density / density.sum()))


def _strays(edges: Floats) -> Floats:
    return np.asarray(_OUTLIERS * edges / edges[-1])


def smooth_curve(delay: Delay) -> Floats:
    """It rises in every bin, so that no delay is impossible."""
    return _blurred(delay.arrived) + _strays(delay.edges)


def _nearest(shifts: Floats) -> Ints:
    return np.asarray(np.clip(np.rint(shifts) + _USUAL, 0, len(_SHIFTS) - 1), np.intp)


def _counts(labels: Floats, expected: Floats, dispersion: float) -> Floats:
    """By block, speed and rate: the log likelihood of the number of labels."""
    seen, mean = labels[:, None, None], expected[:, :, None] + _TINY
    fit = xlogy(seen, mean) + seen * _RATES - mean * np.exp(_RATES)
    # However many labels there are, the peak stays wide enough for the grid to hold it.
    return np.asarray(fit / (dispersion + seen * _RATE_STEP**2 / 4))


def _rate_moves(gaps: Floats, jump: Floats, responses: Floats) -> Floats:
    """By drift and step. Where the catches `jump`, the misses show one of the `responses`."""
    own = np.minimum(JUMP_CHANCE * gaps, 1)
    others = own[:, None, None] * _jump(_RATES, 0, JUMP_VARIANCE)
    for step in np.flatnonzero(jump > _UNLIKELY):
        responding = _jump(_RATES, responses[:, step, None, None], RESPONSE_VARIANCE).mean(axis=0)
        others[step] += (1 - own[step]) * jump[step] * responding
    found = np.stack([_rate_drift(float(f"{gap:.2g}")) for gap in gaps], axis=1)
    found *= (1 - others[:, 0].sum(axis=1))[:, None, None]
    found += others
    return found


@lru_cache(maxsize=128)
def _rate_drift(gap: float) -> Floats:
    return _drift(len(_RATES), (DRIFTS / _RATE_STEP) ** 2 * gap)


@cache
def _modes(size: int) -> tuple[Floats, Floats]:
    """The eigenvalues and vectors of a random walk on so many points, which turns back at both ends."""
    steps = np.diff(np.eye(size), axis=0)
    return np.linalg.eigh(steps.T @ steps / 2)


def _drift(size: int, variance: Floats) -> Floats:
    """For each variance, in squared steps of the grid: the chance of going from each point to each other."""
    values, vectors = _modes(size)
    return np.asarray(np.maximum((vectors * np.exp(-variance[..., None, None] * values)) @ vectors.T, 0))


def _jump(grid: Floats, mean: Floats | float, variance: float) -> Floats:
    return np.asarray(softmax(-((grid - grid[:, None] - mean) ** 2) / (2 * variance), axis=-1))


def _posterior(fit: Floats, start: Floats, speed_moves: Floats, rate_moves: Floats) -> tuple[Floats, Floats]:
    """By forward and backward passes: each model's chances by block and speed, and its log likelihood.

    `fit` is by block, speed and rate. `start` is the first speed's prior. The moves are by model and step.
    """
    likelihood = np.exp(fit - fit.max(axis=(1, 2), keepdims=True)) + _TINY
    forward = np.empty((len(fit), max(len(speed_moves), len(rate_moves)), *fit.shape[1:]))
    scales, carried = np.empty(forward.shape[:2]), start[:, None]
    for block in range(len(fit)):
        if block:
            carried = speed_moves[:, block - 1].mT @ forward[block - 1] @ rate_moves[:, block - 1]
        np.multiply(carried, likelihood[block], out=forward[block])
        scales[block] = forward[block].sum(axis=(1, 2))
        forward[block] /= scales[block, :, None, None]
    later = np.ones(forward.shape[1:])
    for block in range(len(fit) - 1, 0, -1):
        later *= likelihood[block] / scales[block, :, None, None]
        later = speed_moves[:, block - 1] @ later @ rate_moves[:, block - 1].mT
        forward[block - 1] *= later
    return forward.sum(axis=3).swapaxes(0, 1), np.log(scales).sum(axis=0)


def _dispersion(delays: Floats) -> float:
    """How many times more than by chance the speed differs between neighbouring blocks."""
    slower, usual, faster = delays[:, _USUAL - 1 : _USUAL + 2].T
    information = np.maximum(2 * usual - slower - faster, 0)
    told = information > 0
    shifts, noise = (faster - slower)[told] / 2 / information[told], 1 / information[told]
    squares = ratio(np.diff(shifts) ** 2, noise[1:] + noise[:-1])
    return max(float(np.median(squares)) / 0.455, 1) if len(squares) else 1  # the median of a chi-squared
