"""The endpoint, as a service that posts JSON Lines sees it."""

import base64
import gzip
import logging
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from kafka import KafkaAdminClient, KafkaProducer

from recallwatch.errors import UsageError
from recallwatch.model.time import spell_time
from recallwatch.runtime.ingest import counting
from recallwatch.runtime.ingest.protocol import LARGEST_BODY, MOST_LINES
from recallwatch.runtime.single import sent
from recallwatch.sources.kafka.wire import Wire
from tests.daemon.traffic import DAY, now
from tests.files.support import recallwatch
from tests.send.support import MONITOR, TOKEN, InProcess, fates, json_lines
from tests.services.tools import wait_for

ADMIN, PASSWORD = "a-token-for-replacing", "a-password"


def predictions(ids, **fields):
    return [{"id": id, "time": now() - DAY, "prediction": 1} | fields for id in ids]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    monitors = {
        "fraud": MONITOR,
        "filtered": MONITOR | {"predictions": {"filter": {"kind": "card"}}},
        "listed": MONITOR | {"predictions": {"each": "items", "filter": {"kind": "card"}}},
    }
    http = {"admin_token": ADMIN, "password": PASSWORD}
    with InProcess(tmp_path_factory.mktemp("endpoint"), monitors, http).running() as running:
        yield running


def test_each_line_has_a_fate(daemon):
    good = predictions(["a", "b"], kind="card")
    body = b"\xef\xbb\xbf" + json_lines([*good, good[0], *predictions(["c"], kind="cash")])
    body += b'\r\n{"kind": "card", "prediction": 1}\r\nnot json\n'
    status, receipt = daemon.post("predictions", body, monitor="filtered")
    assert fates((status, receipt)) == {"accepted": 2, "duplicate": 1, "filtered": 1, "rejected": 2}
    assert {one["reason"]: one["lines"] for one in receipt["rejections"]} == {
        "missing_id": [6],
        "malformed": [7],
    }
    assert fates(daemon.post("predictions", good, monitor="filtered")) == {"duplicate": 2}


def test_a_batch_may_hold_more_than_it_promises(tmp_path):
    through = spell_time(now() - 3 * DAY, "%Y-%m-%d")
    body = predictions(["newer"]) + predictions(["future"], time=now() + DAY)
    with InProcess(tmp_path, {"fraud": MONITOR}).running() as daemon:
        _, receipt = daemon.post("predictions", body, query=f"?complete_through={through}")
    assert receipt["accepted"] == 1
    (rejection,) = receipt["rejections"]
    assert (rejection["lines"], "in the future" in rejection["detail"]) == ([2], True)


def test_a_sent_label_is_held_against_the_present_like_a_prediction(daemon):
    body = [{"id": "ahead", "label": 1, "time": now() + days * DAY} for days in (0, 2)]
    _, receipt = daemon.post("chargebacks", body)
    assert [(one["reason"], one["lines"]) for one in receipt["rejections"]] == [("future_time", [2])]


def test_a_body_with_no_readable_line_is_no_success(daemon):
    status, receipt = daemon.post("chargebacks", [{"id": "x"}])
    assert (status, receipt["rejections"][0]["reason"]) == (422, "missing_label")
    assert fates(daemon.post("chargebacks", b"")) == {}


@pytest.mark.parametrize("monitor", ["filtered", "listed"])
def test_requests_that_are_stored_together_keep_their_own_accounts(daemon, monitor):
    def post(number):
        new = predictions([f"{number}-{row}" for row in range(number % 4 + 1)], kind="card")
        events = (
            new + new[: number % 2] + [{"kind": "cash"}] * (number % 3) + [{"kind": "card"}] * (number % 5)
        )
        return daemon.post(
            "predictions", [{"items": events}] if monitor == "listed" else events, monitor=monitor
        )

    with ThreadPoolExecutor(30) as pool:
        for number, answer in enumerate(pool.map(post, range(120))):
            counts = number % 4 + 1, number % 2, number % 3, number % 5
            expected = zip(("accepted", "duplicate", "filtered", "rejected"), counts, strict=True)
            assert fates(answer) == {fate: count for fate, count in expected if count}


def test_only_a_token_opens_it(daemon, caplog):
    caplog.set_level(logging.DEBUG)
    basic = "Basic " + base64.b64encode(f"recallwatch:{PASSWORD}".encode()).decode()
    for wrong in (None, PASSWORD, TOKEN[:-1], TOKEN + "x"):
        assert daemon.post("predictions", predictions(["locked"]), token=wrong)[0] == 401
    for header in (basic, f"Basic {TOKEN}", "Bearer "):
        assert daemon.post("nowhere", b"", token=None, headers={"Authorization": header})[0] == 401
    assert fates(daemon.post("predictions", predictions(["locked"]), token=ADMIN)) == {"accepted": 1}
    assert not any(secret in caplog.text for secret in (TOKEN, ADMIN, PASSWORD))


def test_mistakes_are_named(daemon):
    for status, cause, options in [
        (404, "has fraud, filtered, listed", {"monitor": "fruad"}),
        (405, "POST", {"method": "PUT"}),
        (415, "gzip", {"headers": {"Content-Encoding": "br"}}),
        (400, "gzip", {"headers": {"Content-Encoding": "gzip"}}),
        (400, "only parameter", {"query": "?complete_trough=2026-01-01"}),
        (400, "such as 2026-06-01", {"query": "?complete_through=yesterday"}),
        (400, "future", {"query": "?complete_through=2999-01-01T00:00:00+02:00"}),
    ]:
        found, answer = daemon.post("chargebacks", [{"id": "mistaken", "label": 1}], **options)
        assert (found, cause in answer["error"]) == (status, True), answer
    assert "has predictions, chargebacks" in daemon.post("labels", b"")[1]["error"]


def test_a_body_past_the_limit_is_refused_in_every_form(daemon):
    event = json_lines(predictions(["large"]))
    large = event.ljust(LARGEST_BODY + 1)
    for body, headers in [
        (large, {}),
        (iter([large[: 1 << 20], large[1 << 20 :]]), {}),  # in chunks, with no length
        (gzip.compress(bytes(LARGEST_BODY), 1) * 40, {"Content-Encoding": "gzip"}),
        (event + b"1\n" * MOST_LINES, {}),
    ]:
        status, answer = daemon.post("predictions", body, headers=headers)
        assert (status, "16 MiB" in answer["error"]) == (413, True)
    host, port = daemon.address.split(":")
    for length in (LARGEST_BODY + 1, 1 << 40):
        with socket.create_connection(
            (host, port), 30
        ) as connection:  # The answer does not wait for the body.
            head = f"Host: localhost\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {length}\r\n\r\n"
            connection.sendall(f"POST /api/v1/monitors/fraud/streams/predictions HTTP/1.1\r\n{head}".encode())
            assert connection.recv(100).startswith(b"HTTP/1.1 413")
    assert fates(daemon.post("predictions", large[:-1])) == {"accepted": 1}
    packed = gzip.compress(large[:-1], 1)
    assert fates(daemon.post("predictions", packed, headers={"Content-Encoding": "gzip"})) == {"duplicate": 1}


def test_without_a_topic_there_is_no_kafka_client_and_no_payload_is_kept(tmp_path, monkeypatch, closed_port):
    for client in (Wire, KafkaProducer, KafkaAdminClient):
        monkeypatch.setattr(client, "__init__", lambda *_, **__: pytest.fail("a Kafka client was made"))
    kafka = {"bootstrap_servers": closed_port, "group_id": "group", "dead_letter_topic": "dead"}
    with InProcess(tmp_path, kafka=kafka).running() as daemon:
        events = predictions(["secret-id"], card="secret-card")
        assert fates(daemon.post("predictions", [*events, {"note": "secret"}])) == {
            "accepted": 1,
            "rejected": 1,
        }
        assert fates(daemon.post("chargebacks", [{"id": "secret-id", "label": 1}])) == {"accepted": 1}
        daemon.wait_for_outcomes({"tp": 1})
        assert wait_for(lambda: daemon.get("/-/ready"))
        assert not daemon.scrape().all("kafka_connected")
        checked = recallwatch("check", "--config", daemon.config)
        assert (checked.status, checked.out.count("takes only what is sent")) == (0, 2), checked.err
        assert "Kafka cannot" not in daemon.get("/")
        assert not any(
            b"secret" in path.read_bytes() for path in daemon.state_dir.rglob("*") if path.is_file()
        )


def test_a_sender_that_outruns_the_daemon_waits_and_loses_nothing(tmp_path, monkeypatch):
    may_count = threading.Event()
    monkeypatch.setattr(
        sent, "count_shipment", lambda *args: may_count.wait(60) and counting.count_shipment(*args)
    )
    bodies = [json_lines(predictions([number])).ljust(4 << 20) for number in range(12)]
    with InProcess(tmp_path).running() as daemon, ThreadPoolExecutor(len(bodies)) as pool:
        answers = [pool.submit(daemon.post, "predictions", body) for body in bodies]
        room = daemon.daemon.server.ingest.room
        wait_for(
            lambda: "fraud" in room and len(room["fraud"]._waiters or ()) == 8, what="8 bodies to stay unread"
        )
        assert not any(answer.done() for answer in answers)
        may_count.set()
        assert [fates(answer.result()) for answer in answers] == [{"accepted": 1}] * len(bodies)


def test_a_monitor_that_fails_refuses_sends_and_its_neighbour_takes_them(tmp_path, monkeypatch):
    def count(engine, shipment):
        return counting.count_shipment(engine, shipment) if shipment.stream.monitor == "sound" else 1 / 0

    daemon = InProcess(tmp_path, {"fraud": MONITOR, "sound": MONITOR})
    with monkeypatch.context() as patch, daemon.running():
        patch.setattr(sent, "count_shipment", count)
        assert fates(daemon.post("predictions", predictions(["stored"]))) == {"queued": 1}
        status, answer = daemon.post("predictions", predictions(["refused"]))
        assert (status, "has stopped" in answer["error"]) == (503, True)
        assert fates(daemon.post("predictions", predictions("ab"), monitor="sound")) == {"accepted": 2}
    with daemon.running():
        daemon.wait_for_outcomes({"pending": 1}, monitor="fraud")
        daemon.wait_for_outcomes({"pending": 2}, monitor="sound")


def test_it_is_off_by_default(tmp_path, closed_port):
    monitor = MONITOR | {"predictions": {"topic": "predictions"}, "labels": {"topic": "labels"}}
    settings = {"http": {"ingest_token": None}, "kafka": {"bootstrap_servers": closed_port}}
    with InProcess(tmp_path, {"fraud": monitor}, **settings).running() as daemon:
        status, answer = daemon.post("predictions", predictions(["a"]))
        assert (status, "http.ingest_token" in answer["error"]) == (404, True)
    assert not list(daemon.state_dir.glob("inbox*"))


@pytest.mark.parametrize(
    ("http", "cause"),
    [
        ({"listen": "0.0.0.0:1"}, "tokens_over_plain_http"),
        ({"listen": ":1"}, "tokens_over_plain_http"),
        ({"password": TOKEN}, "must all differ"),
        ({"admin_token": TOKEN}, "must all differ"),
        ({"ingest_token": "two words"}, "one word"),
        ({"ingest_token": None, "ingest_token_file": "/dev/null"}, "one word"),
    ],
)
def test_unsafe_settings_are_refused_before_the_port_is_opened(tmp_path, monkeypatch, http, cause):
    monkeypatch.setattr("recallwatch.runtime.http.listener.bind_sockets", lambda *_, **__: 1 / 0)
    with pytest.raises(UsageError, match=cause), InProcess(tmp_path, http=http).running():
        pass
