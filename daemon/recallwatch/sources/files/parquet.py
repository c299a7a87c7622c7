"""Parquet. Only the wanted columns are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from recallwatch.errors import UsageError
from recallwatch.sources.files.chunks import Chunk, TypedColumns
from recallwatch.sources.files.inputs import Input

_ROWS = 1 << 13
_BUFFER = 1 << 16  # without it a row group is read whole, however large
_BYTES_IN_A_BATCH = 32 << 20
_LONGEST_ROW = 1 << 20
_BYTES_IN_A_VALUE = 32  # as an object in a list
# Only what rows hold beyond a usual size counts as growth, since plain columns may pack to next to nothing.
_USUAL_ROW, _ALWAYS_UNPACKED, _MOST_GROWTH = 1 << 14, 256 << 20, 1000


class Parquet:
    unit, is_json = "row", False

    def __init__(self, input: Input, wanted: set[str]) -> None:
        self.input = input
        with self._open() as file:
            schema = file.schema_arrow
        self._columns = TypedColumns(input.name, schema, wanted)
        self._read = sorted(self._columns.places)
        self._names = list(dict.fromkeys(schema.names[at] for at in self._read))
        self.fields = self._columns.fields
        # Arrow gives the columns in the order of their names, with those of one name together.
        self._read.sort(key=lambda at: self._names.index(schema.names[at]))

    @contextmanager
    def _open(self, **options: Any) -> Iterator[Any]:
        with self.input.blamed(), pa.OSFile(bytes(self.input.path)) as source:
            yield pyarrow.parquet.ParquetFile(source, buffer_size=_BUFFER, pre_buffer=False, **options)

    def chunks(self) -> Iterator[Chunk]:
        done, rows = 0, min(_ROWS, _BYTES_IN_A_BATCH // self._row_size())
        unpacked = 0
        with self._open() as file:
            for batch in file.iter_batches(rows, columns=self._names, use_threads=False):
                lines = np.arange(len(batch)) + done + 1
                done += len(batch)
                if rows < _BYTES_IN_A_BATCH // _USUAL_ROW:  # or no row is longer than usual
                    unpacked += sum(map(_unpacked_size, batch.columns)) - _USUAL_ROW * len(batch)
                if unpacked > max(_ALWAYS_UNPACKED, _MOST_GROWTH * self.input.size):
                    raise UsageError(
                        f"{self.input.name} repeats long values, and so unpacks to over {_MOST_GROWTH:,} "
                        f"times its size. Check what the columns {', '.join(self._names)} hold"
                    )
                self.input.share_read = done / max(file.metadata.num_rows, 1)
                yield self._columns.chunk(dict(zip(self._read, batch.columns, strict=True)), lines)

    def _row_size(self) -> int:
        """About how large a row can be. The file may hold once what stands in every row."""
        with self._open() as file:
            metadata = file.metadata
            leaves = {
                at: leaf
                for at, leaf in enumerate(map(file.schema.column, range(metadata.num_columns)))
                if any(f"{leaf.path}.".startswith(f"{name}.") for name in self._names)
            }
        texts = [leaf.path for leaf in leaves.values() if leaf.physical_type == "BYTE_ARRAY"]
        largest = 1
        with self._open(metadata=metadata, read_dictionary=texts) as file:
            for number in range(metadata.num_row_groups):
                group, size = metadata.row_group(number), 0
                for at, leaf in leaves.items() if group.num_rows else ():
                    column = group.column(at)
                    value = max(
                        column.total_uncompressed_size // max(column.num_values, 1), _BYTES_IN_A_VALUE
                    )
                    self._refuse_past_limit(value * column.num_values // group.num_rows, leaf.path)
                    if leaf.path in texts and column.total_uncompressed_size > _BYTES_IN_A_BATCH // _ROWS:
                        first = next(file.iter_batches(1, [number], [leaf.path], use_threads=False))
                        value = max(value, _longest_text(first[0]))
                    size += value * column.num_values // group.num_rows
                    self._refuse_past_limit(size, leaf.path)
                largest = max(largest, size)
        return largest

    def _refuse_past_limit(self, size: int, column: str) -> None:
        if size > _LONGEST_ROW:
            raise UsageError(
                f"{self.input.name}: with the column {column!r}, a row is over {_LONGEST_ROW >> 20} MiB. "
                "Check that it holds the field that it is read for"
            )


def _unpacked_size(array: Any) -> int:
    return int((array.dictionary_decode() if pa.types.is_dictionary(array.type) else array).nbytes)


def _longest_text(array: Any) -> int:
    """Even one row comes with its whole dictionary."""
    if pa.types.is_dictionary(array.type):
        return int(pc.max(pc.binary_length(array.dictionary)).as_py() or 0)
    if pa.types.is_struct(array.type):
        return max(map(_longest_text, array.flatten()), default=0)
    return _longest_text(array.values) if array.type.num_fields else 0
