"""A segment that follows from the time of each prediction."""

from dataclasses import replace

import numpy as np

from recallwatch.decode.mapping.convert import names
from recallwatch.model.events import MISSING_SEGMENT, NO_TIME, Decoded, Names, Predictions
from recallwatch.model.time import DAY, HOUR
from recallwatch.present.snapshot import PERIOD

_SPELLINGS = {
    "hour": "{0:%Y-%m-%dT%H}:00",
    "day": "{0:%Y-%m-%d}",
    "week": "{0:%G-W%V}",
    "month": "{0:%Y-%m}",
    "quarter": "{0:%Y}-Q{1}",
    "year": "{0:%Y}",
}


def with_period(decoded: Decoded[Predictions], period: str) -> Decoded[Predictions]:
    events = decoded.events
    segments = events.segments | {PERIOD: _periods(events, period)}
    return replace(decoded, events=replace(events, segments=segments))


def _periods(events: Predictions, period: str) -> Names:
    unit = HOUR if period == "hour" else DAY
    units, codes = np.unique(np.where(events.time == NO_TIME, -1, events.time // unit), return_inverse=True)
    spellings = [
        MISSING_SEGMENT if number < 0 else _SPELLINGS[period].format(start, (start.month + 2) // 3)
        for number, start in zip(units, (units * unit).astype("datetime64[ms]").tolist(), strict=True)
    ]
    return names(codes, spellings)
