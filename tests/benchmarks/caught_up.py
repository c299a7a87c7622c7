"""The CPU that contenders take to keep up with live traffic, once they have read a backlog.

They run side by side on the same topics. recallwatch scores as it goes, and is scraped every second.
"""

import argparse
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from tests.benchmarks.__main__ import CONTENDERS
from tests.benchmarks.bulk_produce import bulk_produce
from tests.benchmarks.measure import CHECKOUT, STALL_SECONDS, new_job, usage
from tests.benchmarks.ours import Recallwatch, events_read
from tests.benchmarks.workload import Workload
from tests.services.kafka import Broker
from tests.services.process import Process

TICK = 20  # milliseconds between two writes to a topic
SECONDS_TO_PREPARE, SECONDS_TO_SETTLE = 4, 5
PEERS_REPORT_EVERY = 25_000  # events


def paced(chunks):
    """The same messages, each given out when its time has come."""
    for keys, values, times in chunks:
        for rows in np.split(np.arange(len(times)), np.flatnonzero(np.diff(times // TICK)) + 1):
            time.sleep(max(times[rows[-1]] / 1000 - time.time(), 0))
            yield keys[rows], values[rows], times[rows]


def is_behind(metrics):
    return 'reason="behind"' in metrics


class Run:
    def __init__(self, contender, written, closing):
        self.contender, self.job = contender, closing.enter_context(new_job(written))
        log = Path(self.job.scratch_dir) / "log"
        self.process = closing.enter_context(Process(contender.command(self.job), log, cwd=CHECKOUT))
        self.samples = []  # of the time, the CPU seconds and the events
        self.is_ours, self.withheld = isinstance(contender, Recallwatch), 0

    def wait_for(self, events):
        def is_level():
            time.sleep(0.3)
            has_read = self.contender.progress(self.job) >= events
            return has_read and not (self.is_ours and is_behind(self.contender.metrics()))

        self.process.wait_for(is_level, STALL_SECONDS, f"{self.contender.name} to catch up")

    def sample(self):
        if self.is_ours:
            metrics = self.contender.metrics()
            events = events_read(metrics)
            self.withheld += is_behind(metrics)
        else:
            events = self.contender.progress(self.job)
        self.samples.append((time.monotonic(), usage(psutil.Process(self.process.pid))[0], events))

    def account(self):
        seconds, cpu_seconds, events = np.subtract(self.samples[-1], self.samples[0])
        return (
            f"{self.contender.name}: {cpu_seconds / seconds:.1%} of a core, "
            f"at {events / seconds:,.0f} events a second"
        ) + f"; figures withheld in {self.withheld} of {len(self.samples)} scrapes" * bool(self.withheld)


def compare(broker, contenders, backlog, rate, seconds):
    past = Workload(backlog)
    live = Workload(round(rate * seconds / (1 + past.labelled)), seed=2, span=seconds * 1000)
    written = past.write(broker)
    events = written.events + sum(len(times) for chunks in live.chunks() for _, _, times in chunks)
    with ExitStack() as closing, ThreadPoolExecutor() as writers:
        runs = [Run(contender, replace(written, events=events), closing) for contender in contenders]
        for run in runs:
            run.wait_for(written.events - PEERS_REPORT_EVERY)
        start = time.time() + SECONDS_TO_PREPARE
        live = replace(live, end=round((start + seconds) * 1000))
        topics = written.predictions_topic, written.labels_topic
        writing = [
            writers.submit(bulk_produce, broker, topic, paced(list(chunks)), live.batch_records, live.codec)
            for topic, chunks in zip(topics, live.chunks(), strict=True)
        ]
        for second in range(SECONDS_TO_SETTLE, seconds):
            time.sleep(max(start + second - time.time(), 0))
            for run in runs:
                run.sample()
        for one in writing:
            one.result()
        parts = past.expected(), live.expected()
        expected = {name: sum((Counter(part[name]) for part in parts), Counter()) for name in parts[0]}
        for run in runs:
            run.wait_for(events)
            run.process.wait_for(
                lambda run=run: expected == {k: Counter(v) for k, v in run.contender.counts(run.job).items()},
                60,
                f"the right counts of {run.contender.name}",
            )
            print(run.account(), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backlog", type=int, default=3_000_000, help="predictions, over 80 days")
    parser.add_argument("--rate", type=int, default=50_000, help="events a second")
    parser.add_argument("--seconds", type=int, default=45)
    parser.add_argument(
        "--contenders", nargs="+", choices=CONTENDERS, default=["recallwatch", "kafka-streams-memory"]
    )
    options = parser.parse_args()
    with Broker(heap="1g") as broker:
        contenders = [CONTENDERS[name] for name in options.contenders]
        compare(broker, contenders, options.backlog, options.rate, options.seconds)


if __name__ == "__main__":
    main()
