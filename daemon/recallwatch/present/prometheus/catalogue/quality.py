"""Counts and estimates: for the monitor, and fewer for each model, segment and class."""

from collections.abc import Iterable
from typing import TypeVar

from recallwatch.model.analysis import Analysis, ScoreAnalysis
from recallwatch.model.estimates import Estimate, Outcomes, Result
from recallwatch.present.prometheus.catalogue.figures import AVERAGES, BASIC, COUNT_FIGURES, FIGURES, HEADLINE
from recallwatch.present.prometheus.catalogue.metric import Metric, Samples, Scope, Source
from recallwatch.present.snapshot import MonitorSnapshot

Scored = TypeVar("Scored", Result, ScoreAnalysis)

ABSENT = Estimate()
_OUTCOME_LABELS = [(outcome,) for outcome in Outcomes._fields]


def estimate(scope: Scope[Source, Scored], key: str) -> Metric[Source]:
    kind = FIGURES[key]
    help = f"Best estimate of {kind.title}: {kind.formula}."
    return scope.figure(key, key, help, lambda item: item.figures.get(key, ABSENT).value)


def _bound(scope: Scope[Source, Result], key: str, end: str) -> Metric[Source]:
    help = f"The {end} end of the 95% interval of {FIGURES[key].title}."
    return scope.figure(
        key, f"{key}_{end}", help, lambda result: getattr(result.figures.get(key, ABSENT), end)
    )


def _observed(scope: Scope[Source, Result], key: str) -> Metric[Source]:
    help = f"Plain {FIGURES[key].title} on the labels so far, not corrected for those still to come."
    return scope.figure(key, f"observed_{key}", help, lambda result: result.observed.get(key))


def _family(
    scope: Scope[Source, Result], keys: Iterable[str], intervals: Iterable[str]
) -> list[Metric[Source]]:
    return [
        scope.split(
            "outcomes",
            "Predictions by observed outcome: tp, fp, fn, tn, pending or unknown.",
            ("outcome",),
            lambda result: zip(_OUTCOME_LABELS, result.counts, strict=True),
        ),
        *(estimate(scope, key) for key in keys),
        *(_bound(scope, key, end) for key in intervals for end in ("lower", "upper")),
    ]


def _withheld(result: Result) -> Samples:
    for key in (*HEADLINE, "accuracy", *AVERAGES):
        figure = result.figures.get(key, ABSENT)
        if figure.value is None and figure.withheld:
            yield (key, figure.withheld), 1


def _unit_costs(monitor: MonitorSnapshot) -> Samples:
    for outcome in ("tp", "fp", "fn", "tn"):
        unit = getattr(monitor.settings.cost, outcome)
        yield (outcome, "item"), unit.fixed
        yield (outcome, "amount"), unit.amount or None


def _roles(monitor: MonitorSnapshot) -> Samples:
    shadows = {result.model: result.shadow for result in monitor.scores.results if result.model is not None}
    return (((model, "shadow" if shadow else "deciding"), 1) for model, shadow in shadows.items())


_MONITOR: Scope[MonitorSnapshot, Result] = Scope(
    "",
    ("window",),
    lambda monitor: (((result.window,), result) for result in monitor.scores.results if result.model is None),
)
_MODEL: Scope[MonitorSnapshot, Result] = Scope(
    "model_",
    ("window", "model"),
    lambda monitor: (
        ((result.window, result.model), result)
        for result in monitor.scores.results
        if result.model is not None
    ),
    " For one model.",
)
_CLASS: Scope[MonitorSnapshot, Result] = Scope(
    "class_",
    ("window", "class"),
    lambda monitor: (
        ((*window, name), of_class)
        for window, result in _MONITOR.items(monitor)
        for name, of_class in result.classes.items()
    ),
    " For one class against the rest.",
)
_SEGMENT: Scope[Analysis, Result] = Scope(
    "segment_",
    ("window", "segment", "value"),
    lambda analysis: (
        ((result.window, *result.segment), result) for result in analysis.segments if result.segment
    ),
    " For one value of a segment field.",
)

MONITOR_METRICS = [
    *_family(_MONITOR, COUNT_FIGURES, HEADLINE),
    *(_observed(_MONITOR, key) for key in HEADLINE),
    _MONITOR.split(
        "withheld", "1 for each headline figure that is left out, with why.", ("metric", "reason"), _withheld
    ),
    Metric(
        "unit_cost",
        "The configured cost of an outcome, per item or per unit of its amount.",
        ("outcome", "per"),
        _unit_costs,
        priced=True,
    ),
]
MODEL_METRICS: list[Metric[MonitorSnapshot]] = [
    Metric("model_info", "1 for each model, whose role is deciding or shadow.", ("model", "role"), _roles),
    *_family(_MODEL, (*HEADLINE, "accuracy", "cost_per_prediction", "macro_f1", "micro_f1"), BASIC),
    _observed(_MODEL, "recall"),
]
CLASS_METRICS = _family(_CLASS, BASIC, ["recall"])
SEGMENT_METRICS = _family(_SEGMENT, HEADLINE, ["recall"])
