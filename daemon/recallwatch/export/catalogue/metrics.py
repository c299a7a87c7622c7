"""All the metrics, grouped by what their values come from."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from recallwatch.export.catalogue import analysis, evidence, health, quality, verdicts
from recallwatch.export.catalogue.metric import Metric
from recallwatch.export.snapshot import MonitorSnapshot
from recallwatch.scores.analysis_results import Analysis


@dataclass(frozen=True)
class Topic:
    """A heading of the reference."""

    title: str
    of_monitor: list[Metric[MonitorSnapshot]] = field(default_factory=list)
    of_analysis: list[Metric[Analysis]] = field(default_factory=list)  # these change far less often

    def __iter__(self) -> Iterator[Metric[MonitorSnapshot] | Metric[Analysis]]:
        yield from self.of_monitor
        yield from self.of_analysis


SCORE_TOPICS = [
    Topic("The monitor's own figures", quality.MONITOR_METRICS),
    Topic("Objectives and verdicts", verdicts.VERDICT_METRICS),
    Topic("Labels and evidence", evidence.EVIDENCE_METRICS),
    Topic("Signals that need no label", evidence.SIGNAL_METRICS),
    Topic("Models", quality.MODEL_METRICS, analysis.COMPARISON_METRICS),
    Topic("Segments", of_analysis=quality.SEGMENT_METRICS + analysis.WORST_SEGMENT_METRICS),
    Topic("Classes", quality.CLASS_METRICS),
    Topic("Scores and thresholds", of_analysis=analysis.THRESHOLD_METRICS),
]
TOPICS = [*SCORE_TOPICS, Topic("Streams", health.STREAM_METRICS)]
