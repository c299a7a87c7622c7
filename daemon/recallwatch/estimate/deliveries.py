"""Labels that do not trickle in: a monthly file, a silent weekend, an outage, a backlog cleared early.

Such a delivery holds the labels that fell due over a stretch of time. That tells each one's delay only to
within the stretch, and between two deliveries the predictions' labels get no older.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from recallwatch.estimate.backfill import STEPS_IN_A_HORIZON, backfilled_until
from recallwatch.estimate.cohorts import HORIZONS_REMEMBERED, Cohorts, sums
from recallwatch.model.arrays import Floats
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.tally import ARRIVALS, DEVELOPMENT
from recallwatch.store.join.resolve import ON_PASSED

_LABELS_IN_A_PAUSE = 10  # A steady feed lets the time for so many pass in silence once in 22,000 gaps.
_STRAGGLERS = 0.1  # A flow under this share of the usual one does not end a pause.
_SLACK = 0.5  # of the usual flow. Newer predictions get their labels even after a backlog was cleared.
_BURST = 4  # A step with so many times the usual flow is a delivery.


@dataclass(frozen=True)
class Deliveries:
    """Those of the source that gives a side most of its labels. Times are ages at the watermark."""

    source: int = 0
    share: float = 0  # of the side's labels
    # For each delivery, oldest first, from and to: when it came, and the stretch whose labels it held.
    came: Floats = field(default_factory=lambda: np.zeros((2, 0)))
    stretches: Floats = field(default_factory=lambda: np.zeros((2, 0)))
    lag: float = (
        0  # The labels that fell due since so long ago have not come. It is negative if some came early.
    )

    def ages(self, ages: Floats) -> Floats:
        """How old predictions of these ages are by the feed's clock."""
        return ages - self.lag * (ages > self.came[1, -1] if self.lag < 0 else 1)


def find_deliveries(
    side: int, counts: Counts, cohorts: Cohorts, due_by: Callable[[Floats], Floats], truth: int | None = None
) -> Deliveries:
    """Of all labels, or those of one `truth`. `due_by` tells how many had fallen due so long ago,
    up to a factor.
    """
    rows, timeline = counts.rows(ARRIVALS), counts.timeline_of(ARRIVALS)
    backfill = backfilled_until(side, counts, cohorts) if counts.rows(DEVELOPMENT)["clock"].any() else 0
    since = max(cohorts.watermark - HORIZONS_REMEMBERED * cohorts.horizon, backfill)
    rows = rows.where((rows["time"] >= since) & (rows["time"] <= cohorts.watermark) & (rows.count > 0))
    mine = rows.where((rows["status"] == ON_PASSED + side) & (truth is None or rows["value"] == truth))
    if not cohorts.timed or not len(mine):
        return Deliveries()
    by_source = sums(mine["source"], mine.count, 1)
    source = int(by_source.argmax())
    mine = mine.where(mine["source"] == source).by("time")
    opened = (cohorts.watermark - mine["time"]).astype(np.float64)
    closed = np.maximum(cohorts.watermark - timeline.ends(mine["time"]), 0).astype(np.float64)
    step = cohorts.horizon / STEPS_IN_A_HORIZON
    length = max(min(cohorts.watermark - since, cohorts.history_length), opened[0], step)
    flow, so_far = mine.count.sum() / length, np.append(0, np.cumsum(mine.count))
    in_step = so_far[1:] - so_far[np.searchsorted(-opened, -opened - step, "right")]
    active = (in_step >= _STRAGGLERS * flow * step) & (mine.count > _STRAGGLERS * flow * (opened - closed))
    if not active.any():
        return Deliveries()

    # A gap runs from the end of one active bucket to the start of the next, and the last one until now.
    starts, ends = np.append(length, closed[active]), np.append(opened[active], 0)
    gaps = starts - ends
    paused = flow * gaps >= _LABELS_IN_A_PAUSE
    after_pause = np.minimum.accumulate(np.where(paused, ends, np.inf))[:-1]
    surplus = in_step[active] - flow * np.maximum(step, (opened - closed)[active])
    unowed = (after_pause - opened[active] > 2 * step) & (length - opened[active] > 2 * step)
    burst = (surplus > (_BURST - 1) * flow * step) & (surplus > 2 * _LABELS_IN_A_PAUSE) & unowed
    # A burst came early if the feed has been slack since, for as long as its labels would have taken.
    lead, last = np.append(0, surplus / flow), np.append(False, burst & ~np.append(burst[1:], False))
    repaid = np.maximum(starts - lead, 0)
    since_burst = np.diff(np.interp(-np.array([starts, repaid]), -closed, so_far[1:]), axis=0)[0]
    early = last & ((ends == 0) | (since_burst <= _SLACK * flow * (starts - repaid) + 1))
    paused &= starts <= np.minimum.accumulate(np.where(early, repaid, np.inf))  # Such slack is no pause.
    if paused.any():  # Nor is a time in which there had been too few predictions for labels to be due.
        before, after = due_by(np.array([np.append(starts[paused], length), np.append(ends[paused], 0)]))
        due = after - before
        paused[paused] = mine.count.sum() * due[:-1] >= _LABELS_IN_A_PAUSE * due[-1]

    lag = 0.0
    if early.any() and not repaid[early][-1]:
        lag = (starts - lead)[early][-1]
    elif paused[-1] or gaps[paused].sum() > length / 2:
        # A silence that is longer than any before, from a source that is heard otherwise, is real news.
        feed = counts.feeds.get(counts.codebook.sources[source])
        heard = max(feed.last_arrival or 0, feed.last_heartbeat or 0) if feed else 0
        if gaps[-1] <= 2 * gaps[:-1].max() or cohorts.watermark - heard >= gaps[-1] / 2:
            lag = starts[-1]
    paused[-1] = False
    bucket = np.array([np.append(0, opened[active]), starts])  # the one before each gap
    began = np.minimum.accumulate(np.where(burst & ~np.append(False, burst[:-1]), opened[active], np.inf))
    came = np.where(early, [np.append(0, began), starts], np.roll(bucket, -1, axis=1))
    stretches = np.array([starts, np.where(early, starts - lead, came[1])])
    kept = paused | early
    return Deliveries(
        source, by_source[source] / by_source.sum(), came[:, kept], stretches[:, kept], float(lag)
    )
