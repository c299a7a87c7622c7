"""Rows that are packed to under half their size: how a large table is held, and how any is saved."""

from typing import Any

import cramjam
import msgspec
import numpy as np
from numpy.typing import NDArray

from recallwatch.model.arrays import run_starts
from recallwatch.store.counts.rows import Rows


class Block(msgspec.Struct, frozen=True, array_like=True):
    """One row for each combination, in order. Stored state depends on this layout."""

    size: int
    times: list[int]  # of its buckets
    sizes: list[int]  # how many rows each has
    dimensions: dict[str, str]  # the others, with their types
    measures: list[str]
    columns: bytes

    @classmethod
    def of(cls, rows: Rows) -> "Block":
        starts = np.flatnonzero(run_starts(rows["time"]))
        dimensions = {name: column for name, column in rows.dimensions.items() if name != "time"}
        # The numbers' first bytes, then their second, and so on: like bytes together compress well and fast.
        columns = (*dimensions.values(), *rows.measures.values())
        planes = np.empty((sum(column.itemsize for column in columns), len(rows)), np.uint8)
        np.concatenate([_planes(np.ascontiguousarray(column)) for column in columns], out=planes)
        return cls(
            len(rows),
            rows["time"][starts].tolist(),
            np.diff(starts, append=len(rows)).tolist(),
            {name: column.dtype.str for name, column in dimensions.items()},
            list(rows.measures),
            bytes(cramjam.lz4.compress_block(planes.ravel().data)),
        )

    def __len__(self) -> int:
        return self.size

    def rows(self) -> Rows:
        plain: Any = cramjam.lz4.decompress_block(self.columns)
        planes = np.frombuffer(plain, np.uint8).reshape(-1, len(self))
        remaining = zip(planes, planes.max(axis=1).tolist(), strict=True)

        def column(kind: str) -> NDArray[Any]:
            values = np.zeros(self.size, kind)
            for target, (plane, is_used) in zip(_planes(values), remaining, strict=False):
                if is_used:
                    target[:] = plane
            return values

        time = np.repeat(np.array(self.times, np.int64), self.sizes)
        dimensions = {"time": time} | {name: column(kind) for name, kind in self.dimensions.items()}
        return Rows(dimensions, {name: column("<f8") for name in self.measures})


def _planes(column: NDArray[Any]) -> NDArray[np.uint8]:
    return column.view(np.uint8).reshape(len(column), -1).T
