"""Paths, expressions and conditions, read over a whole batch."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from recallwatch.config.expressions import Steps, plain_path
from recallwatch.config.streams import Scalar
from recallwatch.decode.columns import Column
from recallwatch.decode.frames import Frame
from recallwatch.decode.scalars import FAILED, MISSING, is_absent, name_of, truth_of, without_fraction
from recallwatch.model.arrays import Bools


class Expression:
    def __init__(self, text: str, *, is_condition: bool = False) -> None:
        self._formula = None
        if (path := plain_path(text)) is not None:
            self.inputs: list[Steps] = [path]
            self.fields_passed: Steps | None = path
            return
        from recallwatch.decode.expressions.formulas import Formula

        formula = Formula(text, is_condition=is_condition)
        self.inputs, self.fields_passed = formula.inputs, formula.fields_passed
        self._formula = None if formula.is_path else formula

    def read(self, frame: Frame) -> Column:
        return self._formula.apply(frame) if self._formula else frame.column(self.inputs[0])


class Condition:
    """An expression, or the values that some paths must have."""

    def __init__(self, given: str | Mapping[str, Scalar | list[Scalar]]) -> None:
        if isinstance(given, str):
            self._tests = [(Expression(given, is_condition=True), partial(_holds, None))]
        else:
            self._tests = [
                (Expression(path), partial(_holds, wanted if isinstance(wanted, list) else [wanted]))
                for path, wanted in given.items()
            ]
        self.inputs = [path for expression, _ in self._tests for path in expression.inputs]

    def read(self, frame: Frame) -> tuple[Bools, Bools]:
        """Where it holds, and where it could not be worked out."""
        outcome = np.full(len(frame), _YES, np.int8)
        for expression, test in self._tests:
            np.minimum(outcome, expression.read(frame).mapped(test, np.int8), out=outcome)
        return outcome == _YES, outcome == _UNDECIDED


_NO, _UNDECIDED, _YES = range(3)


def _holds(wanted: list[Scalar] | None, value: object) -> int:
    if value is FAILED:
        return _UNDECIDED
    if wanted is not None:
        return _YES if any(_matches(value, one) for one in wanted) else _NO
    truth = truth_of(value)  # so that the text "false" is false
    return _YES if (value is not MISSING and bool(value) if truth is None else truth) else _NO


def _matches(value: object, wanted: Scalar) -> bool:
    if wanted is None:
        return is_absent(value)
    if isinstance(wanted, bool):
        return truth_of(value) is wanted
    found = name_of(value)
    return found is not None and name_of(wanted) in (found, without_fraction(found))
