"""Everything that is estimated about one monitor. Nothing here is judged."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from recallwatch.estimate import metrics
from recallwatch.estimate.analysis.comparisons import comparisons
from recallwatch.estimate.analysis.confusion import class_confusions
from recallwatch.estimate.analysis.thresholds import score_analyses
from recallwatch.estimate.analysis.worst import worst_segments
from recallwatch.estimate.cohorts import Span, ratio
from recallwatch.estimate.estimates import REASON_NAMES
from recallwatch.estimate.estimator import By, Estimator
from recallwatch.estimate.labelling import FLAGGED, PASSED
from recallwatch.estimate.matrix import FN, TP
from recallwatch.estimate.results import results
from recallwatch.model.analysis import Analysis, ScoreAnalysis
from recallwatch.model.estimates import ALL, Result
from recallwatch.model.results import SIDES, DelayCurve, MonitorScores, Point, WindowEvidence
from recallwatch.store.counts.timeline import PAST, WIDTHS

_POWER = 0.8
_FEWEST_POINTS, _MOST_POINTS = 8, 60  # of the chart
_POSITIVES_IN_A_POINT = 30


def monitor_scores(
    estimator: Estimator, alarm: float, *, details: bool, lent: list[ScoreAnalysis] | None = None
) -> MonitorScores:
    """With no verdicts, feeds or signals. `alarm` is the level of the test that detects a drop.

    Without `details`, the history, the analysis and the segments are left out. `lent` is the analysis of the
    scores, if that has been made elsewhere.
    """
    own = results(estimator.windowed())
    of_models = _of_models(estimator, own)
    windows = [*estimator.windows]
    of_models.sort(key=lambda one: one.model or "")
    return MonitorScores(
        estimator.cohorts.now,
        sorted(own + of_models, key=lambda one: windows.index(one.window)),
        [],
        _window_evidence(estimator, own, alarm),
        _delay_curves(estimator),
        {},
        warming_up=estimator.cohorts.warming_up and bool(estimator.windowed().outcomes[..., 4:].any()),
        history=_history(estimator) if details else [],
        analysis=_analysis(estimator, lent) if details else None,
        beta=estimator.beta,
        source_kinds=estimator.evidence.kinds,
        downsampled=estimator.evidence.downsampled,
    )


def _of_models(estimator: Estimator, own: list[Result]) -> list[Result]:
    if estimator.only_model is not None:
        return [replace(one, model=estimator.only_model) for one in own if any(one.counts)]
    return [one for one in results(estimator.windowed(By(model=True))) if any(one.counts)]


def _analysis(estimator: Estimator, lent: list[ScoreAnalysis] | None) -> Analysis:
    fields = estimator.monitor.segments
    of_fields = {field: results(estimator.windowed(By(field=field)), lazily=True) for field in fields}
    return Analysis(
        score_analyses(estimator) if lent is None else lent,
        [one for of_field in of_fields.values() for one in of_field if any(one.counts)],
        worst_segments(estimator, of_fields),
        class_confusions(estimator),
        comparisons(estimator),
        partial(_segments_of, estimator),
    )


def _segments_of(estimator: Estimator, model: str) -> list[Result]:
    spans = [*estimator.windows.values()]
    fields = (estimator.estimate(spans, By(True, field, only=model)) for field in estimator.monitor.segments)
    return [one for groups in fields for one in results(groups, lazily=True) if any(one.counts)]


def _history(estimator: Estimator) -> list[Point]:
    """Recall period by period, for a chart."""
    cohorts = estimator.cohorts
    times = cohorts.starts[cohorts.starts > PAST]
    if not len(times):
        return []
    ends = cohorts.timeline.ends(times)
    positives = estimator.windowed().items.outcomes[[*estimator.windows].index(ALL), 0, [TP, FN]].sum()
    points = np.clip(positives / _POSITIVES_IN_A_POINT, _FEWEST_POINTS, _MOST_POINTS)
    width = next((width for width in WIDTHS if width >= (ends[-1] - times[0]) / points), WIDTHS[-1])
    starts, first = np.unique(
        times // width * width, return_index=True
    )  # A wider bucket is a period of its own.
    spans = list(map(Span, starts.tolist(), np.maximum(starts + width, ends[first]).tolist()))
    groups = estimator.estimate(spans)
    plain = metrics.observed(groups.matrix)["recall"].ravel().tolist()
    return [
        Point(*span, recall, None if np.isnan(observed) else observed)
        for span, recall, observed, filled in zip(
            spans, groups["recall"].listed(), plain, groups.outcomes.sum(axis=(1, 2)), strict=True
        )
        if filled
    ]


def _window_evidence(estimator: Estimator, own: list[Result], alarm: float) -> dict[str, WindowEvidence]:
    cohorts, matrix = estimator.cohorts, estimator.windowed().items
    due = np.minimum(np.minimum(*(side.due.min(axis=0) for side in estimator.sides)), 1)
    ages = cohorts.now - cohorts.watermark + (cohorts.oldest_age + cohorts.youngest_age) / 2
    # A drop is found four times in five when it is this many 95% margins deep.
    margins = float((ndtri(1 - alarm) + ndtri(_POWER)) / ndtri(0.975))
    windows = {}
    for at, result in enumerate(own):
        drops = {
            metric: min(margins * (figure.upper - figure.lower) / 2, 1)
            for metric in ("recall", "precision", "f1")
            if (figure := result.figures[metric]).value is not None
            if figure.upper is not None and figure.lower is not None
        }
        items = cohorts.items * estimator.windows[result.window].holds(cohorts.starts)
        waits = matrix.caught.waiting[at, 0] + matrix.missed.waiting[at, 0] > 0
        known = any(result.counts) and REASON_NAMES[matrix.reason[at, 0]] not in (
            "warming_up",
            "no_labels",
            "labels_missing",
        )
        age = float(ratio((items * due) @ ages, items @ due))
        windows[result.window] = WindowEvidence(
            (float(ratio(items @ due, items.sum())) if waits else 1.0) if known else None,
            age if age > 0 and cohorts.timed else None,
            drops,
        )
    return windows


def _delay_curves(estimator: Estimator) -> list[DelayCurve]:
    """As they are for the newest predictions."""
    curves = []
    for side in (FLAGGED, PASSED):
        delay, speed = estimator.sides[side].delay, estimator.sides[side].speed.mean[-1:].sum()
        if delay is None or delay.arrived[1] >= 1:
            continue
        arrived = np.interp(delay.edges * np.exp(speed), delay.edges, delay.arrived)
        if min(arrived[-2:]) > 0:
            first = max(int(np.argmax(arrived > 0.001)) - 1, 0)
            delays = delay.edges[first:].astype(np.int64).tolist()
            curves.append(DelayCurve(SIDES[side], delays, (arrived[first:] / arrived[-1]).tolist()))
    return curves
