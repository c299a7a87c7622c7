"""Whether each label source delivers what the predictions and its own past say is due."""

import numpy as np

from recallwatch.estimate.alert_state import AlertState, Outage
from recallwatch.estimate.cohorts import Cohorts, ratio, sums
from recallwatch.estimate.delays import Development
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.results import SourceHealth
from recallwatch.model.time import HOUR
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows
from recallwatch.store.counts.tally import ARRIVALS
from recallwatch.store.join.resolve import ON_PASSED, PAST_HORIZON, UNMATCHED

# Time is cut into steps, counted back from where the topics are read up to.
_STEPS_IN_A_HORIZON = 90
_STEPS = 2 * _STEPS_IN_A_HORIZON
_SPANS = np.array([1, 3, 7, 14, 30])  # the latest so many steps are each tested
_LATELY = 7
_GAP = 14  # steps before the horizon's worth that they are compared with
_MOST_DISPERSION = 4
_THIN, _RECOVERED = 0.5, 0.75  # of the usual flow
_SHARE_THAT_MATTERS = 0.05  # of a side's labels
_STEPS_OF_LITTLE_HARM = 22  # to a cohort that lost only its last ones


def check_sources(
    counts: Counts, by_side: list[Rows], cohorts: Cohorts, past: Development, alert_state: AlertState
) -> tuple[dict[str, SourceHealth], list[Bools]]:
    """With them, by side and cohort, where a missing source owes labels."""
    health, overdue = {}, [np.zeros(len(cohorts), bool) for _ in by_side]
    arrivals, step = counts.rows(ARRIVALS), cohorts.horizon / _STEPS_IN_A_HORIZON
    for name, code in zip(counts.monitor.source_names, counts.codebook.ranking, strict=True):
        mine = arrivals.where(arrivals["source"] == code)
        flow, outage = None, alert_state.outages.get(name)
        if cohorts.timed and cohorts.watermark:
            came, due = _came(mine, counts, cohorts), _due(code, by_side, cohorts, past)
            flow, outage = _outage(name, came, due, counts, cohorts, outage)
        alert_state.outages.pop(name, None)
        if outage:
            alert_state.outages[name] = outage
            harmed = cohorts.watermark - cohorts.youngest_age + cohorts.horizon - outage.since
            for rows, owed in zip(by_side, overdue, strict=True):
                given = rows.count @ (rows["sources"] >> code & 1)
                if given >= _SHARE_THAT_MATTERS * (rows.count @ (rows["sources"] > 0)):
                    owed |= ~cohorts.settled | (harmed > _STEPS_OF_LITTLE_HARM * step)
        health[name] = _health(mine, counts, cohorts, outage is not None, flow)
    return health, overdue


def _outage(
    name: str, came: Floats, due: Floats, counts: Counts, cohorts: Cohorts, before: Outage | None
) -> tuple[float | None, Outage | None]:
    """The source's flow lately, and the outage that it is in."""
    feed, step, now = counts.feeds[name], cohorts.horizon / _STEPS_IN_A_HORIZON, cohorts.watermark
    silent_steps = int(np.argmax(came > 0))
    past = np.arange(_STEPS)[max(_GAP, silent_steps) :][:_STEPS_IN_A_HORIZON]
    usual = float(ratio(came[past].sum(), due[past].sum()))
    # A feed that stays thin for a whole horizon is taken at its word: the model may have got better.
    if before and before.usual_flow and (now - before.since <= cohorts.horizon or not came[:_GAP].any()):
        usual = before.usual_flow
    lately = usual * due[:_LATELY].sum()
    flow = float(came[:_LATELY].sum() / lately) if lately >= 1 else None

    longest = counts.monitor.estimation.longest_silence_of(name)
    heard = max(feed.last_arrival or 0, feed.last_heartbeat or 0)
    if not heard:  # a source that never speaks is wrongly set up, and would read as perfect recall
        heard = counts.feeds[PREDICTIONS].first_arrival or now
        longest = longest or max(cohorts.horizon, HOUR)
    if longest and now - heard > longest:
        return flow, before or Outage(heard, usual or None)

    vouched = now - (feed.last_heartbeat or 0) <= np.maximum(_SPANS * step, longest or 0)
    thin = _thin_spans(came, usual * due, past) & ~vouched
    if thin.any():
        since = now - round(max(_SPANS[thin.argmax()], silent_steps) * step)
        return flow, before or Outage(since, usual)
    recovered = came[:_LATELY].any() and (flow is None or flow >= _RECOVERED)
    return flow, None if recovered or vouched[_SPANS == _LATELY] else before


def _thin_spans(came: Floats, expected: Floats, past: Ints) -> Bools:
    """A span that has been thin before, as a day is on a feed that rests at weekends, is not tested."""
    came_by, due_by = (np.concatenate([[0], np.cumsum(each)]) for each in (came, expected))
    ends = np.minimum(past + _SPANS[:, None], past[-1] + 1)
    came_in, due_in = came_by[ends] - came_by[past], due_by[ends] - due_by[past]
    whole = ends - past == _SPANS[:, None]
    lapsed = (whole & (_highest_rate(came_in, 1) < _THIN * due_in)).any(axis=1)
    known = np.count_nonzero(expected[past] > 0.1 * expected[past].mean()) >= np.maximum(2 * _SPANS, _LATELY)
    spread = np.clip(ratio(((came_in - due_in) ** 2).sum(axis=1), due_in.sum(axis=1)), 1, _MOST_DISPERSION)
    thin: Bools = known & ~lapsed & (_highest_rate(came_by[_SPANS], spread) < _THIN * due_by[_SPANS])
    return thin


def _highest_rate(came: Floats, spread: Floats | float) -> Floats:
    """At which so few would come one time in a thousand. A count's root has a deviation of a half."""
    return spread * (np.sqrt(np.maximum(came, 0) / spread + 1) + 3.1 / 2) ** 2


def _came(arrivals: Rows, counts: Counts, cohorts: Cohorts) -> Floats:
    """The labels that found their prediction, in each step, the latest first."""
    starts, bucket = np.unique(arrivals["time"], return_inverse=True)
    labels = sums(bucket, arrivals.count * (arrivals["status"] >= ON_PASSED), len(starts))
    ends = np.minimum(counts.timeline_of(ARRIVALS).ends(starts), cohorts.watermark)
    ages = cohorts.watermark - np.array([np.minimum(starts, ends - 1), ends], np.float64)
    return _by_step(labels, ages[0], ages[1], cohorts, _STEPS)


def _due(source: int, by_side: list[Rows], cohorts: Cohorts, past: Development) -> Floats:
    """The labels that the traffic should have brought in each step, up to a factor.

    So a feed that thins out does not lower what is due from it.
    """
    due, rates = np.zeros(_STEPS), 0.0
    step = cohorts.horizon / _STEPS_IN_A_HORIZON
    for side, rows in enumerate(by_side):
        cohort = cohorts.of(rows)
        labels = rows.count @ ((rows["sources"] >> source & 1) * cohorts.recent[cohort])
        if labels:
            delay = past.learn((past.side == side) & (past.sources >> source & 1 > 0))
            items = cohorts.sums(cohort, rows.count)
            rates += (rate := float(ratio(labels, (items * cohorts.recent) @ delay.of(cohorts))))
            arrived = (
                np.diff(delay.integral(np.arange(-1, _STEPS_IN_A_HORIZON + 2, dtype=np.float64) * step))
                / step
            )
            steps = _STEPS + _STEPS_IN_A_HORIZON
            traffic = _by_step(items, cohorts.oldest_age, cohorts.youngest_age, cohorts, steps)
            due += rate * np.correlate(traffic, np.maximum(np.diff(arrived), 0))
    return due / (rates or 1)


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
