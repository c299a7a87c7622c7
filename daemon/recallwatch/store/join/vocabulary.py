"""Small codes for the names of models, classes and segment values, under a cap.

Records never change. The first names to come keep their codes in them for good, and any later name is stored
as OTHER with its hash. The tables use the same codes until a name that matters more takes one over.
"""

import heapq
from collections.abc import Collection

import msgspec
import numpy as np
from xxhash import xxh32_intdigest

from recallwatch.model.arrays import Ints
from recallwatch.model.events import Names

ABSENT, OTHER = 0, 1
OTHER_NAME = "(other)"

# To take a place, a name needs this many times the events of its holder, and this many more.
_CLEAR_LEAD, _FEWEST_EVENTS = 2, 2
_FEWEST_WAITING = 200


def hashes(names: Collection[str]) -> Ints:
    return np.array([xxh32_intdigest(name.encode()) for name in names], np.int64)


class Vocabulary(msgspec.Struct, dict=True):
    """`names[code]` is the name in the tables, or None for ABSENT and for a free code."""

    names: list[str | None] = msgspec.field(default_factory=lambda: [None, OTHER_NAME])
    in_records: dict[int, str] = {}  # what a code means in records, where that may differ; "" for nothing
    events: list[float] = []  # by code, how many it has had lately
    waiting: dict[str, float] = {}  # the same for the commonest names that have no code
    overflowed: bool = False

    def __post_init__(self) -> None:
        self.events += [0.0] * (len(self.names) - len(self.events))
        self._codes = {name: code for code, name in enumerate(self.names) if name is not None}
        self._record_codes = self._codes
        if self.in_records:
            stored = reversed(list(enumerate(self.record_names)))
            self._record_codes = {name: code for code, name in stored if name}

    def name(self, code: int) -> str:
        return self.names[code] or ""

    def code(self, name: str) -> int:
        return self._codes.get(name, ABSENT)

    def record_name(self, code: int) -> str:
        return self.in_records.get(code, self.names[code] or "")

    @property
    def record_names(self) -> list[str]:
        return list(map(self.record_name, range(len(self.names))))

    @property
    def hidden_share(self) -> float:
        """Of recent events, the share that is counted as `(other)`."""
        return self.events[OTHER] / sum(self.events) if round(self.events[OTHER]) else 0.0

    def admit(self, name: str) -> int:
        """The name's code, given now if need be, whatever the cap."""
        if name not in self._codes:
            code = self._codes[name] = len(self.names)
            self.names.append(name)
            self.events.append(self.waiting.pop(name, 0.0))
            if self.overflowed:  # Records may have it already, by its hash.
                self.in_records[code] = ""
                self.events[OTHER] = max(self.events[OTHER] - self.events[code], 0)
                self.__post_init__()
            else:
                self._record_codes[name] = code
        return self._codes[name]

    def encode(self, column: Names, cap: int) -> Ints:
        """The codes for records."""
        counts = np.bincount(column.codes, minlength=len(column.values))
        used = np.flatnonzero(counts)
        unknown = [value for value in used.tolist() if column.values[value] not in self._codes]
        if unknown and not self.overflowed:
            room = max(cap - (len(self._codes) - 1), 0)
            first_row = np.full(len(counts), len(column.codes))
            np.minimum.at(first_row, column.codes, np.arange(len(column.codes)))
            # They go in order of appearance, so that batch sizes do not decide who gets in.
            for value in sorted(unknown, key=first_row.__getitem__)[:room]:
                self.admit(column.values[value])
            self.overflowed = len(unknown) > room
        names = [column.values[value] for value in used.tolist()]
        self._note(names, counts[used].tolist(), cap)
        codes = np.zeros(len(counts), np.int64)
        codes[used] = [self._record_codes.get(name, OTHER) for name in names]
        return codes[column.codes]

    def table_codes(self, codes: Ints, folded: Ints) -> Ints:
        """For records with these codes, and these hashes where the code is OTHER."""
        if not self.in_records:
            return codes
        by_code = np.array([ABSENT, *(self.code(name) or OTHER for name in self.record_names[1:])])
        moved = np.array([code for code in self.in_records if self.names[code]] + [OTHER])
        known = hashes([self.name(code) for code in moved.tolist()])
        order = np.argsort(known)
        at = order.take(np.searchsorted(known[order], folded), mode="clip")
        return np.where((codes == OTHER) & (known[at] == folded), moved[at], by_code[codes])

    def fade(self, factor: float) -> None:
        self.events = [events * factor for events in self.events]
        self.waiting = {name: events * factor for name, events in self.waiting.items()}

    def due_changes(self, cap: int, pinned: Collection[str]) -> tuple[list[int], list[str]]:
        """The codes whose names should make way, and the names that should get a place."""
        room = max(cap - (len(self._codes) - 1), 0)
        coming = sorted(self.waiting, key=self.waiting.__getitem__, reverse=True)
        holders = (code for name, code in self._codes.items() if code != OTHER and name not in pinned)
        going = [
            code
            for code, name in zip(sorted(holders, key=self.events.__getitem__), coming[room:], strict=False)
            if self.waiting[name] > _CLEAR_LEAD * self.events[code] + _FEWEST_EVENTS
        ]
        return going, coming[: room + len(going)]

    def vacate(self, codes: list[int]) -> None:
        for code in codes:
            self.in_records.setdefault(code, name := self.name(code))
            self.waiting[name] = self.events[code]
            self.events[OTHER] += self.events[code]
            self.names[code], self.events[code] = None, 0.0
        self.__post_init__()

    def seat(self, names: list[str]) -> None:
        free = [code for code, name in enumerate(self.names) if name is None and code != ABSENT]
        for name, code in zip(names, free, strict=False):
            self.in_records.setdefault(code, "")
            self.names[code], self.events[code] = name, self.waiting.pop(name)
            self.events[OTHER] = max(self.events[OTHER] - self.events[code], 0)
        self.__post_init__()
        for name in names[len(free) :]:
            self.admit(name)

    def respell(self, code: int, name: str) -> None:
        """If another code has that name, this one becomes free, and its records go to the other."""
        if name in self._codes:
            self.in_records[code] = name
        self.names[code] = None if name in self._codes else name
        self.__post_init__()

    def _note(self, names: list[str], counts: list[int], cap: int) -> None:
        for name, count in zip(names, counts, strict=True):
            code = self._codes.get(name)
            self.events[code or OTHER] += count
            if code is None:
                self.waiting[name] = self.waiting.get(name, 0.0) + count
        if len(self.waiting) > 2 * cap + _FEWEST_WAITING:
            newest_first = reversed(self.waiting.items())
            kept = heapq.nlargest(cap + _FEWEST_WAITING // 2, newest_first, key=lambda pair: pair[1])
            self.waiting = dict(reversed(kept))
