"""Labels that did not count, and how many positives they may hide among the items that have none."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from recallwatch.estimate.cohorts import Cohorts, ratio, sums
from recallwatch.estimate.labels.audits import RankedSource, differ, ranked_sources
from recallwatch.estimate.labels.horizon import Overdue, overdue_labels
from recallwatch.model.arrays import Floats
from recallwatch.model.events import NEGATIVE, POSITIVE, WITHDRAWN
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.label_quality import LOSS_CAUSES, LostLabels
from recallwatch.model.repairs import HORIZON
from recallwatch.model.results import SIDES
from recallwatch.model.time import FOREVER, SECOND
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.delay_grid import DELAY_EDGES
from recallwatch.store.counts.rows import Rows
from recallwatch.store.counts.tally import ARRIVALS, BY_ARRIVAL, DATED_BEFORE, DEVELOPMENT, UNCOUNTED
from recallwatch.store.join.resolve import ON_PASSED, UNLABELLED, UNMATCHED

MOST_STRAYS = 5  # So many lost labels widen intervals, but withhold nothing and raise no alert.
_SHARE_THAT_MATTERS = 0.02  # of a source's labels, or of its positives
_NEXT_TO_NONE = 0.01  # the share of labels that match
_OPENING = 360  # parts of a horizon, of which a topic's opening is the first
_UNKNOWN = WITHDRAWN  # stands for the value of a label that could not be read
_ANY_DELAY = 0.02  # the share of lost labels that is taken to have any delay within the horizon


class _Lost(NamedTuple):
    cause: str
    since: int  # when they came
    until: int
    labels: float
    value: int = _UNKNOWN


def _by_cause(lost: list[_Lost]) -> Counter[str]:
    return +Counter(
        {cause: round(sum(one.labels for one in lost if one.cause == cause)) for cause in LOSS_CAUSES}
    )


class LabelLoss:
    """`own` are the outcomes that count in the monitor's own figures.

    `likely` and `most` are [side, cohort]: the positives that are hidden for each item with no label, if
    lost labels are like the source's others, and if every one that may be positive is.
    """

    def __init__(self, counts: Counts, own: Rows, cohorts: Cohorts) -> None:
        self._counts, self._own, self._cohorts = counts, own, cohorts
        self.likely, self.most = np.zeros((2, 2, len(cohorts)))
        self.late = np.zeros(2)  # by side: positives that come past the horizon, for each one within it
        self.seems_late = np.zeros(2)  # the same for unmatched ones that are only taken to be that late
        self.sources: dict[str, LostLabels] = {}
        self.overdue: dict[str, Overdue] = {}
        self.are_strays = True
        arrivals, every_uncounted = counts.rows(ARRIVALS), counts.rows(UNCOUNTED)
        for source in ranked_sources(counts):
            counted = arrivals.where((arrivals["source"] == source.code) & (arrivals["status"] >= ON_PASSED))
            uncounted = every_uncounted.where(
                (every_uncounted["source"] == source.code) & (every_uncounted.count > 0)
            )
            lost = [*self._unmatched(source, uncounted, counted), *self._unreadable(source, uncounted)]
            if resent := counts.monitor.estimation.resent_by(cohorts.now):
                lost = [one for one in lost if one.since >= resent]
            unmatched = sum(one.labels for one in self._recent(lost, "unmatched") if one.value == POSITIVE)
            if overdue := overdue_labels(uncounted, unmatched, own, cohorts, counts.monitor):
                self.overdue[source.name] = overdue
                self.late += overdue.by_side
                self.seems_late += overdue.by_side * overdue.extrapolated
                lost = [one for one in lost if not (overdue.extrapolated and one.cause == "unmatched")]
            self.sources[source.name] = self._summary(lost, counted)
            if lost and len(own):
                self.are_strays &= sum(one.labels for one in lost) <= min(MOST_STRAYS, counted.count.sum())
                self._spread(source, lost, counted)

    def __bool__(self) -> bool:
        return bool(self.most.any() or self.seems_late.any())

    def _unmatched(self, source: RankedSource, uncounted: Rows, counted: Rows) -> Iterator[_Lost]:
        monitor, feed = self._counts.monitor, self._counts.feeds[PREDICTIONS]
        rows = uncounted.where((uncounted["status"] == UNMATCHED) & (uncounted["value"] != WITHDRAWN))
        if source.settings.unmatched == "ignore" or not len(rows) or not len(self._own):
            return
        ends = self._counts.timeline_of(ARRIVALS).ends(rows["time"])
        lost, (concerns_us, could_match) = rows.count, np.ones((2, len(rows)), bool)
        if not self._counts.feeds[source.name].first_time:
            ends = np.full(len(rows), FOREVER)
        elif feed.first_time and feed.last_time:
            concerns_us, could_match = ends > feed.first_time, ends > feed.first_time + self._first_match_by
            if self._cohorts.now > feed.first_time + self._cohorts.horizon:  # No label is that slow.
                could_match = concerns_us
            lost = self._of_our_time(rows, counted, feed.first_time + self._cohorts.horizon, feed.last_time)
        is_ignored = monitor.ignores_unmatched(source.settings)
        matched, unmatched = counted.count.sum(), rows.count @ concerns_us
        if rows.count @ could_match > MOST_STRAYS and matched <= _NEXT_TO_NONE * unmatched * (not is_ignored):
            lost = rows.count * concerns_us
        elif is_ignored:
            return
        for row in np.flatnonzero(lost).tolist():
            since, until = self._when(int(rows["time"][row]), int(ends[row]))
            yield _Lost("unmatched", since, until, lost[row], int(rows["value"][row]))

    @property
    def _first_match_by(self) -> int:
        """So long after the first prediction, slow labels may all still be for earlier ones."""
        prior = self._counts.monitor.estimation.prior_delay
        given = [delay for side in (prior.flagged, prior.passed) for delay, share in side.items() if share]
        return min([self._cohorts.horizon // 2, *given])

    def _of_our_time(self, unmatched: Rows, counted: Rows, since: int, until: int) -> Floats:
        """Earlier labels may be for predictions from before the first one, and later ones for some that are
        yet to come. Of those later ones, as large a share is taken to be lost as was until then."""

        def split(rows: Rows) -> tuple[Floats, Floats]:
            is_later = self._counts.timeline_of(ARRIVALS).ends(rows["time"]) > until
            count = rows.count * (rows["time"] >= since)
            return count * ~is_later, count * is_later

        (lost, later), (matched, matched_later) = split(unmatched), split(counted)
        if not (self._cohorts.horizon or matched.any()):
            return lost + later
        expected = ratio(lost.sum(), matched.sum()) * matched_later.sum()
        return lost + later * min(float(ratio(expected, later.sum())), 1)

    def _unreadable(self, source: RankedSource, uncounted: Rows) -> Iterator[_Lost]:
        feed = self._counts.feeds[source.name]
        # Records that were never read may have been heartbeats, or events that the filter leaves out.
        wanted = 1 - feed.fates["filtered"] / (sum(feed.fates.values()) + 1)
        for cause, since, until, records, _ in feed.losses:
            # What comes as a topic opens may be its history, and so of any time.
            if (
                cause != "expired"
                and since <= (feed.first_arrival or since) + self._cohorts.horizon // _OPENING
            ):
                since = 0
            yield _Lost(cause, *self._when(since, until), records * (wanted if cause == "skipped" else 1))
        rows = uncounted.where(uncounted["overdue"] == DATED_BEFORE)
        ends = self._counts.timeline_of(ARRIVALS).ends(rows["time"])
        for since, until, labels, value in zip(
            rows["time"].tolist(), ends.tolist(), rows.count, rows["value"], strict=True
        ):
            if value != WITHDRAWN:
                yield _Lost("misdated", *self._when(since, until), labels, value)

    def _when(self, since: int, until: int) -> tuple[int, int]:
        return (since, until) if self._cohorts.timed else (0, FOREVER)

    @property
    def _lately(self) -> int:
        """A label that came before this time can be for no prediction in a sliding or the settled window."""
        cohorts, last = self._cohorts, self._counts.feeds[PREDICTIONS].last_time or 0
        reach = max(2 * cohorts.horizon, *self._counts.monitor.window_lengths.values(), 0)
        return min(cohorts.now, last) - reach if cohorts.timed else 0

    def _recent(self, lost: list[_Lost], *causes: str) -> list[_Lost]:
        lately = self._lately
        return [one for one in lost if one.until > lately and one.cause in causes]

    def _summary(self, lost: list[_Lost], counted: Rows) -> LostLabels:
        by_cause = _by_cause(recent := self._recent(lost, *LOSS_CAUSES))
        ends = self._counts.timeline_of(ARRIVALS).ends(counted["time"])
        kept = counted.count * (ends > self._lately)
        positives = sum(one.labels for one in recent if one.value == POSITIVE)
        matters = bool(by_cause) and any(
            missing > max(_SHARE_THAT_MATTERS * (missing + present), min(MOST_STRAYS, kept.sum()))
            for missing, present in (
                (by_cause.total(), kept.sum()),
                (positives, kept @ (counted["value"] == POSITIVE)),
            )
        )
        return LostLabels(
            dict(by_cause), round(kept.sum()), matters, earlier=dict(_by_cause(lost) - by_cause)
        )

    def _spread(self, source: RankedSource, lost: list[_Lost], counted: Rows) -> None:
        """Adds the positives that one source's lost labels hide."""
        own, cohorts, silence = self._own, self._cohorts, self._counts.monitor.unlabelled
        place = own["side"].astype(np.intp) * len(cohorts) + cohorts.of(own)
        silent = sums(place, own.count * (own["truth"] == UNLABELLED), 2 * len(cohorts)).reshape(2, -1)
        positives = sums(counted["status"] - ON_PASSED, counted.count * (counted["value"] == POSITIVE), 2)
        positive_share = float(ratio(positives.sum(), counted.count.sum(), 1))
        labels, value = np.array([(one.labels, one.value) for one in lost]).T
        known, unknown = labels * (value == POSITIVE), labels * (value == _UNKNOWN)
        readable = labels @ (value != _UNKNOWN)
        is_fair = not differ(
            np.array([known.sum(), positives.sum()]), np.array([readable, counted.count.sum()])
        )
        for side, name in enumerate(SIDES):
            per_item = self._per_item(source, side, lost, silent[side])
            likely, most = (known + positive_share * unknown) @ per_item, (known + unknown) @ per_item
            if not silence or getattr(silence, name) == "unknown":
                # A smaller sample is as good. Only losing more than their share of the positives does harm.
                if source.settings.positives_only or not (counted["value"] == NEGATIVE).any():
                    continue
                here = own.count * (own["side"] == side)
                scale = float(ratio(here.sum(), here @ (own["truth"] != UNLABELLED)))
                fair = (known + positive_share * unknown if is_fair else positive_share * labels) @ per_item
                likely, most = (np.maximum(each - fair, 0) * scale for each in (likely, most))
            # Lost positives fall on the two sides as the counted ones do, as far as those show it.
            self.likely[side] += likely * (positives[side] + 0.5) / (positives.sum() + 1)
            self.most[side] += most * min(
                (positives[side] + 3 + 2 * np.sqrt(positives[side])) / (positives.sum() + 3), 1
            )
        self.likely, self.most = np.minimum(self.likely, 1), np.minimum(self.most, 1)

    def _per_item(self, source: RankedSource, side: int, lost: list[_Lost], silent: Floats) -> Floats:
        """[loss, cohort]: what one lost label takes from each silent item, by the time that all are in."""
        cohorts = self._cohorts
        earlier = (cohorts.starts <= np.array([one.until for one in lost])[:, None]).astype(np.float64)
        evenly = ratio(earlier, (earlier @ silent)[:, None])
        if not cohorts.timed:
            return evenly
        steps = self._counts.rows(DEVELOPMENT)
        steps = steps.where(source.speaks(steps) & (steps["side"] == side) & (steps["clock"] != BY_ARRIVAL))
        edges = np.r_[DELAY_EDGES[cohorts.horizon > DELAY_EDGES], cohorts.horizon].astype(np.float64)
        seen = np.maximum(sums(np.minimum(steps["delay"], len(edges) - 2), steps.count, len(edges) - 1), 0)
        mass = seen + (_ANY_DELAY * seen.sum() + 1) * np.diff(edges) / cohorts.horizon
        arrived = np.r_[0, np.cumsum(mass)] / mass.sum()
        area = np.r_[0, np.cumsum((arrived[1:] + arrived[:-1]) / 2 * np.diff(edges))]

        def share_in(before: Floats) -> Floats:
            """Of each cohort's labels, at times so long before the watermark."""
            ages = np.array([cohorts.oldest_age, cohorts.youngest_age])[:, None] - before[:, None]
            oldest, youngest = np.interp(ages, edges, area) + np.maximum(ages - cohorts.horizon, 0)
            return ratio(oldest - youngest, cohorts.oldest_age - cohorts.youngest_age)

        since, until = np.maximum(cohorts.watermark - np.array([one[1:3] for one in lost], np.float64), 0).T
        during = np.maximum(share_in(until) - share_in(np.maximum(since, until + SECOND)), 0)
        # After a change of horizon, an unmatched label is taken to be for a prediction that was forgotten
        # under the old one, for as long as it can be.
        if forgotten := self._counts.feeds[PREDICTIONS].repairs.outdated_until(HORIZON):
            is_too_late = [
                one.cause == "unmatched" and one.since < forgotten + cohorts.horizon for one in lost
            ]
            during[np.ix_(np.array(is_too_late), cohorts.starts >= forgotten)] = 0
        exposure = (during @ silent)[:, None]
        projected = ratio(ratio(during, exposure), share_in(np.zeros(1)))
        # A loss that fits no prediction's time came with history that was written later.
        return np.where((during @ cohorts.items)[:, None] > 1e-6, projected, evenly)
