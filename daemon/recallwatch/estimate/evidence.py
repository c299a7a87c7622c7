"""What the labels so far say about any group of predictions.

    evidence = Evidence(LabelFlow(counts, now, watermark), {})  # learned once for the monitor
    weighed = evidence.weigh(rows)                            # of any table with the cell dimensions
    cells = evidence.sum(weighed, group, size)                # one confusion matrix for each group
    metrics.results(cells, monitor, subjects)                 # a Result for each
    metrics.bound(cells, "recall", 0.999, monitor)            # any quantile of any metric

A *population* is a set of predictions with all its rows present, labelled or not: a model, a segment
value, a period. Labels are scaled up to the population that they were drawn from. A *group* is what is
summed. By default each group is a population. Groups that are too fine to have labels of their own
(score bins, pair cells) name their population with `within`; their cells then add up to its cells,
and a single one's negatives may fall below zero. Groups that depend on the truth, or whose tables lack
some rows (classes), are given the `scales` of their population.

Delay and sampling follow a row's `side`, so a shadow model gets its champion's weights. Rows of shadow
models are not left out here: they do not belong in the monitor's own figures.
"""

from collections.abc import Mapping

import numpy as np

from recallwatch.estimate.bands import Bands, find_bands
from recallwatch.estimate.cells import NEGATIVES, POSITIVES, Cells
from recallwatch.estimate.cohorts import Span, ratio, sums
from recallwatch.estimate.dispersion import dispersion, drift
from recallwatch.estimate.label_flow import LabelFlow
from recallwatch.estimate.labelling import Design, Labelling, learn_labelling
from recallwatch.estimate.metrics import beta_of
from recallwatch.estimate.scaling import Scales, scale, sum_cells
from recallwatch.estimate.weights import Weighed, weigh
from recallwatch.model.arrays import Bools, Ints
from recallwatch.model.events import POSITIVE
from recallwatch.store.counts.rows import Rows, stack
from recallwatch.store.counts.tally import OUTCOMES, SCORES

_SMALL_TABLE = 20_000


class Evidence:
    """`missing_since` names the label sources that are dead or thin.

    Score `bands` that were found earlier spare reading a large table to find them again.
    """

    def __init__(
        self, labels: LabelFlow, missing_since: Mapping[str, int], bands: list[Bands] | None = None
    ) -> None:
        counts, cohorts, by_side, past = labels.counts, labels.cohorts, labels.by_side, labels.past
        self.counts, self.monitor, self.cohorts, self.now = counts, counts.monitor, cohorts, cohorts.now
        self.windows = cohorts.windows  # by name: the sliding ones, shortest first, then ALL and SETTLED
        self.rows = counts.rows(OUTCOMES)  # the smallest table that gives every model's figures
        self.sides = [learn_labelling(side, counts, rows, cohorts, past) for side, rows in enumerate(by_side)]
        self._overdue = labels.overdue(missing_since)

        if bands is None or counts.size(SCORES) < _SMALL_TABLE:
            bands = [self._bands(side, rows) for side, rows in enumerate(by_side)]
        self.bands = bands
        for labelling, of_side in zip(self.sides, bands, strict=False):
            if _may_follow_score(labelling):
                labelling.bands = of_side
        if any(labelling.bands.cuts for labelling in self.sides):
            self.rows = self._with_bands()
        self.weighed = self.weigh(self.rows)
        self.dispersion = dispersion(self.weighed, cohorts)  # how many times chance positives vary
        self.drift = drift(self.weighed, cohorts)
        if not self.monitor.analysis.beta and self.monitor.cost.uses_amount:
            # One beta for every window, model and segment, so that their figures can be compared.
            analysis = self.monitor.analysis.model_copy(update={"beta": self._beta_at_mean_amounts()})
            self.monitor = self.monitor.model_copy(update={"analysis": analysis})

    def cells_by_span(self, weighed: Weighed, spans: list[Span], group: Ints, size: int) -> Cells:
        """Populations in several windows at once. Group `g` of span `s` is `s * size + g`."""
        edges = np.unique([0, *(edge for span in spans for edge in span)])
        slices = edges[np.searchsorted(edges, weighed.rows["time"], "right") - 1]
        weighed = weighed.by(time=slices, group=group)
        span, row = np.nonzero([span.holds(weighed.rows["time"]) for span in spans])
        return self.sum(weighed.where(row), span * size + weighed.rows["group"][row], len(spans) * size)

    def weigh(self, rows: Rows) -> Weighed:
        return weigh(rows, self.cohorts, self.sides, self._overdue)

    def sum(
        self,
        weighed: Weighed,
        group: Ints,
        size: int,
        *,
        within: Ints | None = None,
        scales: Scales | None = None,
        flagged: Bools | None = None,
        positive: Bools | None = None,
    ) -> Cells:
        """The cells of `size` groups.

        `group` gives each row's, from 0. `within` gives each *group's* population, from 0. `flagged`
        and `positive` replace each row's decision and truth, as for one class against the rest;
        `positive` must be false on a row with no label. Rows may come in any order, and repeated.
        """
        if within is not None:
            within = within.astype(np.intp)
            scales = scales or scale(weighed, within[group], int(within.max(initial=0)) + 1, self.drift)
        return sum_cells(
            weighed,
            group,
            size,
            weighed.rows["flagged"] > 0 if flagged is None else flagged,
            weighed.rows["truth"] == POSITIVE if positive is None else positive,
            scales or scale(weighed, group, size, self.drift),
            within,
            self.dispersion,
        )

    def _beta_at_mean_amounts(self) -> float:
        totals = self.sum(self.weighed, self.weighed.rows["shadow"].astype(np.intp), 2).totals
        means = (
            float(ratio(totals.amount[0, truth].sum(), totals.count[0, truth].sum()))
            for truth in (POSITIVES, NEGATIVES)
        )
        return beta_of(self.monitor, *means)

    def _bands(self, side: int, outcomes: Rows) -> Bands:
        labelling, cohorts = self.sides[side], self.cohorts
        if not _may_follow_score(labelling) or outcomes["truth"].all():
            return Bands()
        rows = self.counts.rows(SCORES)
        alone = rows["sources"] & ~labelling.sample_sources > 0
        alone |= labelling.reviews_contested & (rows["contested"] > 0)
        rows = rows.where((rows["side"] == side) & (rows["shadow"] == 0) & ~alone)
        cohort = cohorts.of(rows)
        count = cohorts.recent_count(rows, cohort)
        labelled = count * (rows["sources"] > 0) * labelling.thinning[rows["truth"], cohort]
        size = int(rows["bin"].max(initial=0)) + 1
        return find_bands(
            sums(rows["bin"], labelled, size),
            sums(rows["bin"], count * labelling.completeness[cohort], size),
            rates_given=bool(rows.measure("extra_weight").any()),
        )

    def _with_bands(self) -> Rows:
        """The outcomes, told apart by band. Items with no score are in bin 0."""
        scored = self.counts.rows(SCORES)
        cuts = np.unique([0, *(cut for labelling in self.sides for cut in labelling.bands.cuts)])
        scored = scored.replace(bin=cuts[np.searchsorted(cuts, scored["bin"], "right") - 1])
        scored = scored.by(*self.rows.dimensions, "bin")
        every = stack([self.rows, scored, scored.replace(bin=np.zeros(len(scored), np.intp)).negated()])
        every = every.by(*self.rows.dimensions, "bin")
        return every.where(every.count != 0)


def _may_follow_score(labelling: Labelling) -> bool:
    return labelling.design is Design.SAMPLE and not labelling.silence_is_negative
