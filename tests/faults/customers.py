"""Customers who are scored again and again under their own ids, for a monitor with a horizon of seconds.

Many are scored several times within it, on a topic with no keys. A stop or a held feed of a quarter of a
minute is as long here as days are for a real monitor.
"""

import random
from collections import Counter

from tests.daemon.traffic import now
from tests.store import oracle

HORIZON, GRACE = 3000, 2000
MONITOR = "customers"
_CUSTOMERS = 60


class Customers:
    """The events of a stream that is `held` wait, with their own times, until it is let go."""

    def __init__(self, broker, seed):
        self.broker, self.random = broker, random.Random(seed)
        self.topics = {"predictions": broker.create_topic(2), "labels": broker.create_topic(2)}
        self.sent = {stream: [] for stream in self.topics}
        self.held = None
        self._waiting = {stream: [] for stream in self.topics}

    def monitor(self):
        streams = {stream: {"topic": topic} for stream, topic in self.topics.items()}
        streams["labels"]["heartbeat"] = "alive"
        return streams | {
            "horizon": f"{HORIZON // 1000}s",
            "grace": f"{GRACE // 1000}s",
            "unlabelled": "negative",
            "estimation": {"longest_silence": f"{HORIZON // 1000}s"},
        }

    def send(self):
        rng, moment = self.random, now()
        for id in rng.sample(range(_CUSTOMERS), 10):
            made = {"id": id, "time": moment - rng.randrange(GRACE // 2), "prediction": rng.randrange(2)}
            self._waiting["predictions"].append(made)
        for id in rng.sample(range(_CUSTOMERS), 6):
            self._waiting["labels"].append({"id": id, "time": moment, "label": rng.choice([0, 1, 1, None])})
        self.flush()

    def beat(self):
        """Says that the labels have not stopped, and that there are just none."""
        self.broker.produce(self.topics["labels"], [{"alive": True}])

    def flush(self):
        for stream in self.topics.keys() - {self.held}:
            self.broker.produce(self.topics[stream], self._waiting[stream])
            self.sent[stream] += self._waiting[stream]
            self._waiting[stream] = []

    def check(self, daemon, timeout):
        """Once the last horizon has passed, every item has the oracle's outcome, and no event was lost."""
        made, labels = self.sent.values()
        expected = oracle.outcomes(made, [labels], HORIZON, now() + 2 * HORIZON, "negative")
        scrape = daemon.wait_for_outcomes(expected, timeout, monitor=MONITOR)
        fates = Counter()
        for sample in scrape.all("events_total", monitor=MONITOR):
            fates[sample.labels["fate"]] += sample.value
        del fates["filtered"]
        assert (+fates).keys() == {"accepted", "duplicate"}
        assert fates.total() == len(made) + len(labels)
