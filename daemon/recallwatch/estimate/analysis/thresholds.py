"""The analysis of the scores, for each window and model."""

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.estimate.analysis import curves
from recallwatch.estimate.analysis.calibration import (
    CALIBRATION,
    SCORE_MEASURES,
    ScoreSums,
    are_chances,
    calibration,
)
from recallwatch.estimate.analysis.curves import Histogram
from recallwatch.estimate.analysis.populations import Populations, distinct, keep, split, stretches, weigh_by
from recallwatch.estimate.cells import NEGATIVES, POSITIVES
from recallwatch.estimate.cohorts import sums
from recallwatch.estimate.evidence import Evidence
from recallwatch.estimate.formulas import total_cost
from recallwatch.estimate.metrics import Subject
from recallwatch.model.analysis import ScoreAnalysis
from recallwatch.model.estimates import Estimate
from recallwatch.model.events import POSITIVE
from recallwatch.store.counts.tally import SCORES

_AREAS = ("roc_auc", "average_precision")


def score_analyses(evidence: Evidence) -> list[ScoreAnalysis]:
    """They cover the predictions that have a score."""
    pieces, windows = evidence.counts.pieces(SCORES), evidence.windows
    if not pieces or evidence.monitor.task != "binary":
        return []
    weighed = weigh_by(evidence, pieces, [*windows.values()], "model", "shadow", "bin", carry=SCORE_MEASURES)
    return [
        found
        for populations in split(evidence, weighed, windows, "bin")
        for found in populations.with_only_model(_of_populations(evidence, populations))
    ]


def _of_populations(evidence: Evidence, populations: Populations) -> list[ScoreAnalysis]:
    weighed, monitor = populations.weighed, evidence.monitor
    rows = weighed.rows
    if not len(rows):
        return []
    whole = keep(weighed, "population")
    reasons = evidence.sum(whole, whole.rows["population"].astype(np.intp), len(populations)).reasons
    bins, group = distinct(population=rows["population"], bin=rows["bin"])
    totals = evidence.sum(weighed, group, len(bins), within=bins["population"]).totals
    columns = [
        measure[:, truth].sum(axis=1)
        for measure in (totals.count, totals.amount)
        for truth in (POSITIVES, NEGATIVES)
    ]
    cost_as_decided = total_cost(totals.count, totals.amount, monitor.cost)
    by_truth = 2 * group + (rows["truth"] != POSITIVE)
    seen = [
        sums(by_truth, rows.measure(name), 2 * len(bins)).reshape(-1, 2)
        for name in ("count", *SCORE_MEASURES)
    ]
    return [
        _withheld(subject, reason, round(seen[0][at].sum()))
        if reason
        else _analysis(
            subject,
            Histogram(bins["bin"][at], *(column[at] for column in columns)),
            ScoreSums(*(column[at] for column in seen)),
            float(cost_as_decided[at].sum()),
            monitor,
        )
        for subject, reason, at in zip(
            populations.subjects, reasons, stretches(bins["population"], len(populations)), strict=True
        )
        if at.stop > at.start
    ]


def _withheld(subject: Subject, reason: str, scored: int) -> ScoreAnalysis:
    figures = dict.fromkeys((*_AREAS, *CALIBRATION), Estimate(withheld=reason))
    return ScoreAnalysis(subject.window, subject.model, figures, reason, scored=scored)


def _analysis(
    subject: Subject, histogram: Histogram, seen: ScoreSums, cost_as_decided: float, monitor: Monitor
) -> ScoreAnalysis:
    curve = curves.curve_of(histogram, monitor.cost)
    figures = dict.fromkeys(_AREAS, Estimate(withheld="no_positives"))
    if curve.tp[0] > 0:
        figures["average_precision"] = Estimate(curves.average_precision(curve))
        figures["roc_auc"] = (
            Estimate(curves.roc_auc(curve)) if curve.fp[0] > 0 else Estimate(withheld="no_negatives")
        )
    figures |= dict.fromkeys(CALIBRATION, Estimate(withheld="not_probabilities"))
    errors, reliability = calibration(histogram, seen) if are_chances(histogram, seen) else ({}, [])
    figures |= {name: Estimate(error) for name, error in errors.items()}

    precision, budget = monitor.analysis.target_precision, monitor.analysis.review_budget
    if precision is None:
        precision = monitor.objectives.precision
    cheapest = curves.cheapest(curve)
    return ScoreAnalysis(
        subject.window,
        subject.model,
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
