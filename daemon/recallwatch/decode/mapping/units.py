"""Dates that were written in another unit than they are read in, and so fall in the 1970s."""

import numpy as np

from recallwatch.model.arrays import Ints
from recallwatch.model.events import FUTURE_TOLERANCE
from recallwatch.model.time import DAY, SECOND

EARLIEST_CREDIBLE = 3652 * DAY  # 1980
_LONGEST_AGO = 400 * DAY


def in_their_own_unit(times: Ints, written: Ints | int, longest_ago: int = _LONGEST_AGO) -> Ints:
    """Reads such times as seconds taken for milliseconds, as days since 1970, or as in 20250305.

    A reading stands only if it lies shortly before the record was `written`. No two of them can both do so.
    """
    number, fraction = np.divmod(times, SECOND)
    for reading in (times * SECOND, np.where(fraction, 0, number * DAY), _calendar_dates(number)):
        fits = (reading >= written - longest_ago) & (reading <= written + FUTURE_TOLERANCE)
        times = np.where((times < EARLIEST_CREDIBLE) & fits, reading, times)
    return times


def _calendar_dates(numbers: Ints) -> Ints:
    """0 where the digits are no year, month and day."""
    year, month, day = numbers // 10_000, numbers // 100 % 100, numbers % 100
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1)
    is_date = (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
    return np.where(is_date, dates.astype(np.int64) * DAY, 0)
