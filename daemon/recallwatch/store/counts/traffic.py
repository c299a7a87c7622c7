"""The table of predictions alone, finer in time than the others, for signals that need no label."""

import numpy as np

from recallwatch.model.arrays import Ints
from recallwatch.model.time import DAY, HOUR, MINUTE
from recallwatch.store.counts.rows import Rows, total
from recallwatch.store.counts.timeline import Timeline
from recallwatch.store.join.records import Records
from recallwatch.store.join.score_grid import score_bins

TRAFFIC_SPANS = [(20 * MINUTE, 20), (3 * HOUR, 24), (15 * DAY, 15 * 16)]
SCORE_BINS_IN_A_BAND = 100  # from 0.1 to 0.9, a band is a tenth


def score_bands(bins: Ints) -> Ints:
    """Band 0 is for predictions with no score."""
    return -(-bins // SCORE_BINS_IN_A_BAND)


def tally_traffic(predictions: Records, timeline: Timeline) -> Rows:
    dimensions = {
        "time": timeline.starts(predictions["time"]),
        **{name: predictions[name] for name in ("model", "shadow", "flagged")},
        "band": score_bands(score_bins(predictions["score"])),
    }
    return total(dimensions, {"count": np.ones(predictions.size)})
