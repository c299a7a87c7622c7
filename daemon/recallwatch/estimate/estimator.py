"""The way in: estimates for any spans of prediction time, by model, segment and class.

    groups = Estimator(labels).estimate(spans, By(field="country"))
    groups["recall"].value, groups["recall"].quantile(0.99)     # by span and group

docs/method/method.md gives the model.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from recallwatch.estimate.class_matrices import Classes, class_codes, class_matrices
from recallwatch.estimate.class_metrics import ClassMetrics
from recallwatch.estimate.cohorts import Span, ratio
from recallwatch.estimate.estimates import Estimates
from recallwatch.estimate.evidence import Evidence
from recallwatch.estimate.label_flow import LabelFlow
from recallwatch.estimate.lots import Lots, distinct
from recallwatch.estimate.matrix import FN, FP, TN, TP, Matrix, side_by_side
from recallwatch.estimate.metrics import NAMES, Metrics, beta_of
from recallwatch.estimate.nowcast import Nowcast, binary_matrix
from recallwatch.estimate.periods import Matrices, as_stretches
from recallwatch.estimate.strata import Bands
from recallwatch.model.arrays import Floats, Ints
from recallwatch.model.estimates import ALL
from recallwatch.model.label_quality import Leak
from recallwatch.model.time import PERIOD
from recallwatch.store.counts.rows import Rows, stack
from recallwatch.store.counts.tally import CLASSES, OUTCOMES, SCORES

_ROWS_AT_ONCE = 60_000  # which bounds the memory that many groups take


class By(NamedTuple):
    """What tells groups apart. Without `model`, they pool the deciding models."""

    model: bool = False
    field: str | None = None  # a segment field
    classes: bool = False
    only: str | None = None  # With `model`, the one model that is wanted.


class Subject(NamedTuple):
    model: str | None = None
    segment: tuple[str, str] | None = None
    class_name: str | None = None


@dataclass(frozen=True)
class Groups:
    """Arrays are by span and group. Index it by the name of a metric."""

    subjects: list[Subject]
    items: Matrix  # With several classes, this is of any class against none.
    classes: Classes | None
    estimator: "Estimator"

    @property
    def matrix(self) -> Matrix:
        """What precision, recall and F1 are read from."""
        return self.classes.micro if self.classes else self.items

    @property
    def outcomes(self) -> Floats:
        """Of whole predictions, as observed."""
        return (self.classes.whole if self.classes else self.items).outcomes

    @property
    def metric_names(self) -> Sequence[str]:
        return self._metrics.names if isinstance(self._metrics, ClassMetrics) else NAMES

    def __getitem__(self, metric: str) -> Estimates:
        return self._metrics[metric]

    @cached_property
    def of_classes(self) -> "Groups":
        """Each group's classes, each against the rest."""
        assert self.classes
        names = self.estimator.counts.codebook.classes
        subjects = [
            self.subjects[group]._replace(class_name=names.name(code))
            for group, code in zip(self.classes.group[0].tolist(), self.classes.code[0].tolist(), strict=True)
        ]
        return Groups(subjects, self.classes.each, None, self.estimator)

    @cached_property
    def _metrics(self) -> Metrics | ClassMetrics:
        monitor, beta = self.estimator.monitor, self.estimator.beta
        if self.classes:
            names = self.estimator.counts.codebook.classes.names
            return ClassMetrics(self.classes, self.items, names, monitor, beta)
        return Metrics(self.items, monitor.cost, beta)


class Estimator:
    """One look at one monitor. It changes nothing that it is given. See `Evidence` for the arguments."""

    def __init__(
        self,
        labels: LabelFlow,
        missing_since: Mapping[str, int] | None = None,
        bands: list[Bands] | None = None,
        widening: float = 1,
        leaks: Sequence[Leak] = (),
    ) -> None:
        self.evidence = evidence = Evidence(labels, missing_since or {}, bands, widening, leaks)
        self.counts, self.monitor, self.cohorts = evidence.counts, evidence.monitor, evidence.cohorts
        self.sides, self.bands = evidence.sides, evidence.strata.bands
        self.windows = self.cohorts.windows  # by name: the sliding ones, shortest first, then ALL and SETTLED
        self._windowed: dict[By, Groups] = {}

    def windowed(self, by: By = By()) -> Groups:  # noqa: B008
        if by.classes:
            return self.windowed(by._replace(classes=False)).of_classes
        if by not in self._windowed:
            if by.model and self.only_model is not None:
                own = self.windowed(by._replace(model=False))
                found = replace(own, subjects=[one._replace(model=self.only_model) for one in own.subjects])
            else:
                found = self.estimate([*self.windows.values()], by)
            self._windowed[by] = found
        return self._windowed[by]

    def estimate(self, spans: Sequence[Span], by: By = By()) -> Groups:  # noqa: B008
        field = by.field or next((bands.field for bands in self.bands if bands.field), None)
        items, tags = self._tables(by, field)
        codes, group = self._groups(by, stack([items, tags]) if tags else items)
        paced = [name for name, apart in (("model", by.model), ("value", by.field)) if apart]
        matrices, of_classes = [], []
        for first, end in _chunks(group, len(codes)):
            inside = (group >= first) & (group < end)
            mine, of_tags = inside[: len(items)], inside[len(items) :]
            rows = items if mine.all() else items.where(mine)
            nowcast = Nowcast(
                Lots(self.evidence, rows, group[: len(items)][mine] - first, end - first, spans, field, paced)
            )
            matrices.append(binary_matrix(nowcast))
            if self.monitor.task != "binary":
                placed = (
                    None
                    if tags is None
                    else nowcast.lots.place(tags.where(of_tags), group[len(items) :][of_tags] - first)
                )
                found = class_matrices(nowcast, matrices[-1], placed, self._class_count)
                of_classes.append(replace(found, group=found.group + first))
        every = Matrices(side_by_side(matrices), side_by_side(of_classes) if of_classes else None)
        if by.field == PERIOD:
            every = as_stretches(every, items, group[: len(items)], spans, partial(self._wholes, by, codes))
        groups = Groups(codes, *every, self)
        return groups.of_classes if by.classes else groups

    def _wholes(self, by: By, parts: list[Subject], spans: list[Span]) -> tuple[Matrices, Ints]:
        """The monitor or the models that these segments are part of, and which one each is part of."""
        wholes = self.estimate(spans, by._replace(field=None, classes=False))
        columns = np.array([wholes.subjects.index(Subject(part.model)) for part in parts])
        return Matrices(wholes.items, wholes.classes), columns

    @cached_property
    def beta(self) -> float:
        """One for every window, model and segment, so that their figures can be compared."""
        if self.monitor.analysis.beta or not self.monitor.cost.uses_amount:
            return beta_of(self.monitor)
        matrix, at = self.windowed().items, [*self.windows].index(ALL)
        counts, amounts = matrix.counts[:, at, 0], matrix.amounts[:, at, 0]
        means = (float(ratio(amounts[cells].sum(), counts[cells].sum())) for cells in ([TP, FN], [FP, TN]))
        return beta_of(self.monitor, *means)

    @cached_property
    def only_model(self) -> str | None:
        """The name of a model that made every prediction, so that its figures are the monitor's."""
        rows = self.counts.rows(OUTCOMES)
        alone = len(rows) and not np.ptp(rows["model"]) and not rows["shadow"].any()
        alone = alone and not self.evidence.flaws.has_several_decisions
        return self.counts.codebook.models.name(int(rows["model"][0])) if alone else None

    @cached_property
    def _class_count(self) -> int:
        return max(len(class_codes(self.counts)), 1)

    def _tables(self, by: By, field: str | None) -> tuple[Rows, Rows | None]:
        """A row for each kind of item, and for multilabel a row for each of their tags."""
        counts, task = self.counts, self.monitor.task
        models = by.model or any("model" in side for side in self.evidence.strata.of_code)
        of_segment = partial(counts.segment_rows, models=models, only=by.only)
        plain = of_segment(by.field) if by.field else self._stratified(field)
        tables = [plain]
        if task != "binary":
            of_classes = of_segment(by.field, classes=True) if by.field else counts.rows(CLASSES)
            tables = [of_classes] if task == "multiclass" else [plain, of_classes]
        tables = [
            rows.where(rows["shadow"] == 0) if rows["shadow"].any() and not by.model else rows
            for rows in tables
        ]
        if by.only is not None:
            tables = [rows.where(rows["model"] == counts.codebook.models.code(by.only)) for rows in tables]
        return tables[0], tables[1] if task == "multilabel" else None

    def _stratified(self, field: str | None) -> Rows:
        """The outcomes, told apart by what their labels depend on. Items that lack it have the code 0."""
        rows = self.counts.rows(OUTCOMES)
        cuts = np.unique([0, *(cut for bands in self.bands for cut in bands.cuts)])
        if len(cuts) > 1:
            dimension, finer = "bin", self.counts.rows(SCORES)
            finer = finer.replace(bin=cuts[np.searchsorted(cuts, finer["bin"], "right") - 1])
        elif field:
            dimension, finer = "value", self.counts.segment_rows(field)
        else:
            return rows
        finer = finer.by(*rows.dimensions, dimension)
        every = stack([rows, finer, finer.replace(**{dimension: np.zeros(len(finer), np.intp)}).negated()])
        every = every.by(*rows.dimensions, dimension)
        return every.where(every.count != 0)

    def _groups(self, by: By, rows: Rows) -> tuple[list[Subject], Ints]:
        book, none = self.counts.codebook, np.zeros(len(rows), np.intp)
        if not (by.model or by.field):
            return [Subject()], none
        (models, values), group = distinct(
            rows["model"] if by.model else none, rows["value"] if by.field else none
        )
        subjects = [
            Subject(
                book.models.name(model) if by.model else None,
                (by.field, book.segments[by.field].values.name(value)) if by.field else None,
            )
            for model, value in zip(models.tolist(), values.tolist(), strict=True)
        ]
        return subjects, group


def _chunks(group: Ints, size: int) -> Iterator[tuple[int, int]]:
    """Runs of groups that have about as many rows as are taken at once."""
    rows = np.cumsum(np.bincount(group, minlength=size))
    firsts = np.flatnonzero(np.diff(rows // _ROWS_AT_ONCE)) + 1
    return pairwise([0, *firsts.tolist(), size])
