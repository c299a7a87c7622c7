"""Small state folders, filled without a broker."""

import random
from collections import Counter

from recallwatch.alerts.assess import assess
from recallwatch.alerts.state import AlertState
from recallwatch.config.root import Settings
from recallwatch.model.time import DAY, HOUR
from recallwatch.runtime.single.folder import StateFolder
from tests.store import events, oracle

NOW = 1_790_000_000_000
HORIZON = 10 * DAY
MONITOR = {
    "predictions": {"topic": "predictions"},
    "labels": [{"topic": "reviews"}, {"topic": "chargebacks"}],
    "horizon": "10d",
    "unlabelled": "negative",
    "windows": ["10d"],
    "segments": ["country"],
}


def settings(folder, **changes):
    return Settings(state_dir=folder, monitors={"fraud": MONITOR | changes})


def batch(number, size=200):
    """Predictions, reviews and chargebacks. The labels are for this and all earlier batches."""
    rng = random.Random(number)

    def some_time():
        return NOW - int(rng.choice([rng.random() * 9, 11 + rng.random() * 4]) * DAY) - HOUR

    def labels(values):
        ids = (int(rng.random() * (number + 1) * size) for _ in range(size // 2))
        return [
            {"id": one, "time": some_time(), "label": values[int(rng.random() * len(values))]} for one in ids
        ]

    made = [
        {
            "id": one,
            "time": some_time(),
            "prediction": (score := rng.random()) > 0.7,
            "score": score,
            "country": "DE",
        }
        for one in range(number * size, (number + 1) * size)
    ]
    return made, labels([0, 1, None]), labels([1])


def add(engine, number):
    made, reviews, chargebacks = batch(number)
    engine.advance(NOW)
    engine.add("predictions", events.predictions(made, ["country"]))
    engine.add("reviews", events.labels(reviews))
    engine.add("chargebacks", events.labels(chargebacks))


def fill(folder, batches=3, **changes):
    with StateFolder(settings(folder, **changes)) as state:
        for number in range(batches):
            add(state.engines["fraud"], number)
            state.checkpoint()


def streams(batches):
    return [[event for number in range(batches) for event in batch(number)[stream]] for stream in range(3)]


def expected(batches):
    made, *sources = streams(batches)
    return oracle.outcomes(made, sources, HORIZON, NOW, "negative")


def outcomes(engine, window="all", now=NOW):
    results = assess(engine.counts, now, now, AlertState(), details=False)[0].results
    (own,) = (result for result in results if result.window == window and result.model is None)
    return +Counter(own.counts._asdict())
