"""What a prediction or a label says: yes or no, one class, or several."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any, TypeAlias

import msgspec
import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.config.streams import Scalar
from recallwatch.decode.columns import Column, as_objects
from recallwatch.decode.mapping.convert import names, numbers
from recallwatch.decode.scalars import MISSING, name_of, text_of, truth_of, without_fraction
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.model.events import NEGATIVE, POSITIVE, WITHDRAWN, Names, Tags

# Beside WITHDRAWN (a null), NEGATIVE and POSITIVE:
ABSENT, UNREADABLE, BAD_SCORE, NO_THRESHOLD = range(3, 7)
ANY_OTHER = "*"

Thresholds: TypeAlias = Callable[[int, str], float | None]  # of a row, for a class


@dataclass(frozen=True)
class Decisions:
    state: Ints
    classes: Tags | None = None

    def replaced(self, where: Bools, other: "Decisions") -> "Decisions":
        state = np.where(where, other.state, self.state)
        if self.classes is None or other.classes is None:
            return Decisions(state)
        own, others = self.classes.names, other.classes.names
        both = Tags(
            np.concatenate([self.classes.lengths, other.classes.lengths]),
            names(np.concatenate([own.codes, others.codes + len(own.values)]), own.values + others.values),
        )
        return Decisions(state, both.take(np.arange(len(state)) + where * len(state)))


def _folded(text: str) -> object:
    truth = truth_of(text)
    return without_fraction(text.strip()).casefold() if truth is None else truth


class DecisionReader:
    def __init__(self, monitor: Monitor, values: dict[str, Scalar]) -> None:
        self._task = monitor.task
        self._classes = monitor.classes and {name_of(name) for name in monitor.classes}
        self._negative_class = name_of(monitor.negative_class)
        self._values = values
        self._folded_values = {_folded(key): value for key, value in values.items()}
        for key, value in values.items():
            if value is not None and self._task == "binary" and truth_of(value) is None:
                raise ValueError(f"values: {key!r} must map to 1, 0 or null")
            if value is not None and self._classes and name_of(value) not in self._classes:
                raise ValueError(f"values: {key!r} maps to {value!r}, which is not among the classes")

    def read(
        self, column: Column, thresholds: Thresholds | None = None, models: Ints | None = None
    ) -> Decisions:
        """With `thresholds`, scores may stand for a verdict. Rows of one model share their thresholds."""
        if self._task == "binary":
            return Decisions(column.mapped(self._yes_or_no, np.int8))
        if self._task == "multiclass":
            return self._one_class(column)
        return self._several_classes(column, thresholds, models)

    def _mapped(self, value: object) -> object:
        text = "null" if value is None else text_of(value)
        if text is None or not self._values:
            return value
        if text in self._values:
            return self._values[text]
        if (folded := _folded(text)) in self._folded_values:
            return self._folded_values[folded]
        needs_no_entry = (
            truth_of(text) is not None if self._task == "binary" else text in (self._classes or ())
        )
        return value if value is None or needs_no_entry else self._values.get(ANY_OTHER, value)

    def _yes_or_no(self, value: object) -> int:
        if (value := self._mapped(value)) is None or value is MISSING:
            return WITHDRAWN if value is None else ABSENT
        return {True: POSITIVE, False: NEGATIVE, None: UNREADABLE}[truth_of(value)]

    def _class(self, value: object) -> str | int:
        """A name, or else the state that says why there is none."""
        if (value := self._mapped(value)) is None or value is MISSING:
            return WITHDRAWN if value is None else ABSENT
        name = name_of(value) or ""
        if not self._classes or name not in self._classes:
            name = without_fraction(name)
        return name if name and (not self._classes or name in self._classes) else UNREADABLE

    def _one_class(self, column: Column) -> Decisions:
        if isinstance(column.values, list) or column.values.type.num_fields:
            column = Column(_with_likeliest(as_objects(column.values)), column.codes)
        codes, values = column.distinct()
        found = [BAD_SCORE if type(value) is dict else self._class(value) for value in values]
        states = [
            one if isinstance(one, int) else NEGATIVE if one == self._negative_class else POSITIVE
            for one in found
        ]
        named, classes = _class_names(codes, found)
        return Decisions(np.array(states, np.int8).take(codes), Tags(named.astype(np.int32), classes))

    def _several_classes(
        self, column: Column, thresholds: Thresholds | None, models: Ints | None
    ) -> Decisions:
        state = np.full(len(column), ABSENT if column.is_missing else NEGATIVE, np.int8)
        given = [] if column.is_missing else column.objects()
        kinds = set(map(type, given))
        if not kinds <= {list, dict}:
            given = [value if type(value) is list else _collection(value) for value in given]
            state[:] = [value if type(value) is int else NEGATIVE for value in given]
            given = [() if type(value) is int else value for value in given]
        rows = np.repeat(np.arange(len(given)), _lengths(given))
        tags = list(chain.from_iterable(given))
        if kinds != {list} and (maps := [value for value in given if type(value) is dict]):
            said = np.full(len(rows), POSITIVE, np.int8)
            at = np.flatnonzero(np.array([type(value) is dict for value in given])[rows])
            said[at] = _said(maps, rows[at], Column(tags, at), thresholds, models)
            faults = np.flatnonzero(said > ABSENT)
            faulty, first = np.unique(rows[faults], return_index=True)
            state[faulty] = said[faults[first]]
            kept = (said == POSITIVE) & (state[rows] == NEGATIVE)
            rows, tags = rows[kept], list(compress(tags, kept.tolist()))
        codes, values = Column(tags).distinct()
        # A tag that `values` maps to null is left out; a null in the list is unreadable.
        found = [UNREADABLE if value is None else self._class(value) for value in values]
        named, classes = _class_names(codes, found)
        width = max(len(classes.values), 1)
        pairs = np.sort(rows[named] * width + classes.codes)
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
        lengths = np.bincount(pairs // width, minlength=len(state))
        state[lengths > 0] = POSITIVE
        state[rows[np.array([one == UNREADABLE for one in found], bool).take(codes)]] = UNREADABLE
        return Decisions(state, Tags(lengths, Names((pairs % width).astype(np.int32), classes.values)))


def _class_names(codes: Ints, found: Sequence[str | int]) -> tuple[Bools, Names]:
    """Which rows have a name, and the names of those."""
    is_name = np.array([isinstance(one, str) for one in found], bool)
    named = is_name.take(codes)
    return named, names((np.cumsum(is_name) - 1).take(codes[named]), [n for n in found if isinstance(n, str)])


def _lengths(collections: list[Any]) -> Ints:
    return np.fromiter(map(len, collections), np.int64, len(collections))


def _with_likeliest(values: list[Any]) -> list[Any]:
    """Each map of scores gives way to its highest one's class, or stays if it has no such class."""
    if dict not in set(map(type, values)):
        return values
    rows = [row for row, value in enumerate(values) if type(value) is dict and value]
    maps = [values[row] for row in rows]
    lengths = _lengths(maps)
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


def _collection(value: object) -> list[Any] | dict[Any, Any] | int:
    """A list of tags or a map of classes, or else the state that says why there is neither."""
    if value is None or value is MISSING:
        return WITHDRAWN if value is None else ABSENT
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):  # as in a cell of a CSV file
        try:
            value = msgspec.json.decode(value)
        except (ValueError, RecursionError):
            return UNREADABLE
    return value if isinstance(value, (list, dict)) else [value]


def _said(
    maps: list[dict[Any, Any]],
    rows: Ints,
    classes: Column,
    thresholds: Thresholds | None,
    models: Ints | None,
) -> Ints:
    """The state of each entry of the maps: a score at its threshold, or else a yes or a no."""
    entries = list(chain.from_iterable(map(dict.values, maps)))
    if set(map(type, entries)) <= {bool, type(None)}:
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
    _, first, inverse = np.unique(pairs, return_index=True, return_inverse=True)
    asked = map(thresholds, rows[first].tolist(), Column(values, codes[first]).objects())
    return np.array(list(asked), np.float64)[inverse]
