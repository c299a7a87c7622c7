"""Whether scores can be read as chances."""

from typing import NamedTuple

import numpy as np

from recallwatch.estimate.analysis.curves import Histogram
from recallwatch.estimate.cohorts import ratio, sums
from recallwatch.model.analysis import ReliabilityBin
from recallwatch.model.arrays import Floats
from recallwatch.store.counts.tally import SUREST
from recallwatch.store.join.score_grid import SCORE_EDGES

CALIBRATION = ("brier", "log_loss", "calibration_error")
SCORE_MEASURES = ("score", "score_squares", "loss")

_BANDS = 10
_BAND_EDGES = np.arange(_BANDS + 1) / _BANDS


class ScoreSums(NamedTuple):
    """Unweighted, by bin and then for [the known positives, all others]."""

    items: Floats
    score: Floats
    score_squares: Floats
    loss: Floats


def _are_chances(lowest: float, highest: float, seen: ScoreSums, offset: int) -> bool:
    """`lowest` and `highest` are where the outermost bins start."""
    # The bin that starts at 1 also holds scores just over it, which add nothing to the sum.
    ends_at_1 = highest == 1 - offset and (seen.items - seen.score)[-1].sum() < 0.5
    return bool(lowest >= -offset and (highest < 1 - offset or ends_at_1))


def calibration(
    histogram: Histogram, seen: ScoreSums, offset: int
) -> tuple[dict[str, float], list[ReliabilityBin]]:
    """A bin's estimated positives and negatives take the mean scores of those that were seen there.

    A score plus `offset` is a chance. There is nothing to give if the scores are no chances.
    """
    edges = SCORE_EDGES[histogram.bins]
    if not _are_chances(edges[0], edges[-1], seen, offset):
        return {}, []
    count = np.column_stack([histogram.positives, histogram.negatives])
    typical = ratio(seen.score.sum(axis=1), seen.items.sum(axis=1))[:, None]
    typical_loss = -np.log(np.maximum(np.hstack([typical, 1 - typical]), SUREST))
    score, squares, loss = (
        count * np.where(seen.items > 0, ratio(summed, seen.items), otherwise)
        for summed, otherwise in zip(seen[1:], (typical, typical**2, typical_loss), strict=True)
    )
    band = np.searchsorted(np.round(_BAND_EDGES[1:-1] - offset, 1), edges, "right")
    items, scores, positives = (
        sums(band, column, _BANDS) for column in (count.sum(axis=1), score.sum(axis=1), count[:, 0])
    )
    errors = (
        squares.sum() - 2 * score[:, 0].sum() + positives.sum(),
        loss.sum(),
        np.abs(scores - positives).sum(),
    )
    table = np.column_stack(
        [
            _BAND_EDGES[:-1],
            _BAND_EDGES[1:],
            items,
            ratio(scores, items),
            np.minimum(ratio(positives, items), 1),
        ]
    )
    return (
        {name: max(float(error / items.sum()), 0) for name, error in zip(CALIBRATION, errors, strict=True)},
        [ReliabilityBin(*row) for row in table[items > 0].tolist()],
    )
