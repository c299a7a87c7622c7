"""The bytes of messages into objects that hold the wanted fields."""

import json
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import msgspec

from recallwatch.config.expressions import Steps
from recallwatch.decode.columns import attribute_for, map_with_fallback
from recallwatch.decode.fates import UnreadableError
from recallwatch.decode.scalars import MISSING
from recallwatch.model.messages import Headers, PackedValues

LARGEST_MESSAGE = 16 * 2**20

Wanted: TypeAlias = "dict[str, Wanted] | None"  # fields, each with what is wanted of it; None is the whole
Payloads: TypeAlias = Sequence[bytes | None]
Faults: TypeAlias = dict[int, UnreadableError]  # by row
Parsed: TypeAlias = tuple[list[Any], Faults]

TOMBSTONE = UnreadableError("tombstone", "the message has no value")
_TOO_LONG = UnreadableError("too_large", f"the message is over {LARGEST_MESSAGE // 2**20} MiB")
TOO_DEEP = UnreadableError("too_large", "the message is nested too deeply")
_NOT_JSON = UnreadableError("malformed", "the message is not JSON")
_NOT_UTF8 = UnreadableError("malformed", "the message is not UTF-8 text")
_NOT_AN_OBJECT = UnreadableError("malformed", "the message is not a JSON object")
REGISTRY_FRAMED = UnreadableError(
    "malformed", "the message has a schema registry's prefix: set `format` to avro, protobuf or json_schema"
)
GLUE_PREFIXES = (b"\3\0", b"\3\5")  # The version 3 is followed by a byte for the compression.
GLUE_FRAMED = UnreadableError(
    "malformed", "the message seems to have the prefix of AWS Glue's schema registry, which is not supported"
)
_NO_STRUCT_FIELD = re.compile(r'["\\\x00-\x1f\ud800-\udfff]')


class SchemaMissingError(Exception):
    """The registry has not been asked about a message's schema yet."""


class Format(ABC):
    wants_headers = False
    payloads_at_once = 1024  # few enough for their objects to stay in the processor's cache

    def begin_batch(self, *, is_retry: bool) -> None:  # noqa: B027
        """Raises RegistryUnavailable while schemas are being fetched."""

    def fetch_schemas(self, payloads: Payloads, headers: list[Headers] | None) -> None:  # noqa: B027
        """Starts to fetch the schemas that these payloads need, and returns at once."""

    @abstractmethod
    def parse(self, payloads: Payloads, headers: list[Headers] | None) -> Parsed:
        """One object for each payload, and the rows at which it is only a placeholder."""


def wanted_fields(paths: Iterable[Steps]) -> Wanted:
    by_field: dict[str, list[Steps]] = {}
    for path in paths:
        if not path or isinstance(path[0], int) or _NO_STRUCT_FIELD.search(path[0]):
            return None
        by_field.setdefault(path[0], []).append(path[1:])
    return {field: wanted_fields(rests) for field, rests in by_field.items()}


def parse_each(
    payloads: Sequence[Any], parse: Callable[[Any], object], recover: Callable[[Any], object]
) -> Parsed:
    """`recover` gets the payloads on which `parse` fails, and gives an object or an UnreadableError."""
    faults = {}

    def recovered(row: int) -> object:
        if isinstance(found := recover(payloads[row]), UnreadableError):
            faults[row] = found
            return MISSING
        return found

    return map_with_fallback(parse, recovered, payloads), faults


def parse_within_limit(
    format: Format, payloads: Payloads, headers: list[Headers] | None, longest: int = sys.maxsize
) -> Parsed:
    # A sum takes half the time of a maximum, and mostly settles it.
    if longest <= LARGEST_MESSAGE or sum(map(len, filter(None, payloads))) <= LARGEST_MESSAGE:
        return format.parse(payloads, headers)
    too_long = {row: _TOO_LONG for row, data in enumerate(payloads) if data and len(data) > LARGEST_MESSAGE}
    objects, faults = format.parse(
        [None if row in too_long else p for row, p in enumerate(payloads)], headers
    )
    return objects, faults | too_long


class Text(Format):
    def parse(self, payloads: Payloads, headers: list[Headers] | None) -> Parsed:
        return parse_each(
            payloads,
            bytes.decode,
            lambda payload: TOMBSTONE if payload is None else payload.decode(errors="surrogateescape"),
        )


class Json(Format):
    def __init__(self, wanted: Wanted) -> None:
        self._needs_object = wanted is not None
        self._decoder = msgspec.json.Decoder(Any if wanted is None else _struct_type(wanted))

    def parse(self, payloads: Payloads, headers: list[Headers] | None) -> Parsed:
        if isinstance(payloads, PackedValues) and (objects := self._parse_together(payloads)):
            return objects, {}
        return parse_each(payloads, self._decoder.decode, self._parse_leniently)

    def _parse_together(self, payloads: PackedValues) -> list[Any] | None:
        """None unless each payload is one sound object.

        JSON allows `}`, a line break and `{` in a row only between two whole objects. So none can span
        two payloads, and if the count is right, then each payload held exactly one.
        """
        objects: list[Any] = []
        try:
            for lines in payloads.braced_lines():
                objects += self._decoder.decode_lines(lines)
        except (ValueError, RecursionError):
            return None
        return objects if len(objects) == len(payloads) else None

    def _parse_leniently(self, payload: bytes | None) -> object:
        """Producers write NaN and halves of emoji, mostly in fields that do not matter here."""
        if payload is None:
            return TOMBSTONE
        if payload.startswith(b"\0"):
            return REGISTRY_FRAMED
        if payload.startswith(GLUE_PREFIXES):
            return GLUE_FRAMED
        try:
            parsed = json.loads(payload)
        except RecursionError:
            return TOO_DEEP
        except UnicodeError:
            return _NOT_UTF8
        except ValueError:
            return _NOT_JSON
        return _NOT_AN_OBJECT if self._needs_object and not isinstance(parsed, dict) else parsed


def _struct_type(wanted: dict[str, Wanted]) -> Any:
    """The parser skips what a struct does not name, which is most of a large message."""
    fields = [
        (attribute_for(name), Any if inner is None else _struct_type(inner) | None, MISSING)
        for name, inner in wanted.items()
    ]
    return msgspec.defstruct(
        "Wanted", fields, rename={attribute_for(name): name for name in wanted}, gc=False
    )
