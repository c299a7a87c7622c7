"""The calendar month of each prediction. Buckets merge with age, and this stays."""

import numpy as np

from recallwatch.model.arrays import Ints
from recallwatch.model.events import NO_TIME

NO_MONTH = 0  # for a prediction with no time, or one that stored format 1 had forgotten


def months_of(times: Ints) -> Ints:
    """In UTC. January 1970 is 1."""
    first, last = np.array([times.min(), times.max()]).astype("datetime64[ms]").astype("datetime64[M]")
    if first == last and times.min() > NO_TIME:
        return np.full(len(times), first.astype(np.int64) + 1)
    months = np.arange(first.astype(np.int64), last.astype(np.int64) + 1) + 1
    found: Ints = months[np.searchsorted(month_starts(months), times, "right") - 1]
    return np.where(times > NO_TIME, found, NO_MONTH)


def month_starts(months: Ints) -> Ints:
    return (months.astype(np.int64) - 1).astype("datetime64[M]").astype("datetime64[ms]").astype(np.int64)
