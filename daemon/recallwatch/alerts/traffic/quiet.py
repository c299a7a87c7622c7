"""Whether predictions have been away for far longer than their own past explains."""

from collections.abc import Sequence

import numpy as np

from recallwatch.alerts.traffic.series import Series
from recallwatch.model.time import DAY, HOUR, MINUTE

_SHORTEST_QUIET = 10 * MINUTE
_SHORTEST_HISTORY = 30 * MINUTE
_LONGEST_PAUSES = 5  # so that a first weekend is explained by the nights before it
_SURELY_DUE = 50
_LONGEST_BETWEEN_HEARTBEATS = HOUR
_WEEK = 7 * DAY


def has_stopped(
    series: Series, last: int, now: int, heartbeat: int | None, closed: Sequence[tuple[int, int]]
) -> bool:
    """`series` ends with the last prediction, which came at `last`. `closed` is in order of time."""
    silent_from = last
    if heartbeat and heartbeat > last:
        # Heartbeats that end with the predictions must not put off the page by a whole hour.
        if now - heartbeat <= min(heartbeat - last, _LONGEST_BETWEEN_HEARTBEATS):
            return False
        silent_from = heartbeat
    for start, end in (*closed, (now, now)):
        if _is_too_long(series, silent_from - last, min(start, now) - silent_from):
            return True
        silent_from = max(silent_from, end)
    return False


def _is_too_long(series: Series, after: int, quiet: int) -> bool:
    """Whether a silence of the length `quiet` is, which began so long `after` the last prediction."""
    if quiet < _SHORTEST_QUIET:
        return False
    if quiet > 2 * _WEEK:
        return True
    if len(series.starts) < 2 or series.ends[-1] - series.starts[0] < _SHORTEST_HISTORY:
        return False
    if quiet > _LONGEST_PAUSES * _longest_pause(series):
        return True
    last = int(series.ends[-1])
    starts = (last + after % _WEEK - back for back in (_WEEK, 2 * _WEEK))
    due = max(_fewest_between(series, start, start + quiet) for start in starts)
    return due >= _SURELY_DUE and quiet > 2 * _longest_pause(series.between(last - 3 * HOUR, last))


def _longest_pause(series: Series) -> float:
    """Between buckets, or as likely within one. The first and last bucket may be only partly filled."""
    within = 3 * (series.ends - series.starts) / series.predictions
    between = series.starts[1:] - series.ends[:-1]
    return float(max(between.max(initial=0), within[1:-1].max(initial=0)))


def _fewest_between(series: Series, start: int, end: int) -> float:
    """Each bucket counts as the thinnest of itself and its neighbours, since it may hold a closing time."""
    widths = series.ends - series.starts
    pace = series.predictions / widths
    joined = series.starts[1:] == series.ends[:-1]
    pace = np.minimum.reduce([pace, np.append(pace[1:] * joined, 0), np.append(0, pace[:-1] * joined)])
    return float(series.spread(pace * widths, np.array([start, end], float))[0])
