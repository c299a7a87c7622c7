"""From what a user names to chunks of rows, whatever the format."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from recallwatch.errors import UsageError
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.sources.files.chunks import Chunk, RowFile, Wish
from recallwatch.sources.files.inputs import PARQUET, WORKBOOKS, Input, find_inputs
from recallwatch.sources.files.json_text import JsonLines, JsonObjects

FileOrTable: TypeAlias = Any  # a path, a pattern, "-" for standard input, or a table in memory

_ARRAY_OR_INDENTED = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*[]{]|\{\s*\n\s*")')
_JSON_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*\{|([^\n]*\n){1,20}?\{\"[^\"]")


@dataclass(frozen=True)
class Spelling:
    """What the user says of the files, where they cannot say it themselves."""

    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    sheet: Sequence[str] = ()


def is_path(given: FileOrTable) -> bool:
    return isinstance(given, (str, os.PathLike))


def open_parts(given: FileOrTable, role: str, wish: Wish, spelling: Spelling, scratch: Path) -> list[RowFile]:
    """`role` is what a table is called in messages, such as "predictions"."""
    if not is_path(given):
        from recallwatch.sources.files.tables import InMemory

        return [
            InMemory(
                f"the table of {role}", given, wish.columns, "prediction" if role == PREDICTIONS else "label"
            )
        ]
    parts: list[RowFile] = []
    for input in find_inputs(os.fspath(given), scratch):
        parts += open_rows(input, wish, spelling)
        input.forget_head()
    return parts


def open_rows(input: Input, wish: Wish, spelling: Spelling) -> Sequence[RowFile]:
    """The content decides on the format, since standard input has no name. A workbook may give several."""
    if input.head.startswith(PARQUET):
        from recallwatch.sources.files.parquet import Parquet

        return [Parquet(input, wish.columns)]
    if input.head.startswith(WORKBOOKS):
        from recallwatch.sources.files.workbook import sheets_of

        return sheets_of(input, wish, spelling.sheet)
    input.as_utf8(spelling.encoding)
    if _ARRAY_OR_INDENTED.match(input.head):
        return [JsonObjects(input)]
    if _JSON_LINE.match(input.head) or re.search(r"\.(jsonl?|ndjson)(\.\w+)?$", input.name, re.IGNORECASE):
        return [JsonLines(input)]
    from recallwatch.sources.files.delimited import Delimited

    file = Delimited(input, wish)
    if b"\0" in input.head and wish.columns.isdisjoint(file.fields):
        raise UsageError(
            f"{input.name} is not JSON, CSV, TSV, Parquet or a workbook; save it as one of those"
        )
    return [file]


def read_chunks(file: RowFile, wish: Wish, spelling: Spelling) -> Iterator[Chunk]:
    """With numbers and dates respelt, where the file has them as people write them."""
    from recallwatch.sources.files.cells import CellReader
    from recallwatch.sources.files.delimited import Delimited
    from recallwatch.sources.files.times import TimeReader

    if not isinstance(file, Delimited):
        return map(TimeReader(file, wish, spelling.dates).with_written_dates, file.chunks())
    return map(CellReader(file, wish, decimal=spelling.decimal, order=spelling.dates).read, file.chunks())
