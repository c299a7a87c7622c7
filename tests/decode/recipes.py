"""Made-up events for each recipe, with the traps of its source, and what they must come to.

Each `copy` of a case has ids of its own.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from functools import cache
from pathlib import Path
from uuid import UUID

import yaml

from tests.decode.registry import flat_writer
from tests.services.kafka import Record

DIRECTORY = Path(__file__).resolve().parents[2] / "config" / "recipes"


@dataclass
class Case:
    monitors: dict
    topics: dict
    outcomes: dict  # by monitor: tp, fp, fn, tn and pending
    rejected: dict = field(default_factory=dict)  # by monitor: the reasons


@cache
def recipe(name):
    return yaml.safe_load((DIRECTORY / f"{name}.yml").read_text())["monitors"]


def stripe(now, copy=0):
    def event(kind, charge, reason="fraudulent", status="needs_response", live=True, said_by="event"):
        dispute = {
            "id": "du_1",
            "charge": charge,
            "reason": reason,
            "status": status,
            "created": 1,
            "amount": 5,
        }
        mode = {"livemode": live}
        return {
            "id": "evt_1",
            "type": kind,
            "created": now // 1000,
            **(mode if said_by == "event" else {}),
            "data": {"object": dispute | (mode if said_by == "object" else {})},
        }

    def payment(number, score, currency="usd"):
        return {"charge": f"ch_{copy}_{number}", "score": score, "amount": 12999, "currency": currency}

    scores = [
        payment(1, 0.9),
        payment(2, 0.1, "jpy"),
        *(payment(n, 0.1) for n in range(3, 7)),
        payment(7, 0.1, "xts"),
    ]
    events = [
        event("charge.dispute.closed", f"ch_{copy}_1", status="won"),
        event("charge.dispute.created", f"ch_{copy}_1"),
        event("radar.early_fraud_warning.created", f"ch_{copy}_1", reason=None),
        event("charge.dispute.created", {"id": f"ch_{copy}_2", "object": "charge"}, said_by=None),
        event("radar.early_fraud_warning.created", f"ch_{copy}_3", reason=None, said_by="object"),
        event("radar.early_fraud_warning.created", f"ch_{copy}_5", live=False, said_by="object"),
        event("charge.dispute.created", f"ch_{copy}_4", reason="product_not_received"),
        event("charge.dispute.created", f"ch_{copy}_5", live=False),
        event("refund.created", f"ch_{copy}_6"),
    ]
    topics = {"payment-scores": scores, "stripe-events": events}
    return Case(recipe("stripe-disputes"), topics, {"fraud": (1, 0, 2, 0, 4)})


def adyen(now, copy=0):
    def item(number, code="CHARGEBACK", scheme="mc", reason=" 4837", success="true"):
        fields = {
            "eventCode": code,
            "success": success,
            "pspReference": "DSP9",
            "originalReference": f"PAY{copy}{number}",
            "eventDate": datetime.fromtimestamp(now // 1000, timezone(timedelta(hours=2))).isoformat(),
        }
        if reason:
            fields["additionalData"] = {"chargebackReasonCode": reason, "chargebackSchemeCode": scheme}
        return {"NotificationRequestItem": fields}

    scores = [
        {
            "pspReference": f"PAY{copy}{n}",
            "score": 0.9 if n == 1 else 0.1,
            "amount": {"value": 12999, "currency": "EUR"},
        }
        for n in range(1, 9)
    ]
    notifications = [
        {"live": "true", "notificationItems": [item(1), item(2, scheme="visa", reason="10.4")]},
        {"live": "true", "notificationItems": [item(1, "CHARGEBACK_REVERSED"), item(1, "SECOND_CHARGEBACK")]},
        {"live": "true", "notificationItems": [item(3, "NOTIFICATION_OF_FRAUD", reason=None)]},
        {"live": "true", "notificationItems": [item(4, success="false"), item(5, reason="4853")]},
        {"live": "true", "notificationItems": [item(6, scheme="visa"), item(7, "CAPTURE", reason=None)]},
        {"live": "false", "notificationItems": [item(8)]},
    ]
    topics = {"payment-scores": scores, "adyen-notifications": notifications}
    return Case(recipe("adyen-notifications"), topics, {"fraud": (1, 0, 2, 0, 5)})


def debezium(now, copy=0):
    first = 10 * copy
    tombstone = Record(None, key={"txn_id": first + 2})

    def change(op, after=None, before=None, later=0):
        return {"op": op, "before": before, "after": after, "source": {"ts_ms": now + later}, "ts_ms": 1}

    def scored(op, number, score):
        return change(
            op, {"txn_id": str(first + number), "score": score, "amount": "Msc=", "scored_at": now * 1000}
        )

    def review(op, number, fraud, later=0):
        return change(
            op, {"txn_id": first + number, "is_fraud": fraud, "reviewed_at": now * 1000}, later=later
        )

    scores = [
        scored("c", 0, 0.9),
        scored("r", 0, 0.9),
        *(scored("c", n, 0.1) for n in range(1, 5)),
        tombstone,
    ]
    reviews = [
        review("c", 0, True),
        review("r", 0, True),
        review("c", 1, True),
        review("u", 1, False, later=1),
        review("c", 2, True),
        change("d", before={"txn_id": first + 2, "is_fraud": False}, later=1),
        tombstone,
        review("c", 3, None),
        review("c", 4, True),
        change("t"),
    ]
    topics = {"shop.public.scores": scores, "shop.public.reviews": reviews}
    return Case(recipe("debezium-rows"), topics, {"fraud": (1, 0, 1, 1, 2)})


def kserve(now, copy=0):
    def attributes(id, kind="response", component="predictor"):
        return {"id": f"{id}{copy}", "type": f"org.kubeflow.serving.inference.{kind}", "component": component}

    def binary(body, *given):
        return Record(
            body, headers=[(f"ce_{name}", text.encode()) for name, text in attributes(*given).items()]
        )

    def response(data, shape):
        tensors = [
            {"name": "class", "shape": [1], "data": [copy]},
            {"name": "proba", "shape": shape, "data": data},
        ]
        return {"model_name": "fraud", "id": "not-the-event's", "outputs": tensors}

    logs = [
        binary({"inputs": []}, "a", "request"),
        binary(response([0.0, 1.0], [1, 2]), "a", "response", "transformer"),
        binary(response([0.97, 0.03, 0.2, 0.8], [2, 2]), "a"),
        binary(response([[0.4, 0.6]], [1, 2]), "b"),
        {**attributes("c"), "data": response([0.9, 0.1], [1, 2])},
        binary(response([0.1, 0.2, 0.3], [2, 2]), "d"),
        binary({"inputs": []}, "failed", "request"),
    ]
    outcomes = [
        {"request_id": f"a{copy}", "row": 0, "label": False},
        {"request_id": f"a{copy}", "row": 1, "label": True},
        {"request_id": f"b{copy}", "label": False},
        {"request_id": f"c{copy}", "label": True},
    ]
    topics = {"inference-logs": logs, "outcomes": outcomes}
    return Case(recipe("kserve-inference-logs"), topics, {"fraud": (1, 1, 1, 1, 0)}, {"fraud": ["malformed"]})


def moderation(now, copy=0):
    def result(*hits):
        categories = {name: name in hits for name in ("harassment", "self-harm/intent")} | {"illicit": None}
        return {
            "flagged": bool(hits),
            "categories": categories,
            "category_scores": dict.fromkeys(categories, 0.9),
        }

    results = [
        {
            "id": f"modr-{copy}-1",
            "model": "omni",
            "results": [result("harassment", "self-harm/intent"), result()],
        },
        {"id": f"modr-{copy}-2", "model": "omni", "results": [result()]},
    ]
    reviews = [
        {"id": f"modr-{copy}-1", "input": 0, "categories": ["self-harm/intent"]},
        {"id": f"modr-{copy}-1", "input": 1, "categories": []},
        {"id": f"modr-{copy}-2", "categories": ["illicit"]},
    ]
    outcomes = {"moderation": (1, 0, 1, 1, 0), "moderation-categories": (0, 1, 1, 1, 0)}
    return Case(
        recipe("openai-moderation"), {"moderation-results": results, "moderation-reviews": reviews}, outcomes
    )


def llama_guard(now, copy=0):
    texts = [
        "\n\nunsafe\nS2,S10",
        "safe",
        "\n\nsafe\n",
        "I cannot say if it is safe",
        "safe to say: unsafe",
        "",
    ]
    verdicts = [Record(text, key=f"req-{copy}-{number}") for number, text in enumerate(texts)]
    reviews = [
        {"id": f"req-{copy}-{n}", "hazards": hazards} for n, hazards in enumerate([["S10"], [], ["S1"]])
    ]
    names = ["guard", "guard-hazards"]
    return Case(
        recipe("llama-guard"),
        {"guard-verdicts": verdicts, "guard-reviews": reviews},
        {"guard": (1, 0, 1, 1, 0), "guard-hazards": (0, 1, 1, 1, 0)},
        {name: ["unknown_class"] * 3 for name in names},
    )


def opentelemetry(now, copy=0):
    def record(name, verdict=None, event="gen_ai.evaluation.result", **more):
        given = {"gen_ai.response.id": f"resp-{copy}", "gen_ai.evaluation.name": name, **more}
        given |= {"gen_ai.evaluation.score.label": verdict} if verdict else {}
        attributes = [{"key": key, "value": {"stringValue": text}} for key, text in given.items()]
        attributes.append({"key": "gen_ai.evaluation.score.value", "value": {"doubleValue": 2}})
        return {"eventName": event, "timeUnixNano": str(now * 10**6), "attributes": attributes}

    def export(*scopes):
        return {"resourceLogs": [{"scopeLogs": [{"logRecords": records} for records in scopes]}]}

    logs = [
        export([record("grounded", "fail"), record("polite", "pass")], [record("brief", "pass")]),
        export([record("legal", "fail", **{"error.type": "timeout"}), record("other", "fail", "app.log")]),
        export([record("scored only")]),
    ]
    reviews = [
        {"response_id": f"resp-{copy}", "evaluation": name, "failed": True} for name in ("grounded", "polite")
    ]
    return Case(
        recipe("opentelemetry-evaluations"),
        {"otlp-logs": logs, "judge-reviews": reviews},
        {"judge": (1, 0, 1, 0, 1)},
    )


def in_format(format, registry=None):
    """A case of flat events in one of the formats, as a function like the recipes'."""
    stream = {"format": format, "registry": registry.url} if registry else {}
    write_prediction = write_label = dict
    if registry:
        kinds = {
            "id": "string",
            "model": "string",
            "score": "double",
            "amount": "double",
            "country": "string",
        }
        write_prediction = flat_writer(registry, format, **kinds)
        write_label = flat_writer(registry, format, id="string", label="boolean")
    monitor = {
        "predictions": {"topic": "scores", **stream},
        "labels": [{"topic": "reviews", **stream}],
        "threshold": 0.5,
        "horizon": "7d",
        "unlabelled": "unknown",
        "segments": ["country"],
    }

    def case(now, copy=0):
        ids = [str(UUID(int=10 * copy + n)) for n in range(10)]
        rest = {"model": "v7", "amount": 12.5, "country": "DE"}
        scores = [write_prediction({"id": id, "score": n / 10, **rest}) for n, id in enumerate(ids)]
        reviews = [write_label({"id": ids[n], "label": n in (0, 9)}) for n in (0, 1, 2, 5, 9)]
        return Case({"flat": monitor}, {"scores": scores, "reviews": reviews}, {"flat": (1, 1, 1, 2, 5)})

    return case


def on_broker(broker, copies):
    """Writes copies of a case to fresh topics, and returns its monitors, which then read those."""
    topics = {name: broker.create_topic() for name in copies[0].topics}
    for name, topic in topics.items():
        broker.produce(topic, [event for case in copies for event in case.topics[name]])

    def moved(stream):
        return {**stream, "topic": topics[stream["topic"]]}

    return {
        name: {**one, "predictions": moved(one["predictions"]), "labels": list(map(moved, one["labels"]))}
        for name, one in copies[0].monitors.items()
    }


def every_case(registry):
    framed = {format: in_format(format, registry) for format in ("json_schema", "avro", "protobuf")}
    return {"json": in_format("json"), **framed, **RECIPES}


RECIPES = {
    "stripe-disputes": stripe,
    "adyen-notifications": adyen,
    "debezium-rows": debezium,
    "kserve-inference-logs": kserve,
    "openai-moderation": moderation,
    "llama-guard": llama_guard,
    "opentelemetry-evaluations": opentelemetry,
}
