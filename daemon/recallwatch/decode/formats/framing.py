"""Confluent's framing: the id of a message's schema stands in a header, or else before its body."""

from functools import partial
from typing import Any

from recallwatch.config.streams import StreamSettings
from recallwatch.decode.fates import UnreadableError
from recallwatch.decode.formats.nested import Convert, by_key
from recallwatch.decode.formats.payloads import (
    GLUE_FRAMED,
    GLUE_PREFIXES,
    REGISTRY_FRAMED,
    TOMBSTONE,
    TOO_DEEP,
    Format,
    Json,
    Parsed,
    Payloads,
    Wanted,
)
from recallwatch.decode.formats.registry import RegistryClient
from recallwatch.decode.formats.schema_cache import SchemaCache
from recallwatch.decode.formats.schema_lookup import EIGHT_BYTE_ID, SchemaLookup
from recallwatch.decode.scalars import MISSING
from recallwatch.errors import UsageError
from recallwatch.model.messages import Headers

_ID_LENGTHS = (5, 17, *[0] * 254)  # The first byte says whether a number or a GUID follows.
_UNFRAMED = UnreadableError(
    "malformed",
    "the message has no schema id in Confluent's header or prefix (Apicurio's headers are not supported)",
)
_UNFITTING = UnreadableError("malformed", "the message does not fit its schema")


def framed_format(name: str, stream: StreamSettings, part: str, wanted: Wanted) -> Format:
    if name == "json_schema" or stream.registry is None:
        return FramedJson(wanted)
    try:
        if name == "avro":
            from recallwatch.decode.formats.avro import avro_reader as reader_for
        else:
            from recallwatch.decode.formats.protobuf import protobuf_reader as reader_for
    except ModuleNotFoundError:
        raise UsageError(f"format: {name} needs an extra: pip install 'recallwatch[{name}]'") from None
    registry = RegistryClient(stream.registry, name.upper(), stream.topic and f"{stream.topic}-{part}")
    lookup = SchemaLookup(registry, partial(reader_for, wanted=wanted))
    return Framed(SchemaCache(lookup, registry.name), part)


class FramedJson(Format):
    """JSON describes itself, and begins with neither byte that begins a prefix: no schema is fetched."""

    def __init__(self, wanted: Wanted) -> None:
        self._json = Json(wanted)

    def parse(self, payloads: Payloads, headers: list[Headers] | None) -> Parsed:
        objects, faults = self._json.parse([data and data[_ID_LENGTHS[data[0]] :] for data in payloads], None)
        return objects, {row: EIGHT_BYTE_ID if one is REGISTRY_FRAMED else one for row, one in faults.items()}


class Framed(Format):
    wants_headers = True

    def __init__(self, schemas: SchemaCache, part: str) -> None:
        self._schemas = schemas
        self._header = f"__{part}_schema_id"
        self._apicurio_headers = {f"apicurio.{part}.globalId", f"apicurio.{part}.contentId"}

    def begin_batch(self, *, is_retry: bool) -> None:
        self._schemas.begin_batch(is_retry=is_retry)

    def fetch_schemas(self, payloads: Payloads, headers: list[Headers] | None) -> None:
        schema_ids = set(_schema_ids(self._prefixed(payloads, headers)))
        self._schemas.fetch(one for one in schema_ids if one and len(one) == _ID_LENGTHS[one[0]])

    def parse(self, payloads: Payloads, headers: list[Headers] | None) -> Parsed:
        prefixed = self._prefixed(payloads, headers)
        objects = by_key(_schema_ids(prefixed), prefixed, self._parse_alike)
        if UnreadableError not in set(map(type, objects)):
            return objects, {}
        faults = {row: one for row, one in enumerate(objects) if type(one) is UnreadableError}
        for row in faults:
            objects[row] = MISSING
        return objects, faults

    def _prefixed(self, payloads: Payloads, headers: list[Headers] | None) -> list[bytes | None]:
        if not (headers and any(headers)):
            return list(payloads)
        return [
            data if data is None else self._with_id_from(dict(pairs), data)
            for data, pairs in zip(payloads, headers, strict=True)
        ]

    def _with_id_from(self, headers: dict[str, bytes | None], data: bytes) -> bytes:
        if schema_id := headers.get(self._header):
            return schema_id + data
        # Under Apicurio's headers the body is bare, and its first bytes must not be taken for an id.
        return data if self._apicurio_headers.isdisjoint(headers) else b""

    def _parse_alike(self, schema_id: bytes | None, payloads: list[bytes]) -> list[Any]:
        if schema_id is None:
            return [TOMBSTONE] * len(payloads)
        if not schema_id or (length := len(schema_id)) < _ID_LENGTHS[schema_id[0]]:
            return [GLUE_FRAMED if data.startswith(GLUE_PREFIXES) else _UNFRAMED for data in payloads]
        reader = self._schemas.answer(schema_id)
        if isinstance(reader, UnreadableError):
            return [reader] * len(payloads)
        return _read_around_faults(reader, [payload[length:] for payload in payloads])


def _schema_ids(payloads: Payloads) -> list[bytes | None]:
    return [data and data[: _ID_LENGTHS[data[0]]] for data in payloads]


def _read_around_faults(reader: Convert, bodies: list[bytes]) -> list[Any]:
    try:
        return reader(bodies)
    except Exception as error:  # The libraries name no set of errors for bytes that do not fit.
        if len(bodies) == 1:
            return [TOO_DEEP if isinstance(error, RecursionError) else _UNFITTING]
    half = len(bodies) // 2
    return _read_around_faults(reader, bodies[:half]) + _read_around_faults(reader, bodies[half:])
