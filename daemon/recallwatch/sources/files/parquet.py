"""Parquet. Only the wanted columns are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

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
            yield pyarrow.parquet.ParquetFile(source, buffer_size=_BUFFER, pre_buffer=False)

    def chunks(self) -> Iterator[Chunk]:
        done = 0
        with self._open() as file:
            for batch in file.iter_batches(_ROWS, columns=list(self._columns), use_threads=False):
                table = pa.table({name: batch[own] for own, name in self._columns.items()})
                lines = np.arange(len(table)) + done + 1
                done += len(table)
                self.input.share_read = done / max(file.metadata.num_rows, 1)
                yield Chunk(table, lines)


def _paths(name: str, kind: Any) -> list[str]:
    if pa.types.is_struct(kind):
        return [path for inner in kind for path in _paths(f"{name}.{inner.name}", inner.type)]
    return [name]
