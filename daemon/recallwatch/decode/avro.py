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
    for declared in (parsed, *named.values()):
        _bound_arrays(declared, named)
    return lambda body: fastavro.schemaless_reader(BytesIO(body), parsed, handle_unicode_errors="replace")


def _undressed(declared: dict[str, Any]) -> dict[str, Any]:
    """Times stay epoch numbers and UUIDs stay text: objects for them would only be turned back."""
    logical = str(declared.get("logicalType"))
    if "timestamp" in logical or (logical == "uuid" and declared.get("type") == "string"):
        del declared["logicalType"]
    return declared


def _bound_arrays(declared: Any, named: dict[str, Any]) -> None:
    """Ten bytes can announce 2^62 items that take no room. As an empty union, the first of them fails."""
    if isinstance(declared, list):
        for branch in declared:
            _bound_arrays(branch, named)
    elif isinstance(declared, dict):
        if declared["type"] == "array" and _takes_no_room(declared["items"], named):
            declared["items"] = []
        fields = [field["type"] for field in declared.get("fields", ())]
        _bound_arrays([declared.get("items"), declared.get("values"), *fields], named)


def _takes_no_room(declared: Any, named: dict[str, Any]) -> bool:
    if isinstance(declared, str):
        return _takes_no_room(named[declared], named) if declared in named else declared == "null"
    if isinstance(declared, list):
        return False
    if "fields" in declared:
        return all(_takes_no_room(field["type"], named) for field in declared["fields"])
    return bool(declared["type"] == "null" or (declared["type"] == "fixed" and declared["size"] == 0))
