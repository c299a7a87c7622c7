"""Which segments do worse than the rest, ranked by how little chance explains it."""

import numpy as np
from scipy.special import ndtri, xlogy

from recallwatch.estimate.cohorts import ratio
from recallwatch.estimate.estimator import By, Estimator, Groups
from recallwatch.estimate.intervals import Tally, effective_size
from recallwatch.estimate.metrics import precision_split, recall_split
from recallwatch.model.analysis import WorstSegment
from recallwatch.model.arrays import Floats
from recallwatch.model.estimates import Result

_CHANCE = 0.05  # that any healthy segment of a window is called significantly worse
_MOST_OF_THE_WORST = 20  # in a window


def worst_segments(estimator: Estimator, results: dict[str, list[Result]]) -> list[WorstSegment]:
    """`results` has those of each field, by window and then by value."""
    ranked = ("recall",) if estimator.monitor.flags_everything else ("recall", "precision")
    fields = {field: estimator.windowed(By(field=field)) for field in results}
    tests = len(ranked) * sum(len(groups.subjects) for groups in fields.values())
    gaps = [
        (field, metric, *_shortfall(groups, metric)) for field, groups in fields.items() for metric in ranked
    ]
    found = []
    for at, window in enumerate(estimator.windows):
        candidates = [
            (float(gap[at, value]), metric, results[field][at * gap.shape[1] + value], float(rest[at, value]))
            for field, metric, gap, rest in gaps
            for value in np.argsort(-gap[at])[:_MOST_OF_THE_WORST].tolist()
            if not np.isnan(gap[at, value])
        ]
        candidates.sort(key=lambda candidate: -candidate[0])
        found += [
            WorstSegment(
                window,
                result.segment,
                metric,
                result.figures[metric],
                rest,
                bool(gap > -ndtri(_CHANCE / tests)),
            )
            for gap, metric, result, rest in candidates[:_MOST_OF_THE_WORST]
            if result.segment
        ]
    return found


def _shortfall(groups: Groups, metric: str) -> tuple[Floats, Floats]:
    """The standard errors that each value lies under the others (or NaN), and the others' figure."""
    trusted = groups[metric].reason == 0
    mine = [
        Tally(one.count * trusted, one.variance * trusted, one.unit, one.thin)
        for one in (recall_split if metric == "recall" else precision_split)(groups.matrix, 0.5)
    ]

    def without_own(values: Floats) -> Floats:
        return np.asarray(np.maximum(values.sum(axis=1, keepdims=True) - values, 0))

    others = [Tally(without_own(one.count), without_own(one.variance), one.unit, one.thin) for one in mine]
    (own, own_size), (rest, rest_size) = (
        (ratio(hits.count, hits.count + errors.count, np.nan), effective_size(hits, errors))
        for hits, errors in (mine, others)
    )
    # The likelihood ratio test of the two shares, less half a label, which keeps it honest for a handful.
    pooled = ratio(own * own_size + rest * rest_size, own_size + rest_size)
    near = np.minimum(own + 0.5 / np.maximum(own_size, 0.5), pooled)
    far = np.maximum(rest - 0.5 / np.maximum(rest_size, 0.5), pooled)
    deviance = 2 * (own_size * _divergence(near, pooled) + rest_size * _divergence(far, pooled))
    return np.where(own < rest, np.sqrt(np.maximum(deviance, 0)), np.nan), rest


def _divergence(share: Floats, usual: Floats) -> Floats:
    other = 1 - share
    found = xlogy(share, ratio(share, usual, 1)) + xlogy(other, ratio(other, 1 - usual, 1))
    return np.asarray(found, np.float64)
