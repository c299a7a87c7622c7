"""The real command, in a process of its own."""

import json
import os
import re
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml

from recallwatch.model.time import DAY, HOUR
from recallwatch.sources.demo.payments import CHARGEBACKS, PAYMENTS, REVIEWS
from recallwatch.sources.demo.world import World
from tests.services.daemon import RECALLWATCH, Daemon
from tests.services.process import Process
from tests.services.tools import free_port

CONFIG = Path(__file__).parents[2] / "config" / "demo.yml"


def assert_shows_the_drop(daemon):
    scrape = daemon.scrape()
    fraud = {"monitor": "fraud", "window": "14d"}
    assert scrape.value("recall_ratio", **fraud) < 0.7 < 0.8 < scrape.value("observed_recall_ratio", **fraud)
    breached = [one.labels for one in scrape.all("objective_breached") if one.value]
    assert [(one["monitor"], one["objective"]) for one in breached] == [("fraud", "recall")]
    assert scrape.value("recall_ratio", monitor="guardrail", window="14d") == pytest.approx(0.89, abs=0.07)
    daemon.wait_for_text("Recall is below its objective")
    daemon.wait_for_text("The likeliest cause is channel=app")
    events = json.loads(daemon.get("/status.json"))["events"]
    assert [events[kind]["rejected"] for kind in ("predictions", "labels")] == [0, 0]


def test_the_demo_tells_its_story_and_leaves_nothing_behind(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    daemon, real_state = Daemon(None, None), tmp_path / "state"
    environment = os.environ | {"TMPDIR": str(scratch), "RECALLWATCH_STATE_DIR": str(real_state)}
    environment |= {
        "RECALLWATCH_CLUSTER": "true",
        "RECALLWATCH_KAFKA__BOOTSTRAP_SERVERS": f"127.0.0.1:{free_port()}",
    }
    command = [*RECALLWATCH, "demo", "--listen", daemon.address]
    daemon.process = Process(command, tmp_path / "log", env=environment, cwd=scratch)
    try:
        daemon.wait_until_ready()
        assert daemon.scrape().total("objective_breached") == 0
        assert daemon.get("/").count("<h2>Every objective is met") == 2
        daemon.wait_for(lambda: "objective is breached" in daemon.log(), 120, "the breach")
        assert_shows_the_drop(daemon)
        assert daemon.stop() == 0
        story = daemon.log()
    finally:
        daemon.close()
    assert re.search(
        f"{daemon.url}.*Fraudsters have found.*BREACHED.*most likely through channel=app", story, re.DOTALL
    )
    assert not re.search("WARNING|ERROR", story)
    assert not real_state.exists()
    assert not any(scratch.iterdir())


def test_a_daemon_that_reads_the_written_topics_shows_the_alert(broker, tmp_path):
    with Process([*RECALLWATCH, "demo", "--kafka", broker.address], tmp_path / "log") as writer:
        writer.wait_for(lambda: "real time" in writer.output(), 180, "the history")
        with Daemon(broker, yaml.safe_load(CONFIG.read_text())["monitors"]) as daemon:
            assert_shows_the_drop(daemon)
        writer.stop()
        assert writer.child.returncode == 0


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--listen", "127.0.0.1:{taken}"], 1, "Address already in use; set --listen to another address"),
        (["--listen", "nowhere"], 2, "--listen: give host:port"),
        (["--kafka", "a b"], 2, "--kafka: give each broker as host:port"),
    ],
)
def test_a_bad_address_is_named(options, status, message):
    with socket.create_server(("127.0.0.1", taken := free_port())):
        command = [*RECALLWATCH, "demo", *(option.format(taken=taken) for option in options)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, message in done.stderr) == (status, True), done.stderr


def test_the_world_is_as_the_story_says():
    present = 20_800 * DAY + 12 * HOUR
    world = World(present, present - 110 * DAY)
    events = {}
    for messages in world.advance(present):
        assert messages.timestamp.max() < present
        assert (np.diff(messages.timestamp) >= 0).all()
        events[messages.topic] = json.loads(b"[" + b",".join(messages.values) + b"]")
    frauds = {one["id"] for one in events[REVIEWS] + events[CHARGEBACKS] if one["label"] != "ok"}
    decided = [one for one in events[PAYMENTS] if one["model"] == "champion" and one["id"] in frauds]

    def recall(first, last):
        return np.mean(
            [one["score"] >= 0.5 for one in decided if first >= (present - one["time"]) / DAY > last]
        )

    assert (recall(130, 110), recall(110, 65)) == pytest.approx((0.85, 0.5), abs=0.04)
