"""Seeded streams of predictions with no labels, run through the real engine."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from recallwatch.alerts.state import AlertState
from recallwatch.alerts.traffic.signals import signals
from recallwatch.config.monitor import Monitor
from recallwatch.model.events import Decoded, Names, Predictions
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.time import DAY, HOUR, MINUTE, SECOND
from recallwatch.store.engine import Engine

MONDAY = 1_767_571_200_000  # 2026-01-05, midnight UTC


def daily(age, swing):
    """A wave whose noon is `swing` times its midnight."""
    return swing ** (-np.cos(2 * np.pi * age / DAY) / 2)


def weekend(age):
    return age // DAY % 7 >= 5


def office_hours(age):
    return ~weekend(age) & (age % DAY >= 8 * HOUR + 20 * MINUTE) & (age % DAY < 17 * HOUR)


@dataclass
class World:
    """Each function takes the age of the stream, in ms."""

    pace: Callable = lambda age: 10  # predictions a second
    flag_rate: Callable = lambda age: 0.02
    version: Callable = lambda age: 0
    cluster: int = 1  # flags come this many at a time


class Run:
    def __init__(self, world, folder, seed=0, **settings):
        self.world, self.random, self.age, self.made = world, np.random.default_rng(seed), 0, 0
        monitor = Monitor.model_validate({"horizon": "1h", "unlabelled": "unknown"} | settings)
        self.engine, self.alert_state = Engine(monitor, folder), AlertState()

    def skip(self, length):
        """Let time pass with nobody looking."""
        for start in range(0, length, 6 * HOUR):
            self._feed(min(6 * HOUR, length - start))
        return self

    def look(self):
        now = MONDAY + self.age
        found, self.alert_state = signals(self.engine.counts, now, now, self.alert_state)
        return found

    def watch(self, length, step=MINUTE):
        """The alarms after each step: (model, anomaly), and "quiet" if predictions have stopped."""
        for _ in range(length // step):
            self._feed(step)
            seen = self.look()
            alarms = {(signal.model, signal.anomaly) for signal in seen.traffic if signal.anomaly}
            yield alarms | ({"quiet"} if seen.predictions_stopped else set())

    def time_to(self, alarm, limit, step=MINUTE):
        start = self.age
        return next((self.age - start for alarms in self.watch(limit, step) if alarm in alarms), np.inf)

    def _feed(self, length):
        world, random = self.world, self.random
        seconds = np.arange(self.age, self.age + length, SECOND)
        ages = np.repeat(seconds, random.poisson(world.pace(seconds), len(seconds)))
        first_flags = random.random(len(ages)) < world.flag_rate(ages) / world.cluster
        self.age += length
        self.engine.advance(MONDAY + self.age, MONDAY + self.age - length)
        if not len(ages):
            return
        flagged = np.convolve(first_flags, np.ones(world.cluster))[: len(ages)] > 0
        versions = np.broadcast_to(world.version(ages), len(ages)).astype(np.int32)
        self.made += len(ages)
        events = Predictions(
            key=random.integers(0, 1 << 63, len(ages)).astype(np.uint64),
            time=MONDAY + ages,
            arrival=MONDAY + ages,
            model=Names(versions, [f"v{number}" for number in range(versions.max() + 1)]),
            flagged=flagged,
            score=(flagged + random.random(len(ages))) / 2,
        )
        self.engine.add(PREDICTIONS, Decoded(events))


def harmless_worlds(pace):
    """None of these should page. `pace` is their usual number of predictions a second."""
    return {
        "steady": World(lambda age: pace),
        "traffic cycles": World(lambda age: pace * daily(age, 10) * np.where(weekend(age), 0.3, 1)),
        "flag rate cycles": World(
            lambda age: pace * daily(age, 5),
            lambda age: 0.02 / daily(age, 4) * np.where(weekend(age), 2, 1),
        ),
        "steady flags, traffic in steps": World(
            lambda age: pace * np.where(office_hours(age), 2, 0.2),
            lambda age: np.where(office_hours(age), 0.01, 0.1),
        ),
        "clustered flags": World(lambda age: pace, cluster=25),
        "bursts of flags": World(
            lambda age: pace, lambda age: np.where(age % (317 * MINUTE) > 313 * MINUTE, 0.8, 0.005)
        ),
        "thin traffic": World(lambda age: daily(age, 5) / 200),
        "a version a day": World(lambda age: pace, version=lambda age: age // DAY),
    }
