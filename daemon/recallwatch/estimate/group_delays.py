"""The delays of single models, segments, classes and ranges of score, worked out when asked for."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recallwatch.estimate.backfill import on_one_clock
from recallwatch.estimate.blocks import Blocks
from recallwatch.estimate.cohorts import Cohorts, ratio, sums
from recallwatch.estimate.delays import Development, delay_edges
from recallwatch.estimate.labelling import (
    FLAGGED,
    LEAST_SHARE,
    PASSED,
    Design,
    Labelling,
    SideCounts,
    catch_rate,
    recency,
    speed_error,
)
from recallwatch.estimate.paces import Paces, fit_paces
from recallwatch.estimate.speed import fit_speed
from recallwatch.model.arrays import Floats, Ints
from recallwatch.model.events import POSITIVE
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows
from recallwatch.store.counts.tally import DELAYS, DEVELOPMENT, OUTCOMES

# The speed of a model or segment is followed by itself if it has this share of the reports, and so many.
_LARGE_SHARE, _LARGE_COUNT = 0.08, 100


class Mixture(NamedTuple):
    """The monitor's reports of misses as the sum of its groups', which allows for their shares to move."""

    field: str | None  # None if the groups are the models
    # By cohort, as in `Paces`.
    factor: Floats
    variance: Floats


class GroupDelays:
    def __init__(self, counts: Counts, cohorts: Cohorts, sides: list[Labelling]) -> None:
        self._counts, self._cohorts, self._sides = counts, cohorts, sides
        self._edges = delay_edges(max(cohorts.horizon, 1))
        self._found: dict[tuple[str, str | None], list[Paces]] = {}
        self._mixed: set[tuple[str, str | None, int]] = set()  # where a large group has a delay of its own

    def __call__(self, dimension: str, field: str | None = None) -> list[Paces]:
        """By side, for a `model`, a `band` of scores, a `true_class`, or a `value` of the segment `field`."""
        if (dimension, field) not in self._found:
            counts, table = self._counts, DEVELOPMENT if dimension == "true_class" else DELAYS
            if field is not None:
                table = f"{counts.codebook.segments[field].column}.{DELAYS}"
            rows = on_one_clock(counts.rows(table), counts, self._cohorts)
            if table == DEVELOPMENT:
                rows = rows.where(rows["truth"] == POSITIVE)
            timeline, starts = counts.timeline_of(table), self._cohorts.starts
            found = self._found[dimension, field] = []
            for side in (PASSED, FLAGGED):
                mine = rows.where((rows["side"] == side) & (rows["time"] > 0))
                # A table of delays has wider buckets. Each is taken to be as young as its youngest cohort.
                cohort, lumped = (
                    np.maximum(np.searchsorted(starts, timeline.ends(times)) - 1, 0)
                    for times in (mine["time"], timeline.starts(starts))
                )
                paces = self._relative(side, mine, cohort, dimension)
                if dimension in ("model", "value"):
                    mine = mine.replace(time=starts[cohort])
                    paces = self._with_own_speeds(paces, side, mine, dimension, field, lumped)
                found.append(paces)
        return self._found[dimension, field]

    def mixture(self, fields: Iterable[str]) -> Mixture | None:
        """That of the models, or else of the first of these fields, where a large group's delay differs."""
        cohorts, due = self._cohorts, self._sides[PASSED].due[POSITIVE]
        if not self._has_speeds(PASSED):
            return None
        for field in (None, *fields):
            dimension = "value" if field else "model"
            paces = self(dimension, field)[PASSED]
            if (dimension, field, PASSED) not in self._mixed:
                continue
            rows = self._items(field)
            rows = rows.where((rows["side"] == PASSED) & (rows["shadow"] == 0))
            size = len(paces.chance)
            place = cohorts.of(rows) * size + paces.curves(rows[dimension])
            items, positives = (
                sums(place, rows.count * chosen, paces.factor.size).reshape(-1, size)
                for chosen in (True, rows["truth"] == POSITIVE)
            )
            expected = items * ratio(
                cohorts.recent @ positives, (cohorts.recent * due) @ (items * paces.factor)
            )
            shares = ratio(expected * paces.factor, expected.sum(axis=1, keepdims=True))
            factor = np.where(shares.any(axis=1), shares.sum(axis=1), 1)
            return Mixture(field, factor, (shares**2 * paces.variance).sum(axis=1) / factor**2)
        return None

    def _items(self, field: str | None) -> Rows:
        return self._counts.segment_rows(field, models=False) if field else self._counts.rows(OUTCOMES)

    def _has_speeds(self, side: int) -> bool:
        cohorts = self._cohorts
        return self._sides[side].design is Design.REPORTS and not (
            cohorts.warming_up or cohorts.settled.all()
        )

    def _relative(self, side: int, rows: Rows, cohort: Ints, dimension: str) -> Paces:
        """Every group's curve, as if its speed had changed along with the monitor's."""
        cohorts, labelling, edges = self._cohorts, self._sides[side], self._edges
        youngest = labelling.deliveries.ages(cohorts.youngest_age)
        shift, last = labelling.speed.shift[cohort], len(edges) - 1
        lived = np.minimum(np.searchsorted(edges, youngest, "right")[cohort] - 1 + shift, last)
        delay = np.clip(rows["delay"] + shift, 0, last - 1)
        kept = np.flatnonzero((delay < lived) & cohorts.recent[cohort] & ~cohorts.settled.all())
        count = (rows.count * recency(cohorts)[cohort])[kept]
        ages = (youngest + (cohorts.oldest_age - cohorts.youngest_age) / 2) * np.exp(labelling.speed.mean)
        ages = np.where(cohorts.settled, edges[-1], ages)
        return fit_paces(rows[dimension][kept], delay[kept], lived[kept], count, edges, ages)

    def _with_own_speeds(
        self, paces: Paces, side: int, reports: Rows, dimension: str, field: str | None, lumped: Ints
    ) -> Paces:
        """`lumped` is the cohort that stands for each one among the `reports`."""
        cohorts = self._cohorts
        if not self._has_speeds(side):
            return paces
        sizes = sums(reports[dimension], reports.count * cohorts.recent[cohorts.of(reports)], 1)
        large = (sizes >= max(_LARGE_SHARE * sizes.sum(), _LARGE_COUNT)) & (sizes < sizes.sum())
        if not large.any():
            return paces
        every = self._items(field)
        for code in np.flatnonzero(large).tolist():
            items = every.where((every[dimension] == code) & (every["shadow"] == 0))
            totals = [
                SideCounts.of(items.where(items["side"] == each), cohorts) for each in (PASSED, FLAGGED)
            ]
            if totals[side].items @ ~cohorts.settled:
                mine = reports.where(reports[dimension] == code)
                if differs := paces.differs(code):
                    self._mixed.add((dimension, field, side))
                paces = paces.with_curve(code, *self._own(side, mine, totals, lumped, differs))
        return paces

    def _own(
        self, side: int, reports: Rows, totals: list[SideCounts], lumped: Ints, differs: bool
    ) -> tuple[Floats, Floats]:
        """A large group's factor and variance, as in `Paces`.

        If its curve `differs`, its labels come by another road, so the monitor's speed is not taken for its
        own: that also moves when the group's share of the traffic does.
        """
        cohorts, labelling, blocks = self._cohorts, self._sides[side], Blocks(self._cohorts)
        deliveries, common, shared = labelling.deliveries, labelling.delay, labelling.speed
        assert common
        oldest = np.zeros(len(cohorts))
        np.maximum.at(oldest, lumped, cohorts.oldest_age)
        past = Development(reports.replace(sources=np.full(len(reports), -1)), cohorts, oldest)
        triangle = past.triangle(np.ones(len(past.rows), bool), deliveries)
        items = cohorts.sums(lumped, totals[side].items) * cohorts.recent
        catches = catch_rate(totals, self._sides[FLAGGED], blocks) if side == PASSED else None
        if differs:
            speed = fit_speed(triangle, items, blocks, catches, labelling.dispersion)
            delay, base = triangle.shifted(speed.shift).learn(prior=common.arrived), 0 * shared.mean
        else:
            slowed = triangle.shifted(shared.shift)
            speed = fit_speed(slowed, items, blocks, catches, labelling.dispersion, common.arrived)
            delay, base = replace(common, variance=0 * common.variance), shared.mean
        mean = base + speed.mean[lumped]
        due = delay.of(cohorts, mean, deliveries)
        variance = speed_error(delay, cohorts, mean, speed.deviation[lumped], deliveries) ** 2
        # What has changed by the calendar is left out on both sides, so that it holds for the group too.
        usual = np.maximum(common.of(cohorts, shared.mean, deliveries), LEAST_SHARE**2)
        return ratio(np.maximum(due, LEAST_SHARE**2), usual), variance + delay.variance_of(cohorts)
