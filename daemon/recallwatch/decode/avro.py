"""Avro bodies."""

import json
from collections.abc import Callable
from io import BytesIO
from typing import Any

import fastavro

from recallwatch.decode.registry import Schema


def avro_reader(schema: Schema) -> Callable[[bytes], object]:
    named: dict[str, Any] = {}
    for text in schema.imports.values():
        fastavro.parse_schema(json.loads(text, object_hook=_undressed), named)
    parsed = fastavro.parse_schema(json.loads(schema.text, object_hook=_undressed), named)
    return lambda body: fastavro.schemaless_reader(BytesIO(body), parsed, handle_unicode_errors="replace")


def _undressed(declared: dict[str, Any]) -> dict[str, Any]:
    """Times stay epoch numbers and UUIDs stay text: objects for them would only be turned back."""
    logical = str(declared.get("logicalType"))
    if "timestamp" in logical or (logical == "uuid" and declared.get("type") == "string"):
        del declared["logicalType"]
    return declared
