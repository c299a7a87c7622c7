"""The figures of one set of predictions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

ALL, SETTLED = "all", "settled"


class Outcomes(NamedTuple):
    """Observed counts. They add up to the predictions."""

    tp: int
    fp: int
    fn: int
    tn: int
    pending: int
    unknown: int


class Estimate(NamedTuple):
    """A best estimate with its 95% interval. Bounds may stand where the value is withheld."""

    value: float | None = None
    lower: float | None = None
    upper: float | None = None
    withheld: str | None = None  # why there is no value: a key of `reasons.REASONS`


@dataclass(frozen=True)
class Result:
    window: str
    model: str | None  # None for the monitor's own figures, which pool its deciding models
    counts: Outcomes
    # precision, recall, f1, accuracy, cost, cost_per_prediction, balanced_accuracy, mcc, fbeta, specificity,
    # false_positive_rate, prevalence, recall_by_amount, and accuracy_ and cost_ before flagging_nothing and
    # flagging_everything; with several classes, macro_, micro_ and weighted_ before precision, recall and f1.
    figures: Mapping[str, Estimate]
    observed: dict[str, float]  # precision, recall, f1 and cost by the plain formulas, where defined
    segment: tuple[str, str] | None = None  # field and value
    shadow: bool = False
    classes: Mapping[str, "Result"] = field(default_factory=dict)  # each against the rest
