"""Tables in memory: those of pandas, Polars and Arrow, and whatever else Arrow can take."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from recallwatch.errors import UsageError
from recallwatch.sources.files.chunks import Chunk, TypedColumns

_ROWS = 1 << 16  # more than from a file, since a caller who holds the whole table has the memory


class InMemory:
    """It stands for its own input, since nothing has to be opened."""

    unit, is_json = "row", False

    def __init__(self, name: str, table: Any, wanted: set[str]) -> None:
        self.name, self.size, self.share_read = name, 0, 0.0
        self.input = self
        try:
            self._table = _from_pandas(table) if hasattr(table, "iloc") else pa.table(table)
        except (TypeError, ValueError, pa.ArrowException) as error:
            raise UsageError(f"{name} is neither a path nor a table that pyarrow can read: {error}") from None
        self._columns = TypedColumns(name, self._table.schema, wanted)
        self.fields = self._columns.fields

    def chunks(self) -> Iterator[Chunk]:
        for start in range(0, len(self._table), _ROWS):
            rows = self._table.slice(start, _ROWS)
            self.share_read = (start + len(rows)) / len(self._table)
            yield self._columns.chunk(rows.columns, np.arange(len(rows)) + start + 1)

    def forget_head(self) -> None:
        """It holds no more than its caller does."""


def _from_pandas(frame: Any) -> pa.Table:
    """An index with a name is a column too."""
    frame = frame.to_frame() if frame.ndim == 1 else frame
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [*map(frame.index.get_level_values, levels), *(column for _, column in frame.items())]
    return pa.table(list(map(_array, columns)), names=list(map(str, [*levels, *frame.columns])))


def _array(column: Any) -> Any:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # a column of objects may mix their types
        return pa.array([None if gap else str(one) for one, gap in zip(column, column.isna(), strict=True)])
