"""What is known of the labels themselves, and of how well the monitor has coped with them."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

LOSS_CAUSES = ("unmatched", "rejected", "expired", "skipped", "misdated")

# `audits` and `error_rates` correct a judge. With `nothing`, the figures are as the judge sees them.
Correction: TypeAlias = Literal["audits", "error_rates", "nothing"]
# Why a higher source's labels are not simply taken as a random sample of a judge's.
AuditDoubt: TypeAlias = Literal["reports", "appeals", "follows_errors", "follows_score", "one_sided"]


@dataclass(frozen=True)
class Agreement:
    """Of a judge and the higher sources that audit it. The shares are of all that it judged."""

    audited: int
    agreement: float
    kappa: float | None
    sensitivity: float | None
    specificity: float | None


@dataclass(frozen=True)
class Judge:
    """A source that gives both verdicts."""

    source: str
    corrected_by: Correction
    auditors: list[str] = field(default_factory=list)
    agreement: Agreement | None = None
    doubts: dict[str, AuditDoubt] = field(default_factory=dict)  # by the higher source
    uncorrected_sides: list[str] = field(default_factory=list)  # that have no audits, though the other has


@dataclass(frozen=True)
class ShortHorizon:
    """Positives that were reported after the horizon."""

    late: int
    share: float  # of all positives that the source reports
    recall: float | None  # of settled predictions, as it is counted
    recall_with_late: float | None
    enough: int  # a horizon in which nearly all would have counted
    extrapolated: bool  # Most came after their prediction was forgotten, so their delay is not known.


@dataclass(frozen=True)
class LostLabels:
    """The labels of one source that did not count, of those that came lately."""

    by_cause: dict[str, int]
    counted: int
    matters: bool  # They are more than a few strays.
    short_horizon: ShortHorizon | None = None
    earlier: dict[str, int] = field(default_factory=dict)  # those that were lost before, by cause

    @property
    def share(self) -> float:
        lost = sum(self.by_cause.values())
        return lost / max(lost + self.counted, 1)


@dataclass(frozen=True)
class Leak:
    """From some day on, a source has brought only a share of the reports that were due."""

    source: str
    since: int
    dispersion: float  # how many times more than by chance its flow varied before
    kept: float = 1  # that share
    least_kept: float = 1  # what it may be at worst
    is_clear: bool = False  # The evidence is strong, so it stands even once that day is too old to test.
    until: int | None = None


@dataclass(frozen=True)
class TrackRecord:
    """How what was said of one figure in one window compares with what it settled to."""

    window: str
    metric: str
    checks: int
    bias: float  # the mean of what was said less what it settled to
    error: float  # the mean size of that difference
    coverage: float  # the share of the intervals that held the settled value


@dataclass(frozen=True)
class SelfCheck:
    records: list[TrackRecord] = field(default_factory=list)
    waiting: int = 0  # statements about predictions that have not settled yet
    widening: float = 1  # the factor by which a poor record widens the intervals


@dataclass(frozen=True)
class MoreLabels:
    """How many more labels a day to take from one side, or from one range of its scores."""

    side: Literal["flagged", "passed"]
    scores: tuple[float | None, float | None] | None  # from and up to; None for an open end
    items_a_day: float
    labels_a_day: float
    more_a_day: float


@dataclass(frozen=True)
class LabelPlan:
    """The fewest labels with which a difference of `size` in `metric` is found in the time `within`."""

    goal: Literal["objective", "drop"]  # to tell the figure from its objective, or to find a drop
    metric: str
    size: float
    within: int
    more: list[MoreLabels]  # empty if the present labels will do
    # If even a label on every item is too few, `more` asks for that, and this is the time that it takes.
    takes: int | None = None

    @property
    def more_a_day(self) -> float:
        return sum(one.more_a_day for one in self.more)


@dataclass(frozen=True)
class LabelQuality:
    judges: list[Judge] = field(default_factory=list)
    lost: dict[str, LostLabels] = field(default_factory=dict)  # by source
    self_check: SelfCheck = field(default_factory=SelfCheck)
    plans: list[LabelPlan] = field(default_factory=list)
    leaks: list[Leak] = field(default_factory=list)
