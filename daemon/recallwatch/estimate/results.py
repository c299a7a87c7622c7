"""Estimates as the plain records that are shown and exported."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property

import numpy as np

from recallwatch.estimate import metrics
from recallwatch.estimate.class_metrics import RATIOS
from recallwatch.estimate.estimates import REASON_CODES
from recallwatch.estimate.estimator import Groups
from recallwatch.estimate.matrix import TN
from recallwatch.model.estimates import Estimate, Outcomes, Result

_OF_A_CLASS = (*RATIOS, "false_positive_rate", "prevalence")


def results(groups: Groups, names: Sequence[str] | None = None, *, lazily: bool = False) -> list[Result]:
    """For each of the monitor's windows, one for each group.

    With `lazily`, a metric is worked out when it is first read. Of a segment's, most never are.
    """
    monitor, windows = groups.estimator.monitor, groups.estimator.windows
    figures = _figures(groups, names or groups.metric_names, lazily)
    observed = metrics.observed(groups.matrix)
    if names is None:
        priced = groups.classes and groups.classes.cost
        cost = priced.observed if priced else metrics.observed_cost(groups.matrix, monitor.cost)
        has_amounts = groups["cost"].reason != REASON_CODES["amounts_missing"]
        observed["cost"] = np.where(groups.outcomes[..., :4].any(axis=-1) & has_amounts, cost, np.nan)
    classes = _Classes(groups) if groups.classes else None
    return [
        Result(
            window,
            subject.model,
            Outcomes(*counts),
            row,
            {name: value for name, value in zip(observed, plain, strict=True) if not math.isnan(value)},
            subject.segment,
            subject.model in monitor.shadow,
            _ClassesOf(classes, window, group) if classes else {},
        )
        for (window, group, subject), counts, row, plain in zip(
            ((window, *each) for window in windows for each in enumerate(groups.subjects)),
            np.rint(groups.outcomes).astype(np.int64).reshape(-1, 6).tolist(),
            figures,
            np.column_stack([each.ravel() for each in observed.values()]).tolist(),
            strict=True,
        )
    ]


def _figures(groups: Groups, names: Sequence[str], lazily: bool) -> Iterator[Mapping[str, Estimate]]:
    listed = cache(lambda name: groups[name].listed())
    if lazily:
        return (_LazyFigures(names, listed, at) for at in range(groups.matrix.flags.size))
    return (dict(zip(names, row, strict=True)) for row in zip(*map(listed, names), strict=True))


class _LazyFigures(Mapping[str, Estimate]):
    __slots__ = ("_at", "_listed", "_names")

    def __init__(self, names: Sequence[str], listed: Callable[[str], list[Estimate]], at: int) -> None:
        self._names, self._listed, self._at = names, listed, at

    def __getitem__(self, name: str) -> Estimate:
        if name not in self._names:
            raise KeyError(name)
        return self._listed(name)[self._at]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class _Classes:
    """The classes of many groups, whose results are worked out together when the first is wanted."""

    def __init__(self, groups: Groups) -> None:
        self._each, self._parents = (
            groups.of_classes,
            groups.classes.group[0].tolist() if groups.classes else [],
        )

    @cached_property
    def by_group(self) -> dict[tuple[str, int], dict[str, Result]]:
        each, found = self._each, dict[tuple[str, int], dict[str, Result]]()
        present = (each.matrix.flags + each.outcomes[..., :TN].sum(axis=-1)).ravel() > 0
        listed = results(each, _OF_A_CLASS)
        for at in sorted(np.flatnonzero(present).tolist(), key=lambda at: self._name(at)):
            found.setdefault((listed[at].window, self._parents[at % len(self._parents)]), {})[
                self._name(at)
            ] = listed[at]
        return found

    def _name(self, at: int) -> str:
        return self._each.subjects[at % len(self._parents)].class_name or ""


class _ClassesOf(Mapping[str, Result]):
    def __init__(self, classes: _Classes, window: str, group: int) -> None:
        self._classes, self._key = classes, (window, group)

    def __getitem__(self, name: str) -> Result:
        return self._classes.by_group.get(self._key, {})[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._classes.by_group.get(self._key, {}))

    def __len__(self) -> int:
        return len(self._classes.by_group.get(self._key, {}))
