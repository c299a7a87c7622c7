"""Bins for a label's delay, each 9% wider than the last, so that one grid serves seconds and months."""

import numpy as np

from recallwatch.model.arrays import Ints

# Bin `b` holds the delays from DELAY_EDGES[b] up to the next edge. Stored state depends on it.
DELAY_EDGES = np.concatenate([[0], np.rint(100 * np.exp2(np.arange(280) / 8))]).astype(np.int64)


def delay_bins(delays: Ints) -> Ints:
    return np.searchsorted(DELAY_EDGES, delays, "right") - 1
