"""What every section of the configuration shares, and how times and durations are spelt."""

import re
from datetime import UTC, datetime
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, WithJsonSchema

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_UNITS = {"y": 365 * DAY, "w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}
_PART = r"(\d+(?:\.\d+)?) ?(ms|[ywdhms]) ?"
_LONGEST = 20 * _UNITS["y"]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


def parse_duration(text: object) -> int:
    """Milliseconds in a duration spelt as Prometheus spells it, such as `90d` or `1h30m`."""
    if not isinstance(text, str) or not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError(f"{text!r} is not a duration; give a number and a unit, such as 30s, 15m, 6h or 90d")
    length = round(sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text)))
    if not 0 < length <= _LONGEST:
        raise ValueError(f"{text!r} must be longer than nothing and at most 20y")
    return length


def spell_duration(length: float) -> str:
    """A duration for people to read, to three significant digits."""
    unit = next((unit for unit in "dhms" if length >= _UNITS[unit]), "ms")
    return f"{float(f'{length / _UNITS[unit]:.3g}'):g}{unit}"


def spell_time(time: float, form: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    return datetime.fromtimestamp(time / SECOND, UTC).strftime(form)


def as_switch(given: object) -> object:
    """For a section that `true` turns on with its defaults."""
    return {"true": {}, "false": None}.get(str(given).lower(), given)


Duration = Annotated[
    int, BeforeValidator(parse_duration), WithJsonSchema({"type": "string", "pattern": f"^({_PART})+$"})
]
