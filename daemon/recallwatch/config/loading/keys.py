"""Which keys are valid where, and faults in words that a user can act on."""

import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

Place = tuple[str | int, ...]
Kinds = list[Any]  # the types that a value may have

_MOST_FAULTS = 10
_IN_PLAIN_WORDS = {
    "missing": "this is required",
    "model_type": "this must hold keys and values",
    "dict_type": "this must hold keys and values",
    "list_type": "this must be a list, such as [one, two]",
    "string_type": "this must be text",
}


def _alternatives(kind: Any) -> Iterator[Any]:
    if get_origin(kind) in (Union, UnionType):
        for member in get_args(kind):
            yield from _alternatives(member)
    elif get_origin(kind) is Annotated:
        yield from _alternatives(get_args(kind)[0])
    else:
        yield kind


def keys_of(kinds: Kinds) -> dict[str, Any]:
    models = [
        kind
        for kind in kinds
        if not get_origin(kind) and isinstance(kind, type) and issubclass(kind, BaseModel)
    ]
    return {name: field.annotation for model in models for name, field in model.model_fields.items()}


def items_of(kinds: Kinds, container: object) -> Kinds:
    return [get_args(kind)[-1] for kind in kinds if get_origin(kind) is container]


def inside(kinds: Kinds, step: str | int) -> Kinds:
    """Empty where there is no such key."""
    found = items_of(kinds, list if isinstance(step, int) else dict)
    if step in (keys := keys_of(kinds)):
        found.append(keys[str(step)])
    return [member for kind in found for member in _alternatives(kind)]


def spelt(place: Place) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).removeprefix(".")


def nearest(key: str, valid: list[str]) -> str:
    if close := get_close_matches(re.sub(r"[- ]", "_", key.lower()), valid, 1):
        return f"did you mean {close[0]}?"
    return f"the keys here are {', '.join(valid)}"


def describe(error: ValidationError, model: type[BaseModel], locate: Callable[[Place], str]) -> str:
    """One line for each fault. None of them quotes a value that could be a secret."""
    faults: dict[Place, tuple[bool, str]] = {}
    for fault in error.errors(include_input=False, include_url=False):
        kinds: Kinds = [model]
        place: Place = ()
        for step in fault["loc"]:
            # pydantic also names the member of a union that it tried.
            is_member = len(set(kinds) - {type(None)}) > 1 and re.search(
                r"\[|^(float|int|str|bool)$", str(step)
            )
            if not is_member and (further := inside(kinds, step)):
                kinds, place = further, (*place, step)
        text = _IN_PLAIN_WORDS.get(fault["type"], fault["msg"].removeprefix("Value error, "))
        if fault["type"] == "extra_forbidden":
            # With no space after the colon, YAML takes the value for a part of the key.
            key = re.sub(r"(?s)([:= ]).+", r"\1…", str(fault["loc"][-1]))
            place, text = (*place, key), f"there is no such key; {nearest(key, list(keys_of(kinds)))}"
        elif fault["loc"][-1:] == ("[key]",):
            text = "a name has up to 100 letters, digits, spaces, dots, dashes and underscores"
        faults.setdefault(place, (fault["type"] == "missing", text))
    innermost = [p for p in faults if not any(p == other[: len(p)] and p != other for other in faults)]
    innermost.sort(key=lambda place: faults[place][0])  # a key is often missing because it is misspelt
    lines = [": ".join(filter(None, (locate(p), spelt(p), faults[p][1]))) for p in innermost[:_MOST_FAULTS]]
    return "\n".join(lines)
