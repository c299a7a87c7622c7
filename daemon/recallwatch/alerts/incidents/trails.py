"""The estimator's raw evidence, period by period, in the form that change points are found in."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from recallwatch.alerts.incidents.catches import Catches
from recallwatch.alerts.incidents.change_points import Trail, dispersion_of
from recallwatch.alerts.incidents.speeds import LOG_SPEEDS, RARITY, delay_fit, with_strays
from recallwatch.estimate.cohorts import Span, ratio
from recallwatch.estimate.delays import Development
from recallwatch.estimate.estimator import Estimator, Groups
from recallwatch.estimate.labelling import FLAGGED, PASSED, Design
from recallwatch.estimate.matrix import Count, Matrix
from recallwatch.model.arrays import Floats, Ints
from recallwatch.model.events import POSITIVE
from recallwatch.model.incidents import Incident
from recallwatch.model.time import FOREVER
from recallwatch.store.counts.timeline import PAST, Timeline

_PERIODS = 21  # in one and a half of the shortest window; half as many each time that the age doubles


def periods(starts: Ints, now: int, window: int, edges: Sequence[int]) -> tuple[Ints, Ints]:
    """Of the cohorts' `starts`, those that begin a period, as each of the `edges` does too. With them, when
    the whole period that each lies in is over."""
    age = now - int(starts[starts > PAST].min(initial=now))
    window = max(min(window, age), _PERIODS)  # A short history is cut finer.
    doublings = max(age // window, 1).bit_length()
    timeline = Timeline.at(now, [(3 * window << power >> 1, _PERIODS) for power in range(doublings + 1)])
    firsts = np.union1d(
        np.unique(timeline.starts(starts), return_index=True)[1], np.searchsorted(starts, edges)
    )
    starts = starts[firsts[firsts < len(starts)]]
    return starts, timeline.ends(timeline.starts(starts))


def labels_of(matrix: Matrix, metric: str) -> tuple[Floats, Floats, Floats]:
    """Hits, errors and their visibility, for recall or for precision."""
    caught, missed = matrix.caught, matrix.missed
    hits = seen(caught)
    if metric == "precision":
        return hits, np.maximum(matrix.flags * _share(caught) - hits, 0), np.ones_like(hits)
    share = _share(caught)
    return hits, seen(missed) * (share > 0), ratio(_share(missed), share)


def catch_exposure(groups: Groups) -> Floats:
    """The predictions, times the share of their catches that is in."""
    return (groups.items.flags + groups.items.passed) * _share(groups.matrix.caught)


def seen(count: Count) -> Floats:
    """Where no item waits, every label counts, whatever its source."""
    return np.maximum(np.where(count.waiting > 0, count.seen, count.value), 0)


def _share(count: Count) -> Floats:
    return np.where(count.waiting > 0, count.share, 1)


class Trails:
    """`edges` are times that should begin a period, as those of the `incidents` do."""

    def __init__(
        self, estimator: Estimator, past: Development, edges: Sequence[int], incidents: Sequence[Incident]
    ) -> None:
        self.estimator, self._past, self._cohorts = estimator, past, estimator.cohorts
        self._edges = [*edges, *(time for one in incidents for time in (one.onset, one.fixed_at) if time)]
        self.exist = len(self._cohorts) > 1

    @property
    def starts(self) -> Ints:
        return self._periods[0]

    @cached_property
    def _periods(self) -> tuple[Ints, Ints]:
        cohorts = self._cohorts
        window = min(cohorts.window_lengths, default=cohorts.horizon or FOREVER)
        return periods(cohorts.starts, min(cohorts.now, int(cohorts.starts[-1])), window, self._edges)

    @property
    def misses_are_reported(self) -> bool:
        """Whether misses come as reports, whose number so far says nothing without their speed."""
        estimator, passed = self.estimator, self.estimator.sides[PASSED]
        weighted = estimator.evidence.downsampled or estimator.evidence.flaws.distort_labels
        plain = estimator.monitor.task == "binary" and not weighted
        return self.exist and plain and passed.design is Design.REPORTS and not self._cohorts.settled.all()

    def of(self, metric: str) -> list[Trail]:
        """Those that bear on it."""
        if metric.endswith("recall"):
            return [self.recall]
        return [self.precision] if metric.endswith("precision") else [self.recall, self.precision]

    @cached_property
    def precision(self) -> Trail:
        return self._plain("precision", FLAGGED)

    @cached_property
    def recall(self) -> Trail:
        plain, passed, cohorts = self._plain("recall", PASSED), self.estimator.sides[PASSED], self._cohorts
        if not (self.misses_are_reported and passed.delay):
            return plain
        past, period = self._past, self.starts.searchsorted(cohorts.starts, "right") - 1
        triangle = past.triangle((past.side == PASSED) & (past.truth == POSITIVE), passed.deliveries)
        delay = with_strays(passed.delay, triangle)
        due = self._means(delay.of(cohorts, LOG_SPEEDS[:, None], passed.deliveries))
        fitted, caught = self._means(passed.due[POSITIVE]), _share(self._groups.matrix.caught)[:, 0]
        return Trail(
            plain.starts,
            plain.hits,
            plain.errors,
            due
            * np.where(fitted > 0, ratio(plain.visibility[0], fitted), ratio(np.ones_like(caught), caught)),
            delay_fit(delay, triangle, period, len(plain)),
            RARITY,
            np.sqrt(self._means(delay.variance_of(cohorts))) * self.estimator.evidence.flaws.widening,
            plain.dispersion,
        )

    @cached_property
    def catches(self) -> Catches:
        """A period that is not over is left out: a night may have fewer positives than a whole day."""
        over = self._periods[1] <= self._cohorts.now
        return Catches(self.recall.hits * over, (catch_exposure(self._groups) * self._known)[:, 0] * over)

    @cached_property
    def _groups(self) -> Groups:
        starts = self.starts.tolist()
        return self.estimator.estimate(list(map(Span, starts, [*starts[1:], FOREVER])))

    @cached_property
    def _known(self) -> Floats:
        """0 for the periods whose catches no label speaks for."""
        caught = self._groups.matrix.caught
        return np.where((caught.reason == 0) | (seen(caught) > 0), 1.0, 0.0)

    def _plain(self, metric: str, side: int) -> Trail:
        hits, errors, visibility = (
            (each * self._known)[:, 0] for each in labels_of(self._groups.matrix, metric)
        )
        dispersion = max(dispersion_of(hits, errors, visibility), self.estimator.sides[side].dispersion)
        none = np.zeros((1, len(hits)))
        return Trail(self.starts, hits, errors, visibility[None], none, np.zeros(1), none[0], dispersion)

    def _means(self, by_cohort: Floats) -> Floats:
        items, firsts = self._cohorts.items, self._cohorts.starts.searchsorted(self.starts)
        return ratio(np.add.reduceat(by_cohort * items, firsts, axis=-1), np.add.reduceat(items, firsts))
