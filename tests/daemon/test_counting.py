"""The real command on a real broker, as a new user meets it."""

import json
import signal
import time

import pytest
from pytest import approx

from tests.daemon.traffic import DAY, Traffic, now
from tests.services.daemon import Daemon
from tests.services.kafka import Record


@pytest.fixture
def topics(broker):
    return broker.create_topic(2), broker.create_topic(2)


def smallest(topics, **settings):
    predictions, labels = topics
    monitor = {"predictions": {"topic": predictions}, "labels": [{"topic": labels}]}
    return {"fraud": monitor | {"horizon": "1d", "unlabelled": "negative"} | settings}


def send_matrix(broker, topics, **cells):
    pairs = {"tp": (1, 1), "fp": (1, 0), "fn": (0, 1), "tn": (0, 0)}
    items = list(enumerate(pairs[cell] for cell, count in cells.items() for _ in range(count)))
    broker.produce(topics[0], [{"id": number, "prediction": flag} for number, (flag, _) in items])
    broker.produce(topics[1], [{"id": str(number), "label": truth} for number, (_, truth) in items])


def test_three_hundred_events_show_figures_and_a_breach(broker, topics):
    with Daemon(broker, smallest(topics, objectives={"recall": 0.9})) as daemon:
        send_matrix(broker, topics, tp=20, fp=10, fn=30, tn=90)
        scrape = daemon.wait_for_outcomes({"tp": 20, "fp": 10, "fn": 30, "tn": 90})
        for window in {sample.labels["window"] for sample in scrape.all("outcomes")} - {"settled"}:
            assert scrape.value("precision_ratio", window=window) == approx(2 / 3)
            assert scrape.value("recall_ratio", window=window) == approx(0.4)
            assert scrape.value("f1_ratio", window=window) == approx(0.5)
            assert scrape.value("cost", window=window) == approx(40)
        assert scrape.value("objective_breached", objective="recall") == 1
        daemon.wait_for(lambda: "recall objective breached" in daemon.log())
        assert daemon.status("/-/healthy") == 200


@pytest.mark.parametrize(
    ("cells", "cost", "expected"),
    [
        ((45, 2, 5, 48), {}, {"accuracy": 0.93, "precision": 45 / 47, "recall": 0.9, "f1": 90 / 97}),
        ((0, 0, 10, 990), {}, {"accuracy": 0.99, "precision": 0, "recall": 0, "f1": 0}),
        ((0, 0, 20, 80), {}, {"accuracy": 0.8, "precision": 0, "recall": 0, "f1": 0}),
        ((20, 80, 0, 0), {}, {"precision": 0.2, "recall": 1, "f1": 1 / 3}),
        ((1, 0, 99, 7), {}, {"precision": 1, "recall": 0.01, "f1": 2 / 101}),
        ((50, 5, 40, 7), {}, {"f1": 100 / 145}),
        ((70, 20, 20, 7), {}, {"f1": 7 / 9}),
        (
            (80, 400, 20, 7),
            {"tp": 5, "fp": 5, "fn": 500},
            {"precision": 1 / 6, "recall": 0.8, "cost": 12_400},
        ),
        ((150, 100, 50, 7), {}, {"precision": 0.6, "recall": 0.75, "f1": 2 / 3}),
        ((70, 330, 30, 9570), {"fn": 200, "fp": 5}, {"accuracy": 0.964, "f1": 0.28, "cost": 7650}),
        ((0, 0, 100, 9900), {"fn": 200, "fp": 5}, {"accuracy": 0.99, "cost": 20_000}),
    ],
)
def test_known_matrices(broker, topics, cells, cost, expected):
    counts = dict(zip(("tp", "fp", "fn", "tn"), cells, strict=True))
    send_matrix(broker, topics, **counts)
    with Daemon(broker, smallest(topics, cost=cost)) as daemon:
        scrape = daemon.wait_for_outcomes(counts)
    names = {metric: metric if metric == "cost" else f"{metric}_ratio" for metric in expected}
    assert {metric: scrape.value(name, window="all") for metric, name in names.items()} == approx(expected)


def test_every_codec_and_only_committed_data(broker):
    traffic = Traffic(broker)
    for codec in (None, "gzip", "snappy", "lz4", "zstd"):
        traffic.send(300, compression=codec)
    with broker.producer(transactional_id=traffic.topics[0]) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(traffic.topics[0], b'{"id": "aborted", "prediction": 1}')
        producer.flush()
        producer.abort_transaction()
    with Daemon(broker, {"fraud": traffic.monitor()}) as daemon:
        scrape = traffic.check(daemon)
        assert scrape.total("skipped_records_total") == 0
        daemon.wait_for_total(0, "lag_records")
        daemon.wait_for_outcomes(traffic.expected("DE"), name="segment_outcomes", value="DE")


def test_bad_messages_are_counted_and_their_neighbours_too(broker, topics):
    bad = {
        "malformed": b'{"id": "secret-payload", ',
        "tombstone": Record(None, key="k"),
        "missing_id": {"prediction": 1, "note": "secret-payload"},
        "bad_score": {"id": "n", "score": "NaN"},
        "unknown_class": {"id": "c", "prediction": "secret-payload"},
        "future_time": {"id": "f", "prediction": 1, "time": now() + 400 * DAY},
    }
    for number, message in enumerate(bad.values()):
        broker.produce(topics[0], message, message, {"id": number, "prediction": 1}, partition=0)
    with Daemon(broker, smallest(topics, threshold=0.5)) as daemon:
        scrape = daemon.wait_for_outcomes({"pending": len(bad)})
        reasons = {
            one.labels["reason"]: one.value for one in scrape.all("rejected_events_total") if one.value
        }
        assert reasons == dict.fromkeys(bad, 2)
        daemon.wait_for(lambda: daemon.log().count("rejected the message") == len(bad), what="one line each")
        assert f"topic {topics[0]}, partition 0, offset 0 (malformed)" in daemon.log()
        assert "secret-payload" not in daemon.log()


def test_windows_move_and_silence_settles_with_no_traffic(broker, topics):
    with Daemon(broker, smallest(topics, horizon="10s", windows=["14s"])) as daemon:
        broker.produce(topics[0], {"id": 1, "prediction": 1}, {"id": 2, "prediction": 0})
        daemon.wait_for_outcomes({"pending": 2}, window="14s")
        daemon.wait_for_outcomes({"fp": 1, "tn": 1})
        daemon.wait_for_outcomes({}, window="14s")
        daemon.wait_for(lambda: "older than the longest window (14s)" in daemon.log())


def test_silence_stays_pending_while_the_label_topic_is_missing(broker, topics):
    absent = f"{topics[1]}-later"
    broker.produce(topics[0], {"id": 1, "prediction": 0, "time": now() - 3 * DAY})
    daemon = Daemon(broker, smallest((topics[0], absent), grace="1s"))
    try:
        daemon.launch()
        scrape = daemon.wait_for_outcomes({"pending": 1})
        daemon.wait_for(lambda: absent in daemon.log())
        time.sleep(2)
        assert daemon.scrape().outcomes() == scrape.outcomes()
        assert daemon.scrape().value("withheld", metric="recall", window="all", reason="behind") == 1
        assert (daemon.status("/-/ready"), daemon.status("/-/healthy")) == (503, 200)
        broker.create_topic(name=absent)
        daemon.wait_for_outcomes({"tn": 1})
        daemon.wait_until_ready()
    finally:
        daemon.close()


def test_a_label_feed_that_is_days_behind_still_counts(broker, topics):
    made = now() - 3 * DAY
    broker.produce(topics[0], {"id": 1, "prediction": 0, "time": made})
    with Daemon(broker, smallest(topics)) as daemon:
        daemon.wait_for_outcomes({"tn": 1})
        broker.produce(topics[1], {"id": 1, "label": 1, "time": made + DAY // 2})
        daemon.wait_for_outcomes({"fn": 1})


def test_bare_scores_ask_for_a_threshold_and_lose_nothing(broker, topics):
    broker.produce(topics[0], {"id": 1, "score": 0.7})
    broker.produce(topics[1], {"id": 1, "label": 1})
    daemon = Daemon(broker, smallest(topics))
    try:
        daemon.launch()
        daemon.wait_for(lambda: daemon.scrape().value("monitor_stopped", reason="threshold"))
        daemon.wait_for(lambda: "monitors.fraud.threshold" in daemon.log())
        assert daemon.stop() == 0
        daemon.settings["monitors"]["fraud"]["threshold"] = 0.7
        daemon.start()
        assert daemon.wait_for_outcomes({"tp": 1}).total("rejected_events_total") == 0
    finally:
        daemon.close()


def test_sighup_reloads_and_a_bad_file_keeps_the_old_settings(broker, topics):
    send_matrix(broker, topics, tp=20, fn=30)
    with Daemon(broker, smallest(topics, objectives={"recall": 0.1}), log={"format": "json"}) as daemon:
        daemon.settings["monitors"]["fraud"] |= {"objectives": {"recall": 0.9}, "cost": {"fn": 10}}
        daemon.settings["monitors"]["fraud"]["estimation"] = {"resent_before": "2027-01-01"}
        daemon.write_config()
        daemon.signal(signal.SIGHUP)
        daemon.wait_for(lambda: daemon.scrape().value("objective_breached") == 1)
        assert daemon.scrape().value("cost", window="all") == 300

        daemon.config.write_text("monitors: {fraud: {objectivs: {}}}")
        daemon.signal(signal.SIGHUP)
        daemon.wait_for(lambda: daemon.scrape().value("reload_failed") == 1)
        assert daemon.scrape().value("objective", objective="recall") == 0.9
        assert "other changes" not in daemon.log()

        daemon.settings["monitors"]["fraud"] |= {"cost": {"fn": {"amount": 1}}, "segments": ["shop"]}
        daemon.write_config()
        daemon.signal(signal.SIGHUP)
        daemon.wait_for(lambda: daemon.scrape().value("reload_failed") == 0)
        daemon.wait_for_text("amounts_missing", "/metrics")
        assert daemon.stop() == 0
        lines = [json.loads(line) for line in daemon.log().splitlines()]
    assert [line["level"] for line in lines if "objectivs" in line["message"]] == ["error"]
    assert sum("Reloaded" in line["message"] for line in lines) == 2
    assert sum("other changes" in line["message"] for line in lines) == 1
