"""Which models, classes and segment values matter most, and a monitor without the rest."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain

from recallwatch.model.analysis import Analysis
from recallwatch.model.estimates import ALL, Result
from recallwatch.model.results import Verdict
from recallwatch.present.snapshot import Dimension, MonitorSnapshot
from recallwatch.present.view.monitor import strength

MODELS, CLASSES = Dimension("model"), Dimension("class")


def by_prominence(monitor: MonitorSnapshot) -> dict[Dimension, list[str]]:
    """Those that alert come first. After them, the largest and the worst take turns."""
    found: dict[Dimension, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for dimension, name, result in _parts(monitor):
        found[dimension][name].append(result)
    alerting = {_subject(verdict) for verdict in monitor.scores.verdicts if verdict.breached}
    if signals := monitor.scores.signals:
        alerting |= {(MODELS, one.model or "") for one in signals.traffic if one.anomaly}
    # The longest sliding window, so that a name which has left the traffic gives up its place.
    lengths = monitor.settings.window_lengths
    recent = max(lengths, key=lambda window: lengths[window], default=ALL)
    ranked = {}
    for dimension, results in found.items():
        now, ever = (
            {name: _size(each, window, dimension) for name, each in results.items()}
            for window in (recent, ALL)
        )
        largest = sorted(results, key=lambda name: (-now[name], -ever[name], name))
        worst = sorted(largest, key=lambda name: (not now[name], min(map(strength, results[name]))))
        first = [name for name in worst if (dimension, name) in alerting]
        ranked[dimension] = list(dict.fromkeys(chain(first, *zip(largest, worst, strict=True))))
    return ranked


def without(monitor: MonitorSnapshot, left_out: dict[Dimension, set[str]]) -> MonitorSnapshot:
    """A breach of a part that is left out stays, though with none of its figures."""
    if not left_out:
        return monitor
    scores, models, classes = monitor.scores, left_out.get(MODELS, ()), left_out.get(CLASSES, ())

    def is_kept(dimension: Dimension, name: str) -> bool:
        return name not in left_out.get(dimension, ())

    def with_fewer_classes(result: Result) -> Result:
        if not classes or result.model is not None:
            return result
        return replace(
            result, classes={name: one for name, one in result.classes.items() if name not in classes}
        )

    values = {dimension.field: names for dimension, names in left_out.items() if dimension.kind == "segment"}

    def has_place(segment: tuple[str, str] | None) -> bool:
        return segment is not None and segment[1] not in values.get(segment[0], ())

    analysis = scores.analysis and replace(
        scores.analysis,
        scores=[one for one in scores.analysis.scores if one.model not in models],
        segments=[one for one in scores.analysis.segments if has_place(one.segment)],
        comparisons=[
            one
            for one in scores.analysis.comparisons
            if one.champion not in models and one.challenger not in models
        ],
    )
    signals = scores.signals and replace(
        scores.signals,
        traffic=[one for one in scores.signals.traffic if one.anomaly or one.model not in models],
        expected=[one for one in scores.signals.expected if one.model not in models],
    )
    verdicts = [
        one if kept else replace(one, window=None)
        for one in scores.verdicts
        if (kept := has_place(one.segment) if one.segment else is_kept(*_subject(one))) or one.breached
    ]
    results = [with_fewer_classes(one) for one in scores.results if one.model not in models]
    return replace(
        monitor,
        scores=replace(scores, results=results, verdicts=verdicts, analysis=analysis, signals=signals),
        left_out={dimension: len(names) for dimension, names in left_out.items()},
    )


def _parts(monitor: MonitorSnapshot) -> Iterator[tuple[Dimension, str, Result]]:
    for result in monitor.scores.results:
        if result.model is None:
            yield from ((CLASSES, name, of_class) for name, of_class in result.classes.items())
        else:
            yield MODELS, result.model, result
    for result in (monitor.scores.analysis or Analysis()).segments:
        if result.segment:
            yield *_of(result.segment), result


def _size(results: list[Result], window: str, dimension: Dimension) -> int:
    counts = (result.counts for result in results if result.window == window)
    # Each class is counted against the rest, so all of them have the same number of predictions.
    return sum(one.tp + one.fp + one.fn if dimension == CLASSES else sum(one) for one in counts)


def _of(segment: tuple[str, str]) -> tuple[Dimension, str]:
    return _dimension_of(segment[0]), segment[1]


@cache
def _dimension_of(field: str) -> Dimension:
    return Dimension("segment", field)


def _subject(verdict: Verdict) -> tuple[Dimension, str]:
    if verdict.segment:
        return _of(verdict.segment)
    return (MODELS, verdict.model or "") if verdict.class_name is None else (CLASSES, verdict.class_name)
