"""A second opinion on each window, for when the model has changed within it.

An estimate counts each period as far as its labels are in. That is the most exact while nothing changes,
but it lags behind a change. Counting each period by its traffic is noisier, and lags far less.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.estimate.cells import Cells, added
from recallwatch.estimate.cohorts import FOREVER, Span
from recallwatch.estimate.evidence import Evidence
from recallwatch.estimate.metrics import BOUNDED, INTERVAL, bound, doubts, values
from recallwatch.estimate.weights import Weighed
from recallwatch.model.arrays import Ints
from recallwatch.model.estimates import Result
from recallwatch.store.counts.timeline import PAST

_COMPLETENESS_AT_CUTS = (0.85, 0.55, 0.3)
_PLAIN_GAP = 0.85  # of the 95% margin of the gap between the two


def periods_of(evidence: Evidence) -> list[Span]:
    """All of time, in parts whose labels are about equally far in."""
    completeness = np.minimum(*(side.completeness for side in evidence.sides))
    following = np.append(evidence.cohorts.starts[1:], FOREVER)[: len(completeness)]
    cuts = {int(following[completeness >= level].max(initial=PAST)) for level in _COMPLETENESS_AT_CUTS}
    return [Span(*edges) for edges in pairwise(sorted({PAST, *cuts, FOREVER}))]


def cells_by_period(
    evidence: Evidence, periods: list[Span], weighed: Weighed, spans: list[Span], group: Ints, size: int
) -> Cells:
    """As `Evidence.cells_by_span`, but each period is scaled up by its own labels."""
    parts = [Span(max(a.start, b.start), min(a.end, b.end)) for a in periods for b in spans]
    return added(evidence.cells_by_span(weighed, parts, group, size), len(periods))


def widened(found: list[Result], by_traffic: Cells, monitor: Monitor) -> list[Result]:
    """An interval also takes in the second opinion's, where the two plainly differ."""
    figures, opinions = [dict(result.figures) for result in found], values(by_traffic, monitor)
    for metric in BOUNDED:
        value, lower, upper = np.array([each[metric][:3] for each in figures], np.float64).T
        other, (least, most) = opinions[metric], bound(by_traffic, metric, INTERVAL, monitor)
        own_margin = np.where(other < value, value - lower, upper - value)
        other_margin = np.where(other < value, most - other, other - least)
        # Both rest on the same labels, so the gap varies only by the noise that the second one adds.
        gap_margin = np.sqrt(np.maximum(other_margin**2 - own_margin**2, own_margin**2 / 4))
        apart = (np.abs(other - value) > _PLAIN_GAP * gap_margin) & (doubts(by_traffic, metric) == 0)
        for at in np.flatnonzero(apart):
            figures[at][metric] = figures[at][metric]._replace(
                lower=float(min(lower[at], least[at])), upper=float(max(upper[at], most[at]))
            )
    return [replace(result, figures=each) for result, each in zip(found, figures, strict=True)]
