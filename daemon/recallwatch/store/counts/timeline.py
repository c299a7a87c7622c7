"""Time buckets that are fine near the present and coarser with age.

Each width divides the next, so as time passes buckets only ever merge. One table then serves
every window, and an event touches one row of it.
"""

import bisect
import itertools
from collections.abc import Iterable

import msgspec
import numpy as np

from recallwatch.model.arrays import Ints, run_starts
from recallwatch.model.time import FOREVER

PAST = 0  # the one bucket for all that is older than the longest span, or has no time

# From a millisecond up through a day, so that wide buckets start at midnight UTC.
WIDTHS = list(itertools.accumulate([1, *[5] * 5, *[3] * 3, *[2] * 20], lambda width, factor: width * factor))


class Timeline(msgspec.Struct, frozen=True):
    tiers: tuple[tuple[int, int], ...] = ()  # (since, width), oldest first; the last has no end

    @classmethod
    def at(cls, now: int, spans: Iterable[tuple[int, int]]) -> "Timeline":
        """Each span is (length, buckets): the last `length` gets at least that many buckets."""
        reach: dict[int, int] = {}
        for length, buckets in spans:
            rung = max(bisect.bisect_right(WIDTHS, length // buckets) - 1, 0)
            reach[rung] = max(reach.get(rung, 0), length)
        tiers: list[tuple[int, int]] = []
        length = 0
        for rung in range(min(reach, default=0), max(reach, default=-1) + 1):
            length = max(length, reach.get(rung, 0))
            boundary = WIDTHS[min(rung + 1, max(reach))]
            since = max((now - length) // boundary, 1) * boundary
            if not tiers or since < tiers[-1][0]:
                tiers.append((since, WIDTHS[rung]))
        return cls(tuple(reversed(tiers)))

    @property
    def oldest(self) -> int:
        """Where PAST ends."""
        return self.tiers[0][0] if self.tiers else FOREVER

    def starts(self, times: Ints) -> Ints:
        """The start of each time's bucket."""
        if not len(times):
            return times
        oldest, newest = self._tiers_of(np.array([times.min(), times.max()])).tolist()
        if oldest == newest:
            width = int(self._widths[oldest])
            return times // width * width
        if len(firsts := np.flatnonzero(run_starts(times))) < len(times) // 4:  # a table's own times
            return np.repeat(self.starts(times[firsts]), np.diff(firsts, append=len(times)))
        starts = np.full(len(times), PAST)
        for since, width in self.tiers[max(oldest - 1, 0) : newest]:
            np.maximum(starts, times // width * width * (times >= since), out=starts)
        return starts

    def ends(self, starts: Ints) -> Ints:
        """The end of each bucket, which the next one starts at."""
        return np.where(starts < self.oldest, self.oldest, starts + self._widths[self._tiers_of(starts)])

    def start_of(self, time: int) -> int:
        return int(self.starts(np.array([max(time, PAST)]))[0])

    @property
    def _widths(self) -> Ints:
        return np.array([FOREVER, *(width for _, width in self.tiers)])

    def _tiers_of(self, times: Ints) -> Ints:
        return np.searchsorted(np.array([since for since, _ in self.tiers], np.int64), times, "right")
