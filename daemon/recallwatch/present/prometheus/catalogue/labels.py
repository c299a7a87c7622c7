"""The labels themselves: judges, losses and how many are needed. With them, the monitor's track record."""

from recallwatch.model.label_quality import (
    LOSS_CAUSES,
    Agreement,
    Judge,
    LabelPlan,
    LostLabels,
    ShortHorizon,
    TrackRecord,
)
from recallwatch.present.prometheus.catalogue.metric import Metric, Scope, seconds, single
from recallwatch.present.snapshot import MonitorSnapshot

_JUDGES: Scope[MonitorSnapshot, Judge] = Scope(
    "judge_", ("stream",), lambda monitor: (((one.source,), one) for one in monitor.scores.labels.judges)
)
_AGREEMENTS: Scope[MonitorSnapshot, Agreement] = Scope(
    "judge_",
    ("stream",),
    lambda monitor: ((name, one.agreement) for name, one in _JUDGES.items(monitor) if one.agreement),
)
_LOSSES: Scope[MonitorSnapshot, LostLabels] = Scope(
    "", ("stream",), lambda monitor: (((name,), one) for name, one in monitor.scores.labels.lost.items())
)
_HORIZONS: Scope[MonitorSnapshot, ShortHorizon] = Scope(
    "",
    ("stream",),
    lambda monitor: ((name, one.short_horizon) for name, one in _LOSSES.items(monitor) if one.short_horizon),
    " Only while the horizon is too short.",
)
_RECORDS: Scope[MonitorSnapshot, TrackRecord] = Scope(
    "self_check_",
    ("window", "metric"),
    lambda monitor: (((one.window, one.metric), one) for one in monitor.scores.labels.self_check.records),
)
_PLANS: Scope[MonitorSnapshot, LabelPlan] = Scope(
    "",
    ("goal", "metric"),
    lambda monitor: (((one.goal, one.metric), one) for one in monitor.scores.labels.plans),
)

LABEL_METRICS: list[Metric[MonitorSnapshot]] = [
    Metric(
        "labels_thinned_ratio",
        "The share of its due reports that a source still brings. Only while it seems to lose the rest.",
        ("stream",),
        lambda monitor: (((one.source,), one.kept) for one in monitor.scores.labels.leaks if not one.until),
    ),
    _JUDGES.split(
        "info",
        "1 for each source that gives both verdicts. It is corrected by audits, error_rates or nothing.",
        ("corrected_by",),
        lambda one: [((one.corrected_by,), 1)],
    ),
    _JUDGES.metric(
        "audits_doubted",
        "1 while the labels of a higher source do not look like a random sample of the judge's, else 0.",
        lambda one: any(doubt != "reports" for doubt in one.doubts.values()),
    ),
    _AGREEMENTS.metric("audited_labels", "The judge's labels that were audited.", lambda one: one.audited),
    _AGREEMENTS.metric(
        "agreement_ratio", "The share of the audits that agreed with the judge.", lambda one: one.agreement
    ),
    _AGREEMENTS.metric("kappa", "Cohen's kappa between the judge and its audits.", lambda one: one.kappa),
    _AGREEMENTS.metric(
        "sensitivity_ratio",
        "The share of truly positive items that the judge calls positive.",
        lambda one: one.sensitivity,
    ),
    _AGREEMENTS.metric(
        "specificity_ratio",
        "The share of truly negative items that the judge calls negative.",
        lambda one: one.specificity,
    ),
    _LOSSES.metric(
        "labels_lost",
        "1 while over five of a source's recent labels did not count, and those are over 2%, else 0.",
        lambda one: one.matters,
    ),
    _LOSSES.split(
        "recent_lost_labels",
        "Recent labels that did not count, though they may be for this monitor's predictions.",
        ("cause",),
        lambda one: (((cause,), one.by_cause.get(cause, 0)) for cause in LOSS_CAUSES),
    ),
    _LOSSES.metric(
        "horizon_too_short",
        "1 while many of a source's positives come after the horizon, else 0.",
        lambda one: one.short_horizon is not None,
    ),
    _HORIZONS.metric(
        "late_labels_ratio", "The share of positives that comes after the horizon.", lambda one: one.share
    ),
    _HORIZONS.metric(
        "recall_with_late_labels_ratio",
        "What the recall of settled predictions would be if the labels past the horizon counted.",
        lambda one: one.recall_with_late,
    ),
    _HORIZONS.metric(
        "sufficient_horizon_seconds",
        "A horizon within which about 99% of the source's positives would come.",
        lambda one: seconds(one.enough),
    ),
    _PLANS.split(
        "more_labels_needed",
        "The further labels a day with which the objective could be judged, or a drop be found in time.",
        ("side",),
        lambda plan: (
            ((side,), sum(one.more_a_day for one in plan.more if one.side == side))
            for side in ("flagged", "passed")
        ),
    ),
    _RECORDS.metric(
        "statements",
        "The number of past estimates that have been compared with their settled value.",
        lambda one: one.checks,
    ),
    _RECORDS.metric(
        "error",
        "The mean distance of past estimates from their settled value, in the figure's own unit.",
        lambda one: one.error,
    ),
    _RECORDS.metric("bias", "The mean of past estimates minus their settled value.", lambda one: one.bias),
    _RECORDS.metric(
        "coverage_ratio",
        "The share of past intervals that held the settled value.",
        lambda one: one.coverage,
    ),
    single(
        "self_check_widening",
        "The factor by which a poor record widens the intervals of figures that have not settled.",
        lambda monitor: monitor.scores.labels.self_check.widening,
    ),
]
