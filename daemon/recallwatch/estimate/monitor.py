"""Everything that is said about one monitor, from its count tables."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from recallwatch.estimate.alert_state import AlertState
from recallwatch.estimate.analysis.analyse import analyse
from recallwatch.estimate.analysis.classes import ClassScores, micro_history, summed_cells
from recallwatch.estimate.cells import Cells, concatenate
from recallwatch.estimate.cohorts import Span
from recallwatch.estimate.evidence import Evidence
from recallwatch.estimate.history import history
from recallwatch.estimate.labelling import FLAGGED, PASSED, SIDES
from recallwatch.estimate.metrics import BOUNDED, Subject, beta_of, figures, results
from recallwatch.estimate.periods import cells_by_period, periods_of, widened
from recallwatch.estimate.signals.expected import expected
from recallwatch.estimate.signals.traffic import signals
from recallwatch.estimate.verdicts import ALARM, Claim, judge
from recallwatch.estimate.weights import Weighed
from recallwatch.model.arrays import Ints
from recallwatch.model.estimates import ALL, Estimate, Result
from recallwatch.model.results import DelayCurve, MonitorScores, Verdict, WindowEvidence
from recallwatch.store.counts.counts import Counts

_WATCHED = ("recall", "precision")  # against their earlier level, where no objective is set
_TOLERATED_DROP = 0.05  # of that level
_WIDEST_BASELINE = 0.2
_POWER = 0.8


def score_monitor(
    counts: Counts,
    now: int,
    watermark: int | None,
    alert_state: AlertState,
    *,
    behind: bool = False,
    details: bool = True,
) -> MonitorScores:
    """`watermark` is the time up to which all label topics are read: nothing is settled or overdue past it.

    `behind` withholds every estimate and leaves the verdicts and outages as they were. Without `details`,
    the history, the analysis and the segments' verdicts are left out.
    """
    evidence = Evidence(counts, now, watermark, AlertState() if behind else alert_state, quick=not details)
    classes = None if counts.monitor.task == "binary" else ClassScores(evidence)
    own, found, by_traffic = (classes.own, classes.results(), None) if classes else _results(evidence)
    sources = evidence.sources
    if behind:
        found, by_traffic = [_withheld(result, "behind") for result in found], None
        sources = {
            name: replace(health, missing=name in alert_state.outages, flow=None)
            for name, health in sources.items()
        }
        verdicts = alert_state.verdicts or [
            Verdict(claim.metric, claim.limit, claim.kind, False, False) for claim in _objectives(evidence)
        ]
    else:
        verdicts = alert_state.verdicts = _verdicts(evidence, own, classes)
    analysis, of_segments = None, alert_state.segment_breaches if details else []
    details &= not behind
    if details:
        analysis, of_segments = analyse(evidence, classes)
        alert_state.segment_breaches = [verdict for verdict in of_segments if verdict.breached]
    points = history(evidence) if details else []
    label_free = None if behind else signals(counts, now, watermark, alert_state)
    if label_free and details:
        label_free = replace(label_free, expected=expected(counts, now, watermark))
    return MonitorScores(
        now,
        widened(found, by_traffic, evidence.monitor) if by_traffic else found,
        verdicts + of_segments,
        _window_evidence(evidence, own, [result for result in found if result.model is None]),
        _delay_curves(evidence),
        sources,
        warming_up=evidence.cohorts.warming_up and bool(evidence.weighed.rows["silence"].any()),
        signals=label_free,
        history=micro_history(evidence, points) if classes else points,
        analysis=analysis,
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


def _objectives(evidence: Evidence) -> list[Claim]:
    return [
        Claim(metric, limit)
        for metric, limit in evidence.monitor.objectives.limits.items()
        if metric in BOUNDED
    ]


def _baselines(evidence: Evidence, earlier: Cells) -> list[Claim]:
    claims = []
    for metric, [level] in figures(earlier, evidence.monitor, _WATCHED).items():
        claim = Claim(metric, 0, "baseline")
        limit = evidence.alert_state.breaches.get(claim.key)
        if (
            limit is None
            and level.value
            and level.lower
            and level.value - level.lower <= _WIDEST_BASELINE / 2
        ):
            limit = min(level.lower, level.value * (1 - _TOLERATED_DROP))
        if limit is not None:
            claims.append(claim._replace(limit=limit))
    return claims


def _verdicts(evidence: Evidence, own: Cells, classes: ClassScores | None) -> list[Verdict]:
    if classes and (evidence.monitor.objectives.limits or evidence.monitor.objectives.need_classes):
        return classes.verdicts()
    windows, claims = [*evidence.cohorts.sliding, ALL], _objectives(evidence)
    if claims:
        for metric in _WATCHED:
            evidence.alert_state.breaches.pop(Claim(metric, 0, "baseline").key, None)
    elif evidence.cohorts.sliding:
        earlier = summed_cells(evidence, [_earlier(evidence)]) if classes else own.take(slice(-1, None))
        windows, claims = windows[:-1], _baselines(evidence, earlier)
    cells = own.take(slice(len(windows)))
    return [
        verdict
        for claim in claims
        for verdict in judge(cells, windows, [claim], evidence.monitor, evidence.alert_state)
    ]


def _window_evidence(evidence: Evidence, own: Cells, found: list[Result]) -> dict[str, WindowEvidence]:
    unknowable = [reason in ("warming_up", "no_labels", "labels_missing") for reason in own.reasons]
    # A drop is found four times in five when it is this many 95% margins deep.
    margins = float((ndtri(1 - ALARM) + ndtri(_POWER)) / ndtri(0.975))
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


def _withheld(result: Result, reason: str) -> Result:
    classes = {name: _withheld(each, reason) for name, each in result.classes.items()}
    return replace(result, figures=dict.fromkeys(result.figures, Estimate(withheld=reason)), classes=classes)
