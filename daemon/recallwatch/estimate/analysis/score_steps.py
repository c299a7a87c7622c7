"""The steps of a curve: the bins of the grid, or finer cells where the scores crowd."""

from typing import NamedTuple

import numpy as np

from recallwatch.estimate.cohorts import STRAY_SHARE, sums
from recallwatch.estimate.lots import distinct
from recallwatch.model.arrays import Floats, Ints
from recallwatch.store.counts.rows import Rows
from recallwatch.store.join.score_cells import (
    CROWDED,
    FINE_ENOUGH,
    cells_of,
    digits_for,
    lowest_scores,
    places_of,
    ties,
)
from recallwatch.store.join.score_grid import SCORE_EDGES

_MOST_TIES = 0.1  # They can move an area under a curve by half as much.


class Steps(NamedTuple):
    """Lowest first."""

    bins: Ints
    lowest_scores: Floats
    of_row: Ints
    are_too_coarse: bool = False  # Many scores that are known to differ fall together.


def score_steps(rows: Rows) -> Steps:
    (bins,), bin_of_row = distinct(rows["bin"])
    by_bin = Steps(bins, SCORE_EDGES[bins], bin_of_row)
    if not rows["score_cell"].any():
        return by_bin
    scores, first, score_of_row = np.unique(
        lowest_scores(rows["bin"], rows["score_cell"]), return_index=True, return_inverse=True
    )
    counts, of_score = sums(score_of_row, rows.count, len(scores)), bin_of_row[first]
    if ties(of_score, counts) <= CROWDED:
        return by_bin
    own_bins = bins[of_score]
    digits = digits_for(scores, own_bins, counts, FINE_ENOUGH)
    places = _shared_places(rows, bin_of_row, len(bins))[of_score]
    edges = lowest_scores(own_bins, cells_of(scores, own_bins, digits, places))
    lowest, first, step = np.unique(edges, return_index=True, return_inverse=True)
    return Steps(own_bins[first], lowest, step[score_of_row], ties(step, counts) > _MOST_TIES)


def _shared_places(rows: Rows, bin_of_row: Ints, bins: int) -> Ints:
    """For each bin, the decimal places that all but a stray few of its scores were counted with."""
    places, kind = np.unique(places_of(rows["score_cell"]), return_inverse=True)
    so_far = sums(bin_of_row * len(places) + kind, rows.count, bins * len(places)).reshape(bins, -1).cumsum(1)
    shared: Ints = places[np.argmax(so_far > STRAY_SHARE * so_far[:, -1:], axis=1)]
    return shared
