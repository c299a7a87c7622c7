"""The claims that a monitor is held to, and the verdict on each."""

from collections.abc import Sequence, Set
from dataclasses import replace

from recallwatch.alerts.incidents.course import Course, dropped, listed
from recallwatch.alerts.incidents.inquiry import Inquiry
from recallwatch.alerts.incidents.trails import Trails
from recallwatch.alerts.verdicts import Claim, Windows
from recallwatch.alerts.versions import Versions
from recallwatch.config.calendar import milliseconds
from recallwatch.config.monitor import Monitor
from recallwatch.estimate.class_matrices import class_codes
from recallwatch.estimate.class_metrics import RATIOS
from recallwatch.estimate.cohorts import Span
from recallwatch.estimate.delays import Development
from recallwatch.estimate.estimator import By, Estimator
from recallwatch.estimate.metrics import BOUNDED
from recallwatch.model.incidents import Incident
from recallwatch.model.results import Verdict
from recallwatch.store.counts.timeline import PAST

_WATCHED = ("recall", "precision")  # against their earlier level, where no objective is set
_TOLERATED_DROP = 0.05  # of that level
_WIDEST_BASELINE = 0.2


def unjudged(monitor: Monitor) -> list[Verdict]:
    limits = monitor.objectives.limits
    return [Claim(metric, limit).unjudged for metric, limit in limits.items() if metric in BOUNDED]


class Judgement:
    """One look at all of a monitor's claims. `verdicts` and `incidents` are those of the last look."""

    def __init__(
        self,
        estimator: Estimator,
        past: Development,
        verdicts: Sequence[Verdict],
        incidents: Sequence[Incident],
    ) -> None:
        self._estimator, self._objectives = estimator, estimator.monitor.objectives
        self._breached = breached = {Claim.of(verdict) for verdict in verdicts if verdict.breached}
        self._windows, self.versions = Windows(estimator), Versions(estimator)
        since = milliseconds(self._objectives.since) if self._objectives.since else PAST
        # A time that is still to come, such as a mistyped year, must not silence anything.
        self._since = since if PAST <= since <= estimator.cohorts.now else PAST

        self._claims = claims = [Claim(metric, limit) for metric, limit in self._objectives.limits.items()]
        if not (claims or self._objectives.need_classes) and estimator.cohorts.sliding:
            claims = _baselines(estimator, incidents, breached)
        trails = Trails(estimator, past, [self._since, *self.versions.times], incidents)
        self._courses = [
            Course(
                Inquiry(claim, trails, self._windows),
                self.versions,
                self._since,
                incidents,
                claim in breached,
            )
            for claim in claims
        ]
        self._starts = {course.claim.metric: course.start for course in self._courses}
        self._dropped = dropped(incidents, claims, estimator.cohorts.now)

    def incidents(self, *, details: bool) -> list[Incident]:
        """Without `details`, the causes of an incident stand until its state or its onset changes."""
        return listed([*self._dropped, *(one for each in self._courses for one in each.incidents(details))])

    def verdicts(self) -> list[Verdict]:
        """On everything but the segments."""
        return [course.verdict for course in self._courses] + self._of_classes() + self._of_versions()

    def of_segments(self) -> list[Verdict]:
        """All segments together have the false alarms of one."""
        fields, found = [By(field=field) for field in self._estimator.monitor.segments], []
        for metric, limit in self._objectives.segment_limits.items():
            start = self._start(metric)
            subjects = {by: self._windows.groups(by, start).subjects for by in fields}
            looks = sum(map(len, subjects.values()))
            for by in fields:
                claims = [Claim(metric, limit, segment=one.segment) for one in subjects[by]]
                found += self._windows.judge(claims, by, start, self._breached, looks)
        return found

    def _of_classes(self) -> list[Verdict]:
        objectives, counts = self._objectives, self._estimator.counts
        if not (objectives.classes or objectives.each_class.limits):
            return []
        limits = {
            counts.codebook.classes.name(code): objectives.each_class.limits for code in class_codes(counts)
        }
        limits |= {
            name: objectives.each_class.limits | own.limits for name, own in objectives.classes.items()
        }
        found = []
        for metric in RATIOS:
            claims = [
                Claim(metric, each[metric], class_name=name)
                for name, each in limits.items()
                if metric in each
            ]
            if claims:
                start = self._start(metric)
                found += self._windows.judge(claims, By(classes=True), start, self._breached, len(claims))
        return found

    def _of_versions(self) -> list[Verdict]:
        """A retired version is judged while a window holds its predictions, whatever was fixed after it."""
        live, retired, found = self.versions.live, self.versions.retired, []
        flaws = self._estimator.evidence.flaws
        # The verdict on the only version that has ever decided would repeat that on the whole.
        is_alone = len(self.versions.arrived) == 1 and not flaws.has_several_decisions
        # Models whose decisions are combined need not each meet the objective alone.
        if is_alone or flaws.combines_models:
            return []
        for claim in self._claims:
            for names, start in ((live, self._start(claim.metric)), (retired, self._since)):
                claims, gone = [claim._replace(model=name) for name in names], names is retired
                if claims:
                    verdicts = self._windows.judge(
                        claims, By(model=True), start, self._breached, len(claims), ever=not gone
                    )
                    found += [replace(one, retired=gone) for one in verdicts if one.window or not gone]
        return found

    def _start(self, metric: str) -> int:
        """Parts, like the whole, are judged without the predictions from before a fix."""
        return self._starts.get(metric, self._since)


def _baselines(estimator: Estimator, incidents: Sequence[Incident], breached: Set[Claim]) -> list[Claim]:
    """One with an open incident keeps its limit, so that a lasting drop does not become the usual level."""
    kept = {claim.metric: claim for claim in breached if claim.kind == "baseline"}
    for one in incidents:
        if one.kind == "baseline" and one.state != "ended":
            kept[one.objective] = Claim(one.objective, one.limit, one.kind)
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
