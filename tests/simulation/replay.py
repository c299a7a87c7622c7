"""Plays a made-up history through the real engine, and scores it along the way."""

from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np

from recallwatch.alerts.assess import assess
from recallwatch.alerts.state import AlertState
from recallwatch.config.monitor import Monitor
from recallwatch.model.events import Decoded, Labels, Names, Predictions
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.time import DAY
from recallwatch.store.engine import Engine

START = 20_003 * DAY  # a Monday, at midnight


@dataclass
class World:
    """Times are in ms from START. `positive` is the truth, which the engine never sees."""

    time: np.ndarray
    flagged: np.ndarray
    positive: np.ndarray
    columns: dict = field(default_factory=dict)  # score, amount, sample_rate; model as numbers
    labels: list = field(default_factory=list)
    segments: dict = field(default_factory=dict)  # by field, each item's value

    def __len__(self):
        return len(self.time)

    def label(self, source, chosen, delay=0, *, value=None, dated=None):
        """The chosen items get a label `delay` after them: their truth, unless `value` says otherwise.

        `dated` is the delay by the label's own time, where that is not when it arrives.
        """
        value = self.positive + 1 if value is None else value
        items = np.flatnonzero(np.broadcast_to(chosen, len(self)))
        arrival, time = ((self.time + each)[items] for each in (delay, delay if dated is None else dated))
        self.labels.append((source, items, time, arrival, np.broadcast_to(value, len(self))[items]))
        return self

    def streams(self, written_at=0):
        """Whatever happened before `written_at` reaches its topic then, in one go."""

        def events(kind, items, time, arrival, **columns):
            time, arrival = (
                START + each.astype(np.int64) for each in (time, np.maximum(arrival, written_at))
            )
            key = (items.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
            return kind(key=key, time=time, arrival=arrival, **columns).take(
                np.argsort(arrival, kind="stable")
            )

        columns = dict(self.columns)
        model = columns.pop("model", np.zeros(len(self), int))
        columns |= {"flagged": self.flagged, "model": Names(model, [f"v{n}" for n in range(model.max() + 1)])}
        for name, values in self.segments.items():
            distinct, codes = np.unique(values, return_inverse=True)
            columns.setdefault("segments", {})[name] = Names(codes, [str(value) for value in distinct])
        yield PREDICTIONS, events(Predictions, np.arange(len(self)), self.time, self.time, **columns)
        for source, items, time, arrival, value in self.labels:
            yield source, events(Labels, items, time, arrival, value=value.astype(np.int64))


class Replay:
    def __init__(self, world, settings, written_at=0):
        self._folder = TemporaryDirectory()
        self.engine = Engine(Monitor.model_validate(settings), Path(self._folder.name))
        self.alert_state = AlertState()
        self._streams = list(world.streams(written_at))
        self._read = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.engine.close()
        self._folder.cleanup()

    def restart(self):
        """Passes the alert state through its saved form."""
        self.alert_state = msgspec.msgpack.decode(msgspec.msgpack.encode(self.alert_state), type=AlertState)

    def read(self, time):
        now = START + int(time)
        self.engine.advance(now)
        for stream, events in self._streams:
            first, last = np.searchsorted(events.arrival, [self._read, now], "right")
            if last > first:
                self.engine.add(stream, Decoded(events.take(np.arange(first, last))))
        self._read = now
        return now

    def at(self, time, **options):
        """The scores once everything up to `time` is read."""
        now = self.read(time)
        options = {"details": False} | options
        scores, self.alert_state = assess(self.engine.counts, now, now, self.alert_state, **options)
        return scores


def result(scores, window, model=None):
    return next(each for each in scores.results if (each.window, each.model) == (window, model))
