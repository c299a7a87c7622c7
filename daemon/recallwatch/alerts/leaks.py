"""A feed that still delivers, but may have begun to lose a share of its reports.

Fewer reports may also mean a better model, or another delay. Those begin with the predictions of some day.
A leak begins on a day of the calendar, so that older predictions stop getting the reports that their own
early ones promised. Reports that slow down at every age look the same for weeks, so a leak only warns.
"""

from dataclasses import replace
from functools import cached_property
from itertools import product

import numpy as np

from recallwatch.estimate.cohorts import Cohorts, ratio, sums
from recallwatch.estimate.delays import Triangle
from recallwatch.estimate.label_flow import STEPS, STEPS_IN_A_HORIZON, Flow, LabelFlow
from recallwatch.estimate.labelling import cohort_dispersion
from recallwatch.model.arrays import Floats
from recallwatch.model.label_quality import Leak

# So many steps ago. Before that, too few of the predictions that were waiting are remembered.
_ONSETS = np.arange(4, 3 * STEPS_IN_A_HORIZON // 2, 2)
_SPELL = 7  # steps, over which the flow's dispersion is measured
_BEFORE, _AFTER = 14, np.array([7, 21])  # the steps about an onset in which its flow is looked at
_MOST_KEPT = 0.8  # of a leaking feed's reports. A smaller step may be a delay that wanders.
_LEAST_KEPT = 0.05
# In standard errors. A dip is looked for every day, so chance must all but never make one.
_LIKELY, _CLEAR, _CERTAIN = 1.65, 3.1, 4


def follow_leaks(labels: LabelFlow, before: list[Leak]) -> list[Leak]:
    """Those of the last look as they stand now, and any new one. Each source's are in order of time."""
    cohorts, resent = labels.cohorts, labels.counts.monitor.estimation.resent_by(labels.cohorts.now)
    if not (cohorts.timed and cohorts.watermark) or cohorts.warming_up:
        return before
    leaks = []
    for source in labels.counts.monitor.source_names:
        steps = _Steps(source, labels)
        own = [found for one in before if one.source == source and (found := steps.tested_again(one))]
        if all(one.until for one in own) and (new := steps.new_leak()):
            own += [new] * all(new.since > (one.until or 0) for one in own)
        leaks += [one for one in own if not steps.is_made_good(one)]
    return [one for one in leaks if not resent or one.since >= resent]


class _Steps:
    """The evidence for a step in one source's flow, at each of the onsets."""

    def __init__(self, source: str, labels: LabelFlow) -> None:
        self._source, self._labels, self._reports = source, labels, labels.reported_misses(source)
        self._times = labels.cohorts.watermark - _ONSETS * labels.cohorts.horizon // STEPS_IN_A_HORIZON

    @cached_property
    def _tests(self) -> tuple[Floats, Floats]:
        return _score_tests(self._reports, self._labels.cohorts)

    @cached_property
    def _flow(self) -> Flow:
        return self._labels.flow(self._source)

    def is_made_good(self, leak: Leak) -> bool:
        """Whether most of what it lost has come in a burst, just before it began or at any time since."""
        if not leak.until:
            return False
        cohorts, (came, due, *_) = self._labels.cohorts, self._flow
        onset, end = (
            (cohorts.watermark - time) * STEPS_IN_A_HORIZON // cohorts.horizon
            for time in (leak.since, leak.until)
        )
        thin, before = (
            float(ratio(came[steps].sum(), due[steps].sum()))
            for steps in (slice(end + 1, onset), slice(onset + _BEFORE, onset + 3 * _BEFORE))
        )
        full = max(thin / leak.kept, before)
        surplus = np.convolve((came - full * due)[: onset + _BEFORE], np.ones(_SPELL))
        return bool(surplus.max() > (full - thin) * due[end:onset].sum() / 2 > 0)

    def new_leak(self) -> Leak | None:
        if not self._reports.count.any() or not (dips := _find_dips(self._flow)):
            return None
        scores, information = self._tests
        clarity = scores / np.sqrt(np.maximum(information.diagonal(), 1e-9))
        at = min(dips, key=clarity.tolist().__getitem__)
        # Clusters show more surely between the many cohorts than between a few spells.
        cohorts, reports = self._labels.cohorts, self._reports
        exposure = cohorts.items * reports.learn().of(cohorts)
        clusters = cohort_dispersion(cohorts.sums(reports.cohort, reports.count), exposure, cohorts)
        leak = Leak(self._source, int(self._times[at]), max(dips[at], clusters))
        found = self._measured(leak, at, _LIKELY)
        return found if found and found.is_clear else None

    def tested_again(self, leak: Leak) -> Leak | None:
        """Once its onset is too old to test, the thinner flow must not become the usual one."""
        if not self._reports.count.any():
            return leak
        if leak.since >= self._times[-1]:
            return self._measured(leak, int(np.abs(self._times - leak.since).argmin()), _CLEAR)
        if leak.is_clear and not (leak.until and leak.until < self._times[-1]):
            scores, information = self._tests
            onsets = slice(len(_ONSETS))
            return self._with_end(leak, scores[onsets], information.diagonal()[onsets])
        return leak if leak.is_clear else None

    def _measured(self, leak: Leak, at: int, lead: float) -> Leak | None:
        """None if there is no such step, or a new delay explains more by `lead` standard errors."""
        scores, information = self._tests
        own = np.maximum(information.diagonal(), 1e-9)
        step, error = scores[at] / own[at], np.sqrt(leak.dispersion / own[at])  # in the logarithm of the flow
        explained = scores**2 / own / leak.dispersion
        if step > -_LIKELY * error or explained[len(_ONSETS) :].max() - explained[at] > lead**2:
            return None
        is_clear = bool(step < min(-_CLEAR * error, np.log(_MOST_KEPT)))
        shared = information[at, :at]  # with the later steps
        rises, left = scores[:at] - shared * step, own[:at] - shared**2 / own[at]
        leak = self._with_end(replace(leak, kept=float(np.exp(step))), rises, left)
        if leak.until:  # What came since then has made the step look smaller.
            end = int(np.searchsorted(-self._times, -leak.until))
            step -= shared[end] / own[at] * rises[end] / max(left[end], 1)
        # The score is linear in the flow, so a large step is larger than its logarithm says.
        least = float(np.clip(1 + step - error, _LEAST_KEPT, 1))
        return replace(leak, kept=float(np.exp(step)), least_kept=least, is_clear=is_clear)

    def _with_end(self, leak: Leak, scores: Floats, information: Floats) -> Leak:
        """It has ended where the flow clearly steps up, by at least half of what was lost."""
        information = np.maximum(information, 1)
        clarity = scores / np.sqrt(leak.dispersion * information)
        clarity *= scores / information > -np.log(leak.kept) / 2
        ended = clarity.max(initial=0) > _CERTAIN
        return replace(leak, until=int(self._times[clarity.argmax()]) if ended else None)


def _find_dips(flow: Flow) -> dict[int, float]:
    """The places of the onsets after which the flow fell suddenly, each with its dispersion before."""
    came, due = flow.came, flow.due
    came_by, due_by = (np.append(0, np.cumsum(each)) for each in (came, due))
    delivered, found = np.flatnonzero(came > 0), {}
    for at in np.flatnonzero(delivered.min(initial=STEPS) < _ONSETS).tolist():
        onset = _ONSETS[at]
        past = np.arange(onset + _BEFORE, min(onset + _BEFORE + STEPS_IN_A_HORIZON, STEPS) - _SPELL)
        labels, owed = came[past].sum(), due[past].sum()
        if min(labels, owed) <= 0:
            continue
        usual = labels / owed
        came_in, due_in = (by[past + _SPELL] - by[past] for by in (came_by, usual * due_by))
        dispersion = max(((came_in - due_in) ** 2).sum() / due_in.sum(), 1)
        # Spans end with a delivery, so that the wait for a weekly file is no dip.
        soon, end = delivered[np.maximum(np.searchsorted(delivered, onset - _AFTER, "right") - 1, 0)]
        earlier = onset + np.arange(1, _BEFORE + 1)
        begins, ends = np.array(
            [(onset, end), (earlier[-1], onset), (onset, soon), *product(earlier, [end])]
        ).T
        expected = usual * (due_by[begins] - due_by[ends])
        error = np.sqrt(dispersion * expected * (1 + expected / labels))
        brought = came_by[begins] - came_by[ends]
        after, before, *others = ratio(expected - brought, error)
        shares = ratio(brought, expected, 1)
        if max(shares[0], shares[2]) > _MOST_KEPT * min(shares[1], 1):
            continue
        # A leak is sudden, unlike what a better model does. And labels that came early are not owed again.
        if after > _CERTAIN and before < _CLEAR and min(others) > _LIKELY:
            found[at] = float(dispersion)
    return found


def _score_tests(reports: Triangle, cohorts: Cohorts) -> tuple[Floats, Floats]:
    """Rao's scores and their covariance: for a step in the flow at each onset, then for a change of delay.

    Without either, a count is its cohort's total times its delay's share. Both are left free.
    """
    rows, row = np.unique(reports.cohort, return_inverse=True)
    bins, column = np.unique(reports.low, return_inverse=True)
    seen = sums(row * len(bins) + column, reports.count, len(rows) * len(bins)).reshape(len(rows), -1)
    curve, edges = reports.learn().arrived, reports.edges
    chance = np.diff(curve)[bins] * (bins < reports.lived[rows, None])
    chance = ratio(chance, chance.sum(axis=1, keepdims=True))
    expected = chance * seen.sum(axis=1, keepdims=True)

    oldest, youngest = cohorts.oldest_age[rows, None], cohorts.youngest_age[rows, None]
    onsets = _ONSETS[:, None, None] * cohorts.horizon / STEPS_IN_A_HORIZON
    came = (oldest + youngest - edges[bins] - edges[bins + 1]) / 2
    since = np.clip(0.5 + (onsets - came) / np.hypot(oldest - youngest, np.diff(edges)[bins]), 0, 1)
    later = (youngest < onsets) * (curve[bins] + curve[bins + 1])
    effects = np.concatenate([since, later])
    effects -= (effects * chance).sum(axis=2, keepdims=True)
    weighted, flat = effects * expected, effects.reshape(len(effects), -1)
    by_bin, of_curve = weighted.sum(axis=1), np.diag(expected.sum(axis=0)) - expected.T @ chance
    taken_by_curve = by_bin @ np.linalg.pinv(of_curve, 1e-9, hermitian=True) @ by_bin.T
    return flat @ (seen - expected).ravel(), weighted.reshape(flat.shape) @ flat.T - taken_by_curve
