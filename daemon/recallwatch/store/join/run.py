"""A run: records in key order that never change, each column as narrow as its values allow."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from recallwatch.model.arrays import Bools, Ints, Keys, expand
from recallwatch.store.join.items import CLAIM_ONLY
from recallwatch.store.join.key_filter import Probe, word_count
from recallwatch.store.join.records import Records, merge_by_key
from recallwatch.store.join.sparse_column import SparseColumn

_SLICE_ROWS = 1 << 16


class ValueRange(msgspec.Struct, frozen=True, array_like=True):
    """A column's least and greatest value. It is stored as the distance from the least."""

    low: int
    high: int

    @property
    def dtype(self) -> np.dtype[Any]:
        reach = self.high - self.low
        return np.min_scalar_type(reach) if reach < 1 << 32 else np.dtype(np.int64)

    def narrow(self, values: Ints) -> Ints:
        return (values - self.low).astype(self.dtype, copy=False)


_ZEROS = ValueRange(0, 0)


class Run:
    def __init__(
        self,
        keys: Keys,
        words: Keys,
        spans: dict[str, ValueRange],
        columns: Mapping[str, Ints | SparseColumn],
        claims: int,
    ) -> None:
        self.claims = claims  # how many of its records are no event, and how many they void
        self.keys = keys
        self.words = words
        self.spans = spans
        self.columns = columns  # without those whose values are all the same

    @staticmethod
    def of(records: Records) -> "Run":
        spans = {
            name: ValueRange(int(column.min()), int(column.max()))
            for name, column in records.items()
            if name != "key"
        }
        columns = {name: span.narrow(records[name]) for name, span in spans.items() if span.high > span.low}
        claims = np.count_nonzero(records["claim"] == CLAIM_ONLY) if "claim" in records else 0
        claims += 2 * np.count_nonzero(records["voids"]) if "voids" in records else 0
        return Run(records["key"], _filter_of(records["key"]), spans, columns, int(claims))

    @staticmethod
    def merged(runs: Sequence["Run"]) -> "Run":
        spans = joint_spans(runs)
        keys, columns = merged_range(runs, spans, 0, (1 << 64) - 1)
        return Run(keys, _filter_of(keys), spans, columns, sum(run.claims for run in runs))

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def newest(self) -> int:
        return self.spans["time"].high

    def nonzero(self, name: str) -> int | None:
        """How many values of a column are not zero, if none is negative. None if that is not known."""
        span = self.spans.get(name, _ZEROS)
        if span.low or not span.high:
            return len(self) * bool(span.low)
        return self._counted_nonzero(name)

    def _counted_nonzero(self, name: str) -> int | None:
        return int(np.count_nonzero(self.columns[name][:]))

    def find(self, probe: Probe) -> Records:
        wanted = probe.maybe_in(self.words)
        if not len(wanted):
            return Records()
        starts = self._position(wanted, "left")
        present = self.keys.take(starts, mode="clip") == wanted
        wanted, starts = wanted[present], starts[present]
        if not len(wanted):
            return Records()
        ends = starts + 1
        self._trust(ends)
        if len(more := np.flatnonzero(self.keys.take(ends, mode="clip") == wanted)):
            ends[more] = self._position(wanted[more], "right")
        self._trust(rows := expand(starts, ends - starts))
        return self._read(rows)

    def between(self, low: int, high: int) -> Records:
        """The records whose keys are from `low` to `high`, both included."""
        return self._read(self.rows_between(low, high))

    def rows_between(self, low: int, high: int) -> slice:
        start = int(self._position(np.array([low], np.uint64), "left")[0])
        end = int(self._position(np.array([high], np.uint64), "right")[0])
        self._trust(slice(start, end))
        return slice(start, end)

    def stored_as(self, span: ValueRange, name: str, rows: slice) -> Ints:
        """Some rows of a column, as a run with that wider span stores them."""
        shift = span.narrow(np.array([self.spans.get(name, _ZEROS).low]))
        if name not in self.columns:
            return np.repeat(shift, rows.stop - rows.start)
        column: Ints = self.columns[name][rows].astype(span.dtype, copy=False)
        return column + shift if shift.any() else column

    def keys_where(self, column: str, test: Callable[[Ints], Bools]) -> Iterator[Keys]:
        """It reads that column alone, and checks no checksum. Use `find` for the records."""
        low = self.spans[column].low
        for start in range(0, len(self), _SLICE_ROWS):
            keys = self.keys[start : start + _SLICE_ROWS]
            stored = self.columns[column][start : start + _SLICE_ROWS] if column in self.columns else 0
            yield keys[np.broadcast_to(test(np.atleast_1d(np.add(stored, low, dtype=np.int64))), len(keys))]

    def _position(self, keys: Keys, side: Any) -> Ints:
        positions: Ints = np.searchsorted(self.keys, keys, side)
        # A binary search is right if the two keys where it ends are, whatever it met on the way.
        self._trust(np.concatenate([positions - 1, positions]))
        return positions

    def _trust(self, rows: Ints | slice) -> None:
        """Make sure that these rows are as they were written."""

    def _read(self, rows: Ints | slice) -> Records:
        records = Records(key=self.keys[rows])
        for name, span in self.spans.items():
            if name in self.columns:
                records[name] = np.add(self.columns[name][rows], span.low, dtype=np.int64)
            elif span.low:
                records[name] = np.full(records.size, span.low)
        return records


def _filter_of(keys: Keys) -> Keys:
    return Probe(keys).filter_part(word_count(len(keys)), 0, word_count(len(keys)))


def joint_spans(runs: Sequence[Run]) -> dict[str, ValueRange]:
    def joint(name: str) -> ValueRange:
        spans = [run.spans.get(name, _ZEROS) for run in runs]
        return ValueRange(min(span.low for span in spans), max(span.high for span in spans))

    return {name: joint(name) for run in runs for name in run.spans}


def key_ranges(rows: int) -> Iterator[tuple[int, int]]:
    """Cut the keys into ranges of a few megabytes each. Hashes spread evenly, so equal cuts serve."""
    cuts = rows // _SLICE_ROWS + 1
    for cut in range(cuts):
        yield (cut << 64) // cuts, ((cut + 1) << 64) // cuts - 1


def read_range(runs: Sequence[Run], low: int, high: int) -> Records:
    return merge_by_key([run.between(low, high) for run in runs])


def merged_range(
    runs: Sequence[Run], spans: dict[str, ValueRange], low: int, high: int
) -> tuple[Keys, dict[str, Ints]]:
    """The same range as a run with these spans stores it. No column is widened on the way."""
    parts = [(run, run.rows_between(low, high)) for run in runs]
    keys = np.concatenate([run.keys[rows] for run, rows in parts])
    order = np.argsort(keys, kind="stable")
    return keys.take(order), {
        name: np.concatenate([run.stored_as(span, name, rows) for run, rows in parts]).take(order)
        for name, span in spans.items()
        if span.high > span.low
    }


def as_bytes(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).data.cast("B")
