"""A file's times, respelt as the decoder reads them. An ambiguous date is never guessed."""

import json
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from recallwatch.model.arrays import Ints
from recallwatch.model.arrow import Array
from recallwatch.sources.files import dates
from recallwatch.sources.files.chunks import Chunk, RowFile, Wish, refuse_cell, without_placeholders

TIMES = ("time", "arrived")

_SAMPLED_ROWS = 16


class TimeReader:
    def __init__(self, file: RowFile, wish: Wish, order: str | None) -> None:
        self._file, self._order = file, order
        self._fields = [one for one in dict.fromkeys(wish.fields) if one[0] in TIMES and wish.rows_are_events]

    def with_written_dates(self, chunk: Chunk) -> Chunk:
        """For JSON and typed tables. Their times mostly need no help, which a few rows show."""
        respelt = {}
        for field, path in self._fields:
            sample = _sample(chunk, path)
            if sample and (self._order == dates.SPREADSHEET or not all(map(dates.is_of_programs, sample))):
                respelt[field, path] = self.read(_cells(chunk, path), chunk.lines)
        return replace(chunk, respelt=respelt) if respelt else chunk

    def read(self, cells: Array, lines: Ints) -> Array:
        cells = without_placeholders(cells)
        if self._order == dates.SPREADSHEET:
            return dates.from_day_numbers(cells)
        if self._order == dates.EPOCH or cells.null_count == len(cells):
            return cells
        if dates.are_day_numbers(cells):
            fault = (
                "may be a spreadsheet's count of days, or seconds since 1970. "
                f"Give --dates {dates.SPREADSHEET} or --dates {dates.EPOCH}"
            )
            refuse_cell(self._file, cells, cells.is_valid(), lines, fault)
        if (standard := dates.standard_times(cells)) is not None:
            return standard
        found = dates.Dates(cells)
        if not self._order and pc.any(found.ambiguous).as_py():
            self._order = self._order_shown()
            if not self._order:
                fault = (
                    f"can be read as two dates. Give --dates {dates.DAY_FIRST} or --dates {dates.MONTH_FIRST}"
                )
                refuse_cell(self._file, cells, found.ambiguous, lines, fault)
        return found.read(self._order or dates.DAY_FIRST)

    def _order_shown(self) -> str | None:
        """The one order that the whole file shows, if there is one."""
        shown: set[str] = set()
        for chunk in self._file.chunks():
            for _, path in self._fields if len(chunk.rows) else ():
                shown |= dates.Dates(_cells(chunk, path)).shown()
        return shown.pop() if len(shown) == 1 else None


def _sample(chunk: Chunk, path: str) -> list[str]:
    rows = chunk.rows[:_SAMPLED_ROWS]
    texts = (
        [_in_json(row, path) for row in rows] if isinstance(rows, list) else _in_table(rows, path).to_pylist()
    )
    return list(filter(None, texts))


def _cells(chunk: Chunk, path: str) -> Array:
    if isinstance(chunk.rows, list):
        return pa.array([_in_json(row, path) for row in chunk.rows], pa.string())
    return _in_table(chunk.rows, path)


def _in_table(rows: pa.Table, path: str) -> Array:
    """Only a column of text or numbers gives any text."""
    if path in rows.column_names and not pa.types.is_temporal(rows[path].type):
        with suppress(pa.ArrowException):
            return rows[path].cast(pa.string()).combine_chunks()
    return pa.nulls(len(rows), pa.string())


def _in_json(row: bytes, path: str) -> str | None:
    try:
        value = json.loads(row)
        for step in path.split("."):
            value = value[step]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return None if value is None else str(value).encode(errors="replace").decode()
