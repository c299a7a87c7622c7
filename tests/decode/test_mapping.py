import pytest
import yaml
from pydantic import ValidationError

from recallwatch.config.streams import LabelSource, PredictionStream, meaning
from recallwatch.errors import UsageError
from tests.decode.support import NOW, STAMP, fate, key_of, labels, messages, predictions, rows
from tests.services.kafka import Record

DOCUMENT = {
    "label": 1,
    "a": {"b": [{"c": "first"}, {"c": "last", "k": 2}], "risk id": "spaced"},
    "x.y": "dotted",
    'q"': "quoted",
    "txn-id": "dashed",
    "body": '{"id": "inner"}',
}


@pytest.mark.parametrize(
    ("path", "id"),
    [
        ("a.b[0].c", "first"),
        ("a.b[-1].c", "last"),
        ("a.risk id", "spaced"),
        ("txn-id", "dashed"),
        ('"x.y"', "dotted"),
        (r'"q\""', "quoted"),
        ("a.b[?k == `2`].c | [0]", "last"),
        ("nothing.here || a.b[0].c", "first"),
        ("join(':', [a.b[0].c, to_string(label), '$key'])", "first:1:$key"),
        ("from_json(body).id", "inner"),
        ("split(\"txn-id\", 's')[1]", "hed"),
        ("$key", '{"k": 5}'),
        ("$key.k", "5"),
        ("$headers.x-request-id", "newer"),
        ("$timestamp", str(STAMP)),
    ],
)
def test_where_a_field_can_come_from(path, id):
    record = Record(DOCUMENT, key={"k": 5}, headers=[("x-request-id", b"older"), ("x-request-id", b"newer")])
    assert fate(labels({"fields": {"id": path}}), record, "key") == key_of(id)


@pytest.mark.parametrize(
    "path", ["a.b[2].c", "a.b.c", "label.x", "label[0]", "$key.k", "$headers.h", "abs(a)"]
)
def test_a_path_that_finds_nothing(path):
    assert fate(labels({"fields": {"id": path}}), Record(DOCUMENT, key="text")) == "missing_id"


def test_keys_and_headers_are_asked_for_only_when_read():
    def wants(id):
        decoder = labels({"fields": {"id": id}})
        return decoder.wants_keys, decoder.wants_headers

    assert [wants(id) for id in ("id", "$key", "$headers.id")] == [
        (False, False),
        (True, False),
        (False, True),
    ]


def test_the_parts_of_an_id_do_not_run_together():
    decoder = labels({"fields": {"id": ["a", "b"]}})

    def key(a, b):
        return fate(decoder, {"a": a, "b": b, "label": 1}, "key")

    assert key(1, 23) == key("1", 23.0)
    assert len({key(1, 23), key(12, 3), key(23, 1), key("1:", "23"), key("1", ":23")}) == 5
    assert key(1, None) == "missing_id"


def test_constants():
    decoder = predictions(
        predictions={
            "fields": {
                "model": {"constant": "v`7"},
                "prediction": {"constant": True},
                "amount": {"constant": 5},
            }
        }
    )
    row = fate(decoder, {"id": 1, "model": "other", "prediction": 0})
    assert (row["model"], row["flagged"], row["amount"]) == ("v`7", True, 5)
    assert fate(labels({"fields": {"label": {"constant": 1}}}), {"id": 1}, "label") is True


def test_values_as_yaml_reads_them():
    decoder = labels(yaml.safe_load("values: {no: 1, yes: 0, 2: yes, Fraud: 1, undone: null}"))
    found = [
        fate(decoder, {"id": 1, "label": v}, "label") for v in ("no", "Yes", 2.0, "FRAUD", "undone", "x")
    ]
    assert found == [True, False, True, True, None, "unknown_class"]


def test_any_other_value_is_neither_a_null_nor_a_plain_yes():
    decoder = labels({"values": {"fraud": 1, "*": 0}})
    assert [fate(decoder, {"id": 1, "label": v}, "label") for v in ("ok", None, True)] == [False, None, True]


def test_a_prediction_mapped_to_null_is_not_read_from_the_score():
    decoder = predictions(threshold=0.5, predictions={"values": {"error": None}})
    assert fate(decoder, {"id": 1, "prediction": "error", "score": 0.9}) == "unknown_class"


def test_values_name_merge_and_drop_classes():
    decoder = labels({"values": {0: "cat", "kitten": "cat", "noise": None}}, task="multilabel")
    assert fate(decoder, {"id": 1, "label": [0, "kitten", "noise", "dog"]}, "classes") == ["cat", "dog"]


def test_an_expression_invents_no_label():
    assert fate(labels({"fields": {"label": "verdict == 'fraud'"}}), {"id": 1}) == "missing_label"
    assert fate(labels({"fields": {"label": "a[?k].v | [0]"}}), {"id": 1, "a": []}) == "missing_label"
    assert fate(labels({"fields": {"label": "length(a) > `0`"}}), {"id": 1, "a": 5}) == "unknown_class"


@pytest.mark.parametrize(
    ("condition", "fields", "expected"),
    [
        ({"kind": "a"}, {"kind": "a"}, True),
        ({"kind": "a"}, {"kind": "b"}, "filtered"),
        ({"kind": "a"}, {}, "filtered"),
        ({"kind": ["a", 7], "live": True}, {"kind": "7", "live": "true"}, True),
        ({"kind": ["a", 7], "live": True}, {"kind": "a", "live": "false"}, "filtered"),
        ({"error": None}, {}, True),
        ({"error": None}, {"error": {}}, "filtered"),
        ("live", {"live": "false"}, "filtered"),
        ("!error", {}, True),
        ("n > `3` && starts_with(kind, 'a')", {"n": 4, "kind": "ab"}, True),
        ("starts_with(kind, 'a')", {}, "filtered"),
        ("starts_with(kind, 'a')", {"kind": 5}, "bad_filter"),
    ],
)
def test_filters(condition, fields, expected):
    assert fate(labels({"filter": condition}), {"id": 1, "label": 1, **fields}, "label") == expected


def test_a_filter_on_headers_passes_over_other_formats():
    decoder = labels({"filter": {"$headers.kind": "label"}})
    assert fate(decoder, Record(b"\x89PNG", headers=[("kind", b"image")])) == "filtered"
    assert fate(decoder, Record(b"\x89PNG", headers=[("kind", b"label")])) == "malformed"


def test_many_events_in_a_message():
    decoder = labels({"each": "items", "fields": {"time": "$message.sent"}})
    batch = messages(
        {"sent": 1_700_000_000, "items": [{"id": "a", "label": 1}, 5, {"id": "b", "label": 0}]},
        {"items": []},
        {"other": 1},
        {"heartbeat": True},
        {"items": [{"id": "c"}, {"id": "d", "label": 1}]},
    )
    decoded = decoder.decode(batch, NOW)
    assert [(row["key"], row["time"], row["label"]) for row in rows(decoded)] == [
        (key_of("a"), 1_700_000_000_000, True),
        (key_of("b"), 1_700_000_000_000, False),
        (key_of("d"), STAMP, True),
    ]
    assert [(r.row, r.reason) for r in decoded.rejections] == [
        (0, "missing_id"),
        (2, "malformed"),
        (4, "missing_label"),
    ]
    assert (decoded.filtered, decoded.heartbeat) == (2, STAMP)


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_a_tombstone_can_withdraw(task):
    decoder = labels({"tombstones": "withdraw", "filter": {"kind": "a"}, "fields": {"id": "$key"}}, task=task)
    row = fate(decoder, Record(None, key="7"))
    assert (row["key"], row["time"], row["label"], row.get("classes", [])) == (key_of("7"), STAMP, None, [])


def test_segments_are_paths_or_named_fields():
    decoder = predictions(segments=["card.brand", "country"], predictions={"fields": {"country": "to.iso"}})
    row = fate(decoder, {"id": 1, "prediction": 1, "card": {"brand": "visa"}, "to": {"iso": "DE"}})
    assert (row["card.brand"], row["country"], decoder.paths["country"]) == ("visa", "DE", "to.iso")


@pytest.mark.parametrize(
    ("stream", "message"),
    [
        ({"fields": {"scroe": "p"}}, "did you mean 'score'"),
        ({"fields": {"id": "a[?"}}, "neither a path nor a JMESPath expression"),
        ({"fields": {"id": "$header.id"}}, r"there is no \$header;"),
        ({"fields": {"id": "upper(a)"}}, "no function upper"),
        ({"fields": {"id": "trim(a, b)"}}, "takes 1 argument"),
        ({"fields": {"id": "a[?b == $key]"}}, "inside a projection"),
        ({"values": {"block": "fraud"}}, "'block' must map to 1, 0 or null"),
        ({"fields": {"prediction": False}}, "give a path"),
        ({"filter": {"a": {"b": 1}}}, "write a nested field as a.b"),
        ({"format": "avro", "registry": "http://me:secret@127.0.0.1:1"}, "credentials go in username"),
        ({"format": "avro"}, "avro needs registry.url"),
        ({"registry": "http://127.0.0.1:1"}, "registry needs format"),
    ],
)
def test_a_wrong_mapping_is_refused_before_any_event(stream, message):
    with pytest.raises((UsageError, ValidationError), match=message):
        predictions(predictions=stream)


def test_meaning_holds_only_what_changes_stored_events():
    stream = PredictionStream(
        topic="t",
        format="avro",
        registry={"url": "http://127.0.0.1:1", "username": "u", "password": "secret"},
        fields={"id": "a.b", "score": "score", "country": "to.iso"},
    )
    assert meaning(stream) == {"topic": "t", "fields.id": "a.b"}
    source = LabelSource(name="n", values={True: 0}, filter={"k": [1]}, positives_only=True, heartbeat="ping")
    assert meaning(source) == {"values": {"true": 0}, "filter": {"k": [1]}}
