"""Protobuf bodies, of which only the wanted fields become Python objects."""

from base64 import b64decode
from collections.abc import Callable
from decimal import Decimal
from functools import cache, lru_cache, partial
from importlib import import_module
from itertools import compress, repeat
from operator import attrgetter
from typing import Any

from google.protobuf import json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool

from recallwatch.decode.formats.nested import Convert, by_key, interleaved, records, within_lists
from recallwatch.decode.formats.payloads import Wanted
from recallwatch.decode.formats.registry import Schema
from recallwatch.decode.scalars import MISSING
from recallwatch.model.arrow import printed_singles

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


def protobuf_reader(schema: Schema, wanted: Wanted) -> Convert:
    pool = DescriptorPool()  # one for each schema, because versions of a schema share their names
    file = FileDescriptorProto.FromString(b64decode(schema.text))
    file.name = file.name or "schema.proto"
    _add(pool, file, schema.imports, set())

    @lru_cache(maxsize=256)
    def reader_of(indexes: tuple[int, ...]) -> tuple[Callable[[bytes], Any], Convert]:
        declared = file.message_type[indexes[0]]
        names = [file.package, declared.name]
        for index in indexes[1:]:
            declared = declared.nested_type[index]
            names.append(declared.name)
        kind = pool.FindMessageTypeByName(".".join(filter(None, names)))
        return message_factory.GetMessageClass(kind).FromString, _message_converter(kind, wanted)

    def read_alike(head: tuple[tuple[int, ...], int], bodies: list[bytes]) -> list[Any]:
        indexes, start = head
        parse, convert = reader_of(indexes)
        return convert([parse(body[start:]) for body in bodies])

    def read(bodies: list[bytes]) -> list[Any]:
        heads = [((0,), 1) if body[0] == 0 else _message_indexes(body) for body in bodies]
        return by_key(heads, bodies, read_alike)

    return read


def _message_indexes(body: bytes) -> tuple[tuple[int, ...], int]:
    """Zigzag varints, a count and then a path to the message's type; and where they end."""
    numbers: list[int] = []
    number = shift = 0
    for position, byte in enumerate(body[:256]):
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            if number & 1:
                break
            numbers.append(number >> 1)
            number = shift = 0
            if len(numbers) > numbers[0]:
                return tuple(numbers[1:]), position + 1
    raise ValueError("the message indexes are negative or do not end")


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

    def convert(messages: list[Any]) -> list[Any]:
        found = {}
        for name, optional, inner in fields() if messages else ():
            # A proto3 field with no presence is not sent when it is 0 or false, and still has that value.
            if not optional or all(present := [message.HasField(name) for message in messages]):
                found[name] = inner(list(map(getattr, messages, repeat(name))))
            else:
                given = inner(list(map(getattr, compress(messages, present), repeat(name))))
                found[name] = interleaved(present, {True: given, False: [MISSING] * len(messages)})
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
    return printed_singles if field.type == field.TYPE_FLOAT else list
