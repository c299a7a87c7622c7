"""The claims that a monitor is held to, and the verdict on each."""

from collections.abc import Set

from recallwatch.alerts.verdicts import Claim, judge
from recallwatch.config.monitor import Monitor
from recallwatch.estimate.analysis.class_cells import class_codes
from recallwatch.estimate.analysis.class_figures import RATIOS
from recallwatch.estimate.analysis.classes import ClassScores
from recallwatch.estimate.analysis.segments import SegmentScores
from recallwatch.estimate.analysis.stand_ins import Reading, chained
from recallwatch.estimate.evidence import Evidence
from recallwatch.estimate.metrics import BOUNDED, figures
from recallwatch.estimate.monitor import Estimates
from recallwatch.model.estimates import ALL
from recallwatch.model.results import Verdict

_WATCHED = ("recall", "precision")  # against their earlier level, where no objective is set
_TOLERATED_DROP = 0.05  # of that level
_WIDEST_BASELINE = 0.2


def unjudged(monitor: Monitor) -> list[Verdict]:
    return [Verdict(claim.metric, claim.limit, claim.kind, False, False) for claim in _objectives(monitor)]


def judge_monitor(estimates: Estimates, breached: Set[Claim]) -> list[Verdict]:
    """The verdicts on everything but the segments. `breached` has the claims breached at the last look."""
    evidence, classes = estimates.evidence, estimates.classes
    windows, objectives = [*evidence.cohorts.sliding, ALL], evidence.monitor.objectives
    if classes and (objectives.limits or objectives.need_classes):
        return [
            verdict
            for name, limit in objectives.limits.items()
            for verdict in judge(classes.reading(name), windows, [Claim(name, limit)], breached)
        ] + _judge_classes(evidence, classes, windows, breached)
    claims = _objectives(evidence.monitor)
    if not claims and evidence.cohorts.sliding:
        windows, claims = windows[:-1], _baselines(estimates, breached)
    return [
        verdict
        for claim in claims
        for verdict in judge(
            Reading(estimates.own, claim.metric, evidence.monitor), windows, [claim], breached
        )
    ]


def judge_segments(evidence: Evidence, segments: SegmentScores, breached: Set[Claim]) -> list[Verdict]:
    """All segments together have the false alarms of one."""
    windows, found = [*evidence.cohorts.sliding, ALL], []
    for field in segments.fields:
        for name, limit in evidence.monitor.objectives.segment_limits.items():
            claims = [Claim(name, limit, segment=one.segment) for one in field.results[: field.values]]
            found += judge(chained(field.readings[name]), windows, claims, breached, segments.values)
    return found


def _objectives(monitor: Monitor) -> list[Claim]:
    return [Claim(metric, limit) for metric, limit in monitor.objectives.limits.items() if metric in BOUNDED]


def _baselines(estimates: Estimates, breached: Set[Claim]) -> list[Claim]:
    """A breached baseline keeps its limit, so that a lasting drop does not become the usual level."""
    kept = {claim.metric: claim for claim in breached if claim.kind == "baseline"}
    claims = []
    for metric, [level] in figures(estimates.earlier(), estimates.evidence.monitor, _WATCHED).items():
        if metric in kept:
            claims.append(kept[metric])
        elif level.value and level.lower and level.value - level.lower <= _WIDEST_BASELINE / 2:
            claims.append(Claim(metric, min(level.lower, level.value * (1 - _TOLERATED_DROP)), "baseline"))
    return claims


def _judge_classes(
    evidence: Evidence, classes: ClassScores, windows: list[str], breached: Set[Claim]
) -> list[Verdict]:
    objectives, names = evidence.monitor.objectives, evidence.counts.codebook.classes
    if not (objectives.classes or objectives.each_class.limits):
        return []
    limits = {names.name(code): objectives.each_class.limits for code in class_codes(evidence)}
    limits |= {name: objectives.each_class.limits | own.limits for name, own in objectives.classes.items()}
    cells, group = classes.own_classes()
    found = []
    for metric in RATIOS:
        judged = {name: each[metric] for name, each in limits.items() if metric in each}
        claims = [Claim(metric, limit, class_name=name) for name, limit in judged.items()]
        groups = group[: len(windows), [names.code(name) for name in judged]].ravel()
        reading = Reading(cells.take(groups), metric, evidence.monitor)
        found += judge(reading, windows, claims, breached, len(claims))
    return found
