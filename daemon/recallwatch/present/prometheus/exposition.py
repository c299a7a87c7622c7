"""A snapshot in Prometheus's text format.

The client library makes objects for every sample, which is several times too slow for a large monitor that
is scraped each second, so only the process's own metrics go through it.
"""

from collections.abc import Iterator
from functools import lru_cache
from math import isfinite
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from recallwatch.model.analysis import Analysis
from recallwatch.present.isolation import for_each_monitor
from recallwatch.present.prometheus.budget import names_to_leave_out, series_budget
from recallwatch.present.prometheus.catalogue.health import DAEMON_METRICS, READING_METRICS
from recallwatch.present.prometheus.catalogue.metric import Metric, Source
from recallwatch.present.prometheus.catalogue.metrics import TOPICS
from recallwatch.present.prominence import without
from recallwatch.present.snapshot import DaemonHealth, Dimension, MonitorSnapshot, Snapshot

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def header(metric: Metric[Any]) -> str:
    return f"# HELP {metric.name} {metric.help}\n# TYPE {metric.name} {metric.type}\n"


@lru_cache(maxsize=1 << 16)
def _pairs(names: tuple[str, ...], values: tuple[str, ...]) -> str:
    escaped = (value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n") for value in values)
    return ",".join(f'{name}="{value}"' for name, value in zip(names, escaped, strict=True))


def series(
    metric: Metric[Source], source: Source, monitor: MonitorSnapshot | None
) -> Iterator[tuple[str, float]]:
    """Each series that has a value, spelt with its labels."""
    shared = _pairs(("monitor",), (monitor.name,)) if monitor else ""
    if monitor and metric.priced:
        shared += "," + _pairs(("currency",), (monitor.settings.cost.currency,))
    names = metric.labels
    start = metric.name + ("{" + shared + "," * bool(shared and names) if shared or names else "")
    end = "}" if shared or names else ""
    for labels, value in metric.samples(source):
        if value is not None and isfinite(value):
            yield f"{start}{_pairs(names, labels)}{end}", value


def _lines(metric: Metric[Source], source: Source, monitor: MonitorSnapshot | None) -> bytes:
    return "".join([f"{name} {value:.15g}\n" for name, value in series(metric, source, monitor)]).encode()


class _MonitorLines:
    """One monitor's lines by metric, rendered again only for the part that has changed."""

    def __init__(self) -> None:
        self.by_metric: dict[str, bytes] = {}
        self._shown: MonitorSnapshot | None = None
        self._left_out: dict[Dimension, set[str]] = {}

    def update(self, monitor: MonitorSnapshot) -> None:
        shown = self._shown
        if monitor is shown:
            return
        if shown and monitor.scores is shown.scores and monitor.settings is shown.settings:
            self.by_metric |= {metric.stem: _lines(metric, monitor, monitor) for metric in READING_METRICS}
            self._shown = monitor
            return
        analysed = (
            not shown
            or monitor.scores.analysis is not shown.scores.analysis
            or monitor.settings is not shown.settings
        )
        if not analysed:
            self._render(monitor, with_analysis=False)
        if analysed or sum(lines.count(b"\n") for lines in self.by_metric.values()) > series_budget(monitor):
            self._left_out = names_to_leave_out(monitor)
            self._render(monitor, with_analysis=True)
        self._shown = monitor

    def _render(self, whole: MonitorSnapshot, *, with_analysis: bool) -> None:
        monitor = without(whole, self._left_out)
        analysis = monitor.scores.analysis or Analysis()
        for topic in TOPICS:
            self.by_metric |= {metric.stem: _lines(metric, monitor, monitor) for metric in topic.of_monitor}
            if with_analysis:
                self.by_metric |= {
                    metric.stem: _lines(metric, analysis, monitor) for metric in topic.of_analysis
                }


class Exposition:
    """Renders successive snapshots, for one thread."""

    def __init__(self) -> None:
        self._headers = {metric.stem: header(metric).encode() for topic in TOPICS for metric in topic}
        self._monitors: dict[str, _MonitorLines] = {}
        self._process = CollectorRegistry()
        ProcessCollector(registry=self._process)

    def _lines_of(self, monitor: MonitorSnapshot) -> _MonitorLines:
        lines = self._monitors.get(monitor.name) or _MonitorLines()
        lines.update(monitor)
        return lines

    def render(self, snapshot: Snapshot) -> bytes:
        self._monitors = for_each_monitor(snapshot, self._lines_of)
        parts = []
        for stem, heading in self._headers.items():
            parts += [heading, *(lines.by_metric[stem] for lines in self._monitors.values())]
        for metric in DAEMON_METRICS:
            parts += [header(metric).encode(), _lines(metric, snapshot.daemon or DaemonHealth(False), None)]
        return b"".join([*parts, generate_latest(self._process)])
