"""`check` against the state of a running daemon, and exchange rates that are reloaded."""

import signal

import pytest

from recallwatch.model.time import DAY
from tests.daemon.traffic import now
from tests.files.support import recallwatch, report
from tests.send.support import MONITOR, TOKEN, InProcess, fates, post
from tests.services.daemon import Daemon


def test_check_sees_sent_events_that_no_checkpoint_holds(tmp_path):
    daemon = InProcess(tmp_path, {"fraud": MONITOR}, checkpoint_interval="1h")
    with daemon.running():
        daemon.post("predictions", [{"id": "a", "time": now(), "prediction": 1}])
        daemon.settings["monitors"] = {"fraud": MONITOR | {"predictions": {"fields": {"id": "key"}}}}
        for status, options in (2, []), (0, ["--accept", "monitors.fraud.predictions.fields.id"]):
            told = recallwatch("check", "--config", daemon.write_config(), *options)
            assert (told.status, "recallwatch send --replace" in told.out) == (status, True)


def test_check_keeps_a_source_whose_sent_events_are_not_counted_yet(tmp_path):
    both = MONITOR | {"labels": [{"name": "chargebacks"}, {"name": "reviews"}]}
    daemon = InProcess(tmp_path, {"fraud": both}, checkpoint_interval="1h")
    with daemon.running():
        daemon.post("reviews", [{"id": "a", "time": now(), "label": 1}])
        daemon.settings["monitors"] = {"fraud": MONITOR}
        told = recallwatch("check", "--config", daemon.write_config(), "--accept", "monitors.fraud.labels")
        assert (told.status, "sent to 'reviews' and are not counted yet" in told.out) == (2, True)


@pytest.mark.parametrize("rate", [1, 3])
def test_a_label_that_comes_again_under_another_exchange_rate_is_a_duplicate(tmp_path, rate):
    def monitor(rate):
        source = {"name": "chargebacks", "fields": {"amount": "amount"}, "amount_scale": {"EUR": rate}}
        return {"fraud": MONITOR | {"labels": source, "cost": {"fn": {"amount": 1}}}}

    label = {"id": "a", "time": now() - DAY, "label": 1, "amount": 50, "currency": "EUR"}
    daemon = InProcess(tmp_path, monitor(2))
    with daemon.running():
        daemon.post("predictions", [{"id": "a", "time": now() - 2 * DAY, "prediction": 0, "amount": 1}])
        assert fates(daemon.post("chargebacks", [label])) == {"accepted": 1}
    daemon.settings["monitors"] = monitor(rate)
    daemon.write_config()
    with daemon.running():
        assert fates(daemon.post("chargebacks", [label])) == {"duplicate": 1}
        assert fates(daemon.post("chargebacks", [label | {"amount": 40}])) == {"accepted": 1}


def test_check_tells_what_a_start_would_do_while_the_daemon_runs(tmp_path):
    daemon = InProcess(tmp_path, {"fraud": MONITOR | {"segments": ["country"]}}, checkpoint_interval="50ms")

    def check(*options, name="fraud", **changes):
        daemon.settings["monitors"] = {name: MONITOR | {"segments": ["country"]} | changes}
        return recallwatch("check", "--config", daemon.write_config(), *options)

    assert (check().status, "counts in" in check().out) == (0, False)
    with daemon.running():
        fates(daemon.post("predictions", [{"id": 1, "prediction": 0}]))
        daemon.wait_for_outcomes({"pending": 1})
    with daemon.running():
        assert "as they are" in check().out
        told = check(horizon="5d", task="multilabel")
        assert "horizon was 10d when the state was counted, and is 5d now" in told.out
        assert "give the monitor a new name" in told.out
        assert (told.status, "monitors.fraud.task, monitors.fraud.horizon" in told.err) == (2, True)
        told = check("--accept", "monitors.fraud.horizon", horizon="5d")
        assert (told.status, "will count what is remembered again" in told.out) == (0, True)
        assert told.out.rstrip().endswith("--accept monitors.fraud.horizon")
        told = check(segments=["channel"], combine="any")
        assert told.status == 0
        assert all(one in told.out for one in ("no longer has country", "gains channel", "combine changes"))
        assert "--accept monitors.fraud to delete its counts" in check(name="other").out
        assert "send --replace" in check("--read-again", "monitors.fraud.predictions").refusal
        assert "names no stream" in check("--read-again", "fraud").refusal


def test_new_exchange_rates_hold_from_a_sighup_on_and_need_no_accept(broker):
    topic = broker.create_topic()
    rates = {"EUR": 2}
    monitor = MONITOR | {
        "predictions": {"topic": topic, "amount_scale": rates},
        "cost": {"tn": {"amount": 1}},
    }

    def pay(number):
        event = {"time": now() - 20 * DAY, "prediction": 0, "currency": "EUR"}
        broker.produce(topic, event | {"id": number, "amount": 1})
        fates(post(daemon.address, "predictions", [event | {"id": -number, "amount": 100}]))
        daemon.wait_for_outcomes({"tn": 2 * number})

    with Daemon(broker, {"fraud": monitor}, env={"RECALLWATCH_HTTP__INGEST_TOKEN": TOKEN}) as daemon:
        pay(1)
        rates["EUR"] = 3
        daemon.write_config()
        daemon.signal(signal.SIGHUP)
        daemon.wait_for(lambda: "Reloaded" in daemon.log())
        assert "other changes" not in daemon.log()
        pay(2)
        daemon.stop()
        rates["EUR"] = 5
        assert report("--config", daemon.write_config()).row()["metrics"]["cost"] == 101 * (2 + 3)
