"""All the metrics, grouped by what their values come from."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from recallwatch.model.analysis import Analysis
from recallwatch.present.prometheus.catalogue import analysis, evidence, health, labels, quality, verdicts
from recallwatch.present.prometheus.catalogue.metric import Metric
from recallwatch.present.snapshot import MonitorSnapshot


@dataclass(frozen=True)
class MetricGroup:
    """A heading of the reference."""

    title: str
    of_monitor: list[Metric[MonitorSnapshot]] = field(default_factory=list)
    of_analysis: list[Metric[Analysis]] = field(default_factory=list)  # these change far less often

    def __iter__(self) -> Iterator[Metric[MonitorSnapshot] | Metric[Analysis]]:
        yield from self.of_monitor
        yield from self.of_analysis


SCORE_TOPICS = [
    MetricGroup("The monitor's own figures", quality.MONITOR_METRICS),
    MetricGroup("Objectives and verdicts", verdicts.VERDICT_METRICS),
    MetricGroup("Labels and evidence", evidence.EVIDENCE_METRICS),
    MetricGroup("Judges, lost labels and the self-check", labels.LABEL_METRICS),
    MetricGroup("Signals that need no label", evidence.SIGNAL_METRICS),
    MetricGroup("Models", quality.MODEL_METRICS, analysis.COMPARISON_METRICS),
    MetricGroup("Segments", of_analysis=quality.SEGMENT_METRICS + analysis.WORST_SEGMENT_METRICS),
    MetricGroup("Classes", quality.CLASS_METRICS),
    MetricGroup("Scores and thresholds", of_analysis=analysis.THRESHOLD_METRICS),
]
TOPICS = [*SCORE_TOPICS, MetricGroup("Streams", health.STREAM_METRICS)]
