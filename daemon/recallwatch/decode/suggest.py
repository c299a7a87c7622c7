"""A guess at the mapping of an unfamiliar topic, from its fields' names and values."""

import re
from collections.abc import Callable

import numpy as np

from recallwatch.batches.events import FUTURE_TOLERANCE
from recallwatch.decode import convert
from recallwatch.decode.scalars import truth_of
from recallwatch.decode.survey import EVERY_ITEM, Found, id_shapes

_YEAR_2001 = 1e12
_VERDICT_WORDS = "verdict|decision|outcome|class|fraud|result|flag|block|action|categor|tags?$"
# The first pattern that a name matches counts the most.
_NAMES = {
    "id": ["(^|[^a-z])(id|ref)$|Id$|ID$", "(?i)id$|ref|key|number"],
    "time": ["(?i)time|(^|_)(ts|at)$", "At$|(?i:date|created|when)"],
    "model": ["(?i)model.*(version|name|id)|model$", "(?i)model|version|variant"],
    "prediction": ["(?i)predict|pred$", f"(?i){_VERDICT_WORDS}", "(?i)label|(^|\\.)is"],
    "label": ["(?i)label|truth|actual|target", f"(?i){_VERDICT_WORDS}", "(?i)status|(^|\\.)is|confirm"],
    "score": ["(?i)score|proba?|risk", "(?i)confidence|likelihood|(^|[._])p($|_)"],
    "amount": ["(?i)amount", "(?i)price|total|cents"],
}


def guess_ids(predictions: list[Found], labels: list[Found]) -> tuple[Found | None, Found | None]:
    """The two fields that share the most values or, since labels come late, that look most alike."""
    sides = [
        sorted((found for found in side if _could_be_id(found)), key=lambda found: -_name_fit("id", found))[
            :30
        ]
        for side in (predictions, labels)
    ]
    shapes = {id(found): id_shapes(found.ids) for side in sides for found in side}

    def fit(pair: tuple[Found, Found]) -> tuple[float, ...]:
        one, other = pair
        alike = shapes[id(one)] & shapes[id(other)]
        named = _name_fit("id", one) + _name_fit("id", other)
        shared = len(one.ids & other.ids) if named or alike != {"digits"} else 0
        unique = len(one.ids) / len(one.values)
        return shared * unique, bool(alike), round(unique, 1), named, not one.path.startswith("$")

    if not all(sides):
        return next(iter(sides[0]), None), next(iter(sides[1]), None)
    return max(((one, other) for one in sides[0] for other in sides[1]), key=fit)


def guess_field(name: str, fields: list[Found], now: int, *, binary: bool) -> Found | None:
    """Its values must fit; names choose among those that do, and are needed where values say little."""
    most_classes = 6 if binary else 1000
    tests: dict[str, Callable[[Found], float]] = {
        "time": lambda found: _are_times(found, now),
        "score": _score_fit,
        "amount": lambda found: _are_numbers(found) / 2,
        "model": lambda found: (0 < len(found.texts) <= 50) / 2,
    }
    values_fit = tests.get(name, lambda found: _verdict_fit(found, most_classes, binary=binary))
    fits = [(fit + _name_fit(name, found), found) for found in fields if (fit := values_fit(found))]
    fit, best = max(fits, key=lambda pair: (pair[0], len(pair[1].events)), default=(0, None))
    return best if fit >= (1.5 if name == "prediction" else 1) else None


def as_mapping(guesses: dict[str, Found]) -> dict[str, object]:
    """The stream's settings for these fields. If the verdict lies in a list, its items are the events."""
    deciding = next((guesses[name].path for name in ("label", "score", "prediction") if name in guesses), "")
    items = deciding[: deciding.rindex(EVERY_ITEM) + 2] if EVERY_ITEM in deciding else ""
    if items.startswith("$"):
        items = ""

    def relative(path: str) -> str:
        if items and path.startswith(items + "."):
            path = path.removeprefix(items + ".")
        elif items and not path.startswith("$"):
            path = "$message." + path
        return path.replace(EVERY_ITEM, "[0]")

    fields = {"fields": {name: relative(found.path) for name, found in guesses.items()}}
    return {"each": items, **fields} if items else {**fields}


def _name_fit(name: str, found: Found) -> float:
    """The last step of the path says more than those before it."""
    last = found.path.rsplit(".", 1)[-1].strip('"')
    fits = [
        weight / (1 + rank / 2)
        for rank, pattern in enumerate(_NAMES[name])
        for text, weight in ((last, 2), (found.path, 1))
        if re.search(pattern, text)
    ]
    return max(fits, default=0)


def _could_be_id(found: Found) -> bool:
    varied = len(found.ids) > len(found.values) / 10 and (len(found.ids) > 2 or _name_fit("id", found) > 0)
    fractional = any(isinstance(value, float) and not value.is_integer() for value in found.values)
    timelike = _are_times(found, 4 * 10**12) and not _name_fit("id", found)
    return varied and not fractional and not timelike and found.path != "$index"


def _present(found: Found) -> list[object]:
    return [value for value in found.values if value is not None]


def _are_times(found: Found, now: int) -> bool:
    times = convert.times(_present(found))
    return len(times) > 0 and bool(np.mean((times > _YEAR_2001) & (times < now + FUTURE_TOLERANCE)) > 0.9)


def _are_numbers(found: Found) -> bool:
    numbers = convert.numbers(_present(found))
    return len(numbers) > 0 and bool(np.mean(np.isfinite(numbers)) > 0.9)


def _score_fit(found: Found) -> float:
    if not _are_numbers(found):
        return 0
    numbers = convert.numbers(_present(found))
    return 1 if np.mean((numbers > 0) & (numbers < 1)) > 0.5 else 0.25


def _verdict_fit(found: Found, most_classes: int, *, binary: bool) -> float:
    if not binary and any(isinstance(value, list) for value in found.values):
        return 1
    if not 0 < len(found.texts) <= most_classes or any(
        isinstance(value, float) and value % 1 for value in found.values
    ):
        return 0
    varies = len(found.texts) > 1
    return 0.25 + 0.75 * varies + 0.25 * (binary and all(truth_of(text) is not None for text in found.texts))
