"""Reports that come in batches, such as a weekly file of chargebacks."""

from typing import NamedTuple

import numpy as np

from recallwatch.estimate.cohorts import Cohorts, ratio
from recallwatch.estimate.delays import Delay
from recallwatch.model.arrays import Floats
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.tally import ARRIVALS
from recallwatch.store.join.resolve import ON_PASSED

_SHORTEST_PAUSE = 1 / 30  # of the horizon
_FEWEST_BATCHES, _FEWEST_LABELS = 3, 10


class Deliveries(NamedTuple):
    period: float
    silence: float  # since the last one

    def arrived(self, delay: Delay, cohorts: Cohorts) -> tuple[Floats, Floats]:
        """The share that is in for each cohort, and its relative error.

        Nothing has come since the last batch. The curve includes a wait of up to a period for the next
        one, which the labels in that batch had behind them.
        """
        youngest, oldest = cohorts.youngest_age - self.silence, cohorts.oldest_age - self.silence
        least, middle, most = (
            delay.mean_between(youngest + wait, oldest + wait) for wait in (0, self.period / 2, self.period)
        )
        share = np.maximum(middle, 0) * np.clip(oldest / (oldest - youngest), 0, 1)
        error = ratio(np.abs(most - least), middle) / np.sqrt(12)
        return np.where(cohorts.settled, 1, share), error * ~cohorts.settled


def find_deliveries(side: int, delay: Delay, counts: Counts, cohorts: Cohorts) -> Deliveries | None:
    """None where the labels of this side trickle in."""
    rows = counts.rows(ARRIVALS)
    lately = rows["time"] >= cohorts.watermark - 2 * cohorts.horizon
    rows = rows.where(lately & (rows["status"] == ON_PASSED + side) & (rows.count > 0))
    if not cohorts.timed or not len(rows):
        return None
    starts = rows["time"]
    ends = np.minimum(counts.timeline_of(ARRIVALS).ends(starts), cohorts.watermark)
    pauses = np.flatnonzero(starts[1:] - ends[:-1] >= _SHORTEST_PAUSE * cohorts.horizon)
    firsts, lasts = np.append(0, pauses + 1), np.append(pauses, -1)
    if len(firsts) < _FEWEST_BATCHES or np.median(np.add.reduceat(rows.count, firsts)) < _FEWEST_LABELS:
        return None
    period = float(np.median(np.diff(starts[firsts])))
    # Prompt labels come in bursts too, if the traffic does.
    prompt = np.interp(period / 4, delay.edges, delay.arrived) > 1 / 3
    if prompt or np.max((ends[lasts] - starts[firsts])[-2:]) > period / 2:
        return None
    return Deliveries(period, float(cohorts.watermark - ends[-1]))
