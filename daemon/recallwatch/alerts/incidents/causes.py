"""Which versions, segments and classes a drop belongs to, and what it has cost."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from recallwatch.alerts.incidents.change_points import FADED, HINTED
from recallwatch.alerts.incidents.trails import Trails, catch_exposure, labels_of
from recallwatch.estimate.cohorts import Span, ratio
from recallwatch.estimate.estimator import By, Estimator, Groups
from recallwatch.model.arrays import Floats
from recallwatch.model.incidents import Cause, Incident
from recallwatch.model.time import PERIOD

_MOST_CAUSES = 5
_LEAST_SHARE = 0.1  # of the drop


def excess(seen: Floats, exposure: Floats) -> Floats:
    """For each part, the evidence that its rate is over that of the others. It is negative if under."""
    due = exposure * ratio(seen.sum(), exposure.sum())
    rest, rest_due = (np.maximum(seen.sum() - each, 0) for each in (seen, due))
    evidence = xlogy(seen, ratio(seen, due, 1)) + xlogy(rest, ratio(rest, rest_due, 1))
    return np.asarray(np.sign(seen - due) * evidence)


def _gain(before: Floats, after: Floats, exposure_before: Floats, exposure_after: Floats) -> Floats:
    """For each part, the evidence that its rate has risen by more than that of the others."""
    # Given both counts of a part, its later one is binomial, with odds in proportion to this.
    odds, both = (exposure_after + 1e-9) / (exposure_before + 1e-9), before + after
    common = float(after.sum() + 0.5) / float(before @ np.minimum(odds, 1e3) + 0.5)
    for _ in range(5):
        chance = common * odds / (1 + common * odds)
        common *= (
            (after.sum() + 0.5) / (both @ chance + 0.5) * (both @ (1 - chance) + 0.5) / (before.sum() + 0.5)
        )
    due = both * common * odds / (1 + common * odds)

    def deviance(late: Floats, expected: Floats, whole: Floats) -> Floats:
        early = np.maximum(whole - late, 0)
        return np.asarray(
            xlogy(late, ratio(late, expected, 1)) + xlogy(early, ratio(early, whole - expected, 1))
        )

    others = (np.maximum(each.sum() - each, 0) for each in (after, due, both))
    return np.asarray(np.sign(after - due) * (deviance(after, due, both) + deviance(*others)))


class Contrast(NamedTuple):
    """Arrays are by part."""

    share: Floats  # of the drop
    size: Floats  # the share that it would have if it were like the rest
    evidence: Floats  # that it is not like the rest


def by_errors(hits: Floats, errors: Floats, visibility: Floats, limit_odds: float | None) -> Contrast:
    """Arrays are by part, before the onset and then after it.

    A part stands out if it has more of the errors than it used to, and is now worse than the others. With
    nothing before the onset the second is enough, and the drop is measured from `limit_odds`.
    """
    due = hits * visibility  # errors, at even odds
    worse = _gain(hits[1], errors[1], np.ones(hits.shape[1]), visibility[1])
    if has_past := due[0].sum() > 0:
        odds = errors[0].sum() / due[0].sum()
        # A part that is new has no past in which to have been the same.
        is_new = hits[0] + errors[0] == 0
        worse = np.where(is_new, worse, np.minimum(worse, _gain(errors[0], errors[1], *visibility)))
    else:
        odds = limit_odds or 0
    extra = errors - odds * due
    extra = extra[1] - (extra[0] * due[1].sum() / due[0].sum() if has_past else 0)
    return Contrast(ratio(extra, extra.sum()), ratio(due[1], due[1].sum()), worse)


def by_catches(catches: Floats, exposure: Floats) -> Contrast:
    """A part stands out if its catches for each prediction fell by more than the others' did."""
    overall = ratio(catches[0].sum(), exposure[0].sum())
    due = exposure[1] * np.where(exposure[0] > 0, ratio(catches[0], exposure[0]), overall)
    lost = due - catches[1]
    return Contrast(ratio(lost, lost.sum()), ratio(due, due.sum()), -_gain(catches[0], catches[1], *exposure))


class Suspects:
    """The parts of a monitor, compared between the time `before` an incident and the time `during` it."""

    def __init__(self, trails: Trails, incident: Incident, before: Span, during: Span) -> None:
        self._trails, self._incident, self._spans = trails, incident, [before, during]
        self._estimator = trails.estimator

    def causes(self, arrivals: Collection[str]) -> tuple[Cause, ...]:
        """They are ranked by how much more of the drop they explain than their size would.

        `arrivals` are the versions that came at the onset. They are suspects though nothing ran beside them.
        """
        monitor = self._estimator.monitor
        kinds = [By(field=field) for field in monitor.segments if field != PERIOD]  # That is when, not why.
        kinds += [By(model=True)] * (self._estimator.only_model is None)
        kinds += [By(classes=True)] * (monitor.task != "binary")
        found = [one for by in kinds for one in self._ranked(by, arrivals, len(kinds))]
        return tuple(cause for _, cause in sorted(found, key=lambda one: -one[0])[:_MOST_CAUSES])

    def versions(self, arrivals: Collection[str]) -> list[Cause]:
        return [cause for _, cause in self._ranked(By(model=True), arrivals, 1)]

    def _ranked(self, by: By, arrivals: Collection[str], kinds: int) -> list[tuple[float, Cause]]:
        groups = self._estimator.estimate(self._spans, by)
        if not groups.subjects:
            return []
        shadows = np.array([one.model in self._estimator.monitor.shadow for one in groups.subjects])
        arrived = np.array([one.model in arrivals for one in groups.subjects])
        best: dict[int, tuple[float, float]] = {}
        # The more parts there are, the further the luckiest one stands out by chance.
        needed = HINTED + np.log(kinds * len(groups.subjects))
        for contrast, dispersion in self._contrasts(groups, by, 1.0 * ~shadows):
            stands_out = contrast.evidence / dispersion >= needed
            share = np.minimum(contrast.share, 1)
            for at in np.flatnonzero((share >= _LEAST_SHARE) & stands_out | arrived & (share > 0.5)).tolist():
                rank = float((share[at] - contrast.size[at]) * stands_out[at])
                best[at] = max(best.get(at, (-np.inf, 0)), (rank, float(share[at])))
        return [(rank, Cause(share, *groups.subjects[at])) for at, (rank, share) in best.items()]

    def _contrasts(self, groups: Groups, by: By, deciding: Floats) -> list[tuple[Contrast, float]]:
        """Only those of what has itself moved, each with its dispersion."""
        incident, trails, found = self._incident, self._trails, []
        for metric in ("recall", "precision"):
            if incident.objective.endswith("precision" if metric == "recall" else "recall"):
                continue
            hits, errors, visibility = labels_of(groups.matrix, metric)
            hits, errors = hits * deciding, errors * deciding
            dispersion = trails.of(metric)[0].dispersion if trails.exist else 1
            due = (hits * visibility).sum(axis=1)
            limit = 1 / incident.limit - 1 if incident.objective.endswith(metric) and incident.limit else None
            if not due[0] or excess(errors.sum(axis=1), due)[1] / dispersion >= FADED:
                found.append((by_errors(hits, errors, visibility, limit), dispersion))
            if metric == "recall" and trails.exist and not by.classes:
                exposure = catch_exposure(groups) * deciding
                dispersion = trails.catches.dispersion
                if -excess(hits.sum(axis=1), exposure.sum(axis=1))[1] / dispersion >= FADED:
                    found.append((by_catches(hits, exposure), dispersion))
        return found


def with_toll(incident: Incident, estimator: Estimator, before: Span, during: Span) -> Incident:
    groups = estimator.estimate([before, during])
    earlier, estimate = (one.value for one in groups[incident.objective].listed())
    usual_recall, recall = (one.value for one in groups["recall"].listed())
    usual_cost, cost = (one.value for one in groups["cost_per_prediction"].listed())
    if earlier is None:
        usual_recall = incident.limit if incident.objective == "recall" else None
        usual_cost = incident.limit if incident.objective == "cost_per_prediction" else None

    def extra(more: float | None, less: float | None, times: Floats) -> float | None:
        return None if more is None or less is None else max(more - less, 0) * float(times[1, 0])

    return replace(
        incident,
        estimate=estimate,
        earlier=earlier,
        extra_misses=extra(usual_recall, recall, groups.matrix.caught.value + groups.matrix.missed.value),
        extra_cost=extra(cost, usual_cost, groups.items.flags + groups.items.passed),
    )
