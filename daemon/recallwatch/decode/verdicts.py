"""What a prediction or a label says: yes or no, one class, or several."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from recallwatch.batches.arrays import Bools, Ints
from recallwatch.batches.events import NEGATIVE, POSITIVE, WITHDRAWN, Names, Tags
from recallwatch.decode.columns import Column
from recallwatch.decode.convert import names
from recallwatch.decode.scalars import MISSING, name_of, number_of, text_of, truth_of, without_fraction
from recallwatch.settings.monitor import Monitor
from recallwatch.settings.streams import Scalar

# Beside WITHDRAWN (a null), NEGATIVE and POSITIVE:
ABSENT, UNREADABLE, BAD_SCORE, NO_THRESHOLD = range(3, 7)
ANY_OTHER = "*"


@dataclass(frozen=True)
class Verdicts:
    state: Ints
    classes: Tags | None = None

    def replaced(self, where: Bools, other: "Verdicts") -> "Verdicts":
        state = np.where(where, other.state, self.state)
        if self.classes is None or other.classes is None:
            return Verdicts(state)
        own, others = self.classes.names, other.classes.names
        both = Tags(
            np.concatenate([self.classes.lengths, other.classes.lengths]),
            names(np.concatenate([own.codes, others.codes + len(own.values)]), own.values + others.values),
        )
        return Verdicts(state, both.take(np.arange(len(state)) + where * len(state)))


def _folded(text: str) -> object:
    truth = truth_of(text)
    return without_fraction(text.strip()).casefold() if truth is None else truth


class VerdictReader:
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

    def read(self, column: Column, thresholds: Callable[[int, str], float | None] | None = None) -> Verdicts:
        """`thresholds` gives the threshold of a row for a class, where scores may stand for a verdict."""
        if self._task == "binary":
            return Verdicts(column.mapped(self._yes_or_no, np.int8))
        if self._task == "multiclass":
            return self._one_class(column)
        return self._several_classes(column, thresholds)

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

    def _one_class(self, column: Column) -> Verdicts:
        codes, values = column.distinct()
        found = [self._likeliest(value) if type(value) is dict else self._class(value) for value in values]
        states = [
            one if isinstance(one, int) else NEGATIVE if one == self._negative_class else POSITIVE
            for one in found
        ]
        named, classes = _class_names(codes, found)
        return Verdicts(np.array(states, np.int8).take(codes), Tags(named.astype(np.int32), classes))

    def _likeliest(self, scores: dict[Any, Any]) -> str | int:
        numbers = [number_of(score) for score in scores.values()]
        if not numbers or not np.isfinite(numbers).all():
            return BAD_SCORE
        return self._class(list(scores)[numbers.index(max(numbers))])

    def _several_classes(
        self, column: Column, thresholds: Callable[[int, str], float | None] | None
    ) -> Verdicts:
        lists = [
            value if type(value) is list else _listed(value, row, thresholds)
            for row, value in enumerate(column.objects())
        ]
        state = np.array([NEGATIVE if type(tags) is list else tags for tags in lists], np.int8)
        if (state != NEGATIVE).any():
            lists = [tags if type(tags) is list else [] for tags in lists]
        rows = np.repeat(np.arange(len(lists)), np.fromiter(map(len, lists), np.int64, len(lists)))  # type: ignore[arg-type]
        codes, values = Column(list(chain.from_iterable(lists))).distinct()  # type: ignore[arg-type]
        # A tag that `values` maps to null is left out; a null in the list is unreadable.
        found = [UNREADABLE if value is None else self._class(value) for value in values]
        named, classes = _class_names(codes, found)
        width = max(len(classes.values), 1)
        pairs = np.sort(rows[named] * width + classes.codes)
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
        lengths = np.bincount(pairs // width, minlength=len(lists))
        state[lengths > 0] = POSITIVE
        state[rows[np.array([one == UNREADABLE for one in found], bool).take(codes)]] = UNREADABLE
        return Verdicts(state, Tags(lengths, Names((pairs % width).astype(np.int32), classes.values)))


def _class_names(codes: Ints, found: Sequence[str | int]) -> tuple[Bools, Names]:
    """Which rows have a name, and the names of those."""
    is_name = np.array([isinstance(one, str) for one in found], bool)
    named = is_name.take(codes)
    return named, names((np.cumsum(is_name) - 1).take(codes[named]), [n for n in found if isinstance(n, str)])


def _listed(
    value: object, row: int, thresholds: Callable[[int, str], float | None] | None
) -> list[Any] | int:
    """The tags in a value that is not a list yet, or else the state that says why there are none."""
    if value is None or value is MISSING:
        return WITHDRAWN if value is None else ABSENT
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):  # as in a cell of a CSV file
        try:
            value = msgspec.json.decode(value)
        except (ValueError, RecursionError):
            return UNREADABLE
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    tags = []
    for name, said in value.items():
        if said is False or said is None:
            continue
        if said is True:
            tags.append(name)
            continue
        truth, score = truth_of(said), number_of(said)
        threshold = thresholds(row, name) if thresholds else None
        if threshold is not None and np.isfinite(score):
            truth = score >= threshold
        if truth is None:
            return UNREADABLE if not thresholds else NO_THRESHOLD if np.isfinite(score) else BAD_SCORE
        if truth:
            tags.append(name)
    return tags
