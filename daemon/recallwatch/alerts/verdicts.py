"""Whether a figure is past its limit: decided on evidence, once, and without flapping."""

from collections.abc import Set
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from recallwatch.estimate.cohorts import Span
from recallwatch.estimate.estimates import INTERVAL, REASON_CODES, UNBOUNDED
from recallwatch.estimate.estimator import By, Estimator, Groups, Subject
from recallwatch.estimate.matrix import PENDING
from recallwatch.model.arrays import Floats
from recallwatch.model.estimates import ALL
from recallwatch.model.results import Verdict
from recallwatch.store.counts.timeline import PAST

ALARM = 0.0025  # the chance, at one look at one window, of a breach where the figure is at its limit
_RELIEF = 0.2  # a breach lasts until no window shows it even at this chance
_WIDEST_INTERVAL = 0.4  # of a ratio that can be judged; for a cost, of the cost and its limit together


class Claim(NamedTuple):
    """That a metric of the monitor, or of one segment, class or version, keeps to a limit."""

    metric: str
    limit: float
    kind: Literal["objective", "baseline"] = "objective"
    segment: tuple[str, str] | None = None
    class_name: str | None = None
    model: str | None = None

    @classmethod
    def of(cls, verdict: Verdict) -> "Claim":
        return cls(
            verdict.objective, verdict.limit, verdict.kind, verdict.segment, verdict.class_name, verdict.model
        )

    @property
    def unjudged(self) -> Verdict:
        verdict = Verdict(self.metric, self.limit, self.kind, breached=False, judged=False)
        return replace(verdict, segment=self.segment, class_name=self.class_name, model=self.model)

    @property
    def sign(self) -> int:
        """A figure times this is better the higher it is."""
        return -1 if self.metric == "cost_per_prediction" else 1


class Windows:
    """Judges claims on the monitor's windows, without the predictions before a given time."""

    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        self._cut: dict[tuple[int, By], Groups] = {}

    def groups(self, by: By, start: int = PAST) -> Groups:
        estimator = self._estimator
        if start == PAST:
            return estimator.windowed(by)
        if (start, by) not in self._cut:
            spans = [Span(max(span.start, start)) for span in estimator.windows.values()]
            self._cut[start, by] = estimator.estimate(spans, by)
        return self._cut[start, by]

    def judge(
        self,
        claims: list[Claim],
        by: By,
        start: int,
        breached: Set[Claim],
        looks: int = 1,
        *,
        ever: bool = True,
    ) -> list[Verdict]:
        """The claims are about one metric. Without `ever`, only the sliding windows are heard."""
        groups, spans = self.groups(by, start), self._estimator.windows
        places = {subject: at for at, subject in enumerate(groups.subjects)}
        chosen = {one: places.get(Subject(one.model, one.segment, one.class_name)) for one in claims}
        found = {claim: at for claim, at in chosen.items() if at is not None}
        sliding = [*self._estimator.cohorts.sliding]
        windows = sliding if sliding and not ever else [*sliding, ALL]
        verdicts = judge(groups, [*found.values()], windows, [*found], breached, looks)
        return [
            replace(one, since=start) if one.window and spans[one.window].start < start else one
            for one in verdicts
        ] + [claim.unjudged for claim in claims if claim not in found]


def judge(
    groups: Groups,
    chosen: list[int],
    windows: list[str],
    claims: list[Claim],
    breached_before: Set[Claim],
    looks: int = 1,
) -> list[Verdict]:
    """The claims are about one metric, each of a `chosen` group. Further spans than `windows` are ignored.

    ALL never forgets a bad month, so it is heard only where no window with enough evidence speaks against it.
    `looks` is how many claims share one budget of false alarms.
    """
    if not claims:
        return []
    metric = claims[0].metric
    found, part = groups[metric], np.ix_(range(len(windows)), chosen)
    sign = claims[0].sign
    chances = np.array([ALARM / looks, _RELIEF])[:, None, None]
    levels = np.concatenate([1 - chances if sign > 0 else chances, INTERVAL[::sign]])
    best, fair, low, high = (sign * each[part] for each in found.quantile(levels))
    value, labels, outcomes = found.value[part], found.labels[part], groups.outcomes[part]
    limit = sign * np.array([claim.limit for claim in claims])

    filled = outcomes.sum(axis=-1) > 0
    # Silence alone shows nothing while labels may yet come.
    unfounded = (best < limit) & (labels == 0) & (outcomes[..., PENDING] > 0)
    shown = filled & (best < limit) & ~unfounded
    scale: Floats | float = 1 if sign > 0 else np.abs(value) + np.abs(limit)
    enough = shown | ~np.isnan(value) & ((low >= limit) | (high - low <= _WIDEST_INTERVAL * scale))
    enough &= ~unfounded
    sliding = np.array([window != ALL for window in windows])[:, None]
    heard = sliding | ~(sliding & enough & (fair >= limit)).any(axis=0)
    judged, breached = (enough & heard).any(axis=0), (shown & heard).any(axis=0)
    lingers = (filled & heard & (fair < limit)).any(axis=0) | ~judged
    # A breach outlasts a lack of labels, but not the finding that the figure has no meaning.
    lingers &= ~np.isin(found.reason[part], [REASON_CODES[name] for name in UNBOUNDED]).all(axis=0)
    strongest = np.where(heard & (enough | filled & ~judged), best, np.inf).argmin(axis=0)

    verdicts = []
    for at, (claim, window) in enumerate(zip(claims, strongest.tolist(), strict=True)):
        firing = bool(breached[at] or (lingers[at] and claim in breached_before))
        there, known = bool(filled[window, at]), not np.isnan(value[window, at])
        ends = [float(sign * each[window, at]) for each in (low, value, high)]
        verdicts.append(
            Verdict(
                claim.metric,
                claim.limit,
                claim.kind,
                firing,
                bool(judged[at]),
                windows[window] if there else None,
                float(value[window, at]) if known else None,
                float(sign * best[window, at]) if there else None,
                float(labels[window, at]),
                claim.segment,
                claim.class_name,
                claim.model,
                lower=min(ends) if known else None,
                upper=max(ends) if known else None,
            )
        )
    return verdicts
