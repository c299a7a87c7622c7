"""A sparse, additive table of counts by time bucket."""

import numpy as np

from recallwatch.counts.rows import Rows, stack, total
from recallwatch.counts.timeline import Timeline

_SMALLEST_BACKLOG = 50_000
_ROUNDING = 1e-6


class Table:
    """Changes are kept aside and summed in when the table is read, or when they outgrow it."""

    def __init__(self) -> None:
        self._rows = Rows()
        self._timeline: Timeline | None = None
        self._changes: list[Rows] = []
        self._backlog = 0

    def __len__(self) -> int:
        return len(self._rows) + self._backlog

    def add(self, change: Rows, timeline: Timeline) -> None:
        if len(change):
            self._changes.append(change)
            self._backlog += len(change)
            if self._backlog > max(len(self._rows), _SMALLEST_BACKLOG) or len(self._changes) > 256:
                self.rows(timeline)

    def rows(self, timeline: Timeline) -> Rows:
        """One row for each combination, sorted by time first."""
        if self._changes or timeline != self._timeline:
            rows = stack([self._rows, *self._changes]) if self._changes else self._rows
            starts = timeline.starts(rows["time"])
            if self._changes or not np.array_equal(starts, rows["time"]):
                rows = total(rows.replace(time=starts).dimensions, rows.measures)
                self._rows = _without_empty(rows)
            self._timeline, self._changes, self._backlog = timeline, [], 0
        return self._rows


def _without_empty(rows: Rows) -> Rows:
    """A row of changes can count nothing and still move a sum. What rounding left in a row is dropped."""
    live = rows.count != 0
    if live.all():
        return rows
    for name, column in rows.measures.items():
        if not name.endswith("_squares"):
            live |= np.abs(column) > _ROUNDING
    return rows.where(live)
