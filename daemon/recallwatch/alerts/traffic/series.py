"""Predictions and flags over time."""

from dataclasses import dataclass, replace

import numpy as np

from recallwatch.model.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Series:
    """One entry for each time bucket in which the monitor had predictions, oldest first."""

    starts: Ints
    ends: Ints
    predictions: Floats
    flags: Floats

    @property
    def rate(self) -> float | None:
        total = self.predictions.sum()
        return float(self.flags.sum() / total) if total else None

    def __getitem__(self, buckets: slice | Bools) -> "Series":
        return Series(
            self.starts[buckets], self.ends[buckets], self.predictions[buckets], self.flags[buckets]
        )

    def index(self, time: int) -> int:
        """Of the first bucket that reaches past `time`."""
        return int(self.ends.searchsorted(time, "right"))

    def between(self, start: int, end: int) -> "Series":
        return self[self.index(start) : int(self.starts.searchsorted(end))]

    def latest(self, length: int, predictions: float) -> int:
        """Where the newest stretch starts that lasts this long and holds this many predictions."""
        enough = len(self.ends) - 1 - int(self.predictions[::-1].cumsum().searchsorted(predictions))
        return max(min(self.index(int(self.ends[-1]) - length), enough), 0)

    def only(self, buckets: Bools) -> "Series":
        return replace(self, predictions=self.predictions * buckets, flags=self.flags * buckets)

    def spread(self, values: Floats, edges: Floats) -> Floats:
        """The sum of `values` between each two edges, with a bucket's spread evenly over its time."""
        after = values.cumsum()
        times = np.column_stack([self.starts, self.ends]).ravel()
        reached: Floats = np.interp(edges, times, np.column_stack([after - values, after]).ravel())
        return np.diff(reached)
