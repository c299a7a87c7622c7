"""Whether each label source delivers what the predictions and its own past say is due."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import msgspec
import numpy as np

from recallwatch.estimate.cohorts import Cohorts, ratio, sums
from recallwatch.estimate.label_flow import STEPS, STEPS_IN_A_HORIZON, LabelFlow
from recallwatch.estimate.labels.owed import closed_until, last_sign_of_life, open_time, owed_by
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.results import SourceHealth
from recallwatch.model.time import HOUR
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows
from recallwatch.store.join.resolve import ON_PASSED, PAST_HORIZON, UNMATCHED

_SPANS = np.array([1, 3, 7, 14, 30])  # the latest so many steps are each tested
_LATELY = 7
_GAP = 14  # steps before the horizon's worth that they are compared with
_MOST_DISPERSION = 4
_BURST = 2  # A step with clearly over so many times its due has brought a backlog.
_THIN, _RECOVERED = 0.5, 0.75  # of the usual flow


class Outage(msgspec.Struct, frozen=True):
    since: int
    usual_flow: float | None  # as it was before, so that the outage does not become the usual


def check_feeds(
    labels: LabelFlow, before: Mapping[str, Outage]
) -> tuple[dict[str, SourceHealth], dict[str, Outage]]:
    """Each source's health, and the outages that go on."""
    counts, cohorts = labels.counts, labels.cohorts
    health, outages = {}, {}
    for name, source in zip(counts.monitor.source_names, counts.monitor.labels, strict=True):
        flow, outage = None, before.get(name)
        if cohorts.timed and cohorts.watermark:
            flow, outage = _outage(name, labels, outage)
        if outage:
            outages[name] = outage
        health[name] = _health(labels.arrivals(name), counts, cohorts, outage is not None, flow)
        if counts.monitor.ignores_unmatched(source):
            health[name] = replace(health[name], recent_unmatched=0)
        # A late batch is no outage, since the watermark waits for it and so no estimate takes it for silence.
        if is_batch_overdue(counts, name, cohorts.now):
            health[name] = replace(health[name], missing=True, is_late=True)
    return health, outages


def is_batch_overdue(counts: Counts, stream: str, now: int) -> bool:
    """Closed days do not count towards the wait."""
    monitor, completeness = counts.monitor, counts.feeds[stream].completeness
    if not completeness:
        return False
    now = completeness.through + round(open_time(completeness.through, now, monitor))
    return completeness.is_late(now, monitor.horizon or 0, monitor.estimation.longest_silence_of(stream))


def without_rests(
    outages: Mapping[str, Outage], labels: LabelFlow, is_auditor: Callable[[int], bool]
) -> set[str]:
    """The sources to report missing. People who audit a judge rest at night, and that harms no figure."""
    monitor = labels.counts.monitor
    return {
        name
        for name, outage in outages.items()
        if labels.cohorts.watermark - outage.since
        > (monitor.estimation.longest_silence_of(name) or monitor.longest_outage)
        or not labels.only_audits(name, is_auditor)
    }


def _outage(name: str, every: LabelFlow, before: Outage | None) -> tuple[float | None, Outage | None]:
    """The source's flow lately, and the outage that it is in."""
    counts, cohorts, labels = every.counts, every.cohorts, every.flow(name)
    feed, step, now = counts.feeds[name], cohorts.horizon / STEPS_IN_A_HORIZON, cohorts.watermark
    is_open = 1 + np.diff(closed_until(now - np.arange(STEPS + 1) * step, counts.monitor)) / step
    came, due = labels.came, labels.due * is_open
    silent_steps = int(np.argmax(came > 0))
    past = np.arange(STEPS)[max(_GAP, silent_steps) :][:STEPS_IN_A_HORIZON]
    usual = float(ratio(came[past].sum(), due[past].sum()))
    # A feed that stays thin for a whole horizon is taken at its word: the model may have got better.
    if before and before.usual_flow and (now - before.since <= cohorts.horizon or not came[:_GAP].any()):
        usual = before.usual_flow
    lately = usual * due[:_LATELY].sum()
    flow = float(came[:_LATELY].sum() / lately) if lately >= 1 else None

    longest = counts.monitor.estimation.longest_silence_of(name)
    heard = last_sign_of_life(feed)
    if not heard:  # a source that never speaks is wrongly set up, and would read as perfect recall
        heard = counts.feeds[PREDICTIONS].first_arrival or now
        longest = longest or max(cohorts.horizon, HOUR)
    silence = open_time(heard, now, counts.monitor)
    # A feed that comes in batches is often silent for the spans below, but not for a whole horizon.
    in_all = max(usual * due[:STEPS_IN_A_HORIZON].sum(), owed_by(name, every).labels)
    owes_many = in_all > _highest_rate(np.zeros(1), _MOST_DISPERSION)[0]
    # It need not take so long where both sides fall silent, which no change of the model explains.
    owed = usual * (labels.lesser_side * is_open)[:silent_steps].sum()
    is_lapse = owed > _highest_rate(np.zeros(1), 1)[0] and silence > 2 * _longest_gap(came[past]) * step
    if silence > (longest or (0 if is_lapse else cohorts.horizon if owes_many else np.inf)):
        return flow, before or Outage(heard, usual or None)

    vouched = now - (feed.last_heartbeat or 0) <= np.maximum(_SPANS * step, longest or 0)
    thin = _thin_spans(came, usual * due, past) & ~vouched
    # A better model has fewer misses to report, but the cohorts from before it still get theirs.
    thin &= _falls_short(came, labels.promised * is_open, _SPANS)
    # Labels that came early, when a backlog was cleared, are not owed again.
    if len(bursts := np.flatnonzero((came > _BURST * _highest_rate(usual * due, 1))[: _SPANS[-1]])):
        thin &= _falls_short(came, usual * due, np.maximum(_SPANS, bursts[0] + 2))
    if thin.any():
        since = now - round(max(_SPANS[thin.argmax()], silent_steps) * step)
        return flow, before or Outage(since, usual)
    recovered = came[:_LATELY].any() and (flow is None or flow >= _RECOVERED)
    return flow, None if recovered or vouched[_SPANS == _LATELY] else before


def _longest_gap(came: Floats) -> int:
    """The most steps from one with a label to the next."""
    return int(np.diff(np.flatnonzero(np.r_[1, came, 1])).max())


def _falls_short(came: Floats, due: Floats, spans: Ints) -> Bools:
    """Whether significantly fewer labels came than were due, in each of these numbers of latest steps."""
    short: Bools = _highest_rate(came.cumsum()[spans - 1], 1) < due.cumsum()[spans - 1]
    return short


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
    """The rate at which as few labels as came would come one time in a thousand.

    It uses that the square root of a count has a standard deviation of a half.
    """
    return spread * (np.sqrt(np.maximum(came, 0) / spread + 1) + 3.1 / 2) ** 2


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
