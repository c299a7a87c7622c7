"""The answers to the next questions: which threshold, segment, class and model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from recallwatch.model.arrays import Floats
from recallwatch.model.estimates import Estimate, Result


@dataclass(frozen=True)
class OperatingPoint:
    """The estimated result of flagging every score from `threshold` on: upwards, unless lower means yes."""

    threshold: float
    tp: float
    fp: float
    fn: float
    tn: float
    precision: float | None
    recall: float | None
    cost: float


@dataclass(frozen=True)
class Curve:
    """The same at every threshold that makes a difference, from flagging everything to flagging nothing."""

    threshold: Floats
    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats
    cost: Floats

    @property
    def points_down(self) -> bool:
        """A lower score means positive."""
        return bool(self.threshold[0] > self.threshold[-1])

    def place_of(self, threshold: float) -> int:
        """Of the point that flags the same items."""
        sign = -1 if self.points_down else 1
        return min(int((sign * self.threshold).searchsorted(sign * threshold)), len(self.threshold) - 1)


@dataclass(frozen=True)
class ReliabilityBin:
    low: float
    high: float
    count: float
    mean_score: float
    positive_share: float


@dataclass(frozen=True)
class ScoreAnalysis:
    window: str
    model: str | None
    figures: dict[str, Estimate]  # roc_auc, average_precision, brier, log_loss, calibration_error
    withheld: str | None = None  # why there is no curve
    curve: Curve | None = None
    cheapest: OperatingPoint | None = None
    saving: float | None = None  # against the decisions as they were made
    break_even: float | None = None  # false alarms that one more catch is worth
    at_precision: OperatingPoint | None = None
    at_budget: OperatingPoint | None = None
    reliability: list[ReliabilityBin] = field(default_factory=list)
    scored: int = 0  # the predictions that have a score, which are all that this covers


@dataclass(frozen=True)
class WorstSegment:
    window: str
    segment: tuple[str, str]
    metric: str
    figure: Estimate
    rest: float  # the same metric over all other values of the field
    significant: bool  # allowing for the number of segments


@dataclass(frozen=True)
class ClassMatrix:
    window: str
    model: str | None
    cells: dict[tuple[str, str], int]  # observed, by true and predicted class; empty cells are left out


@dataclass(frozen=True)
class Comparison:
    window: str
    champion: str
    challenger: str
    pairs: int
    differences: dict[str, Estimate]  # challenger less champion: recall, precision, cost_per_prediction
    verdicts: dict[str, Literal["better", "worse", "too early to tell"]]


@dataclass(frozen=True)
class Analysis:
    scores: list[ScoreAnalysis] = field(default_factory=list)
    segments: list[Result] = field(default_factory=list)  # of the deciding models together
    worst_segments: list[WorstSegment] = field(default_factory=list)  # worst first within a window
    matrices: list[ClassMatrix] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    # The segments of one model. There are so many of these that each call works them out.
    segments_of: Callable[[str], list[Result]] = field(default=lambda model: [], compare=False, repr=False)

    @cached_property
    def by_segment(self) -> dict[tuple[str | None, object], Result]:
        """The `segments`, by window and segment."""
        return {(each.window, each.segment): each for each in self.segments}
