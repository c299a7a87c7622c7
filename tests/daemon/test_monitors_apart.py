"""Monitors fail in every way that we can think of, and their neighbours stay exact and current."""

import signal
import threading
import uuid

from tests.cluster.replicas import Replicas
from tests.daemon.traffic import Traffic
from tests.decode.registry import Registry, flat_writer
from tests.faults.sabotaged import SABOTAGED, mend
from tests.services.daemon import Daemon

FLAGS = 10  # of each failing monitor's predictions, all of them confirmed


def flags(first=0):
    return [{"id": str(number), "prediction": True} for number in range(first, first + FLAGS)]


def monitor(broker, predictions, **stream):
    labels = broker.create_topic()
    broker.produce(labels, [{"id": str(number), "label": 1} for number in range(2 * FLAGS)])
    streams = {"predictions": {"topic": predictions, **stream}, "labels": [{"topic": labels}]}
    return streams | {"horizon": "1d", "unlabelled": "negative"}


def topic_with(broker, messages, name=None, partitions=1):
    topic = broker.create_topic(partitions, name=name and f"{name}-{uuid.uuid4().hex}")
    broker.produce(topic, list(messages))
    return topic


def stoppages(daemon):
    return {one.labels["monitor"]: one.labels["reason"] for one in daemon.scrape().all("monitor_stopped")}


def assert_current(daemon, traffic, **labels):
    traffic.send(100)
    daemon.wait_for_outcomes(traffic.expected(), **labels)
    daemon.wait_for(lambda: daemon.scrape().value("monitor_caught_up", **labels) == 1, what="the neighbour")
    daemon.wait_for_total(traffic.events, "events_total", **labels)
    daemon.wait_for_total(0, "withheld", reason="behind", **labels)
    assert daemon.status("/-/healthy") == daemon.status("/") == daemon.status("/status.json") == 200


def flip_a_bit(path, near):
    data = bytearray(path.read_bytes())
    data[data.index(near)] ^= 1
    with path.open("r+b") as file:
        file.write(data)


def test_every_failure_of_a_monitor_leaves_its_neighbours_exact_and_current(broker):
    traffic = Traffic(broker)
    with Registry() as slow, Registry() as without_guids:
        write_slow, write = (
            flat_writer(one, "avro", id="string", prediction="boolean") for one in (slow, without_guids)
        )
        topics = {
            "registry": topic_with(broker, map(write_slow, flags())),
            "stray": topic_with(broker, [b"\x01" + bytes(range(40)), *map(write, flags())]),
            "threshold": topic_with(broker, [{"id": str(number), "score": 0.7} for number in range(FLAGS)]),
            "decoding": topic_with(broker, flags(), "decoding"),
            "topic": topic_with(broker, [one | {"note": "victim"} for one in flags()]),
            "missing": f"missing-{uuid.uuid4().hex}",
            **dict.fromkeys(("counting", "scoring", "endless", "damaged"), topic_with(broker, flags())),
        }
        monitors = {name: monitor(broker, topic) for name, topic in topics.items()}
        for name, registry in (("registry", slow), ("stray", without_guids)):
            monitors[name]["predictions"] |= {"format": "avro", "registry": {"url": registry.url}}
        monitors["counting"]["labels"][0]["name"] = "counting"
        monitors["same topic"] = monitors["threshold"] | {"threshold": 0.5}
        monitors["sound"] = traffic.monitor()
        slow.gate, without_guids.has_guids = threading.Event(), False
        (segment,) = (broker.directory / "data" / f"{topics['topic']}-0").glob("*.log")
        flip_a_bit(segment, b"victim")

        daemon = Daemon(broker, monitors, SABOTAGED)
        try:
            daemon.launch()
            stopped = {
                name: name for name in ("registry", "threshold", "decoding", "topic", "counting", "scoring")
            }
            daemon.wait_for(lambda: stoppages(daemon) == stopped, what="every stoppage")
            assert_current(daemon, traffic, monitor="sound")
            for name in ("stray", "same topic", "damaged"):
                scrape = daemon.wait_for_outcomes({"tp": FLAGS}, monitor=name)
            assert scrape.value("events_total", monitor="stray", stream="predictions", fate="rejected") == 1
            assert scrape.value("caught_up") == 0
            assert scrape.value("waiting_offset", monitor="registry", topic=topics["registry"]) == 0
            assert not scrape.all("recall_ratio", monitor="registry")

            # What comes while a stream waits shows as its lag, and is read once the registry answers.
            broker.produce(topics["registry"], list(map(write_slow, flags(FLAGS))))
            lag = {"monitor": "registry", "stream": "predictions"}
            daemon.wait_for(lambda: daemon.scrape().value("lag_records", **lag) == 2 * FLAGS, what="the lag")
            assert f"topic {topics['registry']}, partition 0, offset 0" in daemon.log()
            slow.gate.set()
            daemon.wait_for_outcomes({"tp": 2 * FLAGS}, monitor="registry")
            assert daemon.stop() == 0

            # A restart meets the same failures, and a damaged file as well.
            next((daemon.state_dir / "monitors").glob("damaged-*/predictions/*.run")).unlink()
            stopped = stopped | {"damaged": "counting"}
            del stopped["registry"]
            daemon.launch()
            daemon.wait_for(lambda: stoppages(daemon) == stopped, what="every stoppage again")
            assert_current(daemon, traffic, monitor="sound")
            daemon.wait_for_total(FLAGS, "outcomes", monitor="damaged", window="all", outcome="tp")

            mend(daemon)
            flip_a_bit(segment, b"wictim")
            broker.produce(broker.create_topic(name=topics["missing"]), flags())
            for name in ("decoding", "scoring", "endless", "topic", "missing"):
                daemon.wait_for_outcomes({"tp": FLAGS}, monitor=name)
            assert daemon.stop() == 0

            monitors["threshold"]["threshold"] = 0.5
            del monitors["damaged"]
            daemon.start("--accept", "monitors.damaged")
            for name in ("threshold", "counting", "same topic"):
                scrape = daemon.wait_for_outcomes({"tp": FLAGS}, monitor=name)
                assert scrape.total("events_total", monitor=name, stream="predictions") == FLAGS
            assert not stoppages(daemon)
            assert_current(daemon, traffic, monitor="sound")
        finally:
            daemon.close()


def test_in_a_cluster_only_the_stream_that_needs_the_registry_waits(broker):
    traffic = Traffic(broker)
    with Registry() as registry:
        write = flat_writer(registry, "avro", id="string", prediction="boolean")
        topic = topic_with(broker, map(write, flags()), partitions=3)
        avro = monitor(broker, topic, format="avro", registry={"url": registry.url})
        registry.failure = (503, {})
        with Replicas(broker, {"avro": avro, "sound": traffic.monitor()}, shards=2) as replicas:
            replica = replicas.add()
            replica.wait_for(lambda: stoppages(replica) == {"avro": "registry"}, what="the stoppage")
            broker.produce(topic, list(map(write, flags(FLAGS))))
            assert_current(replica, traffic, monitor="sound")
            lag = {"monitor": "avro", "stream": "predictions"}
            replica.wait_for(
                lambda: replica.scrape().value("lag_records", **lag) == 2 * FLAGS, what="the lag"
            )
            registry.failure = None
            scrape = replica.wait_for_outcomes({"tp": 2 * FLAGS}, monitor="avro")
            assert scrape.total("events_total", **lag) == 2 * FLAGS
            replica.wait_until_ready()


def test_in_a_cluster_a_bug_in_counting_stops_one_monitor_and_loses_nothing(broker):
    sound, failing = Traffic(broker), Traffic(broker, seed=1)
    monitors = {"sound": sound.monitor(), "failing": failing.monitor()}
    monitors["failing"]["labels"][0]["name"] = "counting"
    with Replicas(broker, monitors, shards=2, command=SABOTAGED) as replicas:
        replica = replicas.make()
        for _ in range(2):  # A restart meets the same bug.
            replica.launch()
            failing.send(100)
            replica.wait_for(lambda: stoppages(replica) == {"failing": "counting"}, what="the stoppage")
            assert_current(replica, sound, monitor="sound")
            assert replica.scrape().value("monitor_caught_up", monitor="failing") == 0
            assert replica.stop() == 0
        mend(replica)
        replica.launch()
        assert_current(replica, failing, monitor="failing")
        assert_current(replica, sound, monitor="sound")
        assert not stoppages(replica)


def test_no_reload_ends_the_daemon(broker):
    sound = monitor(broker, topic_with(broker, flags()))
    hostile = [
        ({"analysis": {"beta": 1e200}}, 1),
        ({"cost": {"fn": 1e308, "fp": 1e-308, "tp": -1e308}}, None),
        ({"task": "multilabel", "objectives": {"macro_recall": 0.5}}, 1),
        ({"objectives": {"recall": 0, "precision": 1, "cost_per_prediction": -1e308}}, None),
        ({"predictions": {"topic": 5, "filter": "[" * 5000}}, 1),
    ]
    with Daemon(broker, {"fraud": sound}) as daemon:
        for number, (changes, failed) in enumerate([*hostile, ({}, 0)], 1):
            daemon.settings["monitors"]["fraud"] = sound | changes
            daemon.write_config()
            daemon.signal(signal.SIGHUP)
            daemon.wait_for(
                lambda n=number: sum(map(daemon.log().count, ("Reloaded", "Keeping the old"))) == n
            )
            daemon.wait_for(lambda want=failed: want in (None, daemon.scrape().value("reload_failed")))
        daemon.wait_until_ready()
        daemon.wait_for(lambda: daemon.scrape().value("precision_ratio", window="all") == 1)
        assert "Traceback" not in daemon.log()
