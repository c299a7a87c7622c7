"""What a daemon serves, and what that costs it, with very many models or segment values."""

import argparse
import json
import random
import time

import psutil

from tests.services.daemon import Daemon
from tests.services.kafka import Broker

ITEMS, DAYS = 300_000, 20
CASES = {"200 models, 1,000 values": (200, 1000), "3,000 merchants": (1, 3000)}
PATHS = ("/", "/status.json", "/status.json?model=m0&value=v7")


def write(broker, topics, models, values):
    from confluent_kafka import Producer  # the stock client cannot write this fast

    producer = Producer({"bootstrap.servers": broker.address, "queue.buffering.max.messages": 2 * ITEMS})
    draw, now = random.Random(1), time.time()
    for id in range(ITEMS):
        item, truth = {"id": id, "time": now - DAYS * 86400 * (1 - id / ITEMS)}, draw.random() < 0.15
        names = {"model": f"m{draw.randrange(models)}", "shop": f"v{draw.randrange(values)}"}
        producer.produce(topics[0], json.dumps(item | names | {"score": draw.gauss(1 if truth else -2)}))
        producer.produce(topics[1], json.dumps(item | {"label": truth}))
    producer.flush()


def measure(broker, models, values):
    topics = broker.create_topic(), broker.create_topic()
    write(broker, topics, models, values)
    monitor = {"predictions": {"topic": topics[0]}, "labels": [{"topic": topics[1]}], "segments": ["shop"]}
    monitor |= {"threshold": 0, "horizon": "30d", "unlabelled": "unknown", "objectives": {"recall": 0.7}}
    with Daemon(broker, {"fraud": monitor}) as daemon:
        daemon.wait_for(lambda: "recallwatch_segment_recall_ratio{" in daemon.get("/metrics"), 300)
        process = psutil.Process(daemon.process.pid)
        yield f"/metrics: {daemon.get('/metrics').count('monitor=')} series"
        for path in PATHS:
            before = sum(process.cpu_times()[:2])
            size = len(daemon.get(path))
            yield f"{path}: {size / 1e6:.2f} MB, {sum(process.cpu_times()[:2]) - before:.2f} CPU-s"
        yield f"resident memory: {process.memory_info().rss / 1e6:.0f} MB"


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with Broker() as broker:
        for name, case in CASES.items():
            print(name, *measure(broker, *case), sep="\n  ", flush=True)
