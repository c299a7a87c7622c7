"""Several processes of the real command that share a cluster."""

import uuid

from kafka import KafkaConsumer, TopicPartition

from tests.services.daemon import RECALLWATCH, Daemon
from tests.services.forks import run_forked

SESSION_SECONDS = 3


class Replicas:
    """`options` are those of `Daemon`. As a context manager it ends every process that it started."""

    def __init__(self, broker, monitors, shards=4, name=None, session_timeout=None, **options):
        self.broker, self.monitors, self.shards = broker, monitors, shards
        self.name = name or f"cluster-{uuid.uuid4().hex[:12]}"
        timeout = session_timeout or f"{SESSION_SECONDS}s"
        self.options = {
            "cluster": {"name": self.name, "shards": shards, "session_timeout": timeout}
        } | options
        self.running, self._made = [], []

    def make(self, monitors=None, **options):
        """A replica that is not started."""
        self._made.append(Daemon(self.broker, monitors or self.monitors, **self.options | options))
        return self._made[-1]

    def add(self, *arguments, monitors=None, **options):
        """Starts a replica without waiting for it."""
        replica = self.make(monitors, **options)
        replica.launch(*arguments)
        self.running.append(replica)
        return replica

    def scale_to(self, count):
        while len(self.running) < count:
            self.add()
        while len(self.running) > count:
            assert self.running.pop().stop() == 0
        self.wait_until_shared()
        return list(self.running)

    def remove(self, replica):
        """Kills it, if it still runs."""
        self.running.remove(replica)
        replica.kill()

    def wait_until_shared(self, timeout=90):
        """Until every running replica has shards, and they have each shard once between them."""

        def is_shared():
            held = [replica.wait_for(lambda one=replica: [shards_of(one)])[0] for replica in self.running]
            return all(held) and sorted(shard for some in held for shard in some) == list(range(self.shards))

        self.running[0].wait_for(is_shared, timeout, "the shards to be shared")

    def topics(self, kind=""):
        with self.broker.admin() as admin:
            return sorted(topic for topic in admin.list_topics() if topic.startswith(f"{self.name}.{kind}"))

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        for replica in self._made:
            if kind and replica.process:
                print(f"--- {replica.address}\n{replica.log()[-3000:]}")
            replica.close()


def shards_of(replica):
    """As it last logged them since it started."""
    _, said, rest = replica.log().rpartition("Serving ")[2].rpartition("Running the shards ")
    return [int(word) for word in rest.partition("\n")[0].split(", ") if word.isdigit()] if said else []


def command(replica, name, *words):
    """Another command, with this replica's configuration."""
    return run_forked([*RECALLWATCH, name, "--config", replica.write_config(), *words])


def first_offsets(broker, topic):
    consumer = KafkaConsumer(bootstrap_servers=broker.address)
    try:
        partitions = [TopicPartition(topic, n) for n in sorted(consumer.partitions_for_topic(topic))]
        return list(map(consumer.beginning_offsets(partitions).get, partitions))
    finally:
        consumer.close()


def is_withheld(scrape):
    return bool(scrape.all("withheld", reason="behind")) and not scrape.all("recall_ratio")
