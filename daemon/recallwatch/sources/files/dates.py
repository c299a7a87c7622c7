"""Dates as spreadsheets and people write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recallwatch.model.arrays import Ints
from recallwatch.model.arrow import Array
from recallwatch.model.time import DAY, HOUR, MINUTE, SECOND

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = ORDERS = "day-first", "month-first", "year-first"
SPREADSHEET, EPOCH = "spreadsheet", "epoch"

_STANDARD = r"^(\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:?\d\d)?)?)?|\d+(\.\d+)?(e\+?\d+)?)$"
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:([0-2]\d)([0-5]\d)([0-5]\d))?$"
_DAY_NUMBER = r"^[34]\d{4}([.,]\d+)?$"  # 1982 to 2036 in a spreadsheet, and one morning of 1970 otherwise
_SPREADSHEET_1970 = 25_569
_CLOCK = r"(?P<h>[01]?\d|2[0-3]):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:[.,]\d+)?))?"
_ALL_NUMBERS = re.compile(r"(?<![\d:])(\d{1,4})([-./]) ?(\d\d?)\2 ?(\d{1,4})(?!\d)")


def _all_match(cells: Array, pattern: str) -> bool:
    """The first cell mostly settles it."""
    parts = (cells.drop_null()[:1], cells)
    return all(pc.all(pc.match_substring_regex(part, pattern)).as_py() for part in parts)


def is_of_programs(text: str) -> bool:
    """ISO 8601 or an epoch number, but not 20250125093000."""
    return bool(re.match(_STANDARD, text)) and not (len(text) == 14 and re.match(_COMPACT, text))


def are_day_numbers(cells: Array) -> bool:
    return _all_match(cells, _DAY_NUMBER)


def from_day_numbers(cells: Array) -> Array:
    days = pc.replace_substring(cells, ",", ".")
    is_number = pc.match_substring_regex(days, r"^\d{5}(\.\d+)?$")
    days = pc.if_else(is_number, days, None).cast(pa.float64())
    seconds = pc.round(pc.multiply(pc.subtract(days, _SPREADSHEET_1970), DAY // SECOND))
    return pc.if_else(is_number, seconds.cast(pa.int64()).cast(pa.string()), cells)


def standard_times(cells: Array) -> Array | None:
    """None unless every cell is ISO 8601 or an epoch number."""
    # A cast that fails is slow, so the first cell is tried alone.
    for zone in "UTC", None:
        with suppress(pa.ArrowInvalid):
            cells.drop_null()[:1].cast(kind := pa.timestamp("us", zone))
            return cells.cast(kind)
    if _all_match(cells, _COMPACT):
        return pc.utf8_rtrim(pc.replace_substring_regex(cells, _COMPACT, r"\1-\2-\3T\4:\5:\6"), "T:")
    return cells if _all_match(cells, _STANDARD) else None


class Dates:
    """The clock is read in columns. What is left of a cell takes few values, and each is parsed once."""

    def __init__(self, cells: Array) -> None:
        self._cells = cells
        self._text = text = pc.if_else(pc.match_substring_regex(cells, _STANDARD), "", cells).fill_null("")
        at_one = pc.replace_substring_regex(
            text, rf"(^|[^\d:]){_CLOCK}($|[^\d:])", r"\101:00\5", max_replacements=1
        )
        days = at_one.dictionary_encode()
        self._codes = days.indices
        self._readings = [_readings(day) for day in days.dictionary.to_pylist()]
        self.ambiguous = pa.array([len(set(one.values())) > 1 for one in self._readings]).take(self._codes)

    def shown(self) -> set[str]:
        """The orders that some cell can only be read in."""
        return {order for readings in self._readings if len(readings) == 1 for order in readings}

    def read(self, order: str) -> Array:
        """As ISO 8601. A cell that is no date stays as it is, to be rejected."""
        chosen = [
            next(iter(readings.values())) if len(set(readings.values())) == 1 else readings.get(order)
            for readings in self._readings
        ]
        times = pc.add(pa.array(chosen, pa.int64()).take(self._codes), _since_one(self._text))
        return pc.coalesce(times.cast(pa.timestamp("ms")).cast(pa.string()), self._cells)


def _since_one(text: Array) -> Ints:
    """How far each cell's clock is past one o'clock, which stands for it when the rest is parsed."""
    clock = pc.extract_regex(text, rf"(?:^|[^\d:]){_CLOCK}(?:$|[^\d:])")
    hours, minutes, seconds = (
        pc.binary_join_element_wise("0", pc.replace_substring(part.fill_null(""), ",", "."), "")
        .cast(pa.float64())
        .to_numpy()
        for part in clock.flatten()
    )
    hours = np.where(pc.match_substring_regex(text, r"(?i)[\d\pZ][ap]\.?m\b"), hours % 12, hours)
    since_one = np.rint((hours - 1) * HOUR + minutes * MINUTE + seconds * SECOND).astype(np.int64)
    return np.where(clock.is_valid(), since_one, 0)


@lru_cache(maxsize=1 << 14)
def _readings(text: str) -> dict[str, int]:
    """The time that the text gives in each order in which it is a date."""
    spellings = dict.fromkeys(ORDERS, text)
    if found := _ALL_NUMBERS.search(text):
        first, separator, second, third = found.groups()
        dates = {DAY_FIRST: (third, second, first), MONTH_FIRST: (third, first, second)}
        if len(first) == 4:
            dates = dict.fromkeys(ORDERS, (first, second, third))
        elif separator == ".":  # nobody who writes dots puts the month first
            dates = dict.fromkeys(ORDERS, dates[DAY_FIRST])
        elif separator == "-" and len(third) == 2:
            dates[YEAR_FIRST] = first, second, third
        spellings = {}
        for order, (year, month, day) in dates.items():
            with suppress(ValueError):
                date = datetime.strptime(f"{year} {month} {day}", f"%{'y' if len(year) == 2 else 'Y'} %m %d")
                spellings[order] = text.replace(found[0], date.date().isoformat())
    elif not re.search(r"[^\W\d]{3}|\d{8}T", text):
        return {}
    return {order: time for order, spelling in spellings.items() if (time := _parsed(spelling)) is not None}


@lru_cache(maxsize=len(ORDERS))
def _parsed(text: str) -> int | None:
    from dateutil.parser import parse

    text = re.sub(r"(GMT|UTC)(?=[-+])", "", text)  # dateutil would turn the sign round, as POSIX does
    try:
        # What the text leaves out comes from the default, so two defaults show whether it is a whole date.
        one, other = (
            parse(text, default=default, dayfirst=not re.search(r"\d{4}-\d|\d{8}", text), tzinfos=_offset)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
        )
        return round(one.replace(tzinfo=one.tzinfo or UTC).timestamp() * SECOND) if one == other else None
    except (ValueError, ArithmeticError):
        return None


def _offset(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError("a name such as CST stands for several zones")
    return offset
