"""The cluster's own topics: their settings, their ACLs, their trimming and their loss."""

import os
import re
import signal
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
from kafka import KafkaProducer, TopicPartition, errors
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
)

from recallwatch.config.loading.file import load_settings
from recallwatch.errors import UsageError
from recallwatch.runtime.cluster.topics import Topics
from recallwatch.runtime.cluster.writer import Outgoing, Writer
from tests.cluster.replicas import Replicas, first_offsets
from tests.daemon.traffic import Traffic, now
from tests.services.kafka import Broker

MANUAL = Path(__file__).parents[2] / "docs/how-to/cluster.md"
SAFE = {"retention.ms": -1}
IDLE = {"predictions": {"topic": "a"}, "labels": {"topic": "b"}, "horizon": "1d", "unlabelled": "unknown"}


@pytest.mark.parametrize(
    ("partitions", "config", "said"),
    [
        (3, SAFE, "has 3 partitions, and cluster.shards is 4"),
        (4, {"retention.ms": 86_400_000}, "retention.ms=86400000"),
        (4, SAFE | {"retention.bytes": 1 << 30}, "retention.bytes"),
        (4, SAFE | {"cleanup.policy": "compact"}, "cleanup.policy=compact"),
        (4, SAFE | {"unclean.leader.election.enable": "true"}, "unclean.leader.election.enable"),
        (4, SAFE | {"max.message.bytes": 100_000}, "max.message.bytes"),
    ],
)
def test_a_topic_that_would_lose_state_is_refused_by_name(broker, partitions, config, said):
    with Replicas(broker, {"fraud": IDLE}) as replicas:
        topic = broker.create_topic(partitions, config, f"{replicas.name}.tables")
        with pytest.raises(UsageError, match=f"the topic {topic} .*{said}"):
            Topics(load_settings(replicas.make().write_config())).ensure()


@pytest.fixture
def impatient(broker):
    kafka = {"bootstrap_servers": broker.address, "client": {"request_timeout_ms": 3000}}
    with Replicas(broker, {"fraud": IDLE}, kafka=kafka) as replicas:
        topics = Topics(load_settings(replicas.make().write_config()))
    broker.create_topic(name=topics.events)
    with closing(Writer(topics, 0)) as writer:
        yield writer, Outgoing(topics.events, 0, b"events")


def test_a_commit_that_the_client_drops_is_not_waited_for(impatient, monkeypatch):
    writer, message = impatient
    test_is_over = threading.Event()
    monkeypatch.setattr(KafkaProducer, "commit_transaction", lambda _: test_is_over.wait(30))
    with pytest.raises(errors.KafkaTimeoutError, match="no answer"):
        writer.commit([message], now())
    test_is_over.set()


def test_a_transaction_in_which_a_message_timed_out_is_not_committed(broker, impatient):
    writer, message = impatient
    waking = threading.Timer(6, os.kill, (broker.process.pid, signal.SIGCONT))

    def messages():
        for number in range(100):
            if number == 90:  # by now the first ones have been written
                os.kill(broker.process.pid, signal.SIGSTOP)
                waking.start()
            yield message

    with pytest.raises(errors.KafkaError):
        writer.commit(messages(), now())
    waking.join()


def test_the_documented_acls_are_enough_and_a_missing_one_is_named():
    login = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_watcher="a-password";'
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "listener.name.login.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.login.plain.sasl.jaas.config": login,
    }
    rows = re.findall(r"(?m)^\| (Topic|Group|TransactionalId) \| (.+?) \| (.+?) \|$", MANUAL.read_text())

    def grant(kind):
        for _, names, operations in (row for row in rows if row[0] == kind):
            pattern = ACLResourcePatternType["PREFIXED" if "prefix" in names else "LITERAL"]
            acls = [
                ACL(
                    "User:watcher",
                    "*",
                    ACLOperation[constant(operation)],
                    ACLPermissionType.ALLOW,
                    ResourcePattern(ResourceType[constant(kind)], name, pattern),
                )
                for name in re.findall("`(.+?)`", names) or traffic.topics
                for operation in operations.split(", ")
            ]
            with broker.admin() as admin:
                admin.create_acls(acls)

    def constant(word):
        return re.sub("(?<=[a-z])(?=[A-Z])", "_", word).upper()

    with Broker(properties, {"LOGIN": "SASL_PLAINTEXT"}) as broker:
        traffic = Traffic(broker)
        traffic.send(200)
        sasl = {"mechanism": "PLAIN", "username": "watcher", "password": "a-password"}
        kafka = {"bootstrap_servers": broker.addresses["LOGIN"], "sasl": sasl}
        with Replicas(broker, {"fraud": traffic.monitor()}, 2, "recallwatch", kafka=kafka) as replicas:
            replica = replicas.make()
            grant("Topic")
            for kind, said in (
                ("Group", "cannot join the consumer group"),
                ("TransactionalId", "for the ACLs"),
            ):
                replica.launch()
                assert replica.wait_for_exit() == 1
                assert said in replica.log()
                grant(kind)
            replica.launch()
            traffic.check(replica)
            replica.wait_for(lambda: all(first_offsets(broker, "recallwatch.events")), what="trimming")


def test_what_is_forgotten_is_trimmed_and_stays_counted(broker):
    traffic = Traffic(broker)
    monitor = traffic.monitor(horizon="2s", grace="1s", windows=["1m"])

    def send(ids):
        made = [{"id": number, "time": now(), "prediction": 1} for number in ids]
        broker.produce(traffic.topics[0], made)
        broker.produce(
            traffic.topics[1], [{"id": one["id"], "time": one["time"], "label": 1} for one in made[::2]]
        )
        return made

    def with_heartbeats(condition):
        """Nothing is forgotten on the word of the clock alone, nor while a stream is silent."""
        for topic in traffic.topics:
            broker.produce(topic, [{"heartbeat": True}])
        time.sleep(0.5)
        return condition()

    with Replicas(broker, {"fraud": monitor}, shards=2) as replicas:
        replica = replicas.make()
        replica.start()
        forgotten = send(range(100))
        replica.wait_for_outcomes({"tp": 50, "fp": 50})
        send(range(100, 200))
        replica.wait_for(
            lambda: (scrape := replica.scrape()).total("outcomes", window="all") == 200 and scrape
        )
        for topic in (
            *replicas.topics("predictions"),
            *replicas.topics("labels"),
            *replicas.topics("events"),
        ):
            replica.wait_for(
                lambda one=topic: with_heartbeats(lambda: all(first_offsets(broker, one))),
                what=f"trimming of {topic}",
            )
        replica.wait_for(
            lambda: with_heartbeats(lambda: replica.scrape().total("stored_events") == 0), what="forgetting"
        )

        replica.kill()
        broker.produce(traffic.topics[0], forgotten)
        replica.launch()
        replica.wait_for(lambda: replica.scrape().total("events_total", fate="expired") == 100)
        replica.wait_for_outcomes({"tp": 100, "fp": 100})


@pytest.mark.parametrize("kind", ["predictions", "tables", "events"])
def test_records_deleted_from_the_clusters_topics_stop_it(broker, kind):
    traffic = Traffic(broker)
    traffic.send(100)
    with Replicas(broker, {"fraud": traffic.monitor()}, shards=1) as replicas:
        replica = replicas.add()
        traffic.check(replica)
        assert replica.stop() == 0
        (topic,) = replicas.topics(kind)
        if kind == "events":  # only what is still unread is needed there
            broker.produce(topic, [b"on its way"])
        with broker.admin() as admin:
            admin.delete_records({TopicPartition(topic, 0): broker.end_offsets(topic)[0]})
        replica.launch()
        assert replica.wait_for_exit() == 1
        assert "Set another cluster.name" in replica.log()
