"""The options of `report`, as the command line and Python both give them."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from recallwatch.config.base import Section
from recallwatch.config.loading.keys import describe
from recallwatch.decode.scalars import text_of
from recallwatch.errors import UsageError
from recallwatch.model.time import spell_exactly
from recallwatch.sources.files.reading import Spelling


def _text(given: object) -> object:
    if isinstance(given, timedelta):
        return spell_exactly(round(given / timedelta(milliseconds=1)))
    return text_of(given.item() if isinstance(given, np.generic) else given) or given


def _one_or_several(given: object) -> list[object]:
    several = isinstance(given, (list, tuple, set, range, np.ndarray))
    return list(map(_text, given if several else [given]))  # type: ignore[call-overload]


def _comma_separated(given: object) -> list[object]:
    if not isinstance(given, (str, tuple)) and len(listed := _one_or_several(given)):
        return listed
    return [name.strip() for names in _one_or_several(given) for name in str(names).split(",")]


def _pairs(given: object) -> dict[str, str]:
    """`OLD=NEW`, or a mapping. The old value may itself hold an equals sign, as `<=50K` does."""
    if isinstance(given, dict):
        return {str(_text(old)): "" if new is None else str(_text(new)) for old, new in given.items()}
    parts = [str(pair).rpartition("=") for pair in _one_or_several(given)]
    if lone := [new for _, equals, new in parts if not equals]:
        raise ValueError(f"{lone[0]!r} is not NAME=VALUE")
    return {old.strip(): new.strip() for old, _, new in parts}


def _conditions(given: object) -> dict[str, str]:
    """`FIELD=VALUE`, or a mapping. Here it is the value that may hold an equals sign."""
    if isinstance(given, dict):
        return _pairs(given)
    parts = [str(pair).partition("=") for pair in _one_or_several(given)]
    if lone := [field for field, equals, _ in parts if not equals]:
        raise ValueError(f"{lone[0]!r} is not FIELD=VALUE")
    conditions = {field.strip(): value.strip() for field, _, value in parts}
    if len(conditions) < len(parts):
        raise ValueError("a field is given twice; list the items for one of its values at a time")
    return conditions


def _nested(given: object) -> object:
    """`fp=5,fn.amount=1` as the configuration would have it."""
    if isinstance(given, dict):
        return given
    settings: dict[str, Any] = {}
    for path, value in _pairs(_comma_separated(given)).items():
        *outer, key = path.split(".")
        place = settings
        for step in outer:
            if not isinstance(place := place.setdefault(step, {}), dict):
                raise ValueError(f"{step} is given twice")
        place[key] = value
    return settings


def _silence(given: object) -> object:
    if given in ("negative", "unknown"):
        return given
    if isinstance(given, str) and "=" not in given:
        raise ValueError("give negative or unknown, or both sides, as flagged=unknown,passed=negative")
    return _nested(given)


def _text_encoding(name: str) -> str:
    try:
        "text".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is not a known encoding; try cp1252, latin-1 or utf-16") from None
    return name


Text = Annotated[str, BeforeValidator(_text)]
Texts = Annotated[list[str], BeforeValidator(_one_or_several), Field(default_factory=list)]
Listed = Annotated[list[str], BeforeValidator(_comma_separated), Field(default_factory=list)]
Pairs = Annotated[dict[str, str], BeforeValidator(_pairs), Field(default_factory=dict)]
Nested = Annotated[dict[str, Any], BeforeValidator(_nested), Field(default_factory=dict)]


class FileOptions(Section):
    """What every command that reads files takes."""

    monitor: str | None = None
    encoding: Annotated[str, AfterValidator(_text_encoding)] | None = None
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["day-first", "month-first", "year-first", "spreadsheet", "epoch"] | None = None
    sheet: Texts

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        """The command line has None, the empty tuple or a flag's False for an option that was not given."""
        flags = {name for name, field in cls.model_fields.items() if field.default is False}
        given = {key: one for key, one in given.items() if not (one is False and key in flags)}
        try:
            return cls.model_validate({key: one for key, one in given.items() if not _is_unset(one)})
        except ValidationError as error:
            raise UsageError(describe(error, cls, lambda _: "the options")) from None

    @property
    def spelling(self) -> Spelling:
        return Spelling(self.encoding, self.decimal, self.dates, self.sheet)


def _is_unset(value: object) -> bool:
    return value is None or (isinstance(value, tuple) and not value)


class ReportOptions(FileOptions):
    """Those that stand for a setting are checked as that setting is."""

    config: Path | None = None
    format: Literal["table", "json", "html", "openmetrics"] = "table"
    at: Text | None = None
    check: bool = False
    strict: bool = False
    period: Literal["hour", "day", "week", "month", "quarter", "year"] | None = None
    step: Text | None = None
    backtest: bool = False
    not_worse_than: Text | None = None
    items: Literal["tp", "fp", "fn", "tn", "pending", "unknown"] | None = None
    where: Annotated[dict[str, str], BeforeValidator(_conditions), Field(default_factory=dict)]

    id: Texts
    label_id: Texts
    time: str | None = None
    label_time: str | None = None
    model: str | None = None
    prediction: str | None = None
    score: str | None = None
    amount: str | None = None
    label: str | None = None

    positive: Texts
    negative: Texts
    prediction_positive: Texts
    prediction_negative: Texts
    label_positive: Texts
    label_negative: Texts
    value: Pairs
    prediction_value: Pairs
    label_value: Pairs
    ignore: Texts
    separator: str | None = None
    lists: str | None = None
    score_direction: str | None = None

    task: str | None = None
    classes: Listed
    class_case: str | None = None
    negative_class: Text | None = None
    threshold: Any = None
    horizon: Text | None = None
    unlabelled: Annotated[Any, BeforeValidator(_silence)] = None
    window: Listed
    segment: Listed
    shadow: Texts
    combine: str | None = None
    unmatched: str | None = None
    label_kind: Texts
    no_audit: bool = False
    error_rates: Nested
    find_drop: float | None = None
    find_within: Text | None = None
    cost: Nested
    currency: str | None = None
    objective: Nested

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        if self.step and self.format != "openmetrics":
            raise ValueError("--step goes with --format openmetrics")
        if self.where and not self.items:
            raise ValueError("--where goes with --items; to split the figures, give --segment")
        return self

    @property
    def checks_objectives(self) -> bool:
        """Beside --not-worse-than, --strict may be meant for that alone."""
        return self.check or (self.strict and (not self.not_worse_than or bool(self.objective)))

    @property
    def chosen_items(self) -> dict[str, str]:
        """One --window chooses as well."""
        return ({"window": self.window[0]} if len(self.window) == 1 else {}) | self.where

    @property
    def given(self) -> dict[str, list[str]]:
        """Each option as the command line spells it, with its values."""
        values = {name: getattr(self, name) for name in self.model_fields_set}
        return {
            f"--{name.replace('_', '-')}": [f"{key}={one}" for key, one in value.items()]
            if isinstance(value, dict)
            else list(map(str, value if isinstance(value, list) else [value]))
            for name, value in values.items()
        }
