"""What errors cost, and how good the model has to be."""

from typing import Annotated

from pydantic import BeforeValidator, Field, model_validator

from recallwatch.settings.base import Section

Ratio = Annotated[float, Field(ge=0, le=1)]


class UnitCost(Section):
    fixed: float = 0
    amount: float = 0
    """The share of the event's amount."""


CellCost = Annotated[
    UnitCost,
    BeforeValidator(
        lambda cost: cost if isinstance(cost, dict | UnitCost) else {"fixed": cost},
        json_schema_input_type=float | UnitCost,
    ),
]


class Cost(Section):
    currency: str = ""
    tp: CellCost = UnitCost()
    fp: CellCost = UnitCost()
    fn: CellCost = UnitCost()
    tn: CellCost = UnitCost()

    @model_validator(mode="before")
    @classmethod
    def _errors_cost_one_by_default(cls, given: object) -> object:
        if isinstance(given, dict) and not given.keys() & {"tp", "fp", "fn", "tn"}:
            return {**given, "fp": 1, "fn": 1}
        return given


class Objectives(Section):
    recall: Ratio | None = None
    precision: Ratio | None = None
    f1: Ratio | None = None
    cost_per_prediction: float | None = None


class Analysis(Section):
    beta: float | None = Field(default=None, gt=0)
    """For Fβ. By default it follows from the costs."""
