"""How the items of one side, passed or flagged, come by their labels."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Final

import numpy as np
from scipy.special import xlogy

from recallwatch.config.monitor import MOST_LABEL_SOURCES
from recallwatch.estimate.bands import Bands
from recallwatch.estimate.cohorts import Cohorts, ratio, sums
from recallwatch.estimate.delays import Delay, Development
from recallwatch.estimate.deliveries import find_deliveries
from recallwatch.model.arrays import Floats
from recallwatch.model.events import NEGATIVE, POSITIVE
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows
from recallwatch.store.counts.tally import ARRIVALS
from recallwatch.store.join.resolve import ON_PASSED, UNLABELLED

PASSED, FLAGGED = 0, 1
SIDES: Final = ("passed", "flagged")

_EVERY_SOURCE = (1 << MOST_LABEL_SOURCES) - 1
_NUDGE = 0.1  # to the speed of labels, to see what it does
_ALL_LABELLED, _ALL_LABELLED_SO_FAR = 0.98, 0.9  # of settled items; of those due, before any has settled
_STALLED = 3.5  # standard deviations under the labels that a cohort should have
_LEVELLED = 0.9  # of a curve's height, reached in half of the history
_ENOUGH_CATCHES = 30
NEXT_TO_NONE = 1e-6


class Design(Enum):
    REPORTS = "every positive is reported in the end"
    SAMPLE = "some or all items get a verdict, whatever their truth"
    NONE = "nothing speaks for the items that have no label"


@dataclass
class Labelling:
    """The arrays have one entry for each cohort."""

    design: Design
    silence_is_negative: bool
    completeness: Floats  # the share of its evidence that is in
    # By truth: the weight that thins a label to that completeness.
    thinning: Floats
    noise: Floats  # the relative error of its positives that comes from the learned curves
    sensitivity: Floats  # the same from a change in the speed of labels, for each unit of drift
    delay: Delay | None = None
    sample_sources: int = 0  # a bit for each source whose labels are a sample
    warming_up: bool = False  # slow labels have not been seen yet, and no prior stands in
    bands: Bands = field(default_factory=Bands)
    reviews_contested: bool = False  # what any model flags gets a label, so those labels are no sample


def learn_labelling(side: int, counts: Counts, rows: Rows, cohorts: Cohorts, past: Development) -> Labelling:
    """`rows` are the outcomes of the deciding models on this side."""
    monitor = counts.monitor
    negative = bool(monitor.unlabelled) and getattr(monitor.unlabelled, SIDES[side]) == "negative"
    sources = sample_sources(side, counts)
    if sources and len(rows):
        sample, coverage = _sample(side, _EVERY_SOURCE if negative else sources, rows, cohorts, past)
        sample.silence_is_negative = negative
        sample.reviews_contested = not negative and _reviews_contested(rows, cohorts, sample)
        if not negative or _all_get_labels(rows, cohorts, coverage):
            return sample
    size = len(cohorts)
    if not negative:
        return Labelling(Design.NONE, False, np.ones(size), np.ones((3, size)), *np.zeros((2, size)))

    prior = past.prior(getattr(monitor.estimation.prior_delay, SIDES[side]))
    reports = (past.side == side) & (past.truth == POSITIVE)
    warming_up = prior is None and cohorts.warming_up
    if side == FLAGGED and cohorts.warming_up and monitor.estimation.prior_delay.passed:
        # A prior tells of slow reports. It must not scale up catches that are plainly confirmed at once.
        caught = rows.count @ (rows["truth"] == POSITIVE)
        if caught >= _ENOUGH_CATCHES and _outruns(prior, past.learn(reports), cohorts):
            prior, warming_up = None, False
    delay = past.learn(reports, prior)
    if warming_up:
        cohort, positives = cohorts.of(rows), rows.count * (rows["truth"] == POSITIVE)
        labels, items = cohorts.sums(cohort, positives), cohorts.sums(cohort, rows.count)
        delay = delay.instant() if _labelled_whatever_their_age(labels, items, delay, cohorts) else delay
    arrived, noise = delay.of(cohorts), np.sqrt(delay.variance_of(cohorts))
    sensitivity = np.abs(_elasticity(delay, cohorts, arrived))
    if not warming_up and (deliveries := find_deliveries(side, delay, counts, cohorts)):
        arrived, error = deliveries.arrived(delay, cohorts)
        noise = np.hypot(noise, error)
    return Labelling(
        Design.REPORTS,
        True,
        np.minimum(arrived, 1),
        np.tile(1 / np.maximum(arrived, 1), (3, 1)),
        noise,
        sensitivity,
        delay,
        warming_up=warming_up,
    )


def _outruns(prior: Floats | None, own: Delay, cohorts: Cohorts) -> bool:
    """Whether nearly all labels came within a quarter of the history, which the prior does not expect."""
    ages = cohorts.history_length / np.array([4, 1])
    levelled = np.interp(ages[0], own.edges, own.arrived) >= _ALL_LABELLED
    early, so_far = (0, 1) if prior is None else np.interp(ages, own.edges, prior)
    return bool(levelled and early <= _LEVELLED * so_far)


def sample_sources(side: int, counts: Counts) -> int:
    """A source that has only ever sent positives reports them, and must not be scaled up.

    One topic may carry reviews of flags and complaints about the rest, so for passed items the
    negative must be on a passed item.
    """
    monitor, arrivals = counts.monitor, counts.rows(ARRIVALS)
    shown = arrivals["value"] == NEGATIVE
    if monitor.flags_everything:
        shown = arrivals["value"] == POSITIVE
    if side == PASSED:
        shown &= arrivals["status"] == ON_PASSED
    samplers = np.flatnonzero(np.bincount(arrivals["source"][shown])).tolist()
    ranked = zip(counts.codebook.ranking, monitor.labels, strict=True)
    return sum(1 << code for code, source in ranked if code in samplers and not source.positives_only)


def _sample(
    side: int, sources: int, rows: Rows, cohorts: Cohorts, past: Development
) -> tuple[Labelling, float]:
    """With it, the share of items that get a label."""
    cohort = cohorts.of(rows)
    items = cohorts.sums(cohort, rows.count)
    labels = cohorts.sums(cohort, rows.count * (rows["sources"] & sources > 0))
    chosen = (past.side == side) & (past.sources & sources > 0)
    delay = past.learn(chosen)
    curves = [past.learn(chosen & (past.truth == truth), delay.arrived) for truth in (NEGATIVE, POSITIVE)]
    if _labelled_whatever_their_age(labels, items, delay, cohorts):
        curves = [delay := delay.instant()] * 2
    noise = np.sqrt(sum(curve.variance_of(cohorts) for curve in curves))
    if not (apart := curves[0].differs_from(curves[1])):
        curves = [delay] * 2
    negatives, positives = (curve.of(cohorts) + NEXT_TO_NONE * ~cohorts.settled for curve in curves)
    slower = np.minimum(np.minimum(negatives, positives), 1)
    # While one kind of label is still coming in for the oldest predictions, their mix cannot be known.
    rising = any(
        np.interp(cohorts.history_length / 2, each.edges, each.arrived) < _LEVELLED for each in curves
    )

    due = items * delay.of(cohorts)
    coverage = float(ratio(labels @ cohorts.recent, due @ cohorts.recent, 1))
    expected = due * min(coverage, 1)
    stalled = (labels < expected - _STALLED * np.sqrt(expected)) & ~cohorts.settled
    pace = np.where(stalled, ratio(labels, expected) + NEXT_TO_NONE, 1)

    # A change of speed that both kinds of label share cancels out.
    sensitivity = _elasticity(curves[1], cohorts, positives) - _elasticity(curves[0], cohorts, negatives)
    labelling = Labelling(
        Design.SAMPLE,
        False,
        slower * pace,
        np.stack([np.ones(len(cohorts)), slower / negatives, slower / positives]),
        noise,
        np.abs(sensitivity),
        delay,
        sources,
        warming_up=apart and rising and cohorts.warming_up,
    )
    return labelling, coverage


def _labelled_whatever_their_age(labels: Floats, items: Floats, delay: Delay, cohorts: Cohorts) -> bool:
    """Whether young cohorts are as well labelled as old ones, as after one sitting over a backlog.

    Each label's delay is then just its prediction's age, and the curve learned from it means nothing.
    """
    labels, items = labels * cohorts.recent, items * cohorts.recent

    def fit(due: Floats) -> float:
        return float(xlogy(labels, ratio(due, due.sum()) + NEXT_TO_NONE**2).sum())

    return fit(items) > fit(items * delay.of(cohorts))


def _reviews_contested(rows: Rows, cohorts: Cohorts, sample: Labelling) -> bool:
    if not rows["contested"].any() or rows.measure("extra_weight").any():
        return False
    cohort = cohorts.of(rows)
    count = cohorts.recent_count(rows, cohort)
    labels, due = count * (rows["truth"] != UNLABELLED), count * sample.completeness[cohort]
    others, contested = ratio(sums(rows["contested"], labels, 2), sums(rows["contested"], due, 2))
    return bool(others < _ALL_LABELLED_SO_FAR <= contested)


def _all_get_labels(rows: Rows, cohorts: Cohorts, coverage: float) -> bool:
    """If so, a cohort's own share of labels tells how complete it is, even while reviews stall."""
    settled = rows.count * (cohorts.settled & cohorts.recent)[cohorts.of(rows)]
    if cohorts.warming_up or not settled.any():
        return coverage >= _ALL_LABELLED_SO_FAR
    return bool(settled @ (rows["truth"] != UNLABELLED) >= _ALL_LABELLED * settled.sum())


def _elasticity(delay: Delay, cohorts: Cohorts, arrived: Floats) -> Floats:
    change = (delay.of(cohorts, 1 + _NUDGE) - delay.of(cohorts, 1 - _NUDGE)) / (2 * _NUDGE)
    return ratio(change, arrived)
