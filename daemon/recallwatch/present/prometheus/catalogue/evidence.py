"""How far the labels can be trusted, and what can be told without them."""

from recallwatch.model.results import SourceHealth, WindowEvidence
from recallwatch.model.signals import Expected, Signals, TrafficSignal
from recallwatch.model.time import spell_duration
from recallwatch.present.prometheus.catalogue.metric import Metric, Samples, Scope, seconds, single
from recallwatch.present.snapshot import MonitorSnapshot

_DELAY_POINTS = 10
_NO_SIGNALS = Signals()


def _delay_curves(monitor: MonitorSnapshot) -> Samples:
    for curve in monitor.scores.delay_curves:
        step = max(-(-len(curve.delays) // _DELAY_POINTS), 1)
        points = list(zip(curve.delays, curve.arrived, strict=True))[::-step][::-1]
        yield from {(curve.side, spell_duration(delay)): share for delay, share in points}.items()


def _signals(monitor: MonitorSnapshot) -> Signals:
    return monitor.scores.signals or _NO_SIGNALS


def _traffic(scope: Scope[MonitorSnapshot, TrafficSignal]) -> list[Metric[MonitorSnapshot]]:
    return [
        scope.metric(
            "flag_rate_ratio", "The share of recent predictions that are flagged.", lambda one: one.flag_rate
        ),
        scope.metric(
            "usual_flag_rate_ratio",
            "The share of predictions that is usually flagged.",
            lambda one: one.usual_flag_rate,
        ),
        scope.split(
            "flag_rate_anomaly",
            "1 while flagging has stopped or is flooding, judged by its own past, else 0.",
            ("anomaly",),
            lambda one: (((anomaly,), one.anomaly == anomaly) for anomaly in ("stopped", "flooding")),
        ),
        scope.metric(
            "score_shift_ratio",
            "How far the recent scores' distribution is from the usual one, from 0 to 1.",
            lambda one: one.score_shift,
        ),
    ]


def _expected(scope: Scope[MonitorSnapshot, Expected]) -> list[Metric[MonitorSnapshot]]:
    help = "The {} that the scores promise, calibrated on settled predictions. Recent labels play no part."
    return [
        scope.metric("expected_precision_ratio", help.format("precision"), lambda one: one.precision),
        scope.metric("expected_recall_ratio", help.format("recall"), lambda one: one.recall),
    ]


_WINDOWS: Scope[MonitorSnapshot, WindowEvidence] = Scope(
    "", ("window",), lambda monitor: (((window,), one) for window, one in monitor.scores.evidence.items())
)
_SOURCES: Scope[MonitorSnapshot, SourceHealth] = Scope(
    "", ("stream",), lambda monitor: (((name,), one) for name, one in monitor.scores.sources.items())
)

EVIDENCE_METRICS: list[Metric[MonitorSnapshot]] = [
    single(
        "warming_up",
        "1 while the history is too short to show how late labels come, else 0.",
        lambda monitor: monitor.scores.warming_up,
    ),
    _WINDOWS.metric(
        "label_completeness_ratio",
        "The share of the window's expected labels that is in.",
        lambda one: one.completeness,
    ),
    _WINDOWS.metric(
        "evidence_age_seconds",
        "The mean age of the predictions behind the estimate.",
        lambda one: seconds(one.age),
    ),
    _WINDOWS.split(
        "detectable_drop_ratio",
        "The smallest drop that the window's labels could show.",
        ("metric",),
        lambda one: (((key,), drop) for key, drop in one.detectable_drop.items()),
    ),
    Metric(
        "labels_arrived_ratio",
        "The learned delay curve: the share of labels on flagged or passed items that is in by a delay.",
        ("side", "within"),
        _delay_curves,
    ),
    _SOURCES.metric(
        "labels_missing",
        "1 while a label source is silent, overdue, or brings under half of its usual labels, else 0.",
        lambda one: one.missing,
    ),
    _SOURCES.metric(
        "label_flow_ratio",
        "The labels that came lately, as a share of the usual number.",
        lambda one: one.flow,
    ),
    _SOURCES.metric("labels_unmatched", "Labels with no prediction yet.", lambda one: one.unmatched),
    _SOURCES.metric(
        "labels_past_horizon", "Labels that came too late to count.", lambda one: one.past_horizon
    ),
    _SOURCES.metric(
        "recent_labels",
        "Recent labels, leaving out those that could be for predictions from before the first known one.",
        lambda one: one.recent,
    ),
    _SOURCES.metric(
        "recent_labels_unmatched",
        "Recent labels that have no prediction. It is 0 under `unmatched: ignore`.",
        lambda one: one.recent_unmatched,
    ),
]

SIGNAL_METRICS: list[Metric[MonitorSnapshot]] = [
    single(
        "predictions_stopped",
        "1 while predictions have been absent for far longer than their past explains, else 0.",
        lambda monitor: monitor.scores.signals.predictions_stopped if monitor.scores.signals else None,
    ),
    *_traffic(
        Scope("", (), lambda monitor: (((), one) for one in _signals(monitor).traffic if one.model is None))
    ),
    *_traffic(
        Scope(
            "model_",
            ("model",),
            lambda monitor: (
                ((one.model,), one) for one in _signals(monitor).traffic if one.model is not None
            ),
            " For one model.",
        )
    ),
    *_expected(
        Scope(
            "",
            ("window",),
            lambda monitor: (((one.window,), one) for one in _signals(monitor).expected if one.model is None),
        )
    ),
    *_expected(
        Scope(
            "model_",
            ("window", "model"),
            lambda monitor: (
                ((one.window, one.model), one) for one in _signals(monitor).expected if one.model is not None
            ),
            " For one model.",
        )
    ),
]
