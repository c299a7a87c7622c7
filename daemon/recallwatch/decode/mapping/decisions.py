"""What a prediction or a label says: yes or no, one class, or several."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.config.streams import StreamSettings
from recallwatch.decode.columns import Column, as_objects
from recallwatch.decode.mapping.class_scores import (
    Thresholds,
    class_column,
    entry_states,
    has_fractions,
    is_numeric,
    is_zeros_and_ones,
    lengths_of,
    scores_by_label,
    with_likeliest,
)
from recallwatch.decode.mapping.convert import names
from recallwatch.decode.mapping.values import (
    ABSENT,
    BAD_SCORE,
    MARKED_MISSING,
    TAGS_OR_VECTOR,
    UNREADABLE,
    Meaning,
    ValueMap,
)
from recallwatch.decode.mapping.written_lists import written_collection, written_digits
from recallwatch.decode.scalars import MISSING
from recallwatch.model.arrays import Bools, Ints
from recallwatch.model.events import NEGATIVE, POSITIVE, WITHDRAWN, Names, Tags

_MOST_SINGLE_TAGS = 5000
_ENTRIES = {"0", "1", "0.0", "1.0", "0.", "1."}  # of a vector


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


class DecisionReader:
    def __init__(self, monitor: Monitor, stream: StreamSettings) -> None:
        self._task, self._classes = monitor.task, monitor.classes or []
        self._separator, self._lists = stream.separator, stream.lists
        self.values = ValueMap(monitor, stream)
        self._zero_is_named = self.values.names("0")
        # What was met so far, from which `ambiguity` tells whether the settings fit the data.
        self.single_tags: set[str] = set()
        self.number_pairs: set[tuple[int, int]] = set()
        self.digit_runs: dict[int, str] = {}  # by length, one value such as 010 that may be a vector

    def read(
        self, column: Column, thresholds: Thresholds | None = None, models: Ints | None = None
    ) -> Decisions:
        """With `thresholds`, scores may stand for a verdict. Rows of one model share their thresholds."""
        if self._task == "multilabel":
            return self._several_classes(column, thresholds, models)
        if self._task == "multiclass" and (isinstance(column.values, list) or column.values.type.num_fields):
            column = self._likeliest_of_collections(column)
        codes, values = column.distinct()
        if len(column) and not isinstance(column.values, list):  # the user may name an empty cell
            values = ["" if value is MISSING else value for value in values]
        if self._task == "binary":
            return Decisions(
                np.array([self.values.meaning(one).state for one in values], np.int8).take(codes)
            )
        values = with_likeliest([self._scores_in_text(value) for value in values])
        found = [Meaning(BAD_SCORE) if type(one) is dict else self.values.meaning(one) for one in values]
        named, classes = _class_names(codes, found)
        states = np.array([one.state for one in found], np.int8)
        return Decisions(states.take(codes), Tags(named.astype(np.int32), classes))

    def read_scores(self, column: Column, thresholds: Thresholds, models: Ints) -> Decisions:
        """From a field that holds a score for each class."""
        given = (written_collection(one) if type(one) is str else one for one in column.objects())
        maps = [self._by_position(one) if type(one) is list and is_numeric(one) else one for one in given]
        maps = [scores_by_label(one) if type(one) is list else one for one in maps]
        return self.read(Column([one if type(one) is dict else MISSING for one in maps]), thresholds, models)

    def _likeliest_of_collections(self, column: Column) -> Column:
        values = as_objects(column.values)
        kinds = set(map(type, values))
        if list in kinds:
            values = [self._class_scores(one) if type(one) is list else one for one in values]
        return Column(with_likeliest(values) if kinds & {list, dict} else values, column.codes)

    def _scores_in_text(self, value: object) -> object:
        """Text such as [PAD] stays the name of a class."""
        if type(value) is not str or not value.endswith(("]", "}", ")")) or self.values.names(value):
            return value
        written = written_collection(value)
        if type(written) is list and (len(written) > 1 or scores_by_label(written)):
            return self._class_scores(written)
        return written if type(written) is dict and written else value

    def _class_scores(self, items: list[Any]) -> object:
        """A map of scores, or else the list, which is unreadable. Whole numbers may be a ranking."""
        if len(items) < 2 or not is_numeric(items) or self._lists == "names":
            return scores_by_label(items) or items
        if is_zeros_and_ones(items):
            return self._by_position(list(map(float, items))) if sum(items) == 1 else items
        return self._by_position(items) if self._lists == "vectors" or has_fractions(items) else items

    def _by_position(self, vector: list[Any]) -> dict[str, Any]:
        by_classes = len(vector) == len(self._classes) and not self._zero_is_named
        return dict(zip(self._classes if by_classes else map(str, range(len(vector))), vector, strict=True))

    def _several_classes(
        self, column: Column, thresholds: Thresholds | None, models: Ints | None
    ) -> Decisions:
        state = np.full(len(column), ABSENT if column.is_missing else NEGATIVE, np.int8)
        given = [] if column.is_missing else column.objects()
        kinds = set(map(type, given))
        tags = list(chain.from_iterable(given)) if kinds <= {list, dict} else None
        if tags is None or (list in kinds and not set(map(type, tags)) <= {str}):
            given = self._collections(column, given, are_predictions=thresholds is not None)
            state[:] = [value if type(value) is int else NEGATIVE for value in given]
            given = [() if type(value) is int else value for value in given]
            kinds, tags = set(map(type, given)), list(chain.from_iterable(given))
        rows = np.repeat(np.arange(len(given)), lengths_of(given))
        if dict in kinds:
            maps = [value for value in given if type(value) is dict]
            said = np.full(len(rows), POSITIVE, np.int8)
            at = np.flatnonzero(np.array([type(value) is dict for value in given])[rows])
            keys = class_column(tags, len(maps[0]))
            said[at] = entry_states(maps, rows[at], keys.shared(at), thresholds, models)
            faults = np.flatnonzero(said > ABSENT)
            faulty, first = np.unique(rows[faults], return_index=True)
            state[faulty] = said[faults[first]]
            kept = np.flatnonzero((said == POSITIVE) & (state[rows] == NEGATIVE))
            rows, tags = rows[kept], keys.take(kept).objects()
        codes, values = Column(tags).distinct()
        # A tag that is ignored, or that `values` maps to null, is left out. A gap in a list is unreadable.
        found = [Meaning(UNREADABLE) if value is None else self.values.meaning(value) for value in values]
        named, classes = _class_names(codes, found)
        width = max(len(classes.values), 1)
        pairs = np.sort(rows[named] * width + classes.codes)
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
        lengths = np.bincount(pairs // width, minlength=len(state))
        state[lengths > 0] = POSITIVE
        unreadable = np.array([one.state in (UNREADABLE, MARKED_MISSING) for one in found], bool)
        state[rows[unreadable.take(codes)]] = UNREADABLE
        return Decisions(state, Tags(lengths, Names((pairs % width).astype(np.int32), classes.values)))

    def _collections(self, column: Column, given: list[Any], *, are_predictions: bool) -> list[Any]:
        """For each row a list of tags or a map of classes, or else the state that says why it has neither."""
        if not isinstance(column.values, list) and not column.values.type.num_fields:
            codes, values = column.distinct()
            cells = ["" if value is MISSING else value for value in values]
            return Column([self._collection(cell, are_predictions) for cell in cells], codes).objects()
        return [self._collection(value, are_predictions) for value in given]

    def _collection(self, value: object, is_prediction: bool) -> list[Any] | dict[Any, Any] | int:
        if value is None or value is MISSING:
            return WITHDRAWN if value is None else ABSENT
        if type(value) is str and not self.values.names(value):
            value = written_collection(value)
        if value is None:
            return UNREADABLE
        if type(value) is list:
            return self._tags_of_list(value, is_prediction)
        if type(value) is dict:
            return value
        if (digits := written_digits(value)) and self._lists != "names" and not self.values.names(str(value)):
            self.digit_runs.setdefault(len(digits), str(value))
            if self._lists == "vectors" or len(digits) == len(self._classes):
                return [name for name, flag in self._by_position(digits).items() if flag]
        if type(value) is str and self._separator is not None:
            if is_prediction and not value.strip():  # no tags, joined
                return []
            if self._separator and self._separator in value:
                tags = [tag for tag in value.split(self._separator) if tag.strip()]
                if len(tags) > 1 and all(tag.strip() in _ENTRIES for tag in tags):
                    return self._tags_of_list([int(float(tag)) for tag in tags], is_prediction)
                return tags
        if (state := self.values.meaning(value).state) == MARKED_MISSING:
            return state
        if type(value) is str and self._separator is None and len(self.single_tags) < _MOST_SINGLE_TAGS:
            self.single_tags.add(value[:200])
        return [value]

    def _tags_of_list(self, items: list[Any], is_prediction: bool) -> list[Any] | dict[Any, Any] | int:
        """A list of numbers is a vector where it cannot be a set of class numbers, or is said to be one."""
        if not is_numeric(items) or self._lists == "names":
            return scores_by_label(items) or items
        is_vector = self._lists == "vectors" or (len(items) == len(self._classes) and not self._zero_is_named)
        if not is_zeros_and_ones(items):
            is_scored = self._lists == "vectors" or has_fractions(items)
            return items if not is_scored else self._by_position(items) if is_prediction else UNREADABLE
        if is_vector or len(items) > 2 or type(items[0]) is bool:
            return [name for name, flag in self._by_position(items).items() if flag]
        if len(items) == 2:
            self.number_pairs.add((int(items[0]), int(items[1])))
        return TAGS_OR_VECTOR if len(set(items)) < len(items) else items


def _class_names(codes: Ints, found: Sequence[Meaning]) -> tuple[Bools, Names]:
    """Which rows have a name, and the names of those."""
    is_name = np.array([one.name is not None for one in found], bool)
    named = is_name.take(codes)
    return named, names((np.cumsum(is_name) - 1).take(codes[named]), [one.name for one in found if one.name])
