"""After a mapping is corrected: what is said until the past is repaired, and `run --read-again`."""

import json
import random
from collections import Counter
from copy import deepcopy

import pytest
from kafka import TopicPartition

from recallwatch.config.monitor import Monitor
from recallwatch.errors import UsageError
from recallwatch.model.time import DAY, HOUR
from recallwatch.runtime.state.fingerprint import accepted_keys
from recallwatch.runtime.state.rereading import reading_digest
from tests.cluster.replicas import Replicas, command
from tests.daemon.simulated import ClusterMachine, Machine
from tests.daemon.traffic import Traffic, now
from tests.send.support import TOKEN, between, fates, post
from tests.services.daemon import Daemon
from tests.services.kafka import Record
from tests.store import oracle

OLD_MEANING = "counted by the old meaning of"
LABELS, PREDICTIONS = "monitors.m.labels.labels", "monitors.m.predictions"
ADMIN = "a-token-for-replacing"


def reconfigure(machine, accept=(), read_again=(), **streams):
    given = {"horizon": "10d", "unlabelled": "negative"}
    given |= {name: {"topic": name} | streams.get(name, {}) for name in ("predictions", "labels")}
    machine.settings.monitors["m"] = Monitor.model_validate(given)
    machine.accepted = accepted_keys(machine.settings, accept, read_again)


def truths(made, labels):
    found = oracle.truths(made, [labels], 10 * DAY)
    return Counter((int(one["prediction"]), truth) for one, truth in found)


WRONG = {
    "values": ({"labels": {"values": {"0": 1, "1": 0}}}, [LABELS]),
    "rejected labels": ({"labels": {"fields": {"label": "doubtful"}}}, [LABELS]),
    "a filter too wide": ({"predictions": {"filter": None}}, [PREDICTIONS]),
    "the decision and the time": (
        {"predictions": {"fields": {"prediction": "other", "time": None}}},
        [PREDICTIONS],
    ),
    "both ids": (
        {one: {"fields": {"id": "key"}} for one in ("predictions", "labels")},
        [LABELS, PREDICTIONS],
    ),
}


@pytest.mark.parametrize("kind", [Machine, ClusterMachine])
@pytest.mark.parametrize("mistake", WRONG)
def test_each_kind_of_mistake_is_put_right_through_crashes(tmp_path, kind, mistake):
    rng, (wrong, streams) = random.Random(1), WRONG[mistake]
    right = {"predictions": {"filter": {"live": True}}}
    with kind(tmp_path, batch=40, horizon="10d") as machine:
        made = [
            {"id": n, "key": f"k{n // 2}", "time": machine.now - rng.randrange(20 * DAY), "live": n % 7 > 0}
            | {"prediction": rng.random() < 0.3, "other": rng.random() < 0.5}
            for n in range(150)
        ]
        labels = [
            {"id": one["id"], "key": f"k{rng.randrange(99)}", "label": rng.randrange(2)}
            | {
                "time": min(one["time"] + rng.randrange(12 * DAY), machine.now),
                "doubtful": rng.choice([1, "?"]),
            }
            for one in rng.choices(made, k=150)
        ]
        machine.send("predictions", made)
        machine.send("labels", labels)
        reconfigure(
            machine,
            predictions=right["predictions"] | wrong.get("predictions", {}),
            labels=wrong.get("labels", {}),
        )
        machine.start()
        machine.catch_up()
        expected = truths([one for one in made if one["live"]], labels)
        assert machine.truths() != expected
        machine.stop()

        reconfigure(machine, read_again=streams, **right)
        for is_saved in (False, True, False):
            machine.now += HOUR
            machine.start()
            machine.step()
            assert any(feed.repairs.outdated for feed in machine.counts.feeds.values())
            machine.stop(save=is_saved)
        machine.start()
        machine.catch_up()
        assert machine.truths() == expected
        assert machine.counts.rows("arrivals").count.sum() == len(
            {tuple(map(one.get, ("id", "time", "label"))) for one in labels}
        )
        for feed in machine.counts.feeds.values():
            assert not (feed.repairs.outdated or feed.losses or feed.fates["rejected"])


@pytest.mark.parametrize("kind", [Machine, ClusterMachine])
def test_what_is_forgotten_stays_as_it_was_and_is_named(tmp_path, kind):
    with kind(tmp_path, horizon="10d") as machine:
        reconfigure(machine, labels={"values": {"0": 1, "1": 0}})
        machine.start()
        for day in range(0, 30, 2):
            machine.now += 2 * DAY
            machine.send("predictions", [{"id": f"{day}-{n}", "prediction": 0} for n in range(6)])
            machine.send("labels", [{"id": f"{day - 4}-{n}", "label": 1} for n in range(6 * (day >= 4))])
            machine.catch_up()
        assert machine.truths() == {(0, 0): 78, (0, None): 12}
        machine.stop()
        reconfigure(machine, read_again=[LABELS])
        machine.start()
        machine.catch_up()
        found, feed = machine.truths(), machine.counts.feeds["labels"]
        assert found[0, 0] + found[0, 1] == 78
        assert 24 <= found[0, 1] <= 42  # those of the last horizon and its grace
        assert not (feed.losses or feed.fates["expired"])
        arrivals = machine.counts.rows("arrivals")
        assert (arrivals.count.sum(), arrivals.count.min() > 0, set(arrivals["status"])) == (78, True, {2})
        assert {one.setting for one in feed.repairs.outdated} == {"values"}


def test_a_replica_with_another_mapping_takes_no_part_in_a_reading(tmp_path):
    with ClusterMachine(tmp_path, batch=10, horizon="10d") as machine:
        machine.send("predictions", [{"id": n, "prediction": 0} for n in range(50)])
        machine.send("labels", [{"id": n, "label": "fraud" if n % 2 else 0} for n in range(50)])
        machine.start()
        machine.catch_up()
        machine.stop()
        right = {"values": {"fraud": 1}}
        reconfigure(machine, read_again=[LABELS], labels=right)
        machine.start()
        machine.step()
        machine.stop()
        reconfigure(machine, labels={"values": {"fraud": 1, "scam": 1}})
        with pytest.raises(UsageError, match=f"start with --read-again {LABELS}"):
            machine.start()
        reconfigure(machine, labels=right)
        machine.start()
        machine.catch_up()
        assert machine.truths() == {(0, 0): 25, (0, 1): 25}


def test_a_topic_is_read_again_for_all_that_changes_what_its_messages_give():
    def digest(**labels):
        given = {"predictions": {"topic": "p"}, "horizon": "10d", "unlabelled": "negative"}
        given["labels"] = {"topic": "labels", "fields": {"amount": "sum"}} | labels
        return reading_digest(Monitor.model_validate(given), "labels")

    changes = [
        {},
        {"format": "avro", "registry": {"url": "http://localhost:8081"}},
        {"amount_scale": {"EUR": 1}},
        {"amount_scale": {"EUR": 1, "GBP": 2}},
    ]
    assert len({digest(**change) for change in changes}) == len(changes)
    assert digest(amount_scale={"EUR": 1}) == digest(amount_scale={"EUR": 2})


def notes(daemon):
    (monitor,) = json.loads(daemon.get("/status.json"))["monitors"].values()
    return " ".join(monitor["notes"])


def test_a_daemon_says_what_is_outdated_and_keeps_what_its_topic_has_lost(broker):
    topics, moment = [broker.create_topic(2) for _ in range(2)], now()
    monitor = {"predictions": {"topic": topics[0]}, "horizon": "10d", "unlabelled": "negative"}
    monitor["labels"] = {"name": "disputes", "topic": topics[1], "values": {"fraud": 1, "won": 1, "test": 1}}
    broker.produce(topics[0], [{"id": n, "time": moment - 9 * DAY, "prediction": 0} for n in range(50)])
    labels = [{"id": n, "label": "test" if n == 30 else "won"} for n in range(40)]
    broker.produce(
        topics[1],
        [Record(one, None, n % 2, moment - 8 * DAY + n * HOUR, None) for n, one in enumerate(labels)],
    )
    environment = {"RECALLWATCH_HTTP__INGEST_TOKEN": TOKEN, "RECALLWATCH_HTTP__ADMIN_TOKEN": ADMIN}
    with Daemon(broker, {"m": monitor}, env=environment) as daemon:
        # Neither a label that was sent nor the taking back of two is undone by reading the topic again.
        fates(post(daemon.address, "disputes", [{"id": 45, "label": "fraud"}], monitor="m"))
        last_two = between(moment - 8 * DAY + 38 * HOUR, moment - DAY)
        fates(post(daemon.address, "disputes", [], monitor="m", query=f"?replace={last_two}", token=ADMIN))
        daemon.wait_for_outcomes({"fn": 39, "pending": 11})
        monitor["labels"] |= {"values": {"fraud": 1, "won": 0}, "ignore": ["test"]}
        daemon.settings["http"]["ingest_token"] = TOKEN
        told = command(daemon, "check")
        assert (told.returncode, "--read-again monitors.m.labels.disputes" in told.stdout) == (2, True)
        daemon.stop()

        daemon.start(*(f"--accept=monitors.m.labels.disputes.{key}" for key in ("values", "ignore")))
        assert f"{OLD_MEANING} ignore and values" in notes(daemon)
        assert OLD_MEANING in daemon.get("/")
        daemon.wait_for(lambda: OLD_MEANING in daemon.log())
        daemon.stop()

        with broker.admin() as admin:
            admin.delete_records({TopicPartition(topics[1], 0): 5, TopicPartition(topics[1], 1): 2})
        for _ in range(2):
            daemon.start("--read-again", "monitors.m.labels.disputes")
            daemon.wait_for_outcomes({"fn": 7 + 1, "tn": 30, "pending": 12})
            assert OLD_MEANING in notes(daemon)
            daemon.stop()
        assert daemon.log().count("again from its start") == 1


def test_a_cluster_reads_again_and_takes_a_new_horizon_though_a_replica_is_killed(broker):
    traffic = Traffic(broker)
    traffic.send(400)
    right = {"fraud": traffic.monitor()}
    wrong = deepcopy(right)
    wrong["fraud"]["horizon"] = "3d"
    wrong["fraud"]["labels"][0]["values"] = {"0": 1, "1": 0}
    options = (
        "--read-again",
        f"monitors.fraud.labels.{traffic.topics[1]}",
        "--accept",
        "monitors.fraud.horizon",
    )
    with Replicas(broker, wrong, shards=3) as replicas:
        assert command(replicas.make(), "check").returncode == 0
        (old,) = replicas.scale_to(1)
        old.wait_for(lambda: old.scrape().total("events_total") >= traffic.events)
        told = command(replicas.make(right), "check", *options)
        assert (told.returncode, "horizon was 3d" in told.stdout) == (0, True), told.stdout
        replicas.remove(old)
        first, second = (replicas.add(*options, monitors=right) for _ in range(2))
        first.wait_for(lambda: "Running the shards" in first.log() + second.log())
        replicas.remove(first)
        second.wait_until_ready()
        second.wait_for_outcomes(traffic.expected())
        second.wait_for(lambda: OLD_MEANING not in notes(second))
