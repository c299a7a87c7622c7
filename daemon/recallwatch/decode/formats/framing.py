"""Confluent's framing: the id of a message's schema stands in a header, or else before its body."""

import sys
from collections.abc import Sequence
from functools import partial
from typing import TypeGuard

import numpy as np

from recallwatch.config.streams import StreamSettings
from recallwatch.decode.fates import UnreadableError
from recallwatch.decode.formats.nested import Wanted
from recallwatch.decode.formats.payloads import (
    GLUE_FRAMED,
    GLUE_PREFIXES,
    REGISTRY_FRAMED,
    TOMBSTONE,
    Format,
    Json,
    Parsed,
    Payloads,
    gathered,
)
from recallwatch.decode.formats.registry import RegistryClient
from recallwatch.decode.formats.schema_cache import SchemaCache
from recallwatch.decode.formats.schema_lookup import EIGHT_BYTE_ID, SchemaLookup
from recallwatch.errors import UsageError
from recallwatch.model.arrays import Ints
from recallwatch.model.messages import Headers
from recallwatch.sources.kafka.headers import FetchedHeaders
from recallwatch.sources.kafka.values import FetchedValues

# The first byte says whether a number or a GUID follows. The last entry is for a message with no bytes.
_ID_LENGTHS = np.array([5, 17, *[0] * 255])
_PREFIX_LENGTHS = np.where(np.arange(len(_ID_LENGTHS)) == GLUE_PREFIXES[0][0], 2, _ID_LENGTHS)
# Avro is read straight into columns, which gain from being long. Protobuf makes an object for each message.
_PAYLOADS_AT_ONCE = {"avro": sys.maxsize, "protobuf": 4096}
_UNFRAMED = UnreadableError(
    "malformed",
    "the message has no schema id in Confluent's header or prefix (Apicurio's headers are not supported)",
)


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
    format = Framed(SchemaCache(lookup, registry.name), part)
    format.payloads_at_once = _PAYLOADS_AT_ONCE[name]
    return format


class FramedJson(Format):
    """JSON describes itself, and begins with neither byte that begins a prefix: no schema is fetched."""

    def __init__(self, wanted: Wanted) -> None:
        self._json = Json(wanted)

    def parse(self, payloads: Payloads, headers: Sequence[Headers] | None) -> Parsed:
        values = FetchedValues.of(payloads)
        objects, faults = self._json.parse(values.cut(_ID_LENGTHS[values.first_bytes()])[1], None)
        return objects, {row: EIGHT_BYTE_ID if one is REGISTRY_FRAMED else one for row, one in faults.items()}


class Framed(Format):
    wants_headers = True

    def __init__(self, schemas: SchemaCache, part: str) -> None:
        self._schemas = schemas
        self._header = f"__{part}_schema_id"
        self._apicurio_headers = {f"apicurio.{part}.globalId", f"apicurio.{part}.contentId"}

    def begin_batch(self, *, is_retry: bool) -> None:
        self._schemas.begin_batch(is_retry=is_retry)

    def fetch_schemas(self, payloads: Payloads, headers: Sequence[Headers] | None) -> None:
        self._schemas.fetch(filter(_is_schema_id, self._by_prefix(payloads, headers)[0]))

    def parse(self, payloads: Payloads, headers: Sequence[Headers] | None) -> Parsed:
        groups, bodies = self._by_prefix(payloads, headers)
        return gathered((rows, self._parse_alike(prefix, bodies[rows])) for prefix, rows in groups.items())

    def _by_prefix(
        self, payloads: Payloads, headers: Sequence[Headers] | None
    ) -> tuple[dict[bytes | None, Ints], FetchedValues]:
        """The rows that have each prefix, which is None for a tombstone, and what follows the prefixes."""
        values = FetchedValues.of(payloads)
        if headers:
            values = self._with_ids_from(FetchedHeaders.of(headers), values)
        prefixes, bodies = values.cut(_PREFIX_LENGTHS[values.first_bytes()])
        return prefixes.rows_by_value(), bodies

    def _with_ids_from(self, headers: FetchedHeaders, values: FetchedValues) -> FetchedValues:
        schema_ids = headers.named(self._header)
        # Under Apicurio's headers the body is bare, and its first bytes must not be taken for an id.
        for name in self._apicurio_headers:
            if (is_bare := (headers.named(name).lengths >= 0) & (schema_ids.lengths <= 0)).any():
                values = values.cut(np.where(is_bare, 0, values.lengths))[0]
        return values.with_prefixes(schema_ids) if (schema_ids.lengths > 0).any() else values

    def _parse_alike(self, prefix: bytes | None, bodies: FetchedValues) -> Parsed | UnreadableError:
        if not _is_schema_id(prefix):
            return TOMBSTONE if prefix is None else GLUE_FRAMED if prefix in GLUE_PREFIXES else _UNFRAMED
        reader = self._schemas.answer(prefix)
        return reader if isinstance(reader, UnreadableError) else reader(bodies)


def _is_schema_id(prefix: bytes | None) -> TypeGuard[bytes]:
    return bool(prefix and len(prefix) == _ID_LENGTHS[prefix[0]])
