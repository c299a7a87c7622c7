"""Every time and duration is a whole number of milliseconds. Times count from 1970 in UTC."""

import re
import time
from datetime import UTC, datetime

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
FOREVER = 1 << 62  # later and longer than any other, with room to add to it

PERIOD = "period"  # the segment field whose values are stretches of time

_UNITS = {"y": 365 * DAY, "w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}
DURATION_PART = r"(\d+(?:\.\d+)?) ?(ms|[ywdhms]) ?"
_LONGEST = 20 * _UNITS["y"]


def wall_time() -> int:
    return time.time_ns() // 1_000_000


def parse_duration(text: object) -> int:
    """Milliseconds in a duration spelt as Prometheus spells it, such as `90d` or `1h30m`."""
    if not isinstance(text, str) or not re.fullmatch(f"(?:{DURATION_PART})+", text):
        raise ValueError(f"{text!r} is not a duration; give a number and a unit, such as 30s, 15m, 6h or 90d")
    length = round(sum(float(number) * _UNITS[unit] for number, unit in re.findall(DURATION_PART, text)))
    if not 0 < length <= _LONGEST:
        raise ValueError(f"{text!r} must be longer than nothing and at most 20y")
    return length


def spell_duration(length: float) -> str:
    """A duration for people to read, to three significant digits."""
    unit = next((unit for unit in "dhms" if length >= _UNITS[unit]), "ms")
    return f"{float(f'{length / _UNITS[unit]:.3g}'):g}{unit}"


def spell_exactly(length: int) -> str:
    """A duration as `parse_duration` reads it, in the largest unit that divides it."""
    unit = next((unit for unit in "dhms" if length % _UNITS[unit] == 0), "ms")
    return f"{length // _UNITS[unit]}{unit}"


def spell_time(moment: float, form: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    return datetime.fromtimestamp(moment / SECOND, UTC).strftime(form)
