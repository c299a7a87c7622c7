"""A feed that still delivers, but has begun to lose a share of its reports.

Fewer reports may also mean a better model, or another delay. Those begin with the predictions of some day.
A leak begins on a day of the calendar, so that older predictions stop getting the reports that their own
early ones promised.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from recallwatch.estimate.cohorts import Cohorts, ratio, sums
from recallwatch.estimate.delays import Triangle
from recallwatch.estimate.label_flow import STEPS, STEPS_IN_A_HORIZON
from recallwatch.model.arrays import Floats, Ints

_ONSETS = np.arange(4, STEPS_IN_A_HORIZON + 1, 2)  # so many steps ago
_SPELL = 7  # steps, over which the flow's dispersion is measured
_BEFORE, _AFTER = 14, np.array([7, 21])  # the steps about an onset in which its flow is looked at
_MOST_KEPT = 0.8  # of a leaking feed's reports. A smaller step may be a delay that wanders.
# In standard errors. A dip is looked for every day, so chance must all but never make one.
_LIKELY, _CLEAR, _CERTAIN = 1.65, 3.1, 4.5


class Dips(NamedTuple):
    """The onsets after which a source's flow was clearly under its usual one."""

    onsets: Ints
    dispersion: Floats  # of the flow before each


class Leak(NamedTuple):
    onset: int  # so many steps ago
    kept: float  # the share of reports that still come


def find_dips(came: Floats, due: Floats, *, known: bool) -> Dips:
    """`came` and `due` are those of a `Flow`. `known` says that the source is missing already."""
    came_by, due_by = (np.append(0, np.cumsum(each)) for each in (came, due))
    delivered, found = np.flatnonzero(came > 0), []
    for onset in _ONSETS[delivered.min(initial=STEPS) < _ONSETS]:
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
        if not known and shares[0] > _MOST_KEPT * min(shares[1], 1):
            continue
        # A leak is sudden, unlike what a better model does. And labels that came early are not owed again.
        if after > (_CLEAR if known else _CERTAIN) and before < _CLEAR and min(others) > _LIKELY:
            found.append((onset, dispersion))
    onsets, dispersions = np.reshape(found, (-1, 2)).T
    return Dips(onsets.astype(np.intp), dispersions)


def find_leak(dips: Dips, reports: Triangle, cohorts: Cohorts, *, known: bool) -> Leak | None:
    """The likeliest of the dips, if it is a leak that has not been mended."""
    if not reports.count.any():
        return None
    scores, information = _score_tests(reports, cohorts)
    own = np.maximum(information.diagonal(), 1e-9)
    tried = np.searchsorted(_ONSETS, dips.onsets)
    best = np.argmin(scores[tried] / np.sqrt(own[tried]))
    at, dispersion = tried[best], dips.dispersion[best]
    kept = scores[at] / own[at]  # the logarithm of the share of reports that still come
    error = np.sqrt(dispersion / own[at])
    if kept > (-_LIKELY * error if known else min(-_CLEAR * error, np.log(_MOST_KEPT))):
        return None
    explained = scores**2 / own / dispersion
    if explained[len(_ONSETS) :].max() - explained[at] > (_CLEAR if known else _LIKELY) ** 2:
        return None  # The newer predictions have another delay.
    # The later steps, given this one.
    shared = information[at, :at]
    rise, left = scores[:at] - shared * kept, np.maximum(own[:at] - shared**2 / own[at], 1)
    mended = (rise > _CLEAR * np.sqrt(dispersion * left)).any()
    return None if mended else Leak(int(_ONSETS[at]), float(np.exp(kept)))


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
