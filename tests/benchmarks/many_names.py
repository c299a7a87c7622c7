"""What very many models and segment values cost a daemon, beside the same events with none."""

import argparse
import json
import random
import re
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.benchmarks.measure import usage
from tests.benchmarks.ours import monitor_for
from tests.services.daemon import Daemon
from tests.services.kafka import Broker

DAY = 86400
SPAN, HORIZON, MEAN_DELAY = 60 * DAY, 30 * DAY, 4 * DAY
LABELLED = 0.1  # of the predictions, which are all positive
PROBES = 3
PATIENCE = 600


class Case(NamedTuple):
    events: int
    models: int = 1
    values: tuple[int, ...] = ()  # how many each segment field has

    @property
    def fields(self):
        return [f"field{number}" for number in range(len(self.values))]

    @property
    def monitor(self):
        objectives = {"recall": 0.5} | ({"segments": {"recall": 0.5}} if self.values else {})
        return {"segments": self.fields, "horizon": f"{HORIZON}s", "objectives": objectives}

    def messages(self, now):
        """Of the predictions, and of the labels that have come by now."""
        draw, names, predictions, labels = random.Random(1), random.Random(2), [], []
        size = round(self.events / (1 + LABELLED))
        for id in range(size):
            made, truth = now - SPAN * (1 - id / size), draw.random() < LABELLED
            predictions.append(
                {"id": id, "time": made, "model": f"m{names.randrange(self.models)}"}
                | {"score": round(draw.betavariate(*((4, 2) if truth else (1, 8))), 4)}
                | {"amount": round(draw.lognormvariate(3, 1), 2)}
                | {one: f"v{names.randrange(n)}" for one, n in zip(self.fields, self.values, strict=True)}
            )
            if truth and (known := made + draw.expovariate(1 / MEAN_DELAY)) < min(now, made + HORIZON):
                labels.append({"id": id, "time": known, "label": 1})
        return predictions, sorted(labels, key=lambda label: label["time"])


CASES = {
    "none": Case(200_000),
    "40-models": Case(200_000, 40, (1000, 1000, 1000)),
    "200-models": Case(200_000, 200, (1000,)),
    "10000-merchants": Case(500_000, 20, (10_000,)),
}


def write(broker, topics, streams):
    from confluent_kafka import Producer  # the stock client cannot write this fast

    producer = Producer({"bootstrap.servers": broker.address, "queue.buffering.max.messages": 10**7})
    for topic, events in zip(topics, streams, strict=True):
        for event in events:
            producer.produce(topic, json.dumps(event), timestamp=round(event["time"] * 1000))
    producer.flush()


def peak_megabytes(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1000


def seconds_until_judged(broker, topics, daemon, case, value):
    """From a burst of missed positives in one segment until its breach is exported."""
    items = [{"id": f"{value}-{number}", "time": time.time()} for number in range(200)]
    names = {"model": "m0", case.fields[0]: value, "score": 0.1, "amount": 10}
    write(broker, topics, ([one | names for one in items], [one | {"label": 1} for one in items]))
    started = time.monotonic()
    breach = re.compile(rf'(?m)^recallwatch_segment_objective_breached\{{.*value="{value}".* 1(\.0)?$')
    daemon.wait_for(lambda: time.sleep(0.3) or breach.search(daemon.get("/metrics")), PATIENCE, "the breach")
    return time.monotonic() - started


def measure(broker, case, probes):
    topics = broker.create_topic(), broker.create_topic()
    write(broker, topics, case.messages(time.time()))
    daemon = Daemon(broker, {"fraud": monitor_for(*topics, 0.5) | case.monitor})
    try:
        daemon.launch()
        daemon.wait_until_ready(PATIENCE)
        process = psutil.Process(daemon.process.pid)
        yield f"until ready: {usage(process)[0]:.2f} CPU-s, {peak_megabytes(process):.0f} MB"
        for path in ("/metrics", "/", "/status.json", "/status.json?model=m0&value=v7"):
            before, body = usage(process)[0], daemon.get(path)
            series = f", {body.count('monitor='):,} series" * (path == "/metrics")
            yield f"{path}: {usage(process)[0] - before:.2f} CPU-s, {len(body) / 1e6:.2f} MB{series}"
        if case.values and probes:
            waits = [seconds_until_judged(broker, topics, daemon, case, f"v{n}") for n in range(probes)]
            yield "from labels to their segment's breach: " + ", ".join(f"{one:.1f} s" for one in waits)
        yield f"most resident memory: {peak_megabytes(process):.0f} MB"
    finally:
        daemon.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--probes", type=int, default=PROBES, help="how many segments are made to breach")
    options = parser.parse_args()
    with Broker() as broker:
        for name in options.cases:
            print(name, flush=True)
            for line in measure(broker, CASES[name], options.probes):
                print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
