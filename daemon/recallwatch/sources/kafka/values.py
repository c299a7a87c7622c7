"""Records' values, left in the fetched bytes until they are read.

Made a few at a time, their objects stay in the processor's cache and use the same memory over and over.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from recallwatch.model import arrow
from recallwatch.model.arrays import Ints, rows_by_code
from recallwatch.model.messages import PackedValues, pieces_of
from recallwatch.sources.kafka import kernels
from recallwatch.sources.kafka.kernels import Bytes, Longs

_BYTES_AT_ONCE = 1 << 17


class FetchedValues(PackedValues):
    def __init__(self, data: Bytes, starts: Longs, lengths: Longs) -> None:
        """A negative length is a null."""
        self.data, self.starts, self.lengths = data, starts, lengths

    @classmethod
    def of(cls, values: Sequence[bytes | None]) -> "FetchedValues":
        return cls.concatenated(
            [one if isinstance(one, cls) else cls._of_objects(one) for one in pieces_of(values)]
        )

    @classmethod
    def concatenated(cls, pieces: Sequence["FetchedValues"]) -> "FetchedValues":
        if len(pieces) == 1:
            return pieces[0]
        data = np.concatenate([piece.joined() for piece in pieces])
        return cls._end_to_end(data, np.concatenate([piece.lengths for piece in pieces]))

    @classmethod
    def _of_objects(cls, values: Sequence[bytes | None]) -> "FetchedValues":
        lengths = np.array([-1 if value is None else len(value) for value in values], np.int64)
        return cls._end_to_end(np.frombuffer(bytearray().join(filter(None, values)), np.uint8), lengths)

    @classmethod
    def _end_to_end(cls, data: Bytes, lengths: Longs) -> "FetchedValues":
        sizes = np.maximum(lengths, 0)
        return cls(data, np.cumsum(sizes) - sizes, lengths)

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[bytes | None]:
        step = max(len(self) * _BYTES_AT_ONCE // max(int(self.lengths.sum()), len(self), 1), 1)
        return chain.from_iterable(self[at : at + step].all() for at in range(0, len(self), step))

    def braced_lines(self) -> Iterator[memoryview]:
        lines = np.empty(_BYTES_AT_ONCE + self.lengths.max(initial=0), np.uint8)
        row = 0
        while row < len(self):
            row, written = kernels.gather_braced_lines(self.data, self.starts, self.lengths, row, lines)
            if not written:
                raise ValueError("a value is not within braces")
            yield lines[:written].data

    def __getitem__(self, rows: Any) -> Any:
        start, length = self.starts[rows], self.lengths[rows]
        if isinstance(start, np.ndarray):
            return FetchedValues(self.data, start, length)
        return None if length < 0 else self.data[start : start + length].tobytes()

    def first_bytes(self) -> Ints:
        """-1 for a value that is empty or null."""
        first, is_filled = np.full(len(self), -1), self.lengths > 0
        first[is_filled] = self.data[self.starts[is_filled]]
        return first

    def cut(self, lengths: Ints) -> tuple["FetchedValues", "FetchedValues"]:
        """Up to so many bytes of each value, and the rest. Of a null, both are null."""
        heads = np.minimum(lengths, self.lengths)
        taken = np.maximum(heads, 0)
        rests = FetchedValues(self.data, self.starts + taken, self.lengths - taken)
        return FetchedValues(self.data, self.starts, heads), rests

    def with_prefixes(self, prefixes: "FetchedValues") -> "FetchedValues":
        """A null stays a null."""
        added = np.where(self.lengths < 0, 0, np.maximum(prefixes.lengths, 0))
        both = self.concatenated([prefixes.cut(added)[0], self])
        in_pairs = both[np.arange(len(both)).reshape(2, -1).T.ravel()]
        return self._end_to_end(in_pairs.joined(), self.lengths + added)

    def distinct(self) -> tuple[Ints, list[bytes | None]]:
        """The different values, and which of them each row has. The last is the null."""
        encoded = self.as_arrow().dictionary_encode()
        codes = np.where(self.lengths < 0, len(encoded.dictionary), arrow.as_numpy(encoded.indices, np.int32))
        return codes, [*encoded.dictionary.to_pylist(), None]

    def rows_by_value(self) -> dict[bytes | None, Ints]:
        codes, values = self.distinct()
        return {values[code]: rows for code, rows in rows_by_code(codes).items()}

    def joined(self) -> Bytes:
        sizes = np.maximum(self.lengths, 0)
        joined = np.empty(sizes.sum(), np.uint8)
        kernels.gather(self.data, self.starts, sizes, False, joined)
        return joined

    def as_arrow(self) -> arrow.Array:
        """A null becomes an empty value."""
        offsets = np.concatenate([[0], np.cumsum(np.maximum(self.lengths, 0))])
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self.joined())]
        return pa.Array.from_buffers(pa.large_binary(), len(self), buffers)

    def all(self) -> list[Any]:
        """Decoding MessagePack makes the list in a single call."""
        packed = np.empty(5 + self.lengths.sum() + 5 * len(self), np.uint8)
        packed[:5] = [0xDD, *len(self).to_bytes(4)]
        written = kernels.gather(self.data, self.starts, self.lengths, True, packed[5:])
        values: list[Any] = msgspec.msgpack.decode(packed[: 5 + written].data)
        return values


class Cursor:
    """A place in each of many values. Nothing is ever read past the end of a value."""

    def __init__(self, values: FetchedValues) -> None:
        self._data, self._places, self._stops = (
            values.data,
            values.starts.copy(),
            values.starts + values.lengths,
        )

    def left(self, rows: Ints) -> Longs:
        left: Longs = self._stops[rows] - self._places[rows]
        return left

    def varints(self, rows: Ints) -> Longs:
        """Zigzag varints, as Kafka, Avro and Confluent write them. One that does not end leaves -1 bytes."""
        numbers = np.empty(len(rows), np.int64)
        kernels.read_varints(self._data, self._places, self._stops, np.asarray(rows, np.int64), numbers)
        return numbers

    def advance(self, rows: Ints, lengths: Longs) -> FetchedValues:
        """The next bytes, as far as there are any."""
        starts, lengths = self._places[rows], np.maximum(np.minimum(lengths, self.left(rows)), 0)
        self._places[rows] = starts + lengths
        return FetchedValues(self._data, starts, lengths)
