"""Rows of totals, which people add to a spreadsheet and which are no items."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recallwatch.model.arrays import Bools
from recallwatch.model.arrow import Array, as_mask
from recallwatch.sources.files.chunks import Chunk

_WORDS = "(sub-?)?totals?|sum|summe|gesamt|gesamtergebnis|totaal|totale|average|avg|mean"
_CAPTION = rf"(?i)^\s*(({_WORDS})|.{{1,40}} total|total .{{1,20}})\s*:?\s*$"
_CAPTION_COLUMNS = 3
_LAST_ROWS = 4
_FEWEST_TERMS = 3


def captioned(columns: Sequence[Array]) -> Bools:
    """Which rows begin with a word such as Total. All rows are searched only where that may pay."""
    found = np.zeros(len(columns[0]), bool)
    for cells in columns[:_CAPTION_COLUMNS] if len(found) else ():
        text = cells.buffers()[2].to_pybytes()
        if b"otal" in text or b"OTAL" in text:
            found |= as_mask(pc.match_substring_regex(cells, _CAPTION))
        else:  # Arrow would compile the pattern anew, which takes longer than these few rows.
            last = cells[-_LAST_ROWS:].cast(pa.binary()).to_pylist()
            found[-len(last) :] |= [bool(re.match(_CAPTION.encode(), cell or b"")) for cell in last]
    return found


class Totals:
    """A caption alone proves nothing, since "total" may be a word that was classified."""

    def __init__(self, id: list[str], verdicts: list[str], *, yes_or_no: bool) -> None:
        """They are given the columns that hold the id, and those that hold a prediction or label."""
        self._id, self._verdicts, self._yes_or_no = id, verdicts, yes_or_no
        self._sums: dict[tuple[str, str], float] = {}
        self._rows = 0

    def without_captioned(self, chunk: Chunk) -> Chunk:
        if chunk.captioned is None or not chunk.captioned.any():
            return chunk
        table: pa.Table = chunk.rows
        totals = chunk.captioned & (self._unlike_items(table, chunk.captioned) | _named(table, self._id))
        if not self._yes_or_no:
            totals &= ~_named(table, self._verdicts)
        return _without(chunk, totals)

    def without_last_sum(self, chunk: Chunk, numbers: dict[tuple[str, str], Array]) -> Chunk:
        """With no caption, a last row is one of totals if it holds the sum of a column, and no item."""
        table: pa.Table = chunk.rows
        self._rows += len(table)
        is_sum = False
        for field, cells in numbers.items():
            if not pa.types.is_floating(cells.type):
                cells = pc.if_else(pc.match_substring_regex(cells, r"^-?\d+(\.\d+)?$"), cells, None)
            cells = cells.cast(pa.float64())
            last = cells[-1].as_py() or 0
            self._sums[field] = total = self._sums.get(field, 0) + (pc.sum(cells).as_py() or 0)
            is_sum |= last != 0 and math.isclose(last, total - last, rel_tol=1e-3)
        if not is_sum or self._rows <= _FEWEST_TERMS:
            return chunk
        is_last = np.arange(len(table)) == len(table) - 1
        ids = [table[name][-1].as_py() for name in self._id]
        if any(ids) or not (ids or self._verdicts):
            return chunk
        return _without(chunk, is_last & (self._unlike_items(table, is_last) | bool(ids)))

    def _unlike_items(self, table: pa.Table, candidates: Bools) -> Bools:
        """The rows with no verdict at all, or with a number that no other row has for one."""
        empty, strange = np.ones(len(table), bool), np.zeros(len(table), bool)
        for cells in (table[name].combine_chunks() for name in self._verdicts):
            empty &= as_mask(pc.equal(cells, ""))
            known = pc.is_in(cells, cells.filter(~candidates))
            strange |= as_mask(pc.and_not(pc.match_substring_regex(cells, r"^-?\d[\d.,%]*$"), known))
        return empty | strange


def _named(table: pa.Table, columns: list[str]) -> Bools:
    found = np.zeros(len(table), bool)
    for name in columns:
        found |= as_mask(pc.match_substring_regex(table[name].combine_chunks(), _CAPTION))
    return found


def _without(chunk: Chunk, totals: Bools) -> Chunk:
    if not totals.any():
        return chunk
    table: pa.Table = chunk.rows
    kept = ~totals
    return replace(
        chunk,
        rows=table.filter(kept),
        lines=chunk.lines[~totals],
        respelt={field: cells.filter(kept) for field, cells in chunk.respelt.items()},
        captioned=None,
        totals=[*chunk.totals, *chunk.lines[totals].tolist()],
    )
