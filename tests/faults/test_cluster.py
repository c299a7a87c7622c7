"""Faults of a cluster that the mixed run cannot aim, or whose right counts differ from what was sent."""

import os
import signal
import sys

import psutil
from kafka import TopicPartition

from tests.cluster.replicas import Replicas, is_withheld
from tests.daemon.traffic import DAY, Traffic, now
from tests.faults.rigged import RIGGED, jump_clock
from tests.services.tools import wait_for

# Dies in the first transaction that stores a prediction: with it written, or just after it is committed.
DYING = """
import os, sys
from kafka import KafkaProducer as Producer
from recallwatch.cli import main

send, commit = Producer.send, Producer.commit_transaction

def noting(self, topic, *rest):
    self.stores = getattr(self, "stores", False) or ".predictions." in topic
    return send(self, topic, *rest)

def dying(self):
    if os.environ["DIES"] == "after" or not self.stores:
        commit(self)
    if self.stores:
        os.kill(os.getpid(), 9)

Producer.send, Producer.commit_transaction = noting, dying
main()
"""


def test_a_death_on_either_side_of_a_commit_changes_no_count(broker):
    traffic = Traffic(broker)
    with Replicas(broker, {"fraud": traffic.monitor()}, shards=2) as replicas:
        for moment in ("after", "before"):
            traffic.send(300)
            dying = replicas.add(command=[sys.executable, "-c", DYING], env={"DIES": moment})
            assert dying.wait_for_exit() == -signal.SIGKILL
        heir = replicas.add()
        heir.wait_until_ready(45)  # sooner than Kafka would give up on the open transaction
        traffic.check(heir)


def test_kafka_away_for_longer_than_a_commit_waits_is_got_over_and_leaks_nothing(broker):
    traffic = Traffic(broker, seed=3)
    kafka = {"bootstrap_servers": broker.address, "client": {"request_timeout_ms": 4000}}
    with Replicas(broker, {"fraud": traffic.monitor()}, kafka=kafka) as replicas:
        replica = replicas.add()
        traffic.send(300)
        traffic.check(replica)
        process = psutil.Process(replica.process.pid)
        threads, files = process.num_threads(), process.num_fds()
        traffic.send(300)
        os.kill(broker.process.pid, signal.SIGSTOP)
        try:
            replica.wait_for(lambda: is_withheld(replica.scrape()))
            assert replica.status("/-/healthy") == 200
        finally:
            os.kill(broker.process.pid, signal.SIGCONT)
        traffic.send(300)
        traffic.check(replica)
        replica.wait_for(lambda: process.num_threads() <= threads and process.num_fds() <= files + 2)


def test_files_altered_under_a_replica_are_built_again(broker):
    traffic = Traffic(broker, seed=1)
    traffic.send(500)
    with Replicas(broker, {"fraud": traffic.monitor()}, shards=1, command=RIGGED) as replicas:
        replica = replicas.add()
        traffic.check(replica)
        for path in replica.state_dir.rglob("*.run"):
            with path.open("r+b") as file:
                file.write(b"altered!")
        replica.wait_for(lambda: "Building shard 0 again" in replica.log())
        traffic.send(500)
        traffic.check(replica)


def test_a_folder_that_cannot_be_written_stops_a_replica_before_it_joins(broker):
    with Replicas(broker, {"fraud": Traffic(broker).monitor()}) as replicas:
        replica = replicas.make()
        replica.state_dir.write_text("a file, which is in the way even for root")
        replica.launch()
        assert replica.wait_for_exit() == 2
        assert str(replica.state_dir) in replica.log()
        assert replicas.topics() == []


def test_a_replica_whose_clock_is_wrong_takes_the_time_of_the_others(broker):
    traffic = Traffic(broker, seed=2)
    traffic.send(300)
    with Replicas(broker, {"fraud": traffic.monitor()}, command=RIGGED) as replicas:
        (right,) = replicas.scale_to(1)
        wrong = replicas.make()
        jump_clock(wrong, 5 * DAY)  # which a daemon alone would take for time that it was down
        wrong.launch()
        replicas.running.append(wrong)
        replicas.wait_until_shared()
        assert right.stop() == 0
        traffic.send(300)
        assert abs(traffic.check(wrong).total("clock_timestamp_seconds") - now() / 1000) < 60


def test_a_cluster_that_does_not_know_the_time_counts_on_and_withholds_its_figures(broker):
    def shown(scrape):
        behind = scrape.value("shards_behind")
        return scrape.total("events_total"), behind, is_withheld(scrape)

    traffic = Traffic(broker, seed=3, partitions=(1, 1, 1), sound=True)
    traffic.send(300)
    with Replicas(broker, {"fraud": traffic.monitor()}, shards=2, command=RIGGED) as replicas:
        traffic.check(replica := replicas.add())
        assert replica.stop() == 0
        jump_clock(replica, 30 * DAY)
        replica.launch()
        traffic.send(300)  # By the replica's clock these are a month old, and so confirm nothing.
        replica.wait_for_scrape(shown, (traffic.events, 0, True))
        replica.wait_for_text("stopped for over a week")
        assert replica.status("/-/ready") == 503
        jump_clock(replica, 0)
        traffic.check(replica)


def test_retention_a_topic_made_again_and_a_feed_days_behind(broker):
    traffic = Traffic(broker, partitions=(1, 1, 1))
    predictions, reviews, _ = traffic.topics
    made = now() - 12 * DAY

    def passed(ids):
        broker.produce(predictions, [{"id": number, "prediction": 0, "time": made} for number in ids])

    def report(ids):
        broker.produce(reviews, [{"id": number, "label": 1, "time": made + DAY} for number in ids])

    passed(range(10))
    report(range(2))
    with Replicas(broker, {"fraud": traffic.monitor()}) as replicas:
        replica = replicas.add()
        replica.wait_for_outcomes({"fn": 2, "tn": 8})
        assert replica.stop() == 0
        passed(range(10, 20))
        with broker.admin() as admin:
            admin.delete_records({TopicPartition(predictions, 0): 17})
            admin.delete_topics([reviews])
            wait_for(lambda: reviews not in admin.list_topics())
        broker.create_topic(name=reviews)
        report(range(2, 5))
        replica.launch()
        scrape = replica.wait_for_outcomes({"fn": 5, "tn": 8})
        assert scrape.total("skipped_records_total", reason="retention") == 7
        assert scrape.total("skipped_records_total", reason="recreated") == 1
