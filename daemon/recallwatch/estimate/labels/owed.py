"""What a label source may owe since it last spoke.

A feed that is sparse, or that speaks of one side only, cannot soon be told from one with nothing to report.
Until it can, the figures allow for both.
"""

from typing import NamedTuple

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.estimate.cohorts import ratio
from recallwatch.estimate.delays import BIN_WIDTH
from recallwatch.estimate.label_flow import LabelFlow
from recallwatch.model.arrays import Floats
from recallwatch.model.events import POSITIVE
from recallwatch.model.feeds import Feed
from recallwatch.store.counts.timeline import PAST
from recallwatch.store.join.resolve import UNLABELLED

_FEWEST_OWED = 3  # A feed that is alive brings none of so many one time in twenty.


class Owed(NamedTuple):
    labels: float
    hidden: Floats  # [side, cohort]: the positives that this would hide, for each item with no label


def last_sign_of_life(feed: Feed) -> int:
    """An empty batch is one too, but only from a source that has spoken."""
    heard = feed.last_heard
    return max(heard, feed.completeness.through) if heard and feed.completeness else heard


def closed_until(times: Floats, monitor: Monitor) -> Floats:
    """How much closed time there has been by each of these times."""
    starts, ends = np.array(monitor.closed.stretches, np.float64).reshape(-1, 2).T
    closed: Floats = np.clip(times[:, None] - starts, 0, ends - starts).sum(axis=1)
    return closed


def open_time(since: int, until: int, monitor: Monitor) -> float:
    return until - since - float(np.diff(closed_until(np.array([since, until]), monitor))[0])


def owed_by(source: str, flow: LabelFlow) -> Owed:
    """At its yield before the silence. A silence that is usual for it owes nothing."""
    counts, cohorts, past = flow.counts, flow.cohorts, flow.past
    nothing = Owed(0, np.zeros((2, len(cohorts))))
    heard, unlabelled = last_sign_of_life(counts.feeds[source]), counts.monitor.unlabelled
    if not (heard and unlabelled and cohorts.timed):
        return nothing
    silence = open_time(heard, cohorts.watermark, counts.monitor)
    if silence <= _usual_pause(source, flow):
        return nothing

    code, labels, hidden = counts.codebook.sources.index(source), 0.0, nothing.hidden.copy()
    for side, (rows, meaning) in enumerate(
        zip(flow.by_side, (unlabelled.passed, unlabelled.flagged), strict=True)
    ):
        if not (given := rows.count @ (rows["sources"] >> code & 1)):
            continue
        delay = past.learn((past.side == side) & (past.sources >> code & 1 > 0))
        ages = np.array([cohorts.youngest_age, cohorts.oldest_age])
        now, then = delay.mean_between(*ages), delay.mean_between(*ages - silence)
        # A delay is known only to its bin. No label is overdue that may have come at the start of that.
        at_most = delay.mean_between(*(ages - silence) * np.exp(BIN_WIDTH) + delay.edges[1])
        cohort = cohorts.of(rows)
        items, lacking = cohorts.sums(cohort, rows.count), np.maximum(now - then, 0)
        exposure = max(items @ at_most, 1)
        if (overdue := given / exposure * (items @ np.maximum(now - at_most, 0))) < 1:
            continue
        labels += overdue
        if meaning == "negative":  # A sample that lacks labels is only smaller.
            positives = rows.count @ ((rows["sources"] == 1 << code) & (rows["truth"] == POSITIVE))
            silent = cohorts.sums(cohort, rows.count * (rows["truth"] == UNLABELLED))
            # What is still to come is projected from what came, and so falls short by the same share.
            hidden[side] = ratio(positives / exposure * items * ratio(lacking, now), silent)
    return Owed(labels, hidden) if labels >= _FEWEST_OWED else nothing


def hidden_by_silence(flow: LabelFlow) -> Floats:
    """`Owed.hidden` of all sources together."""
    hidden: Floats = np.minimum(
        sum(owed_by(name, flow).hidden for name in flow.counts.monitor.source_names), 1
    )
    return hidden


def _usual_pause(source: str, flow: LabelFlow) -> float:
    """The longest that it has made twice lately, as between batches or at weekends.

    A source that has only delivered once or twice has no flow that could stop.
    """
    starts = np.unique(flow.arrivals(source)["time"])
    if len(starts) <= 2:
        return np.inf
    pauses = np.sort(np.diff(starts[starts > max(starts[-1] - 2 * flow.cohorts.horizon, PAST)]))
    return float(pauses[-2]) if len(pauses) > 1 else 0
