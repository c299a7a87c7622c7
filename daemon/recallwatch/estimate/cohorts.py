"""The time buckets of one monitor as they stand now, and the windows over them."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from recallwatch.model.arrays import Bools, Floats, Ints, run_starts
from recallwatch.model.estimates import ALL, SETTLED
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.repairs import HORIZON
from recallwatch.model.time import FOREVER
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows
from recallwatch.store.counts.spans import EDGE_PRECISION
from recallwatch.store.counts.tally import OUTCOMES
from recallwatch.store.counts.timeline import PAST, WIDTHS
from recallwatch.store.join.resolve import UNLABELLED

HORIZONS_REMEMBERED = 2
_TERMS_IN_A_HORIZON = 6
STRAY_SHARE, _STRAY_ITEMS = 0.02, 20  # so few predictions do not speak for the rest


class Span(NamedTuple):
    """The buckets that start at or after `start` and before `end`."""

    start: int = PAST
    end: int = FOREVER

    def holds(self, times: Ints) -> Bools:
        return (times >= self.start) & (times < self.end)


class Cohorts:
    """A cohort is the predictions of one bucket. Each array has one entry for each, oldest first."""

    def __init__(self, counts: Counts, now: int, watermark: int | None) -> None:
        self.timeline, self.now = counts.timeline, now
        self.horizon = horizon = counts.monitor.horizon or 0
        self.watermark = min(watermark or 0, now)
        feed = counts.feeds[PREDICTIONS]
        self.timed = bool(horizon) and feed.first_time is not None

        rows = counts.rows(OUTCOMES)
        self.starts: Ints = rows["time"][run_starts(rows["time"])]
        ends = self.timeline.ends(self.starts)
        self.settled: Bools = (ends + horizon <= (watermark or 0)) | (not self.timed)
        # The first and the open cohort are only partly filled.
        first, last = feed.first_time or 0, feed.last_time or 0
        self.oldest_age: Floats = (self.watermark - np.clip(self.starts, first, last) + 1).astype(np.float64)
        self.youngest_age: Floats = (self.watermark - np.clip(ends, first, last)).astype(np.float64)
        # Those that delays and shares are learned from. They stay when the traffic stops.
        newest = min(self.watermark, last)
        self.recent: Bools = (self.starts > PAST) & (ends > newest - HORIZONS_REMEMBERED * horizon)
        # Those that were forgotten under another horizon would teach that no label comes later than it.
        valid = self.starts >= feed.repairs.outdated_until(HORIZON)
        self.earlier: Bools = valid & self.settled & ~self.recent
        self.recent &= valid
        items = self.sums(cohort := self.of(rows), rows.count)
        self.items = self.sums(cohort, rows.count * (rows["shadow"] == 0))  # of the deciding models
        waiting = float(self.sums(cohort, rows.count * (rows["truth"] == UNLABELLED)) @ ~self.settled)
        # Until a real share of them has settled, nobody knows how many slow labels are still to come.
        enough = min(max(STRAY_SHARE * waiting, _STRAY_ITEMS), waiting)
        self.warming_up = bool(items @ (self.settled & self.recent) < enough)
        history = np.cumsum(items * self.recent)
        self.history_length = float(self.oldest_age[history > STRAY_SHARE * history[-1:]].max(initial=0))

        # The priors on how fast things change are stated for this time, so that no window has a say in them.
        self.term = max(horizon or last - first, 1) / _TERMS_IN_A_HORIZON
        self.grain = WIDTHS[
            max(bisect_right(WIDTHS, horizon // EDGE_PRECISION) - 1, 0)
        ]  # No bucket that is not yet settled is wider.
        self.window_lengths = [*counts.monitor.window_lengths.values()]
        self.sliding = {name: self.last(length) for name, length in counts.monitor.window_lengths.items()}
        settled = Span()
        if self.timed:
            pending, end = self.starts[~self.settled], min(self.watermark - horizon, last)
            if (newest_settled := int(ends[self.settled].max(initial=PAST))) < self.timeline.start_of(end):
                end = newest_settled  # the traffic paused
            start = self.timeline.start_of(end - horizon)
            settled = Span(start, int(pending[0]) if len(pending) else FOREVER)
        self.windows = self.sliding | {ALL: Span(), SETTLED: settled}

    def __len__(self) -> int:
        return len(self.starts)

    def last(self, length: int) -> Span:
        """It has the whole bucket at its old edge, and whatever is dated a little ahead."""
        return Span(max(self.timeline.start_of(self.now - length), PAST + 1))

    def of(self, rows: Rows) -> Ints:
        return np.minimum(np.searchsorted(self.starts, rows["time"]), len(self) - 1)

    def sums(self, cohort: Ints, values: Floats) -> Floats:
        return sums(cohort, values, len(self))


def sums(group: Ints, values: Floats, size: int) -> Floats:
    return np.asarray(np.bincount(group, values, size), np.float64)


def ratio(above: Floats, below: Floats, otherwise: float = 0) -> Floats:
    """The quotient, and `otherwise` where `below` is not positive."""
    positive = below > 0
    return np.where(positive, above / np.where(positive, below, 1), otherwise)
