"""The table of predictions alone, finer in time than the others, for signals that need no label."""

import numpy as np

from recallwatch.model.time import DAY, HOUR, MINUTE
from recallwatch.store.counts.rows import Rows, total
from recallwatch.store.counts.timeline import Timeline
from recallwatch.store.join.records import Records
from recallwatch.store.join.score_grid import score_bins

TRAFFIC_SPANS = [(20 * MINUTE, 20), (3 * HOUR, 24), (15 * DAY, 15 * 16)]
SCORE_BINS_IN_A_BAND = 100  # from 0.1 to 0.9, a band is a tenth


def tally_traffic(predictions: Records, timeline: Timeline) -> Rows:
    """Band 0 is for predictions with no score."""
    dimensions = {
        "time": timeline.starts(predictions["time"]),
        **{name: predictions[name] for name in ("model", "shadow", "flagged")},
        "band": -(-score_bins(predictions["score"]) // SCORE_BINS_IN_A_BAND),
    }
    return total(dimensions, {"count": np.ones(predictions.size)})
