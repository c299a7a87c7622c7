"""A sparse, additive table of counts by time bucket."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from recallwatch.model.arrays import Ints, run_starts
from recallwatch.model.time import FOREVER
from recallwatch.store.counts.block import Block
from recallwatch.store.counts.rows import Rows, stack, total
from recallwatch.store.counts.timeline import Timeline

_PIECE_ROWS = 1 << 15
_MOST_PIECES_UNPACKED = 4
_MOST_CHANGES = 256
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Foreign:
    """A block in another's codes. It is left packed until the table is read."""

    block: Block
    recode: Callable[[Rows], Rows]

    def __len__(self) -> int:
        return len(self.block)


Part: TypeAlias = Rows | Block | Foreign


class Table:
    """Changes are kept aside and summed in when the table is read, or when they grow large.

    A large table is held in packed pieces by time, so that summing needs memory for one piece only,
    and passes over those that have not changed.
    """

    def __init__(self) -> None:
        self._pieces: list[Part] = []  # in order of time, and no bucket is in two
        self._timeline: Timeline | None = None
        self._changes: list[Part] = []
        self._rows = self._backlog = 0
        self._frozen_from: tuple[list[Part], int] | None = None  # the original's pieces, and how many changes

    def __len__(self) -> int:
        """At least its number of rows: changes may fall on rows that it has."""
        return self._rows + self._backlog

    @property
    def unsummed(self) -> int:
        """How many changes are kept aside."""
        return len(self._changes)

    def add(self, change: Part, timeline: Timeline) -> None:
        if len(change):
            self._changes.append(change)
            self._backlog += len(change)
            is_long = self._backlog > max(self._rows // 4, 2 * _PIECE_ROWS) or self.unsummed > _MOST_CHANGES
            if is_long and not isinstance(change, Foreign):
                self._sum(timeline)

    def frozen(self) -> "Table":
        """A copy that another thread may read. It is cheap, since pieces and changes are never altered."""
        frozen = copy(self)
        frozen._changes, frozen._frozen_from = self._changes[:], (self._pieces, len(self._changes))
        return frozen

    def adopt_sums(self, frozen: "Table") -> None:
        """Takes over the summing that was done on a frozen copy, unless this table has been summed since."""
        if frozen._frozen_from and frozen._frozen_from[0] is self._pieces and not frozen._changes:
            self._pieces, self._rows, self._timeline = frozen._pieces, frozen._rows, frozen._timeline
            self._changes = self._changes[frozen._frozen_from[1] :]
            self._backlog = sum(map(len, self._changes))

    def rows(self, timeline: Timeline) -> Rows:
        """One row for each combination, sorted by time first."""
        pieces = self.pieces(timeline)
        return pieces[0] if len(pieces) == 1 else stack(pieces)

    def pieces(self, timeline: Timeline) -> Sequence[Rows]:
        """The same rows, in order, without the memory that all of them take at once."""
        self._sum(timeline)
        return _Unpacking(self._pieces)

    def blocks(self, timeline: Timeline) -> list[Block]:
        self._sum(timeline)
        return [piece if isinstance(piece, Block) else Block.of(_unpacked(piece)) for piece in self._pieces]

    def _sum(self, timeline: Timeline) -> None:
        has_merged = timeline != self._timeline and any(_has_merged(one, timeline) for one in self._pieces)
        self._timeline = timeline
        if not (self._changes or has_merged):
            return
        parts, self._pieces, self._changes = self._pieces + self._changes, [], []
        if len(self) > _MOST_PIECES_UNPACKED * _PIECE_ROWS:
            self._pieces += sorted(_summed_in_pieces(parts, timeline), key=_first_time)
        elif len(rows := _summed(list(map(_unpacked, parts)), timeline)):
            self._pieces = [rows]
        self._rows, self._backlog = sum(map(len, self._pieces)), 0


class _Unpacking(Sequence[Rows]):
    def __init__(self, parts: list[Part]) -> None:
        self._parts = parts

    def __len__(self) -> int:
        return len(self._parts)

    def __getitem__(self, index: Any) -> Any:
        # Large squares do not cancel exactly, so a row that has lost its last item may still hold some.
        rows = _unpacked(self._parts[index])
        return _not_empty(rows, [name for name in rows.measures if not name.endswith("_squares")])


def _unpacked(part: Part) -> Rows:
    if isinstance(part, Foreign):
        return part.recode(part.block.rows())
    return part.rows() if isinstance(part, Block) else part


def _first_time(part: Part) -> int:
    return int(_buckets(part)[0][0])


def _buckets(part: Part) -> tuple[Ints, Ints]:
    """Its times, and how many rows each has. It must be in order of time."""
    if not isinstance(part, Rows):
        block = part.block if isinstance(part, Foreign) else part
        return np.array(block.times), np.array(block.sizes)
    starts = np.flatnonzero(run_starts(part["time"]))
    return part["time"][starts], np.diff(starts, append=len(part))


def _has_merged(part: Part, timeline: Timeline) -> bool:
    """Whether any of its buckets has become part of a wider one."""
    times = _buckets(part)[0]
    return not np.array_equal(timeline.starts(times), times)


def _by_time(part: Part) -> Part:
    if not isinstance(part, Rows) or (np.diff(part["time"]) >= 0).all():
        return part
    return part.where(np.argsort(part["time"], kind="stable"))


def _summed_in_pieces(parts: list[Part], timeline: Timeline) -> Iterator[Block]:
    """It empties `parts`, so that each can go once it is used."""
    parts[:] = sorted(map(_by_time, parts), key=_first_time)
    buckets = [(timeline.starts(times), sizes) for times, sizes in map(_buckets, parts)]
    first, last = np.array([times[[0, -1]] for times, _ in buckets]).T
    is_alone = (first > np.r_[-1, np.maximum.accumulate(last)[:-1]]) & (last < np.r_[first[1:], FOREVER])
    stays = [
        alone and isinstance(part, Block) and len(part) > _PIECE_ROWS // 4 and not _has_merged(part, timeline)
        for part, alone in zip(parts, is_alone, strict=True)
    ]
    yield from (part for part, stay in zip(parts, stays, strict=True) if stay and isinstance(part, Block))
    waiting = [one for *one, stay in zip(first.tolist(), parts, stays, strict=True) if not stay][::-1]
    parts.clear()
    if not waiting:
        return

    times, sizes = np.hstack([one for one, stay in zip(buckets, stays, strict=True) if not stay])
    order = np.argsort(times)
    cuts = times[order][run_starts(np.cumsum(sizes[order]) // _PIECE_ROWS)]
    opened: list[Rows] = []
    for end in np.unique([*cuts, *first[stays], FOREVER]).tolist():
        while waiting and waiting[-1][0] < end:
            opened.append(_unpacked(waiting.pop()[1]))
        split = [(rows, int(np.searchsorted(rows["time"], end))) for rows in opened]
        opened = [rows.where(slice(cut, None)) for rows, cut in split if cut < len(rows)]
        if len(piece := _summed([rows.where(slice(cut)) for rows, cut in split if cut], timeline)):
            yield Block.of(piece)


def _summed(parts: list[Rows], timeline: Timeline) -> Rows:
    rows = stack(parts)
    rows = total(
        {"time": rows["time"]} | rows.replace(time=timeline.starts(rows["time"])).dimensions, rows.measures
    )
    return _not_empty(rows, rows.measures)


def _not_empty(rows: Rows, measures: Iterable[str]) -> Rows:
    """A row of changes can count nothing and still move a sum: amounts of 1 and 3 give way to 2 and 2."""
    live = rows.count != 0
    if live.all():
        return rows
    for name in measures:
        live |= np.abs(rows.measures[name]) > _ROUNDING
    return rows.where(live)
