"""A table's rows, sorted into the populations that figures are given for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from recallwatch.estimate.cells import Cells
from recallwatch.estimate.cohorts import Span
from recallwatch.estimate.evidence import Evidence
from recallwatch.estimate.metrics import Subject
from recallwatch.estimate.weights import Weighed
from recallwatch.model.analysis import ClassMatrix, ScoreAnalysis
from recallwatch.model.arrays import Floats, Ints
from recallwatch.model.estimates import Result
from recallwatch.store.counts.rows import Rows, stack, total_with_groups

Found = TypeVar("Found", Result, ScoreAnalysis, ClassMatrix)

_ROWS_AT_ONCE = 40_000  # a weighed row takes 200 bytes


@dataclass(frozen=True)
class Populations:
    """The monitor's own come first, by window and then by segment value, empty ones included."""

    subjects: list[Subject]
    own: int  # how many of them are the monitor's
    weighed: Weighed  # with the dimension `population`
    only_model: str | None  # it has no populations of its own, as they would equal the monitor's

    def __len__(self) -> int:
        return len(self.subjects)

    @property
    def of_rows(self) -> Ints:
        return self.weighed.rows["population"].astype(np.intp)

    def cells(self, evidence: Evidence) -> Cells:
        return evidence.sum(self.weighed, self.of_rows, len(self))

    def with_only_model(self, found: list[Found]) -> list[Found]:
        return found + [replace(one, model=self.only_model) for one in found if self.only_model is not None]


def weigh_by(
    evidence: Evidence,
    pieces: Sequence[Rows],
    spans: Sequence[Span],
    *dimensions: str,
    carry: Sequence[str] = (),
) -> Weighed:
    """Keeps only these dimensions, the `carry` measures, and as much of the time as tells the spans apart."""
    edges = np.unique([0, *(edge for span in spans for edge in span)])
    parts = []
    for part in _in_small_parts(pieces):
        weighed = evidence.weigh(part)
        carried = weighed.rows.measures | {name: part.measure(name) for name in carry}
        weighed = Weighed(Rows(weighed.rows.dimensions, carried), weighed.measures)
        time = edges[np.searchsorted(edges, part["time"], "right") - 1]
        parts.append(keep(weighed, *dimensions, time=time))
        if len(parts) > 1 and sum(len(one.rows) for one in parts[1:]) > max(
            len(parts[0].rows), _ROWS_AT_ONCE
        ):
            parts = [keep(joined(parts), "time", *dimensions)]
    return parts[0] if len(parts) == 1 else keep(joined(parts), "time", *dimensions)


def _in_small_parts(pieces: Sequence[Rows]) -> Iterator[Rows]:
    for rows in pieces or [Rows()]:
        for start in range(0, max(len(rows), 1), _ROWS_AT_ONCE):
            yield rows.where(slice(start, start + _ROWS_AT_ONCE))


def keep(weighed: Weighed, *dimensions: str, **further: Ints) -> Weighed:
    if not len(weighed.rows):
        return weighed
    return weighed.by(**further, **{name: weighed.rows[name] for name in dimensions})


def joined(parts: Sequence[Weighed]) -> Weighed:
    return Weighed(stack([part.rows for part in parts]), np.concatenate([part.measures for part in parts], 2))


def split(
    evidence: Evidence,
    weighed: Weighed,
    windows: Mapping[str, Span],
    *dimensions: str,
    field: str | None = None,
) -> Iterator[Populations]:
    """For the monitor and each model; of a large table, one window and some values at a time.

    `weighed` has time, model, shadow, the dimensions that are to stay and, with a segment `field`, value.
    """
    rows, book = weighed.rows, evidence.counts.codebook
    codes, value = np.unique(rows["value"], return_inverse=True)
    segments: list[tuple[str, str] | None] = [None]
    if field is not None:
        segments = [(field, book.segments[field].values.name(code)) for code in codes.tolist()]
    models = np.unique(rows["model"]).tolist()
    alone = len(models) == 1 and not rows["shadow"].any()

    sizes = {name: int(span.holds(rows["time"]).sum()) for name, span in windows.items()}
    for batch, values in _batches(sizes, value, len(segments)):
        chosen = (value >= values.start) & (value < values.stop)
        window, row = np.nonzero([windows[name].holds(rows["time"]) & chosen for name in batch])
        place = window * len(segments[values]) + value[row] - values.start
        subjects = [Subject(name, None, segment) for name in batch for segment in segments[values]]
        own = len(subjects)
        if not alone:
            pairs, population = distinct(place=place, model=rows["model"][row])
            for at, code in zip(pairs["place"].tolist(), pairs["model"].tolist(), strict=True):
                model = book.models.name(code)
                subjects.append(
                    Subject(
                        subjects[at].window, model, subjects[at].segment, model in evidence.monitor.shadow
                    )
                )
            deciding = rows["shadow"][row] == 0
            row, place = np.r_[row[deciding], row], np.r_[place[deciding], own + population]
        spread = keep(weighed.where(row), *dimensions, population=place)
        yield Populations(subjects, own, spread, book.models.name(models[0]) if alone else None)


def _batches(sizes: dict[str, int], value: Ints, values: int) -> Iterator[tuple[list[str], slice]]:
    """`sizes` has the rows of each window. Small ones go together, and a large one by parts of its values."""
    together: list[list[str]] = []
    for window, size in sizes.items():
        if not together or size + sum(map(sizes.__getitem__, together[-1])) > _ROWS_AT_ONCE:
            together.append([])
        together[-1].append(window)
    for batch in together:
        starts = np.sort(value)[::_ROWS_AT_ONCE] if sizes[batch[0]] > _ROWS_AT_ONCE else value[:0]
        for ends in pairwise([*np.unique([0, *starts]).tolist(), values]):
            yield batch, slice(*ends)


def distinct(**dimensions: Ints) -> tuple[Rows, Ints]:
    """The combinations that occur, in order, and each row's."""
    return total_with_groups(dimensions, {"count": np.ones(len(next(iter(dimensions.values()))))})


def stretches(population: Ints, size: int) -> list[slice]:
    """Where each population lies, in rows that are sorted by it."""
    edges = np.searchsorted(population, np.arange(size + 1)).tolist()
    return list(map(slice, edges[:-1], edges[1:]))


def effective_size(hits: Floats, misses: Floats, variances: tuple[Floats, Floats], unit: Floats) -> Floats:
    """How many plain labels would tell as much about hits / (hits + misses) as these weighted ones do."""
    whole = np.maximum(hits + misses, np.finfo(np.float64).tiny)
    of_hit, of_miss = (
        (var + unit**2) / (count + unit) for count, var in zip((hits, misses), variances, strict=True)
    )
    size: Floats = whole / (of_hit + (of_miss - of_hit) * hits / whole)
    return size
