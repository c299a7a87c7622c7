"""How the items of one side, passed or flagged, come by their labels."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from recallwatch.estimate.blocks import Blocks
from recallwatch.estimate.cohorts import STRAY_SHARE, Cohorts, ratio
from recallwatch.estimate.delays import Delay, Development, Triangle
from recallwatch.estimate.deliveries import Deliveries, find_deliveries
from recallwatch.estimate.rates import Walk, fit_walk
from recallwatch.estimate.speed import Speed, fit_speed
from recallwatch.estimate.spells import Spells, fit_spells
from recallwatch.estimate.strata import LEVEL
from recallwatch.estimate.tempo import REACH, Tempo, fit_tempo
from recallwatch.model.arrays import Floats
from recallwatch.model.events import NEGATIVE, POSITIVE
from recallwatch.model.results import SIDES
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows
from recallwatch.store.join.resolve import UNLABELLED

PASSED, FLAGGED = 0, 1

_HALF_LIFE = 0.5  # of a cohort's weight in the delay curve, in horizons
_SPEED_DRIFT = 0.05  # the standard deviation of the logarithm of the speed, beside its jumps
_NEARLY_ALL = 0.9
_SIGNIFICANT = 3  # standard errors
LEAST_SHARE = 1e-3  # A share that is in counts as this much at least, wherever it divides.


class Design(IntEnum):
    NONE = 0  # Nothing speaks for the items that have no label.
    REPORTS = 1  # Every positive is reported in the end.
    SAMPLE = 2  # Some or all items get a label, whatever their truth.


@dataclass(frozen=True)
class Labelling:
    """The arrays have one entry for each cohort."""

    design: Design
    silence_is_negative: bool
    due: Floats  # by truth and cohort: the share of such labels that is in
    error: Floats  # of the logarithm of the positives' share; in a sample, over the negatives'
    speed: Speed
    deliveries: Deliveries
    delay: Delay | None = None
    sample_sources: int = 0  # a bit for each source whose labels are a sample
    warming_up: bool = False  # Slow labels have not been seen yet, and no prior stands in.
    # How many times more than by chance the positives vary: between cohorts, as when they come in clusters,
    # and between the spells in which they are reported.
    dispersion: float = 1
    spells: float = 1
    # By cohort, where reports come beside a sample: a factor on the rate among the items with no report yet.
    unreported: Floats | None = None


def recency(cohorts: Cohorts) -> Floats:
    """Within one bin of delay, to weigh cohorts by their age is to weigh labels by when they came."""
    newest = cohorts.youngest_age.min(initial=np.inf)
    half_lives = (cohorts.youngest_age - newest) / (_HALF_LIFE * max(cohorts.horizon, 1))
    return np.where(cohorts.recent, np.exp2(-half_lives), 0)


class SideCounts(NamedTuple):
    """Of some deciding predictions on one side, by cohort."""

    items: Floats
    labelled: Floats
    positives: Floats

    @classmethod
    def of(cls, rows: Rows, cohorts: Cohorts) -> Self:
        cohort, kinds = cohorts.of(rows), (True, rows["truth"] != UNLABELLED, rows["truth"] == POSITIVE)
        return cls(*(cohorts.sums(cohort, rows.count * chosen) for chosen in kinds))

    def exposure(self, labelling: Labelling) -> Floats:
        """The items that the positives so far are a share of."""
        due = labelling.due
        if labelling.design is Design.REPORTS:
            return np.asarray(self.items * due[POSITIVE])
        return np.asarray(self.positives + (self.labelled - self.positives) * due[POSITIVE] / due[NEGATIVE])


def catch_rate(by_side: list[SideCounts], of_flags: Labelling, blocks: Blocks) -> Walk | None:
    """The catches for each item, flagged or not."""
    if not of_flags.design or len(blocks) < 2:
        return None
    passed, flagged = by_side
    seen, exposure, flags, rest = (
        blocks.sums(each)[:, None]
        for each in (flagged.positives, flagged.exposure(of_flags), flagged.items, passed.items)
    )
    exposure = ratio(exposure, flags, 1) * (flags + rest)
    return fit_walk(seen / of_flags.dispersion, exposure / of_flags.dispersion, blocks.gaps)


class Side:
    """One side's deciding predictions, by cohort."""

    def __init__(self, side: int, sample_sources: int, rows: Rows, counts: Counts, past: Development) -> None:
        self.side, self._sample_sources, self._past = side, sample_sources, past
        self._monitor, self._cohorts = counts.monitor, past.cohorts
        self.totals = SideCounts.of(rows, past.cohorts)
        self._find_deliveries = partial(find_deliveries, side, counts, past.cohorts, self._due_by)
        self._deliveries = self._find_deliveries()

    def learn(self, blocks: Blocks, catches: Walk | None, *, trust_silence: bool = True) -> Labelling:
        """`catches` is their rate for each item, if this is the passed side."""
        unlabelled, size = self._monitor.unlabelled, len(self._cohorts)
        negative = trust_silence and bool(unlabelled) and getattr(unlabelled, SIDES[self.side]) == "negative"
        usual = Speed(*np.zeros((2, size)))
        found = Labelling(Design.NONE, negative, np.ones((3, size)), np.zeros(size), usual, self._deliveries)
        if self._sample_sources and (not negative or self._all_get_labels()):
            found = self._sample(found)
            if self._negatives_come_last(found):
                found = self._as_reports(found, blocks, catches)
        elif negative:
            found = self._reports(found, blocks, catches)
        totals = self.totals
        return replace(
            found, dispersion=cohort_dispersion(totals.positives, totals.exposure(found), self._cohorts)
        )

    def _due_by(self, ago: Floats) -> Floats:
        cohorts, delay = self._cohorts, self._past.learn(self._past.side == self.side)
        youngest, oldest = (age - ago[..., None] for age in (cohorts.youngest_age, cohorts.oldest_age))
        return delay.mean_between(youngest, oldest) @ self.totals.items

    def _triangle(self, truth: int | None = None, sources: int = -1) -> Triangle:
        past = self._past
        chosen = (past.side == self.side) & (past.sources & sources != 0)
        return past.triangle(chosen if truth is None else chosen & (past.truth == truth), self._deliveries)

    def _negatives_come_last(self, sample: Labelling) -> bool:
        """As with churn, where a customer is known to have stayed only when the time is up.

        Most of a young sample's positives would then be thinned away. If all items get labels, none need be.
        """
        cohorts = self._cohorts
        young = self.totals.items * (cohorts.youngest_age < cohorts.youngest_age[-1:].sum() + cohorts.term)
        is_slow = 2 * young @ sample.due[NEGATIVE] < young @ sample.due[POSITIVE]
        return bool(is_slow and not cohorts.warming_up and self._all_get_labels())

    def _as_reports(self, sample: Labelling, blocks: Blocks, catches: Walk | None) -> Labelling:
        self._deliveries = self._find_deliveries(POSITIVE)
        blank = replace(sample, deliveries=self._deliveries, sample_sources=0, unreported=None)
        found, settled = self._reports(blank, blocks, catches), self._cohorts.settled & self._cohorts.recent
        labelled = ratio(self.totals.labelled @ settled, self.totals.items @ settled, 1)
        return found if found.silence_is_negative else replace(found, due=found.due * labelled)

    def _all_get_labels(self) -> bool:
        """If so, a cohort's own share of labels tells how complete it is, even while reviews stall."""
        cohorts, (items, labelled, _) = self._cohorts, self.totals
        settled = cohorts.settled & cohorts.recent
        if cohorts.timed and not cohorts.warming_up and items @ settled:
            return bool(labelled @ settled >= (1 - STRAY_SHARE) * (items @ settled))
        due = items * self._triangle().learn().of(cohorts, 0, self._deliveries) * cohorts.recent
        return bool(cohorts.timed and labelled @ cohorts.recent >= _NEARLY_ALL * due.sum())

    def _reports(self, blank: Labelling, blocks: Blocks, catches: Walk | None) -> Labelling:
        cohorts, deliveries, triangle = self._cohorts, self._deliveries, self._triangle(POSITIVE)
        prior = self._past.prior(getattr(self._monitor.estimation.prior_delay, SIDES[self.side]))
        warming_up = prior is None and cohorts.warming_up
        if self.side == FLAGGED and cohorts.warming_up and self._outruns(triangle):
            prior, warming_up = None, False
        size = len(cohorts)
        speed, spells, tempo = blank.speed, Spells(1, triangle, np.ones(size), np.zeros(size)), None
        if not cohorts.warming_up and not cohorts.settled.all():
            if (earlier := self._past.earlier_curve(self.side)) is None:
                speed, spells, tempo = self._changes(triangle, blocks, catches)
            else:
                prior = earlier
        delay = spells.evened.shifted(speed.shift).learn(prior=prior)
        due = spells.due(delay.of(cohorts, speed.mean, deliveries))
        change = speed_error(delay, cohorts, speed.mean, np.hypot(speed.deviation, _SPEED_DRIFT), deliveries)
        noise = cohort_dispersion(self.totals.positives, self.totals.items * due, cohorts)
        variance = change**2 + noise * delay.variance_of(cohorts) + spells.variance * (1 - due) ** 2
        if deliveries.lag < 0:  # The burst may have been more positives instead.
            variance += (np.log((due + LEAST_SHARE) / (delay.of(cohorts, speed.mean) + LEAST_SHARE)) / 2) ** 2
        if tempo:
            due, variance = tempo.mixed_with(due, variance)
        return replace(
            blank,
            design=Design.REPORTS,
            due=np.tile(due, (3, 1)),
            error=np.sqrt(variance),
            speed=speed,
            delay=delay,
            warming_up=warming_up,
            spells=spells.dispersion,
        )

    def _changes(
        self, triangle: Triangle, blocks: Blocks, catches: Walk | None
    ) -> tuple[Speed, Spells, Tempo | None]:
        """By the time of the prediction, and by that of the report."""
        cohorts, deliveries, (items, _, positives) = self._cohorts, self._deliveries, self.totals
        usual = triangle.learn()
        dispersion = cohort_dispersion(positives, items * usual.of(cohorts, 0, deliveries), cohorts)
        speed = fit_speed(triangle, items * cohorts.recent, blocks, catches, dispersion)
        evened = triangle.without_withdrawals().shifted(speed.shift).learn()
        spells = fit_spells(triangle, evened, speed.shift, cohorts, deliveries)
        if deliveries.lag or (deliveries.came[1] < REACH * cohorts.term).any():  # They hide any tempo.
            return speed, spells, None
        noise = max(dispersion, spells.dispersion)
        return speed, spells, fit_tempo(triangle, usual, speed.mean, items * cohorts.recent, cohorts, noise)

    def _outruns(self, catches: Triangle) -> bool:
        """Whether catches are confirmed far sooner than the prior for slow reports would have it."""
        prior = self._past.prior(self._monitor.estimation.prior_delay.passed)
        if prior is None:
            return False
        own, ages = catches.learn(), self._cohorts.history_length / np.array([4, 1])
        early, so_far = np.interp(ages, own.edges, prior)
        levelled = np.interp(ages[0], own.edges, own.arrived) >= 1 - STRAY_SHARE
        return bool(levelled and catches.count.sum() * (1 - ratio(early, so_far, 1)) > _SIGNIFICANT**2)

    def _has_just_begun(self, triangles: list[Triangle], sources: int) -> bool:
        """Whether one truth's labels are all later than any cohort has lived through, unlike the other's."""
        past = self._past
        mine = past.rows.count * ((past.side == self.side) & (past.sources & sources != 0))
        labels = np.array([mine @ (past.truth == truth) for truth in (NEGATIVE, POSITIVE)])
        taught = ratio(np.array([one.count.sum() for one in triangles]), labels)
        return bool(taught.min() < STRAY_SHARE and labels[taught.argmin()] * taught.max() > LEVEL)

    def _unreported(self, samples: int) -> Floats | None:
        """A young cohort's sample still holds the positives that reports will take out of it."""
        past, cohorts = self._past, self._cohorts
        reports = self._triangle(POSITIVE, ~samples)
        if self.side == FLAGGED or reports.count.sum() <= 0:
            return None
        due = np.minimum(reports.learn().of(cohorts), 1)
        reported = ratio(reports.count.sum(), (self.totals.items * cohorts.recent) @ due)
        sampled = past.rows.count * ((past.side == self.side) & (past.sources & ~samples == 0))
        rest = (sampled @ (past.truth == POSITIVE) + 1) / (sampled @ (past.truth != UNLABELLED) + 1)
        return np.asarray(1 + (1 - due) * reported / rest)

    def _sample(self, blank: Labelling) -> Labelling:
        cohorts, deliveries = self._cohorts, self._deliveries
        sources = -1 if blank.silence_is_negative else self._sample_sources
        weight = recency(cohorts)
        delay = self._triangle(None, sources).learn(weight)
        triangles = [self._triangle(truth, sources) for truth in (NEGATIVE, POSITIVE)]
        curves = [triangle.learn(weight, prior=delay.arrived) for triangle in triangles]
        gap = np.log((curves[0].arrived + 0.01) / (curves[1].arrived + 0.01))
        apart = bool((gap**2 > _SIGNIFICANT**2 * (curves[0].variance + curves[1].variance) + 1e-4).any())
        found = replace(blank, design=Design.SAMPLE, delay=delay, sample_sources=sources)
        found = replace(found, unreported=self._unreported(sources))
        if not apart:
            found = replace(found, warming_up=cohorts.warming_up and self._has_just_begun(triangles, sources))
            return replace(found, due=np.tile(np.maximum(delay.of(cohorts), LEAST_SHARE), (3, 1)))
        curves = [triangle.learn(weight) for triangle in triangles]
        due = [np.maximum(curve.of(cohorts, 0, deliveries), LEAST_SHARE) for curve in (delay, *curves)]
        # A change of speed that both kinds of label share cancels out.
        negatives, positives = (speed_error(curve, cohorts, 0, _SPEED_DRIFT, deliveries) for curve in curves)
        variance = (positives - negatives) ** 2 + sum(curve.variance_of(cohorts) for curve in curves)
        # While one kind of label is still coming in for the oldest predictions, their mix cannot be known.
        rising = any(
            np.interp(cohorts.history_length / 2, one.edges, one.arrived) < _NEARLY_ALL for one in curves
        )
        return replace(
            found, due=np.array(due), error=np.sqrt(variance), warming_up=rising and cohorts.warming_up
        )


def speed_error(
    delay: Delay, cohorts: Cohorts, speed: Floats | float, by: Floats | float, deliveries: Deliveries
) -> Floats:
    """What such a change of speed does to the logarithm of the share that is in."""
    slower, faster = (delay.of(cohorts, speed + sign * by, deliveries) + LEAST_SHARE for sign in (-1, 1))
    return np.sinh(np.log(faster / slower) / 2)


def cohort_dispersion(seen: Floats, exposure: Floats, cohorts: Cohorts) -> float:
    """It compares neighbouring cohorts, so that a real change does not count as noise."""
    used = cohorts.recent & (exposure > 0)
    seen, exposure = seen[used], exposure[used]
    pairs, share = seen[1:] + seen[:-1], exposure[1:] / (exposure[1:] + exposure[:-1])
    variance = pairs * share * (1 - share)
    if variance.sum() <= 0:
        return 1
    found = ((seen[1:] - pairs * share) ** 2).sum() / variance.sum()
    return max(float(found - np.sqrt(3 * variance @ variance) / variance.sum()), 1)
