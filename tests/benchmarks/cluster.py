"""What a cluster costs and how soon it recovers: `python -m tests.benchmarks.cluster`.

Daemons start while an open transaction holds a backlog back, so that all begin on it at once. CPU is that of
their whole processes from then until each has counted and scored every event, without the broker's.
All counts are checked.
"""

import argparse
import shutil
import time
from contextlib import contextmanager
from statistics import mean
from types import SimpleNamespace

import psutil

from tests.benchmarks.measure import usage
from tests.benchmarks.ours import counts_in, events_read, monitor_for
from tests.benchmarks.workload import THRESHOLD, Workload
from tests.cluster.replicas import Replicas, is_withheld
from tests.services.daemon import Scrape
from tests.services.kafka import Broker

SHARDS = 8
PATIENCE = 900


class Trial:
    def __init__(self, broker, workload, gate):
        self.broker, self._gate, self.expected = broker, gate, workload.expected()
        self.topics = [broker.create_topic(workload.partitions) for _ in range(2)]
        gate.init_transactions()
        gate.begin_transaction()
        for topic in self.topics:
            for partition in range(workload.partitions):
                gate.send(topic, b"never committed", partition=partition)
        gate.flush()
        topics = iter(self.topics)
        behind_the_gate = SimpleNamespace(
            create_topic=lambda _: next(topics),
            end_offsets=lambda topic: [end - 1 for end in broker.end_offsets(topic)],
            port=broker.port,
        )
        self.events = workload.write(behind_the_gate).events

    def count(self, daemons):
        """Returns each daemon's CPU seconds, and the most private memory of any."""
        for daemon in daemons:
            daemon.wait_for(lambda one=daemon: one.scrape().total("lag_records") >= self.events)
        processes = [psutil.Process(daemon.process.pid) for daemon in daemons]
        before, memory = [usage(one)[0] for one in processes], []
        self._gate.abort_transaction()

        def is_counted():
            time.sleep(0.4)
            memory.extend(usage(one)[1] for one in processes)
            return all(_has_scored(daemon, self.events) for daemon in daemons)

        daemons[0].wait_for(is_counted, PATIENCE, "every event")
        seconds = [usage(one)[0] - was for one, was in zip(processes, before, strict=True)]
        for daemon in daemons:
            self._wait_until_exact(daemon)
        return seconds, max(memory)

    def recover(self, replicas, dying):
        """Seconds from a replica's death until the others, or a new one, give exact and current scores."""
        stored, started = dying.scrape().total("stored_events"), time.monotonic()
        replicas.remove(dying)
        shutil.rmtree(dying.state_dir)
        heir = replicas.running[0] if replicas.running else replicas.add()
        # Labels that match nothing, and are counted only once every shard runs again.
        self.broker.produce(self.topics[1], [{"id": f"{started}-{n}", "label": 1} for n in range(1000)])
        self.events += 1000
        assert self._wait_until_exact(heir).total("stored_events") == stored + 1000
        return time.monotonic() - started, usage(psutil.Process(heir.process.pid))[1]

    def _wait_until_exact(self, daemon):
        def exact():
            time.sleep(0.4)
            scrape = daemon.scrape()
            is_current = scrape.total("events_total") == self.events and not is_withheld(scrape)
            return is_current and counts_in(scrape) == self.expected and scrape

        return daemon.wait_for(exact, PATIENCE, "exact scores")


def _has_scored(daemon, events):
    metrics = daemon.get("/metrics")
    return events_read(metrics) == events and not is_withheld(Scrape.of(metrics))


@contextmanager
def new_trial(broker, workload):
    with broker.producer(transactional_id="gate", transaction_timeout_ms=PATIENCE * 1000) as gate:
        trial = Trial(broker, workload, gate)
        monitors = {"fraud": monitor_for(*trial.topics, THRESHOLD)}
        with Replicas(broker, monitors, SHARDS, session_timeout="10s") as replicas:
            yield trial, replicas
            topics = trial.topics + replicas.topics()
    with broker.admin() as admin:
        admin.delete_topics(topics)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--predictions", type=int, default=11_200_000, help="a tenth of them get a label")
    parser.add_argument("--replicas", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--crowd", type=int, help="also this many single daemons at once, as a control")
    options = parser.parse_args()
    workload = Workload(options.predictions, partitions=SHARDS)
    with Broker(heap="1g") as broker:
        with new_trial(broker, workload) as (trial, replicas):
            (alone,), memory = trial.count([replicas.add(cluster=False)])
        print(f"{trial.events:,} events; {trial.expected['total']['pending']:,} predictions left waiting")
        print(
            f"single daemon: {alone / trial.events * 1e6:.2f} µs an event, {memory / 1e6:.0f} MB", flush=True
        )
        if options.crowd:
            with new_trial(broker, workload) as (trial, replicas):
                seconds, _ = trial.count([replicas.add(cluster=False) for _ in range(options.crowd)])
            print(f"  with {options.crowd} of them at once: {mean(seconds) / alone:.2f}× that", flush=True)
        for count in options.replicas:
            with new_trial(broker, workload) as (trial, replicas):
                daemons = replicas.scale_to(count)
                seconds, memory = trial.count(daemons)
                print(
                    f"cluster of {count}: {sum(seconds) / trial.events * 1e6:.2f} µs an event "
                    f"({sum(seconds) / alone:.2f}× the single daemon), at most {memory / 1e6:.0f} MB each"
                )
                disks = [daemon.scrape().value("state_bytes") for daemon in daemons]
                for what, amounts in (("CPU", seconds), ("disk", disks)):
                    print(f"  shares of {what}:", *(f"{one / (sum(amounts) or 1):.1%}" for one in amounts))
                took, memory = trial.recover(replicas, daemons[-1])
                print(
                    f"  one dies with its disk: exact in {took:.1f} s, with {memory / 1e6:.0f} MB", flush=True
                )


if __name__ == "__main__":
    main()
