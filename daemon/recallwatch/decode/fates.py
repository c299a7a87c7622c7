"""Why events are not read."""

from collections.abc import Callable, Iterable
from itertools import compress, repeat

import numpy as np

from recallwatch.decode.frames import Frame
from recallwatch.model.arrays import Bools, Ints, Keys
from recallwatch.model.events import Gap, Rejection

REJECTION_REASONS = (
    "malformed",
    "tombstone",
    "too_large",
    "unknown_schema",
    "bad_filter",
    "missing_id",
    "bad_time",
    "future_time",
    "missing_prediction",
    "missing_label",
    "unknown_class",
    "bad_score",
    "no_threshold",
    "bad_holdout_rate",
)


class UnreadableError(Exception):
    """One message or event cannot be read. The detail quotes nothing from it."""

    def __init__(self, reason: str, detail: str) -> None:
        self.reason = reason
        self.detail = detail


class Fates:
    """The events of a batch that are still to be read. Each gets one fate: the first that applies."""

    def __init__(self, frame: Frame, *, from_topic: bool) -> None:
        self.frame, self.from_topic = frame, from_topic
        self.kept = np.ones(len(frame), bool)
        self.rejections: list[Rejection] = []
        self.filtered = 0
        # The row and the id of each event that `ignore` left out.
        self.ignored: tuple[Ints, Keys] = frame.origin[:0], np.zeros(0, np.uint64)
        self._gaps: list[tuple[Bools, str, str]] = []
        self._rejected_rows: list[Ints] = []  # of the present frame

    def reject(self, where: Bools, reason: str, detail: str) -> None:
        if where.any():
            self._reject(np.flatnonzero(where & self.kept), repeat(reason), repeat(detail))

    def reject_rows(self, faults: dict[int, UnreadableError]) -> None:
        if faults:
            rows = np.fromiter(faults, np.int64, len(faults))
            is_kept = self.kept[rows]
            found = list(compress(faults.values(), is_kept.tolist()))
            self._reject(rows[is_kept], [one.reason for one in found], [one.detail for one in found])

    def _reject(self, rows: Ints, reasons: Iterable[str], details: Iterable[str]) -> None:
        self.kept[rows] = False
        self._rejected_rows.append(rows)
        origins, arrivals = self.frame.origin[rows].tolist(), self.frame.timestamp[rows].tolist()
        self.rejections += map(Rejection, origins, reasons, details, arrivals)

    def recognise_rejected(self, fingerprints_of: Callable[[Ints], Ints]) -> None:
        """Gives a fingerprint to each event of the present frame that has been rejected."""
        if self._rejected_rows and len(rows := np.concatenate(self._rejected_rows)):
            latest = zip(self.rejections[-len(rows) :], fingerprints_of(rows).tolist(), strict=True)
            self.rejections[-len(rows) :] = [
                Rejection(one.row, one.reason, one.detail, one.arrival, found) for one, found in latest
            ]

    def filter_out(self, where: Bools) -> None:
        self.filtered += int(np.count_nonzero(where & self.kept))
        self.kept &= ~where

    def note_gap(self, where: Bools, field: str, detail: str) -> None:
        if where.any():
            self._gaps.append((where, field, detail))

    @property
    def gaps(self) -> list[Gap]:
        found = (Gap(self.frame.origin[where & self.kept], *about) for where, *about in self._gaps)
        return [gap for gap in found if len(gap.rows)]

    def continue_with(self, frame: Frame) -> None:
        self.frame, self._rejected_rows = frame, []
        self.kept = np.ones(len(frame), bool)

    def drop_decided(self) -> None:
        """So that events of another shape do not put the rest on the converters' slow paths."""
        self.continue_with(self.frame.where(self.kept))
