"""Positives that are reported after the horizon, which show that it is too short."""

from typing import NamedTuple

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.estimate.cohorts import Cohorts, ratio, sums
from recallwatch.model.arrays import Floats, Ints
from recallwatch.model.events import POSITIVE
from recallwatch.model.label_quality import ShortHorizon
from recallwatch.store.counts.delay_grid import DELAY_EDGES
from recallwatch.store.counts.rows import Rows

_TOO_MANY, _FEWEST = 0.05, 10  # the share and number of late positives from which a horizon is too short
_TOLERATED = 0.01  # the share that a long enough horizon leaves out
_FEWEST_IN_GRACE, _LEAST_SHARE_IN_GRACE = 3, 0.05


class Overdue(NamedTuple):
    labels: int
    by_side: Floats  # for each positive that counted
    share: float
    enough: int
    extrapolated: bool


def overdue_labels(
    uncounted: Rows, unmatched: float, own: Rows, cohorts: Cohorts, monitor: Monitor
) -> Overdue | None:
    """Of one source. `unmatched` is how many of its recent positives found no prediction.

    A prediction is forgotten once the grace period has passed too, so a later label just looks unmatched.
    """
    silence = monitor.unlabelled
    rows = uncounted.where((uncounted["overdue"] > 0) & (uncounted["value"] == POSITIVE))
    # Those within the horizon were late only for an earlier one.
    rows = rows.where(DELAY_EDGES[rows["overdue"] + 1] > cohorts.horizon)
    if not (silence and cohorts.timed and len(rows)):
        return None
    # A sample that lacks its slowest labels is only smaller.
    is_reported = np.array([silence.passed, silence.flagged]) == "negative"
    lately = cohorts.watermark - float(cohorts.youngest_age.min(initial=0)) - 2 * cohorts.horizon
    rows = rows.where(is_reported[rows["side"]] & (rows["time"] >= lately)).by("side", "overdue")
    if not len(rows):
        return None

    side, labels = rows["side"].astype(np.intp), rows.count
    starts, ends = (DELAY_EDGES[rows["overdue"] + step].astype(np.float64) for step in (0, 1))
    delay = (np.maximum(starts, cohorts.horizon) + ends) / 2
    per_positive = ratio(labels, _positives_at_risk(side, delay, lately, own, cohorts))
    remembered = cohorts.horizon + monitor.grace_period
    extrapolated = bool(
        unmatched
        and labels.sum() >= max(_FEWEST_IN_GRACE, _LEAST_SHARE_IN_GRACE * unmatched)
        and labels @ (starts > remembered + monitor.grace_period / 4) < labels.sum() / 10
    )
    total = labels.sum() + unmatched * extrapolated
    per_positive *= total / labels.sum()

    counted = sums(own["side"], own.count * (own["truth"] == POSITIVE) * is_reported[own["side"]], 2)
    late = per_positive * ratio(counted[side], counted @ (sums(side, labels, 2) > labels.sum() / 10))
    share = float(late.sum() / (1 + late.sum()))
    if extrapolated:
        enough = _by_power_law(share, unmatched / total, cohorts.horizon, remembered)
    else:
        order = np.argsort(ends)
        beyond = late.sum() - np.cumsum(late[order])
        enough = float(ends[order][np.argmax(beyond <= _TOLERATED * (1 + late.sum()))])
    return Overdue(round(total), sums(side, per_positive, 2), share, round(enough), extrapolated)


def short_horizon(overdue: Overdue, late: Floats, recall: float | None) -> ShortHorizon | None:
    """`late` is by side, of all sources."""
    if overdue.labels < _FEWEST or overdue.share < _TOO_MANY:
        return None
    with_late = None
    if recall is not None:
        caught, missed = recall * (1 + late[1]), (1 - recall) * (1 + late[0])
        with_late = float(caught / (caught + missed))
    return ShortHorizon(
        overdue.labels, overdue.share, recall, with_late, overdue.enough, overdue.extrapolated
    )


def _positives_at_risk(side: Ints, delay: Floats, since: float, own: Rows, cohorts: Cohorts) -> Floats:
    """The counted positives of the predictions whose labels with each delay would have come since then."""
    place = own["side"].astype(np.intp) * len(cohorts) + cohorts.of(own)
    positives = sums(place, own.count * (own["truth"] == POSITIVE), 2 * len(cohorts)).reshape(2, -1)
    oldest, youngest = cohorts.oldest_age, cohorts.youngest_age
    longest = delay[:, None] + cohorts.watermark - since
    overlap = np.minimum(oldest, longest) - np.maximum(youngest, delay[:, None])
    at_risk: Floats = (positives[side] * ratio(np.maximum(overlap, 0), oldest - youngest)).sum(axis=1)
    return np.maximum(at_risk, 1)


def _by_power_law(share: float, still_out: float, horizon: int, remembered: int) -> float:
    """The delay that leaves out few enough, if the tail goes on falling as it did in the grace period."""
    power = np.log(still_out) / np.log(horizon / remembered)
    return float(horizon * min(max(share / _TOLERATED, 1) ** (1 / power), 10))
