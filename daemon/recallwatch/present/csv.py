"""A table as CSV that is safe to open in a spreadsheet."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_START_OF_A_FORMULA = r"^(\s*[-=+@]|[\t\r\n])"


def render_csv(table: pa.Table) -> bytes:
    """Text is always quoted, so that a spreadsheet that expects semicolons does not split it either."""
    columns = [_as_text(column) if pa.types.is_string(column.type) else column for column in table.columns]
    names = _as_text(pa.array(table.column_names)).to_pylist()
    pyarrow.csv.write_csv(pa.table(columns, names=names), sink := pa.BufferOutputStream())
    return bytes(sink.getvalue())


def _as_text(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(cells, _START_OF_A_FORMULA, r"'\1", max_replacements=1)
