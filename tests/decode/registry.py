"""A small schema registry on loopback, and Confluent's own serializers writing against it."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import json_format, message_factory, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool

from tests.services.kafka import Record


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        subject = unquote(urlsplit(self.path).path.split("/")[2])
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._answer(200, self.server.register(subject, schema))

    def do_GET(self):
        registry, url = self.server, urlsplit(self.path)
        path, query = unquote(url.path), dict(parse_qsl(url.query))
        registry.requests += 1
        registry.last_headers = self.headers
        if registry.gate:
            registry.gate.wait(60)
        if registry.authorization not in (None, self.headers["Authorization"]):
            return self._answer(401, {"error_code": 401})
        if registry.failure:
            return self._answer(*registry.failure)
        is_past_int32 = path.startswith("/schemas/ids/") and int(path.split("/")[3]) >= 2**31
        if is_past_int32 or ("/guids/" in path and not registry.has_guids):
            return self._answer(404, {"error_code": 404, "message": "HTTP 404 Not Found"})
        entry = registry.entry(path, query.get("subject"))
        if entry is None and registry.denies_unknown:
            return self._answer(403, {"error_code": 403, "message": "Forbidden (missing required ACLs)"})
        if entry is None:
            return self._answer(404, {"error_code": 40403, "message": "Schema not found"})
        is_serialized = registry.serializes and query.get("format") == "serialized"
        if entry.get("schemaType") == "PROTOBUF" and not is_serialized:
            entry = {**entry, "schema": 'syntax = "proto3";'}
        if registry.gives_highest_id and query.get("fetchMaxId"):
            entry = {**entry, "maxId": max(one["id"] for one in registry.entries.values())}
        return self._answer(200, entry)

    def _answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class Registry(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.client = SchemaRegistryClient({"url": self.url})
        self.entries = {}
        self.requests = 0
        self.authorization = None
        self.failure = None
        self.gate = None  # An event that each answer waits for.
        self.has_guids = True  # Karapace and Apicurio have none.
        self.denies_unknown = False  # Redpanda does so when it has ACLs.
        self.serializes = True
        self.gives_highest_id = True
        self.in_other_context = {}
        self._registered = {}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def entry(self, path, subject):
        """It is as strict about the subject as any registry: Confluent's would fall back to the id alone."""
        entry = self.in_other_context.get((path, subject)) or self.entries.get(path)
        return entry if entry and subject in (None, entry["subject"]) else None

    def register(self, subject, schema):
        if (subject, schema["schema"]) not in self._registered:
            id, guid = 300 + len(self._registered), str(uuid.uuid4())
            version = 1 + sum(known == subject for known, _ in self._registered)
            entry = {**schema, "id": id, "guid": guid, "subject": subject, "version": version}
            self._registered[subject, schema["schema"]] = entry
            for path in (
                f"schemas/ids/{id}",
                f"schemas/guids/{guid}",
                f"subjects/{subject}/versions/{version}",
                f"subjects/{subject}/versions/latest",
            ):
                self.entries[f"/{path}"] = entry
        return self._registered[subject, schema["schema"]]

    def avro(self, schema, references=(), **options):
        declared = Schema(json.dumps(schema), "AVRO", list(references))
        return _writer(lambda conf: AvroSerializer(self.client, declared, conf=conf), **options)

    def json_schema(self, **options):
        declared = json.dumps({"title": "Event", "type": "object"})
        return _writer(lambda conf: JSONSerializer(declared, self.client, conf=conf), **options)

    def protobuf(self, kind, **options):
        write = _writer(lambda conf: ProtobufSerializer(kind, self.client, conf=conf), **options)
        return lambda event: write(json_format.ParseDict(event, kind()))


def _writer(serializer_for, in_header=False, part="value"):
    conf = {"subject.name.strategy.type": "TOPIC"}
    serializer = serializer_for(
        conf | ({"schema.id.serializer": header_schema_id_serializer} if in_header else {})
    )

    def write(event):
        context = SerializationContext("topic", part, [])
        return Record(serializer(event, context), headers=context.headers)

    return write


def record_schema(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": k, "type": v} for k, v in fields.items()]}


def proto_class(name, *files, imports=()):
    """A message class from descriptors in text format, which need no compiler."""
    pool = DescriptorPool()
    for module in imports:
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    for text in files:
        pool.Add(text_format.Parse(f'syntax: "proto3" package: "shop" {text}', FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"shop.{name}"))


def proto_fields(**kinds):
    """A kind is a scalar type, or the full name of a message or an enum; in a list, it is repeated."""
    fields = []
    for number, (name, kind) in enumerate(kinds.items(), 1):
        label, kind = ("REPEATED", kind[0]) if isinstance(kind, list) else ("OPTIONAL", kind)
        declared = f'type_name: ".{kind}"' if "." in kind else f"type: TYPE_{kind.upper()}"
        fields.append(f'field {{name: "{name}" number: {number} label: LABEL_{label} {declared}}}')
    return " ".join(fields)


def flat_writer(registry, format, **kinds):
    """A writer of flat events whose fields are strings, doubles and booleans."""
    if format == "avro":
        return registry.avro(record_schema("Event", **kinds))
    if format == "json_schema":
        return registry.json_schema()
    fields = proto_fields(**{name: kind.replace("boolean", "bool") for name, kind in kinds.items()})
    return registry.protobuf(
        proto_class("Event", f'name: "event.proto" message_type {{name: "Event" {fields}}}')
    )
