"""A report's periods are counted as a segment, but estimated as stretches of time, as windows are."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from recallwatch.estimate.class_matrices import Classes
from recallwatch.estimate.cohorts import Span
from recallwatch.estimate.lots import distinct
from recallwatch.estimate.matrix import PENDING, Matrix, mapped
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.store.counts.rows import Rows

_SPANS_AT_ONCE = 64  # which bounds the memory that many classes take
_EMPTY = Span(0, 0)
_Arrays = TypeVar("_Arrays")


class Matrices(NamedTuple):
    items: Matrix
    classes: Classes | None


def as_stretches(
    own: Matrices,
    rows: Rows,
    period: Ints,
    spans: Sequence[Span],
    estimate: Callable[[list[Span]], tuple[Matrices, Ints]],
) -> Matrices:
    """`own` has each period by itself, and `period` says which one each of the `rows` is of.

    `estimate` gives the whole for any spans, and its column for each period. A period keeps its own figures
    where it has every label, or where the buckets of time are too coarse to cut it out.
    """
    waits = own.items.outcomes[..., PENDING:].sum(axis=-1) > 0
    if not waits.any():
        return own
    stretches, place = _stretches(rows, period, spans, waits)
    found = [estimate(stretches[at : at + _SPANS_AT_ONCE]) for at in range(0, len(stretches), _SPANS_AT_ONCE)]
    wholes, column = zip(*(whole for whole, _ in found), strict=True), found[0][1]
    items, classes = (mapped(lambda *arrays: np.concatenate(arrays), *parts) for parts in wholes)
    cut_out = waits & (items.outcomes[place, column] == own.items.outcomes).all(axis=-1)
    place *= cut_out

    def merged(mine: _Arrays, whole: _Arrays) -> _Arrays:
        return _merged(mine, slice(None), whole, (place, column), cut_out)

    if own.classes:
        classes = replace(
            _each_class(own.classes, classes, place, column),
            micro=merged(own.classes.micro, classes.micro),
            whole=merged(own.classes.whole, classes.whole),
            cost=merged(own.classes.cost, classes.cost),
        )
    return Matrices(merged(own.items, items), classes)


def _stretches(rows: Rows, period: Ints, spans: Sequence[Span], wanted: Bools) -> tuple[list[Span], Ints]:
    """The times that a span shares with a period, and by span and period which. The first is empty."""
    first, last = np.full(wanted.shape[1], rows["time"].max()), np.full(wanted.shape[1], rows["time"].min())
    np.minimum.at(first, period, rows["time"])
    np.maximum.at(last, period, rows["time"])
    places, place = {_EMPTY: 0}, np.zeros(wanted.shape, np.intp)
    for at, of in np.argwhere(wanted).tolist():
        stretch = Span(max(spans[at].start, int(first[of])), min(spans[at].end, int(last[of]) + 1))
        place[at, of] = places.setdefault(stretch, len(places))
    return [*places], place


def _each_class(own: Classes, whole: Classes, place: Ints, column: Ints) -> Classes:
    """A period that is cut out has every class of its whole, since misses of any may yet be reported."""
    of_period, of_whole = np.nonzero((column[:, None] == whole.group[0]) & (place.max(axis=0) > 0)[:, None])
    (period, code), cell = distinct(
        np.r_[own.group[0], of_period], np.r_[own.code[0], whole.code[0][of_whole]]
    )
    known = own.code.shape[1]
    mine, theirs = np.full(len(code), -1), np.zeros(len(code), np.intp)
    mine[cell[:known]], theirs[cell[known:]] = np.arange(known), of_whole
    place = place[:, period]
    each = _merged(own.each, mine, whole.each, (place, theirs), (place > 0) | (mine < 0))
    return replace(own, each=each, group=period[None], code=code[None])


def _merged(
    own: _Arrays, columns: Ints | slice, whole: _Arrays, at: tuple[Ints, Ints], taken: Bools
) -> _Arrays:
    """These columns of `own`, but where `taken` the entries of `whole` that are `at` those places."""

    def merged(mine: Floats, of_whole: Floats) -> Floats:
        found = mine[:, columns].copy()
        found[taken] = of_whole[at][taken]
        return found

    return mapped(merged, own, whole)
