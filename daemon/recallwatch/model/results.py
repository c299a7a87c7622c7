"""What scoring gives. The exporter, the report and the page all read this and nothing else."""

from dataclasses import dataclass, field
from typing import Final, Literal, NamedTuple, TypeAlias

from recallwatch.model.analysis import Analysis
from recallwatch.model.estimates import Estimate, Result
from recallwatch.model.incidents import Incident
from recallwatch.model.label_quality import LabelQuality
from recallwatch.model.signals import Signals

SIDES: Final = ("passed", "flagged")
SourceKind: TypeAlias = Literal["sample", "reports", "mixed"]
# By label source: what it is for passed and for flagged items, or None where it has given no label.
SourceKinds: TypeAlias = dict[str, tuple[SourceKind | None, SourceKind | None]]


@dataclass(frozen=True)
class Verdict:
    """Whether a figure is past its limit. It is decided once, for the alert, page, log and report."""

    objective: str  # the name of its figure
    limit: float
    kind: Literal["objective", "baseline"]  # set by the user, or a little under the monitor's earlier level
    breached: bool
    judged: bool  # False while no window has enough evidence to tell
    window: str | None = None  # the one with the strongest evidence; the rest is of that window
    estimate: float | None = None
    bound: float | None = None  # the most favourable value that the evidence allows
    evidence: float = 0  # the number of labels behind it
    segment: tuple[str, str] | None = None
    class_name: str | None = None
    model: str | None = None  # set on a verdict on one deciding version
    retired: bool = False  # that version has left the traffic
    # At most one of `suspected`, `breached` and `recovering` is true. Only the whole monitor has these two.
    suspected: bool = False
    recovering: bool = False
    since: int | None = None  # the figures leave out the predictions of the window before this time
    lower: float | None = None  # the 95% interval of `estimate`
    upper: float | None = None

    @property
    def is_of_whole(self) -> bool:
        return self.segment is None and self.class_name is None and self.model is None

    @property
    def is_ceiling(self) -> bool:
        return self.objective == "cost_per_prediction"

    @property
    def is_past(self) -> bool:
        """Whether the estimate is on the wrong side of the limit, however weak the evidence."""
        if self.estimate is None:
            return False
        return self.estimate > self.limit if self.is_ceiling else self.estimate < self.limit


@dataclass(frozen=True)
class WindowEvidence:
    completeness: float | None  # the share of its expected labels that is in
    age: float | None  # of the predictions behind the estimate, on average, in ms
    detectable_drop: dict[str, float] = field(default_factory=dict)  # by metric


@dataclass(frozen=True)
class DelayCurve:
    side: Literal["flagged", "passed"]
    delays: list[int]  # ms
    arrived: list[float]  # the share of labels that is in after each delay


@dataclass(frozen=True)
class SourceHealth:
    missing: bool  # dead, or far thinner than its own past
    flow: float | None  # labels that came lately, over those that were due
    unmatched: int  # labels with no prediction yet
    past_horizon: int
    # Of recent labels that cannot be for a prediction from before the history began:
    recent: int
    recent_unmatched: int
    is_late: bool = False  # it comes in batches, and the next one is overdue


class Point(NamedTuple):
    """One period of prediction time, for a chart."""

    start: int
    end: int
    recall: Estimate
    observed_recall: float | None


@dataclass(frozen=True)
class MonitorScores:
    now: int
    results: list[Result]  # for each window: the monitor's own, then each model's
    verdicts: list[Verdict]
    evidence: dict[str, WindowEvidence]  # by window
    delay_curves: list[DelayCurve]
    sources: dict[str, SourceHealth]
    warming_up: bool
    signals: Signals | None = None
    incidents: list[Incident] = field(default_factory=list)  # open ones first, then the latest first
    # These take longer, so a daemon refreshes them less often.
    history: list[Point] = field(default_factory=list)
    analysis: Analysis | None = None
    releases: dict[str, int] = field(default_factory=dict)  # when each later model version began to decide
    beta: float = 1  # of every `fbeta`
    source_kinds: SourceKinds = field(default_factory=dict)
    downsampled: bool = False  # The predictions are a sample, so each stands for 1 / `sample_rate`.
    labels: LabelQuality = field(default_factory=LabelQuality)
