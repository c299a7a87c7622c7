"""Everything that is estimated about one monitor. Nothing here is judged."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtri

from recallwatch.estimate.analysis.analyse import analyse
from recallwatch.estimate.analysis.classes import ClassScores, micro_history, summed_cells
from recallwatch.estimate.analysis.segments import SegmentScores
from recallwatch.estimate.cells import Cells, concatenate
from recallwatch.estimate.cohorts import Span
from recallwatch.estimate.evidence import Evidence
from recallwatch.estimate.history import history
from recallwatch.estimate.labelling import FLAGGED, PASSED, SIDES
from recallwatch.estimate.metrics import Subject, beta_of, results
from recallwatch.estimate.periods import cells_by_period, periods_of, widened
from recallwatch.estimate.weights import Weighed
from recallwatch.model.arrays import Ints
from recallwatch.model.estimates import Result
from recallwatch.model.results import DelayCurve, MonitorScores, WindowEvidence

_POWER = 0.8


class Estimates:
    """Without `details`, the history, the analysis and the segments are left out."""

    def __init__(self, evidence: Evidence, *, details: bool) -> None:
        self.evidence = evidence
        self.classes = classes = None if evidence.monitor.task == "binary" else ClassScores(evidence)
        self.own, self._results, self._by_traffic = (
            (classes.own, classes.results(), None) if classes else _results(evidence)
        )
        self.segments = SegmentScores(evidence) if details else None

    def earlier(self) -> Cells:
        """The predictions before the sliding windows."""
        if self.classes:
            return summed_cells(self.evidence, [_earlier(self.evidence)])
        return self.own.take(slice(-1, None))

    def scores(self, alarm: float) -> MonitorScores:
        """With no verdicts, feeds or signals. `alarm` is the level of the test that detects a drop."""
        evidence, classes, found = self.evidence, self.classes, self._results
        points = history(evidence) if self.segments else []
        return MonitorScores(
            evidence.now,
            widened(found, self._by_traffic, evidence.monitor) if self._by_traffic else found,
            [],
            _window_evidence(evidence, self.own, [one for one in found if one.model is None], alarm),
            _delay_curves(evidence),
            {},
            warming_up=evidence.cohorts.warming_up and bool(evidence.weighed.rows["silence"].any()),
            history=micro_history(evidence, points) if classes else points,
            analysis=analyse(evidence, classes, self.segments) if self.segments else None,
            beta=beta_of(evidence.monitor),
        )


def _results(evidence: Evidence) -> tuple[Cells, list[Result], Cells | None]:
    """Three things: the monitor's own cells, for each window and then for the time before the windows;
    the results; and, while labels are coming in, each result's cells with periods counted by their traffic.
    """
    weighed, names = evidence.weighed, evidence.counts.codebook.models
    windows, spans = list(evidence.windows), [*evidence.windows.values(), _earlier(evidence)]
    codes = np.flatnonzero(np.bincount(weighed.rows["model"]))
    model, shadow = np.searchsorted(codes, weighed.rows["model"]), weighed.rows["shadow"]
    alone = len(codes) == 1 and not shadow.any()

    def own_and_by_model(summed: Callable[[Weighed, list[Span], Ints, int], Cells]) -> list[Cells]:
        each = summed(weighed, spans, model, len(codes))
        return [each if alone else summed(weighed, spans, shadow, 2).take(slice(0, None, 2)), each]

    own, by_model = own_and_by_model(evidence.cells_by_span)
    subjects, groups = [], []
    filled = by_model.outcomes.sum(axis=1).tolist()
    models = sorted((names.name(code), place) for place, code in enumerate(codes.tolist()))
    for at, window in enumerate(windows):
        subjects.append(Subject(window))
        groups.append(at)
        for name, place in models:
            if filled[group := at * len(codes) + place]:
                subjects.append(Subject(window, name, shadow=name in evidence.monitor.shadow))
                groups.append(len(own) + group)
    found = results(concatenate([own, by_model]).take(np.array(groups)), evidence.monitor, subjects)
    if len(periods := periods_of(evidence)) == 1:
        return own, found, None
    by_traffic = concatenate(own_and_by_model(partial(cells_by_period, evidence, periods)))
    return own, found, by_traffic.take(np.array(groups))


def _earlier(evidence: Evidence) -> Span:
    """The predictions that the monitor's earlier level is taken from."""
    cohorts, longest = evidence.cohorts, max(evidence.monitor.window_lengths.values(), default=0)
    return Span(cohorts.last(3 * max(longest, cohorts.horizon)).start, cohorts.last(longest).start)


def _window_evidence(
    evidence: Evidence, own: Cells, found: list[Result], alarm: float
) -> dict[str, WindowEvidence]:
    unknowable = [reason in ("warming_up", "no_labels", "labels_missing") for reason in own.reasons]
    # A drop is found four times in five when it is this many 95% margins deep.
    margins = float((ndtri(1 - alarm) + ndtri(_POWER)) / ndtri(0.975))
    windows = {}
    for at, result in enumerate(found):
        drops = {
            metric: min(margins * (figure.upper - figure.lower) / 2, 1)
            for metric in ("recall", "precision", "f1")
            if (figure := result.figures.get(metric)) and figure.value is not None
            if figure.upper is not None and figure.lower is not None
        }
        filled = any(result.counts)
        windows[result.window] = WindowEvidence(
            float(own.completeness[at]) if filled and not unknowable[at] else None,
            float(own.age[at]) if own.age[at] > 0 and evidence.cohorts.timed else None,
            drops,
        )
    return windows


def _delay_curves(evidence: Evidence) -> list[DelayCurve]:
    curves = []
    for side in (FLAGGED, PASSED):
        delay = evidence.sides[side].delay
        if delay is not None and delay.arrived[1] < 1:
            first = max(int(np.argmax(delay.arrived > 0.001)) - 1, 0)
            delays, arrived = delay.edges[first:].astype(np.int64).tolist(), delay.arrived[first:].tolist()
            curves.append(DelayCurve(SIDES[side], delays, arrived))
    return curves
