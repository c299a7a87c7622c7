"""Tables in memory: those of pandas, Polars and Arrow, and whatever else Arrow can take."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from recallwatch.errors import UsageError
from recallwatch.sources.files.chunks import Chunk, RowFile, TypedColumns, as_wanted

_ROWS = 1 << 16  # more than from a file, since a caller who holds the whole table has the memory


class InMemory:
    """It stands for its own input, since nothing has to be opened."""

    unit, is_json = "row", False

    def __init__(self, name: str, table: Any, wanted: set[str], lone_column: str) -> None:
        self.name, self.size, self.share_read = name, 0, 0.0
        self.input = self
        self.index = table.index if hasattr(table, "iloc") else None  # of pandas
        try:
            self._table = _as_arrow(table, lone_column, wanted)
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


def _as_arrow(given: Any, lone_column: str, wanted: set[str]) -> pa.Table:
    """A series, a flat array or a list of values is one column. Unless it has a wanted name, it is called
    `lone_column`. A list of dicts is a table's rows."""
    if isinstance(given, (list, tuple)):
        given = pa.array(given, from_pandas=True)
        if pa.types.is_struct(given.type):
            return pa.Table.from_struct_array(given)
    if isinstance(given, (pa.Array, pa.ChunkedArray)):
        return pa.table({lone_column: given})
    if isinstance(given, np.ndarray):
        return pa.table({lone_column: given if given.ndim == 1 else list(given)})
    if hasattr(given, "to_frame"):
        given = given.to_frame(given.name if given.name in wanted else lone_column)
    if hasattr(given, "iloc"):
        return _from_pandas(given, wanted)
    given = given.collect() if hasattr(given, "collect_schema") and not hasattr(given, "to_arrow") else given
    # By Arrow's own protocol Polars gives text as views, which many of Arrow's functions do not take.
    return pa.table(given.to_arrow() if hasattr(given, "to_arrow") else given)


def _from_pandas(frame: Any, wanted: set[str]) -> pa.Table:
    """An index with a name is a column too. Only the wanted columns are converted."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [*map(frame.index.get_level_values, levels), *(column for _, column in frame.items())]
    names, unread = list(map(str, [*levels, *frame.columns])), pa.nulls(len(frame))
    arrays = [
        _array(column) if name in wanted else unread
        for name, column in zip(as_wanted(names, wanted), columns, strict=True)
    ]
    return pa.table(arrays, names=names)


def _array(column: Any) -> Any:
    """As text, where objects mix their types or only pandas knows the type, as with periods and intervals."""
    with suppress(pa.ArrowException, OverflowError):
        array = pa.array(column, from_pandas=True)
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if not isinstance(kind, pa.ExtensionType):
            return array
    return pa.array([None if gap else str(one) for one, gap in zip(column, column.isna(), strict=True)])


def differ_in_order(one: RowFile, other: RowFile) -> bool:
    """Whether pandas would pair the rows of two tables otherwise than by their places."""
    first, second = (file.index if isinstance(file, InMemory) else None for file in (one, other))
    if first is None or second is None or len(first) != len(second) or first.equals(second):
        return False
    return bool(first.isin(second).all())
