"""What is said of the labels themselves."""

from dataclasses import replace

import numpy as np

from recallwatch.estimate.cohorts import ratio
from recallwatch.estimate.estimator import Estimator
from recallwatch.estimate.labelling import PASSED
from recallwatch.estimate.labels.horizon import short_horizon
from recallwatch.estimate.labels.plans import label_plans
from recallwatch.estimate.matrix import FN, FP, TN, TP
from recallwatch.model.estimates import SETTLED, Estimate, Result
from recallwatch.model.label_quality import LabelPlan, LabelQuality


def label_quality(
    estimator: Estimator, results: list[Result], alarm: float, *, details: bool
) -> LabelQuality:
    """`alarm` is the level of the test that finds a drop. Without `details`, the plans are left out."""
    flaws, own = estimator.evidence.flaws, {one.window: one for one in results if one.model is None}
    recall = own[SETTLED].figures.get("recall", Estimate()).value
    withholds = any(
        own[window].figures["recall"].withheld == "labels_lost" for window in estimator.cohorts.sliding
    )
    lost = {}
    for name, source in flaws.loss.sources.items():
        overdue = flaws.loss.overdue.get(name)
        lost[name] = replace(
            source,
            matters=source.matters or (withholds and bool(source.by_cause)),
            short_horizon=short_horizon(overdue, flaws.loss.late, recall) if overdue else None,
        )
    plans = _plans(estimator, own, alarm) if details else []
    return LabelQuality(flaws.judges.found, lost, plans=plans, leaks=[*flaws.leaks])


def _plans(estimator: Estimator, own: dict[str, Result], alarm: float) -> list[LabelPlan]:
    """They start from the figures of the longest window."""
    monitor, flaws = estimator.monitor, estimator.evidence.flaws
    if monitor.task != "binary" or not monitor.window_lengths or flaws.has_holdouts:
        return []
    window = [*monitor.window_lengths][-1]
    matrix, at = estimator.windowed().matrix, ([*estimator.windows].index(window), 0)
    values = {metric: own[window].figures[metric].value for metric in ("recall", "precision")}
    missed, caught = matrix.missed.value[at], matrix.caught.value[at]
    if own[window].figures["recall"].withheld == "passed_unlabelled" and monitor.objectives.recall:
        values["recall"] = monitor.objectives.recall  # With no label on passed items, it is the only guess.
        missed = caught * (1 / monitor.objectives.recall - 1)
    items = np.array([matrix.passed[at], matrix.flags[at]])
    shares = ratio(np.array([missed, caught]), items)
    noise = np.ones(2)
    if flaws.judges:  # It is the variance that each side has, over that of as many true labels.
        labels = matrix.outcomes[at][[FN, TP]] + matrix.outcomes[at][[TN, FP]]
        sampled = shares * (1 - shares) * items
        variance = sampled + np.array([matrix.missed.variance[at], matrix.caught.variance[at]])
        noise = np.maximum(ratio(variance * labels, sampled * items), 1)
        noise[PASSED] += flaws.judges.overlooking  # Audits seldom meet such a miss, so the variance lacks it.
    return label_plans(estimator.counts, flaws.own, estimator.cohorts, values, shares, noise, alarm)
