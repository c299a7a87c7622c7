"""Small codes for the names of models, classes and segment values, under a cap."""

import msgspec
import numpy as np

from recallwatch.model.arrays import Ints
from recallwatch.model.events import Names

ABSENT, OTHER = 0, 1
OTHER_NAME = "(other)"


class Vocabulary(msgspec.Struct, dict=True):
    """`names[code]` is the name, or None for ABSENT and for a freed code."""

    names: list[str | None] = msgspec.field(default_factory=lambda: [None, OTHER_NAME])
    newest: list[int] = msgspec.field(default_factory=lambda: [0, 0])  # a time no older than its events
    overflowed: bool = False

    def __post_init__(self) -> None:
        self._codes = {name: code for code, name in enumerate(self.names) if name is not None}
        self._free = [code for code, name in enumerate(self.names) if name is None and code != ABSENT]

    def name(self, code: int) -> str:
        return self.names[code] or ""

    def code(self, name: str) -> int:
        return self._codes.get(name, ABSENT)

    def admit(self, name: str) -> int:
        """The name's code, given now if need be, whatever the cap."""
        if name not in self._codes:
            if not self._free:
                self._free.append(len(self.names))
                self.names.append(None)
                self.newest.append(0)
            self._codes[name] = self._free.pop()
            self.names[self._codes[name]] = name
        return self._codes[name]

    def encode(self, column: Names, cap: int, newest: int) -> Ints:
        used = np.flatnonzero(np.bincount(column.codes, minlength=len(column.values)))
        codes = np.zeros(len(column.values), np.int64)
        codes[used] = [self._codes.get(column.values[value], ABSENT) for value in used.tolist()]
        if len(unknown := used[codes[used] == ABSENT]):
            room = max(cap - (len(self._codes) - 1), 0)
            self.overflowed |= len(unknown) > room
            codes[unknown] = OTHER
            if room:  # in order of appearance, so that batch sizes do not decide who gets in
                first_row = np.full(len(codes), len(column.codes))
                np.minimum.at(first_row, column.codes, np.arange(len(column.codes)))
                for value in unknown[np.argsort(first_row[unknown])][:room].tolist():
                    codes[value] = self.admit(column.values[value])
        for code in np.unique(codes[used]).tolist():
            self.newest[code] = max(self.newest[code], newest)
        return codes[column.codes]

    def release(self, before: int) -> list[int]:
        """If names were turned away, free the codes of those with no event since `before`."""
        if not self.overflowed:
            return []
        stale = [code for code in self._codes.values() if code != OTHER and 0 < self.newest[code] < before]
        for code in stale:
            self.names[code], self.newest[code] = None, 0
        if stale:
            self.overflowed = False
            self.__post_init__()
        return stale
