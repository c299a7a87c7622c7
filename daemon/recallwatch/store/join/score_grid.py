"""An order-preserving 32-bit code for a score: its bin on a decimal grid, and its place in that bin.

The bin is decided in float64, so counts at any edge are exact. The grid serves any scale, and is
finer where scores crowd: near 0 and -1, and just under 1, 100 and 1000. Stored state depends on it.
"""

import numpy as np

from recallwatch.model.arrays import Floats, Ints

NO_SCORE = 0
_PLACE_BITS = 16
_LARGEST = 1e300


# The leading digits of the edges within a power of ten.
_TWO_DIGITS = np.arange(100, 1000, 10)
_THREE_DIGITS = np.arange(100, 1000)
_ONE_PERCENT = np.r_[
    100:200, 200:500:2, 500:1000:5
]  # which keeps the cheapest cost within 1% of the true one


def _decimals(digits: Ints, exponents: range) -> Floats:
    # One division of exact numbers rounds as parsing the decimal does: 55 / 100 == 0.55.
    return np.concatenate(
        [digits * 10.0**power if power >= 0 else digits / 10.0**-power for power in exponents]
    )


def _under(top: int, digits: Ints, places: range) -> Floats:
    return np.concatenate([(top * 10.0**place - digits) / 10.0**place for place in places])


def _edges() -> Floats:
    magnitudes = np.concatenate(
        [
            [float(f"1e{power}") for power in range(-300, 301)],
            _decimals(_TWO_DIGITS, range(-22, -13)),
            _decimals(_ONE_PERCENT, range(-13, -3)),
            _decimals(_THREE_DIGITS, range(-3, 2)),
            _decimals(_ONE_PERCENT, range(2, 10)),
        ]
    )
    under = [
        near_one := _under(1, _ONE_PERCENT, range(4, 12)),
        -near_one,
        _under(1, _TWO_DIGITS // 10, range(11, 16)),
        _under(100, _TWO_DIGITS, range(3, 11)),
        _under(1000, _TWO_DIGITS, range(2, 10)),
    ]
    return np.unique(np.concatenate([-magnitudes, [0.0], magnitudes, *under]))


# Bin `b` holds the scores from SCORE_EDGES[b] up to the next edge. Bin 0 is NO_SCORE.
SCORE_EDGES = np.concatenate([[-np.inf], _edges()])
_STEPS = np.concatenate([[1.0], np.diff(SCORE_EDGES[1:]), [_LARGEST]]) / (1 << _PLACE_BITS)


# A float's leading bits name a cell that mostly holds one edge at most, which spares the binary search.
_CELL_SHIFT = 42
_FIRST_CELL, _LAST_CELL = (np.array([2.0**-24, 2.0**12]).view(np.int64) >> _CELL_SHIFT).tolist()
_CELL_STARTS = (np.arange(_FIRST_CELL, _LAST_CELL + 2) << _CELL_SHIFT).view(np.float64)
_CELL_BINS = np.searchsorted(SCORE_EDGES, _CELL_STARTS, "right") - 1
_CELL_BINS = np.where(np.diff(_CELL_BINS) > 1, NO_SCORE, _CELL_BINS[:-1])
_CELL_BINS[[0, -1]] = NO_SCORE  # all that is out of range lands on these


def _bins(scores: Floats) -> Ints:
    bins: Ints = _CELL_BINS.take((scores.view(np.int64) >> _CELL_SHIFT) - _FIRST_CELL, mode="clip")
    unsure = np.flatnonzero(bins == NO_SCORE)
    bins += scores >= SCORE_EDGES[1:].take(bins)
    bins[unsure] = np.searchsorted(SCORE_EDGES, scores[unsure], "right") - 1
    return bins


def encode_scores(scores: Floats) -> Ints:
    missing = np.isnan(scores)
    scores = np.clip(np.where(missing, 0.0, scores), -_LARGEST, _LARGEST)
    bins = _bins(scores)
    places = ((scores - SCORE_EDGES.take(bins)) / _STEPS.take(bins)).astype(np.int64)
    codes: Ints = bins << _PLACE_BITS | np.minimum(places, (1 << _PLACE_BITS) - 1)
    codes[missing] = NO_SCORE
    return codes


def score_bins(codes: Ints) -> Ints:
    return codes >> _PLACE_BITS


def decode_scores(codes: Ints) -> Floats:
    """Each score, to 1/65536 of its bin's width; minus infinity where there is none."""
    bins = score_bins(codes)
    scores: Floats = SCORE_EDGES.take(bins) + (codes & ((1 << _PLACE_BITS) - 1)) * _STEPS.take(bins)
    return scores
