"""Findings on the model: is it all right?"""

from collections.abc import Iterator

from recallwatch.model.estimates import Estimate, Result
from recallwatch.model.results import Verdict
from recallwatch.present.snapshot import MonitorSnapshot
from recallwatch.present.view.findings import Finding
from recallwatch.present.view.verdicts import VerdictView
from recallwatch.present.words import counted, listed, metric_name, percent, sentence, window_name

_BY_CHANCE = 0.025  # the share of 95% intervals that lie wholly under the true value
_FIND_THE_CHANGE = "Find what changed: a deployment, the model's inputs, or the traffic."


def quality_findings(monitor: MonitorSnapshot, verdicts: list[VerdictView], result: Result) -> list[Finding]:
    """There is always at least one. `result` is the monitor's own, in its most telling window."""
    own = [each for each in verdicts if each.verdict.is_of_whole]
    worrying = [
        each for each in own if each.verdict.breached or (each.verdict.judged and each.verdict.is_past)
    ]
    parts = [each for each in verdicts if each.verdict.breached and not each.verdict.is_of_whole]
    findings = [
        *_anomalies(monitor),
        *(each.finding(_remedy(each.verdict, monitor)) for each in worrying + parts),
        *_total_failures(result, {each.verdict.objective for each in worrying}),
    ]
    return findings or [_standing(monitor, verdicts, result)]


def _anomalies(monitor: MonitorSnapshot) -> Iterator[Finding]:
    signals = monitor.scores.signals
    odd = [signal for signal in signals.traffic if signal.anomaly] if signals else []
    for signal in [signal for signal in odd if signal.model is not None] or odd:
        who = "The monitor" if signal.model is None else f"Model {signal.model}"
        stopped = signal.anomaly == "stopped"
        title = f"{who} {'has stopped flagging' if stopped else 'flags far more than usual'}"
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


def _remedy(verdict: Verdict, monitor: MonitorSnapshot) -> str:
    steps = [_FIND_THE_CHANGE]
    if (analysis := monitor.scores.analysis) and verdict.is_of_whole:
        worst = (each for each in analysis.worst_segments if each.metric == verdict.objective)
        sure = (each.segment for each in worst if each.significant and each.window == verdict.window)
        if segment := next(sure, None):
            steps.append("Start with {} {}, which does worse than the rest.".format(*segment))
        better = (each for each in analysis.comparisons if each.verdicts.get(verdict.objective) == "better")
        if comparison := next(better, None):
            metric = metric_name(verdict.objective)
            steps.append(f"Shadow model {comparison.challenger} has better {metric} on the same items.")
    return " ".join(steps)


def _standing(monitor: MonitorSnapshot, verdicts: list[VerdictView], result: Result) -> Finding:
    """What can be said when nothing is breached. It claims no more than the labels show."""
    own = [each for each in verdicts if each.verdict.is_of_whole]
    parts = [each for each in verdicts if not each.verdict.is_of_whole]
    # A segment that only inherits the monitor's objective need not have the labels to be judged.
    segments_too = monitor.settings.objectives.segments is not None
    required = [each for each in own if each.verdict.kind == "objective"]
    required_parts = [each for each in parts if segments_too or not each.verdict.segment]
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
            f" Of {counted(len(parts), 'objective')} for classes and segments, {unsure:,} cannot be judged "
            "or may be missed by chance."
        )
    if unsure or not all(each.is_clearly_met for each in required + required_parts):
        advice = (
            "Nothing calls for action. More labels would show for certain whether every objective is met."
        )
        return Finding("good", "No objective is breached", detail.strip() or "Some are close.", advice)
    return Finding(
        "good", "Every objective is met", detail or "That holds for each class and segment with one."
    )


def _weak_parts(parts: list[VerdictView], overall: str) -> Finding:
    names = list(dict.fromkeys(each.part for each in parts))
    kind = ("segment", "segments") if all(each.verdict.segment for each in parts) else ("class", "classes")
    return Finding(
        "watch",
        f"{counted(len(names), *kind)} may miss an objective",
        f"The whole 95% interval misses the objective for {listed(names)}. Among so many that could still "
        f"be chance, so no alert fires. {overall}".strip(),
        f"Look at {names[0]} first. More labels there would settle it.",
        window=parts[0].verdict.window,
    )


def _without_limits(monitor: MonitorSnapshot, result: Result) -> Finding:
    # Where everything is flagged, micro recall and precision both equal the accuracy.
    names = (
        {"accuracy": "recall"}
        if monitor.settings.flags_everything
        else {"recall": "recall", "precision": "precision"}
    )
    values = {name: result.figures.get(metric, Estimate()).value for name, metric in names.items()}
    known = [f"{name} is {'unknown' if value is None else percent(value)}" for name, value in values.items()]
    return Finding(
        "plain",
        sentence(listed(known)),
        "No objective is set and there is no earlier level to compare with, so nothing says whether that "
        "is good enough.",
        "Set an objective: `objectives` in the configuration, or `--objective recall=0.9` for a report.",
    )
