"""Figures and verdicts for each value of each segment field."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from recallwatch.estimate import metrics
from recallwatch.estimate.analysis.class_cells import class_cells
from recallwatch.estimate.analysis.class_figures import RATIOS, ClassFigures
from recallwatch.estimate.analysis.populations import Populations, split, weigh_by
from recallwatch.estimate.analysis.stand_ins import Reading
from recallwatch.estimate.analysis.worst import shortfall, significant_from
from recallwatch.estimate.cells import concatenate
from recallwatch.estimate.evidence import Evidence
from recallwatch.model.analysis import WorstSegment
from recallwatch.model.estimates import Result

_JUDGED = (*RATIOS, "cost_per_prediction")
_MOST_OF_THE_WORST = 20  # in a window


class SegmentField(NamedTuple):
    """The monitor's own figures, by window and then by value."""

    values: int
    results: list[Result]
    readings: dict[str, list[Reading]]


class SegmentScores:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self.results: list[Result] = []
        self.fields = [
            self._score(field)
            for field in evidence.monitor.segments
            if evidence.counts.pieces(evidence.counts.codebook.segments[field].column)
        ]
        self.values = sum(field.values for field in self.fields)

    def worst(self) -> list[WorstSegment]:
        monitor = self._evidence.monitor
        ranked = ("recall",) if monitor.flags_everything else ("recall", "precision")
        gaps = [
            (
                field,
                metric,
                *shortfall(concatenate([one.cells for one in field.readings[metric]]), metric, field.values),
            )
            for field in self.fields
            for metric in ranked
        ]
        found = []
        for at, window in enumerate(self._evidence.windows):
            candidates = [
                (
                    float(gap[at, value]),
                    metric,
                    field.results[at * field.values + value],
                    float(rest[at, value]),
                )
                for field, metric, gap, rest in gaps
                for value in np.argsort(-gap[at])[:_MOST_OF_THE_WORST].tolist()
                if not np.isnan(gap[at, value])
            ]
            candidates.sort(key=lambda candidate: -candidate[0])
            found += [
                WorstSegment(
                    window,
                    result.segment,
                    metric,
                    result.figures[metric],
                    rest,
                    gap > significant_from(self.values * len(ranked)),
                )
                for gap, metric, result, rest in candidates[:_MOST_OF_THE_WORST]
                if result.segment
            ]
        return found

    def _score(self, field: str) -> SegmentField:
        own: list[Result] = []
        readings: dict[str, list[Reading]] = {name: [] for name in _JUDGED}
        for populations, results, of_batch in self._batches(field):
            self.results += populations.with_only_model([result for result in results if any(result.counts)])
            own += results[: populations.own]
            for name in _JUDGED:
                readings[name].append(of_batch[name].first(populations.own))
        return SegmentField(len(own) // len(self._evidence.windows), own, readings)

    def _batches(self, field: str) -> Iterator[tuple[Populations, list[Result], dict[str, Reading]]]:
        evidence, monitor, windows = self._evidence, self._evidence.monitor, self._evidence.windows
        if monitor.task != "binary":
            for figures in map(ClassFigures, class_cells(evidence, windows, field)):
                yield figures.populations, figures.results, figures.readings
            return
        pieces = evidence.counts.pieces(evidence.counts.codebook.segments[field].column)
        weighed = weigh_by(evidence, pieces, [*windows.values()], "model", "shadow", "value")
        for populations in split(evidence, weighed, windows, field=field):
            cells = populations.cells(evidence)
            readings = {name: Reading(cells, name, monitor) for name in _JUDGED}
            yield populations, metrics.results(cells, monitor, populations.subjects), readings
