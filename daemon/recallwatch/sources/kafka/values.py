"""Records' values, left in the fetched bytes until they are read.

Made a few at a time, their objects stay in the processor's cache and use the same memory over and over.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from recallwatch.model.messages import PackedValues
from recallwatch.sources.kafka import kernels
from recallwatch.sources.kafka.kernels import Bytes, Longs

_BYTES_AT_ONCE = 1 << 17


class FetchedValues(PackedValues):
    def __init__(self, data: Bytes, starts: Longs, lengths: Longs) -> None:
        """A negative length is a null."""
        self._data, self._starts, self.lengths = data, starts, lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[bytes | None]:
        step = max(len(self) * _BYTES_AT_ONCE // max(int(self.lengths.sum()), len(self), 1), 1)
        return chain.from_iterable(self[at : at + step].all() for at in range(0, len(self), step))

    def braced_lines(self) -> Iterator[memoryview]:
        lines = np.empty(_BYTES_AT_ONCE + self.lengths.max(initial=0), np.uint8)
        row = 0
        while row < len(self):
            row, written = kernels.gather_braced_lines(self._data, self._starts, self.lengths, row, lines)
            if not written:
                raise ValueError("a value is not within braces")
            yield lines[:written].data

    def __getitem__(self, rows: Any) -> Any:
        start, length = self._starts[rows], self.lengths[rows]
        if isinstance(rows, slice):
            return FetchedValues(self._data, start, length)
        return None if length < 0 else self._data[start : start + length].tobytes()

    def all(self) -> list[Any]:
        """Decoding MessagePack makes the list in a single call."""
        packed = np.empty(5 + self.lengths.sum() + 5 * len(self), np.uint8)
        packed[:5] = [0xDD, *len(self).to_bytes(4)]
        written = kernels.gather(self._data, self._starts, self.lengths, True, packed[5:])
        values: list[Any] = msgspec.msgpack.decode(packed[: 5 + written].data)
        return values
