"""Past figures as OpenMetrics, for `promtool tsdb create-blocks-from openmetrics`."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from recallwatch.model.analysis import Analysis
from recallwatch.model.time import SECOND
from recallwatch.present.prometheus.catalogue.metric import Metric, Source
from recallwatch.present.prometheus.catalogue.metrics import SCORE_TOPICS
from recallwatch.present.prometheus.exposition import header, series
from recallwatch.present.snapshot import MonitorSnapshot, Snapshot


def render_openmetrics(snapshots: list[tuple[int, Snapshot]]) -> str:
    """Each snapshot's figures at its time. The health of streams and daemon has no past to tell."""
    moments = [
        (f"{time / SECOND:.3f}", monitor)
        for time, snapshot in sorted(dict(snapshots).items())
        for monitor in snapshot.monitors
    ]
    parts: list[str] = []
    for topic in SCORE_TOPICS:
        for metric in topic.of_monitor:
            parts += _family(metric, moments, lambda monitor: monitor)
        for of_analysis in topic.of_analysis:
            parts += _family(of_analysis, moments, lambda monitor: monitor.scores.analysis or Analysis())
    return "".join([*parts, "# EOF\n"])


def _family(
    metric: Metric[Source],
    moments: list[tuple[str, MonitorSnapshot]],
    source: Callable[[MonitorSnapshot], Source],
) -> Iterator[str]:
    # The format wants each series in one piece.
    lines = defaultdict(list)
    for time, monitor in moments:
        for name, value in series(metric, source(monitor), monitor):
            lines[name].append(f"{name} {value:.15g} {time}\n")
    yield header(metric)
    yield from map("".join, lines.values())
