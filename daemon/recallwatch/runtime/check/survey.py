"""The fields that a topic's messages really have."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from recallwatch.decode.frames import EVENT, Frame
from recallwatch.decode.scalars import MISSING, id_of, text_of

EVERY_ITEM = "[]"

_DEEPEST = 12
_MOST_FIELDS = 2000
_MOST_ITEMS = 20
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_PREFIX = re.compile(r"[A-Za-z]+([-_:./]|(?=[0-9]+$))")


@dataclass
class FoundField:
    """One field. Its path is valid in a configuration, with `[]` for every item of a list of objects."""

    path: str
    values: list[object] = field(default_factory=list)
    events: set[int] = field(default_factory=set)

    @cached_property
    def texts(self) -> list[str]:
        """Its different scalar values, in the order of the messages."""
        return list(dict.fromkeys(text for value in self.values if (text := text_of(value))))

    @cached_property
    def ids(self) -> set[bytes]:
        return set(map(id_of, self.values)) - {b""}


def survey(frame: Frame) -> list[FoundField]:
    fields: dict[str, FoundField] = {}
    for root, column in sorted(frame.roots.items(), key=lambda named: named[0] != EVENT):
        for row, document in enumerate(column.objects()):
            for path, value in _leaves(document, str(root), _DEEPEST):
                if path in fields or len(fields) < _MOST_FIELDS:
                    found = fields.setdefault(path, FoundField(path))
                    found.values.append(value)
                    found.events.add(row)
    return list(fields.values())


def _leaves(value: object, path: str, depth: int) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict) and depth:
        for key, inner in value.items():
            name = key if _IDENTIFIER.fullmatch(key) else json.dumps(key)
            yield from _leaves(inner, name if path == EVENT else f"{path}.{name}", depth - 1)
    elif isinstance(value, list) and depth and any(isinstance(item, dict) for item in value):
        for item in value[:_MOST_ITEMS]:
            yield from _leaves(item, path + EVERY_ITEM, depth - 1)
    elif value is not MISSING:
        yield path, value


def id_shapes(ids: set[bytes]) -> set[str]:
    """What ids look like. Two sets of ids that share no shape are unlikely ever to match."""
    return {_shape(id.decode(errors="replace")) for id in ids}


def _shape(id: str) -> str:
    if _UUID.fullmatch(id):
        return f"UUID of {len(id)}, {'upper' if id.isupper() else 'lower'} case"
    if id.isdigit():
        return "padded digits" if id.startswith("0") and id != "0" else "digits"
    prefix = _PREFIX.match(id)
    return prefix[0] if prefix else "other text"
