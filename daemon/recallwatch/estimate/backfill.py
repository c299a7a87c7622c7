"""Which of a label's two times tells its delay.

A label can be counted only once it has arrived, so that is its time, whatever date it carries. But history
that was written in one go arrived late for a reason that will not recur, so there its own date is used.
"""

import numpy as np

from recallwatch.estimate.cohorts import Cohorts
from recallwatch.model.arrays import Floats, Ints
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows
from recallwatch.store.counts.tally import ARRIVALS, BY_ARRIVAL, BY_DATE
from recallwatch.store.join.resolve import ON_PASSED

STEPS_IN_A_HORIZON = 90  # What arrives within one step came at once.
_HORIZONS_COMPARED = 3


def arrivals_on(side: int, counts: Counts) -> tuple[Ints, Floats]:
    """The start of each bucket in which labels of this side arrived, and how many did."""
    rows = counts.rows(ARRIVALS)
    rows = rows.where((rows["status"] == ON_PASSED + side) & (rows.count > 0)).by("time")
    return rows["time"], rows.count


def backfilled_until(side: int, counts: Counts, cohorts: Cohorts) -> int:
    """The end of the latest step that brought more labels than the horizons before it, or 0."""
    starts, labels = arrivals_on(side, counts)
    so_far = np.append(0, np.cumsum(labels))
    at_once, in_all = (
        so_far[1:] - so_far[np.searchsorted(starts, starts - length)]
        for length in (cohorts.horizon // STEPS_IN_A_HORIZON, _HORIZONS_COMPARED * cohorts.horizon)
    )
    return int(counts.timeline_of(ARRIVALS).ends(starts[2 * at_once > in_all][-1:]).max(initial=0))


def on_one_clock(steps: Rows, counts: Counts, cohorts: Cohorts) -> Rows:
    """The rows of a table of delays, with each label once."""
    if not steps["clock"].any():
        return steps
    until = np.array([backfilled_until(side, counts, cohorts) for side in (0, 1)])
    unwanted = np.where(steps["time"] < until[steps["side"]], BY_ARRIVAL, BY_DATE)
    return steps.where(steps["clock"] != unwanted)
