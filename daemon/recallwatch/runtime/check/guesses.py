"""A guess at the mapping of an unfamiliar topic, from its fields' names and values."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from recallwatch.decode.mapping import convert
from recallwatch.decode.scalars import truth_of
from recallwatch.model.events import FUTURE_TOLERANCE
from recallwatch.runtime.check.survey import EVERY_ITEM, FoundField, id_shapes

_YEAR_2001 = 1e12
_VERDICT_WORDS = "verdict|decision|outcome|disposition|class|fraud|result|flag|block|(?<!trans)action"
_VERDICT_VALUES = re.compile(
    r"(?i)fraud|legit|genuine|spam|safe|toxic|abus|block|allow|approv|declin|confirm|clear|positive|\b(ok|bad)\b"
)
# The first pattern that a name matches counts the most.
_NAMES = {
    "id": ["(^|[^a-z])(id|ref)$|Id$|ID$", "(?i)id$|ref|key|number"],
    "time": ["(?i)time|(^|_)(ts|at)$", "At$|(?i:date|created|when)"],
    "model": ["(?i)model.*(version|name|id)|model$", "(?i)model|version|variant"],
    "prediction": ["(?i)predict|pred$", f"(?i){_VERDICT_WORDS}", "(?i)label"],
    "label": ["(?i)label|truth|actual|target", f"(?i){_VERDICT_WORDS}", "(?i)(^|\\.)is|confirm"],
    "score": ["(?i)score|proba?|risk", "(?i)confidence|likelihood|(^|[._])p($|_)"],
    "amount": ["(?i)amount", "(?i)price|total|cents"],
}


def guess_ids(
    predictions: list[FoundField], labels: list[FoundField]
) -> tuple[FoundField | None, FoundField | None]:
    """The two fields that share the most values or, since labels come late, that look most alike."""
    sides = [
        sorted((found for found in side if _could_be_id(found)), key=lambda found: -_name_fit("id", found))[
            :30
        ]
        for side in (predictions, labels)
    ]
    shapes = {id(found): id_shapes(found.ids) for side in sides for found in side}

    def fit(pair: tuple[FoundField, FoundField]) -> tuple[float, ...]:
        one, other = pair
        alike = shapes[id(one)] & shapes[id(other)]
        named = _name_fit("id", one) + _name_fit("id", other)
        shared = len(one.ids & other.ids) if named or alike != {"digits"} else 0
        unique = len(one.ids) / len(one.values)
        return shared * unique, bool(alike), round(unique, 1), named, not one.path.startswith("$")

    if not all(sides):
        return next(iter(sides[0]), None), next(iter(sides[1]), None)
    return max(((one, other) for one in sides[0] for other in sides[1]), key=fit)


def guess_field(name: str, fields: list[FoundField], now: int, *, binary: bool) -> FoundField | None:
    """Its values must fit; names choose among those that do, and are needed where values say little."""
    tests: dict[str, Callable[[FoundField], float]] = {
        "time": lambda found: _are_times(found, now),
        "score": _score_fit,
        "amount": lambda found: _are_numbers(found) / 2,
        "model": lambda found: (0 < len(found.texts) <= 50) / 2,
    }
    values_fit = tests.get(name, lambda found: _verdict_fit(name, found, binary=binary))
    fits = [(fit + _name_fit(name, found), found) for found in fields if (fit := values_fit(found))]
    fit, best = max(fits, key=lambda pair: (pair[0], len(pair[1].events)), default=(0, None))
    return best if fit >= 1 else None


def as_mapping(guessed: dict[str, str], working: dict[str, str]) -> dict[str, Any]:
    """Settings for the guessed paths. If the verdict or the id lies in a list, its items are the events."""
    deciding = [guessed.get(name, "") for name in ("label", "prediction", "score", "id")]
    inside = next((path for path in deciding if EVERY_ITEM in path and not path.startswith("$")), None)
    if inside is None:
        return {"fields": {name: path.replace(EVERY_ITEM, "[0]") for name, path in guessed.items()}}
    items = inside[: inside.rindex(EVERY_ITEM)] + EVERY_ITEM

    def relative(path: str) -> str:
        if path.startswith(items + "."):
            path = path.removeprefix(items + ".")
        elif not path.startswith("$"):
            path = "$message." + path
        return path.replace(EVERY_ITEM, "[0]")

    return {"each": items, "fields": {name: relative(path) for name, path in (working | guessed).items()}}


def _name_fit(name: str, found: FoundField) -> float:
    """The last step of the path says more than those before it."""
    last = found.path.rsplit(".", 1)[-1].strip('"')
    fits = [
        weight / (1 + rank / 2)
        for rank, pattern in enumerate(_NAMES[name])
        for text, weight in ((last, 2), (found.path, 1))
        if re.search(pattern, text)
    ]
    return max(fits, default=0)


def _could_be_id(found: FoundField) -> bool:
    varied = len(found.ids) > len(found.values) / 10 and (len(found.ids) > 2 or _name_fit("id", found) > 0)
    timelike = _are_times(found, 4 * 10**12) and not _name_fit("id", found)
    return varied and not _has_fractions(found) and not timelike and found.path != "$index"


def _has_fractions(found: FoundField) -> bool:
    return any(isinstance(value, float) and not value.is_integer() for value in found.values)


def _present(found: FoundField) -> list[object]:
    return [value for value in found.values if value is not None]


def _are_times(found: FoundField, now: int) -> bool:
    times = convert.times(_present(found))
    return len(times) > 0 and bool(np.mean((times > _YEAR_2001) & (times < now + FUTURE_TOLERANCE)) > 0.9)


def _are_numbers(found: FoundField) -> bool:
    numbers = convert.numbers(_present(found))
    return len(numbers) > 0 and bool(np.mean(np.isfinite(numbers)) > 0.9)


def _score_fit(found: FoundField) -> float:
    if not _are_numbers(found):
        return 0
    numbers = convert.numbers(_present(found))
    return 1 if np.mean((numbers > 0) & (numbers < 1)) > 0.5 else 0.25


def _verdict_fit(name: str, found: FoundField, *, binary: bool) -> float:
    """Having few values is not enough: a wrong guess at the verdict would give plausible, wrong numbers."""
    if not binary and any(isinstance(value, list) for value in found.values):
        return 1
    if _has_fractions(found) or not 0 < len(found.texts) <= (6 if binary else 1000):
        return 0
    telling = any(map(_VERDICT_VALUES.search, found.texts))
    if not telling and not _name_fit(name, found):
        return 0
    yes_or_no = binary and all(truth_of(text) is not None for text in found.texts)
    return 0.25 + 0.5 * (len(found.texts) > 1) + 0.5 * (telling or yes_or_no)
