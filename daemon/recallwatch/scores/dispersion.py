"""How much more than by chance the misses vary, as when one attacker causes several."""

import numpy as np

from recallwatch.batches.events import POSITIVE
from recallwatch.scores.cohorts import Cohorts, ratio, sums
from recallwatch.scores.weights import ALIGNED, COUNT, MASS, REPORTED, SEEN, SQUARES, Weighed

_FEWEST_COHORTS = 12


def dispersion(weighed: Weighed, cohorts: Cohorts) -> float:
    """From the differences between neighbouring cohorts, so that a real change does not count as noise."""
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
