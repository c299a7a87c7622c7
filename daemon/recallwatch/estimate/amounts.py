"""Which items lack the amount that a cost needs."""

import numpy as np

from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows
from recallwatch.store.counts.tally import OUTCOMES


class MissingAmounts:
    """A stream with no amounts at all stores no mark of that unless its cost uses them. The cost may have
    changed since, so all items from before the first amount are taken to lack one."""

    def __init__(self, counts: Counts) -> None:
        self._are_needed = counts.monitor.cost.uses_amount
        rows = counts.rows(OUTCOMES)
        self._first = (
            rows["time"][rows.amount_squares > 0].astype(np.int64).min(initial=np.iinfo(np.int64).max)
        )

    def marked(self, rows: Rows) -> Rows:
        """The rows, with those items in the measure `no_amount`."""
        measures = {name: column for name, column in rows.measures.items() if name != "no_amount"}
        if self._are_needed and len(rows):
            measures["no_amount"] = np.where(
                rows["time"] < self._first, rows.count, rows.measure("no_amount")
            )
        return Rows(rows.dimensions, measures)
