"""Registries that are slow, away or misconfigured, and messages that no registry can explain."""

import json
import random
import socket
import threading
import time

import pytest
from confluent_kafka.schema_registry import SchemaReference

from recallwatch.decode.formats import registry as registry_client
from recallwatch.decode.formats import schema_cache
from recallwatch.decode.formats.registry import RegistryUnavailable
from recallwatch.decode.formats.schema_cache import SchemaPending
from tests.decode.registry import Registry, flat_writer, record_schema
from tests.decode.support import NOW, decoded_with_schemas, fate, labels, messages, predictions
from tests.services.kafka import Record

STRAY_ID, STRAY_GUID = b"\0\0\0\0\x09body", b"\1" + b"sixteen bytes..." + b"body"


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setattr(schema_cache, "_RETRY_SECONDS", 0.01)
    with Registry() as running:
        yield running


def label_record(registry, format):
    return flat_writer(registry, format, id="string", label="boolean")({"id": "a", "label": True})


def label_decoder(registry, format="avro", **settings):
    return labels({"topic": "topic", "format": format, "registry": registry.url, **settings})


def once_recovered(decoder, *events):
    deadline = time.monotonic() + 30
    while True:
        try:
            return decoded_with_schemas(decoder, *events)
        except RegistryUnavailable:
            assert time.monotonic() < deadline
            time.sleep(0.005)


def test_decoding_does_not_wait_for_a_slow_registry_and_asks_once(registry):
    decoder, record = label_decoder(registry), label_record(registry, "avro")
    registry.gate = threading.Event()
    for _ in range(20):
        with pytest.raises(SchemaPending, match=f"{registry.url} has not yet answered"):
            decoder.decode(messages(record), NOW)
    registry.gate.set()
    assert len(decoded_with_schemas(decoder, record).events) == 1
    assert registry.requests == 1


@pytest.mark.parametrize("in_header", [False, True], ids=["number", "guid"])
@pytest.mark.parametrize("has_served", [False, True])
@pytest.mark.parametrize(
    "failure",
    [(500, {}), (429, {}), (403, {}), (404, {"error_code": 404}), (404, "no page"), (200, "a login page")],
)
def test_no_record_is_skipped_while_the_registry_fails(registry, failure, has_served, in_header):
    decoder = label_decoder(registry)
    if has_served:
        assert fate(decoder, label_record(registry, "avro"), "label") is True
    write = registry.avro(record_schema("Newer", id="long", label="boolean"), in_header=in_header)
    record = write({"id": 1, "label": True})
    registry.failure = failure
    with pytest.raises(RegistryUnavailable, match=registry.url):
        decoded_with_schemas(decoder, record)
    registry.failure = None
    assert len(once_recovered(decoder, record).events) == 1


@pytest.mark.parametrize("listening", [False, True], ids=["refuses", "hangs"])
def test_a_registry_that_does_not_answer(monkeypatch, listening):
    monkeypatch.setattr(registry_client, "_TIMEOUT_SECONDS", 0.1)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listening:
            silent.listen()
        decoder = labels({"format": "avro", "registry": f"http://127.0.0.1:{silent.getsockname()[1]}"})
        with pytest.raises(RegistryUnavailable, match="cannot be reached"):
            decoded_with_schemas(decoder, STRAY_ID)


def test_credentials(registry, tmp_path):
    record = label_record(registry, "avro")

    def read(**credentials):
        return fate(
            labels({"format": "avro", "registry": {"url": registry.url, **credentials}}), record, "label"
        )

    registry.authorization = "Basic dXNlcjpyaWdodA=="
    assert read(username="user", password="right") is True
    with pytest.raises(RegistryUnavailable, match="refuses the credentials") as refusal:
        read(username="user", password="mistyped")
    assert "mistyped" not in str(refusal.value)
    registry.authorization = "Bearer abc"
    (tmp_path / "token").write_text("abc\n")
    assert read(token_file=tmp_path / "token") is True


def test_what_the_registry_cannot_explain_is_rejected(registry):
    decoder = labels({"format": "avro", "registry": registry.url})
    assert fate(decoder, b"\0\0\0\0\x09body") == "unknown_schema"
    assert registry.requests == 1
    assert fate(decoder, label_record(registry, "protobuf")) == "unknown_schema"
    assert fate(decoder, {"id": 1, "label": 1}) == "malformed"
    assert fate(decoder, label_record(registry, "avro").value[:-2]) == "malformed"


@pytest.mark.parametrize("stray", [STRAY_ID, STRAY_GUID, b"\0\xff\xff\xff\xffbody"])
@pytest.mark.parametrize("has_guids", [False, True])
@pytest.mark.parametrize("denies_unknown", [False, True])
def test_a_lone_stray_is_rejected_by_every_kind_of_registry(registry, stray, has_guids, denies_unknown):
    record = label_record(registry, "avro")
    registry.has_guids, registry.denies_unknown = has_guids, denies_unknown
    decoder = label_decoder(registry)
    assert fate(decoder, stray) == "unknown_schema"
    assert fate(decoder, record, "label") is True


def test_a_stray_guid_is_rejected_where_the_topic_has_no_subject(registry):
    registry.has_guids = False
    assert fate(label_decoder(registry), STRAY_GUID) == "unknown_schema"


def test_a_schema_whose_reference_is_denied_is_waited_for(registry):
    registry.register("card", {"schema": json.dumps(record_schema("Card", brand="string"))})
    schema = record_schema("Label", id="long", label="boolean", card="Card")
    write = registry.avro(schema, [SchemaReference("Card", "card", 1)])
    record = write({"id": 1, "label": True, "card": {"brand": "visa"}})
    del registry.entries["/subjects/card/versions/1"]
    registry.denies_unknown = True
    with pytest.raises(RegistryUnavailable, match="subjects/card"):
        decoded_with_schemas(label_decoder(registry), record)


@pytest.mark.parametrize("gives_highest_id", [False, True])
def test_many_different_strays_share_their_requests_and_one_decoding(registry, monkeypatch, gives_highest_id):
    record, chance = label_record(registry, "avro"), random.Random(1)
    registry.has_guids, registry.gives_highest_id = False, gives_highest_id
    numbers = 10_000 if gives_highest_id else 30
    strays = [b"\0" + chance.randbytes(9) for _ in range(numbers)]
    strays += [b"\1" + chance.randbytes(20) for _ in range(10_000)]
    decoder, decodings = label_decoder(registry), []
    decode = decoder._decode
    monkeypatch.setattr(decoder, "_decode", lambda *given: decodings.append(1) or decode(*given))
    decoded = decoded_with_schemas(decoder, *strays, record)
    assert (len(decoded.events), len(decoded.rejections)) == (1, len(strays))
    assert len(decodings) == 2
    assert registry.requests < 80


def test_a_refusal_outlasts_a_held_batch_but_not_a_later_registration(registry, monkeypatch):
    monkeypatch.setattr(schema_cache, "_REFUSALS_LAST_SECONDS", 0)
    record, decoder = label_record(registry, "avro"), label_decoder(registry, fields={"id": "$key.id"})
    record = Record(record.value, key=record.value)
    entries, registry.entries = registry.entries, {}
    assert fate(decoder, record) == "unknown_schema"
    registry.entries = entries
    assert fate(decoder, record, "label") is True


def test_an_id_is_looked_up_in_the_context_of_the_topics_subject(registry):
    event = {"id": 1, "score": 0.25, "amount": 129.0}
    record = registry.avro(record_schema("Ours", id="long", score="double", amount="double"))(event)
    ours = registry.entries["/schemas/ids/300"]
    theirs = record_schema("Theirs", id="long", amount="double", score="double")
    registry.entries["/schemas/ids/300"] = ours | {"schema": json.dumps(theirs)}
    registry.in_other_context["/schemas/ids/300", "topic-value"] = ours
    stream = {"topic": "topic", "format": "avro", "registry": registry.url}
    assert fate(predictions(threshold=0.5, predictions=stream), record, "score") == 0.25


def test_subjects_need_not_be_named_after_the_topic(registry):
    assert fate(label_decoder(registry, topic="other"), label_record(registry, "avro"), "label") is True


def test_confluent_clouds_headers_go_with_a_token(registry):
    record = label_record(registry, "avro")
    settings = {"url": registry.url, "token": "abc", "logical_cluster": "lsrc-1", "identity_pool": "pool-2"}
    assert fate(labels({"format": "avro", "registry": settings}), record, "label") is True
    assert registry.last_headers["target-sr-cluster"] == "lsrc-1"
    assert registry.last_headers["Confluent-Identity-Pool-Id"] == "pool-2"


def test_protobuf_waits_for_a_registry_that_serializes(registry):
    decoder, record = label_decoder(registry, "protobuf"), label_record(registry, "protobuf")
    registry.serializes = False
    with pytest.raises(RegistryUnavailable, match=r"Redpanda does so before version 25\.2"):
        decoded_with_schemas(decoder, record)
    registry.serializes = True
    assert len(once_recovered(decoder, record).events) == 1


@pytest.mark.parametrize("format", ["avro", "json_schema"])
@pytest.mark.parametrize(
    ("prefix", "name"), [(b"\3\0" + bytes(range(16)), "AWS Glue"), (b"\0" + (7).to_bytes(8), "Apicurio")]
)
def test_other_registries_prefixes_are_named(registry, format, prefix, name):
    [rejection] = decoded_with_schemas(label_decoder(registry, format), prefix + b"{}").rejections
    assert name in rejection.detail


def test_a_bare_body_under_apicurios_header_is_not_taken_for_an_id(registry):
    record = Record(label_record(registry, "avro").value, headers=[("apicurio.value.globalId", bytes(8))])
    [rejection] = decoded_with_schemas(label_decoder(registry), record).rejections
    assert "Apicurio" in rejection.detail
