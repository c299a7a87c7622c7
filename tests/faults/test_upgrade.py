"""The earlier release runs on a real broker, and today's takes over from it while events keep coming."""

from tests.cluster.replicas import Replicas
from tests.daemon.traffic import Traffic
from tests.faults.load import flowing
from tests.services.daemon import RECALLWATCH, Daemon
from tests.services.release import released_command

REFUSAL = "has format 2, and this release reads format 1"


def count_and_empty_the_topics(traffic, daemon):
    """Afterwards, the counts can come only from the state."""
    daemon.wait_for(lambda: daemon.scrape().total("events_total") == traffic.events, 90, "every event")
    for topic in traffic.topics:
        traffic.broker.empty_topic(topic)


def test_a_single_daemon_is_upgraded_and_cannot_be_taken_back(broker):
    traffic = Traffic(broker)
    traffic.send(2000)
    with Daemon(broker, {"fraud": traffic.monitor()}, command=released_command()) as daemon:
        count_and_empty_the_topics(traffic, daemon)
        assert daemon.stop() == 0
        traffic.send(500)
        daemon.command = RECALLWATCH
        daemon.start()
        traffic.check(daemon)
        daemon.wait_for_outcomes(traffic.expected("DE"), name="segment_outcomes", value="DE")
        assert daemon.stop() == 0

        daemon.command = released_command()
        daemon.launch()
        assert daemon.wait_for_exit() == 2
        assert REFUSAL in daemon.log()
        daemon.command = RECALLWATCH
        daemon.start()
        traffic.check(daemon)


def test_the_first_new_replica_takes_a_cluster_over_and_the_old_ones_stop(broker):
    traffic = Traffic(broker)
    traffic.send(2000)
    with Replicas(broker, {"fraud": traffic.monitor()}, command=released_command()) as replicas:
        old = replicas.scale_to(2)
        count_and_empty_the_topics(traffic, old[0])
        with flowing(lambda: traffic.send(30)):
            new = replicas.add(command=RECALLWATCH)
            new.wait_for(lambda: "Running the shards" in new.log(), 90, "its first shards")
            new.kill()  # as it upgrades them
            new.launch()
            for replica in old:
                assert replica.wait_for_exit(90)
            old[0].launch()  # as a supervisor would
            assert old[0].wait_for_exit(90) == 2
            assert REFUSAL in old[0].log()
            old[1].command = RECALLWATCH
            old[1].launch()
        for replica in (new, old[1]):
            traffic.check(replica)
            replica.wait_for_outcomes(traffic.expected("DE"), name="segment_outcomes", value="DE")
            assert "Traceback" not in replica.log()
