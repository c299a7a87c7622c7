"""`send --replace`, as its users meet it."""

import random
import re
import time

import pytest
from msgspec import structs

import recallwatch
from recallwatch.alerts.assess import assess
from recallwatch.alerts.self_check import Ledger, Statement
from recallwatch.alerts.state import AlertState
from recallwatch.model.repairs import Replacement
from recallwatch.model.time import DAY
from recallwatch.runtime.send import packing
from recallwatch.runtime.single.folder import StateFolder
from recallwatch.store.repair.replacing import take_back_range
from tests.daemon.traffic import now
from tests.files.support import report
from tests.send.support import MONITOR, TOKEN, InProcess, between, fates, post
from tests.services.daemon import Daemon
from tests.services.tools import wait_for
from tests.state import states
from tests.store import events

ADMIN = "a-token-for-replacing"


def fraud(moment, days=40):
    """Recall is 0.8, and labels take days. The bad week calls passed items frauds that are none."""
    rng = random.Random(1)
    made, right = [], []
    for number in range(6000):
        is_fraud, time = rng.random() < 0.2, moment - rng.randrange(days * DAY)
        made.append({"id": number, "time": time, "prediction": is_fraud and rng.random() < 0.8})
        if is_fraud and (labelled := time + int(rng.triangular(0, 9) * DAY)) < moment:
            right.append({"id": number, "time": labelled, "label": 1})
    week = moment - 8 * DAY, moment - DAY
    passed = [one for one in made if not one["prediction"] and week[0] <= one["time"] < week[1]]
    bad = [{"id": one["id"], "time": one["time"], "label": 1} for one in passed[::2]]
    within = [one for one in right if week[0] <= one["time"] < week[1]]
    return made, [one for one in right if one not in within], within, bad, week


def test_a_bad_week_gives_way_and_the_figures_are_those_of_a_monitor_that_never_saw_it(tmp_path):
    made, others, right, bad, week = fraud(now())
    monitor = MONITOR | {"objectives": {"recall": 0.7}}
    monitors = {"fraud": monitor, "clean": monitor}
    through = "--complete-through", between(now(), now()).partition("/")[0]
    with InProcess(tmp_path, monitors, {"admin_token": ADMIN}).running() as daemon:
        for name, labels in (("fraud", others + bad), ("clean", others + right)):
            assert daemon.send("predictions", made, "--monitor", name).status == 0
            assert daemon.send("chargebacks", labels, "--monitor", name, *through).status == 0

        def is_breached():
            return daemon.scrape().value("objective_breached", monitor="fraud", objective="recall")

        wait_for(is_breached)
        done = daemon.send("chargebacks", right, "--monitor", "fraud", "--replace", between(*week))
        assert f"{len(bad)} events taken back" in done.out, done.err
        assert f"{len(right)} loaded" in done.out
        wait_for(lambda: is_breached() == 0)
        assert not daemon.scrape().total("objective_recovering")
    repaired, clean = (report("--config", daemon.config, "--monitor", name).json for name in monitors)
    assert len(clean["results"]) > 3
    for one, other in zip(repaired["results"], clean["results"], strict=True):
        assert one["counts"] == other["counts"]
        assert one["metrics"] == pytest.approx(other["metrics"])
        assert one["intervals"] == {key: pytest.approx(ends) for key, ends in other["intervals"].items()}


def test_what_is_refused_takes_nothing_back(tmp_path, monkeypatch):
    moment = now()
    everything, label = between(0, moment + DAY), {"id": 1, "time": moment - DAY, "label": 1}
    with InProcess(tmp_path, http={"admin_token": ADMIN}).running() as daemon:
        fates(daemon.post("predictions", [{"id": 1, "time": moment - 2 * DAY, "prediction": 0}]))
        fates(daemon.post("chargebacks", [label]))
        query = f"?replace={everything}"
        assert daemon.post("chargebacks", [], query=query)[0] == 403
        assert daemon.post("chargebacks", [], query="?replace=2026-01-02", token=ADMIN)[0] == 400
        status, answer = daemon.post("chargebacks", [label, {"id": 2}], query=query, token=ADMIN)
        assert (status, "Line 2" in answer["error"]) == (422, True)

        def refusal(rows, dates=everything):
            return daemon.send("chargebacks", rows, "--replace", dates).refusal

        assert "1 row cannot be read" in refusal([label] * 200 + [label | {"id": None}])
        assert "must end after it starts" in refusal([], "2026-06-08/2026-06-01")
        monkeypatch.setattr(packing, "MOST_REPLACING_EVENTS", 2)
        assert "Split the range" in refusal([label] * 3)
        del daemon.settings["http"]["admin_token"]
        daemon.write_config()
        assert "needs http.admin_token" in refusal([])
        assert report("--config", daemon.config).cells() == {"fn": 1}

        daemon.settings["http"]["admin_token"] = ADMIN
        (empty := tmp_path / "empty.csv").touch()
        sent = recallwatch.send(empty, config=daemon.write_config(), stream="chargebacks", replace=everything)
        assert sent.taken_back == 1
        daemon.wait_for_outcomes({"pending": 1})


def test_forgotten_time_is_refused_with_the_earliest_start_that_does(tmp_path):
    monitors = {"fraud": MONITOR | {"horizon": "1s", "grace": "4s", "longest_outage": "1s"}}
    with InProcess(tmp_path, monitors, {"admin_token": ADMIN}).running() as daemon:
        start = now()

        def is_refused():
            fates(daemon.post("predictions", [{"id": now(), "time": now(), "prediction": 0}]))
            fates(daemon.post("chargebacks", [{"heartbeat": True}]))
            time.sleep(0.2)
            query = f"?replace={between(1, 2)}"
            status, answer = daemon.post("predictions", [], query=query, token=ADMIN)
            return status == 409 and answer["error"]

        fates(daemon.post("predictions", [{"id": "old", "time": start - DAY, "prediction": 0}]))
        for _ in range(30):
            fates(daemon.post("predictions", [{"id": now(), "time": now(), "prediction": 0}]))
            time.sleep(0.2)
        answer, tried = (409, {"error": daemon.wait_for(is_refused)}), []
        while answer[0] == 409:  # again, if more was forgotten between the two requests
            earliest = re.search(r"would do is (\S+Z)", answer[1]["error"])[1]
            assert earliest not in tried
            tried.append(earliest)
            answer = daemon.post("predictions", [], query=f"?replace={earliest}/2100-01-01", token=ADMIN)
        assert fates(answer)["taken_back"] > 0
        status, answer = daemon.post("chargebacks", [], query=f"?replace={between(1, 2)}", token=ADMIN)
        assert (status, "older labels may be for predictions" in answer["error"]) == (409, True)


def test_the_self_check_drops_what_it_said_and_found_under_the_bad_labels(tmp_path):
    def statement(days_ago, settled=None):
        end = states.NOW - days_ago * DAY
        return Statement("10d", "recall", end - 10 * DAY, end, 0.5, 0.49, 0.51, 1, settled)

    early, sound = statement(9), statement(30, 0.5)
    ledger = Ledger([early, statement(3)], [sound, statement(12, 0.1), statement(11, 0.1)], widening=4)
    states.fill(tmp_path)
    with StateFolder(states.settings(tmp_path)) as state:
        engine, since = state.engines["fraud"], states.NOW - 5 * DAY
        events.pass_time(engine, states.NOW)
        meaning = assess(engine.counts, states.NOW, states.NOW, AlertState())[1].ledger.meaning
        ledger = structs.replace(ledger, meaning=meaning)
        take_back_range(engine.records_of("reviews"), Replacement(since, states.NOW, states.NOW), states.NOW)
        _, after = assess(engine.counts, states.NOW, states.NOW, AlertState(ledger=ledger))
        assert [one for one in after.ledger.waiting if one.end < states.NOW] == [early]
        assert (after.ledger.checked, after.ledger.widening) == ([sound], 1)
        _, again = assess(
            engine.counts, states.NOW, states.NOW, AlertState(ledger=ledger, repairs=after.repairs)
        )
        assert again.ledger.widening == 4


def test_a_crash_does_not_bring_back_what_a_topic_gave(broker):
    topic, moment = broker.create_topic(), now()
    monitors = {"fraud": MONITOR | {"predictions": {"topic": topic}}}
    environment = {"RECALLWATCH_HTTP__INGEST_TOKEN": TOKEN, "RECALLWATCH_HTTP__ADMIN_TOKEN": ADMIN}
    made = [{"id": n, "time": moment - n * DAY, "prediction": 0} for n in range(9)]
    with Daemon(broker, monitors, env=environment, checkpoint_interval="1h") as daemon:
        broker.produce(topic, made)
        query = f"?replace={between(moment - 5 * DAY, moment)}"
        answer = post(daemon.address, "predictions", made[1:2], query=query, token=ADMIN)
        assert fates(answer) == {"taken_back": 5, "accepted": 1}
        daemon.kill()
        daemon.start()
        daemon.wait_for_outcomes({"pending": 5})
