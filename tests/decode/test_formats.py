import json
import random
import sys
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pytest
from confluent_kafka.schema_registry import SchemaReference
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from google.protobuf import timestamp_pb2, wrappers_pb2
from google.type import money_pb2

from recallwatch.errors import UsageError
from recallwatch.sources.files.chunks import Chunk
from tests.decode.registry import Registry, flat_writer, proto_class, proto_fields, record_schema
from tests.decode.support import NOW, decoded_with_schemas, fate, key_of, labels, predictions, rows
from tests.services.kafka import Record

MOMENT = datetime(2026, 3, 20, tzinfo=UTC)
MILLISECONDS = int(MOMENT.timestamp()) * 1000
FORMATS = ["avro", "protobuf", "json_schema"]


@pytest.fixture
def registry():
    with Registry() as running:
        yield running


def label_record(registry, format, label=True):
    return flat_writer(registry, format, id="string", label="boolean")({"id": "a", "label": label})


@pytest.mark.parametrize("format", FORMATS)
def test_false_is_a_negative(registry, format):
    decoder = labels({"format": format, "registry": registry.url})
    assert [fate(decoder, label_record(registry, format, label), "label") for label in (False, True)] == [
        False,
        True,
    ]
    assert registry.requests <= 2  # one for each schema


@pytest.mark.parametrize("in_header", [False, True])
def test_avro_with_logical_types_references_and_evolution(registry, in_header):
    registry.register("card", {"schema": json.dumps(record_schema("Card", brand="string"))})
    old = registry.avro(record_schema("Scored", id="long", score="double"), in_header=in_header)
    schema = record_schema(
        "Scored",
        card=["null", "Card"],
        time={"type": "long", "logicalType": "timestamp-micros"},
        amount={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        id="string",
        score=["null", "double"],
    )
    new = registry.avro(schema, [SchemaReference("Card", "card", 1)], in_header=in_header)
    event = {"id": "8", "score": 0.2, "time": MOMENT, "amount": Decimal("129.99"), "card": {"brand": "visa"}}
    decoder = predictions(
        threshold=0.5, segments=["card.brand"], predictions={"format": "avro", "registry": registry.url}
    )
    first, second = rows(decoded_with_schemas(decoder, old({"id": 7, "score": 0.9}), new(event)))
    assert (first["key"], first["flagged"], first["card.brand"]) == (key_of("7"), True, "(none)")
    assert (second["time"], second["amount"], second["card.brand"]) == (MILLISECONDS, 129.99, "visa")


@pytest.mark.parametrize("in_header", [False, True])
def test_protobuf_with_nested_types_imports_and_evolution(registry, in_header):
    modules = [timestamp_pb2, wrappers_pb2, money_pb2, decimal_pb2]
    imports = " ".join(f'dependency: "{module.DESCRIPTOR.name}"' for module in modules)
    fields = proto_fields(
        id="uint64",
        time="google.protobuf.Timestamp",
        score="google.protobuf.DoubleValue",
        prediction="shop.Action",
        amount="confluent.type.Decimal",
        price="google.type.Money",
        cards=["shop.Card"],
    )
    card = f"""name: "card.proto" message_type {{name: "Card" {proto_fields(brand="string")}}}
        enum_type {{name: "Action" value {{name: "PASS" number: 0}} value {{name: "BLOCK" number: 1}}}}"""
    scored = f"""name: "scored.proto" dependency: "card.proto" {imports} message_type {{name: "Other"}}
        message_type {{name: "Outer"
            nested_type {{name: "Unused"}} nested_type {{name: "Scored" {fields}}}}}"""
    new = registry.protobuf(proto_class("Outer.Scored", card, scored, imports=modules), in_header=in_header)
    old = flat_writer(registry, "protobuf", score="double", id="string")
    event = {
        "id": 2**64 - 1,
        "time": "2026-03-20T00:00:00.123Z",
        "score": 0.0,
        "prediction": "BLOCK",
        "amount": {"value": "Msc=", "scale": 2},
        "price": {"currency_code": "EUR"},
        "cards": [{"brand": "visa"}],
    }
    stream = {"format": "protobuf", "registry": registry.url, "values": {"PASS": 0, "BLOCK": 1}}
    decoder = predictions(
        threshold=0.5, segments=["cards[0].brand", "price.currency_code"], predictions=stream
    )
    full, bare, older = rows(
        decoded_with_schemas(decoder, new(event), new({"id": 1}), old({"id": "7", "score": 0.9}))
    )
    assert (full["key"], full["time"]) == (key_of(str(2**64 - 1)), MILLISECONDS + 123)
    assert (full["flagged"], full["score"], full["amount"]) == (True, 0, 129.99)
    assert (full["cards[0].brand"], full["price.currency_code"]) == ("visa", "EUR")
    assert (bare["flagged"], bare["score"]) == (False, None)
    assert (older["key"], older["flagged"]) == (key_of("7"), True)


@pytest.mark.parametrize("format", ["avro", "protobuf"])
def test_single_precision_reads_as_it_was_written(registry, format):
    if format == "avro":
        kinds = {"many": {"type": "array", "items": "float"}, "tags": {"type": "map", "values": "float"}}
        kinds |= {"unread": record_schema("Box", value={"type": "float"}), "box": ["null", "Box"]}
        write = registry.avro(record_schema("Scored", id="long", score="float", exact="double", **kinds))
        box = {"box": {"value": 19.99}, "unread": {"value": 0}}
    else:
        entry = f'name: "TagsEntry" {proto_fields(key="string", value="float")} options {{map_entry: true}}'
        kinds = {"many": ["float"], "tags": ["shop.Scored.TagsEntry"], "box": "google.protobuf.FloatValue"}
        file = f"""name: "scored.proto" dependency: "google/protobuf/wrappers.proto"
            message_type {{name: "Scored" nested_type {{{entry}}}
                {proto_fields(id="int64", score="float", exact="double", **kinds)}}}"""
        write, box = registry.protobuf(proto_class("Scored", file, imports=[wrappers_pb2])), {"box": 19.99}
    widened = 0.699999988079071
    record = write({"id": 1, "score": 0.7, "exact": widened, "many": [0.7], "tags": {"spam": 0.7}, **box})

    def read(task="binary", **fields):
        stream = {"format": format, "registry": registry.url, "fields": fields}
        decoder = predictions(task=task, threshold=0.7, predictions=stream)
        alone = fate(decoder, record)
        assert rows(decoded_with_schemas(decoder, *[record] * 1000)) == [alone] * 1000
        return alone

    assert (read()["score"], read()["flagged"]) == (0.7, True)
    assert read(score="many[0]")["score"] == read(score="max(many)")["score"] == 0.7
    assert read(amount="box.value" if format == "avro" else "box")["amount"] == 19.99
    assert read("multilabel", score="tags")["classes"] == ["spam"]
    assert read(score="exact")["score"] == widened


@pytest.mark.parametrize("count", [1, 1000])
def test_avro_dates_and_times_that_python_lacks(registry, count):
    day, hour = {"type": "int", "logicalType": "date"}, {"type": "long", "logicalType": "time-micros"}
    write = registry.avro(record_schema("Label", id="long", label="boolean", time=day, until=day, at=hour))
    decoder = labels({"format": "avro", "registry": registry.url})
    event = {"id": 1, "label": True, "time": MOMENT.date(), "until": 2**31 - 1, "at": 86_400 * 10**6}
    read = rows(decoded_with_schemas(decoder, *[write(event)] * count))
    assert [row["time"] for row in read] == [MILLISECONDS] * count
    assert fate(decoder, write(event | {"time": 2**31 - 1})) == "bad_time"


def test_json_schema_with_its_id_in_a_header(registry):
    record = registry.json_schema(in_header=True)({"id": 1, "label": 0})
    assert fate(labels({"format": "json_schema"}), record, "label") is False


def test_a_framed_key_names_what_a_tombstone_withdraws(registry):
    key = registry.avro(record_schema("Key", txn="long"), part="key")({"txn": 71}).value
    source = {
        "format": "avro",
        "registry": registry.url,
        "tombstones": "withdraw",
        "fields": {"id": "$key.txn"},
    }
    row = fate(labels(source), Record(None, key=key))
    assert (row["key"], row["label"]) == (key_of("71"), None)


@pytest.mark.parametrize("format", FORMATS)
def test_a_stream_may_read_nothing_in_its_values(registry, format):
    fields = {"id": "$key", "label": "`true`", "time": None, "arrived": None, "sample_rate": None}
    decoder = labels({"format": format, "registry": registry.url, "fields": fields, "heartbeat": None})
    record = Record(label_record(registry, format).value, key="7")
    read = rows(decoded_with_schemas(decoder, *[record] * 2000))
    assert [(row["key"], row["label"]) for row in read] == [(key_of("7"), True)] * 2000


def test_endless_nesting_in_avro(registry):
    prefix = registry.avro(record_schema("Link", next=["null", "Link"]))({"next": None}).value[:5]
    decoded = decoded_with_schemas(
        labels({"format": "avro", "registry": registry.url}), prefix + b"\2" * 10**6
    )
    assert [rejection.reason for rejection in decoded.rejections] == ["too_large"]


@pytest.mark.parametrize("items", ["null", record_schema("Empty", nothing="null")])
def test_an_avro_array_cannot_hold_endless_items_that_take_no_room(registry, items):
    schema = record_schema(
        "Label", id="long", label="boolean", rest=["null", {"type": "array", "items": items}]
    )
    empty = registry.avro(schema)({"id": 1, "label": True, "rest": []}).value
    decoder = labels({"format": "avro", "registry": registry.url})
    assert fate(decoder, empty, "label") is True
    # Half a million, so that the test fails without taking all memory.
    assert fate(decoder, empty[:-1] + b"\x80\x80\x40\0") == "malformed"


@pytest.mark.parametrize("format", FORMATS)
def test_damaged_bodies_each_get_one_fate(registry, format):
    good, chance = label_record(registry, format).value, random.Random(1)
    damaged = [
        good[: chance.randint(5, len(good))] + chance.randbytes(chance.randrange(12)) for _ in range(3000)
    ]
    decoded = decoded_with_schemas(labels({"format": format, "registry": registry.url}), *damaged, good)
    assert len(decoded.events) + len(decoded.rejections) == 3001
    assert rows(decoded)[-1]["key"] == key_of("a")


@pytest.mark.parametrize("format", FORMATS)
def test_schemas_tombstones_and_damage_in_one_batch_read_as_they_do_alone(registry, format):
    chance = random.Random(1)
    old = flat_writer(registry, format, id="string", label="boolean")
    new = flat_writer(registry, format, amount="double", label="boolean", id="string")
    sound = [
        old({"id": "a", "label": True}).value,
        old({"id": "", "label": True}).value,
        new({"id": "é" * 60, "label": False, "amount": 2.5}).value,
    ]
    kinds = [Record(value, key="k") for value in (*sound, *(one[:-1] for one in sound), None, b"", b"\3\0")]
    source = {"format": format, "registry": registry.url, "tombstones": "withdraw"}
    decoder = labels(source | {"fields": {"id": "id || $key", "amount": "amount"}})
    alone = [decoded_with_schemas(decoder, kind) for kind in kinds]
    read = list(map(rows, alone))
    for among in (range(len(kinds)), [0, 2], [2, 5]):
        chosen = chance.choices(among, k=5000)
        together = decoded_with_schemas(decoder, *(kinds[kind] for kind in chosen))
        assert rows(together) == [row for kind in chosen for row in read[kind]]
        assert [(one.row, one.detail) for one in together.rejections] == [
            (row, one.detail) for row, kind in enumerate(chosen) for one in alone[kind].rejections
        ]


def test_a_malformed_neighbour_does_not_change_what_a_filter_on_headers_counts():
    decoder = labels({"each": "items", "filter": {"$headers.kind": "label"}})
    other = Record({"items": [{}, {}, {}]}, headers=[("kind", b"other")])
    assert decoded_with_schemas(decoder, other).filtered == 3
    assert decoded_with_schemas(decoder, other, b"no JSON").filtered == 4


def test_a_missing_extra_is_named_and_files_do_without_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastavro", None)
    monkeypatch.delitem(sys.modules, "recallwatch.decode.formats.avro", raising=False)
    decoder = labels({"format": "avro", "registry": "http://127.0.0.1:1"})
    assert (
        len(decoder.decode_chunk(Chunk([b'{"id": 1, "label": 1}'], np.ones(1, int)), NOW).decoded.events) == 1
    )
    with pytest.raises(UsageError, match=r"recallwatch\[avro\]"):
        decoded_with_schemas(decoder, b"\0\0\0\0\1")
