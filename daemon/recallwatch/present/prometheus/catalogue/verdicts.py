"""What alerts are made of: limits, verdicts and the evidence behind them."""

from recallwatch.model.results import Verdict
from recallwatch.present.prometheus.catalogue.metric import Metric, Scope
from recallwatch.present.snapshot import MonitorSnapshot

Verdicts = Scope[MonitorSnapshot, Verdict]


def _whole(monitor: MonitorSnapshot) -> list[Verdict]:
    return [one for one in monitor.scores.verdicts if one.is_of_whole]


def _of_kind(kind: str) -> Verdicts:
    return Scope(
        kind,
        ("objective",),
        lambda monitor: (((one.objective,), one) for one in _whole(monitor) if one.kind == kind),
    )


def _evidence(scope: Verdicts) -> list[Metric[MonitorSnapshot]]:
    return [
        scope.metric(
            "estimate", "The figure in the window with the strongest evidence.", lambda one: one.estimate
        ),
        scope.metric("bound", "The most favourable value that the evidence allows.", lambda one: one.bound),
        scope.metric("labels", "The number of labels behind the verdict.", lambda one: one.evidence),
    ]


def _of_parts(parts: Verdicts) -> list[Metric[MonitorSnapshot]]:
    breached: Verdicts = Scope(
        f"{parts.prefix}verdict_",
        (*parts.labels, "window"),
        lambda monitor: (
            ((*labels, one.window or ""), one) for labels, one in parts.items(monitor) if one.breached
        ),
        f"{parts.subject} Only while breached.",
    )
    return [
        parts.metric("objective_breached", _BREACHED, lambda one: one.breached),
        breached.metric("limit", "The limit that applies.", lambda one: one.limit),
        *_evidence(breached),
    ]


_BREACHED = "1 while the evidence shows that the objective is missed, else 0."
_OBJECTIVE, _BASELINE = _of_kind("objective"), _of_kind("baseline")
_EVIDENCE: Verdicts = Scope(
    "verdict_",
    ("objective", "kind", "window"),
    lambda monitor: (((one.objective, one.kind, one.window), one) for one in _whole(monitor) if one.window),
)
_SEGMENTS: Verdicts = Scope(
    "segment_",
    ("objective", "segment", "value"),
    lambda monitor: (((one.objective, *one.segment), one) for one in monitor.scores.verdicts if one.segment),
    " For one value of a segment field.",
)
_CLASSES: Verdicts = Scope(
    "class_",
    ("objective", "class"),
    lambda monitor: (
        ((one.objective, one.class_name), one)
        for one in monitor.scores.verdicts
        if one.class_name is not None
    ),
    " For one class.",
)

VERDICT_METRICS = [
    _OBJECTIVE.metric("", "The configured limit.", lambda one: one.limit),
    _OBJECTIVE.metric("_breached", _BREACHED, lambda one: one.breached),
    _OBJECTIVE.metric(
        "_judged", "0 while no window has enough evidence to tell, else 1.", lambda one: one.judged
    ),
    _BASELINE.metric(
        "", "The limit that follows from the monitor's own earlier level.", lambda one: one.limit
    ),
    _BASELINE.metric(
        "_breached",
        "1 while the evidence shows a drop from the earlier level, else 0.",
        lambda one: one.breached,
    ),
    *_evidence(_EVIDENCE),
    *_of_parts(_SEGMENTS),
    *_of_parts(_CLASSES),
]
