"""Records' headers, left in the fetched bytes: a reader mostly wants one or two of many."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from recallwatch.model.arrays import Ints
from recallwatch.model.messages import Headers, pieces_of
from recallwatch.sources.kafka.values import FetchedValues


class FetchedHeaders(Sequence[Headers]):
    def __init__(self, names: FetchedValues, values: FetchedValues, counts: Ints) -> None:
        """Each record has the next so many of the names and values."""
        self._names, self._values, self._counts = names, values, counts
        self._bounds = np.concatenate([[0], np.cumsum(counts)])

    @classmethod
    def of(cls, headers: Sequence[Headers]) -> "FetchedHeaders":
        pieces = [one if isinstance(one, cls) else cls._of_objects(one) for one in pieces_of(headers)]
        if len(pieces) == 1:
            return pieces[0]
        return cls(
            FetchedValues.concatenated([piece._names for piece in pieces]),
            FetchedValues.concatenated([piece._values for piece in pieces]),
            np.concatenate([piece._counts for piece in pieces]),
        )

    @classmethod
    def _of_objects(cls, headers: Sequence[Headers]) -> "FetchedHeaders":
        names = FetchedValues.of([name.encode() for pairs in headers for name, _ in pairs])
        values = FetchedValues.of([value for pairs in headers for _, value in pairs])
        return cls(names, values, np.fromiter(map(len, headers), np.int64))

    def __len__(self) -> int:
        return len(self._counts)

    def __getitem__(self, rows: Any) -> Any:
        wanted = range(len(self))[rows]
        if isinstance(wanted, int):
            own = range(*self._bounds[wanted : wanted + 2])
            return [(self._names[at].decode(errors="replace"), self._values[at]) for at in own]
        within = slice(self._bounds[wanted.start], self._bounds[wanted.stop])
        return FetchedHeaders(self._names[within], self._values[within], self._counts[rows])

    def named(self, name: str) -> FetchedValues:
        """For each record, the last value that it has under this name, or else a null."""
        starts, lengths = np.zeros(len(self), np.int64), np.full(len(self), -1)
        if (found := self._by_name.get(name.encode(errors="surrogatepass"))) is not None:
            found = found[self._values.lengths[found] >= 0]
            owners = np.repeat(np.arange(len(self)), self._counts)[found]
            is_last = np.diff(owners, append=-1) != 0
            last = self._values[found[is_last]]
            starts[owners[is_last]], lengths[owners[is_last]] = last.starts, last.lengths
        return FetchedValues(self._values.data, starts, lengths)

    @cached_property
    def _by_name(self) -> dict[bytes | None, Ints]:
        return self._names.rows_by_value()
