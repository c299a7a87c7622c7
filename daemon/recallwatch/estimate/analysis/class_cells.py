"""Confusion matrices for a task with several classes: each class against the rest, and their sum."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from recallwatch.estimate.analysis.class_delays import by_speed
from recallwatch.estimate.analysis.class_rates import evened
from recallwatch.estimate.analysis.populations import Populations, distinct, joined, keep, split, weigh_by
from recallwatch.estimate.cells import DOUBTS, FP, PENDING, TN, TP, UNKNOWN, Cells, CellTotals
from recallwatch.estimate.cohorts import Span, sums
from recallwatch.estimate.evidence import Evidence
from recallwatch.estimate.scaling import scale
from recallwatch.estimate.weights import Weighed
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.model.events import POSITIVE
from recallwatch.store.counts.rows import Rows, stack
from recallwatch.store.counts.tally import CLASSES, OUTCOMES
from recallwatch.store.join.vocabulary import ABSENT

_KEPT = ("class", "true_class", "unlike", "is_tag")


class ClassCells:
    """For a batch of populations. The negative class is no class here: it is what "passed" means."""

    def __init__(self, evidence: Evidence, populations: Populations, classes: int) -> None:
        self.evidence, self.populations = evidence, populations
        self.multiclass = evidence.monitor.task == "multiclass"
        weighed, size = populations.weighed, len(populations)
        if self.multiclass:
            self.item_rows = weighed = evened(weighed)
        else:
            self.item_rows = weighed.where(np.flatnonzero(weighed.rows["is_tag"] == 0))
        whole = keep(self.item_rows, "population")
        self._scales = scale(whole, _population(whole), size, evidence.drift)
        self.items = evidence.sum(whole, _population(whole), size)  # any class against none

        # A row counts for the class that was predicted, and once more if another one was missed.
        rows, negative = weighed.rows, negative_code(evidence)
        said, true = rows["class"], rows["true_class"]
        flags = np.flatnonzero((said != ABSENT) & (said != negative))
        misses = np.flatnonzero((true != ABSENT) & (true != negative) & ~is_right(rows))
        entries = weighed.where(np.r_[flags, misses])
        flagged = np.arange(len(entries.rows)) < len(flags)
        positive = ~flagged | is_right(entries.rows)
        groups, group = distinct(population=_population(entries), code=np.r_[said[flags], true[misses]])
        self.population, self.code = groups["population"].astype(np.intp), groups["code"]

        every = np.arange(size)
        each = self.sum(entries, group, self.population, flagged, positive)
        self.each = _with_the_rest(each, self.items.take(self.population), 1, 1)
        summed = self.sum(entries, _population(entries), every, flagged, positive)
        self.summed = _with_the_rest(summed, self.items, classes, 1 if self.multiclass else classes)

    def sum(self, weighed: Weighed, group: Ints, within: Ints, flagged: Bools, positive: Bools) -> Cells:
        return self.evidence.sum(
            weighed,
            group,
            len(within),
            within=within,
            scales=self._scales,
            flagged=flagged,
            positive=positive,
        )

    def by_population(self, values: Floats) -> Floats:
        """Sums over the classes."""
        return sums(self.population, values, len(self.populations))

    def right_and_wrong(self) -> Cells:
        """For multiclass: items, of which a flagged one is a TP only if its class is right."""
        rows = self.item_rows.rows
        flagged = rows["flagged"] > 0
        positive = np.where(flagged, is_right(rows), rows["truth"] == POSITIVE)
        return self.evidence.sum(
            self.item_rows, _population(self.item_rows), len(self.populations), positive=positive
        )

    def exactly_tagged(self) -> Cells:
        """For multilabel: TP is the items that have tags, all of them right and none missing."""
        weighed = self.populations.weighed
        rows = weighed.rows
        exact = weighed.where(
            np.flatnonzero((rows["is_tag"] > 0) & (rows["class"] + rows["true_class"] == ABSENT))
        )
        always = np.ones(len(exact.rows), bool)
        return self.sum(exact, _population(exact), np.arange(len(self.populations)), always, always)


def class_cells(
    evidence: Evidence, windows: Mapping[str, Span], field: str | None = None
) -> Iterator[ClassCells]:
    counts = evidence.counts
    rows = counts.rows(CLASSES) if field is None else counts.segment_rows(field, classes=True)
    parts = by_speed(evidence, rows)
    if evidence.monitor.task == "multilabel":
        items = counts.rows(OUTCOMES) if field is None else counts.segment_rows(field)
        parts = iter([(evidence, stack([items, rows.replace(is_tag=np.ones(len(rows), np.int16))]))])
    spans = [*windows.values()]
    weighed = joined(
        [weigh_by(own, [part], spans, "model", "shadow", "value", *_KEPT) for own, part in parts]
    )
    classes = max(len(class_codes(evidence)), 1)
    for populations in split(evidence, weighed, windows, *_KEPT, field=field):
        yield ClassCells(evidence, populations, classes)


def class_codes(evidence: Evidence) -> list[int]:
    """Every class that was ever counted or is named in the settings, but for the negative one."""
    rows, names = evidence.counts.rows(CLASSES), evidence.counts.codebook.classes
    codes = {names.code(name) for name in evidence.monitor.classes or ()}
    for side in ("class", "true_class"):
        codes.update(np.flatnonzero(np.bincount(rows[side])).tolist())
    return sorted(codes - {ABSENT, negative_code(evidence)}, key=names.name)


def negative_code(evidence: Evidence) -> int:
    name = evidence.monitor.negative_class
    return ABSENT if name is None else evidence.counts.codebook.classes.code(name)


def is_right(rows: Rows) -> Bools:
    right: Bools = (rows["class"] == rows["true_class"]) & (rows["unlike"] == 0)
    return right


def observed_matrix(cells: ClassCells) -> Rows:
    """By population, true and predicted class. Silence that counts as negative has the true class ABSENT."""
    rows = cells.item_rows.rows
    rows = rows.where(rows["silence"] == 0)
    true = np.where(rows["truth"] == POSITIVE, rows["true_class"], ABSENT)
    return rows.replace(true_class=true).by("population", "true_class", "class")


def _population(weighed: Weighed) -> Ints:
    return weighed.rows["population"].astype(np.intp)


def _with_the_rest(cells: Cells, items: Cells, classes: int, misses_an_item: int) -> Cells:
    """Adds the items that have no row for a class, being neither predicted nor known to be of it."""
    size = items.outcomes.sum(axis=1) * classes
    outcomes = cells.outcomes.copy()
    outcomes[:, [PENDING, UNKNOWN]] = items.outcomes[:, [PENDING, UNKNOWN]] * classes
    outcomes[:, TN] += size - outcomes.sum(axis=1)
    amounts = cells.outcome_amounts.copy()
    amounts[:, TN] = items.outcome_amounts[:, :4].sum(axis=1) * classes - amounts[:, :TN].sum(axis=1)

    def completed(estimate: CellTotals) -> CellTotals:
        count, amount, variance = estimate.count.copy(), estimate.amount.copy(), estimate.variance.copy()
        count[:, TN] = variance[:, TN] = np.maximum(size - count[:, :TN].sum(axis=1), 0)
        amount[:, TN] = items.outcome_amounts.sum(axis=1) * classes - amount[:, :TN].sum(axis=1)
        slack = estimate.slack * [1, misses_an_item]
        return replace(estimate, count=count, amount=amount, variance=variance, slack=slack)

    doubt = cells.doubt.copy()
    flags, labelled_flags = (each.count[:, [TP, FP]].sum(axis=1) for each in (cells.known, cells.totals))
    unseen = (flags > 0) & (labelled_flags <= 0)
    doubt[:, 0] = np.maximum(doubt[:, 0], unseen * DOUBTS.index("flagged_unlabelled"))
    unlabelled = items.doubt.max(axis=1) == DOUBTS.index("no_labels")
    doubt[unlabelled] = DOUBTS.index("no_labels")
    known, totals, aligned = map(completed, (cells.known, cells.totals, cells.aligned))
    return Cells(outcomes, amounts, known, totals, aligned, doubt, items.completeness, items.age)
