"""A single daemon and two replicas under light load, with expiry running: `python -m tests.benchmarks.soak`.

It fails unless the counts are exact and the last sixth of the run is level with the third.
"""

import argparse
import random
import statistics
import time
from collections import Counter, defaultdict
from contextlib import ExitStack

import psutil

from tests.benchmarks.measure import usage
from tests.cluster.replicas import Replicas, first_offsets
from tests.daemon.traffic import now
from tests.faults.load import Sender, flowing
from tests.services.daemon import Daemon
from tests.services.kafka import Broker
from tests.store import oracle

SAMPLE_SECONDS = 10
LEEWAY = {"private MB": 1.05, "threads": 1.1, "open files": 1.15, "records": 1.25, "topic offsets": 1.25}


class Stream:
    """Each call sends 50 predictions, and labels for half of those of the call before."""

    def __init__(self, sender):
        self.sender, self.random = sender, random.Random(1)
        self.topics = [sender.create_topic(4) for _ in range(2)]
        self.expected, self.events, self._labels = Counter(), 0, []

    def send(self, count=50):
        rng, moment = self.random, now()
        self.sender.produce(self.topics[1], self._labels)
        made = [
            {"id": self.events + n, "time": moment, "score": rng.random(), "country": rng.choice("ABCDE")}
            for n in range(count)
        ]
        self.sender.produce(self.topics[0], made)
        self.events += len(made) + len(self._labels)
        self._labels = []
        for one in made:
            truth = 0
            if rng.random() < 0.5:
                truth = int(rng.random() < one["score"])
                self._labels.append({"id": one["id"], "label": truth})
            self.expected[oracle.outcome(one["score"] >= 0.5, truth)] += 1


def gauges(daemon):
    process = psutil.Process(daemon.process.pid)
    daemon.get("/")
    return {
        "private MB": usage(process)[1] / 1e6,
        "threads": process.num_threads(),
        "open files": process.num_fds(),
        "records": daemon.scrape().total("stored_events"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    seconds = parser.parse_args().minutes * 60
    samples = defaultdict(lambda: defaultdict(list))
    with ExitStack() as closing:
        broker = closing.enter_context(Broker())
        stream = Stream(Sender(broker, closing))
        monitor = {
            "predictions": {"topic": stream.topics[0]},
            "labels": [{"topic": stream.topics[1]}],
            "threshold": 0.5,
            "horizon": "1m",
            "grace": "20s",
            "windows": ["1m"],
            "unlabelled": "negative",
            "segments": ["country"],
            "objectives": {"recall": 0.5},
        }
        replicas = closing.enter_context(Replicas(broker, {"soak": monitor}, 8, session_timeout="10s"))
        daemons = {"single": closing.enter_context(Daemon(broker, {"soak": monitor}))}
        daemons |= {f"replica {n}": one for n, one in enumerate(replicas.scale_to(2), 1)}
        started, topics = time.monotonic(), replicas.topics()
        with flowing(stream.send, pause=0.25):
            while (sixth := int((time.monotonic() - started) / seconds * 6)) < 6:
                for name, daemon in daemons.items():
                    for gauge, value in gauges(daemon).items():
                        samples[name, gauge][sixth].append(value)
                kept = sum(sum(broker.end_offsets(one)) - sum(first_offsets(broker, one)) for one in topics)
                samples["cluster", "topic offsets"][sixth].append(kept)
                time.sleep(SAMPLE_SECONDS)
        stream.send(0)
        print("The median of each sixth of the run:")
        medians = {key: list(map(statistics.median, sixths.values())) for key, sixths in samples.items()}
        for (name, gauge), values in medians.items():
            print(f"{name:10} {gauge:14}", *(f"{value:8.0f}" for value in values), flush=True)
        for daemon in daemons.values():
            assert daemon.wait_for_outcomes(stream.expected, 120).total("events_total") == stream.events
        print(f"Exact after {stream.events:,} events")
    grown = [key for key, values in medians.items() if values[-1] > LEEWAY[key[1]] * values[2]]
    assert not grown, f"Not level: {grown}"


if __name__ == "__main__":
    main()
