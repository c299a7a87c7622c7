"""Each recipe on one item's whole life, in its vendor's documented shapes, through the real join."""

import itertools
import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from recallwatch.config.loading.file import load_settings
from recallwatch.decode.decoder import label_decoder, prediction_decoder
from recallwatch.model.events import NEGATIVE, POSITIVE
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.time import DAY, HOUR
from recallwatch.store.engine import Engine
from tests.decode.recipes import DIRECTORY
from tests.decode.support import NOW, messages, rows
from tests.services.kafka import Record

OUTCOMES = {(1, POSITIVE): "tp", (1, NEGATIVE): "fp", (0, POSITIVE): "fn", (0, NEGATIVE): "tn"}


class Watched:
    def __init__(self, folder, recipe, monitor, rewrite=str):
        folder.mkdir()
        (file := folder / "recipe.yml").write_text(rewrite((DIRECTORY / f"{recipe}.yml").read_text()))
        settings = load_settings(file).monitors[monitor]
        self.engine = Engine(settings, folder)
        self.engine.advance(NOW)
        self.predictions = {PREDICTIONS: prediction_decoder(settings)}
        decoders = [label_decoder(settings, source) for source in settings.labels]
        self.labels = dict(zip(settings.source_names, decoders, strict=True))

    def predict(self, *events):
        return self._read(self.predictions, events)

    def label(self, *events):
        return self._read(self.labels, events)

    def _read(self, decoders, events):
        """Gives each item's outcome so far, or "open". No valid event may be rejected."""
        for stream, decoder in decoders.items():
            self.decoded = decoder.decode(messages(*events), NOW)
            assert self.decoded.rejections == []
            self.engine.add(stream, self.decoded)
        counts = self.engine.counts.rows("outcomes").by("flagged", "truth")
        cells = zip(counts["flagged"].tolist(), counts["truth"].tolist(), counts.count.tolist(), strict=True)
        return sorted(OUTCOMES.get((flag, truth), "open") for flag, truth, n in cells for _ in range(int(n)))


@pytest.fixture
def watch(tmp_path):
    made = []

    def watch(*given):
        made.append(Watched(tmp_path / str(len(made)), *given))
        return made[-1]

    yield watch
    for one in made:
        one.engine.close()


SCORED_AT = NOW - 90 * DAY  # It is three horizons before the snapshot.
# A row's changes, each a verdict or a delete. Those in one inner list share a transaction.
HISTORIES = {
    "a review": ([[True]], "fn"),
    "a later correction": ([[True], [False]], "tn"),
    "a later delete": ([[True], ["delete"]], "open"),
    "a row that is filled in": ([[None], [True]], "fn"),
    "a row that is never filled in": ([[None]], "open"),
    "an insert with its correction": ([[True, False]], "tn"),
    "an insert with its delete": ([[True, "delete"]], "open"),
    "two updates at once": ([[False], [True, False]], "tn"),
    "a change and back at once": ([[True, False, True]], "fn"),
    "a row that is replaced": ([[True], ["delete", False]], "tn"),
}


def change(op, time, position, after=None, before=None):
    source = {"connector": "postgresql", "ts_ms": time, "lsn": position, "snapshot": str(op == "r").lower()}
    event = {"before": before, "after": after, "source": source, "op": op, "ts_ms": time + 80}
    return Record(event, key={"txn_id": 71}, timestamp=time + 90)


def stream_and_snapshot(transactions):
    stream, row, positions = [], None, itertools.count(3_000_000_000_000, 136)
    for number, transaction in enumerate(transactions, 1):
        committed = SCORED_AT + number * DAY
        for verdict in transaction:
            if verdict == "delete":
                stream += [change("d", committed, next(positions), before={"txn_id": 71})]
                stream += [Record(None, key={"txn_id": 71})]
                row = None
            else:
                reviewed_at = None if verdict is None else (committed - 5) * 1000
                op, row = "u" if row else "c", {"txn_id": 71, "is_fraud": verdict, "reviewed_at": reviewed_at}
                stream += [change(op, committed, next(positions), row)]
    return stream, [change("r", NOW - HOUR, next(positions), row)] if row else []


def flattened(record):
    """As ExtractNewRecordState writes it, with the settings that the recipe asks for."""
    event = record.value
    added = {"__op": event["op"], "__deleted": str(event["op"] == "d").lower()}
    added |= {f"__source_{name}": event["source"][name] for name in ("ts_ms", "lsn")}
    return replace(record, value=(event["after"] or event["before"]) | added)


def for_flattened(recipe):
    for old, new in {
        "after.": "",
        "before.": "",
        "source.ts": "__source_ts",
        "source.lsn": "__source_lsn",
    }.items():
        recipe = recipe.replace(old, new)
    return recipe.replace("op:", "__op:").replace("op ==", "__op ==").replace(" op)", " __op)")


@pytest.mark.parametrize(("transactions", "outcome"), HISTORIES.values(), ids=HISTORIES)
@pytest.mark.parametrize("flat", [False, True], ids=["envelope", "flattened"])
def test_debezium_gives_one_outcome_as_a_stream_and_as_a_snapshot(watch, transactions, outcome, flat):
    stream, snapshot = stream_and_snapshot(transactions)
    score = {"txn_id": 71, "score": 0.1, "amount": "Msc=", "scored_at": SCORED_AT * 1000}
    inserted, snapshotted = change("c", SCORED_AT, 1, score), change("r", NOW - HOUR, 2, score)
    for scores, reviews in [
        ([inserted], stream),
        ([inserted], stream[::-1]),
        ([snapshotted], snapshot),
        ([inserted, snapshotted], stream + snapshot + stream),
    ]:
        if flat:
            scores, reviews = ([flattened(one) for one in some if one.value] for some in (scores, reviews))
        monitor = watch("debezium-rows", "fraud", for_flattened if flat else str)
        monitor.predict(*scores)
        assert monitor.label(*reviews) == [outcome]


def test_a_stripe_dispute_stays_one_miss_from_its_warning_to_its_end(watch):
    def event(kind, day, **fields):
        thing = {
            "id": "du_4",
            "charge": "ch_71",
            "created": (NOW - 50 * DAY) // 1000,
            "livemode": True,
            **fields,
        }
        return {
            "type": kind,
            "created": (NOW - day * DAY) // 1000,
            "livemode": True,
            "data": {"object": thing},
        }

    monitor = watch("stripe-disputes", "fraud")
    payment = {"charge": "ch_71", "time": NOW - 60 * DAY, "score": 0.1, "amount": 12999, "currency": "usd"}
    assert monitor.predict(payment) == ["open"]
    assert monitor.label(event("charge.dispute.created", 58, reason="product_not_received")) == ["open"]
    for kind, day, status in [
        ("created", 50, "warning_needs_response"),
        ("updated", 49, "needs_response"),
        ("funds_withdrawn", 49, "needs_response"),
        ("updated", 40, "under_review"),
        ("closed", 10, "lost"),
        ("closed", 5, "won"),
        ("funds_reinstated", 5, "won"),
    ]:
        assert monitor.label(event(f"charge.dispute.{kind}", day, reason="fraudulent", status=status)) == [
            "fn"
        ]
    assert monitor.label(event("radar.early_fraud_warning.created", 48, fraud_type="misc")) == ["fn"]


def test_an_adyen_dispute_is_one_miss_whichever_of_its_notifications_come(watch):
    def notification(code, day, **references):
        item = {
            "eventCode": code,
            "success": "true",
            "eventDate": datetime.fromtimestamp((NOW - day * DAY) // 1000, UTC).isoformat(),
            "additionalData": {"chargebackReasonCode": "10.4", "chargebackSchemeCode": "visa"},
            **(references or {"pspReference": "DSP9", "originalReference": "PAY71"}),
        }
        return {"live": "true", "notificationItems": [{"NotificationRequestItem": item}]}

    def after(*notifications):
        monitor = watch("adyen-notifications", "fraud")
        amount = {"value": 12999, "currency": "EUR"}
        monitor.predict({"pspReference": "PAY71", "time": NOW - 60 * DAY, "score": 0.1, "amount": amount})
        return [monitor.label(one)[0] for one in notifications]

    second = notification("SECOND_CHARGEBACK", 10, pspReference="PAY71")
    life = [
        notification("AUTHORISATION", 60, pspReference="PAY71"),
        notification("REQUEST_FOR_INFORMATION", 52),
        notification("NOTIFICATION_OF_CHARGEBACK", 50),
        notification("CHARGEBACK", 49),
        notification("INFORMATION_SUPPLIED", 45),
        notification("CHARGEBACK_REVERSED", 30, pspReference="PAY71"),
        second,
        notification("PREARBITRATION_LOST", 5, pspReference="PAY71"),
    ]
    assert after(*life) == ["open", "open", *["fn"] * 6]
    assert after(second) == after(notification("SECOND_CHARGEBACK", 10)) == ["fn"]
    assert after(notification("NOTIFICATION_OF_FRAUD", 55)) == ["fn"]


def reviewed(monitor, *reviews):
    """The outcomes after each review in turn."""
    return [monitor.label({"time": NOW - 1000 + turn, **review}) for turn, review in enumerate(reviews)]


@pytest.mark.parametrize("end", ["", "\n", "<|eot_id|>", "<|eot|>", "</s>"])
@pytest.mark.parametrize("name", ["guard", "guard-hazards"])
def test_llama_guards_answer_counts_with_any_closing_token(watch, name, end):
    monitor = watch("llama-guard", name)
    monitor.predict(Record(f"\n\nsafe{end}", key="a"), Record(f"\n\nunsafe\nS1,S10{end}", key="b"))
    if name == "guard-hazards":
        assert [row["classes"] for row in rows(monitor.decoded)] == [[], ["S1", "S10"]]
    reviews = [("a", []), ("b", ["S1", "S10"]), ("a", ["S2"])]
    outcomes = reviewed(monitor, *({"id": id, "hazards": hazards} for id, hazards in reviews))
    assert outcomes == [["open", "tn"], ["tn", "tp"], ["fn", "tp"]]


API_CATEGORIES = [
    *("harassment", "harassment/threatening", "hate", "hate/threatening", "illicit", "illicit/violent"),
    *("self-harm", "self-harm/instructions", "self-harm/intent", "sexual", "sexual/minors"),
    *("violence", "violence/graphic"),
]
SDK_CATEGORIES = [name.replace("-", "_").replace("/", "_") for name in API_CATEGORIES]


@pytest.mark.parametrize(
    "names", [API_CATEGORIES, SDK_CATEGORIES, API_CATEGORIES + SDK_CATEGORIES], ids=["API", "SDK", "both"]
)
def test_openais_categories_are_the_same_in_either_spelling(watch, names):
    results = [{"flagged": said, "categories": dict.fromkeys(names, said)} for said in (True, False)]
    monitor = watch("openai-moderation", "moderation-categories")
    monitor.predict({"id": "modr-5", "model": "omni-moderation-latest", "results": results})
    assert [sorted(set(row["classes"])) for row in rows(monitor.decoded)] == [API_CATEGORIES, []]
    reviews = [(0, names), (1, ["self_harm"]), (1, [])]
    outcomes = reviewed(monitor, *({"id": "modr-5", "input": n, "categories": said} for n, said in reviews))
    assert outcomes == [["open", "tp"], ["fn", "tp"], ["tn", "tp"]]
    vocabulary = monitor.engine.counts.codebook.classes
    assert not {"self_harm", "violence_graphic"} & set(vocabulary.names)


@pytest.mark.parametrize(
    ("label", "failed"),
    [("fail", 1), ("incorrect", 1), ("not_relevant", 1), ("pass", 0), ("correct", 0), ("relevant", 0)],
)
@pytest.mark.parametrize("link", ["response_id", "span_id"])
def test_each_valid_opentelemetry_evaluation_is_read(watch, label, failed, link):
    def export(**more):
        given = {"gen_ai.evaluation.name": "Relevance", **more}
        given |= {"gen_ai.response.id": "eee19b7ec3c1b174"} if link == "response_id" else {}
        record = {
            "eventName": "gen_ai.evaluation.result",
            "timeUnixNano": str((NOW - HOUR) * 10**6),
            "spanId": "eee19b7ec3c1b174" if link == "span_id" else "00f067aa0ba902b7",
            "attributes": [{"key": key, "value": {"stringValue": text}} for key, text in given.items()],
        }
        return {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}

    monitor = watch("opentelemetry-evaluations", "judge")
    assert monitor.predict(export(**{"error.type": "timeout"}), export()) == []
    assert monitor.predict(export(**{"gen_ai.evaluation.score.label": label})) == ["open"]
    review = {link: "eee19b7ec3c1b174", "evaluation": "Relevance"}
    outcomes = reviewed(monitor, review | {"failed": True}, review | {"failed": False})
    assert outcomes == ([["tp"], ["fp"]] if failed else [["fn"], ["tn"]])


def test_a_kserve_call_counts_once_from_its_request_to_a_corrected_outcome(watch):
    def logged(kind, component, body):
        attributes = {"id": "7c1e", "type": f"org.kubeflow.serving.inference.{kind}", "component": component}
        return Record(json.dumps(body), headers=[(f"ce_{k}", v.encode()) for k, v in attributes.items()])

    tensor = {"name": "proba", "datatype": "FP32", "shape": [2, 2], "data": [0.97, 0.03, 0.2, 0.8]}
    response = {"model_name": "fraud", "outputs": [tensor]}
    monitor = watch("kserve-inference-logs", "fraud")
    assert (
        monitor.predict(*(logged("request", one, {"inputs": []}) for one in ("transformer", "predictor")))
        == []
    )
    for component in ("predictor", "transformer", "predictor"):
        assert monitor.predict(logged("response", component, response)) == ["open", "open"]
    said = [{"label": True}, {"row": 1, "label": True}, {"row": 0, "label": False}, {"row": 1, "label": None}]
    outcomes = reviewed(monitor, *({"request_id": "7c1e", **one} for one in said))
    assert outcomes == [["fn", "open"], ["fn", "tp"], ["tn", "tp"], ["open", "tn"]]
