"""Seeded traffic for each feature, and the monitor that reads it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from random import Random

import fastavro
import msgspec
import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.decode.decoder import label_decoder, prediction_decoder
from tests.benchmarks.ours import monitor_for
from tests.benchmarks.workload import COUNTRIES, DAY, SPAN, THRESHOLD
from tests.decode.recipes import RECIPES
from tests.decode.registry import proto_class, proto_fields, record_schema
from tests.decode.support import messages
from tests.services.kafka import Record, encode

LABELLED = 0.25  # of the items
SOUND_EVERY = 10  # of the messages on a damaged topic
RECIPE_SPAN = DAY // 2  # within the shortest horizon


@dataclass
class Traffic:
    monitor: dict
    topics: dict  # by the names in `monitor`: events with a `time`, or records
    events: int  # as the monitor counts them, which is not by message
    rejected: int = 0
    is_damaged: bool = False


@dataclass(frozen=True)
class Case:
    traffic: Callable  # of a size and the time
    wire: str | None = "json"  # the format of the topics, if `run` applies
    files: str | None = "jsonl"  # that of the files, if the other interfaces apply
    share: float = 1  # of the large size
    partitions: int = 4
    codec: str = "none"
    single_records: bool = False


def scored(random, items, copies):
    """Settings, what each prediction says, and each item's truth."""
    chance = random.random(items) ** 8
    scores = np.clip(np.repeat(chance, copies) + random.normal(0, 0.02, items * copies), 0, 1).round(4)
    return {"threshold": THRESHOLD}, {"score": scores.tolist()}, (random.random(items) < chance).tolist()


def classified(random, items, copies, classes, task, as_scores=False):
    """Common classes and rare ones. Four predictions in five are right."""
    names = np.array([f"class-{number}" for number in range(classes)], object)
    shape = (items, 3 if task == "multilabel" else 1)
    truth, other = (random.random((2, *shape)) ** 3 * classes).astype(int)
    said = np.where(random.random(shape) < 0.8, truth, other)
    lengths = random.integers(4, size=items).tolist()

    def named(codes):
        if task == "multiclass":
            return names[codes[:, 0]].tolist()
        return [tags[:length] for tags, length in zip(names[codes].tolist(), lengths, strict=True)]

    if not as_scores:
        return {"task": task}, {"prediction": named(said)}, named(truth)
    scores = random.random((items, classes)) * 0.5
    np.put_along_axis(scores, said[:, :1], 0.5 + random.random((items, 1)) / 2, axis=1)
    keys = names.tolist()
    maps = [dict(zip(keys, row, strict=True)) for row in scores.round(4).tolist()]
    return (
        {"task": task, **({"threshold": THRESHOLD} if task == "multilabel" else {})},
        {"score": maps},
        named(truth),
    )


def payments(size, now, verdicts=scored, segments=(), models=1, shadows=0):
    """Each item is decided by one of the models, and scored by every shadow."""
    random, copies = np.random.default_rng(size), 1 + shadows
    items = round(size / (copies + LABELLED))
    ids = np.array([f"pay_{bits:016x}" for bits in random.integers(1 << 63, size=items).tolist()], object)
    made = now - np.sort(random.integers(1, SPAN, items))[::-1]
    settings, said, truth = verdicts(random, items, copies)
    shadow = [f"shadow-{number}" for number in range(shadows)]
    deciding = random.integers(models, size=items).tolist()
    of_items = {
        "id": ids,
        "time": made,
        "amount": random.lognormal(3.5, 1, items).round(2),
        "country": random.choice(COUNTRIES, items),
    }
    for number, values in enumerate(segments):
        names = np.array([f"value-{value}" for value in range(values)], object)
        of_items[f"segment_{number}"] = names[(random.random(items) ** 2 * values).astype(int)]
    columns = {name: np.repeat(column, copies).tolist() for name, column in of_items.items()} | said
    columns["model"] = [name for model in deciding for name in (f"v{model}", *shadow)]
    predictions = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    known = np.minimum(made + random.exponential(3 * DAY, items).astype(int), now)
    chosen = np.flatnonzero(random.random(items) < LABELLED)
    labels = [
        {"id": ids[item], "time": int(known[item]), "label": truth[item]}
        for item in chosen[np.argsort(known[chosen])].tolist()
    ]
    monitor = monitor_for("predictions", "labels", None) | settings
    monitor |= {"unlabelled": "unknown", "shadow": shadow, "segments": [*of_items][3:]}
    if "task" in settings:
        del monitor["cost"]
    return Traffic(monitor, {"predictions": predictions, "labels": labels}, len(predictions) + len(labels))


def judged(size, now):
    """A judge that errs, and people who judge a tenth of its items again."""
    traffic, random = payments(size, now), Random(size)
    truths = traffic.topics["labels"]
    verdicts = [one | {"label": one["label"] != (random.random() < 0.03)} for one in truths]
    monitor = traffic.monitor | {"labels": [{"topic": "audits"}, {"topic": "labels"}]}
    topics = traffic.topics | {"labels": verdicts, "audits": truths[::10]}
    return Traffic(monitor, topics, traffic.events + len(topics["audits"]))


def with_settings(size, now, settings, **options):
    traffic = payments(size, now, **options)
    return replace(traffic, monitor=traffic.monitor | settings)


def mostly_malformed(size, now):
    traffic = payments(size, now)
    sound = sum(len(events[::SOUND_EVERY]) for events in traffic.topics.values())
    return replace(traffic, rejected=traffic.events - sound, is_damaged=True)


def from_recipe(build, size, now):
    """Copies of the tests' events, traps included, for the recipe's last monitor."""
    sample = build(now)
    name, given = [*sample.monitors.items()][-1]
    monitor, events = Monitor(**given), 0
    decoders = [(monitor.predictions, prediction_decoder(monitor))]
    for stream, decoder in decoders + [(source, label_decoder(monitor, source)) for source in monitor.labels]:
        decoded = decoder.decode(messages(*sample.topics[stream.topic]), now)
        events += len(decoded.events) + decoded.filtered + len(decoded.rejections)
    copies, topics = max(size // events, 1), {topic: [] for topic in sample.topics}
    for copy in range(copies):
        time = (now - RECIPE_SPAN * (copies - copy) // copies) // 1000 * 1000
        for topic, written in build(time, copy).topics.items():
            topics[topic] += [
                replace(one, timestamp=time) if isinstance(one, Record) else {"time": time, **one}
                for one in written
            ]
    return Traffic(given, topics, events * copies, len(sample.rejected.get(name, ())) * copies)


def encoder(wire, sample, registry):
    """Confluent's serializers give the prefix. For whole messages they are too slow."""
    if wire == "json":
        return msgspec.json.encode
    if wire == "json_schema":
        prefix = registry.json_schema()(sample).value[:5]
        return lambda event: prefix + msgspec.json.encode(event)
    if wire == "protobuf":
        kinds = {str: "string", int: "int64", float: "double", bool: "bool"}
        fields = proto_fields(**{name: kinds[type(value)] for name, value in sample.items()})
        kind = proto_class("Event", f'name: "event.proto" message_type {{name: "Event" {fields}}}')
        prefix = registry.protobuf(kind)(sample).value[:6]
        return lambda event: prefix + kind(**event).SerializeToString()
    kinds = {str: "string", int: "long", float: "double", bool: "boolean"}
    schema = record_schema("Event", **{name: kinds[type(value)] for name, value in sample.items()})
    prefix, parsed = registry.avro(schema)(sample).value[:5], fastavro.parse_schema(schema)

    def in_avro(event):
        fastavro.schemaless_writer(body := BytesIO(), parsed, event)
        return prefix + body.getvalue()

    return in_avro


def records(traffic, topic, wire, registry):
    """A damaged message is cut short, printed as Python prints it, or noise."""
    events, random = traffic.topics[topic], Random(0)
    write = encoder(wire, events[0], registry)
    for number, event in enumerate(events):
        if isinstance(event, Record):
            yield replace(event, value=encode(event.value))
            continue
        value = write(event)
        if traffic.is_damaged and number % SOUND_EVERY:
            value = random.choice([value[:-1], repr(event).encode(), b"?" + random.randbytes(len(value))])
        yield Record(value, key=event.get("id"), timestamp=event["time"])


def on_wire(monitor, wire, registry):
    framing = {} if wire == "json" else {"format": wire, "registry": registry.url}
    labels = [source | framing for source in monitor["labels"]]
    return monitor | {"predictions": monitor["predictions"] | framing, "labels": labels}


def _classes(task, classes, share=1, **options):
    verdicts = partial(classified, classes=classes, task=task, **options)
    return Case(partial(payments, verdicts=verdicts), share=share)


def _recipe(name, **options):
    return Case(partial(from_recipe, RECIPES[name]), share=0.3, **options)


CASES = {
    "JSON": Case(payments),
    "CSV": Case(payments, wire=None, files="csv"),
    "Parquet": Case(payments, wire=None, files="parquet"),
    "workbook": Case(payments, wire=None, files="xlsx", share=0.1),
    "JSON Schema": Case(payments, wire="json_schema", files=None),
    "Avro": Case(payments, wire="avro", files=None),
    "Protobuf": Case(payments, wire="protobuf", files=None),
    "malformed JSON": Case(mostly_malformed, files=None),
    "malformed JSON Schema": Case(mostly_malformed, wire="json_schema", files=None),
    "malformed Avro": Case(mostly_malformed, wire="avro", files=None),
    "malformed Protobuf": Case(mostly_malformed, wire="protobuf", files=None),
    "Stripe recipe": _recipe("stripe-disputes", files=None),
    "Debezium recipe": _recipe("debezium-rows", files=None),
    "OpenAI recipe": _recipe("openai-moderation", files=None),
    "Llama Guard recipe": _recipe("llama-guard", files=None),
    "Adyen recipe": _recipe("adyen-notifications"),
    "KServe recipe": _recipe("kserve-inference-logs", files=None),
    "OpenTelemetry recipe": _recipe("opentelemetry-evaluations"),
    "multiclass, 300 classes": _classes("multiclass", 300),
    "multiclass, 12 scores": _classes("multiclass", 12, share=0.5, as_scores=True),
    "multilabel, 300 tags": _classes("multilabel", 300),
    "multilabel, 12 scores": _classes("multilabel", 12, share=0.5, as_scores=True),
    "8 segments, 1,000 values": Case(partial(payments, segments=(3, 7, 20, 60, 100, 300, 500))),
    "20 models, 3 shadows": Case(partial(payments, models=20, shadows=3)),
    "audited judge": Case(judged),
    "combine, 2 models": Case(partial(with_settings, settings={"shadow": [], "combine": "any"}, shadows=1)),
    "keep_ids": Case(partial(with_settings, settings={"keep_ids": True})),
    "200 partitions": Case(payments, files=None, partitions=200),
    "single-record lz4 batches": Case(payments, files=None, codec="lz4", single_records=True),
}
