"""Finer cells for scores that crowd into a few bins of the grid, such as 0.8001 to 0.8009.

A cell is a decimal number with a stated number of places, and holds the scores from that number up to the
next. Each prediction keeps the cell that it was given, so it is counted out where it was counted in, whatever
is learnt of its model later. Stored state depends on the code of a cell.
"""

from dataclasses import dataclass, field

import numpy as np

from recallwatch.model.arrays import Floats, Ints, run_starts
from recallwatch.model.events import Names
from recallwatch.store.join.score_grid import SCORE_EDGES, encode_scores, score_bins

NO_CELL = 0
MOST_DIGITS = 15  # beyond those of the bin, as far as a float has them

# Ties are measured as the share of pairs of different scores that fall together.
CROWDED = 1 / 100
FINE_ENOUGH = 1 / 500
_FIRST_SAMPLE, _SAMPLE = 256, 2048
_FROM_A_BATCH = 1024
_MOST_MODELS = 1000
_REACH = 5  # in bins; the rare positives lie in a tail beside the crowd
_LARGEST_POWER = 290  # of ten, with room for the digits below the largest float
_EXACT_DIGITS = 15
_PLACE_BITS = 10
_NO_PLACES = -_LARGEST_POWER - 1  # those of NO_CELL, which are fewer than any other's

# The decimal places of each bin's width, and the most that a float can tell apart there.
_WIDTHS = np.concatenate([[1.0], np.diff(SCORE_EDGES[1:]), [1e300]])
_PLACES = -np.floor(np.log10(_WIDTHS) + 0.1).astype(np.int64)
_SIZES = np.concatenate([[1.0], np.abs(SCORE_EDGES[1:]) + _WIDTHS[1:]])
_MOST_PLACES = np.minimum(_EXACT_DIGITS - np.ceil(np.log10(_SIZES)).astype(np.int64), _LARGEST_POWER)


def cells_of(scores: Floats, bins: Ints, digits: int, most_places: Ints | int = _LARGEST_POWER) -> Ints:
    """Cells with `digits` more places than their bins have, as far as that is possible."""
    places = np.minimum(np.minimum(_PLACES[bins] + digits, _MOST_PLACES[bins]), most_places)
    possible = (places > _PLACES[bins]) & (places >= -_LARGEST_POWER)
    possible &= np.abs(scores) <= _SIZES[bins]  # The outermost bins also hold all that lies beyond them.
    places, scores = places * possible, np.where(possible, scores, 0)
    number = np.floor(scores * 10.0**places)
    number -= _decimal(number, places) > scores
    number += _decimal(number + 1, places) <= scores
    cells: Ints = (number.astype(np.int64) << _PLACE_BITS | places - _NO_PLACES) * possible
    return cells


def places_of(cells: Ints) -> Ints:
    places: Ints = (cells.astype(np.int64) & (1 << _PLACE_BITS) - 1) + _NO_PLACES
    return places


def lowest_scores(bins: Ints, cells: Ints) -> Floats:
    """Where each cell starts, or else its bin."""
    starts = _decimal((cells.astype(np.int64) >> _PLACE_BITS).astype(np.float64), places_of(cells))
    return np.where(cells == NO_CELL, SCORE_EDGES[bins], np.maximum(starts, SCORE_EDGES[bins]))


def _decimal(number: Floats, places: Ints) -> Floats:
    # One operation on exact numbers rounds as parsing the decimal does. Powers up to 1e22 are exact.
    power = 10.0 ** np.abs(places)
    return number / np.where(places >= 0, power, 1) * np.where(places >= 0, 1, power)


def ties(groups: Floats | Ints, counts: Floats | Ints) -> float:
    """Each distinct score, in order, has its count and the group that it falls in."""
    together = np.add.reduceat(counts, np.flatnonzero(run_starts(groups)))
    return float((together @ together - counts @ counts) / counts.sum() ** 2)


def digits_for(scores: Floats, bins: Ints, counts: Floats | Ints, most_ties: float) -> int:
    """The fewest further digits that tell these distinct scores apart well enough."""
    for digits in range(1, MOST_DIGITS):
        if ties(lowest_scores(bins, cells_of(scores, bins, digits)), counts) <= most_ties:
            return digits
    return MOST_DIGITS


@dataclass
class _Model:
    """Until enough of a model's scores have been seen, all of them get the finest cells."""

    digits: int = MOST_DIGITS
    crowded: Ints | None = None  # the bins that get cells
    sample: list[float] = field(default_factory=list)

    def learn(self, scores: Floats) -> None:
        self.sample += scores.tolist()
        if len(self.sample) < (_FIRST_SAMPLE if self.crowded is None else _SAMPLE):
            return
        distinct, counts = np.unique(self.sample, return_counts=True)
        bins, self.sample = score_bins(encode_scores(distinct)), []
        # The bar is lower here than where the cells are used, since this is only a sample.
        if ties(bins, counts) <= CROWDED * 0.7:
            self.digits, self.crowded = 0, bins[:0]
            return
        self.digits = digits_for(distinct, bins, counts, FINE_ENOUGH)
        common = np.flatnonzero(np.bincount(bins, counts) > counts.sum() * FINE_ENOUGH)
        self.crowded = np.unique(common[:, None] + np.arange(-_REACH, _REACH + 1))


class Crowding:
    """Follows where each model's scores crowd. It is not saved, and starts afresh after a restart."""

    def __init__(self) -> None:
        self._models: dict[str, _Model] = {}

    def cells(self, scores: Floats, codes: Ints, models: Names) -> Ints | None:
        """`codes` are those of the grid. None if no score needs a cell, which is the usual case."""
        if len(self._models) > _MOST_MODELS:
            self._models.clear()
        known = [self._models.setdefault(name, _Model()) for name in models.values[:_MOST_MODELS]]
        is_new = any(model.crowded is None for model in known)
        step = 1 if is_new else len(scores) // _FROM_A_BATCH + 1
        for code, rows in _by_model(scores[::step], models.codes[::step], len(known)):
            known[code].learn(scores[::step][rows[:: len(rows) // _SAMPLE + 1]])
        if not any(model.digits for model in known):
            return None
        cells, bins = np.zeros(len(scores), np.int64), score_bins(codes)
        for code, rows in _by_model(scores, models.codes, len(known)):
            if (model := known[code]).digits:
                rows = (
                    rows if model.crowded is None else rows[np.isin(bins[rows], model.crowded, kind="table")]
                )
                cells[rows] = cells_of(scores[rows], bins[rows], model.digits)
        return cells if cells.any() else None


def _by_model(scores: Floats, models: Ints, most: int) -> list[tuple[int, Ints]]:
    """The rows of each model that have a score."""
    rows = np.flatnonzero(~np.isnan(scores) & (models < most))
    rows = rows[np.argsort(models[rows].astype(np.int16), kind="stable")]
    starts = np.flatnonzero(run_starts(models[rows]))
    return list(zip(models[rows[starts]].tolist(), np.split(rows, starts)[1:], strict=True))
