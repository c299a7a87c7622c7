"""A column that is zero in nearly every row, such as the mark of a repeat. Only the other rows are kept."""

from dataclasses import dataclass

import numpy as np

from recallwatch.model.arrays import Ints

ROW_TYPE = np.dtype(np.uint32)
_ROWS_FOR_A_VALUE = 16  # With more values than that, their row numbers would take up most of what is saved.


def is_sparse(nonzero: int, rows: int) -> bool:
    """Stored state depends on it."""
    return nonzero * _ROWS_FOR_A_VALUE <= rows <= np.iinfo(ROW_TYPE).max


@dataclass(frozen=True)
class SparseColumn:
    rows: Ints  # ascending, and never none
    values: Ints
    length: int

    def __getitem__(self, rows: Ints | slice) -> Ints:
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(self.length)
            first, end = np.searchsorted(self.rows, np.array([start, stop], ROW_TYPE))
            found = np.zeros(stop - start, self.values.dtype)
            # A damaged row number must get as far as the checksum, which then names the file.
            found.put(self.rows[first:end] - start, self.values[first:end], mode="clip")
            return found
        at = np.searchsorted(self.rows, rows.astype(ROW_TYPE))
        return np.where(self.rows.take(at, mode="clip") == rows, self.values.take(at, mode="clip"), 0)
