"""Parquet. Only the wanted columns are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow._parquet import ParquetReader  # `pyarrow.parquet` loads 12 MB of clients for cloud storage

from recallwatch.sources.files.chunks import Chunk, as_wanted, wanted_columns
from recallwatch.sources.files.inputs import Input

_ROWS = 1 << 13
_BUFFER = 1 << 16  # without it a row group is read whole, however large


class Parquet:
    unit = "row"

    def __init__(self, input: Input, wanted: set[str]) -> None:
        self.input = input
        with self._open() as file:
            schema = file.schema_arrow
        names = as_wanted(schema.names, wanted)
        self._columns = {schema.names[at]: name for name, at in wanted_columns(input, names, wanted).items()}
        self.fields = [
            path for name, kind in zip(names, schema.types, strict=True) for path in _paths(name, kind)
        ]

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with self.input.blamed(), pa.OSFile(bytes(self.input.path)) as source:
            file = ParquetReader()
            file.open(source, buffer_size=_BUFFER, pre_buffer=False, arrow_extensions_enabled=True)
            yield file

    def chunks(self) -> Iterator[Chunk]:
        done = 0
        with self._open() as file:
            leaves = [leaf for leaf, (column, *_) in enumerate(file.column_paths) if column in self._columns]
            for batch in file.iter_batches(_ROWS, range(file.num_row_groups), leaves, use_threads=False):
                table = pa.table({name: _as_printed(batch[own]) for own, name in self._columns.items()})
                lines = np.arange(len(table)) + done + 1
                done += len(table)
                self.input.share_read = done / max(file.metadata.num_rows, 1)
                yield Chunk(table, lines)


def _as_printed(column: Any) -> Any:
    """Widened bit by bit, a single-precision 0.7 is 0.69999999, and misses a threshold of 0.7."""
    if (printed := _with_singles_as(pa.string(), column.type)) == column.type:
        return column
    return column.cast(printed).cast(_with_singles_as(pa.float64(), column.type))


def _with_singles_as(other: Any, kind: Any) -> Any:
    def inner(field: Any) -> Any:
        return field.with_type(_with_singles_as(other, field.type))

    if pa.types.is_struct(kind):
        return pa.struct(map(inner, kind))
    if pa.types.is_map(kind):
        return pa.map_(kind.key_field, inner(kind.item_field))
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(inner(kind.value_field), getattr(kind, "list_size", -1))
    if pa.types.is_large_list(kind):
        return pa.large_list(inner(kind.value_field))
    return other if pa.types.is_float32(kind) else kind


def _paths(name: str, kind: Any) -> list[str]:
    if pa.types.is_struct(kind):
        return [path for inner in kind for path in _paths(f"{name}.{inner.name}", inner.type)]
    return [name]
