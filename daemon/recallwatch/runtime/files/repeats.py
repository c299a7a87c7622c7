"""Ids that come again with other values, in a table that holds its own labels.

Such rows are mostly different items, as when ids restart in each fold. The join would take the first row's
prediction and another's label.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recallwatch.model.arrays import Ints, Keys
from recallwatch.model.events import Labels, Predictions, id_keys
from recallwatch.sources.files.scratch import room_in

_ENTRY = np.dtype([("who", "u8"), ("what", "u8"), ("time", "i8"), ("line", "i8")])
_ENTRIES_IN_MEMORY = 1 << 17
_PILES = 64
_MIX = np.uint64(0x9E3779B97F4A7C15)
_PART_SHIFT = 40


class Repeat(NamedTuple):
    rows: int
    # The part and the line of the first such row, and of the row that it differs from.
    later: tuple[int, int]
    earlier: tuple[int, int]


class Repeats:
    """The entries wait on disk in piles by id, since a file may be larger than memory."""

    def __init__(self, scratch: Path, apart: int | None) -> None:
        """Rows whose times differ by more than `apart` may differ in their values too."""
        self._scratch, self._apart = scratch, apart
        self._folder = Path(mkdtemp(dir=scratch))
        self._waiting: list[NDArray[Any]] = []
        self._is_on_disk = False

    def add(self, events: Predictions | Labels, part: int, lines: Ints) -> None:
        entries = np.empty(len(events), _ENTRY)
        entries["who"], entries["what"] = _identities(events), _values(events)
        entries["time"], entries["line"] = events.time, part << _PART_SHIFT | lines
        self._waiting.append(entries)
        if sum(map(len, self._waiting)) >= _ENTRIES_IN_MEMORY:
            self._spill()

    def found(self) -> Repeat | None:
        pairs = [pair for pile in self._piles() if (pair := self._differing(pile)).size]
        if not pairs:
            return None
        lines = np.sort(np.concatenate(pairs, axis=1), axis=0)
        earlier, later = lines[:, lines[1].argmin()].tolist()
        return Repeat(lines.shape[1], divmod(later, 1 << _PART_SHIFT), divmod(earlier, 1 << _PART_SHIFT))

    def _spill(self) -> None:
        entries, self._waiting = np.concatenate(self._waiting), []
        pile = (entries["who"] % _PILES).astype(np.uint8)
        in_order = entries.take(np.argsort(pile, kind="stable"))
        with room_in(self._scratch):
            for number, some in enumerate(np.split(in_order, np.cumsum(np.bincount(pile))[:-1])):
                with (self._folder / str(number)).open("ab") as file:
                    file.write(some.tobytes())
        self._is_on_disk = True

    def _piles(self) -> Iterator[NDArray[Any]]:
        if self._waiting and self._is_on_disk:
            self._spill()
        if self._waiting:
            yield np.concatenate(self._waiting)
        for path in list(self._folder.iterdir()) if self._is_on_disk else ():
            yield np.fromfile(path, _ENTRY)
            path.unlink()

    def _differing(self, entries: NDArray[Any]) -> Ints:
        """The lines of each pair of rows that differ, as two rows."""
        if np.diff(np.sort(entries["who"])).all():
            return np.zeros((2, 0), np.int64)
        entries = entries.take(np.lexsort([entries["time"], entries["who"]]))
        one, other = entries[:-1], entries[1:]
        differ = (one["who"] == other["who"]) & (one["what"] != other["what"])
        if self._apart is not None:
            differ &= other["time"] - one["time"] <= self._apart
        return np.stack([one["line"][differ], other["line"][differ]])


def _hashes(names: list[str], codes: Ints) -> Keys:
    return id_keys(name.encode() for name in names).take(codes)


def _identities(events: Predictions | Labels) -> Keys:
    """Several models may each have a row for one item, but they must agree on its label."""
    if isinstance(events, Labels):
        return events.key
    return events.key ^ _hashes(events.model.values, events.model.codes)


def _values(events: Predictions | Labels) -> Keys:
    values = (events.value if isinstance(events, Labels) else events.flagged).astype(np.uint64)
    if (tags := events.classes) is not None:
        rows = np.repeat(np.arange(len(events)), tags.lengths)
        np.add.at(values, rows, _hashes(tags.names.values, tags.names.codes))
    for numbers in (events.score, events.amount) if isinstance(events, Predictions) else ():
        values *= _MIX
        if numbers is not None:
            values += (np.nan_to_num(numbers) + 0.0).view(np.uint64)
    return values
