"""Runs one contender on a written workload, checks its counts, and measures its whole process."""

import contextlib
import tempfile
import time
import uuid
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.benchmarks.peers.job import Job
from tests.benchmarks.workload import HORIZON, THRESHOLD
from tests.services.process import Process

CHECKOUT = Path(__file__).resolve().parents[2]
STALL_SECONDS = 300


class Contender(ABC):
    """A program that reads a job's two topics, keeps its state in `job.state_dir`, and ends on SIGTERM."""

    name: str
    poll_seconds = 0.05

    @abstractmethod
    def command(self, job):
        """Prepares what the program needs, and returns its command line. It runs in the checkout."""

    @abstractmethod
    def progress(self, job):
        """How many events it has dealt with so far; 0 while it starts."""

    @abstractmethod
    def counts(self, job):
        """Its counts once it has dealt with every event, in the shape of `Workload.expected()`."""


@dataclass(frozen=True)
class Measurement:
    name: str
    events: int  # this and both times leave out the warm-up
    cpu_seconds: float
    wall_seconds: float
    peak_private_bytes: int
    state_bytes: int  # on the local disk after a clean stop; a changelog on the broker is not counted

    @property
    def events_per_cpu_second(self):
        return self.events / self.cpu_seconds


@dataclass(frozen=True)
class Sample:
    events: int
    cpu_seconds: float
    clock: float


def measure(contender, written, warm_up=0.1):
    """Measures from the last progress seen within the first `warm_up` of the events, until all are done."""
    with new_job(written) as job:
        with Process(contender.command(job), Path(job.scratch_dir) / "log", cwd=CHECKOUT) as process:
            first, last, peak = _follow(contender, job, process, warm_up * job.events)
            counts = contender.counts(job)
            process.stop(STALL_SECONDS)
        state_bytes = sum(file.stat().st_blocks * 512 for file in Path(job.state_dir).rglob("*"))
    if counts != (expected := written.workload.expected()):
        raise AssertionError(f"{contender.name} counted\n{counts}\ninstead of\n{expected}")
    return Measurement(
        contender.name,
        events=last.events - first.events,
        cpu_seconds=last.cpu_seconds - first.cpu_seconds,
        wall_seconds=last.clock - first.clock,
        peak_private_bytes=peak,
        state_bytes=state_bytes,
    )


@contextlib.contextmanager
def new_job(written):
    name = f"benchmark-{uuid.uuid4().hex[:12]}"
    with tempfile.TemporaryDirectory(prefix=f"recallwatch-{name}-") as scratch:
        state = Path(scratch) / "state"
        state.mkdir()
        try:
            yield Job(
                name=name,
                broker=written.broker.address,
                predictions_topic=written.predictions_topic,
                labels_topic=written.labels_topic,
                partitions=written.workload.partitions,
                events=written.events,
                threshold=THRESHOLD,
                horizon_ms=HORIZON,
                state_dir=str(state),
                scratch_dir=scratch,
            )
        finally:
            with written.broker.admin() as admin:
                if changelogs := [topic for topic in admin.list_topics() if name in topic]:
                    admin.delete_topics(changelogs)


def _follow(contender, job, process, warm_up_events):
    root = psutil.Process(process.pid)
    first = last = Sample(0, 0.0, time.monotonic())
    peak = 0
    while last.events < job.events:
        time.sleep(contender.poll_seconds)
        if process.child.poll() is not None or time.monotonic() > last.clock + STALL_SECONDS:
            raise RuntimeError(
                f"{contender.name} stopped at event {last.events}:\n{process.output()[-4000:]}"
            )
        events = contender.progress(job)
        cpu_seconds, private_bytes = usage(root)
        peak = max(peak, private_bytes)
        # Only a fresh figure of progress belongs with the CPU time read beside it.
        if events > last.events:
            last = Sample(events, cpu_seconds, time.monotonic())
            if events <= warm_up_events:
                first = last
    return first, last, peak


def usage(root):
    """CPU seconds and private bytes (resident, backed by no file) of a process and all its descendants."""
    cpu_seconds = private_bytes = 0
    for process in [root, *root.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            times, memory = process.cpu_times(), process.memory_info()
            cpu_seconds += times.user + times.system + times.children_user + times.children_system
            private_bytes += memory.rss - memory.shared
    return cpu_seconds, private_bytes
