"""The headline of a task with several classes."""

import numpy as np

from recallwatch.estimate import formulas, metrics
from recallwatch.estimate.analysis import stand_ins
from recallwatch.estimate.analysis.class_cells import class_cells, observed_matrix
from recallwatch.estimate.analysis.class_figures import ClassFigures
from recallwatch.estimate.analysis.populations import stretches
from recallwatch.estimate.cells import Cells, concatenate
from recallwatch.estimate.cohorts import Span
from recallwatch.estimate.evidence import Evidence
from recallwatch.model.analysis import ClassMatrix
from recallwatch.model.arrays import Ints
from recallwatch.model.estimates import Result
from recallwatch.model.results import Point


class ClassScores:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._batches = [ClassFigures(cells) for cells in class_cells(evidence, evidence.windows)]

    @property
    def own(self) -> Cells:
        """The monitor's cells for each window, summed over the classes."""
        return concatenate([one.cells.summed.take(slice(one.populations.own)) for one in self._batches])

    def results(self) -> list[Result]:
        """For each window: the monitor's own, then each model's."""
        windows = [*self._evidence.windows]
        found = [
            result
            for batch in self._batches
            for result in batch.populations.with_only_model(batch.results)
            if result.model is None or any(result.counts)
        ]
        return sorted(found, key=lambda one: (windows.index(one.window), one.model is not None, one.model))

    def reading(self, name: str) -> stand_ins.Reading:
        """One of the monitor's own figures, for each window."""
        return stand_ins.chained(
            [batch.readings[name].first(batch.populations.own) for batch in self._batches]
        )

    def matrices(self) -> list[ClassMatrix]:
        monitor, names = self._evidence.monitor, self._evidence.counts.codebook.classes.names
        found = []
        for batch in self._batches if monitor.task == "multiclass" else ():
            rows, subjects = observed_matrix(batch.cells), batch.populations.subjects
            named = np.array([monitor.negative_class, *names[1:]], object)
            pairs = list(zip(named[rows["true_class"]], named[rows["class"]], strict=True))
            counts = np.rint(rows.count).astype(np.int64).tolist()
            matrices = [
                ClassMatrix(subject.window, subject.model, dict(zip(pairs[at], counts[at], strict=True)))
                for subject, at in zip(subjects, stretches(rows["population"], len(subjects)), strict=True)
                if counts[at]
            ]
            found += batch.populations.with_only_model(matrices)
        return found

    def own_classes(self) -> tuple[Cells, Ints]:
        """The monitor's cells, and their index by window and class. The first is for an absent class."""
        evidence, windows = self._evidence, [*self._evidence.windows]
        group = np.zeros((len(windows), len(evidence.counts.codebook.classes.names)), np.intp)
        parts = [evidence.sum(evidence.weighed.where(np.zeros(0, np.intp)), np.zeros(0, np.intp), 1)]
        for batch in self._batches:
            cells, first = batch.cells, windows.index(batch.populations.subjects[0].window)
            own = np.flatnonzero(cells.population < batch.populations.own)
            group[first + cells.population[own], cells.code[own]] = sum(map(len, parts)) + own
            parts.append(cells.each.take(own))
        return concatenate(parts), group


def summed_cells(evidence: Evidence, spans: list[Span]) -> Cells:
    """The monitor's, for each span."""
    batches = class_cells(evidence, {str(at): span for at, span in enumerate(spans)})
    return concatenate([cells.summed.take(slice(cells.populations.own)) for cells in batches])


def micro_history(evidence: Evidence, points: list[Point]) -> list[Point]:
    """The same periods, with the micro average of recall."""
    if not points:
        return []
    cells = summed_cells(evidence, [Span(point.start, point.end) for point in points])
    return [
        point._replace(recall=recall, observed_recall=None if np.isnan(observed) else observed)
        for point, recall, observed in zip(
            points,
            metrics.figures(cells, evidence.monitor, ("recall",))["recall"],
            formulas.recall(cells.outcomes).tolist(),
            strict=True,
        )
    ]
