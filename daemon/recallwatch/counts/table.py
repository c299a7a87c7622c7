"""A sparse, additive table of counts by time bucket."""

import numpy as np

from recallwatch.counts.rows import Rows, stack, total
from recallwatch.counts.timeline import Timeline

_PIECE_ROWS = 1 << 16
_MOST_CHANGES = 256
_ROUNDING = 1e-6


class Table:
    """Changes are kept aside and summed in when the table is read, or when they grow large.

    A large table is held in pieces by time, so that summing needs memory for one piece only.
    """

    def __init__(self) -> None:
        self._pieces: list[Rows] = []  # in order of time, and no bucket is in two
        self._timeline: Timeline | None = None
        self._changes: list[Rows] = []
        self._rows = self._backlog = 0

    def __len__(self) -> int:
        return self._rows + self._backlog

    def add(self, change: Rows, timeline: Timeline) -> None:
        if len(change):
            self._changes.append(change)
            self._backlog += len(change)
            if self._backlog > max(self._rows // 3, _PIECE_ROWS) or len(self._changes) > _MOST_CHANGES:
                self.pieces(timeline)

    def rows(self, timeline: Timeline) -> Rows:
        """One row for each combination, sorted by time first."""
        pieces = self.pieces(timeline)
        return pieces[0] if len(pieces) == 1 else stack(pieces)

    def pieces(self, timeline: Timeline) -> list[Rows]:
        """The same rows, in order, without the copy that joining them takes."""
        if self._changes or timeline != self._timeline:
            changes, self._changes = self._changes, []
            if len(self) > 2 * _PIECE_ROWS:
                self._sum_in_pieces(changes, timeline)
            elif changes or _merge(self._pieces, timeline):
                self._pieces = [_summed([*self._pieces, *changes], timeline)]
            self._pieces = [piece for piece in self._pieces if len(piece)]
            self._timeline, self._rows, self._backlog = timeline, sum(map(len, self._pieces)), 0
        return self._pieces

    def _sum_in_pieces(self, changes: list[Rows], timeline: Timeline) -> None:
        if not changes and not _merge(self._pieces, timeline):
            return
        parts = [*self._pieces, *map(_by_time, changes)]
        self._pieces = []
        changes.clear()
        marks = np.concatenate([part["time"][:: _PIECE_ROWS // 16] for part in parts])
        for end in [*np.unique(timeline.starts(np.sort(marks)[16::16])).tolist(), 1 << 62]:
            cuts = [int(np.searchsorted(part["time"], end)) for part in parts]
            heads = [part.where(slice(cut)) for part, cut in zip(parts, cuts, strict=True) if cut]
            parts = [
                part.where(slice(cut, None)) for part, cut in zip(parts, cuts, strict=True) if cut < len(part)
            ]
            self._pieces.append(_summed(heads, timeline))


def _by_time(rows: Rows) -> Rows:
    times = rows["time"]
    return rows.where(np.argsort(times, kind="stable")) if (times[1:] < times[:-1]).any() else rows


def _merge(pieces: list[Rows], timeline: Timeline) -> bool:
    """Whether any of their buckets has merged into a wider one."""
    return any(not np.array_equal(timeline.starts(piece["time"]), piece["time"]) for piece in pieces)


def _summed(parts: list[Rows], timeline: Timeline) -> Rows:
    rows = stack(parts)
    rows = total(
        {"time": rows["time"]} | rows.replace(time=timeline.starts(rows["time"])).dimensions, rows.measures
    )
    live = rows.count != 0
    if live.all():
        return rows
    # A row of changes can count nothing and still move a sum. What rounding left in a row is dropped.
    for name, column in rows.measures.items():
        if not name.endswith("_squares"):
            live |= np.abs(column) > _ROUNDING
    return rows.where(live)
