"""The claims that a monitor is held to, and the verdict on each."""

from collections.abc import Set

from recallwatch.alerts.verdicts import Claim, judge
from recallwatch.config.monitor import Monitor
from recallwatch.estimate.class_matrices import class_codes
from recallwatch.estimate.class_metrics import RATIOS
from recallwatch.estimate.cohorts import Span
from recallwatch.estimate.estimator import By, Estimator
from recallwatch.estimate.metrics import BOUNDED
from recallwatch.model.estimates import ALL
from recallwatch.model.results import Verdict

_WATCHED = ("recall", "precision")  # against their earlier level, where no objective is set
_TOLERATED_DROP = 0.05  # of that level
_WIDEST_BASELINE = 0.2


def unjudged(monitor: Monitor) -> list[Verdict]:
    return [Verdict(claim.metric, claim.limit, claim.kind, False, False) for claim in _objectives(monitor)]


def judge_monitor(estimator: Estimator, breached: Set[Claim]) -> list[Verdict]:
    """The verdicts on everything but the segments. `breached` has the claims breached at the last look."""
    windows, objectives = [*estimator.cohorts.sliding, ALL], estimator.monitor.objectives
    claims = [Claim(metric, limit) for metric, limit in objectives.limits.items()]
    if not (claims or objectives.need_classes) and estimator.cohorts.sliding:
        windows, claims = windows[:-1], _baselines(estimator, breached)
    own = [
        verdict
        for claim in claims
        for verdict in judge(estimator.windowed(), [0], windows, [claim], breached)
    ]
    return own + _judge_classes(estimator, windows, breached)


def judge_segments(estimator: Estimator, breached: Set[Claim]) -> list[Verdict]:
    """All segments together have the false alarms of one."""
    windows, found = [*estimator.cohorts.sliding, ALL], []
    fields = [estimator.windowed(By(field=field)) for field in estimator.monitor.segments]
    looks = sum(len(groups.subjects) for groups in fields)
    for groups in fields:
        for name, limit in estimator.monitor.objectives.segment_limits.items():
            claims = [Claim(name, limit, segment=one.segment) for one in groups.subjects]
            found += judge(groups, [*range(len(claims))], windows, claims, breached, looks)
    return found


def _objectives(monitor: Monitor) -> list[Claim]:
    return [Claim(metric, limit) for metric, limit in monitor.objectives.limits.items() if metric in BOUNDED]


def _baselines(estimator: Estimator, breached: Set[Claim]) -> list[Claim]:
    """A breached baseline keeps its limit, so that a lasting drop does not become the usual level."""
    kept = {claim.metric: claim for claim in breached if claim.kind == "baseline"}
    claims = []
    cohorts, longest = estimator.cohorts, max(estimator.cohorts.window_lengths)
    before = Span(cohorts.last(3 * max(longest, cohorts.horizon)).start, cohorts.last(longest).start)
    earlier = estimator.estimate([before])
    for metric in _WATCHED:
        [level] = earlier[metric].listed()
        if metric in kept:
            claims.append(kept[metric])
        elif level.value and level.lower and level.value - level.lower <= _WIDEST_BASELINE / 2:
            claims.append(Claim(metric, min(level.lower, level.value * (1 - _TOLERATED_DROP)), "baseline"))
    return claims


def _judge_classes(estimator: Estimator, windows: list[str], breached: Set[Claim]) -> list[Verdict]:
    objectives, names = estimator.monitor.objectives, estimator.counts.codebook.classes
    if not (objectives.classes or objectives.each_class.limits):
        return []
    limits = {names.name(code): objectives.each_class.limits for code in class_codes(estimator.counts)}
    limits |= {name: objectives.each_class.limits | own.limits for name, own in objectives.classes.items()}
    groups = estimator.windowed(By(classes=True))
    places = {subject.class_name: at for at, subject in enumerate(groups.subjects)}
    found = []
    for metric in RATIOS:
        every = [
            Claim(metric, each[metric], class_name=name) for name, each in limits.items() if metric in each
        ]
        claims = [claim for claim in every if claim.class_name in places]
        found += judge(
            groups, [places[one.class_name] for one in claims], windows, claims, breached, len(every)
        )
        found += [
            Verdict(metric, one.limit, one.kind, False, False, class_name=one.class_name)
            for one in every
            if one.class_name not in places
        ]
    return found
