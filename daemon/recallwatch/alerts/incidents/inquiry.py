"""What the labels say of one claim about the whole monitor, for the predictions from any time on."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from recallwatch.alerts.incidents.catches import Catches
from recallwatch.alerts.incidents.change_points import FADED, HINTED, SHOWN, Fit, Trail, pooled_odds
from recallwatch.alerts.incidents.trails import Trails
from recallwatch.alerts.verdicts import Claim, Windows
from recallwatch.estimate.estimator import By
from recallwatch.model.arrays import Floats
from recallwatch.model.estimates import ALL
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.incidents import Grounds
from recallwatch.model.results import Verdict


def lost_catches(catches: Catches, fit: Fit, limit: float) -> Floats:
    """For each period, the evidence that catches fell from it on. It counts only where recall would be
    under the limit if those catches had become misses, and the misses so far allow that they have."""
    kept, evidence = catches.falls()
    if evidence.max() < FADED:
        return evidence
    trail = fit.trail
    first = int(evidence.argmax())
    earlier = 1 / (1 + pooled_odds(trail.hits[:first], trail.errors[:first], trail.visibility[0, :first]))
    recall = np.clip(earlier * kept, 1e-6, 1 - 1e-6)
    return np.where((recall < limit) & (fit.against(1 / recall - 1) < HINTED), evidence, 0)


class Inquiry:
    """Recall from slow reports is judged by a scan over change points, and all else by the windows."""

    def __init__(self, claim: Claim, trails: Trails, windows: Windows) -> None:
        self.claim, self.trails, self._windows = claim, trails, windows
        self.estimator = trails.estimator

    def verdict(self, start: int, *, was_breached: bool = False) -> Verdict:
        verdict = self._by_windows(start, was_breached)
        if not self._scans:
            return verdict
        evidence = self._from(start, self._fit.worse)
        if evidence.max() < (FADED if was_breached else SHOWN):
            return replace(verdict, breached=False)
        # The estimator allows for more than the scan does, so it must not disagree.
        worst = self._by_windows(int(self.trails.starts[evidence.argmax()]))
        if not (was_breached or worst.is_past):
            return replace(verdict, breached=False)
        return replace(verdict, breached=True, judged=True)

    def quoted(self, verdict: Verdict, onset: int | None) -> Verdict:
        """With the figure since the onset, where the windows still dilute the drop."""
        if onset is None or (verdict.upper is not None and verdict.upper < verdict.limit) or not self._scans:
            return verdict
        since = self._by_windows(onset)
        return replace(since, breached=verdict.breached, judged=verdict.judged) if since.is_past else verdict

    def suspicion(self, start: int, *, was_suspected: bool) -> tuple[Grounds, int] | None:
        """The grounds for one, and the time that they point to."""
        if self.claim.metric != "recall" or not self.trails.exist or not 0 < self.claim.limit < 1:
            return None
        signs: dict[Grounds, Floats] = {
            "catches_fell": lost_catches(self.trails.catches, self._fit, self.claim.limit)
        }
        if self._scans:
            signs["early_errors"] = np.where(self._fit.worse > 0, self._fit.worse_at_usual_speed, 0)
        for grounds, sign in signs.items():
            if (evidence := self._from(start, sign)).max() >= (FADED if was_suspected else HINTED):
                return grounds, int(self.trails.starts[evidence.argmax()])
        return None

    def onset(self, start: int) -> int | None:
        """Of the latest drop since then. Without a drop, the predictions were bad from the first."""
        if not self.trails.exist:
            return None
        trail, rises = self._changes(start, 1)
        if rises.max(initial=0) < HINTED and (not rises.any() or self._ever(start).is_past):
            return max(start, self.estimator.counts.feeds[PREDICTIONS].first_time or 0)
        if self.claim.metric.endswith("recall"):
            # Catches are known sooner and better, so they choose among the times that the errors allow.
            falls = self.trails.catches.falls()[1][-len(trail) :]
            rises = np.where(rises > max(rises.max() - SHOWN, 0), rises + falls * (falls >= HINTED), 0)
        onset = int(trail.starts[rises.argmax()])
        if (fix := self.improvement(onset)) and self._changes(fix, 1)[1].max(initial=0) >= SHOWN:
            return self.onset(fix)
        return onset

    def improvement(self, onset: int) -> int | None:
        """When the errors fell again, if they are shown to have."""
        trail, falls = self._changes(onset, -1)
        return int(trail.starts[falls.argmax()]) if falls.max(initial=0) >= SHOWN else None

    def is_good(self, start: int) -> bool:
        """Whether there are labels enough to judge the predictions since then, and no sign of a breach."""
        if self._scans:
            return bool(self._from(start, self._fit.worse).max() < FADED)
        return not self._by_windows(start, was_breached=True).breached

    def is_confirmed(self, fix: int, during: float | None) -> bool:
        """Whether the figure since a supposed fix is good, and clearly nearer the limit than the bad one."""
        claim, ever = self.claim, self._ever(fix)
        worst = ever.lower if claim.sign > 0 else ever.upper
        cohorts = self.estimator.cohorts
        middle = claim.limit if during is None else (claim.limit + during) / 2
        clear = worst is not None and claim.sign * worst >= min(claim.sign * middle, claim.sign * claim.limit)
        return (clear or fix + cohorts.horizon < cohorts.watermark) and self.is_good(fix)

    def plausible_onsets(self, start: int, onset: int) -> list[int]:
        """The times that fit the errors and the catches nearly as well as the onset does."""
        trail, rises = self._changes(start, 1)
        if self.claim.metric.endswith("recall"):
            falls = self.trails.catches.falls()[1][-len(trail) :]
            rises = rises + falls * (falls >= HINTED)
        at = min(int(trail.starts.searchsorted(onset)), len(trail) - 1)
        times: list[int] = trail.starts[(rises > rises[at] - HINTED) & (rises > 0)].tolist()
        return times

    @cached_property
    def _scans(self) -> bool:
        if self.claim.metric != "recall" or not (
            self.trails.misses_are_reported and 0 < self.claim.limit < 1
        ):
            return False
        return not self.estimator.windowed()["recall"].reason[[*self.estimator.windows].index(ALL), 0]

    @cached_property
    def _fit(self) -> Fit:
        return Fit(self.trails.recall, 1 / self.claim.limit - 1)

    def _from(self, start: int, evidence: Floats) -> Floats:
        return np.where(self.trails.starts >= start, evidence, 0)

    def _changes(self, start: int, direction: int) -> tuple[Trail, Floats]:
        """Of the trail that shows a change most strongly."""
        trails = [trail.since(start) for trail in self.trails.of(self.claim.metric)]
        found = [(one, Fit(one, one.odds).changes(direction) if len(one) else np.zeros(0)) for one in trails]
        return max(found, key=lambda pair: pair[1].max(initial=0))

    def _by_windows(self, start: int, was_breached: bool = False) -> Verdict:
        claim = self.claim
        breached = {claim} if was_breached else set()
        return self._windows.judge([claim], By(), start, breached, ever=claim.kind == "objective")[0]

    def _ever(self, start: int) -> Verdict:
        """Only the figure of all predictions since then."""
        figure = self._windows.groups(By(), start)[self.claim.metric].listed()[
            [*self.estimator.windows].index(ALL)
        ]
        return replace(self.claim.unjudged, estimate=figure.value, lower=figure.lower, upper=figure.upper)
