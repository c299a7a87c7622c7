"""Protobuf bodies, of which only the wanted fields become Python objects."""

from base64 import b64decode
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cache, partial
from importlib import import_module
from itertools import compress, repeat
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np
from google.protobuf import json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool

from recallwatch.decode.columns import Column
from recallwatch.decode.formats.nested import Batch, Wanted, objects_of, records, within_lists
from recallwatch.decode.formats.payloads import UNFITTING_BODY, Parsed, fault_of_body, gathered, parse_each
from recallwatch.decode.formats.registry import Schema
from recallwatch.decode.formats.schema_lookup import BodyReader
from recallwatch.model.arrays import Ints, rows_by_code
from recallwatch.model.arrow import printed_singles
from recallwatch.sources.kafka.values import Cursor, FetchedValues

Convert: TypeAlias = Callable[[list[Any]], Batch]  # one result for each value

# Registries leave out the files that Confluent's serializers have built in.
_CONFLUENT_DECIMAL = {
    "package": "confluent.type",
    "syntax": "proto3",
    "message_type": [
        {
            "name": "Decimal",
            "field": [
                {"name": "value", "number": 1, "type": "TYPE_BYTES"},
                {"name": "scale", "number": 3, "type": "TYPE_INT32"},
            ],
        }
    ],
}
_WELL_KNOWN: dict[str, Callable[[Any], object]] = {
    "google.protobuf.Timestamp": lambda time: time.seconds * 1000 + time.nanos // 1_000_000,
    "google.protobuf.Struct": json_format.MessageToDict,
    "google.protobuf.Value": json_format.MessageToDict,
    "google.protobuf.ListValue": json_format.MessageToDict,
    "confluent.type.Decimal": lambda number: Decimal(int.from_bytes(number.value[:64], signed=True)).scaleb(
        -number.scale
    ),
}


def protobuf_reader(schema: Schema, wanted: Wanted) -> BodyReader:
    pool = DescriptorPool()  # one for each schema, because versions of a schema share their names
    file = FileDescriptorProto.FromString(b64decode(schema.text))
    file.name = file.name or "schema.proto"
    _add(pool, file, schema.imports, set())

    @cache
    def reader_of(name: str) -> BodyReader:
        kind = pool.FindMessageTypeByName(name.removeprefix("."))
        parse, convert = message_factory.GetMessageClass(kind).FromString, _message_converter(kind, wanted)
        return partial(_read_alike, parse, convert)

    def read(bodies: FetchedValues) -> Parsed:
        cursor, everyone = Cursor(bodies), np.arange(len(bodies))
        return gathered(
            (rows, reader_of(name)(cursor.advance(rows, cursor.left(rows))) if name else UNFITTING_BODY)
            for name, rows in _by_type(
                cursor, everyone, cursor.varints(everyone), file.package, file.message_type
            )
        )

    return read


def _by_type(
    cursor: Cursor, rows: Ints, counts: Ints, scope: str, types: Any
) -> Iterator[tuple[str | None, Ints]]:
    """A body starts with a count, and so many indexes that lead to its type. A count of 0 means the first."""
    indexes = np.zeros(len(rows), np.int64)
    indexes[counts > 0] = cursor.varints(rows[counts > 0])
    is_known = (counts >= 0) & (indexes >= 0) & (indexes < len(types)) & (cursor.left(rows) >= 0)
    for index, own in rows_by_code(np.where(is_known, indexes, -1)).items():
        if index < 0:
            yield None, rows[own]
            continue
        name, is_last = f"{scope}.{types[index].name}", counts[own] <= 1
        if is_last.any():
            yield name, rows[own[is_last]]
        if len(deeper := own[~is_last]):
            yield from _by_type(cursor, rows[deeper], counts[deeper] - 1, name, types[index].nested_type)


def _read_alike(parse: Callable[[bytes], Any], convert: Convert, bodies: FetchedValues) -> Parsed:
    messages, faults = parse_each(bodies.all(), parse, fault_of_body)
    try:
        return convert(objects_of(messages)), faults
    except Exception:  # A message holds what Python has no value for, such as NaN in a Struct.
        return parse_each(bodies.all(), lambda body: objects_of(convert([parse(body)]))[0], fault_of_body)


def _add(pool: DescriptorPool, file: FileDescriptorProto, imports: dict[str, str], added: set[str]) -> None:
    for name in file.dependency:
        if name not in added:
            added.add(name)
            _add(pool, _imported(name, imports), imports, added)
    pool.AddSerializedFile(file.SerializeToString())


def _imported(name: str, imports: dict[str, str]) -> FileDescriptorProto:
    file = FileDescriptorProto()
    if name in imports:
        file.ParseFromString(b64decode(imports[name]))
    elif name.startswith(("google/protobuf/", "google/type/")):
        module = import_module(name.removesuffix(".proto").replace("/", ".") + "_pb2")
        file.ParseFromString(module.DESCRIPTOR.serialized_pb)
    elif name.startswith("confluent/") and name.endswith("/decimal.proto"):
        json_format.ParseDict(_CONFLUENT_DECIMAL, file)
    file.name = name
    return file


def _each(convert: Callable[[Any], object]) -> Convert:
    return lambda values: list(map(convert, values))


def _message_converter(kind: Any, wanted: Wanted) -> Convert:
    if kind.full_name in _WELL_KNOWN:
        return _each(_WELL_KNOWN[kind.full_name])
    if kind.full_name == "google.protobuf.FloatValue":
        return lambda wrappers: printed_singles([wrapper.value for wrapper in wrappers])
    if kind.file.name == "google/protobuf/wrappers.proto":
        return _each(attrgetter("value"))

    @cache  # not before a message has it, since a type may contain itself
    def fields() -> list[tuple[str, bool, Convert]]:
        return [
            (field.name, field.has_presence, _field_converter(field, wanted and wanted[field.name]))
            for field in kind.fields
            if wanted is None or field.name in wanted
        ]

    def convert(messages: list[Any]) -> Batch:
        found = {}
        for name, optional, inner in fields() if messages else ():
            # A proto3 field with no presence is not sent when it is 0 or false, and still has that value.
            if not optional or all(present := [message.HasField(name) for message in messages]):
                found[name] = inner(list(map(getattr, messages, repeat(name))))
            else:
                given = inner(list(map(getattr, compress(messages, present), repeat(name))))
                found[name] = Column(objects_of(given)).spread(np.array(present)).values
        return records(found, len(messages), wanted)

    return convert


def _field_converter(field: Any, wanted: Wanted) -> Convert:
    if field.message_type and field.message_type.GetOptions().map_entry:
        return partial(_within_maps, _value_converter(field.message_type.fields_by_name["value"], None))
    if field.is_repeated:
        return partial(within_lists, _value_converter(field, None))
    return _value_converter(field, wanted)


def _within_maps(convert: Convert, maps: list[Any]) -> list[Any]:
    values = within_lists(convert, [held.values() for held in maps])
    return [dict(zip(map(str, held), own, strict=True)) for held, own in zip(maps, values, strict=True)]


def _value_converter(field: Any, wanted: Wanted) -> Convert:
    if field.message_type:
        return _message_converter(field.message_type, wanted)
    if field.enum_type:
        names = {value.number: value.name for value in reversed(field.enum_type.values)}
        return lambda numbers: list(map(names.get, numbers, numbers))
    return printed_singles if field.type == field.TYPE_FLOAT else lambda values: values
