"""An order-preserving 32-bit code for a score: its bin on a decimal grid, and its place in that bin.

The bin is decided in float64, so counts at any edge are exact. The grid serves any scale, and is
finer where scores crowd: near 0, and just under 1, 100 and 1000. Stored state depends on it.
"""

import numpy as np

from recallwatch.batches.arrays import Floats, Ints

NO_SCORE = 0
_PLACE_BITS = 16
_LARGEST = 1e300


def _decimals(digits: range, exponents: range) -> Floats:
    # One division of exact numbers rounds as parsing the decimal does: 55 / 100 == 0.55.
    whole = np.array(digits, np.float64)
    return np.concatenate(
        [whole * 10.0**power if power >= 0 else whole / 10.0**-power for power in exponents]
    )


def _edges() -> Floats:
    magnitudes = np.concatenate(
        [
            [float(f"1e{power}") for power in range(-300, 301)],
            _decimals(range(10, 100), range(-21, -3)),
            _decimals(range(10, 100), range(-3, -2)),
            _decimals(range(100, 1000), range(-3, 4)),
        ]
    )
    under = [
        (top * 10.0**places - np.arange(10, 100)) / 10.0**places
        for top, first, last in ((1, 4, 15), (100, 2, 9), (1000, 1, 8))
        for places in range(first, last + 1)
    ]
    return np.unique(np.concatenate([-magnitudes, [0.0], magnitudes, *under]))


# Bin `b` holds the scores from SCORE_EDGES[b] up to the next edge. Bin 0 is NO_SCORE.
SCORE_EDGES = np.concatenate([[-np.inf], _edges()])
_STEPS = np.concatenate([[1.0], np.diff(SCORE_EDGES[1:]), [_LARGEST]]) / (1 << _PLACE_BITS)


def encode_scores(scores: Floats) -> Ints:
    missing = np.isnan(scores)
    scores = np.clip(np.where(missing, 0.0, scores), -_LARGEST, _LARGEST)
    bins = np.searchsorted(SCORE_EDGES, scores, "right") - 1
    places = ((scores - SCORE_EDGES[bins]) / _STEPS[bins]).astype(np.int64)
    codes: Ints = bins << _PLACE_BITS | np.minimum(places, (1 << _PLACE_BITS) - 1)
    codes[missing] = NO_SCORE
    return codes


def score_bins(codes: Ints) -> Ints:
    return codes >> _PLACE_BITS


def decode_scores(codes: Ints) -> Floats:
    """Each score, to 1/65536 of its bin's width; minus infinity where there is none."""
    bins = score_bins(codes)
    scores: Floats = SCORE_EDGES[bins] + (codes & ((1 << _PLACE_BITS) - 1)) * _STEPS[bins]
    return scores
