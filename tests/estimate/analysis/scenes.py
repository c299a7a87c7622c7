"""Runs columns of predictions and labels through the real engine, and scores them."""

import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from recallwatch.alerts.assess import assess
from recallwatch.alerts.state import AlertState
from recallwatch.config.monitor import Monitor
from recallwatch.model.events import NEGATIVE, POSITIVE, Decoded, Labels, Names, Predictions, Tags
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.time import DAY
from recallwatch.store.engine import Engine

NOW = 20_000 * DAY
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


def names(values, size):
    distinct, codes = np.unique(np.broadcast_to(values, size), return_inverse=True)
    return Names(codes, [str(value) for value in distinct])


class Scene:
    """A decision or label is a truth value, a class, or a row of truth values for the tags 0, 1, 2..."""

    def __init__(self, **settings):
        self.monitor = Monitor.model_validate({"unlabelled": "unknown"} | settings)
        self._batches = []

    def predict(self, decisions, ids=None, time=NOW - DAY, model="m", segments=None, **columns):
        common, flagged = self._events(decisions, ids, time)
        size = len(flagged)
        events = Predictions(
            **common,
            model=names(model, size),
            flagged=flagged,
            segments={field: names(values, size) for field, values in (segments or {}).items()},
            **{name: np.asarray(column, float) for name, column in columns.items()},
        )
        self._batches.append((PREDICTIONS, events))
        return self

    def label(self, truths, ids=None, time=NOW - DAY, only=True, source="labels"):
        """Labels that are dated after NOW have not come yet."""
        common, positive = self._events(truths, ids, time)
        events = Labels(**common, value=np.where(positive, POSITIVE, NEGATIVE))
        self._batches.append((source, events.take(np.flatnonzero(only & (events.time <= NOW)))))
        return self

    def count(self):
        with tempfile.TemporaryDirectory() as folder, closing(Engine(self.monitor, Path(folder))) as engine:
            engine.advance(NOW)
            for stream, events in self._batches:
                engine.add(stream, Decoded(events))
        return engine.counts

    def score(self):
        return assess(self.count(), NOW, NOW, AlertState())[0]

    def _events(self, values, ids, time):
        values = np.asarray(values)
        size = len(values)
        time = np.broadcast_to(time, size).astype(np.int64)
        key = np.asarray(np.arange(size) if ids is None else ids, np.uint64) * _SCATTER
        common = {"key": key, "time": time, "arrival": time}
        if self.monitor.task == "binary":
            return common, values.astype(bool)
        if self.monitor.task == "multiclass":
            tags = Tags(np.ones(size, int), names(values, size))
            return common | {"classes": tags}, values.astype(str) != self.monitor.negative_class
        codes = np.nonzero(values)[1]
        return common | {"classes": Tags(values.sum(1), names(codes, len(codes)))}, values.any(1)


def one(items, window="all", **attributes):
    (found,) = (
        item
        for item in items
        if item.window == window and all(getattr(item, name) == value for name, value in attributes.items())
    )
    return found


def values(holder):
    return {name: figure.value for name, figure in holder.figures.items()}


def covers(figure, truth):
    return figure.lower <= truth <= figure.upper


def chargeback_world(rng, size):
    """Prediction times over 90 days, and when a fast and a slow label would come; the horizon is 30 days."""
    time = NOW - rng.integers(1, 90 * DAY, size)
    fast = rng.exponential(0.1 * DAY, size)
    slow = np.minimum(rng.lognormal(np.log(8 * DAY), 0.6, size), 29 * DAY)
    return time, time + fast.astype(int), time + slow.astype(int)


CHARGEBACKS = {
    "horizon": "30d",
    "windows": ["10d"],
    "unlabelled": "negative",
    "labels": [{"name": "reviews"}, {"name": "chargebacks", "positives_only": True}],
}


def label_by_chargebacks(scene, flagged, truth, fast, slow):
    scene.label(truth, time=fast, only=flagged, source="reviews")
    return scene.label(truth, time=slow, only=truth & ~flagged, source="chargebacks")
