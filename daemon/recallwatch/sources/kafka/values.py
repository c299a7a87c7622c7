"""Records' values, left in the fetched bytes until they are read.

Made a few at a time, their objects stay in the processor's cache and use the same memory over and over.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, overload

import msgspec
import numpy as np

from recallwatch.sources.kafka import kernels
from recallwatch.sources.kafka.kernels import Bytes, Longs

_BYTES_AT_ONCE = 1 << 17


class Ranges(NamedTuple):
    data: Bytes
    starts: Longs
    lengths: Longs  # negative for a null

    def between(self, start: int, end: int) -> "Ranges":
        return Ranges(self.data, self.starts[start:end], self.lengths[start:end])

    def cut(self) -> list[Any]:
        """A list of bytes or None. Decoding MessagePack makes one in a single call."""
        packed = np.empty(5 + self.lengths.sum() + 5 * len(self.lengths), np.uint8)
        packed[:5] = [0xDD, *len(self.lengths).to_bytes(4)]
        written = kernels.gather(*self, True, packed[5:])
        pieces: list[Any] = msgspec.msgpack.decode(packed[: 5 + written].data)
        return pieces


class Values(Sequence[bytes | None]):
    def __init__(self, parts: list[Ranges]) -> None:
        self.parts = [part for part in parts if len(part.starts)]
        self._length = sum(len(part.starts) for part in parts)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[bytes | None]:
        return chain.from_iterable(self._lists())

    @overload
    def __getitem__(self, rows: int) -> bytes | None: ...
    @overload
    def __getitem__(self, rows: slice) -> "Values": ...
    def __getitem__(self, rows: int | slice) -> "bytes | Values | None":
        wanted = range(self._length)[rows]
        if isinstance(wanted, range):
            return Values(list(self._between(wanted.start, wanted.stop)))
        for data, starts, lengths in self.parts:
            if wanted < len(starts):
                return None if lengths[wanted] < 0 else data[starts[wanted] :][: lengths[wanted]].tobytes()
            wanted -= len(starts)
        raise IndexError(rows)

    def _between(self, start: int, end: int) -> Iterator[Ranges]:
        for part in self.parts:
            if end > 0:
                yield part.between(max(start, 0), end)
            start, end = start - len(part.starts), end - len(part.starts)

    def _lists(self) -> Iterator[list[bytes | None]]:
        for part in self.parts:
            rows = len(part.starts)
            step = max(rows * _BYTES_AT_ONCE // max(int(part.lengths.sum()), rows), 1)
            for start in range(0, rows, step):
                yield part.between(start, start + step).cut()
