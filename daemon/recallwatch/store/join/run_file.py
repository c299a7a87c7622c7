"""A run on disk: its columns, its filter and a checksum for each block of rows, memory-mapped."""

import os
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from recallwatch.errors import DamagedStateError
from recallwatch.model.arrays import Ints
from recallwatch.store.join.key_filter import Probe, word_count, word_of
from recallwatch.store.join.run import Run, ValueRange, as_bytes, joint_spans, key_ranges, merged_range
from recallwatch.store.join.sparse_column import ROW_TYPE, SparseColumn, is_sparse

_BLOCK_ROWS = 4096
_BLOCKS_IN_A_STEP = 256


class RunEntry(msgspec.Struct, frozen=True):
    """All that is needed to open a run's file. The checkpoint keeps it."""

    name: str
    rows: int
    spans: dict[str, ValueRange]
    checksum: int = 0  # of the filter, the blocks' checksums and the sparse columns
    claims: int = 0
    nonzero: dict[str, int] = {}  # how many values are not zero, for columns whose least value is zero

    @property
    def sparse(self) -> dict[str, int]:
        return {name: count for name, count in self.nonzero.items() if is_sparse(count, self.rows)}

    def layout(self) -> tuple[dict[str, tuple[int, np.dtype[Any], int]], int]:
        """The offset, type and length of each part of the file, and the file's size."""
        word, sparse = np.dtype(np.uint64), self.sparse
        whole = [name for name, span in self.spans.items() if span.high > span.low and name not in sparse]
        shapes = {
            "key": (word, self.rows),
            **{name: (self.spans[name].dtype, self.rows) for name in whole},
            "words": (word, word_count(self.rows)),
            "checksums": (word, -(-self.rows // _BLOCK_ROWS)),
            **{name: (self.spans[name].dtype, count) for name, count in sparse.items()},
            **{_rows_of(name): (ROW_TYPE, count) for name, count in sparse.items()},
        }
        parts, offset = {}, 0
        for name, (dtype, length) in shapes.items():
            parts[name] = offset, dtype, length
            offset += -(-length * dtype.itemsize // 8) * 8
        return parts, offset


class RunFile(Run):
    """Each block is checked before its first use, so that a large state opens at once."""

    def __init__(self, folder: Path, entry: RunEntry) -> None:
        self.entry, self.path = entry, folder / entry.name
        layout, self.size = entry.layout()
        self._written_at = self._last_written()
        # Python's own mmap would hold a file descriptor for as long as the map lives. Arrow's does not.
        with pyarrow.memory_map(str(self.path)) as file:
            self.contents = mapped = memoryview(file.read_buffer())
        parts = {
            name: np.frombuffer(mapped, dtype, length, at) for name, (at, dtype, length) in layout.items()
        }
        self._index = np.frombuffer(mapped, np.uint8, offset=layout["words"][0])
        self._checksums = parts.pop("checksums")
        self._unchecked = np.ones(len(self._checksums), bool)
        sparse = {one: SparseColumn(parts.pop(_rows_of(one)), parts[one], entry.rows) for one in entry.sparse}
        super().__init__(parts.pop("key"), parts.pop("words"), entry.spans, parts | sparse, entry.claims)

    def _counted_nonzero(self, name: str) -> int | None:
        return self.entry.nonzero.get(name)

    def _last_written(self) -> int:
        if not self.path.exists():
            raise DamagedStateError(f"{self.path} is missing")
        if (status := self.path.stat()).st_size != self.size:
            raise DamagedStateError(f"{self.path} has {status.st_size} bytes, not {self.size}")
        return status.st_mtime_ns

    def check_if_touched(self) -> None:
        """A run never changes, so a file that has been written to since may have given wrong records."""
        if (written_at := self._last_written()) != self._written_at:
            for _ in self.check_all():
                pass
            self._written_at = written_at

    def check_index(self) -> None:
        if xxh3_64_intdigest(self._index.data) != self.entry.checksum:
            raise DamagedStateError(f"{self.path} fails its checksum")

    def check_all(self) -> Generator[None]:
        """Check the whole file afresh, a few milliseconds at each step."""
        self.check_index()
        for block in range(len(self._checksums)):
            self._check(block)
            if block % _BLOCKS_IN_A_STEP == _BLOCKS_IN_A_STEP - 1:
                yield

    def _block_checksum(self, block: int) -> int:
        checksum, rows = 0, slice(block * _BLOCK_ROWS, (block + 1) * _BLOCK_ROWS)
        for column in (self.keys, *self.columns.values()):
            checksum = xxh3_64_intdigest(column[rows].data, checksum)
        return checksum

    def _check(self, block: int) -> None:
        if self._block_checksum(block) != int(self._checksums[block]):
            raise DamagedStateError(f"{self.path} fails its checksum")
        self._unchecked[block] = False

    def _trust(self, rows: Ints | slice) -> None:
        if isinstance(rows, slice):  # a copy gets new checksums, so its source is always checked again
            for block in range(rows.start // _BLOCK_ROWS, -(-rows.stop // _BLOCK_ROWS)):
                self._check(block)
        elif self._unchecked.any():
            blocks = np.clip(rows, 0, len(self) - 1) // _BLOCK_ROWS
            for block in set(blocks[self._unchecked[blocks]].tolist()):
                self._check(block)

    @classmethod
    def write(cls, path: Path, runs: Sequence[Run]) -> Generator[None, None, "RunFile"]:
        """Merge runs into a new file, a few milliseconds and megabytes at each step. It is not synced."""
        entry = _joint_entry(path.name, runs)
        layout, size = entry.layout()
        words, last_word = word_count(entry.rows), (0, np.uint64(0))

        def put(row: int, parts: dict[str, NDArray[Any]]) -> None:
            # The file is closed between steps, since any number of merges may be under way.
            with path.open("r+b") as file:
                for part, values in parts.items():
                    file.seek(layout[part][0] + row * values.itemsize)
                    file.write(as_bytes(values))

        with path.open("wb") as empty:
            empty.truncate(size)
        written, in_sparse = 0, dict.fromkeys(entry.sparse, 0)
        for low, high in key_ranges(entry.rows):
            keys, columns = merged_range(runs, entry.spans, low, high)
            if len(keys):
                for name, before in in_sparse.items():
                    rows = np.flatnonzero(column := columns.pop(name))
                    put(before, {name: column[rows], _rows_of(name): (rows + written).astype(ROW_TYPE)})
                    in_sparse[name] += len(rows)
                put(written, {"key": keys, **columns})
                first, last = word_of(low, words), word_of(high, words)
                part = Probe(keys).filter_part(words, first, last + 1)
                if last_word[0] == first:  # Two ranges of keys can share a word.
                    part[0] |= last_word[1]
                put(first, {"words": part})
                last_word = last, part[-1]
                written += len(keys)
            yield
        draft = cls(path.parent, entry)
        checksums = np.zeros(len(draft._checksums), np.uint64)
        for block in range(len(checksums)):
            checksums[block] = draft._block_checksum(block)
            if block % _BLOCKS_IN_A_STEP == _BLOCKS_IN_A_STEP - 1:
                yield
        put(0, {"checksums": checksums})
        run = cls(path.parent, entry)
        run.entry = msgspec.structs.replace(entry, checksum=xxh3_64_intdigest(run._index.data))
        run._unchecked[:] = False
        return run


def _joint_entry(name: str, runs: Sequence[Run]) -> RunEntry:
    spans = joint_spans(runs)
    counted = {
        one: [run.nonzero(one) for run in runs] for one, span in spans.items() if span.high > span.low == 0
    }
    nonzero = {one: sum(filter(None, counts)) for one, counts in counted.items() if None not in counts}
    return RunEntry(name, sum(map(len, runs)), spans, claims=sum(run.claims for run in runs), nonzero=nonzero)


def _rows_of(column: str) -> str:
    return f"rows of {column}"


def sync(path: Path) -> None:
    """Make a file's contents, or a folder's list of names, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
