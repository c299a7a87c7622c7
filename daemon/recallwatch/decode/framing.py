"""Confluent's framing: the id of a message's schema stands in a header, or else before its body."""

import time
from collections.abc import Callable
from functools import partial
from typing import TypeAlias
from uuid import UUID

from recallwatch.batches.messages import Headers
from recallwatch.decode.fates import UnreadableError
from recallwatch.decode.formats import TOMBSTONE, TOO_DEEP, Format, Json, Parsed, Wanted
from recallwatch.decode.registry import NoSuchSchemaError, RegistryClient, Schema
from recallwatch.decode.scalars import MISSING
from recallwatch.errors import UsageError
from recallwatch.settings.streams import Registry

BodyReader: TypeAlias = Callable[[bytes], object]

_ID_LENGTHS = {b"\x00": 5, b"\x01": 17}  # by the first byte: a number, or a GUID
_ASK_AGAIN_SECONDS = 5
_UNFRAMED = UnreadableError("malformed", "the message has no schema id, in a header or as a prefix")
_UNFITTING = UnreadableError("malformed", "the message does not fit its schema")


def framed_format(name: str, registry: Registry | None, part: str, wanted: Wanted) -> Format:
    header = f"__{part}_schema_id"
    if name == "json_schema" or registry is None:
        return FramedJson(wanted)
    try:
        if name == "avro":
            from recallwatch.decode.avro import avro_reader

            return Framed(RegistryClient(registry, serialized=False), "AVRO", header, avro_reader)
        from recallwatch.decode.protobuf import protobuf_reader

        reader_for = partial(protobuf_reader, wanted=wanted)
        return Framed(RegistryClient(registry, serialized=True), "PROTOBUF", header, reader_for)
    except ModuleNotFoundError:
        raise UsageError(f"format: {name} needs an extra: pip install 'recallwatch[{name}]'") from None


class FramedJson:
    """JSON describes itself, and begins with neither byte that begins a prefix: no schema is fetched."""

    wants_headers = False

    def __init__(self, wanted: Wanted) -> None:
        self._json = Json(wanted)

    def parse(self, payloads: list[bytes | None], headers: list[Headers] | None) -> Parsed:
        return self._json.parse([data and data[_ID_LENGTHS.get(data[:1], 0) :] for data in payloads], None)


class Framed:
    wants_headers = True

    def __init__(
        self, registry: RegistryClient, kind: str, header: str, reader_for: Callable[[Schema], BodyReader]
    ) -> None:
        self._registry = registry
        self._kind = kind
        self._header = header
        self._reader_for = reader_for
        self._readers: dict[bytes, BodyReader] = {}
        self._refused: dict[bytes, UnreadableError] = {}
        self._refused_until = 0.0

    def parse(self, payloads: list[bytes | None], headers: list[Headers] | None) -> Parsed:
        if time.monotonic() > self._refused_until:
            self._refused = {}
            self._refused_until = time.monotonic() + _ASK_AGAIN_SECONDS
        if headers and any(headers):
            payloads = [
                data if data is None else (dict(pairs).get(self._header) or b"") + data
                for data, pairs in zip(payloads, headers, strict=True)
            ]
        objects = [self._parse_one(payload) for payload in payloads]
        faults = {row: one for row, one in enumerate(objects) if type(one) is UnreadableError}
        for row in faults:
            objects[row] = MISSING
        return objects, faults

    def _parse_one(self, payload: bytes | None) -> object:
        if payload is None:
            return TOMBSTONE
        length = _ID_LENGTHS.get(payload[:1])
        if length is None or len(payload) < length:
            return _UNFRAMED
        schema_id = payload[:length]
        reader = self._readers.get(schema_id) or self._refused.get(schema_id) or self._fetch(schema_id)
        if isinstance(reader, UnreadableError):
            return reader
        try:
            return reader(payload[length:])
        except RecursionError:
            return TOO_DEEP
        except Exception:  # the libraries name no set of errors for bytes that do not fit
            return _UNFITTING

    def _fetch(self, schema_id: bytes) -> BodyReader | UnreadableError:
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
