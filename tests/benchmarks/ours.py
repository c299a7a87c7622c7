"""recallwatch as a contender: as shipped, with checkpoints, windows, a segment, estimates and scrapes."""

import re
import time
import urllib.request
from pathlib import Path

import yaml

from tests.benchmarks.measure import Contender
from tests.benchmarks.workload import COUNTRIES, OUTCOMES
from tests.services.daemon import RECALLWATCH, Scrape
from tests.services.tools import free_port

WARM_UP = 0.1


def monitor_for(predictions_topic, labels_topic, threshold):
    return {
        "predictions": {"topic": predictions_topic},
        "labels": [{"topic": labels_topic}],
        "threshold": threshold,
        "horizon": "90d",
        "unlabelled": "negative",
        "segments": ["country"],
        "cost": {"currency": "EUR", "fn": {"fixed": 15, "amount": 1}, "fp": 5},
        "objectives": {"recall": 0.5},
    }


class Recallwatch(Contender):
    name = "recallwatch"

    def __init__(self, program=RECALLWATCH):
        self.program = program

    def command(self, job):
        self.url = f"http://127.0.0.1:{free_port()}"
        self.poll_seconds = 0.05
        settings = {
            "kafka": {"bootstrap_servers": job.broker},
            "state_dir": job.state_dir,
            "http": {"listen": self.url.removeprefix("http://")},
            "monitors": {"fraud": monitor_for(job.predictions_topic, job.labels_topic, job.threshold)},
            **self.further_settings(job),
        }
        config = Path(job.scratch_dir) / "recallwatch.yml"
        config.write_text(yaml.safe_dump(settings))
        return [*self.program, "run", "--config", config]

    def further_settings(self, job):
        return {}

    def progress(self, job):
        try:
            events = events_read(self.metrics())
        except OSError:
            return 0
        # A stale figure at the end of the warm-up would flatter the result, so until then it is read often.
        if events > WARM_UP * job.events:
            self.poll_seconds = 1
        return events

    def counts(self, job):
        deadline = time.monotonic() + 120
        while True:
            counts = counts_in(Scrape.of(self.metrics()))
            by_country = [sum(counts[country][cell] for country in COUNTRIES) for cell in OUTCOMES]
            if by_country == list(counts["total"].values()) or time.monotonic() > deadline:
                return counts
            time.sleep(0.5)  # segments are refreshed less often than the whole

    def metrics(self):
        with urllib.request.urlopen(f"{self.url}/metrics", timeout=30) as response:
            return response.read().decode()


class ClusterOfOne(Recallwatch):
    """Its state is in Kafka, as that of Kafka Streams is in its changelog."""

    name = "recallwatch-cluster"

    def further_settings(self, job):
        return {"cluster": {"name": job.name}}


def events_read(metrics):
    return int(sum(map(float, re.findall(r"(?m)^recallwatch_events_total\{.*\} (\S+)$", metrics))))


def counts_in(scrape):
    found = {country: scrape.outcomes("segment_outcomes", value=country) for country in COUNTRIES}
    found["total"] = scrape.outcomes()
    return {name: {cell: counts[cell] for cell in OUTCOMES} for name, counts in found.items()}
