"""Whole batches read as the libraries read one message."""

import json
import random
import struct
from base64 import b64encode
from dataclasses import replace
from datetime import date
from decimal import Decimal
from io import BytesIO

import fastavro
import jmespath
import numpy as np
import pytest
from google.protobuf import json_format

from recallwatch.decode.expressions.functions import MappingFunctions
from recallwatch.decode.expressions.paths import Expression
from recallwatch.decode.formats import avro_batch
from recallwatch.decode.formats.avro import avro_reader
from recallwatch.decode.formats.nested import column_at
from recallwatch.decode.formats.payloads import UNFITTING_BODY, Json, parse_each
from recallwatch.decode.formats.protobuf import protobuf_reader
from recallwatch.decode.formats.registry import Schema
from recallwatch.decode.scalars import FAILED, MISSING
from recallwatch.model.arrow import printed_singles
from recallwatch.model.messages import combine_messages
from recallwatch.sources.kafka.headers import FetchedHeaders
from recallwatch.sources.kafka.values import FetchedValues
from tests.decode.registry import proto_class, proto_fields, record_schema
from tests.decode.support import NOW, key_of, labels, messages, predictions, rows
from tests.services.kafka import Record

PLAIN = {
    "null": lambda chance: None,
    "boolean": lambda chance: chance.random() < 0.5,
    "int": lambda chance: chance.randint(-300, 300),
    "long": lambda chance: chance.choice([-(2**63), 2**63 - 1, chance.getrandbits(chance.randint(1, 63))]),
    "float": lambda chance: chance.randint(-99, 99) / 4,
    "double": lambda chance: chance.choice([chance.random(), float("inf"), -0.0]),
    "string": lambda chance: chance.choice(["", "a", "é€", "long " * 40]),
    "bytes": lambda chance: chance.randbytes(chance.randrange(4)),
}


def avro_type(chance, depth):
    """A random type, and a maker of its values."""
    name = f"n{chance.getrandbits(32)}"
    kind = chance.choice([*PLAIN, "enum", "fixed", "decimal", "date", *["array", "map", "union"] * depth])
    if kind in PLAIN and not (depth and chance.random() < 0.2):
        return kind, PLAIN[kind]
    if kind == "enum":
        return {"type": kind, "name": name, "symbols": ["A", "B"]}, lambda chance: chance.choice("AB")
    if kind == "fixed":
        return {"type": kind, "name": name, "size": 3}, lambda chance: chance.randbytes(3)
    if kind == "decimal":
        declared = {"type": "bytes", "logicalType": kind, "precision": 9, "scale": 2}
        return declared, lambda chance: Decimal(chance.randint(-9999, 9999)) / 100
    if kind == "date":
        return {"type": "int", "logicalType": kind}, lambda chance: date(2026, 3, chance.randint(1, 31))
    if kind in PLAIN:
        return avro_record(chance, depth - 1)
    inner, make = avro_record(chance, depth - 1) if chance.random() < 0.5 else ("long", PLAIN["long"])
    if kind == "union":
        return ["null", inner, "string"], lambda chance: chance.choice([None, make(chance), "text"])
    if kind == "array":
        return {"type": kind, "items": inner}, lambda c: [make(c) for _ in range(c.randrange(4))]
    return {"type": kind, "values": inner}, lambda c: {key: make(c) for key in "abc"[: c.randrange(4)]}


def avro_record(chance, depth):
    fields = {"a": ("int", PLAIN["int"])} | {name: avro_type(chance, depth) for name in "bcd"}
    declared = record_schema(f"n{chance.getrandbits(32)}", **{name: one for name, (one, _) in fields.items()})
    return declared, lambda chance: {name: make(chance) for name, (_, make) in fields.items()}


def outcome(parsed, names):
    batch, faults = parsed
    return repr([column_at(batch, (name,)).objects() for name in names]), faults


def damaged(chance, body):
    at = chance.randrange(len(body))
    inserted = chance.choice([chance.randbytes(chance.randrange(3)), b"\x81" * chance.randint(8, 12)])
    return body[:at] + inserted + chance.choice([body[at + 1 :], b""])


@pytest.mark.parametrize("seed", range(30))
def test_avro(seed, monkeypatch):
    chance = random.Random(seed)
    declared, make = avro_record(chance, 2)
    parsed, bodies = fastavro.parse_schema(declared), []
    for _ in range(40):
        fastavro.schemaless_writer(body := BytesIO(), parsed, make(chance))
        bodies.append(body.getvalue())
    names = "abcd" if seed % 2 else chance.sample("abcd", 2)
    reader = avro_reader(Schema(json.dumps(declared), {}), None if seed % 2 else dict.fromkeys(names))
    library = fastavro.schemaless_reader

    def by_library(bodies):
        return [library(BytesIO(body), parsed, handle_unicode_errors="replace") for body in bodies], {}

    monkeypatch.setattr(avro_batch, "_BYTES_FOR_A_STEP", 1)
    with monkeypatch.context() as without_library:
        without_library.delattr(fastavro, "schemaless_reader")
        assert outcome(reader(FetchedValues.of(bodies)), names) == outcome(by_library(bodies), names)
    for _ in range(15):
        batch = FetchedValues.of(
            [damaged(chance, body) if chance.random() < 0.5 else body for body in bodies]
        )
        with monkeypatch.context() as without_short_cut:
            without_short_cut.setattr(avro_batch, "_BYTES_FOR_A_STEP", 10**9)
            expected = outcome(reader(batch), names)
        assert outcome(reader(batch), names) == expected


def test_protobuf():
    fields = proto_fields(
        number="sint32",
        text="string",
        kind="shop.Kind",
        next="shop.Node",
        nodes=["shop.Node"],
        all=["double"],
    )
    node = proto_class(
        "Node",
        f"""name: "node.proto" message_type {{name: "Node" {fields}}}
        enum_type {{name: "Kind" value {{name: "A" number: 0}} value {{name: "B" number: 1}}}}""",
    )
    chance = random.Random(1)

    def make(depth):
        given = {
            "number": chance.randint(-2, 2),
            "text": chance.choice(["", "é"]),
            "kind": chance.randrange(3),
        }
        given["all"] = [chance.random() for _ in range(chance.randrange(3))]
        if depth and chance.random() < 0.7:
            given |= {"next": make(depth - 1), "nodes": [make(depth - 1) for _ in range(chance.randrange(3))]}
        return node(**given)

    written = [make(3) for _ in range(100)]
    reader = protobuf_reader(Schema(b64encode(node.DESCRIPTOR.file.serialized_pb), {}), None)
    indexes = [b"\0", b"\2\0"]  # two spellings of the first message type
    bodies = [chance.choice(indexes) + one.SerializeToString() for one in written]
    misled = [b"", b"\1", b"\2", b"\2\1", b"\2\2", b"\4\0\0", b"\x80", b"\0\xff"]
    batch, faults = reader(FetchedValues.of(misled + bodies))
    assert batch == [
        json_format.MessageToDict(one, always_print_fields_with_no_presence=True) for one in written
    ]
    assert sorted(faults) == list(range(len(misled)))


def test_json_is_refused_only_where_python_refuses_it():
    chance = random.Random(1)
    values = [
        "NaN",
        "-Infinity",
        "1e999",
        "9" * 30,
        '"\\ud83d"',
        '"\\uDC00"',
        '"\ud83d"',
        '"é"',
        "[1]",
        "0.5",
    ]
    payloads = [
        f' {{"a": {chance.choice(values)}, "b": {chance.choice(values)}}}'[chance.randrange(2) :].encode(
            chance.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"]), "surrogatepass"
        )
        for _ in range(3000)
    ]
    payloads = [damaged(chance, one) if chance.random() < 0.5 else one for one in payloads]
    expected, refused = parse_each(payloads, json.loads, lambda *_: UNFITTING_BODY)
    found, faults = Json(None).parse(payloads, None)
    assert (repr(found), faults.keys()) == (repr(expected), refused.keys())


ATOMS = ["a", "b", "a.b", "b[0]", "a[-1]", "@", "'x'", "''", "`0`", "`1`", "`true`", "`null`", "`[1, 0]`"]
FORMS = [
    *(f"({{}}) {operator} ({{}})" for operator in ["||", "&&", "==", "!=", "<", ">=", "|"]),
    *[
        "!({})",
        "({})[]",
        "({})[*].a",
        "({})[].b[]",
        "({})[?{}]",
        "({})[?{}].b",
        "({}).*",
        "({})[1:]",
        "({})[1]",
    ],
    *[
        "({}) == 'x'",
        "({}).a",
        "[{}, {}]",
        "{{a: {}}}",
        "length({})",
        "max({})",
        "to_string({})",
        "lower({})",
    ],
    *["contains({}, {})", "join('-', {})", "not_null({}, {}, {})", "if({}, {}, {})", "map(&({}), {})"],
]


def expression(chance, depth):
    if not depth or chance.random() < 0.2:
        return chance.choice(ATOMS)
    return chance.choice(FORMS).format(*(expression(chance, depth - 1) for _ in range(3)))


def document(chance, depth):
    kind = chance.randrange(3) if depth else 0
    if kind == 1:
        return [document(chance, depth - 1) for _ in range(chance.randrange(4))]
    if kind == 2:
        return {name: document(chance, depth - 1) for name in chance.sample("ab", chance.randrange(3))}
    return chance.choice([None, True, False, 0, 1, 0.0, 2.5, "", "x", "Y"])


def by_jmespath(text, event):
    try:
        return jmespath.search(text, event, jmespath.Options(custom_functions=MappingFunctions()))
    except (ValueError, TypeError):
        return "failed"


@pytest.mark.parametrize("depth", [0, 3], ids=["scalars", "collections"])
def test_expressions(depth):
    chance = random.Random(depth)
    # An event with none of the inputs is MISSING instead of failed, so `always` is one of them.
    events = [{"always": 1, "a": document(chance, depth), "b": document(chance, depth)} for _ in range(60)]
    frame = labels().unselected(messages(*events))
    for _ in range(500):
        text = f"always && ({expression(chance, 3)})"
        found = Expression(text).read(frame).objects()
        found = [None if one is MISSING else "failed" if one is FAILED else one for one in found]
        assert repr(found) == repr([by_jmespath(text, event) for event in events]), text


@pytest.mark.parametrize("each", ["a[].b[]", "a[*].b[]", "a.b", "a[0].b", "[].b[]", "$message[].b[]"])
def test_each_and_attributes_read_alike_in_whole_and_in_trimmed_messages(each):
    chance = random.Random(each)

    def mostly(usual):
        return usual if chance.random() < 0.93 else document(chance, 1)

    def entry():
        value = chance.choice([{"stringValue": "x"}, {"intValue": 0}, {"boolValue": False}, {}])
        return mostly({"key": mostly(chance.choice("kl")), "value": mostly(value)})

    def some(make):
        return mostly([make() for _ in range(chance.randrange(4))])

    def event():
        return mostly({"id": chance.getrandbits(40), "score": 1, "unread": 1, "all": some(entry)})

    def message():
        outer = chance.choice([{"b": some(event)}, some(lambda: mostly({"b": some(event)}))])
        return json.dumps(chance.choice([{"a": outer}, outer]))

    def read(key, whole):
        """Only a key that is spelt out is looked up for the whole column, and `@` needs the whole message."""
        found = f"attribute(all, {key})"
        segments = [found, f"{found} || id", f"unread && {found}", f"to_string(!{found})"]
        stream = {"each": each, "filter": f"{found} != `0`", "heartbeat": "@ == `7`" if whole else None}
        decoded = predictions(threshold=0.5, segments=segments, predictions=stream).decode(batch, NOW)
        return (
            [[*row.values()] for row in rows(decoded)],
            decoded.filtered,
            [one.row for one in decoded.rejections],
        )

    batch = messages(*(message() for _ in range(600)))
    trimmed = read("'k'", whole=False)
    assert len(trimmed[0]) > 50
    assert trimmed == read("'k'", whole=True) == read("lower('k')", whole=True)


def test_headers_read_from_fetched_bytes():
    chance = random.Random(1)
    headers = [
        [
            (chance.choice("abé"), chance.choice([None, b"", b"x", b"\xff"]))
            for _ in range(chance.randrange(4))
        ]
        for _ in range(200)
    ]
    pieces = [messages(*(Record("{}", headers=one) for one in part)) for part in (headers[:90], headers[90:])]
    pieces[0] = replace(pieces[0], headers=FetchedHeaders.of(pieces[0].headers))
    fetched = FetchedHeaders.of(combine_messages(pieces).between(7, 150).headers)
    assert list(fetched) == headers[7:150]
    for name in "aéz":
        last = [
            {key: value for key, value in pairs if value is not None}.get(name) for pairs in headers[7:150]
        ]
        assert fetched.named(name).all() == last


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
def test_maps_of_scores(task):
    chance, limits = random.Random(1), {"a": 0.25, "strict": 0.75, "*": 0.5}
    events = [
        {
            "id": number,
            "model": chance.choice(["strict", "lax"]),
            "score": {
                name: chance.choice([0, 0.25, 0.5, 0.75, 1] * 4 + ["0.5", "high"])
                for name in chance.sample("abcd", chance.randint(1, 4))
            },
        }
        for number in range(300)
    ]

    def expected(event):
        scores = {name: float(score) for name, score in event["score"].items()}
        if task == "multiclass":
            return [max(scores, key=scores.get)]
        usual = limits.get(event["model"], limits["*"])
        return sorted(name for name, score in scores.items() if score >= limits.get(name, usual))

    monitor = {"threshold": limits} if task == "multilabel" else {}
    decoded = predictions(task=task, **monitor).decode(messages(*events), NOW)
    readable = [event for event in events if "high" not in event["score"].values()]
    assert [(row["key"], row["classes"]) for row in rows(decoded)] == [
        (key_of(str(event["id"])), expected(event)) for event in readable
    ]
    assert [one.reason for one in decoded.rejections] == ["bad_score"] * (len(events) - len(readable))


def test_single_precision_reads_alike_by_the_batch_and_by_the_library():
    singles = struct.unpack("5000f", random.Random(1).randbytes(20_000))
    one = fastavro.read.LOGICAL_READERS["float-as-printed"]
    np.testing.assert_array_equal(printed_singles(singles), list(map(one, singles)))
    assert (printed_singles([np.float32(0.7)]), printed_singles([])) == ([0.7], [])
