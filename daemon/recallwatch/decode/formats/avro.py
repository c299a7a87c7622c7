"""Avro bodies."""

import json
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Any

import fastavro
import numpy as np
from fastavro.read import LOGICAL_READERS

from recallwatch.decode.formats.avro_batch import AS_PRINTED, SOUND, UNUSUAL, NotWorthItError, read_batch
from recallwatch.decode.formats.nested import Wanted
from recallwatch.decode.formats.payloads import UNFITTING_BODY, Parsed, fault_of_body, gathered, parse_each
from recallwatch.decode.formats.registry import Schema
from recallwatch.decode.formats.schema_lookup import BodyReader
from recallwatch.model.arrays import rows_by_code
from recallwatch.sources.kafka.values import FetchedValues

# `printed_singles` for the library, which asks for one value at a time.
LOGICAL_READERS["float-as-printed"] = lambda single, *_: float(str(np.float32(single)))


def _within_range(read: Callable[..., object], number: int, *schemas: object) -> object:
    """Avro has dates past the year 9999 and the time 24:00, which Python has not. They become text."""
    try:
        return read(number, *schemas)
    except (ValueError, OverflowError):
        return f"out of range ({number})"


_BOUNDED = {"date": "int", "time-millis": "int", "time-micros": "long"}
for _logical, _kind in _BOUNDED.items():
    LOGICAL_READERS[f"{_kind}-any-{_logical}"] = partial(
        _within_range, LOGICAL_READERS[f"{_kind}-{_logical}"]
    )


def avro_reader(schema: Schema, wanted: Wanted) -> BodyReader:
    named: dict[str, Any] = {}
    for text in schema.imports.values():
        fastavro.parse_schema(json.loads(text, object_hook=_undressed), named)
    parsed = fastavro.parse_schema(json.loads(schema.text, object_hook=_undressed), named)
    for declared in (parsed, *named.values()):
        _bound_arrays(declared, named)
    parsed = _with_printed_floats(parsed, wanted, named, set())

    def read_one(body: bytes) -> object:
        return fastavro.schemaless_reader(BytesIO(body), parsed, handle_unicode_errors="replace")

    def by_library(bodies: FetchedValues) -> Parsed:
        return parse_each(bodies, read_one, fault_of_body)

    def read(bodies: FetchedValues) -> Parsed:
        try:
            batch, findings = read_batch(bodies, parsed, named, wanted)
        except NotWorthItError:
            return by_library(bodies)
        if (findings == SOUND).all():
            return batch, {}
        readers = {SOUND: read, UNUSUAL: by_library}
        return gathered(
            (rows, readers[finding](bodies[rows]) if finding in readers else UNFITTING_BODY)
            for finding, rows in rows_by_code(findings).items()
        )

    return read


def _with_printed_floats(declared: Any, wanted: Wanted, named: dict[str, Any], seen: set[object]) -> Any:
    """Marks the wanted floats only, since printing one takes longer than reading it."""
    if isinstance(declared, list):
        return [_with_printed_floats(branch, wanted, named, seen) for branch in declared]
    if isinstance(declared, str):
        if declared in named and (declared, id(wanted)) not in seen:
            seen.add((declared, id(wanted)))
            _with_printed_floats(named[declared], wanted, named, seen)
        return AS_PRINTED if declared == "float" else declared
    for part in {"items", "values"} & declared.keys():
        declared[part] = _with_printed_floats(declared[part], None, named, seen)
    for field in declared.get("fields", ()):
        if wanted is None or field["name"] in wanted:
            field["type"] = _with_printed_floats(field["type"], wanted and wanted[field["name"]], named, seen)
    return AS_PRINTED if declared["type"] == "float" else declared


def _undressed(declared: dict[str, Any]) -> dict[str, Any]:
    """Times stay epoch numbers and UUIDs stay text: objects for them would only be turned back."""
    logical = str(declared.get("logicalType"))
    if "timestamp" in logical or (logical == "uuid" and declared.get("type") == "string"):
        del declared["logicalType"]
    elif logical in _BOUNDED:
        declared["logicalType"] = f"any-{logical}"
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
