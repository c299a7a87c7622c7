"""Whether the labels of recent predictions come faster or slower than they did, and since when.

Many early reports can mean more positives or faster labels. Both are weighed here, for every block in which
the change could have begun, by how well they explain the labels' delays and their number.
"""

from typing import NamedTuple

import numpy as np

from recallwatch.estimate.blocks import Blocks
from recallwatch.estimate.cohorts import ratio, sums
from recallwatch.estimate.delays import BIN_WIDTH, Triangle
from recallwatch.estimate.rates import JUMP_CHANCE, JUMP_VARIANCE
from recallwatch.model.arrays import Floats, Ints

_SHIFTS = np.arange(-12, 13)  # in bins, so from a third to three times the speed
_USUAL = len(_SHIFTS) // 2
_SPEED_VARIANCE = 0.25  # of the logarithm of a change of speed
_CHANCE_WITH_A_JUMP = 0.25  # that the speed changes too, where the catches jump
_BLUR = np.array([1, 4, 6, 4, 1]) / 16  # Chance in single bins must not speak for the usual speed.
_OUTLIERS = 0.002  # the share of labels that may come after any delay
_ROUNDS = 5


class Speed(NamedTuple):
    """The logarithm of how many times as fast as usual each cohort's labels come."""

    mean: Floats
    deviation: Floats

    @property
    def shift(self) -> Ints:
        return np.asarray(np.rint(self.mean / BIN_WIDTH), np.intp)


def fit_speed(triangle: Triangle, items: Floats, blocks: Blocks, jump: Floats, lost: Floats) -> Speed:
    """`items` is by cohort. At each step between blocks, `jump` is the chance that the catches jumped, and
    `lost` how many fewer catches that leaves for each of these items."""
    speed = Speed(*np.zeros((2, len(items))))
    if len(blocks) < 2 or not (triangle.count > 0).any():
        return speed
    prior = np.exp(-((_SHIFTS * BIN_WIDTH) ** 2) / (2 * _SPEED_VARIANCE))
    chance = JUMP_CHANCE * blocks.gaps + _CHANCE_WITH_A_JUMP * jump
    log_prior = np.log(chance[:, None] * prior / prior.sum())
    count, block = np.maximum(triangle.count, 0), blocks.of_cohort[triangle.cohort]
    labels = sums(triangle.cohort, count, len(items))
    lived = triangle.at_usual_speed(triangle.lived[:, None], _SHIFTS)
    # Rows with the same range of delays share their likelihood.
    ranges, of_row = np.unique(triangle.low * len(triangle.edges) + triangle.high, return_inverse=True)
    by_range = sums(block * len(ranges) + of_row, count, len(blocks) * len(ranges)).reshape(len(blocks), -1)
    low, high = (
        triangle.at_usual_speed(edge[:, None], _SHIFTS) for edge in np.divmod(ranges, len(triangle.edges))
    )
    for _ in range(_ROUNDS):  # The usual curve is learned again without the change that was found.
        density = np.maximum(np.diff(triangle.learn(shift=speed.shift).arrived), 0)
        density = np.convolve(np.pad(density, 2, "symmetric"), _BLUR, "valid")
        arrived = np.append(0, np.cumsum(density / density.sum()))
        floor = _OUTLIERS / len(density)
        delays = by_range @ np.log(arrived[high] - arrived[low] + floor)
        delays -= blocks.sums(
            labels[:, None] * np.log(arrived[lived] + floor * triangle.lived[:, None] + floor)
        )
        exposure = blocks.sums(items[:, None] * arrived[lived])
        fit = _since(delays) / _dispersion(delays) + _counts(blocks.sums(labels), exposure, jump, lost)
        odds = log_prior + fit - fit[:, [_USUAL]]
        most = max(odds.max(), 0)
        posterior = np.exp(odds - most) / (np.exp(-most) + np.exp(odds - most).sum())
        mean, squares = (
            np.append(0, np.cumsum(posterior @ (_SHIFTS * BIN_WIDTH) ** power)) for power in (1, 2)
        )
        before = speed.shift
        speed = Speed(mean[blocks.of_cohort], np.sqrt(np.maximum(squares - mean**2, 0))[blocks.of_cohort])
        if np.array_equal(speed.shift, before):
            break
    return speed


def _since(by_block: Floats) -> Floats:
    """For each step between blocks, the sum over the blocks after it."""
    return np.cumsum(by_block[:0:-1], axis=0)[::-1]


def _counts(labels: Floats, exposure: Floats, jump: Floats, lost: Floats) -> Floats:
    """The log likelihood of the number of labels since each step, at each speed.

    The rate may have jumped too: anywhere, or by as much as the catches fell.
    """
    seen = _since(labels)[:, None] + 0.5
    usual = (np.cumsum(labels)[:-1] + 0.5) / (np.cumsum(exposure[:, _USUAL])[:-1] + 1e-9)
    surprise = np.log(seen / (usual[:, None] * _since(exposure) + 0.5))
    moved = np.log1p(np.maximum(lost, 0) / usual)[:, None]

    def likelihood(mean: Floats | float, variance: float) -> Floats:
        spread = variance + 1 / seen
        return np.asarray(np.exp(-((surprise - mean) ** 2) / (2 * spread)) / np.sqrt(spread))

    explained = jump[:, None] / 2
    anywhere = (likelihood(0, JUMP_VARIANCE) + likelihood(0, JUMP_VARIANCE / 10)) / 2
    return np.log((1 - explained) * anywhere + explained * likelihood(moved, JUMP_VARIANCE / 10) + 1e-12)


def _dispersion(delays: Floats) -> float:
    """How many times more than by chance the speed differs between neighbouring blocks."""
    slower, usual, faster = delays[:, _USUAL - 1 : _USUAL + 2].T
    information = np.maximum(2 * usual - slower - faster, 0)
    told = information > 0
    shifts, noise = (faster - slower)[told] / 2 / information[told], 1 / information[told]
    squares = ratio(np.diff(shifts) ** 2, noise[1:] + noise[:-1])
    return max(float(np.median(squares)) / 0.455, 1) if len(squares) else 1  # the median of a chi-squared
