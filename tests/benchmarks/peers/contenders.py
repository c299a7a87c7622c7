"""How each peer is installed and started. Environments and builds are cached outside the checkout."""

import dataclasses
import json
import shutil
import sys
from collections import Counter
from pathlib import Path

from tests.benchmarks.measure import Contender
from tests.benchmarks.workload import OUTCOMES
from tests.services.tools import cached, require, run


class Peer(Contender):
    """A peer takes its job as JSON in its first argument, and answers in the job's status file."""

    def progress(self, job):
        return self._status(job)["events"] if job.status_file.exists() else 0

    def counts(self, job):
        rows = {country: Counter(row) for country, row in self._status(job)["counts"].items()}
        rows["total"] = sum(rows.values(), Counter())
        return {name: {outcome: row[outcome] for outcome in OUTCOMES} for name, row in rows.items()}

    def _status(self, job):
        return json.loads(job.status_file.read_text())


@dataclasses.dataclass
class PythonPeer(Peer):
    name: str
    module: str
    requirements: tuple = ()
    arguments: tuple = ()

    def command(self, job):
        python = sys.executable
        if self.requirements:
            python = (
                cached(self.module, self._install, f"{sys.version} {self.requirements}") / "bin" / "python"
            )
        return [python, "-m", f"{__package__}.{self.module}", _as_json(job), *self.arguments]

    def _install(self, directory):
        run(sys.executable, "-m", "venv", "--without-pip", directory)
        run(sys.executable, "-m", "uv", "pip", "install", "--python", directory, *self.requirements)


@dataclasses.dataclass
class KafkaStreams(Peer):
    name: str
    store: str
    jvm_flags: tuple

    def command(self, job):
        sources = Path(__file__).with_name("kafka_streams")

        def build(directory):
            shutil.copytree(sources, directory, dirs_exist_ok=True)
            run(require("mvn"), "-B", "compile", "dependency:copy-dependencies", cwd=directory)

        inputs = "".join(file.read_text() for file in sorted(sources.iterdir()))
        target = cached("kafka-streams", build, inputs) / "target"
        classes = f"{target}/classes:{target}/dependency/*"
        flags = ["-XX:+UseParallelGC", "-XX:+UseTransparentHugePages", *self.jvm_flags]
        return [require("java"), *flags, "-cp", classes, "LabelJoin", _as_json(job), self.store]


def _as_json(job):
    return json.dumps(dataclasses.asdict(job))


QUIX = ("quixstreams==3.28.1",)
# Pathway fails at import beside the newest OpenTelemetry.
PATHWAY = ("pathway==0.33.0", "opentelemetry-sdk==1.39.1")

PEERS = [
    PythonPeer("plain-loop", "plain_loop"),
    KafkaStreams("kafka-streams-rocksdb", "rocksdb", ("-Xms1g", "-Xmx1g")),
    KafkaStreams("kafka-streams-memory", "memory", ("-Xms6g", "-Xmn1g", "-XX:MaxRAMPercentage=60")),
    PythonPeer("pathway", "pathway_job", PATHWAY),
    PythonPeer("quix-join", "quix_job", QUIX, ("join",)),
    PythonPeer("quix-state", "quix_job", QUIX, ("state",)),
]
