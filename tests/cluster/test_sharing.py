"""Replicas that come and go, on topics as users have them, against the oracle."""

import signal

from kafka import TopicPartition
from pytest import approx

from tests.alerts.test_rules import RULES
from tests.cluster.replicas import Replicas, command, first_offsets, is_withheld, shards_of
from tests.daemon.traffic import Traffic
from tests.services.daemon import Daemon
from tests.services.prometheus import Prometheus
from tests.services.tools import wait_for


def analyses(daemon):
    scrape = daemon.scrape()
    return sorted(one.value for name in ("roc_auc_ratio", "brier") for one in scrape.all(name))


def test_any_keys_and_partitions_give_every_replica_the_figures_of_a_single_daemon(broker):
    traffic = Traffic(broker, partitions=(5, 2, 1), sound=True)
    traffic.send(300)
    traffic.send(300, key=lambda event: str(event["id"]))
    traffic.send(300, key=lambda event: event.get("country", "elsewhere"))
    monitors = {"fraud": traffic.monitor(windows=["7d"], objectives={"recall": 0.9})}
    kafka = {"bootstrap_servers": broker.address, "group_id": f"lag-{traffic.topics[0]}"}
    with Replicas(broker, monitors, kafka=kafka) as replicas, Daemon(broker, monitors) as single:
        first, second = replicas.scale_to(2)
        with broker.admin() as admin:
            admin.create_partitions({traffic.topics[0]: 7, traffic.topics[1]: 3})
        wait_for(lambda: [len(broker.end_offsets(topic)) for topic in traffic.topics] == [7, 3, 1])
        traffic.send(300, key=lambda event: str(event["id"]))
        assert all(broker.end_offsets(traffic.topics[0]))

        alone = traffic.check(single)
        for replica in (first, second):
            scrape = traffic.check(replica)
            replica.wait_for_scrape(lambda scrape: scrape.value("shards_behind"), 0)
            for name in ("recall_ratio", "precision_ratio", "cost"):
                assert scrape.value(name, window="all") == approx(alone.value(name, window="all"), rel=1e-3)
            replica.wait_for(lambda one=replica: approx(analyses(single), rel=1e-3) == analyses(one) != [])
            assert scrape.total("stored_events") == alone.total("stored_events")
            replica.wait_for_outcomes(traffic.expected("FR"), name="segment_outcomes", value="FR")

        with Prometheus([first.address, second.address], [RULES]) as prometheus:
            wait_for(
                lambda: len(prometheus.query('recallwatch_objective_breached{objective="recall"} == 1')) == 2
            )
            breaches = 'ALERTS{alertname="RecallwatchObjectiveBreached"}'
            assert len(wait_for(lambda: prometheus.query(breaches))) == 1

        story = command(single, "explain", "10") if single.stop() == 0 else None
        assert command(second, "explain", "10").stdout.splitlines()[1:] == story.stdout.splitlines()[1:] != []
        assert "nothing is known" in command(second, "explain", "nobody").stderr

        ends = {
            TopicPartition(topic, number): end
            for topic in traffic.topics
            for number, end in enumerate(broker.end_offsets(topic))
        }

        def published():
            with broker.admin() as admin:
                offsets = admin.list_group_offsets(kafka["group_id"])[kafka["group_id"]]
            return {partition: one.offset for partition, one in offsets.items()}

        wait_for(lambda: published() == ends, what="offsets for lag tools")


def test_a_replica_that_wakes_after_being_replaced_changes_no_count(broker):
    traffic = Traffic(broker, seed=1)
    with Replicas(broker, {"fraud": traffic.monitor()}) as replicas:
        sleeper, heir = replicas.scale_to(2)
        traffic.send(500)  # so that it sleeps with events in hand
        sleeper.signal(signal.SIGSTOP)
        traffic.send(500)
        traffic.check(heir)
        assert shards_of(heir) == [0, 1, 2, 3]
        events, ends = f"{replicas.name}.events", broker.end_offsets(f"{replicas.name}.events")
        heir.wait_for(
            lambda: all(first > end for first, end in zip(first_offsets(broker, events), ends, strict=True)),
            what="the heir to trim what the sleeper would read next",
        )
        sleeper.signal(signal.SIGCONT)
        traffic.send(500)
        replicas.wait_until_shared()
        traffic.check(sleeper)
        traffic.check(heir)


def test_scores_are_withheld_while_a_shard_is_missing_and_a_lost_disk_changes_no_count(broker):
    traffic = Traffic(broker, seed=2)
    traffic.send(500)
    with Replicas(broker, {"fraud": traffic.monitor()}, session_timeout="11s") as replicas:
        lost, left = replicas.scale_to(2)
        traffic.check(left)
        replicas.remove(lost)
        traffic.send(500)
        left.wait_for_scrape(lambda scrape: (scrape.value("shards_behind"), is_withheld(scrape)), (2, True))
        left.wait_for_text("shards are missing or behind")
        traffic.check(left)
