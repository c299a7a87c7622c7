"""Apache Kafka in KRaft mode on loopback. `python -m tests.services.kafka` runs a throwaway broker."""

import argparse
import contextlib
import json
import shutil
import signal
import sys
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from tests.services.process import Process, Service
from tests.services.tools import cached, free_port, require, run

CLUSTER_ID = "cmVjYWxsd2F0Y2gtdGVzdA"
# For a quick start and little work, on a machine that runs several.
JVM_FLAGS = (
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)
STARTED = "Kafka Server started"
PROPERTIES = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    # Tests write old timestamps, and some write future ones.
    "log.retention.ms": -1,
    "log.message.timestamp.after.max.ms": 2**63 - 1,
    # Topics that ask for retention or compaction get it within seconds.
    "log.initial.task.delay.ms": 500,
    "log.retention.check.interval.ms": 5000,
    "log.cleaner.backoff.ms": 500,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    # A killed node may only register again once its old session has run out.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 6000,
    "metadata.max.idle.interval.ms": 0,  # or an idle broker writes to its own log twice a second
    "group.coordinator.threads": 1,
    "num.network.threads": 2,
    "num.io.threads": 2,
    "background.threads": 2,
}


@dataclass
class Record:
    """An event with a key, partition, timestamp (milliseconds) or headers of its own."""

    value: object
    key: str | bytes | None = None
    partition: int | None = None
    timestamp: int | None = None
    headers: list[tuple[str, bytes]] | None = None


def encode(value):
    """Bytes and None (a tombstone) stay as they are, text becomes UTF-8, and anything else JSON."""
    if value is None or isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else json.dumps(value)).encode()


def java(*arguments, heap="512m"):
    """The command that runs a class from the broker's jars."""
    pom = Path(__file__).with_name("broker-pom.xml")

    def download(directory):
        shutil.copy(pom, directory / "pom.xml")
        run(require("mvn"), "-B", "dependency:copy-dependencies", "-DoutputDirectory=lib", cwd=directory)

    program = require("java")
    jars = cached("kafka", download, pom.read_text()) / "lib" / "*"
    return [program, f"-Xmx{heap}", *JVM_FLAGS, "-cp", jars, *arguments]


class Kafka(Service):
    """What a broker and a cluster share: topics, writing, and life as a context manager."""

    address: str
    replication = 1

    def admin(self):
        return contextlib.closing(KafkaAdminClient(bootstrap_servers=self.address))

    def producer(self, **options):
        """A stock producer to use in `with`; give `transactional_id` for transactions."""
        return contextlib.closing(KafkaProducer(bootstrap_servers=self.address, **options))

    def create_topic(self, partitions=1, config=None, name=None):
        """Creates a topic, waits until its partitions are served, and returns its (unique) name."""
        name = name or f"topic-{uuid.uuid4().hex[:12]}"
        layout = {
            "num_partitions": partitions,
            "replication_factor": self.replication,
            "configs": {key: str(value) for key, value in (config or {}).items()},
        }
        with self.admin() as admin:
            admin.create_topics({name: layout}, wait_for_metadata=True)
        self.end_offsets(name)
        return name

    def end_offsets(self, topic):
        """The end offset of each partition, in partition order."""
        consumer = KafkaConsumer(bootstrap_servers=self.address, retry_backoff_ms=20)
        with contextlib.closing(consumer):
            partitions = [TopicPartition(topic, n) for n in sorted(consumer.partitions_for_topic(topic))]
            offsets = consumer.end_offsets(partitions)
        return [offsets[partition] for partition in partitions]

    def empty_topic(self, topic):
        """As retention would."""
        ends = {TopicPartition(topic, n): end for n, end in enumerate(self.end_offsets(topic))}
        with self.admin() as admin:
            admin.delete_records(ends)

    def produce(
        self, topic, *events, key=None, partition=None, timestamp=None, headers=None, compression=None
    ):
        """Writes events (see `encode` and `Record`), or lists of them, and returns each one's metadata.

        `key` may be a function of the event.
        """
        flat = [event for item in events for event in (item if isinstance(item, list) else [item])]
        records = [
            event
            if isinstance(event, Record)
            else Record(event, key(event) if callable(key) else key, partition, timestamp, headers)
            for event in flat
        ]
        # Only the flush sends a batch that is not full, so the load does not decide where batches end.
        with self.producer(compression_type=compression, linger_ms=30_000, batch_size=1 << 17) as producer:
            sent = [
                producer.send(
                    topic,
                    value=encode(record.value),
                    key=encode(record.key),
                    partition=record.partition,
                    timestamp_ms=record.timestamp,
                    headers=record.headers,
                )
                for record in records
            ]
            producer.flush()
            return [future.get() for future in sent]


class Broker(Kafka):
    """One node, which keeps its ports and data until `close`.

    `listeners` maps extra listener names to security protocols, as in {"SECURE": "SASL_SSL"}; `addresses`
    then has each one's address. The listener at `address` is always plain text.
    """

    def __init__(self, properties=None, listeners=None, port=None, heap="512m", node_id=1):
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in protocols}
        self.addresses["PLAINTEXT"] = self.address
        self.heap = heap
        self.directory = Path(tempfile.mkdtemp(prefix="recallwatch-kafka-"))
        self.process = None
        self.properties = {
            **PROPERTIES,
            "node.id": node_id,
            "log.dirs": self.directory / "data",
            "controller.quorum.voters": f"{node_id}@{self.addresses['CONTROLLER']}",
            "listeners": ",".join(f"{name}://{address}" for name, address in self.addresses.items()),
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in protocols.items()),
            **_internal_replication(1),
            **(properties or {}),
        }

    def launch(self):
        """Starts the process without waiting for it."""
        settings = self.directory / "server.properties"
        settings.write_text("".join(f"{key}={value}\n" for key, value in self.properties.items()))
        data = self.directory / "data"
        if not data.exists():
            run(*java("kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", settings))
        log = self.directory / "server.log"
        log.unlink(missing_ok=True)
        self.process = Process(java("kafka.Kafka", settings, heap=self.heap), log)

    def wait_until_started(self):
        self.process.wait_for(lambda: STARTED in self.process.output(), 180, "Kafka to start")

    def start(self):
        self.launch()
        self.wait_until_started()

    def stop(self):
        self.process.stop()

    def kill(self):
        self.process.kill()

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        if self.process:
            self.kill()
        shutil.rmtree(self.directory)


class Cluster(Kafka):
    """Three `nodes` (ids 1 to 3) that each hold every partition, so any one may be stopped."""

    replication = 3

    def __init__(self, properties=None, listeners=None):
        shared = {**_internal_replication(3), **(properties or {})}
        self.nodes = [Broker(shared, listeners, node_id=node_id) for node_id in (1, 2, 3)]
        voters = ",".join(node.properties["controller.quorum.voters"] for node in self.nodes)
        for node in self.nodes:
            node.properties["controller.quorum.voters"] = voters
        self.address = ",".join(node.address for node in self.nodes)

    def leader(self, topic, partition=0):
        """The node that leads a partition."""
        with self.admin() as admin:
            (description,) = admin.describe_topics([topic])
        leaders = {entry["partition_index"]: entry["leader_id"] for entry in description["partitions"]}
        return next(node for node in self.nodes if node.properties["node.id"] == leaders[partition])

    def start(self):
        for node in self.nodes:
            node.launch()
        for node in self.nodes:
            node.wait_until_started()

    def close(self):
        for node in self.nodes:
            node.close()


def _internal_replication(copies):
    return {"offsets.topic.replication.factor": copies, "transaction.state.log.replication.factor": copies}


def main():
    parser = argparse.ArgumentParser(description="Run a throwaway Kafka broker until interrupted.")
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: sys.exit())
    print("Starting Kafka (the first run downloads it)...", flush=True)
    try:
        # As on a stock broker, writing to a topic creates it.
        with Broker({"auto.create.topics.enable": "true"}, port=port) as broker:
            print(f"Kafka is ready at {broker.address}. Ctrl-C stops it and deletes its data.", flush=True)
            broker.process.child.wait()
            sys.exit(f"Kafka stopped:\n{broker.process.output()[-4000:]}")
    except RuntimeError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
