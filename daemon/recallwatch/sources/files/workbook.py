"""Excel and OpenDocument workbooks. A sheet is copied to CSV, and then read as any other is."""

import csv
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from io import StringIO
from itertools import islice
from typing import Any, cast

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from recallwatch.errors import UsageError
from recallwatch.sources.files.chunks import Wish
from recallwatch.sources.files.delimited import ROWS_ABOVE_HEADER, Delimited
from recallwatch.sources.files.inputs import Input

_MOST_UNPACKED = 2 << 30
_MOST_MERGED_CELLS = 10_000_000
_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits
_ROWS_AT_ONCE = 100


def sheets_of(input: Input, wish: Wish, chosen: Sequence[str]) -> list[Delimited]:
    """The chosen sheets that hold what is wished for. If none is chosen, there must be just one."""
    _refuse_too_large(input)
    try:
        with input.blamed(), input.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = _candidates(input, book, chosen)
            fitting = [name for name in names if len(names) == 1 or _fits(input, book, name, wish)]
            if len(fitting) > 1 and not chosen:
                raise UsageError(
                    f"{input.name} has such rows on several sheets: {', '.join(map(repr, fitting))}. "
                    "Name each sheet that is to be read with --sheet"
                )
            return [_as_csv(input, _rows(book, name), name, wish) for name in fitting or names[:1]]
    except PasswordError:
        raise UsageError(f"{input.name} is protected by a password; save a copy without one") from None
    except CalamineError as error:
        raise UsageError(
            f"{input.name} cannot be read as a workbook ({error}). "
            "If it is one, save its table as CSV; if it is an archive, unpack it"
        ) from None


def _refuse_too_large(input: Input) -> None:
    if not zipfile.is_zipfile(input.path):
        return
    with input.blamed(), zipfile.ZipFile(input.path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED:
            raise UsageError(f"{input.name} unpacks to over {_MOST_UNPACKED >> 30} GiB; save it as CSV")


def _candidates(input: Input, book: CalamineWorkbook, chosen: Sequence[str]) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [
        sheet.name
        for sheet in sheets
        if (sheet.name in chosen if chosen else sheet.visible == SheetVisibleEnum.Visible)
    ]
    if absent := [name for name in chosen if name not in names] or (not names and ["with a table"]):
        there = ", ".join(repr(sheet.name) for sheet in sheets)
        raise UsageError(f"{input.name} has no sheet {absent[0]!r}. Its sheets are: {there}")
    return names


def _fits(input: Input, book: CalamineWorkbook, name: str, wish: Wish) -> bool:
    start = _as_csv(input, islice(_rows(book, name), ROWS_ABOVE_HEADER), name, wish)
    return all(not columns.isdisjoint(start.fields) for columns in wish.needed)


def _as_csv(input: Input, rows: Iterator[list[str]], name: str, wish: Wish) -> Delimited:
    def blocks() -> Iterator[bytes]:
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            csv.writer(text := StringIO(), lineterminator="\r\n").writerows(some)
            yield text.getvalue().encode(errors="replace")

    return Delimited(input.copy_with(f"{input.name}, sheet {name!r}", blocks()), wish, is_sheet=True)


def _rows(book: CalamineWorkbook, name: str) -> Iterator[list[str]]:
    """A merged cell's value goes to each row that it spans, as a model's name does."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    if sheet.start is None or sheet.end is None:
        return
    (_, left), (bottom, right) = sheet.start, sheet.end
    merged_cells = (
        (row, column - left)
        for (top, column), (last, _) in merged
        if left <= column <= right
        for row in range(top + 1, min(last, bottom) + 1)
    )
    continued: dict[int, list[int]] = {}
    for row, column in islice(merged_cells, _MOST_MERGED_CELLS):
        continued.setdefault(row, []).append(column)
    above = [""] * sheet.width
    for number, values in enumerate(cast(Iterable[list[Any]], sheet.iter_rows(preserve_errors=True))):
        cells = [value if type(value) is str else _text(value) for value in values]
        for column in continued.get(number, ()):
            cells[column] = above[column]
        yield (above := cells)


def _text(value: Any) -> str:
    if isinstance(value, CellError):
        return "#N/A"
    if isinstance(value, float) and value.is_integer():
        return str(int(value)) if abs(value) < _EXACT_BELOW else f"{value:.14E}"
    return value.isoformat() if isinstance(value, date) else str(value)
