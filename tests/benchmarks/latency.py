"""From a label to its gauge, scrapes during a catch-up, and the cost of idling."""

import gzip
import json
import re
import threading
import time
import urllib.request

import numpy as np
import psutil

from tests.benchmarks.measure import usage
from tests.benchmarks.ours import events_read, monitor_for
from tests.benchmarks.workload import THRESHOLD, Workload
from tests.services.daemon import Daemon
from tests.services.kafka import Broker

SECONDS = 40
EVENTS_A_SECOND = 10_000
TRUE_POSITIVES = re.compile(r'(?m)^recallwatch_outcomes\{(?=.*window="all")(?=.*outcome="tp").*\} (\S+)$')


def spread(seconds):
    median, high = np.percentile(seconds, [50, 99]) * 1000
    return f"median {median:.0f} ms, 99% within {high:.0f} ms, of {len(seconds)}"


def label_to_gauge(broker, daemon, topics):
    """Ten times a second, a tenth of a second's traffic with one caught positive in it."""
    from confluent_kafka import Producer  # the stock client cannot write this fast

    def true_positives():
        return float(TRUE_POSITIVES.search(daemon.get("/metrics"))[1])

    producer, written, seen, before = (
        Producer({"bootstrap.servers": broker.address}),
        [],
        [],
        true_positives(),
    )

    def write():
        started, size = time.monotonic(), EVENTS_A_SECOND // 11
        for tick in range(SECONDS * 10):
            time.sleep(max(started + tick / 10 - time.monotonic(), 0))
            for number in range(size):
                event = {"id": f"{tick}-{number}", "model": "v7", "score": 1 - number / size, "country": "DE"}
                producer.produce(topics[0], json.dumps(event | {"amount": 9.99}))
                if number % 10 == 0:
                    producer.produce(topics[1], json.dumps({"id": event["id"], "label": number == 0}))
            written.append(time.monotonic())
            producer.flush()

    threading.Thread(target=write, daemon=True).start()
    while len(seen) < SECONDS * 10:
        seen += [time.monotonic()] * int(true_positives() - before - len(seen))
        time.sleep(0.05)
    return np.array(seen) + 0.05 - written


def idle_share(daemon, seconds=60):
    time.sleep(10)
    process = psutil.Process(daemon.process.pid)
    before = usage(process)[0]
    for _ in range(seconds // 15):
        daemon.get("/metrics")
        time.sleep(15)
    return (usage(process)[0] - before) / seconds


def scrapes_while_catching_up(broker, written):
    """A second monitor with many segments, which is caught up, makes the scrape large."""
    wide = broker.create_topic(), broker.create_topic()
    broker.produce(wide[0], [{"id": n, "score": n % 7 / 6, "country": f"c{n % 300}"} for n in range(6000)])
    broker.produce(wide[1], [{"id": n, "label": n % 3 == 0} for n in range(6000)])
    with Daemon(broker, {"wide": monitor_for(*wide, THRESHOLD)}) as daemon:
        daemon.stop()
        daemon.settings["monitors"]["fraud"] = monitor_for(
            written.predictions_topic, written.labels_topic, THRESHOLD
        )
        daemon.launch()
        daemon.wait_for(lambda: len(daemon.scrape()) >= 10_000)
        request = urllib.request.Request(f"{daemon.url}/metrics", headers={"Accept-Encoding": "gzip"})
        took, series, events = [], len(daemon.scrape()), 0
        while events < written.events:
            time.sleep(0.05)
            started = time.monotonic()
            with urllib.request.urlopen(request) as response:
                body = response.read()
            took.append(time.monotonic() - started)
            events = events_read(gzip.decompress(body).decode())
    return series, took


def main():
    with Broker(heap="1g") as broker:
        written = Workload(predictions=10_000_000).write(broker)
        series, took = scrapes_while_catching_up(broker, written)
        print(f"Scrape of {series:,} series during a catch-up: {spread(took)}", flush=True)
        topics = written.predictions_topic, written.labels_topic
        daemon = Daemon(broker, {"fraud": monitor_for(*topics, THRESHOLD)})
        try:
            daemon.launch()
            daemon.wait_until_ready(600)
            print(
                f"Label to gauge, with 10 million waiting: {spread(label_to_gauge(broker, daemon, topics))}"
            )
            print(f"Idle, scraped every 15 s: {idle_share(daemon):.1%} of a core")
        finally:
            daemon.close()


if __name__ == "__main__":
    main()
