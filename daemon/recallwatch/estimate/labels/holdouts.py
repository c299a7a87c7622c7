"""Blocked items of which a known share was let through, so that their truth could be reported."""

import numpy as np

from recallwatch.estimate.cohorts import ratio
from recallwatch.estimate.labels.audits import ranked_sources
from recallwatch.model.arrays import Bools, Floats
from recallwatch.model.results import SourceKinds
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows
from recallwatch.store.counts.tally import HELD_OUT
from recallwatch.store.join.resolve import UNLABELLED

_REVIEWED = 2  # With so many labels for each item that was let through, the blocked ones are being reviewed.


class Holdouts:
    """Those let through are reported as passed items are, or else their labels are a sample of the rest.

    `own` are the outcomes that count in the monitor's own figures.
    """

    def __init__(self, counts: Counts, own: Rows, kinds: SourceKinds) -> None:
        held, silence = own.where(own["holdout"] == HELD_OUT), counts.monitor.unlabelled
        reporters = sum(1 << one.code for one in ranked_sources(counts) if "reports" in kinds[one.name])
        reported = (held["sources"] & reporters).any()
        reviews = held.count @ (held["sources"] & ~reporters > 0)
        is_reported = (reported or not reviews) and 2 * reviews <= held.count.sum()
        self.are_reported = bool(len(held) and is_reported and silence and silence.passed == "negative")
        self._speakers = reporters if self.are_reported else -1
        let_through = ratio(held.count**2, held.measure("holdout_weight")).sum()
        self._rates_apply = self.are_reported or reviews <= _REVIEWED * (let_through + 10)

    def recast(self, rows: Rows) -> Rows:
        """With the side whose labels they get. Each keeps its flag."""
        return rows.replace(side=rows["side"] * (rows["holdout"] != HELD_OUT)) if self.are_reported else rows

    def thinned(self, rows: Rows) -> Bools:
        """The rows whose items could get a label only by being let through."""
        thinned: Bools = (rows["holdout"] == HELD_OUT) & self._rates_apply
        return thinned

    def inverse_rates(self, rows: Rows) -> Floats:
        return np.where(self.thinned(rows), ratio(rows.measure("holdout_weight"), rows.count), 1)

    def stands_for(self, rows: Rows) -> Floats:
        """How many items each label speaks for. The reports already stand for those that were reviewed."""
        speaks = (rows["sources"] & self._speakers > 0) | (rows["truth"] == UNLABELLED)
        return np.where(speaks | ~self.thinned(rows), self.inverse_rates(rows), 0)
