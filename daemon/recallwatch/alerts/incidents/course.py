"""How an objective moves between fine, suspected, breached and recovering."""

from collections.abc import Sequence
from dataclasses import replace

from recallwatch.alerts.incidents.causes import Suspects, excess, with_toll
from recallwatch.alerts.incidents.change_points import FADED, HINTED
from recallwatch.alerts.incidents.inquiry import Inquiry
from recallwatch.alerts.incidents.trails import catch_exposure, seen
from recallwatch.alerts.verdicts import Claim
from recallwatch.alerts.versions import Versions
from recallwatch.estimate.cohorts import Span
from recallwatch.model.incidents import Cause, Grounds, Incident
from recallwatch.model.time import FOREVER
from recallwatch.store.counts.timeline import PAST

_MOST_KEPT = 20  # past incidents of a monitor that paged, and as many that did not
_MOST_AT_ONCE = 5  # incidents that one look may find to be over, as in a long history


def dropped(incidents: Sequence[Incident], claims: Sequence[Claim], now: int) -> list[Incident]:
    """Those of objectives that are no longer set."""
    held = {(claim.metric, claim.kind) for claim in claims}
    return [
        one if one.state == "ended" else _ended(one, "objective_changed", now)
        for one in incidents
        if (one.objective, one.kind) not in held
    ]


def listed(incidents: Sequence[Incident]) -> list[Incident]:
    """Open ones first, then the latest first. Mere suspicions do not crowd out those that paged."""
    past = sorted((one for one in incidents if one.state == "ended"), key=_recency, reverse=True)
    kept = [[one for one in past if _was_real(one) == real][:_MOST_KEPT] for real in (True, False)]
    return [one for one in incidents if one.state != "ended"] + [
        one for one in past if one in kept[0] + kept[1]
    ]


def _recency(incident: Incident) -> tuple[int, int]:
    return incident.ended_at or 0, incident.onset or 0


def _was_real(incident: Incident) -> bool:
    return incident.breached_at is not None or incident.fixed_at is not None


def _ended(incident: Incident, grounds: Grounds, now: int) -> Incident:
    return replace(incident, state="ended", grounds=grounds, ended_at=now)


class Course:
    """One claim's incidents, taken from the last look to this one. With none, it reads the whole history.

    `since` is the time of a declared fix. `was_breached` carries over a breach that has no incident yet.
    """

    def __init__(
        self,
        inquiry: Inquiry,
        versions: Versions,
        since: int,
        incidents: Sequence[Incident],
        was_breached: bool,
    ) -> None:
        self._inquiry, self._versions, self._since, self.claim = inquiry, versions, since, inquiry.claim
        self._now, claim = inquiry.estimator.cohorts.now, inquiry.claim
        own = [one for one in incidents if (one.objective, one.kind) == (claim.metric, claim.kind)]
        self._past = [one for one in own if one.state == "ended"]
        self._before = incident = next((one for one in own if one.state != "ended"), None)
        if incident and incident.limit != claim.limit:
            if inquiry.verdict(self._start(incident)).breached:
                incident = replace(incident, limit=claim.limit)
            else:
                self._past.append(_ended(incident, "objective_changed", self._now))
                incident = None
        for _ in range(_MOST_AT_ONCE):
            incident = self._step(incident, was_breached)
            if incident is None or incident.state != "ended":
                break
            self._past.append(self._described(incident, causes=True) if _was_real(incident) else incident)
            incident, was_breached = None, False
        self._open, self.start = incident, self._start(incident)

        state = incident.state if incident else None
        verdict = replace(inquiry.verdict(self.start), breached=state == "breached")
        if incident and state != "recovering":
            verdict = inquiry.quoted(verdict, max(incident.onset or PAST, self.start))
        self.verdict = replace(
            verdict,
            judged=verdict.judged or verdict.breached,
            suspected=state == "suspected",
            recovering=state == "recovering",
        )

    def incidents(self, details: bool) -> list[Incident]:
        if self._open is None:
            return self._past
        before = self._before
        changed = before is None or (before.state, before.onset) != (self._open.state, self._open.onset)
        return [self._described(self._open, causes=details or changed), *self._past]

    @property
    def _floor(self) -> int:
        """What came before the latest confirmed fix is no longer the system as it runs."""
        return max((one.fixed_at or PAST for one in self._past if one.grounds == "labels"), default=PAST)

    def _start(self, incident: Incident | None) -> int:
        return max(self._floor, self._since, incident.fixed_at or PAST if incident else PAST)

    def _step(self, incident: Incident | None, was_breached: bool) -> Incident | None:
        if incident is None or incident.state == "suspected":
            incident = self._watch(incident, was_breached)
        if incident and incident.state == "breached":
            incident = self._while_breached(incident)
        if incident and incident.state == "recovering":
            incident = self._while_recovering(incident)
        if incident and incident.state == "breached" and incident.breached_at is None:
            return replace(incident, breached_at=self._now)
        return incident

    def _watch(self, suspected: Incident | None, was_breached: bool) -> Incident | None:
        inquiry, claim, start = self._inquiry, self.claim, self._start(None)
        opened_at = suspected.opened_at if suspected else self._now
        blank = Incident(claim.metric, claim.kind, claim.limit, "breached", "labels", None, opened_at)
        # A drop before a declared fix is an incident too, though it will not page.
        for first in sorted({self._floor, start}):
            if inquiry.verdict(first, was_breached=was_breached).breached:
                onset = inquiry.onset(first)
                if first == start or (onset is not None and onset < start):
                    return replace(blank, onset=onset)
        if suspicion := inquiry.suspicion(start, suspected.opened_at if suspected else PAST):
            grounds, onset = suspicion
            return replace(suspected or blank, state="suspected", grounds=grounds, onset=onset)
        if suspected and self._since > max(suspected.onset or FOREVER, self._floor):
            return replace(suspected, state="recovering", grounds="declared", fixed_at=self._since)
        return suspected and _ended(suspected, "not_confirmed", self._now)

    def _while_breached(self, incident: Incident) -> Incident:
        inquiry, now = self._inquiry, self._now
        if incident.fixed_at is None and self._is_young(incident):
            first = self._floor if self._since > (incident.onset or PAST) else self._start(None)
            # A recovery blurs the drop, which must not move the onset back to the beginning.
            if inquiry.plausible_onsets(first):
                incident = replace(incident, onset=inquiry.onset(first))
        bad_from = incident.fixed_at or incident.onset
        if self._since > (bad_from or PAST):
            return replace(incident, state="recovering", grounds="declared", fixed_at=self._since)
        if bad_from is not None and (left_at := self._left_at(incident)) > bad_from:
            return replace(incident, state="recovering", grounds="version_left", fixed_at=left_at)
        # Without a horizon the predictions are a test set, which is judged as a whole.
        fix = inquiry.improvement(bad_from) if bad_from and inquiry.estimator.cohorts.timed else None
        if fix and inquiry.is_good(fix):
            return _ended(replace(incident, fixed_at=fix), "labels", now)
        start = self._start(incident)
        if incident.breached_at is None or inquiry.verdict(start).breached:
            return incident
        if inquiry.verdict(max(start, incident.onset or PAST), was_breached=True).breached:
            return incident
        # What no longer shows was chance if it never became clear, and else has faded away.
        was_chance = incident.estimate is None or self.claim.sign * (incident.estimate - incident.limit) >= 0
        return _ended(incident, "not_confirmed" if was_chance else "labels", now)

    def _while_recovering(self, incident: Incident) -> Incident:
        inquiry, fix = self._inquiry, incident.fixed_at or PAST
        if incident.grounds == "declared":
            stands, fix = self._since > (incident.onset or PAST), self._since
        else:
            stands, fix = self._has_stayed_away(fix), max(fix, self._since)
        if not stands:
            return replace(incident, state="breached", grounds="labels", fixed_at=None)
        incident = replace(incident, fixed_at=fix)
        if inquiry.verdict(fix).breached:
            return replace(incident, state="breached", grounds="fix_failed")
        if incident.estimate is None:
            incident = with_toll(incident, inquiry.estimator, *self._spans(incident))
        return (
            _ended(incident, "labels", self._now)
            if inquiry.is_confirmed(fix, incident.estimate)
            else incident
        )

    def _is_young(self, incident: Incident) -> bool:
        """While labels for its first predictions may still come, they can place the onset better."""
        cohorts = self._inquiry.estimator.cohorts
        return incident.opened_at + cohorts.horizon > cohorts.watermark

    def _has_stayed_away(self, fix: int) -> bool:
        """Whether the versions that left by then are gone still. Their time moves as buckets merge."""
        start_of = self._inquiry.estimator.cohorts.timeline.start_of
        return any(start_of(time - 1) == start_of(fix - 1) for time in self._versions.retired.values())

    def _left_at(self, incident: Incident) -> int:
        """When the version at fault left, if its successors are known to do better. Else PAST.

        They are if they ran before it, as in a rollback, or beside it, or if they got its lost catches back.
        A version that is merely new is not, since the cause may lie elsewhere.
        """
        versions, onset = self._versions, incident.onset or PAST
        if max(versions.retired.values(), default=PAST) <= (incident.fixed_at or onset):
            return PAST
        blamed = self._suspects(replace(incident, fixed_at=None)).versions(self._arrivals(incident))
        gone = [one for one in blamed if one.model in versions.retired]
        if sum(one.share for one in gone) <= 0.5 or len(gone) < len(blamed):
            return PAST
        came, left = min(versions.arrived[one.model or ""] for one in gone), self._last_left(gone)
        known = all(versions.arrived[name] <= max(came, onset) for name in versions.live)
        return left if known or self._catches_are_back(incident, left) else PAST

    def _last_left(self, causes: Sequence[Cause]) -> int:
        return max(self._versions.retired[one.model or ""] for one in causes)

    def _catches_are_back(self, incident: Incident, left: int) -> bool:
        inquiry, (before, during) = self._inquiry, self._spans(replace(incident, fixed_at=None))
        groups = inquiry.estimator.estimate([before, Span(during.start, left), Span(left)])
        catches, exposure = seen(groups.matrix.caught)[:, 0], catch_exposure(groups)[:, 0]
        fell, rose, short = (
            excess(catches[pair], exposure[pair])[0] / inquiry.trails.catches.dispersion
            for pair in ([0, 1], [2, 1], [0, 2])
        )
        return bool(min(fell, rose) >= HINTED and short < FADED)

    def _arrivals(self, incident: Incident) -> list[str]:
        """The versions that came when the drop may have begun."""
        if not self._versions.releases or incident.onset is None:
            return []
        times = self._inquiry.plausible_onsets(self._floor)
        onset = self._inquiry.estimator.cohorts.timeline.start_of(incident.onset)
        plausible = set(times if onset in times else [onset])
        return [name for name in self._versions.releases if plausible & set(self._versions.onsets[name])]

    def _spans(self, incident: Incident) -> tuple[Span, Span]:
        """The predictions just before it, and its own."""
        cohorts = self._inquiry.estimator.cohorts
        onset = cohorts.timeline.start_of(incident.onset or PAST)
        reach = max(cohorts.horizon, *cohorts.window_lengths, 0) or onset
        fixed = incident.fixed_at if incident.state != "breached" else None
        return Span(min(max(onset - reach, self._floor), onset), onset), Span(onset, fixed or FOREVER)

    def _suspects(self, incident: Incident) -> Suspects:
        return Suspects(self._inquiry.trails, incident, *self._spans(incident))

    def _described(self, incident: Incident, *, causes: bool) -> Incident:
        if causes:
            incident = replace(incident, causes=self._suspects(incident).causes(self._arrivals(incident)))
        return with_toll(incident, self._inquiry.estimator, *self._spans(incident))
