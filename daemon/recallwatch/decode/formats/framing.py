"""Confluent's framing: the id of a message's schema stands in a header, or else before its body."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import UUID

from recallwatch.config.streams import Registry
from recallwatch.decode.fates import UnreadableError
from recallwatch.decode.formats.nested import Convert, by_key
from recallwatch.decode.formats.payloads import TOMBSTONE, TOO_DEEP, Format, Json, Parsed, Payloads, Wanted
from recallwatch.decode.formats.registry import NoSuchSchemaError, RegistryClient, Schema
from recallwatch.decode.scalars import MISSING
from recallwatch.errors import UsageError
from recallwatch.model.messages import Headers

_ID_LENGTHS = (5, 17, *[0] * 254)  # by the first byte: a number, or a GUID
_ASK_AGAIN_SECONDS = 5
_UNFRAMED = UnreadableError("malformed", "the message has no schema id, in a header or as a prefix")
_UNFITTING = UnreadableError("malformed", "the message does not fit its schema")


def framed_format(name: str, registry: Registry | None, part: str, wanted: Wanted) -> Format:
    header = f"__{part}_schema_id"
    if name == "json_schema" or registry is None:
        return FramedJson(wanted)
    try:
        if name == "avro":
            from recallwatch.decode.formats.avro import avro_reader

            reader_for = partial(avro_reader, wanted=wanted)
            return Framed(RegistryClient(registry, serialized=False), "AVRO", header, reader_for)
        from recallwatch.decode.formats.protobuf import protobuf_reader

        reader_for = partial(protobuf_reader, wanted=wanted)
        return Framed(RegistryClient(registry, serialized=True), "PROTOBUF", header, reader_for)
    except ModuleNotFoundError:
        raise UsageError(f"format: {name} needs an extra: pip install 'recallwatch[{name}]'") from None


class FramedJson:
    """JSON describes itself, and begins with neither byte that begins a prefix: no schema is fetched."""

    wants_headers = False

    def __init__(self, wanted: Wanted) -> None:
        self._json = Json(wanted)

    def parse(self, payloads: Payloads, headers: list[Headers] | None) -> Parsed:
        return self._json.parse([data and data[_ID_LENGTHS[data[0]] :] for data in payloads], None)


class Framed:
    wants_headers = True

    def __init__(
        self, registry: RegistryClient, kind: str, header: str, reader_for: Callable[[Schema], Convert]
    ) -> None:
        self._registry = registry
        self._kind = kind
        self._header = header
        self._reader_for = reader_for
        self._readers: dict[bytes, Convert] = {}
        self._refused: dict[bytes, UnreadableError] = {}
        self._refused_until = 0.0

    def parse(self, payloads: Payloads, headers: list[Headers] | None) -> Parsed:
        if time.monotonic() > self._refused_until:
            self._refused = {}
            self._refused_until = time.monotonic() + _ASK_AGAIN_SECONDS
        if headers and any(headers):
            payloads = [
                data if data is None else (dict(pairs).get(self._header) or b"") + data
                for data, pairs in zip(payloads, headers, strict=True)
            ]
        payloads = list(payloads)
        schema_ids = [data and data[: _ID_LENGTHS[data[0]]] for data in payloads]
        objects = by_key(schema_ids, payloads, self._parse_alike)
        if UnreadableError not in set(map(type, objects)):
            return objects, {}
        faults = {row: one for row, one in enumerate(objects) if type(one) is UnreadableError}
        for row in faults:
            objects[row] = MISSING
        return objects, faults

    def _parse_alike(self, schema_id: bytes | None, payloads: list[bytes]) -> list[Any]:
        if schema_id is None:
            return [TOMBSTONE] * len(payloads)
        if not schema_id or (length := len(schema_id)) < _ID_LENGTHS[schema_id[0]]:
            return [_UNFRAMED] * len(payloads)
        reader = self._readers.get(schema_id) or self._refused.get(schema_id) or self._fetch(schema_id)
        if isinstance(reader, UnreadableError):
            return [reader] * len(payloads)
        return _read_around_faults(reader, [payload[length:] for payload in payloads])

    def _fetch(self, schema_id: bytes) -> Convert | UnreadableError:
        number = schema_id[1:]
        address = f"guids/{UUID(bytes=number)}" if schema_id[0] else f"ids/{int.from_bytes(number)}"
        try:
            schema = self._registry.schema(address)
        except NoSuchSchemaError:
            return self._refuse(schema_id, "the registry does not have the message's schema")
        if schema.kind != self._kind:
            return self._refuse(schema_id, f"the message's schema is {schema.kind}, and `format` is not")
        try:
            reader = self._readers[schema_id] = self._reader_for(schema)
        except Exception as error:  # likewise for schemas
            return self._refuse(schema_id, f"the schema at {address} cannot be used: {error}")
        return reader

    def _refuse(self, schema_id: bytes, detail: str) -> UnreadableError:
        refusal = self._refused[schema_id] = UnreadableError("unknown_schema", detail)
        return refusal


def _read_around_faults(reader: Convert, bodies: list[bytes]) -> list[Any]:
    try:
        return reader(bodies)
    except Exception as error:  # the libraries name no set of errors for bytes that do not fit
        if len(bodies) == 1:
            return [TOO_DEEP if isinstance(error, RecursionError) else _UNFITTING]
    half = len(bodies) // 2
    return _read_around_faults(reader, bodies[:half]) + _read_around_faults(reader, bodies[half:])
