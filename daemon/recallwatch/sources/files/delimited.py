"""CSV and TSV. Every cell stays text, so that an id keeps its leading zeros."""

import csv
import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import StringIO
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from recallwatch.errors import UsageError
from recallwatch.model.arrays import Bools, Ints
from recallwatch.model.arrow import as_mask
from recallwatch.sources.files.chunks import Chunk, Wish, as_wanted, loosely, one_of, wanted_columns
from recallwatch.sources.files.inputs import Input
from recallwatch.sources.files.totals import captioned

_BLOCK = 1 << 20  # also the longest row
_MANY_COLUMNS = 32  # each costs some time in every block
_DELIMITERS = ",\t;|"
ROWS_ABOVE_HEADER = 50
_QUOTED_WITH_SPACES = re.compile(r'("[^"\n]*" )+"[^"\n]*"\r?\n')  # as R writes a header
_ROWS_IN_A_RUNAWAY_CELL = 3


class _Header(NamedTuple):
    wanted: int
    filled: int
    delimiter: str
    last_line: int
    names: list[str]
    below: list[list[str]]


class _Skipped(NamedTuple):
    number: int
    text: str
    cells: int  # none for a blank row


class _LongRowError(Exception):
    pass


class Delimited:
    is_json = False

    def __init__(self, input: Input, wish: Wish, *, is_sheet: bool = False) -> None:
        """A sheet is a copy that was written by the rules, with commas."""
        self.input, self._is_sheet, wanted = input, is_sheet, wish.columns
        self.unit = "row" if is_sheet else "line"
        text = input.head.decode("utf-8-sig", "replace")
        delimiters = [delimiter for delimiter in _DELIMITERS if delimiter in text and not is_sheet] or [","]
        delimiters += [" "] * bool(_QUOTED_WITH_SPACES.match(text))
        candidates = (header for delimiter in delimiters for header in _headers(text, delimiter, wanted))
        nothing = _Header(0, 0, ",", 0, [], [])
        header = max(candidates, key=lambda header: (header.wanted, header.filled), default=nothing)
        if _has_row_names(header, text):
            header = header._replace(names=["", *header.names])
        self.delimiter, self._header_end, names = header.delimiter, header.last_line, header.names
        self.fields, self._names = [name for name in names if name], names
        self._columns = wanted_columns(names, wanted)
        self._width = _width(header)
        self._places = list(map(str, range(self._width)))
        self._header_is_short = bool(header.below) and all(len(row) == len(names) + 1 for row in header.below)
        self.has_row_names = names[:1] == [""]  # as pandas and R write them
        # With only verdicts in a row, and each of them empty, nothing but its delimiters is left.
        self._has_blank_items = set(names) <= wish.may_be_empty and (
            self._width == 1 or self.delimiter * (self._width - 1) in text.splitlines()
        )

    def row_names(self) -> Any:
        return pa.chunked_array([batch[0] for batch, _, _ in self._batches()], pa.binary())

    def chunks(self) -> Iterator[Chunk]:
        if not self._columns or len(self.input.head.splitlines()) <= self._header_end:
            return
        line = self._header_end + 1
        for batch, parsed, left_out in self._batches():
            heights = np.ones(len(batch) + len(left_out), np.int64)  # a cell may hold line breaks
            for at, row in left_out.items():
                heights[at] += row.text.count("\n")
            if not self._is_sheet:
                heights[parsed] += sum(map(_line_breaks, batch.columns))
            lines = line + np.cumsum(heights) - heights
            broken = [
                (int(lines[at]), self._wrong_width(row.cells)) for at, row in left_out.items() if row.cells
            ]
            for at, row in left_out.items():
                self._refuse_open_quote(row.text, lines[at])
            for at in np.flatnonzero(heights[parsed] > 1).tolist():
                cells = (column[at].as_py().decode(errors="replace") for column in batch.columns)
                self._refuse_open_quote(self.delimiter.join(cells), lines[parsed[at]])
            line += int(heights.sum())
            self.input.note_progress()
            yield self._chunk(batch, lines[parsed], broken)

    def _batches(self) -> Iterator[tuple[Any, Ints, dict[int, _Skipped]]]:
        """Each batch, and where its rows stand among those that Arrow left out for their width."""
        number = first = self._header_end + 1
        # Arrow reads 32 blocks ahead, so they are small until a row does not fit in one.
        small = _BLOCK // (16 if self._width < _MANY_COLUMNS else 2)
        for block, at_once in (small, 12), (_BLOCK, 1):
            skipped: deque[_Skipped] = deque()  # Arrow adds to it from another thread, at any time
            with suppress(_LongRowError):
                for batch in self._joined(self._parsed(block, number - first, skipped), at_once):
                    ahead = [row.number - number for row in list(skipped)]
                    parsed = np.setdiff1d(np.arange(len(batch) + len(ahead)), ahead, True)[: len(batch)]
                    rows = int(parsed[-1]) + 1 if len(batch) else len(ahead)
                    yield batch, parsed, {at: skipped.popleft() for at in ahead[: rows - len(batch)]}
                    number += rows
                return
        raise UsageError(f"{self.input.name}: a row is over {_BLOCK >> 20} MiB, or a quote is never closed")

    def _joined(self, batches: Iterator[Any], at_once: int) -> Iterator[Any]:
        """An empty batch ends them, for what was skipped last."""
        while some := list(islice(batches, at_once)):
            yield pa.concat_batches(some)
        yield pa.record_batch([pa.nulls(0, pa.binary())] * self._width, self._places)

    def _parsed(self, block: int, done: int, skipped: deque[_Skipped]) -> Iterator[Any]:
        def skip(row: Any) -> str:
            cells = row.actual_columns if row.text.strip(f' \t"{self.delimiter}') else 0
            skipped.append(_Skipped(row.number, row.text, cells))
            return "skip"

        with self.input.open() as stream, _unraisable() as failures:
            try:
                reader = pyarrow.csv.open_csv(
                    stream,
                    pyarrow.csv.ReadOptions(
                        use_threads=False,
                        block_size=block,
                        skip_rows=self._header_end,
                        skip_rows_after_names=done,
                        column_names=self._places,
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=self.delimiter,
                        newlines_in_values=True,
                        ignore_empty_lines=False,
                        invalid_row_handler=skip,
                    ),
                    pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(self._places, pa.binary())),
                    # The system's allocator is the leaner, but leaves ever more gaps among so many buffers.
                    memory_pool=pa.mimalloc_memory_pool() if self._width >= _MANY_COLUMNS else None,
                )
                yield from filter(len, reader)
            except pa.ArrowInvalid as error:
                if UnicodeDecodeError in failures:  # in a row that `skip` was to get
                    raise UnicodeError from None
                if "block size" in str(error):
                    raise _LongRowError from None
                raise

    def _wrong_width(self, cells: int) -> str:
        if cells < self._width:
            return "the row has fewer cells than the header"
        if self._header_is_short:
            return (
                "each row has one cell more than the header. If that is a row name, add a name for it to the "
                f"header; a value with {self.delimiter!r} in it needs quotes"
            )
        return f"the row has more cells than the header; a value with {self.delimiter!r} in it needs quotes"

    def _refuse_open_quote(self, row: str, line: int) -> None:
        """A stray quote makes one cell of the rows below it, which would then be missed in silence."""
        below = [text for text in row.split("\n")[1:] if text.strip()]
        # Prose has commas, so a line or two of it may look like rows by chance.
        if self.delimiter == ",":
            below = below[:-1] if len(below) >= _ROWS_IN_A_RUNAWAY_CELL else []
        if {text.count(self.delimiter) + 1 for text in below} == {self._width} != {1}:
            raise UsageError(
                f"{self.input.name}, line {line}: a quote is never closed, so the rows below would be lost. "
                'Put a cell with a quote in quotes, and double its own, as in """Hi"", he said"'
            )

    def _chunk(self, batch: Any, lines: Ints, broken: list[tuple[int, str]]) -> Chunk:
        copies = {name: [self._text(batch[at], lines) for at in ats] for name, ats in self._columns.items()}
        filled = np.logical_or.reduce([_integers(pc.binary_length(cells)) for cells, *_ in copies.values()])
        filled = filled.astype(bool) | self._has_blank_items
        if not filled.all():
            for cells in batch.columns:
                filled |= as_mask(pc.match_substring_regex(cells, r"\S"))
        self._refuse_other_order(batch, lines)
        kept = filled & ~_repeats_the_header({name: cells for name, (cells, *_) in copies.items()})
        if not kept.all():
            copies = {name: [cells.filter(kept) for cells in arrays] for name, arrays in copies.items()}
        table = pa.table({name: one_of(self.input.name, name, arrays) for name, arrays in copies.items()})
        empty = lines[~filled].tolist() if self._width == 1 else []
        return Chunk(table, lines[kept], broken, captioned=captioned(batch.columns)[kept], empty=empty)

    def _refuse_other_order(self, batch: Any, lines: Ints) -> None:
        """Tables that were joined end to end may have the same columns in different orders."""
        cells = min((batch[at] for at, *_ in self._columns.values()), key=lambda cells: cells.nbytes)
        text = cells.buffers()[2].to_pybytes() if len(cells) else b""
        for name in (name for name in self.fields if name.encode() in text):
            for row in np.flatnonzero(as_mask(pc.match_substring(cells, name)))[:ROWS_ABOVE_HEADER].tolist():
                names = [column[row].as_py().decode(errors="replace").strip() for column in batch.columns]
                if names != self._names and sorted(names) == sorted(self._names):
                    raise UsageError(
                        f"{self.input.name}, {self.unit} {lines[row]}: the header comes again with its "
                        "columns in another order. Give a folder with a file for each table"
                    )

    def _text(self, cells: Any, lines: Ints) -> Any:
        if len(cells) and np.frombuffer(cells.buffers()[2], np.int8).min(initial=127) > ord(" "):
            return cells.view(pa.string())  # ASCII with no white space
        try:
            text = cells.cast(pa.string())
        except pa.ArrowInvalid:
            texts = cells.to_pylist()
            row = next(row for row, text in enumerate(texts) if text.decode(errors="ignore").encode() != text)
            raise UsageError(
                f"{self.input.name}, line {lines[row]}: the text is not UTF-8. "
                "Name its encoding, such as --encoding cp1252"
            ) from None
        if holds(cells, b' "'):  # Arrow takes a quote after a space for text
            text = pc.replace_substring_regex(text, r'^ +"([^"]*)" *$', r"\1")
        return pc.utf8_trim_whitespace(text)


def _repeats_the_header(columns: dict[str, Any]) -> Bools:
    """Files that were joined end to end have it more than once."""
    (name, cells), *others = sorted(columns.items(), key=lambda column: column[1].nbytes)
    repeats = np.zeros(len(cells), bool)
    if holds(cells, name[-2:].encode()) or holds(cells, name[-2:].upper().encode()):
        spellings = [
            one for one in cells.unique().to_pylist() if loosely(one.lstrip("\ufeff#")) == loosely(name)
        ]
        for row in np.flatnonzero(as_mask(pc.is_in(cells, pa.array(spellings, pa.string())))).tolist():
            repeats[row] = all(
                loosely(rest[row].as_py().lstrip("\ufeff#")) == loosely(own) for own, rest in others
            )
    return repeats


def _headers(text: str, delimiter: str, wanted: set[str]) -> Iterator[_Header]:
    """The header is the row that names most of the wanted fields, so titles and notes may stand above it."""
    reader = csv.reader(StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows, last_lines = [], []
    with suppress(csv.Error):  # with the wrong delimiter, a quote may run on
        for row in islice(reader, ROWS_ABOVE_HEADER):
            rows.append(row)
            last_lines.append(reader.line_num)
    for at, row in enumerate(rows):
        names = as_wanted([name.strip().removeprefix("#").lstrip() for name in row], wanted)
        named, filled = len(wanted.intersection(names)), sum(map(bool, names))
        yield _Header(named, filled, delimiter, last_lines[at], names, rows[at + 1 :])


def _has_row_names(header: _Header, text: str) -> bool:
    """R gives each row a name, and the header no cell for it. A stray delimiter makes a row as wide."""
    below = list(filter(any, header.below))
    if not below or any(len(row) != len(header.names) + 1 for row in below):
        return False
    names = [row[0] for row in below]
    if header.delimiter != "," and names == list(map(str, range(1, len(names) + 1))):
        return "id" not in header.names[:1] and any(row[-1] for row in below)
    quoted = all(f'\n"{name}"{header.delimiter}' in text for name in names)
    return quoted and len(set(names)) == len(names) and any(row[-1] for row in below)


def _width(header: _Header) -> int:
    """A delimiter may end the header alone, or every row but the header."""
    names, below = header.names, list(filter(any, header.below))
    width = len(below[0]) if len(set(map(len, below))) == 1 else len(names)
    return len(names) if any(names[width:]) or any(any(cells[len(names) :]) for cells in below) else width


@contextmanager
def _unraisable() -> Iterator[list[type[BaseException]]]:
    """What fails in Arrow's calls back into Python, which would otherwise be printed with a traceback."""
    failures: list[type[BaseException]] = []
    usual, sys.unraisablehook = sys.unraisablehook, lambda failure: failures.append(failure.exc_type)
    try:
        yield failures
    finally:
        sys.unraisablehook = usual


def _integers(array: Any) -> Ints:
    return np.asarray(np.from_dlpack(array) if len(array) else (), np.int32)


def holds(cells: Any, text: bytes) -> bool:
    """Quicker than a search by cell, but what spans two cells counts too."""
    return len(cells) > 0 and text in cells.buffers()[2].to_pybytes()


def _line_breaks(cells: Any) -> Ints | int:
    return _integers(pc.count_substring(cells, "\n")) if holds(cells, b"\n") else 0
