"""Turns what a fetch brought for one topic into messages, a few megabytes at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from recallwatch.config.kafka import MEGABYTE
from recallwatch.model.messages import Messages
from recallwatch.sources.kafka import kernels
from recallwatch.sources.kafka.batch_table import BatchTable, Part
from recallwatch.sources.kafka.records import MalformedError, TooLargeError, locate

LARGEST_BATCH = 64 * MEGABYTE  # once decompressed
_PIECE_WEIGHT = 4 * MEGABYTE
# Roughly the memory that each takes beyond its own bytes.
_RECORD_WEIGHT = 64
_HEADER_WEIGHT = 160


@dataclass(frozen=True)
class Wants:
    keys: bool = False
    headers: bool = False


@dataclass
class Piece:
    messages: Messages | None = None
    weight: int = 0  # roughly the memory that it takes
    reached: dict[int, tuple[int, int]] = field(default_factory=dict)  # next offset and epoch by partition
    oversized: dict[int, int] = field(default_factory=dict)  # records refused by partition


class Splitter:
    def __init__(self, topic: str, parts: Sequence[Part], wants: Wants) -> None:
        self.topic = topic
        self._wants = wants
        self._table = BatchTable(parts)
        self._partitions = np.array([part.partition for part in parts], np.int32)
        self._offsets = np.array([part.offset for part in parts], np.int64)
        self._row = 0
        # Sizes are known only after decompressing, so a piece is planned from how the last one turned out.
        sizes = self._table.stop - self._table.start + _RECORD_WEIGHT * self._table.count
        self._sizes = np.concatenate([[0], np.cumsum(sizes)])
        self._reach = _PIECE_WEIGHT // 4 if self._table.codec.any() else _PIECE_WEIGHT

    @property
    def is_done(self) -> bool:
        return self._row == len(self._table.part)

    @property
    def damage(self) -> dict[int, tuple[int, str]]:
        """By partition, the offset at which reading had to stop, and what is wrong with the batch there."""
        return {int(self._partitions[part]): fault for part, fault in self._table.damage.items()}

    def next_piece(self) -> Piece:
        """May hold nothing, when it was tried too large. It then weighs what the attempt cost."""
        table, first = self._table, self._row
        stop = int(np.searchsorted(self._sizes, self._sizes[first] + self._reach, "right")) - 1
        rows = slice(first, max(stop, first + 1))
        size = int(self._sizes[rows.stop] - self._sizes[first])
        is_single = rows.stop == first + 1
        try:
            piece = self._split(rows, LARGEST_BATCH if is_single else 4 * _PIECE_WEIGHT)
            self._reach = min(_PIECE_WEIGHT, 2 * self._reach + 1, size * _PIECE_WEIGHT // (piece.weight + 1))
        except (TooLargeError, MalformedError) as error:
            if not is_single:
                self._reach = size // 8
                return Piece(weight=_PIECE_WEIGHT)
            part = int(table.part[first])
            if isinstance(error, MalformedError):
                table.damage[part] = (
                    int(max(table.first_offset[first], self._offsets[part])),
                    "is malformed",
                )
                self._row = int(np.searchsorted(table.part, part, "right"))
                return Piece()
            unread = min(table.count[first], table.next_offset[first] - self._offsets[part])
            piece = Piece(weight=LARGEST_BATCH, oversized={int(self._partitions[part]): int(unread)})
        last = first + np.flatnonzero(np.diff(table.part[rows], append=-1))
        parts = table.part[last]
        reached = np.maximum(table.next_offset[last], self._offsets[parts])
        ends = zip(reached.tolist(), table.epoch[last].tolist(), strict=True)
        piece.reached = dict(zip(self._partitions[parts].tolist(), ends, strict=True))
        self._row = rows.stop
        return piece

    def _split(self, among: slice, limit: int) -> Piece:
        table = self._table
        rows = among.start + np.flatnonzero(table.count[among])
        if not len(rows):
            return Piece()
        counts = table.count[rows]
        records = locate(table.data, table.start[rows], table.stop[rows], counts, table.codec[rows], limit)
        parts = np.repeat(table.part[rows], counts)
        offsets = np.repeat(table.first_offset[rows], counts) + records.fields[kernels.OFFSET_DELTA]
        times = np.repeat(table.time[rows], counts)
        times += records.fields[kernels.TIME_DELTA] * np.repeat(~table.has_append_time[rows], counts)
        weight = _RECORD_WEIGHT * len(offsets)
        weight += (
            len(records.data)
            if records.data is not table.data
            else (table.stop[rows] - table.start[rows]).sum()
        )
        if self._wants.headers:
            weight += _HEADER_WEIGHT * records.fields[kernels.HEADER_COUNT].sum()
        if not (wanted := offsets >= self._offsets[parts]).all():
            records, parts, offsets, times = (
                records.select(wanted),
                parts[wanted],
                offsets[wanted],
                times[wanted],
            )
        values = records.values()
        messages = Messages(
            self.topic,
            self._partitions[parts],
            offsets,
            times,
            values,
            records.keys() if self._wants.keys else None,
            records.headers() if self._wants.headers else None,
            int(values.lengths.max(initial=0)),
        )
        return Piece(messages if len(messages) else None, int(weight))
