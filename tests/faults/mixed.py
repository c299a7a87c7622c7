"""A single daemon and a cluster on the same topics of three brokers, and the faults that can befall them."""

import random
import shutil
import signal
import socket
import time
from collections import Counter
from contextlib import ExitStack, contextmanager

from kafka import TopicPartition

from tests.cluster.replicas import SESSION_SECONDS, Replicas
from tests.daemon.traffic import DAY, MINUTE, Traffic
from tests.faults.customers import GRACE, HORIZON, Customers
from tests.faults.load import Sender, flowing
from tests.faults.relay import RelayedCluster
from tests.faults.rigged import RIGGED, fill_disk, jump_clock
from tests.services.daemon import Daemon
from tests.services.tools import wait_for

SINGLE, CLUSTER, BOTH = "single", "cluster", "both"
OF_A_PROCESS = ("kill", "pause", "lose_disk", "alter_disk", "fill_disk", "jump_clock", "crowd_http")
OF_TIME = ("stop_for_long", "start_with_wrong_clock")
FAULTS = [
    *((kind, target) for kind in OF_A_PROCESS + OF_TIME for target in (SINGLE, CLUSTER)),
    *((kind, CLUSTER) for kind in ("restart_in_turn", "scale", "kill_all")),
    *((kind, BOTH) for kind in ("restart_broker", "move_leaders", "cut_connections", "hold_feed")),
]
PATIENCE = 150
PAST_FORGETTING = 2 * (HORIZON + GRACE) / 1000  # seconds, for the monitor of customers


@contextmanager
def mixed_run(seed):
    with ExitStack() as closing:
        kafka = closing.enter_context(RelayedCluster())
        sender = Sender(kafka, closing)
        traffic, customers = Traffic(sender, seed), Customers(sender, seed)
        monitors = {"fraud": traffic.monitor(), "customers": customers.monitor()}
        options = {"command": RIGGED, "kafka": {"bootstrap_servers": kafka.relayed_address}}
        replicas = closing.enter_context(Replicas(kafka, monitors, shards=3, **options))
        replicas.add(), replicas.add()
        single = closing.enter_context(Daemon(kafka, monitors, checkpoint_interval="500ms", **options))
        yield MixedRun(kafka, traffic, customers, single, replicas, random.Random(seed))


class MixedRun:
    """A daemon that ends when no fault asked it to fails the run, as does any count that is off."""

    def __init__(self, kafka, traffic, customers, single, replicas, rng):
        self.kafka, self.traffic, self.customers = kafka, traffic, customers
        self.single, self.replicas, self.random = single, replicas, rng
        self.injected = Counter()

    def inject(self, faults):
        """One after another under load, often before the last is got over. Then every count is checked."""
        with flowing(lambda: self.traffic.send(60)), flowing(self.customers.send):
            for kind, target in faults:
                victim = self.single if target == SINGLE else self.random.choice(self.replicas.running)
                victim.wait_for(lambda one=victim: one.status("/-/healthy") == 200, PATIENCE, "an answer")
                if self.random.random() < 0.5:
                    victim.wait_until_ready(PATIENCE)
                time.sleep(self.random.uniform(0, 1))
                getattr(self, f"_{kind}")(victim)
                self.injected[kind, target] += 1
        self.customers.flush()
        for daemon in (self.single, *self.replicas.running):
            self.traffic.check(daemon, PATIENCE, monitor="fraud")
            with flowing(self.customers.beat):
                self.customers.check(daemon, PATIENCE)
            daemon.wait_for_outcomes(self.traffic.expected("DE"), name="segment_outcomes", value="DE")
            assert "Traceback" not in daemon.log(), daemon.log()

    def _kill(self, victim):
        victim.kill()
        victim.launch()

    def _kill_all(self, _):
        for replica in self.replicas.running:
            replica.kill()
        for replica in self.replicas.running:
            replica.launch()

    def _pause(self, victim):
        victim.signal(signal.SIGSTOP)
        time.sleep(SESSION_SECONDS + self.random.uniform(0.5, 3))
        victim.signal(signal.SIGCONT)

    def _restart_in_turn(self, _):
        for replica in self.replicas.running:
            replica.wait_until_ready(PATIENCE)
            assert replica.stop() == 0
            replica.launch()

    def _scale(self, _):
        for count in (1, 3, 2):
            for replica in self.replicas.running:
                replica.wait_for(lambda one=replica: one.status("/-/healthy") == 200, PATIENCE, "an answer")
            self.replicas.scale_to(count)

    def _lose_disk(self, victim):
        victim.kill()
        self._start_afresh(victim)

    def _alter_disk(self, victim):
        """The single daemon stops, and is recovered as its message says. A replica ignores its old files."""
        victim.wait_for(lambda: list(victim.state_dir.rglob("*.run")), PATIENCE, "a file")
        victim.kill()
        for file in victim.state_dir.rglob("*.run"):
            content = bytearray(file.read_bytes())
            if content and self.random.random() < 0.5:
                content[0] ^= 1
            else:
                del content[len(content) // 2 :]
            file.write_bytes(content)
        said = len(victim.log())
        victim.launch()
        if victim is self.single:
            wait_for(lambda: victim.process.child.poll() or victim.status("/-/ready") == 200, PATIENCE)
            if victim.process.child.poll():  # unless no checkpoint had named a file yet
                self._expect_stop(victim, said, "the state is damaged")
                self._start_afresh(victim)

    def _fill_disk(self, victim):
        said = len(victim.log())
        fill_disk(victim)
        self._expect_stop(victim, said, "File too large", "disk")
        victim.launch()

    def _jump_clock(self, victim):
        victim.wait_until_ready(PATIENCE)  # with no state yet, there is no time to hold it against
        jump_clock(victim, self.random.choice([-400, 400]) * DAY)
        time.sleep(1.5)
        if self.random.random() < 0.5:
            self._kill(victim)
        victim.wait_until_ready(PATIENCE)
        jump_clock(victim, 0)

    def _stop_for_long(self, victim):
        stopped = [victim] if victim is self.single else self.replicas.running
        for daemon in stopped:
            daemon.kill()
        time.sleep(PAST_FORGETTING)
        for daemon in stopped:
            daemon.launch()

    def _start_with_wrong_clock(self, victim):
        """It runs so until it has saved something, and then starts with the right one."""
        victim.kill()
        jump_clock(victim, self.random.choice([-180, 180]) * MINUTE)
        victim.launch()
        self._wait_for_more_events(victim)
        time.sleep(2)
        victim.kill()
        jump_clock(victim, 0)
        victim.launch()

    def _hold_feed(self, _):
        self.customers.held = self.random.choice(["predictions", "labels"])
        time.sleep(PAST_FORGETTING)
        self.customers.held = None

    def _crowd_http(self, victim):
        """Counting goes on while 200 clients hold half-sent requests or leave their answers unread."""
        host, port = victim.address.split(":")
        with ExitStack() as clients:
            for number in range(200):
                client = clients.enter_context(socket.create_connection((host, int(port)), timeout=30))
                client.sendall(b"GET /metrics HTTP/1.1\r\nHost: here\r\n" + b"\r\n" * (number % 2))
            self._wait_for_more_events(victim)

    def _wait_for_more_events(self, victim):
        sent = self.traffic.events
        victim.wait_for(
            lambda: victim.scrape().total("events_total", monitor="fraud") > sent, PATIENCE, "more events"
        )

    def _restart_broker(self, _):
        node = self.random.choice(self.kafka.nodes)
        self.random.choice([node.kill, node.stop])()
        node.start()
        wait_for(lambda: all(len(one["isr_nodes"]) == 3 for _, one in self._partitions()), PATIENCE, "copies")

    def _move_leaders(self, _):
        before = self._partitions()
        orders = {
            TopicPartition(topic, one["partition_index"]): sorted(
                one["replica_nodes"],
                key=lambda node, one=one: (node == one["leader_id"], self.random.random()),
            )
            for topic, one in before
        }

        def have_moved():
            with self.kafka.admin() as admin:
                admin.elect_leaders(0, raise_errors=False)  # those that are first in order
            leaders = {(topic, one["partition_index"]): one["leader_id"] for topic, one in self._partitions()}
            return all(leaders[partition] == order[0] for partition, order in orders.items())

        with self.kafka.admin() as admin:
            admin.alter_partition_reassignments(orders)
        wait_for(have_moved, PATIENCE, "new leaders")

    def _cut_connections(self, _):
        """Answers are lost first, so that a client cannot know what became of its last request."""
        relays = self.random.sample(self.kafka.relays, self.random.randint(1, 3))
        for relay in relays:
            relay.passing.clear()
        time.sleep(self.random.uniform(1, SESSION_SECONDS + 2))
        for relay in relays:
            relay.hang_up()
            relay.passing.set()

    def _partitions(self):
        with self.kafka.admin() as admin:
            topics = admin.describe_topics()
        return [(topic["name"], one) for topic in topics for one in topic["partitions"]]

    def _expect_stop(self, victim, said, *reasons):
        assert victim.process.child.wait(PATIENCE) == 1, victim.log()[said:]
        wait_for(lambda: any(one in victim.log()[said:] for one in reasons), what=f"one of {reasons}")
        victim.kill()

    def _start_afresh(self, victim):
        shutil.rmtree(victim.state_dir, ignore_errors=True)
        victim.launch()
