"""When each model version began to decide."""

import numpy as np

from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.tally import OUTCOMES


def releases(counts: Counts) -> dict[str, int]:
    """The start of each version's first bucket. Versions that were there from the beginning are left out."""
    rows = counts.rows(OUTCOMES)
    rows = rows.where(rows["shadow"] == 0)
    order = np.argsort(rows["time"], kind="stable")
    codes, first = np.unique(rows["model"][order], return_index=True)
    times = rows["time"][order[first]].tolist()
    names = map(counts.codebook.models.name, codes.tolist())
    beginning = min(times, default=0)
    return {name: time for name, time in zip(names, times, strict=True) if time > beginning}
