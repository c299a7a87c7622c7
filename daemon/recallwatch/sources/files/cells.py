"""The cells of a CSV file, respelt as the decoder reads them. What is ambiguous is never guessed."""

from dataclasses import replace
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from recallwatch.errors import UsageError
from recallwatch.model.arrays import Ints
from recallwatch.model.arrow import Array
from recallwatch.sources.files.chunks import Chunk, Wish, refuse_cell, without_placeholders
from recallwatch.sources.files.delimited import Delimited, holds
from recallwatch.sources.files.numbers import COMMA, POINT, Numbers, plain_numbers
from recallwatch.sources.files.times import TIMES, TimeReader
from recallwatch.sources.files.totals import Totals

_NUMBERS = ("score", "amount", "sample_rate", "holdout_rate", "order")
_VERDICTS = ("prediction", "label")
_ROUNDED_ID = r"^\d[.,]\d+E\+\d\d$"


class CellReader:
    def __init__(self, file: Delimited, wish: Wish, *, decimal: str | None, order: str | None) -> None:
        self._file, self._yes_or_no = file, wish.yes_or_no
        self._decimal, self._times = decimal, TimeReader(file, wish, order)
        self._took_a_point = False
        self._fields = list(dict.fromkeys(one for one in wish.fields if one[1] in file.fields))
        self._totals = Totals(self._columns(("id",)), self._columns(_VERDICTS), yes_or_no=wish.yes_or_no)
        self._as_written = {path for field, path in self._fields if field not in _NUMBERS}

    def _columns(self, fields: tuple[str, ...]) -> list[str]:
        return [path for field, path in self._fields if field in fields]

    def read(self, chunk: Chunk) -> Chunk:
        chunk = self._totals.without_captioned(chunk)
        table: pa.Table = chunk.rows
        respelt = {}
        for field, path in self._fields if len(table) else ():
            cells = table[path].combine_chunks()
            if field in _NUMBERS and (self._yes_or_no or field != "score"):
                respelt[field, path] = self._numbers(cells, chunk.lines)
            elif field in TIMES:
                respelt[field, path] = self._times.read(cells, chunk.lines)
            elif field in _VERDICTS and self._yes_or_no and holds(cells, b","):
                respelt[field, path] = pc.replace_substring_regex(cells, r"^(-?\d),0+$", r"\1")
            elif field == "id" and holds(cells, b"+"):
                rounded = pc.match_substring_regex(cells, _ROUNDED_ID)
                if pc.any(rounded).as_py():
                    fault = "is an id that a spreadsheet has rounded. Export the column as text"
                    refuse_cell(self._file, cells, rounded, chunk.lines, fault)
        numbers = {key: cells for key, cells in respelt.items() if key[0] in _NUMBERS}
        for (_, path), cells in numbers.items():
            if path not in self._as_written:  # a filter may compare it with a number
                table = table.set_column(table.column_names.index(path), path, cells)
        return self._totals.without_last_sum(replace(chunk, rows=table, respelt=respelt), numbers)

    def _numbers(self, cells: Array, lines: Ints) -> Array:
        # Semicolons are what a spreadsheet saves where 1.234 is over a thousand.
        usual = POINT if self._file.delimiter != ";" else None
        if (self._decimal or usual) == POINT and (plain := plain_numbers(cells)) is not None:
            self._took_a_point = self._took_a_point or holds(cells, b".")
            return plain
        numbers = Numbers(without_placeholders(cells))
        # The mark is settled now, or a later chunk with no comma in it would read 1.500 as 1.5.
        if usual and not self._decimal and COMMA in numbers.shown():
            self._decimal = self._file_decimal
        if not self._decimal and pc.any(numbers.ambiguous).as_py():
            has_comma = pc.any(pc.and_(numbers.ambiguous, pc.match_substring(cells, ","))).as_py()
            self._decimal = self._file_decimal or (None if has_comma else usual)
            if not self._decimal:
                fault = f"can be read in two ways. Give --decimal {POINT} or --decimal {COMMA}"
                refuse_cell(self._file, cells, numbers.ambiguous, lines, fault)
        if self._decimal == COMMA and self._took_a_point:
            raise UsageError(
                f"{self._file.input.name} has numbers like 1.234 far above its first decimal comma. "
                f"Give --decimal {POINT} or --decimal {COMMA}"
            )
        return numbers.read(self._decimal or POINT)

    @cached_property
    def _file_decimal(self) -> str | None:
        """The one convention that the whole file shows, if there is one."""
        shown: set[str] = set()
        for chunk in self._file.chunks():
            table: pa.Table = chunk.rows
            for path in self._columns(_NUMBERS) if len(table) else ():
                shown |= Numbers(table[path].combine_chunks()).shown()
        return shown.pop() if len(shown) == 1 else None
