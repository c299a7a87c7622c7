"""A sparse, additive table of counts by time bucket."""

import numpy as np

from recallwatch.counts.rows import Rows, stack, total
from recallwatch.counts.timeline import Timeline

_SMALLEST_BACKLOG = 50_000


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
                # What rounding leaves in the measures of an emptied row goes with it.
                live = (rows.count != 0) | (rows.measure("amount") != 0)
                self._rows = rows if live.all() else rows.where(live)
            self._timeline, self._changes, self._backlog = timeline, [], 0
        return self._rows
