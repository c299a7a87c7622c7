"""A store's records in a topic, from which a new owner builds the store again, just as it was.

A message's key names its columns and their types; its value is its number and then whole rows.
So any number of small messages is read back with one join.
"""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import numpy as np

from recallwatch.model.messages import Messages
from recallwatch.runtime.cluster.topics import LARGEST_MESSAGE
from recallwatch.store.join.records import Records, concatenate

_NUMBER_BYTES = 8
_STRETCHES_IN_A_HORIZON = 64


class Extent(msgspec.Struct, frozen=True, array_like=True):
    """The numbers of the messages that a store needs."""

    first: int = 0
    end: int = 0


@dataclass
class _Stretch:
    number: int
    offset: int
    newest: int


def pack_records(records: Records, first_number: int) -> Iterator[tuple[bytes, bytes]]:
    if not records.size:
        return
    layout = {name: _narrowest(column).str for name, column in records.items()}
    rows = np.empty(records.size, list(layout.items()))
    for name, column in records.items():
        rows[name] = column
    key, step = msgspec.json.encode(layout), LARGEST_MESSAGE // rows.itemsize
    for number, start in enumerate(range(0, len(rows), step), first_number):
        yield key, number.to_bytes(_NUMBER_BYTES, "little") + rows[start : start + step].tobytes()


def needed_part(messages: Messages, extent: Extent) -> Messages:
    """Those that are no longer needed may or may not have been trimmed yet."""
    return messages.where(np.arange(len(messages)) >= bisect_left(messages.values, extent.first, key=_number))


def unpack_records(messages: Messages) -> Records:
    """In key order."""
    by_layout = defaultdict(list)
    for layout, value in zip(messages.keys or (), messages.values, strict=True):
        by_layout[layout or b""].append(memoryview(value or b"")[_NUMBER_BYTES:])
    parts = []
    for layout, values in by_layout.items():
        rows = np.frombuffer(b"".join(values), list(msgspec.json.decode(layout).items()))
        names = rows.dtype.names or ()
        parts.append(
            Records({name: rows[name].astype(np.uint64 if name == "key" else np.int64) for name in names})
        )
    records = concatenate(parts)
    return records.take(np.argsort(records["key"]))


class Changelog:
    """One partition's messages: which are there, and which have expired."""

    def __init__(self, needed: Extent, horizon: int) -> None:
        self.extent = needed
        self._stretch_length = max(horizon // _STRETCHES_IN_A_HORIZON, 1)
        self._stretches: deque[_Stretch] = deque()
        self._read_to = needed.first
        self._has_gap = False
        self._unplaced: _Stretch | None = None

    @property
    def is_read_whole(self) -> bool:
        return not self._has_gap and self._read_to == self.extent.end

    def read(self, messages: Messages) -> Records:
        messages = needed_part(messages, self.extent)
        if not len(messages):
            return Records()
        first, last = (_number(messages.values[at]) for at in (0, -1))
        self._has_gap |= first != self._read_to or last - first + 1 != len(messages)
        self._read_to = last + 1
        records = unpack_records(messages)
        self._note(_Stretch(first, int(messages.offset[0]), int(records["time"].max())))
        return records

    def write(self, records: Records, forgotten_before: int) -> list[tuple[bytes, bytes]]:
        """The messages for a transaction. `extent` is then what that transaction must record."""
        while len(self._stretches) > 1 and self._stretches[0].newest < forgotten_before:
            self._stretches.popleft()
        first = max(self._stretches[0].number if self._stretches else 0, self.extent.first)
        messages = list(pack_records(records, self.extent.end))
        self._unplaced = _Stretch(self.extent.end, 0, int(records["time"].max())) if messages else None
        self.extent = Extent(first, self.extent.end + len(messages))
        return messages

    def committed(self, offset: int | None) -> int:
        """Takes where the written messages went, and gives the offset before which none is needed."""
        if self._unplaced and offset is not None:
            self._unplaced.offset = offset
            self._note(self._unplaced)
        return self._stretches[0].offset if self._stretches else 0

    def _note(self, stretch: _Stretch) -> None:
        last = self._stretches[-1] if self._stretches else None
        if last and stretch.newest // self._stretch_length <= last.newest // self._stretch_length:
            last.newest = max(last.newest, stretch.newest)
        else:
            self._stretches.append(stretch)


def _number(value: bytes | None) -> int:
    return int.from_bytes((value or b"")[:_NUMBER_BYTES], "little")


def _narrowest(column: np.ndarray) -> np.dtype:
    if column.dtype == np.uint64 or column.min() < 0 or column.max() >= 1 << 32:
        return column.dtype
    return np.min_scalar_type(int(column.max()))
