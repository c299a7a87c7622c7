"""What the labels say of one claim about the whole monitor, for the predictions from any time on."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from recallwatch.alerts.incidents.change_points import FADED, HINTED, MENDED, SHOWN, Fit
from recallwatch.alerts.incidents.signs import ChangePoint, likeliest_change, lost_catches, shortfall
from recallwatch.alerts.incidents.trails import Trails
from recallwatch.alerts.verdicts import Claim, Windows
from recallwatch.estimate.estimator import By
from recallwatch.model.arrays import Floats
from recallwatch.model.estimates import ALL
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.incidents import Grounds
from recallwatch.model.results import Verdict

_FEWEST_PERIODS = 10  # With fewer, a change cannot be told from the usual scatter.


class Inquiry:
    """Recall from slow reports is judged by a scan over change points, and all else by the windows."""

    def __init__(self, claim: Claim, trails: Trails, windows: Windows) -> None:
        self.claim, self.trails, self._windows = claim, trails, windows
        self.estimator = trails.estimator
        self._changes: dict[tuple[int, bool], ChangePoint | None] = {}

    def verdict(self, start: int, *, was_breached: bool = False) -> Verdict:
        verdict = self._by_windows(start, was_breached)
        if not self._scans:
            return verdict
        evidence = self._from(start, self._shortfall)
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

    def suspicion(self, start: int, suspected_at: int) -> tuple[Grounds, int] | None:
        """The grounds for one, and the time that they point to. `suspected_at` is when one arose, or PAST."""
        trails, cohorts = self.trails, self.estimator.cohorts
        if (
            self.claim.metric != "recall"
            or not (trails.exist and cohorts.timed)
            or not 0 < self.claim.limit < 1
        ):
            return None
        lost = lost_catches(trails.catches, trails.recall, self.claim.limit)
        signs: dict[Grounds, Floats] = {"catches_fell": self._from(cohorts.watermark - cohorts.horizon, lost)}
        if self._scans:
            signs["early_errors"] = np.where(self._fit.worse > 0, self._fit.worse_at_usual_speed, 0)
        needed = np.where(trails.starts < suspected_at, FADED, HINTED)
        for grounds, sign in signs.items():
            if (evidence := self._from(start, sign * (sign >= needed))).any():
                return grounds, int(trails.starts[evidence.argmax()])
        return None

    def onset(self, start: int) -> int | None:
        """Of the latest drop since then. Without a drop, the predictions were bad from the first."""
        if not self.trails.exist:
            return None
        rise = self._change(start, worse=True)
        if rise is None or (rise.evidence < HINTED and self._ever(start).is_past):
            return max(start, self.estimator.counts.feeds[PREDICTIONS].first_time or 0)
        fix = self.improvement(rise.time)
        again = self._change(fix, worse=True) if fix else None
        return self.onset(fix) if fix and again and again.evidence >= SHOWN else rise.time

    def plausible_onsets(self, start: int) -> list[int]:
        rise = self._change(start, worse=True)
        return rise.plausible if rise and rise.evidence >= HINTED else []

    def improvement(self, onset: int) -> int | None:
        """When the errors fell again, if they are shown to have."""
        fall = self._change(onset, worse=False)
        return fall.time if fall and fall.evidence >= MENDED else None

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

    @cached_property
    def _scans(self) -> bool:
        if self.claim.metric != "recall" or not (
            self.trails.misses_are_reported and 0 < self.claim.limit < 1
        ):
            return False
        if len(self.trails.starts) < _FEWEST_PERIODS:
            return False
        return not self.estimator.windowed()["recall"].reason[[*self.estimator.windows].index(ALL), 0]

    @cached_property
    def _fit(self) -> Fit:
        return Fit(self.trails.recall, 1 / self.claim.limit - 1)

    @cached_property
    def _shortfall(self) -> Floats:
        return shortfall(self._fit, self.trails.catches)

    def _from(self, start: int, evidence: Floats) -> Floats:
        return np.where(self.trails.starts >= start, evidence, 0)

    def _change(self, start: int, *, worse: bool) -> ChangePoint | None:
        """The likeliest since then, in whichever of the metric's trails shows one most strongly."""
        if (start, worse) not in self._changes:
            trails = self.trails
            found = [
                likeliest_change(
                    trail.since(start), trails.catches if trail is trails.recall else None, worse=worse
                )
                for trail in trails.of(self.claim.metric)
            ]
            self._changes[start, worse] = max(filter(None, found), default=None)
        return self._changes[start, worse]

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
