"""What one value means, whatever format it came from."""

import math
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from unicodedata import normalize
from uuid import UUID

from msgspec import UNSET
from xxhash import xxh3_64_hexdigest

MISSING = UNSET  # no such field, as against None, an explicit null
FAILED = object()  # an expression raised an error
LONGEST_NAME = 200

TRUTH_SPELLINGS = {
    **dict.fromkeys(["1", "true", "t", "yes", "y", "on"], True),
    **dict.fromkeys(["0", "false", "f", "no", "n", "off"], False),
}
_WHOLE_WITH_FRACTION = re.compile(r"(-?[0-9]+)\.0+")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def is_absent(value: object) -> bool:
    return value is None or value is MISSING


def text_of(value: object) -> str | None:
    """One spelling for 7, 7.0 and "7". None for what is no scalar."""
    match value:
        case str():
            return value
        case bool():
            return "true" if value else "false"
        case int() | UUID():
            return str(value)
        case float() | Decimal() if math.isfinite(value):
            return str(int(value)) if value == int(value) else str(value)
        case bytes():
            return value.decode(errors="surrogateescape")
        case date():
            return value.isoformat()
    return None


def id_of(value: object) -> bytes:
    """Empty for what cannot be an id. A float past 2^53 has lost digits, and may be another item's id."""
    if isinstance(value, bool) or (isinstance(value, float) and abs(value) >= 2**53):
        return b""
    return without_fraction(text_of(value) or "").encode(errors="surrogatepass")


def name_of(value: object) -> str | None:
    """Text that is safe as a label's value. Empty for nothing; None for what is no scalar."""
    text = "" if is_absent(value) else text_of(value)
    if text is None:
        return None
    text = normalize("NFC", text.strip())
    if not text.isprintable():
        text = _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)
    if len(text) > LONGEST_NAME:
        return f"{text[: LONGEST_NAME - 17]}…{xxh3_64_hexdigest(text.encode())}"
    return text


def without_fraction(text: str) -> str:
    """A data frame with a gap in a column of integers writes 7 as 7.0."""
    whole = _WHOLE_WITH_FRACTION.fullmatch(text)
    return whole[1] if whole else text


def truth_of(value: object) -> bool | None:
    return TRUTH_SPELLINGS.get(without_fraction((text_of(value) or "").strip().lower()))


def number_of(value: object) -> float:
    """NaN where there is none, and infinity where it is unreadable or not finite."""
    if value is None or value is MISSING or value == "":
        return math.nan
    if type(value) is bool or not isinstance(value, (float, int, str, bytes, Decimal)):
        return math.inf
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return math.inf
    return number if math.isfinite(number) else math.inf


def calendar_time_of(value: object) -> float:
    """Milliseconds for ISO 8601 text or a date, in UTC unless it says otherwise. Else infinity."""
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value.strip().upper().removesuffix(" UTC"))
        elif isinstance(value, date):
            moment = datetime.fromisoformat(value.isoformat())
        else:
            return math.inf
    except ValueError:
        return math.inf
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND
