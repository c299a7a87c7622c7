"""The labels that each source has delivered, beside those that the predictions say were due."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from recallwatch.estimate.backfill import on_one_clock
from recallwatch.estimate.cohorts import Cohorts, ratio, sums
from recallwatch.estimate.delays import Development, Triangle
from recallwatch.estimate.deliveries import Deliveries
from recallwatch.estimate.labelling import FLAGGED, PASSED
from recallwatch.model.arrays import Bools, Floats
from recallwatch.model.events import POSITIVE
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows
from recallwatch.store.counts.tally import ARRIVALS, DEVELOPMENT, OUTCOMES
from recallwatch.store.join.resolve import ON_PASSED

# Time is cut into steps, counted back from the watermark.
STEPS_IN_A_HORIZON = 90
STEPS = 2 * STEPS_IN_A_HORIZON
_SLOW = 3  # Labels are slow if most of them take over so many steps.
_SHARE_THAT_MATTERS = 0.05  # of a side's labels
_STEPS_OF_LITTLE_HARM = 22  # to a cohort that lost only its last ones


class Flow(NamedTuple):
    """One source's labels by step, the latest first."""

    came: Floats
    due: Floats  # by the traffic and the source's usual yield, up to a factor
    # Slow labels are due here as far as each cohort's own so far promise, so a better model owes fewer.
    promised: Floats
    lesser_side: Floats  # the part of `due` that is for flagged items or for passed ones, whichever is less


class LabelFlow:
    def __init__(self, counts: Counts, now: int, watermark: int | None) -> None:
        self.counts, self.cohorts = counts, Cohorts(counts, now, watermark)
        self.past = Development(on_one_clock(counts.rows(DEVELOPMENT), counts, self.cohorts), self.cohorts)
        rows = counts.rows(OUTCOMES)
        self.by_side = [
            rows.where((rows["shadow"] == 0) & (rows["side"] == side)) for side in (PASSED, FLAGGED)
        ]
        self._codes = dict(zip(counts.monitor.source_names, counts.codebook.ranking, strict=True))

    def arrivals(self, source: str) -> Rows:
        rows = self.counts.rows(ARRIVALS)
        return rows.where(rows["source"] == self._codes[source])

    def flow(self, source: str) -> Flow:
        came = _came(self.arrivals(source), self.counts, self.cohorts)
        return Flow(came, *_due(self._codes[source], self.by_side, self.cohorts, self.past))

    def reported_misses(self, source: str) -> Triangle:
        """By when they came. There are none unless an item with no report counts as negative."""
        past, unlabelled = self.past, self.counts.monitor.unlabelled
        chosen = (
            (past.side == PASSED) & (past.truth == POSITIVE) & (past.sources >> self._codes[source] & 1 > 0)
        )
        chosen &= unlabelled is not None and unlabelled.passed == "negative"
        return past.triangle(chosen, Deliveries()).without_withdrawals()

    def overdue(self, missing_since: Mapping[str, int], is_auditor: Callable[[int], bool]) -> list[Bools]:
        """For each side, the cohorts that lack labels because these sources are missing."""
        missing = sum(1 << self._codes[source] for source in missing_since)
        cohorts, step = self.cohorts, self.cohorts.horizon / STEPS_IN_A_HORIZON
        overdue = [np.zeros(len(cohorts), bool) for _ in self.by_side]
        for source, since in missing_since.items():
            harmed = cohorts.watermark - cohorts.youngest_age + cohorts.horizon - since
            for rows, owed in zip(self.by_side, overdue, strict=True):
                given = rows["sources"] >> self._codes[source] & 1
                if is_auditor(self._codes[source]):  # A judge that goes on is corrected by the past audits.
                    given = given * (rows["sources"] & ~missing == 0)
                if rows.count @ given >= _SHARE_THAT_MATTERS * (rows.count @ (rows["sources"] > 0)):
                    owed |= ~cohorts.settled | (harmed > _STEPS_OF_LITTLE_HARM * step)
        return overdue

    def only_audits(self, source: str, is_auditor: Callable[[int], bool]) -> bool:
        """Whether the figures can do without this source, as long as the judge that it audits goes on."""
        return is_auditor(self._codes[source]) and not np.any(self.overdue({source: 0}, is_auditor))


def _came(arrivals: Rows, counts: Counts, cohorts: Cohorts) -> Floats:
    """The labels that found their prediction, in each step, the latest first."""
    starts, bucket = np.unique(arrivals["time"], return_inverse=True)
    labels = sums(bucket, arrivals.count * (arrivals["status"] >= ON_PASSED), len(starts))
    ends = np.minimum(counts.timeline_of(ARRIVALS).ends(starts), cohorts.watermark)
    ages = cohorts.watermark - np.array([np.minimum(starts, ends - 1), ends], np.float64)
    return _by_step(labels, ages[0], ages[1], cohorts, STEPS)


def _due(
    source: int, by_side: list[Rows], cohorts: Cohorts, past: Development
) -> tuple[Floats, Floats, Floats]:
    """The parts of a `Flow` after `came`. A feed that thins out lowers only `promised`."""
    due, promised, rates = np.zeros((len(by_side), STEPS)), np.zeros(STEPS), 0.0
    step = cohorts.horizon / STEPS_IN_A_HORIZON
    for side, rows in enumerate(by_side):
        cohort = cohorts.of(rows)
        labels = cohorts.sums(cohort, rows.count * (rows["sources"] >> source & 1))
        if not labels @ cohorts.recent:
            continue
        delay = past.learn((past.side == side) & (past.sources >> source & 1 > 0))
        items, share_in = cohorts.sums(cohort, rows.count), delay.of(cohorts)
        rates += (rate := float(ratio(labels @ cohorts.recent, (items * cohorts.recent) @ share_in)))
        arrived = (
            np.diff(delay.integral(np.arange(-1, STEPS_IN_A_HORIZON + 2, dtype=np.float64) * step)) / step
        )
        in_the_end = ratio(labels, share_in) if arrived[_SLOW] < 0.5 else rate * items
        for total, by_cohort in ((due[side], rate * items), (promised, in_the_end)):
            steps = STEPS + STEPS_IN_A_HORIZON
            by_step = _by_step(by_cohort, cohorts.oldest_age, cohorts.youngest_age, cohorts, steps)
            total += np.correlate(by_step, np.maximum(np.diff(arrived), 0))
    due /= rates or 1
    return due.sum(axis=0), promised, due.min(axis=0)


def _by_step(counts: Floats, oldest: Floats, youngest: Floats, cohorts: Cohorts, steps: int) -> Floats:
    """Counts that are spread evenly between two ages, given oldest first, as counts by step."""
    if not len(counts):
        return np.zeros(steps)
    so_far = np.cumsum(counts[::-1])
    ages = np.maximum.accumulate(np.column_stack([youngest[::-1], oldest[::-1]]).ravel())
    totals = np.column_stack([so_far - counts[::-1], so_far]).ravel()
    return np.diff(np.interp(np.arange(steps + 1) * cohorts.horizon / STEPS_IN_A_HORIZON, ages, totals))
