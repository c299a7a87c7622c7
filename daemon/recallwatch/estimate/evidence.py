"""How one monitor's labels come, learned once for a look, and what that makes of any table's rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import structs

from recallwatch.estimate.blocks import Blocks
from recallwatch.estimate.cohorts import sums
from recallwatch.estimate.delays import Development
from recallwatch.estimate.estimates import REASON_CODES
from recallwatch.estimate.group_delays import GroupDelays
from recallwatch.estimate.label_flow import LabelFlow
from recallwatch.estimate.labelling import FLAGGED, PASSED, Design, Side, catch_rate
from recallwatch.estimate.labels.flaws import Flaws
from recallwatch.estimate.labels.owed import hidden_by_silence
from recallwatch.estimate.matrix import PENDING, UNKNOWN
from recallwatch.estimate.mixed_sources import mixed_sources, with_mixed
from recallwatch.estimate.sources import is_downsampled, sample_sources, source_kinds
from recallwatch.estimate.strata import HOLDOUT_STRATA, Bands, Strata, find_strata, has_large_tables
from recallwatch.estimate.unspoken import has_unreviewed_flags, has_unseen_flags, lacks_a_rate
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.model.events import NEGATIVE, POSITIVE
from recallwatch.model.label_quality import Leak
from recallwatch.store.counts.rows import Rows
from recallwatch.store.counts.tally import ALWAYS_BLOCKED
from recallwatch.store.join.resolve import UNLABELLED


@dataclass(frozen=True)
class Marks:
    """What is known of each row of a table."""

    cohort: Ints
    stratum: Ints  # Within one, whether an item has its label depends on nothing but its age and truth.
    design: Ints
    silence: Ints  # PENDING or UNKNOWN where the row has no outcome, and else 0
    waiting: Bools  # Its items may yet turn out positive.
    pooled: Bools  # It is not a report that stands for itself alone, beside a sample.
    thinning: Floats  # what makes a sample's fast labels as rare as its slow ones
    reason: Ints  # why nothing can be said of its items, if they are waiting


class Evidence:
    """`missing_since` has the label sources that are missing. `bands` are those of an earlier look: pass
    them to spare reading large tables. `widening` is what the self-check asks for."""

    def __init__(
        self,
        labels: LabelFlow,
        missing_since: Mapping[str, int],
        bands: list[Bands] | None,
        widening: float,
        leaks: Sequence[Leak],
    ) -> None:
        self.counts, self.cohorts = counts, cohorts = labels.counts, labels.cohorts
        self.monitor = counts.monitor
        bands, kinds = bands if bands and has_large_tables(counts) else None, source_kinds(counts)
        self.mixed_sources = (
            bands[PASSED].mixed_sources if bands else mixed_sources(counts, cohorts, labels.by_side, kinds)
        )
        self.kinds = with_mixed(kinds, self.mixed_sources, counts)
        self.downsampled = is_downsampled(labels.by_side)
        self.flaws = Flaws(counts, cohorts, self.kinds, widening, leaks)
        is_auditor = self.flaws.judges.are_audited_by
        self._overdue = np.array(labels.overdue(missing_since, is_auditor))
        # A source that has spoken may come back with its backlog, so what it owes stays pending.
        away = {
            name: since for name, since in missing_since.items() if labels.counts.feeds[name].last_arrival
        }
        self._settled = labels.cohorts.settled & ~np.array(labels.overdue(away, is_auditor))

        self.owed = hidden_by_silence(labels)
        by_side, past = labels.by_side, labels.past
        if self.flaws.holdouts.are_reported:  # Their labels say nothing of how those of other flags come.
            *by_side, steps = (rows.where(rows["holdout"] == 0) for rows in (*by_side, past.rows))
            past = Development(steps, cohorts)

        samples = sample_sources(counts, self.kinds)
        passed, flagged = (Side(side, samples[side], rows, counts, past) for side, rows in enumerate(by_side))
        self._has_reports = [bool(side.totals.positives.any()) for side in (passed, flagged)]
        blocks = Blocks(cohorts)
        of_flags = flagged.learn(blocks, None)
        unreviewed = of_flags.design is Design.REPORTS and samples[FLAGGED] > 0
        if unreviewed:
            unreviewed = bands[FLAGGED].unreviewed if bands else has_unreviewed_flags(counts, cohorts)
        if unreviewed or (of_flags.design is Design.REPORTS and has_unseen_flags(*by_side)):
            of_flags = flagged.learn(blocks, None, trust_silence=False)
        catches = catch_rate([passed.totals, flagged.totals], of_flags, blocks)
        self.sides = [passed.learn(blocks, catches), of_flags]
        self.paces = GroupDelays(counts, cohorts, self.sides)
        self.mixture = self.paces.mixture(
            filter(None, [bands[PASSED].mixed]) if bands else self.monitor.segments
        )
        self._lacks_a_rate = [
            labelling.design is Design.SAMPLE
            and not self.downsampled
            and lacks_a_rate(rows, sources, cohorts)
            for labelling, rows, sources in zip(self.sides, by_side, samples, strict=True)
        ]
        self.strata = find_strata(counts, self._sampled, bands)
        mixed = self.mixture.field if self.mixture else None
        self.strata.bands[PASSED] = structs.replace(
            self.strata.bands[PASSED], mixed=mixed, mixed_sources=self.mixed_sources
        )
        self.strata.bands[FLAGGED] = structs.replace(self.strata.bands[FLAGGED], unreviewed=unreviewed)

    def mark(self, rows: Rows, field: str | None = None) -> Marks:
        """`field` is the segment field that the rows' `value` is of."""
        return self._mark(rows, self.strata, field)

    def _sampled(self, side: int, rows: Rows, strata: Strata) -> tuple[Rows, Ints, Floats] | None:
        """See `Sampled`."""
        if self.sides[side].design is not Design.SAMPLE:
            return None
        rows = rows.where((rows["side"] == side) & (rows["shadow"] == 0) & (rows["holdout"] == 0))
        marks = self._mark(rows, strata, None)
        labels = rows.count * marks.thinning * ~marks.waiting
        # Where every item has its label, the strata make no difference.
        open_cohorts = sums(marks.cohort, rows.count * marks.waiting, len(self.cohorts)) > 0
        kept = marks.pooled & open_cohorts[marks.cohort]
        return rows.where(kept), (marks.stratum * len(self.cohorts) + marks.cohort)[kept], labels[kept]

    def _mark(self, rows: Rows, strata: Strata, field: str | None) -> Marks:
        cohorts, sides = self.cohorts, self.sides
        side, truth, cohort = rows["side"].astype(np.intp), rows["truth"], cohorts.of(rows)
        design, negative, samples = np.array(
            [(one.design, one.silence_is_negative, one.sample_sources) for one in sides]
        ).T[:, side]
        unlabelled = truth == UNLABELLED
        negative = negative * (rows["holdout"] == 0)  # Nobody reports an item that was blocked.
        silence = unlabelled * np.where(self._settled[side, cohort], UNKNOWN * (1 - negative), PENDING)
        owed = self._overdue[side, cohort] & unlabelled
        pooled = unlabelled | (design == Design.REPORTS) | (rows["sources"] & ~samples == 0)

        thinning = np.ones(len(rows))
        for code, labelling in enumerate(sides):
            if labelling.design is Design.SAMPLE and not cohorts.settled.all():
                chosen = np.flatnonzero((side == code) & ~unlabelled)
                thinning[chosen] = self._thinning(code, rows, chosen, cohort[chosen])

        stratum, unknown = strata.of(rows, field)
        reasons = [self._reason(code) for code in (PASSED, FLAGGED)]
        reason = np.maximum(np.array(reasons)[side], unknown)
        if self.flaws.has_holdouts:
            stratum = stratum + HOLDOUT_STRATA * rows["holdout"].astype(np.intp)
            unseen = (rows["holdout"] == ALWAYS_BLOCKED) & (design != Design.SAMPLE)
            reason[unseen] = REASON_CODES["unlabelled_part"]
        reason[owed] = REASON_CODES["labels_missing"]
        return Marks(cohort, stratum, design, silence, (silence > 0) | owed, pooled, thinning, reason)

    def _thinning(self, side: int, rows: Rows, chosen: Ints, cohort: Ints) -> Floats:
        due, truth = self.sides[side].due, rows["truth"][chosen]
        own, slowest = due[truth, cohort], np.minimum(due[NEGATIVE], due[POSITIVE])
        if "true_class" in rows.dimensions and self.monitor.task == "multiclass":
            paces = self.paces("true_class")[side]
            own = own * paces.factor[cohort, paces.curves(rows["true_class"][chosen]) * (truth == POSITIVE)]
            slowest = np.minimum(slowest, due[POSITIVE] * paces.factor.min(axis=1))
        return np.asarray(slowest[cohort] / own)

    def _reason(self, side: int) -> int:
        if self.sides[side].design is Design.NONE:
            return self.unlabelled_reason(side)
        if self._lacks_a_rate[side]:
            return REASON_CODES["unlabelled_rate"]
        return REASON_CODES["warming_up"] * self.sides[side].warming_up

    def unlabelled_reason(self, side: int) -> int:
        if side == FLAGGED and self.sides[side].design is Design.NONE and self._has_reports[side]:
            return REASON_CODES["only_confirmations"]
        if side == PASSED and self.sides[side].design is Design.NONE and self.mixed_sources:
            return REASON_CODES["mixed_source"]
        return REASON_CODES["flagged_unlabelled" if side else "passed_unlabelled"]
