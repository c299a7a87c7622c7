"""A segment that follows from the time of each prediction."""

from dataclasses import replace

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.decode.mapping.convert import names
from recallwatch.errors import UsageError
from recallwatch.model.arrays import Ints
from recallwatch.model.events import MISSING_SEGMENT, NO_TIME, Decoded, Names, Predictions
from recallwatch.model.time import DAY, HOUR, PERIOD

_SPELLINGS = {
    "hour": "{0:%Y-%m-%dT%H}:00",
    "day": "{0:%Y-%m-%d}",
    "week": "{0:%G-W%V}",
    "month": "{0:%Y-%m}",
    "quarter": "{0:%Y}-Q{1}",
    "year": "{0:%Y}",
}


def with_period_segment(monitor: Monitor) -> Monitor:
    if PERIOD in monitor.segments:
        raise UsageError(f"--period adds the segment {PERIOD!r}, but there is one already. Rename that one")
    return monitor.model_copy(update={"segments": [*monitor.segments, PERIOD]})


def with_period(decoded: Decoded[Predictions], period: str) -> Decoded[Predictions]:
    events = decoded.events
    segments = events.segments | {PERIOD: periods_of(events.time, period)}
    return replace(decoded, events=replace(events, segments=segments))


def periods_of(times: Ints, period: str) -> Names:
    unit = HOUR if period == "hour" else DAY
    units, codes = np.unique(np.where(times == NO_TIME, -1, times // unit), return_inverse=True)
    spellings = [
        MISSING_SEGMENT if number < 0 else _SPELLINGS[period].format(start, (start.month + 2) // 3)
        for number, start in zip(units, (units * unit).astype("datetime64[ms]").tolist(), strict=True)
    ]
    return names(codes, spellings)
