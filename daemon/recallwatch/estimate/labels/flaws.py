"""All that is wrong with one monitor's labels, learned once for a look."""

from collections.abc import Sequence

import numpy as np

from recallwatch.estimate.cohorts import STRAY_SHARE, Cohorts, ratio
from recallwatch.estimate.labels.holdouts import Holdouts
from recallwatch.estimate.labels.judges import Judges
from recallwatch.estimate.labels.lost import MOST_STRAYS, LabelLoss
from recallwatch.model.events import POSITIVE
from recallwatch.model.label_quality import Leak
from recallwatch.model.results import SourceKinds
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.tally import OUTCOMES


class Flaws:
    """`widening` is what the self-check asks for."""

    def __init__(
        self, counts: Counts, cohorts: Cohorts, kinds: SourceKinds, widening: float, leaks: Sequence[Leak]
    ) -> None:
        rows = counts.rows(OUTCOMES)
        self.own = own = rows.where(rows["shadow"] == 0) if rows["shadow"].any() else rows
        self.judges = Judges(counts, own, kinds)
        self.loss = LabelLoss(counts, own, cohorts)
        self.holdouts = Holdouts(counts, own, kinds)
        self.has_holdouts = bool(own["holdout"].any())
        several, items = own.count @ (own["several"] > 0), own.count.sum()
        self.has_several_decisions = bool(several > min(MOST_STRAYS, items / 4))
        self.known_prevalence = (
            0 if self.judges else float(ratio(own.count @ (own["truth"] == POSITIVE), items))
        )
        shadows = [counts.codebook.models.code(name) for name in counts.monitor.shadow]
        outvoted = (
            rows.count @ ((rows["shadow"] > 0) & ~np.isin(rows["model"], shadows))
            if counts.monitor.combine
            else 0
        )
        self.combines_models = bool(outvoted > STRAY_SHARE * items)
        self.widening, self.leaks = widening, leaks

    def __bool__(self) -> bool:
        return bool(
            self.distort_labels or self.judges.leave_errors or self.loss or self.leaks or self.widening > 1
        )

    @property
    def distort_labels(self) -> bool:
        """Whether the labels, taken as they are, give a wrong share of positives."""
        return bool(self.judges) or self.has_holdouts or self.has_several_decisions
