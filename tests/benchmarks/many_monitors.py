"""With many monitors of which a few are busy: from a label to its gauge, and to a segment's verdict."""

import argparse
import json
import random
import re
import threading
import time

import psutil

from tests.benchmarks.latency import spread
from tests.benchmarks.measure import usage
from tests.services.daemon import Daemon
from tests.services.kafka import Broker

EVENTS_A_SECOND = 1000  # for each busy monitor
SHOPS = 50
ROUNDS = 12


def monitor(topics):
    streams = {"predictions": {"topic": topics[0]}, "labels": [{"topic": topics[1]}]}
    quality = {"objectives": {"recall": 0.5}, "segments": ["shop"]}
    return streams | quality | {"horizon": "30d", "unlabelled": "unknown"}


class Shops:
    def __init__(self, broker):
        from confluent_kafka import Producer  # the stock client cannot write this fast

        self.producer, self.random = Producer({"bootstrap.servers": broker.address}), random.Random(1)

    def write(self, topics, prediction, label, **fields):
        item = {"id": self.random.getrandbits(60)}
        self.producer.produce(topics[0], json.dumps(item | {"prediction": prediction} | fields))
        self.producer.produce(topics[1], json.dumps(item | {"label": label}))

    def trade(self, monitors, events):
        for topics in monitors:
            for _ in range(events // 2):
                fraud = self.random.random() < 0.1
                self.write(topics, fraud, fraud, shop=f"s{self.random.randrange(SHOPS)}")
        self.producer.flush()


def seconds_until(daemon, pattern):
    started = time.monotonic()
    while not re.search(pattern, daemon.get("/metrics")):
        time.sleep(0.1)
    return time.monotonic() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--monitors", type=int, default=200)
    parser.add_argument("--busy", type=int, default=5)
    options = parser.parse_args()
    with Broker(heap="1g") as broker:
        topics = {f"m{n}": (broker.create_topic(), broker.create_topic()) for n in range(options.monitors)}
        shops, stop = Shops(broker), threading.Event()
        shops.trade(topics.values(), 400)
        busy = list(topics)[: options.busy]

        def trade():
            while not stop.wait(0.1):
                shops.trade([topics[name] for name in busy], EVENTS_A_SECOND // 10)

        with Daemon(broker, {name: monitor(own) for name, own in topics.items()}) as daemon:
            process = psutil.Process(daemon.process.pid)
            print(f"The first scrape: {seconds_until(daemon, 'recallwatch_outcomes'):.1f} s", flush=True)
            for period in ("first", "next"):
                before = usage(process)[0]
                time.sleep(30)
                print(
                    f"All idle, {period} 30 s: {(usage(process)[0] - before) / 30:.1%} of a core", flush=True
                )
            threading.Thread(target=trade, daemon=True).start()
            to_gauge, to_verdict = [], []
            for number in range(ROUNDS):
                time.sleep(shops.random.uniform(1, 3))
                name, misses = busy[number % len(busy)], 40 * (number // len(busy) + 1)
                for _ in range(40):
                    shops.write(topics[name], prediction=False, label=True, shop=f"bad{number}")
                shops.producer.flush()
                of_monitor = rf'\{{monitor="{name}"'
                gauge = rf'recallwatch_outcomes{of_monitor},window="all",outcome="fn"\}} {misses}\n'
                to_gauge.append(seconds_until(daemon, gauge))
                verdict = rf'recallwatch_segment_objective_breached{of_monitor}.*"bad{number}".*\}} 1\n'
                to_verdict.append(to_gauge[-1] + seconds_until(daemon, verdict))
            stop.set()
            print(f"Label to gauge: {spread(to_gauge)}\nLabel to a segment's verdict: {spread(to_verdict)}")


if __name__ == "__main__":
    main()
