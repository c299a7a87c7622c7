"""Keeps a monitor with many names from flooding Prometheus with series."""

from bisect import bisect_left
from itertools import chain, islice

from recallwatch.model.analysis import Analysis
from recallwatch.present.prometheus.catalogue.health import DAEMON_METRICS
from recallwatch.present.prometheus.catalogue.metrics import TOPICS
from recallwatch.present.prominence import by_prominence, without
from recallwatch.present.snapshot import Dimension, MonitorSnapshot

# How many names of each dimension may be kept. With coarse steps, that number seldom moves.
_STEPS = sorted({0, *(round(1.1**power) for power in range(120))})


def series_budget(monitor: MonitorSnapshot) -> int:
    """Some of the daemon's own metrics name the monitor too."""
    return monitor.settings.analysis.max_series - len(DAEMON_METRICS)


def names_to_leave_out(monitor: MonitorSnapshot) -> dict[Dimension, set[str]]:
    """Each dimension keeps the same number of its most prominent names, as many as fit."""
    if _fits(monitor):
        return {}
    ranked = by_prominence(monitor)

    def past(kept: int) -> dict[Dimension, set[str]]:
        return {dimension: set(names[kept:]) for dimension, names in ranked.items() if len(names) > kept}

    steps = [step for step in _STEPS if step < max(map(len, ranked.values()), default=1)]
    too_many = bisect_left(steps, True, key=lambda kept: not _fits(without(monitor, past(kept))))
    return past(steps[max(too_many - 1, 0)])


def _fits(monitor: MonitorSnapshot) -> bool:
    analysis = monitor.scores.analysis or Analysis()
    samples = chain(
        *(metric.samples(monitor) for topic in TOPICS for metric in topic.of_monitor),
        *(metric.samples(analysis) for topic in TOPICS for metric in topic.of_analysis),
    )
    series = (labels for labels, value in samples if value is not None)
    return next(islice(series, series_budget(monitor), None), None) is None
