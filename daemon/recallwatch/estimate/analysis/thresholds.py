"""The analysis of the scores, for each window and model."""

from dataclasses import replace

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.estimate.analysis import curves
from recallwatch.estimate.analysis.calibration import (
    CALIBRATION,
    SCORE_MEASURES,
    ScoreSums,
    calibration,
)
from recallwatch.estimate.analysis.curves import Histogram
from recallwatch.estimate.analysis.score_rows import ScoreRows, score_rows
from recallwatch.estimate.analysis.score_steps import Steps, score_steps
from recallwatch.estimate.cohorts import STRAY_SHARE, ratio, sums
from recallwatch.estimate.estimates import REASON_NAMES
from recallwatch.estimate.estimator import Estimator
from recallwatch.estimate.evidence import Evidence
from recallwatch.estimate.labelling import Design
from recallwatch.estimate.lots import Lots, Placed, grouped
from recallwatch.estimate.metrics import total_cost
from recallwatch.estimate.nowcast import Nowcast
from recallwatch.model.analysis import ScoreAnalysis
from recallwatch.model.arrays import Floats
from recallwatch.model.estimates import Estimate
from recallwatch.model.events import POSITIVE
from recallwatch.model.score_direction import (
    DIRECTION_REASONS,
    are_no_confidences,
    as_given,
    chance_offset,
    contradiction,
)
from recallwatch.store.counts.rows import Rows, stack
from recallwatch.store.counts.tally import SCORES
from recallwatch.store.counts.traffic import score_bands

_AREAS = ("roc_auc", "average_precision")


def score_analyses(estimator: Estimator) -> list[ScoreAnalysis]:
    """They cover the predictions that have a score."""
    counts = estimator.counts
    if estimator.monitor.task != "binary" or not len(pieces := counts.pieces(SCORES)):
        return []
    rows = score_rows(estimator.evidence, pieces)
    found = _of_predictions(estimator, rows.where("shadow", 0), None)
    if estimator.only_model is not None:
        return found + [replace(one, model=estimator.only_model) for one in found]
    for model in np.unique(rows.by_score["model"]).tolist():
        found += _of_predictions(estimator, rows.where("model", model), counts.codebook.models.name(model))
    return found


def _of_predictions(estimator: Estimator, given: ScoreRows, model: str | None) -> list[ScoreAnalysis]:
    """The positives that the headline expects are shared out over the scores, as their labels are."""
    cohort_rows, rows = given
    if not len(rows):
        return []
    monitor, spans = estimator.monitor, [*estimator.windows.values()]
    group = np.zeros(len(cohort_rows), np.intp)
    lots = Lots(estimator.evidence, cohort_rows, group, 1, spans, None, ("model",) * bool(model))
    nowcast, items = Nowcast(lots), lots.place(rows, np.zeros(len(rows), np.intp))
    series, events, positive = nowcast.positives(), nowcast.corrections.positives, rows["truth"] == POSITIVE
    count, decision = series.count(2, np.arange(2)), lots.flagged[events.lot]
    weights = series.stands_for() * nowcast.corrections.by_score / _pace(estimator.evidence, events)
    weights *= ratio(count.value, grouped(weights * events.count, decision, 2))[:, decision]

    # The positives' rows count nothing here. They are only there to be given their steps.
    steps = score_steps(stack([rows, Rows(events.rows.dimensions, {"count": np.zeros(len(events.count))})]))
    of_row, of_positive = np.split(steps.of_row, [len(rows)])
    bins, misleading = steps.bins, _why_misleading(rows, steps._replace(of_row=of_row), monitor)
    cost = monitor.cost
    priced = np.where(
        positive, bool(cost.tp.amount or cost.fn.amount), bool(cost.fp.amount or cost.tn.amount)
    )
    lacking, items_priced = (
        lots.by_span(items.block, each * priced, positive, 2)
        for each in (rows.measure("no_amount"), rows.count)
    )
    every = [lots.by_span(items.block, each, of_row, len(bins)) for each in (items.count, items.amount)]
    positives = [grouped(weights * each, of_positive, len(bins)) for each in (events.count, events.amount)]
    by_decision = lots.total(lots.items, lots.flagged[lots.items.lot], 2)
    as_decided = total_cost(
        _cells(count.value, by_decision.count), _cells(count.amount, by_decision.amount), monitor.cost
    )
    seen = [
        lots.by_span(items.block, rows.measure(name), 2 * of_row + ~positive, 2 * len(bins)).reshape(
            len(spans), -1, 2
        )
        for name in ("count", *SCORE_MEASURES)
    ]
    found = []
    for at, window in enumerate(estimator.windows):
        # A bin may hold none of the window's items, and yet have a share of the positives expected of them.
        used = np.flatnonzero(every[0][at] > 0)
        if not len(used):
            continue
        if reason := misleading or REASON_NAMES[count.reason[at].max()]:
            found.append(_withheld(window, model, reason, round(seen[0][at].sum())))
            continue
        nearest = np.minimum(np.searchsorted(used, np.arange(len(bins))), len(used) - 1)
        columns = [
            (sums(nearest, some[at], len(used)), whole[at, used])
            for some, whole in zip(positives, every, strict=True)
        ]
        by_truth = [each for some, whole in columns for each in (some, whole - some)]
        histogram = Histogram._make([bins[used], *by_truth, steps.lowest_scores[used]])
        sums_seen = ScoreSums(*(column[at, used] for column in seen))
        analysis = _analysis(window, model, histogram, sums_seen, float(as_decided[at]), monitor)
        if (lacking[at] > STRAY_SHARE * items_priced[at]).any():  # Every point of the curve has a cost.
            analysis = ScoreAnalysis(
                window, model, analysis.figures, "amounts_missing", scored=analysis.scored
            )
        found.append(analysis)
    return found


def _why_misleading(rows: Rows, steps: Steps, monitor: Monitor) -> str | None:
    """A reason to give no curve, whatever the labels are."""
    if (said := monitor.predictions.score_direction) in (None, "confidence"):
        flagged, every = (
            sums(steps.of_row, each, len(steps.bins)) for each in (rows.count * rows["flagged"], rows.count)
        )
        if said and are_no_confidences(steps.lowest_scores, flagged, every - flagged):
            return "confidence_unreadable"
        if not said and (direction := contradiction(steps.lowest_scores, flagged, every - flagged)):
            return DIRECTION_REASONS[direction]
    return "scores_too_close" if steps.are_too_coarse else None


def _cells(positives: Floats, items: Floats) -> Floats:
    """TP, FP, FN and TN, from arrays by span and then for [passed, flagged]."""
    return np.array([positives[:, 1], (items - positives)[:, 1], positives[:, 0], (items - positives)[:, 0]])


def _pace(evidence: Evidence, events: Placed) -> Floats:
    """How much more of its reports each row's range of scores has in than all scores have."""
    pace, band = np.ones(len(events.count)), score_bands(events.rows["bin"].astype(np.intp))
    for side, labelling in enumerate(evidence.sides):
        if labelling.design is Design.REPORTS:
            paces, mine = (
                evidence.paces("band")[side],
                (events.rows["side"] == side) & (events.rows["shadow"] == 0),
            )
            pace *= paces.factor[events.marks.cohort, paces.curves(band) * mine]
    return pace


def _withheld(window: str, model: str | None, reason: str, scored: int) -> ScoreAnalysis:
    figures = dict.fromkeys((*_AREAS, *CALIBRATION), Estimate(withheld=reason))
    return ScoreAnalysis(window, model, figures, reason, scored=scored)


def _analysis(
    window: str,
    model: str | None,
    histogram: Histogram,
    seen: ScoreSums,
    cost_as_decided: float,
    monitor: Monitor,
) -> ScoreAnalysis:
    curve = curves.curve_of(histogram, monitor.cost)
    direction = monitor.predictions.score_direction
    curve = replace(curve, threshold=as_given(curve.threshold, True, direction))  # as the user would set it
    figures = dict.fromkeys(_AREAS, Estimate(withheld="no_positives"))
    if curve.tp[0] > 0:
        figures["average_precision"] = Estimate(curves.average_precision(curve))
        figures["roc_auc"] = (
            Estimate(curves.roc_auc(curve)) if curve.fp[0] > 0 else Estimate(withheld="no_negatives")
        )
    figures |= dict.fromkeys(CALIBRATION, Estimate(withheld="not_probabilities"))
    errors, reliability = calibration(histogram, seen, chance_offset(direction))
    figures |= {name: Estimate(error) for name, error in errors.items()}

    precision, budget = monitor.analysis.target_precision, monitor.analysis.review_budget
    if precision is None:
        precision = monitor.objectives.precision
    cheapest = curves.cheapest(curve)
    return ScoreAnalysis(
        window,
        model,
        figures,
        curve=curve,
        cheapest=cheapest,
        saving=cost_as_decided - cheapest.cost,
        break_even=curves.break_even(histogram, monitor.cost),
        at_precision=None if precision is None else curves.at_precision(curve, precision),
        at_budget=None if budget is None else curves.at_budget(curve, budget),
        reliability=reliability,
        scored=round(seen.items.sum()),
    )
