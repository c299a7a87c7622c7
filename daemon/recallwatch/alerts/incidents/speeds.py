"""What the labels so far would mean if they had begun to come faster or slower than they used to."""

from dataclasses import replace

import numpy as np

from recallwatch.estimate.cohorts import sums
from recallwatch.estimate.delays import BIN_WIDTH, Delay, Triangle
from recallwatch.model.arrays import Floats, Ints

# The speeds that are tried, in bins of delay: the usual one first, then from under half to nearly triple.
_SHIFTS = np.array([0, -10, -8, -6, -4, -3, -2, -1, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12])
LOG_SPEEDS = _SHIFTS * BIN_WIDTH
_USUAL_DRIFT = 0.15  # the standard deviation of an everyday change in the logarithm of the speed
_JUMP = 4  # the evidence that it takes to believe in a change of any size
RARITY = np.minimum((LOG_SPEEDS / _USUAL_DRIFT) ** 2 / 2, _JUMP)

_BLUR = np.array([1, 2, 3, 4, 3, 2, 1]) / 16  # Chance in single bins must not speak for the usual speed.
_STRAYS = 10  # The curve is taken to have so many further labels, which may come after any delay.


def with_strays(delay: Delay, triangle: Triangle) -> Delay:
    """Without them, one label that came sooner than any before it would be overwhelming evidence."""
    anywhere = np.sqrt(delay.edges / delay.edges[-1])
    share = _STRAYS / (_STRAYS + max(triangle.count.sum(), 0))
    return replace(delay, arrived=delay.arrived + share * (anywhere - delay.arrived))


def delay_fit(delay: Delay, triangle: Triangle, period: Ints, periods: int) -> Floats:
    """By speed and period: how much better than the usual speed it explains the delays that were seen.

    `period` is by cohort. How many labels came plays no part here.
    """
    count, of_row = np.maximum(triangle.count, 0), period[triangle.cohort]
    density = _blurred(np.maximum(np.diff(delay.arrived), 1e-12))
    density *= density / _blurred(density)  # which takes back the widening that blurring causes
    arrived, bins = np.append(0, np.cumsum(density)), len(density)
    # At any speed, bins keep their order and some chance, even those that it moves past the horizon.
    moved = triangle.at_usual_speed(np.arange(bins + 1)[:, None], _SHIFTS)
    arrived = arrived[moved] + np.arange(bins + 1)[:, None] / bins / (_STRAYS + count.sum())

    def total(low: Ints, high: Ints) -> Floats:
        ranges, of_range = np.unique(low * (bins + 1) + high, return_inverse=True)
        labels = sums(of_row * len(ranges) + of_range, count, periods * len(ranges))
        chances = arrived[ranges % (bins + 1)] - arrived[ranges // (bins + 1)]
        return np.asarray(labels.reshape(periods, len(ranges)) @ np.log(chances))

    fit = total(triangle.low, triangle.high) - total(0 * triangle.low, triangle.lived[triangle.cohort])
    return (fit - fit[:, :1]).T


def _blurred(density: Floats) -> Floats:
    return np.convolve(np.pad(density, len(_BLUR) // 2, "symmetric"), _BLUR, "valid")
