"""Findings on the model: is it all right?"""

from collections.abc import Iterator
from dataclasses import replace

from recallwatch.model.estimates import Estimate, Result
from recallwatch.present.snapshot import MonitorSnapshot
from recallwatch.present.view.findings import Finding
from recallwatch.present.view.incidents import explained
from recallwatch.present.view.verdicts import VerdictView
from recallwatch.present.words import counted, listed, metric_name, percent, sentence, window_name

_BY_CHANCE = 0.025  # the share of 95% intervals that lie wholly under the true value


def quality_findings(monitor: MonitorSnapshot, verdicts: list[VerdictView], result: Result) -> list[Finding]:
    """There is always at least one. `result` is the monitor's own, in its most telling window."""
    own = [each for each in verdicts if each.verdict.is_of_whole]
    worrying = [each for each in own if each.is_worrying]
    parts = [each for each in verdicts if each.verdict.breached and not each.verdict.is_of_whole]
    breached = {each.verdict.objective for each in own if each.verdict.breached}
    findings = [
        *_anomalies(monitor),
        *(explained(each, monitor) for each in worrying),
        *(replace(each.finding(), is_implied=each.verdict.objective in breached) for each in parts),
        *_total_failures(result, {each.verdict.objective for each in worrying}),
    ]
    return findings or [_standing(monitor, verdicts, result)]


def _anomalies(monitor: MonitorSnapshot) -> Iterator[Finding]:
    signals = monitor.scores.signals
    odd = [signal for signal in signals.traffic if signal.anomaly] if signals else []
    for signal in [signal for signal in odd if signal.model is not None] or odd:
        who = "The monitor" if signal.model is None else f"Model {signal.model}"
        stopped = signal.anomaly == "stopped"
        title = f"{who} {'flags far less than usual' if stopped else 'flags far more than usual'}"
        yield Finding(
            "bad",
            title,
            f"It flags {percent(signal.flag_rate)} of predictions, against a usual "
            f"{percent(signal.usual_flag_rate)}. The estimates will follow only as labels come in.",
            "Check the last deployment, the threshold and the model's inputs. Roll back if one changed.",
            alert="RecallwatchStoppedFlagging" if stopped else "RecallwatchFlooding",
            event=title,
        )


def _total_failures(result: Result, told: set[str]) -> Iterator[Finding]:
    """A model that is never right needs no objective to be called bad."""
    counts, over = result.counts, f"Over {window_name(result.window)}"
    for metric, title, errors in (
        ("precision", "No flag was right", counted(counts.fp, "false alarm")),
        ("recall", "Nothing was caught", counted(counts.fn, "miss", "misses")),
    ):
        figure = result.figures.get(metric, Estimate())
        if metric not in told and figure.value == 0 and (figure.upper or 0) < 0.5:
            advice = "Check that predictions and labels mean the same by positive, and then the model."
            yield Finding("bad", title, f"{over} there are {errors} and no catch.", advice)


def _standing(monitor: MonitorSnapshot, verdicts: list[VerdictView], result: Result) -> Finding:
    """What can be said when nothing is breached. It claims no more than the labels show."""
    own = [each for each in verdicts if each.verdict.is_of_whole]
    parts = [each for each in verdicts if not (each.verdict.is_of_whole or each.verdict.retired)]
    # A segment or version that only inherits the monitor's objective need not have the labels to be judged.
    segments_too = monitor.settings.objectives.segments is not None
    required = [each for each in own if each.verdict.kind == "objective"]
    required_parts = [
        each
        for each in parts
        if each.verdict.class_name is not None or (segments_too and each.verdict.segment)
    ]
    judged = [each for each in own + required_parts if each.verdict.judged]
    unjudged = [
        each for each in (required if judged else required + required_parts) if not each.verdict.judged
    ]
    if names := list(dict.fromkeys(metric_name(each.verdict.objective) for each in unjudged)):
        return Finding(
            "unknown",
            "Too few labels to judge",
            f"No window has enough labels to judge {listed(names)}.",
            "Wait for labels, or label more items.",
            alert="RecallwatchTooFewLabels",
        )
    if not judged:
        return _without_limits(monitor, result)
    detail = " ".join(each.detail for each in own if each.verdict.judged)
    behind = [each for each in parts if each.verdict.is_past]
    far_behind = [each for each in behind if each.is_wholly_past]
    if len(far_behind) > _BY_CHANCE * len(parts):
        return _weak_parts(far_behind, detail)
    if not required and not required_parts:
        return Finding("good", "No drop from its earlier level shows", detail)
    if unsure := len(behind) + sum(
        not (each.verdict.judged or each.verdict.is_past) for each in required_parts
    ):
        detail += (
            f" Of {counted(len(parts), 'objective')} for segments, classes and models, {unsure:,} "
            "cannot be judged or may be missed by chance."
        )
    if unsure or not all(each.is_clearly_met for each in required + required_parts):
        advice = "Nothing calls for action. More labels would show whether every objective is met."
        return Finding("good", "No objective is breached", detail.strip() or "Some are close.", advice)
    return Finding(
        "good", "Every objective is met", detail or "That holds for each class and segment with one."
    )


def _weak_parts(parts: list[VerdictView], overall: str) -> Finding:
    names = list(dict.fromkeys(each.part for each in parts))
    kinds = {each.scope for each in parts}
    kind = kinds.pop().lower() if len(kinds) == 1 else "group"
    return Finding(
        "watch",
        f"{counted(len(names), kind, 'classes' if kind == 'class' else '')} may miss an objective",
        f"The whole 95% interval misses the objective for {listed(names)}. Among so many that could still "
        f"be chance, so no alert fires. {overall}".strip(),
        f"Look at {names[0]} first. More labels there would settle it.",
        window=parts[0].verdict.window,
    )


def _without_limits(monitor: MonitorSnapshot, result: Result) -> Finding:
    # Where everything is flagged, micro recall and precision both equal the accuracy.
    names = {metric_name(metric, bool(result.classes)): metric for metric in ("recall", "precision")}
    if monitor.settings.flags_everything:
        names = {"accuracy": "recall"}
    values = {name: result.figures.get(metric, Estimate()).value for name, metric in names.items()}
    known = [f"{name} is {'unknown' if value is None else percent(value)}" for name, value in values.items()]
    return Finding(
        "plain",
        sentence(listed(known)),
        "No objective is set and there is no earlier level to compare with, so nothing says whether that "
        "is good enough.",
        "Set an objective: `objectives` in the configuration, or `--objective recall=0.9` for a report.",
    )
