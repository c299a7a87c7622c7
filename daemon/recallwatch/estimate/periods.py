"""A report's periods are counted as a segment, but estimated as stretches of time, as windows are."""

from collections.abc import Callable, Sequence

import numpy as np

from recallwatch.estimate.cohorts import Span
from recallwatch.estimate.matrix import PENDING, Matrix, mapped
from recallwatch.model.arrays import Floats, Ints
from recallwatch.store.counts.rows import Rows


def as_stretches(
    own: Matrix,
    rows: Rows,
    group: Ints,
    spans: Sequence[Span],
    estimate: Callable[[list[Span]], tuple[Matrix, Ints]],
) -> Matrix:
    """`own` has each period by itself, and `group` says which one each of the `rows` is of.

    `estimate` gives the whole for any spans, and its column for each period. A period keeps its own estimate
    where it has every label, or where the buckets of time are too coarse to cut it out.
    """
    span, period = np.nonzero(own.outcomes[..., PENDING:].any(axis=-1))
    if not len(span):
        return own
    first, last = (
        np.full(own.flags.shape[1], rows["time"].max()),
        np.full(own.flags.shape[1], rows["time"].min()),
    )
    np.minimum.at(first, group, rows["time"])
    np.maximum.at(last, group, rows["time"])
    stretches = [
        Span(max(spans[at].start, int(first[of])), min(spans[at].end, int(last[of]) + 1))
        for at, of in zip(span.tolist(), period.tolist(), strict=True)
    ]
    places = {stretch: at for at, stretch in enumerate(dict.fromkeys(stretches))}
    whole, column = estimate([*places])
    place, column = np.array([places[stretch] for stretch in stretches]), column[period]
    same = (whole.outcomes[place, column] == own.outcomes[span, period]).all(axis=-1)

    def merged(mine: Floats, of_whole: Floats) -> Floats:
        mine = mine.copy()
        mine[span[same], period[same]] = of_whole[place[same], column[same]]
        return mine

    return mapped(merged, own, whole)
