"""Scores and flags for each class, as maps or as vectors."""

from collections.abc import Callable
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from recallwatch.decode.columns import Column
from recallwatch.decode.mapping.convert import numbers
from recallwatch.decode.mapping.values import ABSENT, BAD_SCORE, NO_THRESHOLD, UNREADABLE
from recallwatch.decode.scalars import truth_of
from recallwatch.model.arrays import Floats, Ints
from recallwatch.model.arrow import from_integers
from recallwatch.model.events import NEGATIVE, POSITIVE

Thresholds: TypeAlias = Callable[[int, str], float | None]  # of a row, for a class

_NUMERIC = {int, float, bool}


def lengths_of(collections: list[Any]) -> Ints:
    return np.fromiter(map(len, collections), np.int64, len(collections))


def is_numeric(items: list[Any]) -> bool:
    return bool(items) and set(map(type, items)) <= _NUMERIC


def is_zeros_and_ones(items: list[Any]) -> bool:
    return items.count(0) + items.count(1) == len(items)


def has_fractions(items: list[Any]) -> bool:
    return any(type(item) is float and not item.is_integer() for item in items)


def scores_by_label(items: list[Any]) -> dict[str, Any] | None:
    """Text classifiers commonly give a list of objects, each with a label and its score."""
    if items and all(
        type(item) is dict and type(item.get("label")) is str and "score" in item for item in items
    ):
        return {item["label"]: item["score"] for item in items}
    return None


def with_likeliest(values: list[Any]) -> list[Any]:
    """Each map of scores gives way to its highest one's class, or stays if it has no such class."""
    rows = [row for row, value in enumerate(values) if type(value) is dict and value]
    if not rows:
        return values
    maps = [values[row] for row in rows]
    lengths = lengths_of(maps)
    starts, classes = np.cumsum(lengths) - lengths, list(chain.from_iterable(maps))
    scores = numbers(list(chain.from_iterable(map(dict.values, maps))))
    scores = np.where(np.isfinite(scores), scores, np.inf)
    highest = np.maximum.reduceat(scores, starts)
    winners = np.flatnonzero(scores == np.repeat(highest, lengths))
    first = winners[np.searchsorted(winners, starts)]
    found = values.copy()
    for row, winner, readable in zip(rows, first.tolist(), np.isfinite(highest).tolist(), strict=True):
        if readable:
            found[row] = classes[winner]
    return found


def class_column(classes: list[Any], usual_count: int) -> Column:
    """The keys of many maps, end to end. Mostly every map has the same ones, which are then read once."""
    first, count = classes[:usual_count], len(classes) // max(usual_count, 1)
    if set(map(type, first)) == {str} and classes == first * count:
        return Column(first, np.tile(np.arange(usual_count), count))
    return Column(classes)


def entry_states(
    maps: list[dict[Any, Any]],
    rows: Ints,
    classes: Column,
    thresholds: Thresholds | None,
    models: Ints | None,
) -> Ints:
    """The state of each entry of the maps: a score at its threshold, or else a yes or a no."""
    entries = list(chain.from_iterable(map(dict.values, maps)))
    if {bool, type(None)}.issuperset(map(type, entries)):
        return NEGATIVE + np.array(entries, bool).astype(np.int8)
    said = np.full(len(entries), UNREADABLE, np.int8)
    if thresholds:
        scores = numbers(entries)
        scored = np.flatnonzero(np.isfinite(scores))
        limits = _limits(rows[scored], classes.take(scored), thresholds, models)
        said[:] = BAD_SCORE
        said[scored] = np.where(np.isnan(limits), NO_THRESHOLD, NEGATIVE + (scores[scored] >= limits))
    unsaid = np.flatnonzero(said > ABSENT)
    truths = Column(entries).take(unsaid).mapped(_truth_in_map, np.int8)
    said[unsaid] = np.where(truths == ABSENT, said[unsaid], truths)
    return said


def _truth_in_map(entry: object) -> int:
    return NEGATIVE if entry is None else {True: POSITIVE, False: NEGATIVE, None: ABSENT}[truth_of(entry)]


def _limits(rows: Ints, classes: Column, thresholds: Thresholds, models: Ints | None) -> Floats:
    """NaN where there is none."""
    codes, values = classes.distinct()
    pairs = (rows if models is None else models[rows].astype(np.int64)) * len(values) + codes
    kinds = Column(from_integers(pairs)).distinct()[0]
    example = np.empty(kinds.max(initial=-1) + 1, np.int64)
    example[kinds] = np.arange(len(pairs))
    asked = map(thresholds, rows[example].tolist(), Column(values, codes[example]).objects())
    return np.array(list(asked), np.float64)[kinds]
