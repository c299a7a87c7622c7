"""The record layout: whole-number columns, of which a missing one reads as zeros.

Both kinds  key (hash of the id), time, weight (1/sample rate; 0 if not given),
            class (multiclass) or tags.N (multilabel, 64 classes to a column),
            folded_class (a hash of the names that the cap folded)
Prediction  model, folded_model, flagged, shadow, score, amount, lateness, segment.N
Label       source, value, lag (arrival less time)
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recallwatch.model.arrays import Bools, Ints

AMOUNT_UNIT = 10_000  # amounts are whole ten-thousandths, so that sums are exact
WEIGHT_UNIT = 1024


class Records(dict[str, NDArray[Any]]):
    def __missing__(self, name: str) -> NDArray[Any]:
        return np.zeros(self.size, np.uint64 if name == "key" else np.int64)

    @property
    def size(self) -> int:
        return len(next(iter(self.values()), ()))

    @property
    def class_columns(self) -> list[str]:
        return sorted(name for name in self if name in ("class", "folded_class") or name.startswith("tags."))

    def take(self, rows: Ints | Bools) -> "Records":
        if rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        return Records({name: column.take(rows) for name, column in self.items()})


def concatenate(parts: Sequence[Records]) -> Records:
    parts = [part for part in parts if part.size]
    if len(parts) == 1:
        return parts[0]
    names = dict.fromkeys(name for part in parts for name in part)
    return Records({name: np.concatenate([part[name] for part in parts]) for name in names})


def merge_by_key(parts: Sequence[Records]) -> Records:
    """Join parts that are each in key order. Rows of one key keep the order of their parts."""
    joined = concatenate(parts)
    if any(joined is part for part in parts):
        return joined
    return joined.take(np.argsort(joined["key"], kind="stable"))
