"""Which reader a file needs. Its content decides, since standard input has no name."""

import re

from recallwatch.errors import UsageError
from recallwatch.sources.files.chunks import RowFile
from recallwatch.sources.files.inputs import PARQUET, Input
from recallwatch.sources.files.json_text import JsonLines, JsonObjects

_ARRAY_OR_INDENTED = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*[]{]|\{\s*\n\s*")')
_JSON_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*\{|([^\n]*\n){1,20}?\{\"[^\"]")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_rows(input: Input, wanted: set[str], encoding: str | None) -> RowFile:
    """`wanted` has the names that a column may have to be of use."""
    if input.head.startswith(PARQUET):
        from recallwatch.sources.files.parquet import Parquet

        return Parquet(input, wanted)
    if input.head.startswith(_WORKBOOKS):
        raise UsageError(f"{input.name} is a workbook or a zip archive; save it as CSV, or unpack it")
    input.as_utf8(encoding)
    if _ARRAY_OR_INDENTED.match(input.head):
        return JsonObjects(input)
    if _JSON_LINE.match(input.head) or re.search(r"\.(jsonl?|ndjson)(\.\w+)?$", input.name, re.IGNORECASE):
        return JsonLines(input)
    from recallwatch.sources.files.delimited import Delimited

    file = Delimited(input, wanted)
    if b"\0" in input.head and wanted.isdisjoint(file.fields):
        raise UsageError(f"{input.name} is not JSON, CSV, TSV or Parquet")
    return file
