"""Which segments do worse than the rest, ranked by how little chance explains it."""

import numpy as np
from scipy.special import ndtri, xlogy

from recallwatch.estimate.analysis.populations import effective_size
from recallwatch.estimate.cells import FN, FP, TP, Cells
from recallwatch.estimate.cohorts import ratio
from recallwatch.estimate.metrics import doubts
from recallwatch.model.arrays import Floats

_CHANCE = 0.05  # that any healthy segment of a window is called significantly worse


def shortfall(cells: Cells, metric: str, values: int) -> tuple[Floats, Floats]:
    """Groups are by window, then by the `values` of one field; so are the results.

    They are how many standard errors each lies under the others (NaN if it does not), and the others' figure.
    """
    estimate, errors = (cells.aligned, FN) if metric == "recall" else (cells.totals, FP)
    trusted = doubts(cells, metric) == 0
    mine = np.array(
        [
            (np.maximum(measure[:, cell], 0) * trusted).reshape(-1, values)
            for measure in (estimate.count, estimate.variance)
            for cell in (TP, errors)
        ]
    )
    others = np.maximum(mine.sum(axis=2, keepdims=True) - mine, 0)
    unit = estimate.unit[:, errors // 2].reshape(-1, values)
    (own, own_size), (rest, rest_size) = (
        (ratio(hits, hits + misses, np.nan), effective_size(hits, misses, (of_hits, of_misses), unit))
        for hits, misses, of_hits, of_misses in (mine, others)
    )
    # The likelihood ratio test of the two shares, less half a label, which keeps it honest for a handful.
    pooled = ratio(own * own_size + rest * rest_size, own_size + rest_size)
    near = np.minimum(own + 0.5 / np.maximum(own_size, 0.5), pooled)
    far = np.maximum(rest - 0.5 / np.maximum(rest_size, 0.5), pooled)
    deviance = 2 * (own_size * _divergence(near, pooled) + rest_size * _divergence(far, pooled))
    return np.where(own < rest, np.sqrt(np.maximum(deviance, 0)), np.nan), rest


def significant_from(tests: int) -> float:
    return float(-ndtri(_CHANCE / tests))


def _divergence(share: Floats, usual: Floats) -> Floats:
    other = 1 - share
    found = xlogy(share, ratio(share, usual, 1)) + xlogy(other, ratio(other, 1 - usual, 1))
    return np.asarray(found, np.float64)
