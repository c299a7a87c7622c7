"""Whether each label source delivers what the predictions and its own past say is due."""

import numpy as np
from scipy.special import gammaincinv

from recallwatch.batches.arrays import Bools, Floats
from recallwatch.counts.counts import Counts
from recallwatch.counts.feeds import PREDICTIONS
from recallwatch.counts.rows import Rows
from recallwatch.counts.tally import ARRIVALS
from recallwatch.join.resolve import ON_PASSED, PAST_HORIZON, UNMATCHED
from recallwatch.scores.cohorts import Cohorts, ratio, sums
from recallwatch.scores.delays import Development
from recallwatch.scores.memory import Memory, Outage
from recallwatch.scores.results import SourceHealth
from recallwatch.settings.base import HOUR

# Time is cut into steps, counted back from where the topics are read up to.
_STEPS_IN_A_HORIZON = 90
_SPANS = np.array([1, 3, 7, 14])  # the latest so many steps are each tested
_USUAL = slice(14, 104)  # the steps that they are compared with
_THIN, _RECOVERED = 0.5, 0.75  # of the usual flow
_CONFIDENCE = 0.999
_SHARE_THAT_MATTERS = 0.05  # of a side's labels
_STEPS_OF_LITTLE_HARM = 22  # to a cohort that lost only its last ones


def check_sources(
    counts: Counts, by_side: list[Rows], cohorts: Cohorts, past: Development, memory: Memory
) -> tuple[dict[str, SourceHealth], list[Bools]]:
    """With them, by side and cohort, where a missing source owes labels."""
    health, overdue = {}, [np.zeros(len(cohorts), bool) for _ in by_side]
    arrivals, step = counts.rows(ARRIVALS), cohorts.horizon / _STEPS_IN_A_HORIZON
    for name, code in zip(counts.monitor.source_names, counts.codebook.ranking, strict=True):
        mine = arrivals.where(arrivals["source"] == code)
        flow, outage = None, memory.outages.get(name)
        if cohorts.timed and cohorts.read_up_to:
            came, due = _came(mine, counts, cohorts), _due(code, by_side, cohorts, past)
            flow, outage = _outage(name, came, due, counts, cohorts, outage)
        memory.outages.pop(name, None)
        if outage:
            memory.outages[name] = outage
            harmed = cohorts.read_up_to - cohorts.youngest_age + cohorts.horizon - outage.since
            for rows, owed in zip(by_side, overdue, strict=True):
                given = rows.count @ (rows["sources"] >> code & 1)
                if given >= _SHARE_THAT_MATTERS * (rows.count @ (rows["sources"] > 0)):
                    owed |= ~cohorts.settled | (harmed > _STEPS_OF_LITTLE_HARM * step)
        health[name] = _health(mine, counts, cohorts, outage is not None, flow)
    return health, overdue


def _outage(
    name: str, came: Floats, due: Floats, counts: Counts, cohorts: Cohorts, before: Outage | None
) -> tuple[float | None, Outage | None]:
    feed, step = counts.feeds[name], cohorts.horizon / _STEPS_IN_A_HORIZON
    usual = float(ratio(came[_USUAL].sum(), due[_USUAL].sum()))
    # A feed that stays thin for a whole horizon is taken at its word: the model may have got better.
    if before and before.usual_flow:
        lasting = cohorts.read_up_to - before.since > cohorts.horizon and came[: _SPANS[-1]].any()
        usual = usual if lasting else before.usual_flow
    expected = usual * due
    came_by, due_by = (np.concatenate([[0], np.cumsum(each)]) for each in (came, expected))
    flow = float(came_by[_SPANS[2]] / due_by[_SPANS[2]]) if due_by[_SPANS[2]] >= 1 else None

    # Each span has its own dispersion, so one that silent weekends empty raises no alarm.
    starts = np.arange(_USUAL.start, _USUAL.stop)
    ends = np.minimum(starts + _SPANS[:, None], _USUAL.stop)
    came_in, due_in = came_by[ends] - came_by[starts], due_by[ends] - due_by[starts]
    spread = np.maximum(ratio(((came_in - due_in) ** 2).sum(axis=1), due_in.sum(axis=1)), 1)
    lapsed = (due_in > 0) & (_most(came_in, np.ones((1, 1))) < _THIN * due_in)
    known = np.count_nonzero(expected[_USUAL] > 0.1 * expected[_USUAL].mean()) >= np.maximum(2 * _SPANS, 7)
    vouched = cohorts.read_up_to - (feed.last_heartbeat or 0) <= _SPANS * step
    testable = known & ~vouched & (lapsed.mean(axis=1) < 0.1)
    thin = testable & (_most(came_by[_SPANS], np.minimum(spread, 4)) < _THIN * due_by[_SPANS])
    lingers = before is not None and not vouched[2] and flow is not None and flow < _RECOVERED

    heard = max(feed.last_arrival or 0, feed.last_heartbeat or 0) or counts.feeds[PREDICTIONS].first_arrival
    longest = counts.monitor.estimation.longest_silence_of(name)
    silent = bool(longest and heard and cohorts.read_up_to - heard > longest)
    if not (silent or thin.any() or lingers):
        return flow, None
    since = cohorts.read_up_to - round(_SPANS[thin.argmax()] * step)
    return flow, before or Outage(heard if silent and heard else since, usual or None)


def _most(came: Floats, spread: Floats) -> Floats:
    """The highest rate at which so few could have come."""
    if came.ndim > 1:  # many at once, by the square root's normal approximation
        return (np.sqrt(came + 1) + 1.55) ** 2
    most: Floats = spread * gammaincinv(came / spread + 1, _CONFIDENCE)
    return most


def _came(arrivals: Rows, counts: Counts, cohorts: Cohorts) -> Floats:
    """The labels that found their prediction, in each step, the latest first."""
    starts, bucket = np.unique(arrivals["time"], return_inverse=True)
    labels = sums(bucket, arrivals.count * (arrivals["status"] >= ON_PASSED), len(starts))
    ends = np.minimum(counts.timeline_of(ARRIVALS).ends(starts), cohorts.read_up_to)
    ages = cohorts.read_up_to - np.array([np.minimum(starts, ends - 1), ends], np.float64)
    return _by_step(labels, ages[0], ages[1], cohorts, _USUAL.stop)


def _due(source: int, by_side: list[Rows], cohorts: Cohorts, past: Development) -> Floats:
    """The labels that the traffic should have brought in each step."""
    due = np.zeros(_USUAL.stop)
    step = cohorts.horizon / _STEPS_IN_A_HORIZON
    for side, rows in enumerate(by_side):
        cohort = cohorts.of(rows)
        labels = rows.count @ ((rows["sources"] >> source & 1) * cohorts.recent[cohort])
        if labels:
            delay = past.learn((past.side == side) & (past.sources >> source & 1 > 0))
            items = cohorts.sums(cohort, rows.count)
            rate = ratio(labels, (items * cohorts.recent) @ delay.of(cohorts))
            arrived = np.diff(delay.integral(np.arange(-1, _STEPS_IN_A_HORIZON + 2) * step)) / step
            steps = _USUAL.stop + _STEPS_IN_A_HORIZON
            traffic = _by_step(items, cohorts.oldest_age, cohorts.youngest_age, cohorts, steps)
            due += rate * np.correlate(traffic, np.maximum(np.diff(arrived), 0))
    return due


def _by_step(counts: Floats, oldest: Floats, youngest: Floats, cohorts: Cohorts, steps: int) -> Floats:
    """Counts that are spread evenly between two ages, given oldest first, as counts by step."""
    if not len(counts):
        return np.zeros(steps)
    so_far = np.cumsum(counts[::-1])
    ages = np.maximum.accumulate(np.column_stack([youngest[::-1], oldest[::-1]]).ravel())
    totals = np.column_stack([so_far - counts[::-1], so_far]).ravel()
    return np.diff(np.interp(np.arange(steps + 1) * cohorts.horizon / _STEPS_IN_A_HORIZON, ages, totals))


def _health(rows: Rows, counts: Counts, cohorts: Cohorts, missing: bool, flow: float | None) -> SourceHealth:
    by_status = sums(rows["status"], rows.count, ON_PASSED)
    began = counts.feeds[PREDICTIONS].first_time or 0
    since = max(cohorts.now - max(cohorts.horizon // 8, HOUR), began + cohorts.horizon)
    recent = rows.count * (rows["time"] >= since)
    return SourceHealth(
        missing,
        flow,
        int(by_status[UNMATCHED]),
        int(by_status[PAST_HORIZON]),
        int(recent.sum()),
        int(recent @ (rows["status"] == UNMATCHED)),
    )
