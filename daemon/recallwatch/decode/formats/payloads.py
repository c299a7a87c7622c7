"""The bytes of messages into objects that hold the wanted fields."""

import json
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence, Set
from typing import Any, TypeAlias

import msgspec
import numpy as np

from recallwatch.config.expressions import Steps
from recallwatch.decode.columns import all_missing, attribute_for
from recallwatch.decode.fates import UnreadableError
from recallwatch.decode.formats.nested import Batch, Wanted, interleaved, objects_at
from recallwatch.decode.scalars import MISSING
from recallwatch.model.arrays import Bools, Ints
from recallwatch.model.messages import Headers, PackedValues

LARGEST_MESSAGE = 16 * 2**20

Payloads: TypeAlias = Sequence[bytes | None]
Faults: TypeAlias = dict[int, UnreadableError]  # by row
Parsed: TypeAlias = tuple[Batch, Faults]  # the batch leaves out the rows that have a fault

TOMBSTONE = UnreadableError("tombstone", "the message has no value. To skip these, set `tombstones: ignore`")
_TOO_LONG = UnreadableError("too_large", f"the message is over {LARGEST_MESSAGE // 2**20} MiB")
_TOO_DEEP = UnreadableError("too_large", "the message is nested too deeply")
_NOT_JSON = UnreadableError("malformed", "the message is not JSON")
_NOT_UTF8 = UnreadableError("malformed", "the message is not UTF-8 text")
_NOT_AN_OBJECT = UnreadableError("malformed", "the message is not a JSON object")
UNFITTING_BODY = UnreadableError("malformed", "the message does not fit its schema")
REGISTRY_FRAMED = UnreadableError(
    "malformed", "the message has a schema registry's prefix: set `format` to avro, protobuf or json_schema"
)
GLUE_PREFIXES = (b"\3\0", b"\3\5")  # The version 3 is followed by a byte for the compression.
GLUE_FRAMED = UnreadableError(
    "malformed", "the message seems to have the prefix of AWS Glue's schema registry, which is not supported"
)
_STARTS_OF_JSON = b' \t\n\r{["-0123456789tfnNI\xef\xfe\xff'  # the last three begin byte order marks
# Whatever only the lenient parser can read holds one of these. After the two numbers, they stand for
# halves of emoji, bytes that are not UTF-8, the wider encodings, and a byte order mark.
_SIGNS_OF_LAX_JSON = ("NaN", "Infinity", "\\ud", "\\uD", "\ufffd", "\0", "\ufeff")
_NO_STRUCT_FIELD = re.compile(r'["\\\x00-\x1f\ud800-\udfff]')


class SchemaMissingError(Exception):
    """The registry has not been asked about a message's schema yet."""


class Format(ABC):
    wants_headers = False
    payloads_at_once = 1024  # few enough for their objects to stay in the processor's cache
    absent_so_far: Set[str] = frozenset()  # wanted fields that are known to have been in no payload yet

    def begin_batch(self, *, is_retry: bool) -> None:  # noqa: B027
        """Raises RegistryUnavailable while schemas are being fetched."""

    def fetch_schemas(self, payloads: Payloads, headers: Sequence[Headers] | None) -> None:  # noqa: B027
        """Starts to fetch the schemas that these payloads need, and returns at once."""

    @abstractmethod
    def parse(self, payloads: Payloads, headers: Sequence[Headers] | None) -> Parsed:
        """The payloads that can be read, and why the others cannot."""


def wanted_fields(paths: Iterable[Steps]) -> Wanted:
    by_field: dict[str, list[Steps]] = {}
    for path in paths:
        if not path or isinstance(path[0], int) or _NO_STRUCT_FIELD.search(path[0]):
            return None
        by_field.setdefault(path[0], []).append(path[1:])
    return {field: wanted_fields(rests) for field, rests in by_field.items()}


def are_sound(faults: Faults, length: int) -> Bools:
    sound = np.ones(length, bool)
    sound[list(faults)] = False
    return sound


def parse_each(
    payloads: Iterable[Any], parse: Callable[[Any], object], recover: Callable[[Any, Exception], object]
) -> Parsed:
    """`recover` gets the payloads on which `parse` fails, and gives an object or an UnreadableError."""
    listed, objects, faults = list(payloads), list[object](), dict[int, UnreadableError]()
    remaining = map(parse, listed)  # The loop runs in C, and goes on after a payload that fails.
    while True:
        try:
            objects.extend(remaining)
        except Exception as error:  # The libraries name no set of errors for bytes that do not fit.
            row = len(objects) + len(faults)
            if isinstance(found := recover(listed[row], error), UnreadableError):
                faults[row] = found
            else:
                objects.append(found)
        else:
            return objects, faults


def fault_of_body(_: bytes, error: Exception) -> UnreadableError:
    return _TOO_DEEP if isinstance(error, RecursionError) else UNFITTING_BODY


def gathered(groups: Iterable[tuple[Ints, Parsed | UnreadableError]]) -> Parsed:
    """Groups of rows were parsed apart, or refused as a whole."""
    batches, places, faults = [], [], dict[int, UnreadableError]()
    for rows, outcome in groups:
        if isinstance(outcome, UnreadableError):
            faults |= dict.fromkeys(rows.tolist(), outcome)
            continue
        batch, lost = outcome
        faults.update(zip(rows[list(lost)].tolist(), lost.values(), strict=True))
        if len(batch):
            batches.append(batch)
            places.append(rows[are_sound(lost, len(rows))])
    return interleaved(batches, places), faults


def parse_within_limit(
    format: Format, payloads: Payloads, headers: Sequence[Headers] | None, longest: int = sys.maxsize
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
    def parse(self, payloads: Payloads, headers: Sequence[Headers] | None) -> Parsed:
        return parse_each(
            payloads,
            bytes.decode,
            lambda payload, _: TOMBSTONE if payload is None else payload.decode(errors="surrogateescape"),
        )


class Json(Format):
    def __init__(self, wanted: Wanted) -> None:
        self._wanted, self._needs_object = wanted, wanted is not None
        self._decoder = _decoder_for(wanted)
        self._expect_absent(wanted or ())

    def parse(self, payloads: Payloads, headers: Sequence[Headers] | None) -> Parsed:
        if isinstance(payloads, PackedValues) and (objects := self._parse_together(payloads)):
            return objects, {}
        found, faults = parse_each(payloads, self._decoder.decode, self._parse_leniently)
        if seen := {name for name in self.absent_so_far if not all_missing(objects_at(found, (name,)))}:
            self._expect_absent(self.absent_so_far - seen)
        return found, faults

    def _expect_absent(self, fields: Iterable[str]) -> None:
        """Most optional fields never come. A parser that fails if one does spares looking for them."""
        self.absent_so_far = frozenset(fields)
        self._usual_decoder = _decoder_for(self._wanted, self.absent_so_far)

    def _parse_together(self, payloads: PackedValues) -> list[Any] | None:
        """None unless each payload is one sound object.

        JSON allows `}`, a line break and `{` in a row only between two whole objects. So none can span
        two payloads, and if the count is right, then each payload held exactly one.
        """
        objects: list[Any] = []
        try:
            for lines in payloads.braced_lines():
                objects += self._usual_decoder.decode_lines(lines)
        except (ValueError, RecursionError):
            return None
        return objects if len(objects) == len(payloads) else None

    def _parse_leniently(self, payload: bytes | None, error: Exception) -> object:
        """Producers write NaN and halves of emoji, mostly in fields that do not matter here."""
        if payload is None:
            return TOMBSTONE
        if not payload or payload[0] not in _STARTS_OF_JSON:
            is_framed = payload[:1] == b"\0"
            return (
                REGISTRY_FRAMED if is_framed else GLUE_FRAMED if payload[:2] in GLUE_PREFIXES else _NOT_JSON
            )
        is_misspelt = type(error) is msgspec.DecodeError  # rather than of another shape than was asked for
        if is_misspelt and not any(map(payload.decode("utf-8", "replace").__contains__, _SIGNS_OF_LAX_JSON)):
            return _NOT_JSON
        try:
            parsed = json.loads(payload)
        except RecursionError:
            return _TOO_DEEP
        except UnicodeError:
            return _NOT_UTF8
        except ValueError:
            return _NOT_JSON
        return _NOT_AN_OBJECT if self._needs_object and not isinstance(parsed, dict) else parsed


def _one_or_many(kind: Any) -> Any:
    """The path to the events of `each` leads through lists."""
    return kind | list[kind]


class _Refused:
    """The parser cannot make this, and so fails on any value for it."""


def _decoder_for(wanted: Wanted, refused: Set[str] = frozenset()) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(Any if wanted is None else _struct_type(wanted, refused))


def _struct_type(wanted: dict[str, Wanted], refused: Set[str] = frozenset()) -> Any:
    """The parser skips what a struct does not name, which is most of a large message."""
    types = {
        name: Any if inner is None else _one_or_many(_struct_type(inner) | None)
        for name, inner in wanted.items()
    } | dict.fromkeys(refused, _Refused)
    fields = [(attribute_for(name), kind, MISSING) for name, kind in types.items()]
    return msgspec.defstruct(
        "Wanted", fields, rename={attribute_for(name): name for name in wanted}, gc=False
    )
