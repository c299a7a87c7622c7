"""What alerts are made of: limits, verdicts, the evidence behind them, and incidents."""

from collections.abc import Callable, Iterator

from recallwatch.model.incidents import Incident
from recallwatch.model.results import Verdict
from recallwatch.present.prometheus.catalogue.metric import Metric, Scope, seconds
from recallwatch.present.snapshot import MonitorSnapshot
from recallwatch.present.view.incidents import cause_name
from recallwatch.present.view.verdicts import FigureIndex, VerdictView

Verdicts = Scope[MonitorSnapshot, Verdict]
_MOST_CAUSES = 3


def _scope(
    prefix: str,
    labels: tuple[str, ...],
    has: Callable[[Verdict], bool],
    values: Callable[[Verdict], tuple[str, ...]] = lambda _: (),
    subject: str = "",
) -> Verdicts:
    return Scope(
        prefix,
        ("objective", *labels),
        lambda monitor: (((one.objective, *values(one)), one) for one in monitor.scores.verdicts if has(one)),
        subject,
    )


def _evidence(
    scope: Verdicts, shown: Callable[[Verdict], bool], remark: str = ""
) -> list[Metric[MonitorSnapshot]]:
    """The figures of an alert's text. They come from the view model, and so are those of the page."""

    def views(monitor: MonitorSnapshot) -> Iterator[tuple[tuple[str, ...], VerdictView]]:
        index = FigureIndex(monitor)
        for labels, one in scope.items(monitor):
            if shown(one):
                yield (*labels, one.window or ""), VerdictView(one, index, one.window)

    of = Scope(f"{scope.prefix}verdict_", (*scope.labels, "window"), views, scope.subject + remark)
    return [
        of.metric("limit", "The limit that applies.", lambda one: one.verdict.limit),
        of.metric(
            "estimate", "The figure in the window with the strongest evidence.", lambda one: one.figure.value
        ),
        of.metric(
            "lower",
            "The lower end of the 95% interval of the verdict's figure.",
            lambda one: one.figure.lower,
        ),
        of.metric(
            "upper",
            "The upper end of the 95% interval of the verdict's figure.",
            lambda one: one.figure.upper,
        ),
        of.metric(
            "bound", "The most favourable value that the evidence allows.", lambda one: one.verdict.bound
        ),
        of.metric("labels", "The number of labels behind the verdict.", lambda one: one.verdict.evidence),
    ]


def _breached(parts: Verdicts) -> Metric[MonitorSnapshot]:
    return parts.metric("objective_breached", _BREACHED, lambda one: one.breached)


def _of_parts(parts: Verdicts) -> list[Metric[MonitorSnapshot]]:
    return _evidence(parts, lambda one: one.breached and one.window is not None, " Only while breached.")


def _model(verdict: Verdict) -> tuple[str, ...]:
    return (verdict.model or "",)


_BREACHED = "1 while the evidence shows that the objective is missed, else 0."
_OBJECTIVE = _scope("objective", (), lambda one: one.is_of_whole and one.kind == "objective")
_BASELINE = _scope("baseline", (), lambda one: one.is_of_whole and one.kind == "baseline")
_WHOLE = _scope("", ("kind",), lambda one: one.is_of_whole, lambda one: (one.kind,))
_SEGMENTS = _scope(
    "segment_",
    ("segment", "value"),
    lambda one: one.segment is not None,
    lambda one: one.segment or (),
    " For one value of a segment field.",
)
_CLASSES = _scope(
    "class_",
    ("class",),
    lambda one: one.class_name is not None,
    lambda one: (one.class_name or "",),
    " For one class.",
)
_MODELS = _scope("model_", ("model",), lambda one: one.model is not None, _model, " For one model version.")
_LIVE = _scope(
    "model_",
    ("model",),
    lambda one: one.model is not None and not one.retired,
    _model,
    " For a version in the traffic.",
)
_RETIRED = _scope(
    "retired_model_", ("model",), lambda one: one.retired, _model, " For a version that has left the traffic."
)
_INCIDENTS: Scope[MonitorSnapshot, Incident] = Scope(
    "incident_",
    ("objective",),
    lambda monitor: (((one.objective,), one) for one in monitor.scores.incidents if one.state != "ended"),
    " Only while the incident is open.",
)

VERDICT_METRICS = [
    _OBJECTIVE.metric("", "The configured limit.", lambda one: one.limit),
    _OBJECTIVE.metric("_breached", _BREACHED, lambda one: one.breached),
    _OBJECTIVE.metric(
        "_suspected",
        "1 while there are early signs of a drop, but a harmless cause is not ruled out, else 0.",
        lambda one: one.suspected,
    ),
    _OBJECTIVE.metric(
        "_recovering",
        "1 while the cause of a breach seems gone, and labels have yet to confirm it, else 0.",
        lambda one: one.recovering,
    ),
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
    *_evidence(_WHOLE, lambda one: one.window is not None),
    _WHOLE.metric(
        "verdict_since_timestamp_seconds",
        "The time from which predictions are judged. Only where earlier ones are left out, as after a fix.",
        lambda one: seconds(one.since),
    ),
    _INCIDENTS.metric(
        "onset_timestamp_seconds",
        "The estimated time of the first bad predictions.",
        lambda one: seconds(one.onset),
    ),
    _INCIDENTS.split(
        "cause_ratio",
        "The share of the change that each likely cause explains. Rank 1 is the likeliest.",
        ("rank", "cause"),
        lambda one: (
            ((str(rank), cause_name(cause)), cause.share)
            for rank, cause in enumerate(one.causes[:_MOST_CAUSES], 1)
        ),
    ),
    _INCIDENTS.metric("extra_misses", "The estimated misses beyond the usual.", lambda one: one.extra_misses),
    _INCIDENTS.metric(
        "extra_cost", "The estimated cost beyond the usual.", lambda one: one.extra_cost, priced=True
    ),
    _breached(_LIVE),
    _breached(_RETIRED),
    *_of_parts(_MODELS),
    _breached(_SEGMENTS),
    *_of_parts(_SEGMENTS),
    _breached(_CLASSES),
    *_of_parts(_CLASSES),
]
