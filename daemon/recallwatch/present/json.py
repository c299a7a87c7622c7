"""A snapshot as JSON."""

from collections import Counter
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any, TypeAlias

import msgspec

from recallwatch.model.analysis import Analysis, ScoreAnalysis
from recallwatch.model.estimates import Estimate, Outcomes, Result
from recallwatch.model.feeds import FATES, PREDICTIONS
from recallwatch.model.incidents import Incident
from recallwatch.model.label_quality import LabelQuality
from recallwatch.present.isolation import for_each_monitor
from recallwatch.present.prometheus.catalogue.metric import seconds
from recallwatch.present.snapshot import DaemonHealth, MonitorSnapshot, Snapshot

Json: TypeAlias = dict[str, Any]

_EPOCH = datetime.fromtimestamp(0, UTC)
_OF_COUNTS = ("precision", "recall", "f1", "accuracy", "cost", "balanced_accuracy", "mcc", "kappa", "fbeta")
_IN_EVERY_ROW = dict.fromkeys((*_OF_COUNTS, "roc_auc", "average_precision", "brier", "log_loss"))


def render_json(snapshot: Snapshot) -> str:
    """All of it, as a report gives it."""
    rows: list[Json] = []
    for monitor in snapshot.monitors:
        analysis = monitor.scores.analysis or Analysis()
        of_models = map(analysis.segments_of, models_of(monitor))
        rows += map(row_maker(monitor), chain(monitor.scores.results, analysis.segments, *of_models))
    return encode({"results": rows, **all_but_results(snapshot)}).decode()


def all_but_results(snapshot: Snapshot) -> Json:
    document = {"events": _events(snapshot.monitors), "monitors": for_each_monitor(snapshot, _monitor)}
    return document | {"daemon": _daemon(snapshot.daemon)} if snapshot.daemon else document


def models_of(monitor: MonitorSnapshot) -> list[str]:
    return sorted({result.model for result in monitor.scores.results if result.model is not None})


def encode(value: object) -> bytes:
    # The hook is for numpy's numbers and arrays. NaN and infinity become null.
    return msgspec.json.encode(value, enc_hook=lambda value: value.tolist())


def _time(milliseconds: int | None) -> datetime | None:
    return None if milliseconds is None else _EPOCH + timedelta(milliseconds=int(milliseconds))


def _segment(segment: tuple[str, str] | None) -> dict[str, str]:
    return dict([segment]) if segment else {}


def _figures(figures: Mapping[str, Estimate], always: dict[str, None]) -> Json:
    metrics: Json = always.copy()
    intervals, withheld = {}, {}
    for key, (value, lower, upper, reason) in figures.items():
        metrics[key] = value
        if lower is not None or upper is not None:
            intervals[key] = lower, upper
        if reason:
            withheld[key] = reason
    return {"metrics": metrics, "intervals": intervals, "withheld": withheld}


def _result(result: Result, figures: Mapping[str, Estimate], always: dict[str, None]) -> Json:
    return {"counts": result.counts._asdict(), **_figures(figures, always), "observed": result.observed}


def _classes(classes: Mapping[str, Result]) -> Json:
    counts = [one.counts for one in classes.values()]
    return {
        "classes": {name: _result(one, one.figures, {}) for name, one in classes.items()},
        "class_totals": {name: sum(one[at] for one in counts) for at, name in enumerate(Outcomes._fields)},
    }


def _thresholds(scores: ScoreAnalysis) -> Json:
    row = {key: value for key, value in vars(scores).items() if key not in ("window", "model", "figures")}
    cheapest, saving, break_even = row.pop("cheapest"), row.pop("saving"), row.pop("break_even")
    best = cheapest and {**vars(cheapest), "saving": saving, "break_even": break_even}
    return {"best_threshold": best, "scores": row}


def row_maker(monitor: MonitorSnapshot) -> Callable[[Result], Json]:
    analysis = monitor.scores.analysis or Analysis()
    scored = {(one.window, one.model): one for one in analysis.scores}
    matrices = {(one.window, one.model): one.cells for one in analysis.matrices}

    def row_of(result: Result) -> Json:
        key = result.window, result.model
        scores = None if result.segment else scored.get(key)
        row = {
            "monitor": monitor.name,
            "model": result.model,
            "window": result.window,
            "segment": _segment(result.segment),
            "shadow": result.shadow,
            **_result(result, {**result.figures, **(scores.figures if scores else {})}, _IN_EVERY_ROW),
            **(_thresholds(scores) if scores else {"best_threshold": None}),
        }
        if monitor.settings.task != "binary":
            row |= _classes(result.classes)
        if not result.segment and key in matrices:
            row["matrix"] = [
                {"truth": truth, "prediction": prediction, "count": count}
                for (truth, prediction), count in matrices[key].items()
            ]
        return row

    return row_of


def _stream_counts(monitor: MonitorSnapshot, stream: str) -> dict[str, int]:
    counts = {str(fate): count for fate, count in monitor.feeds[stream].fates.items()}
    if source := monitor.scores.sources.get(stream):
        counts |= {"unmatched": source.unmatched, "past_horizon": source.past_horizon}
    return counts


def _events(monitors: list[MonitorSnapshot]) -> Json:
    predictions = Counter[str](dict.fromkeys(FATES, 0))
    labels = Counter(dict.fromkeys((*FATES, "unmatched", "past_horizon"), 0))
    for monitor in monitors:
        for stream in monitor.feeds:
            (predictions if stream == PREDICTIONS else labels).update(_stream_counts(monitor, stream))
    return {"predictions": dict(predictions), "labels": dict(labels)}


def _stream(monitor: MonitorSnapshot, name: str) -> Json:
    feed = monitor.feeds[name]
    source = monitor.scores.sources.get(name)
    times = ("first_time", "last_time", "first_arrival", "last_arrival", "last_heartbeat")
    return {
        **_stream_counts(monitor, name),
        **({"complete_through": _time(feed.completeness.through)} if feed.completeness else {}),
        "rejected_by_reason": feed.rejected,
        "skipped_by_reason": feed.skipped,
        **{key: _time(getattr(feed, key)) for key in times},
        "lag": monitor.lag.get(name),
        **(vars(source) if source else {}),
    }


def _label_quality(labels: LabelQuality) -> Json:
    def in_seconds(item: object, *names: str) -> Json:
        fields = vars(item).items()
        return dict(
            (f"{key}_seconds", seconds(value)) if key in names else (key, value) for key, value in fields
        )

    return {
        "judges": labels.judges,
        "lost_labels": {
            name: vars(one) | {"short_horizon": one.short_horizon and in_seconds(one.short_horizon, "enough")}
            for name, one in labels.lost.items()
        },
        "thinned_sources": [
            {"source": one.source, "since": _time(one.since), "until": _time(one.until), "kept": one.kept}
            for one in labels.leaks
        ],
        "self_check": labels.self_check,
        "label_plans": [in_seconds(plan, "within", "takes") for plan in labels.plans],
    }


def _incident(incident: Incident) -> Json:
    times = ("onset", "opened_at", "breached_at", "fixed_at", "ended_at")
    causes = [
        {"model": one.model, "segment": _segment(one.segment), "class": one.class_name}
        for one in incident.causes
    ]
    return vars(incident) | {
        **{name: _time(getattr(incident, name)) for name in times},
        "causes": [{key: part for key, part in one.items() if part is not None} for one in causes],
        "cause_shares": [one.share for one in incident.causes],
    }


def _monitor(monitor: MonitorSnapshot) -> Json:
    scores = monitor.scores
    analysis = scores.analysis or Analysis()
    return {
        "task": monitor.settings.task,
        "now": _time(scores.now),
        "read_up_to": _time(monitor.watermark),
        "warming_up": scores.warming_up,
        "notes": monitor.notes,
        "costs": monitor.settings.cost.model_dump(mode="json"),
        "beta": monitor.scores.beta,
        "verdicts": [
            vars(one) | {"segment": _segment(one.segment), "since": _time(one.since)}
            for one in scores.verdicts
        ],
        "incidents": [_incident(one) for one in scores.incidents],
        "evidence": {
            window: {
                "completeness": one.completeness,
                "age_seconds": seconds(one.age),
                "detectable_drop": one.detectable_drop,
            }
            for window, one in scores.evidence.items()
        },
        "delay_curves": {
            curve.side: {"delay_seconds": list(map(seconds, curve.delays)), "arrived": curve.arrived}
            for curve in scores.delay_curves
        },
        "source_kinds": {
            name: {"passed": passed, "flagged": flagged}
            for name, (passed, flagged) in scores.source_kinds.items()
        },
        "downsampled": scores.downsampled,
        **_label_quality(scores.labels),
        "signals": scores.signals,
        "history": [
            point._asdict()
            | {"start": _time(point.start), "end": _time(point.end), "recall": point.recall._asdict()}
            for point in scores.history
        ],
        "worst_segments": [
            vars(one) | {"segment": _segment(one.segment), "figure": one.figure._asdict()}
            for one in analysis.worst_segments
        ],
        "comparisons": [
            vars(one) | {"differences": {key: figure._asdict() for key, figure in one.differences.items()}}
            for one in analysis.comparisons
        ],
        "streams": {name: _stream(monitor, name) for name in monitor.feeds},
        "stored": monitor.stored,
    }


def _daemon(health: DaemonHealth) -> Json:
    return vars(health) | {
        "last_checkpoint": _time(health.last_checkpoint),
        "stoppages": [
            vars(one) | {"origin": one.origin and one.origin._asdict()} for one in health.stoppages
        ],
    }
