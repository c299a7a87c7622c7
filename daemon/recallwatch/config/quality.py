"""What errors cost, and how good the model has to be."""

from typing import Annotated

from pydantic import BeforeValidator, Field, model_validator

from recallwatch.config.base import Duration, Name, Section
from recallwatch.config.calendar import Moment

Ratio = Annotated[float, Field(ge=0, le=1)]


class UnitCost(Section):
    fixed: float = 0
    """The cost of each item. A number may also stand alone, in the place of this section."""
    amount: float = 0
    """The share of the item's amount that is added: 1 for all of it."""


CellCost = Annotated[
    UnitCost,
    BeforeValidator(
        lambda cost: cost if isinstance(cost, dict | UnitCost) else {"fixed": cost},
        json_schema_input_type=float | UnitCost,
    ),
]


class Cost(Section):
    currency: str = ""
    """The unit in which costs are shown, such as `EUR`."""
    tp: CellCost = UnitCost()
    """The cost of a catch."""
    fp: CellCost = UnitCost()
    """The cost of a false alarm."""
    fn: CellCost = UnitCost()
    """The cost of a miss."""
    tn: CellCost = UnitCost()
    """The cost of an item that was rightly passed."""
    matrix: dict[Name, dict[Name, CellCost]] = Field(default_factory=dict)
    """For multiclass: the cost by true class, then by predicted class.

    An error that is not listed costs `fp` if the truth is the negative class, and `fn` otherwise.
    """

    @property
    def uses_amount(self) -> bool:
        listed = (unit for row in self.matrix.values() for unit in row.values())
        return any(unit.amount for unit in (self.tp, self.fp, self.fn, self.tn, *listed))

    @model_validator(mode="before")
    @classmethod
    def _errors_cost_one_by_default(cls, given: object) -> object:
        if isinstance(given, dict) and not given.keys() & {"tp", "fp", "fn", "tn"}:
            return {**given, "fp": 1, "fn": 1}
        return given


class RatioObjectives(Section):
    recall: Ratio | None = None
    """The least recall: the share of all positives that is flagged."""
    precision: Ratio | None = None
    """The least precision: the share of flagged items that is truly positive."""
    f1: Ratio | None = None
    """The least F1."""

    @property
    def limits(self) -> dict[str, float]:
        """The limits that are set, by the name of their figure."""
        return {name: limit for name, limit in self if isinstance(limit, int | float)}


class SegmentObjectives(RatioObjectives):
    cost_per_prediction: float | None = None
    """The most that a prediction may cost on average."""


class Objectives(SegmentObjectives):
    """With several classes, plain recall, precision and F1 are the micro averages."""

    macro_recall: Ratio | None = None
    """The least mean of the classes' recall, with each class counting alike."""
    macro_precision: Ratio | None = None
    """The least mean of the classes' precision, with each class counting alike."""
    macro_f1: Ratio | None = None
    """The least mean of the classes' F1, with each class counting alike."""
    weighted_recall: Ratio | None = None
    """The least mean of the classes' recall, weighted by their true sizes."""
    weighted_precision: Ratio | None = None
    """The least mean of the classes' precision, weighted by their true sizes."""
    weighted_f1: Ratio | None = None
    """The least mean of the classes' F1, weighted by their true sizes."""
    each_class: RatioObjectives = RatioObjectives()
    """What every class has to reach, the negative one aside."""
    classes: dict[Name, RatioObjectives] = Field(default_factory=dict)
    """What single classes have to reach, by name. These outrank `each_class`."""
    segments: SegmentObjectives | None = None
    """What every segment has to reach. By default, what the monitor has to; `{}` sets nothing."""
    since: Moment | None = None
    """Judge only the predictions from this time on, as after a fix. With no zone, the time is in UTC."""

    @property
    def segment_limits(self) -> dict[str, float]:
        if self.segments is not None:
            return self.segments.limits
        return {name: limit for name, limit in self.limits.items() if name in SegmentObjectives.model_fields}

    @property
    def need_classes(self) -> bool:
        averages = self.limits.keys() - SegmentObjectives.model_fields.keys()
        return bool(averages or self.classes or self.each_class.limits)


class AnalysisSettings(Section):
    beta: float | None = Field(default=None, ge=1e-6, le=1e6)
    """How many times more recall weighs than precision in Fβ. By default it follows from the costs."""
    target_precision: Ratio | None = None
    """Find the threshold with the best recall at this precision. The default is the precision objective."""
    review_budget: Ratio | None = None
    """Find the threshold with the best recall that flags at most this share of predictions."""
    find_drop: float = Field(default=0.1, gt=0, lt=1)
    """Where labels are a sample: say how many it takes to find a drop of this size in recall or precision."""
    find_within: Duration | None = None
    """The time in which that drop should be found. The default is the longest window."""
    max_series: int = Field(default=25_000, ge=2000)
    """The most series that the monitor gives Prometheus.

    Past that, it keeps the models, classes and segment values that are breached, the largest and the worst.
    """


def check_classes(cost: Cost, objectives: Objectives, task: str, classes: list[str] | None) -> None:
    """Refuse settings that speak of classes which the monitor cannot have."""
    if cost.matrix and task != "multiclass":
        raise ValueError("cost.matrix needs task: multiclass")
    if objectives.need_classes and task == "binary":
        raise ValueError("objectives for classes and their averages need task: multiclass or multilabel")
    in_matrix = {name for truth, row in cost.matrix.items() for name in (truth, *row)}
    for key, names in (("cost.matrix", in_matrix), ("objectives.classes", set(objectives.classes))):
        if classes and (strangers := names - set(classes)):
            raise ValueError(f"{key} names {min(strangers)!r}, which is not among the classes")
