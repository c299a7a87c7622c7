"""Two allowances that widen the intervals beyond the noise of counting."""

import numpy as np

from recallwatch.estimate.cohorts import Cohorts, ratio, sums
from recallwatch.estimate.weights import ALIGNED, COUNT, MASS, REPORTED, SEEN, SQUARES, TOTALS, Weighed
from recallwatch.model.events import POSITIVE

_FEWEST_COHORTS = 12
_DRIFT, _DRIFT_IF_CATCHES_FALL, _DRIFT_IF_CATCHES_HOLD = 0.1, 0.08, 0.13
_SMALL_FALL, _LARGE_FALL = 0.05, 0.13


def drift(weighed: Weighed, cohorts: Cohorts) -> float:
    """The standard deviation allowed for the speed of labels, against their learned curve.

    Labels that speed up look like more misses. But a model that gets worse also catches less, and
    faster labels do not do that. So they get more benefit of the doubt while the catches hold up.
    """
    rows, measures = weighed.rows, weighed.measures[TOTALS]
    if not cohorts.sliding or not len(rows):
        return _DRIFT
    lately = next(iter(cohorts.sliding.values())).holds(rows["time"])
    kept = cohorts.recent[cohorts.of(rows)] & (rows["shadow"] == 0)
    flags = kept * rows["flagged"]
    items, flagged, seen, caught = (
        sums(lately.astype(np.intp), values, 2)
        for values in (
            kept * rows.count,
            flags * rows.count,
            flags * measures[SEEN],
            flags * measures[COUNT] * (rows["truth"] == POSITIVE),
        )
    )
    before, now = ratio(caught, seen) * ratio(flagged, items)
    noise = np.sqrt((1 / np.maximum(caught, 1)).sum())
    if now < before * np.exp(-max(_SMALL_FALL, 2.5 * noise)):
        return _DRIFT_IF_CATCHES_FALL
    return _DRIFT_IF_CATCHES_HOLD if now > before * np.exp(1.5 * noise - _LARGE_FALL) else _DRIFT


def dispersion(weighed: Weighed, cohorts: Cohorts) -> float:
    """How many times more than by chance the misses vary, as when one attacker causes several.

    It comes from the differences between neighbouring cohorts, so a real change does not count as noise.
    """
    rows, measures = weighed.rows, weighed.measures[ALIGNED]
    cohort, side = cohorts.of(rows), rows["side"]
    kept = cohorts.recent[cohort] & (rows["shadow"] == 0)
    scaled = kept & (rows["role"] < REPORTED)
    factor = ratio(sums(side, measures[MASS] * scaled, 2), sums(side, measures[SEEN] * scaled, 2))
    factor = np.where(scaled, factor[side], kept) * (rows["truth"] == POSITIVE)
    caught = rows["flagged"] > 0
    recall = ratio((factor * caught) @ measures[COUNT], factor @ measures[COUNT])
    factor *= caught - recall
    variance = cohorts.sums(cohort, factor**2 * measures[SQUARES])
    if np.count_nonzero(variance) < _FEWEST_COHORTS:
        return 1
    surprise = cohorts.sums(cohort, factor * measures[COUNT])[cohorts.recent]
    variance = variance[cohorts.recent]
    found = (np.diff(surprise) ** 2).sum() / (variance[1:] + variance[:-1]).sum()
    error = np.sqrt(3 * variance @ variance) / variance.sum()
    return float(found) if found > 1 + 2 * error else 1
