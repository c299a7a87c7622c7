"""An incident in the real daemon, alone and as a cluster: a declared fix, a restart, and its end."""

import json
import signal
import time
from datetime import UTC, datetime

import pytest

from tests.cluster.replicas import Replicas
from tests.services.daemon import Daemon

HOUR = 3600


@pytest.fixture(params=["single", "cluster"])
def daemon(request, broker):
    predictions, labels = broker.create_topic(), broker.create_topic()
    monitor = {"predictions": {"topic": predictions}, "labels": [{"topic": labels}], "segments": ["channel"]}
    monitor |= {"horizon": "10d", "unlabelled": "negative", "windows": ["7d"], "objectives": {"recall": 0.8}}
    if request.param == "single":
        with Daemon(broker, {"fraud": monitor}) as single:
            yield single
    else:
        with Replicas(broker, {"fraud": monitor}, shards=2) as replicas:
            yield replicas.scale_to(1)[0]


def test_an_incident_outlives_a_restart_and_is_listed_once_it_is_over(broker, daemon):
    monitor = daemon.settings["monitors"]["fraud"]
    # An onset is the start of a time bucket, and a bucket may have several hours.
    start = int(time.time()) // (12 * HOUR) * 12 * HOUR - 72 * HOUR

    def send(hours, caught_in_app):
        """Each hour has ten frauds and ten honest items in each channel."""
        made = [
            {"id": f"{hour}-{channel}-{at}", "time": start + hour * HOUR + at, "channel": channel}
            | {"prediction": int(at < caught), "label": int(at < 10)}
            for hour in hours
            for channel, caught in (("app", caught_in_app), ("web", 9))
            for at in range(20)
        ]
        broker.produce(monitor["predictions"]["topic"], made)
        broker.produce(monitor["labels"][0]["topic"], made)

    def incidents_once(state):
        def found():
            incidents = json.loads(daemon.get("/status.json"))["monitors"]["fraud"]["incidents"]
            return incidents and incidents[0]["state"] == state and incidents[0]["causes"] and incidents

        return daemon.wait_for(found, what=f"an incident that is {state}")

    def at(hour):
        return datetime.fromtimestamp(start + hour * HOUR, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    send(range(24), 9)
    daemon.wait_for_outcomes({"tp": 432, "fn": 48, "tn": 480})
    send(range(24, 48), 1)
    daemon.wait_for_outcomes({"tp": 672, "fn": 288, "tn": 960})
    first = incidents_once("breached")[0]
    assert (first["onset"], first["causes"]) == (at(24), [{"segment": {"channel": "app"}}])

    monitor["objectives"]["since"] = at(48)
    daemon.write_config()
    daemon.signal(signal.SIGHUP)
    before = incidents_once("recovering")
    assert daemon.stop() == 0
    daemon.start()
    after = incidents_once("recovering")
    assert [one["breached_at"] for one in after] == [one["breached_at"] for one in before]
    assert after[0]["breached_at"] == first["breached_at"] is not None

    send(range(48, 71), 9)
    assert incidents_once("ended")[0]["fixed_at"] == at(48)
