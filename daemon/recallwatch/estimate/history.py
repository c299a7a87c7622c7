"""Recall period by period, for a chart."""

import numpy as np

from recallwatch.estimate import formulas
from recallwatch.estimate.cells import FN, TP
from recallwatch.estimate.evidence import Evidence
from recallwatch.estimate.metrics import figures
from recallwatch.model.arrays import run_starts
from recallwatch.model.results import Point
from recallwatch.store.counts.timeline import PAST, WIDTHS

_MOST_POINTS = 60
_POSITIVES_IN_A_POINT = 30
_FEWEST_POINTS = 8


def history(evidence: Evidence) -> list[Point]:
    rows = evidence.weighed.rows
    weighed = evidence.weighed.where(np.flatnonzero((rows["time"] > PAST) & (rows["shadow"] == 0)))
    times = weighed.rows["time"]
    if not len(times):
        return []
    ends = evidence.cohorts.timeline.ends(times)
    positives = evidence.sum(weighed, np.zeros(len(times), np.intp), 1).outcomes[0, [TP, FN]].sum()
    points = np.clip(positives / _POSITIVES_IN_A_POINT, _FEWEST_POINTS, _MOST_POINTS)
    width = next((width for width in WIDTHS if width >= (ends[-1] - times[0]) / points), WIDTHS[-1])
    periods = times // width * width  # a wider bucket is a period of its own
    opens = run_starts(periods)
    cells = evidence.sum(weighed, np.cumsum(opens) - 1, int(opens.sum()))
    starts = periods[opens]
    return [
        Point(start, end, recall, None if np.isnan(observed) else observed)
        for start, end, recall, observed in zip(
            starts.tolist(),
            np.maximum(starts + width, ends[opens]).tolist(),
            figures(cells, evidence.monitor, ("recall",))["recall"],
            formulas.recall(cells.outcomes).tolist(),
            strict=True,
        )
    ]
