"""Seeded events with every awkward case in them, and the counts that they must give."""

import random
import time

from tests.services.daemon import OUTCOMES
from tests.store import oracle

MINUTE, DAY = 60_000, 86_400_000
HORIZON = 10 * DAY


def now():
    return int(time.time() * 1000)


class Traffic:
    """Repeats are exact copies, since no order holds between partitions."""

    def __init__(self, broker, seed=0, partitions=(3, 2, 1), sound=False):
        """If `sound`, an item has one decision and no label before it, so that no figure is withheld."""
        self.sound, self._times = sound, {}
        self.broker, self.random = broker, random.Random(seed)
        self.topics = [broker.create_topic(count) for count in partitions]
        self.predictions, self.reviews, self.chargebacks = [], [], []
        self._ids = 0

    def monitor(self, **settings):
        return {
            "predictions": {"topic": self.topics[0]},
            "labels": [{"topic": self.topics[1]}, {"topic": self.topics[2]}],
            "horizon": "10d",
            "unlabelled": "negative",
            "segments": ["country"],
            **settings,
        }

    def make(self, count):
        """Events for the three topics. Some labels are for earlier or later calls' predictions."""
        rng, moment = self.random, now()
        first, self._ids = self._ids, self._ids + count

        def some_time():  # well clear of the end of pending
            return moment - int(DAY * rng.choice([rng.uniform(0, 9), rng.uniform(11, 25)]))

        made = [
            {
                "id": number,
                "time": some_time(),
                "model": model,
                "prediction": rng.random() < 0.3,
                "score": round(rng.random(), 2),
                "country": rng.choice(["DE", "FR", "US"]),
            }
            for number in range(first, self._ids)
            for model in (["v1"] if number % 10 else ["v1", "v2"][self.sound :])
        ]
        made += rng.sample(made, count // 20)
        self._times |= {str(one["id"]): one["time"] for one in made}
        reviews, chargebacks = (
            [
                {
                    "id": str(rng.randrange(self._ids + count)),
                    "time": some_time(),
                    "label": rng.choice(values),
                }
                for _ in range(count // share)
            ]
            for share, values in ((2, [0, 0, 1, None]), (4, [1]))
        )
        if self.sound:
            reviews, chargebacks = (
                [
                    one | {"time": self._soon_after(one["id"], moment)}
                    for one in labels
                    if one["id"] in self._times
                ]
                for labels in (reviews, chargebacks)
            )
        return made, reviews, chargebacks

    def _soon_after(self, item, moment):
        return self.random.randint(self._times[item], min(self._times[item] + DAY, moment))

    def send(self, count, **options):
        streams = self.predictions, self.reviews, self.chargebacks
        for topic, sent, events in zip(self.topics, streams, self.make(count), strict=True):
            self.broker.produce(topic, events, **options)
            sent += events

    @property
    def events(self):
        return len(self.predictions) + len(self.reviews) + len(self.chargebacks)

    def expected(self, country=None):
        sources, segment = [self.reviews, self.chargebacks], {"country": country} if country else {}
        return oracle.outcomes(self.predictions, sources, HORIZON, now(), "negative", **segment)

    def check(self, daemon, timeout=90, **labels):
        """The daemon comes to the oracle's counts, with one fate for each event, and is ready."""
        outcomes = dict.fromkeys(OUTCOMES, 0) | self.expected()

        def shown(scrape):
            behind = bool(scrape.all("withheld", reason="behind", **labels))
            return scrape.total("events_total", **labels), scrape.outcomes(**labels), behind

        daemon.wait_until_ready(timeout)
        scrape = daemon.wait_for_scrape(shown, (self.events, outcomes, False), timeout)
        accepted = scrape.value("events_total", stream="predictions", fate="accepted", **labels)
        assert accepted == len(oracle.standing_predictions(self.predictions))
        return scrape
