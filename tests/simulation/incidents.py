"""Card fraud in which something goes wrong on day `ONSET`, and may be put right later.

Recall is 0.8, which is also the objective, and 0.6 while things are wrong.
"""

from dataclasses import dataclass

import numpy as np

from recallwatch.model.time import DAY, HOUR
from tests.simulation.fraud import CHANGE, RECALL, SETTINGS, lognormal
from tests.simulation.replay import START, Replay, World

ONSET, LOW = CHANGE, 0.6
GUILTY = "guilty"


@dataclass(frozen=True)
class Story:
    """Days are counted from the onset."""

    fault: str | None = "drop"  # catches become misses; or "new fraud", which comes on top and is all missed
    fixed: float = np.inf
    versions: str | None = None  # "rollback" or "fix forward" at `changed`, "canary", or "fortnightly"
    changed: float = np.inf
    merchants: int = 0  # innocent ones, beside one that has a third of the fraud and all of the fault
    speed: float = 1  # of the chargebacks, from the onset on
    frauds: int = 100

    def world(self, rng, days):
        """As in `fraud_world`, true negatives are few."""
        size = rng.poisson(4 * self.frauds * (ONSET + days))
        time = np.sort(rng.uniform(0, (ONSET + days) * DAY, size))
        day, kind = time / DAY - ONSET, rng.random(size) * 4
        positive, flagged = kind < 1, (kind < RECALL) | (kind > 4 - RECALL)
        wrong, guilty = (day >= 0) & (day < self.fixed), rng.random(size) < 1 / 3
        model = self._versions(rng, day)
        if self.versions == "canary":
            hit = wrong & (model == 1) & (rng.random(size) < 1 / 2)
        else:
            share = 1 - LOW / RECALL if self.fault == "drop" else (RECALL / LOW - 1) / (3 - RECALL)
            hit = wrong & (
                guilty & (rng.random(size) < 3 * share) if self.merchants else rng.random(size) < share
            )
        if self.fault == "drop":
            flagged &= ~(hit & positive)
        elif self.fault == "new fraud":
            positive |= hit & ~flagged
        world = World(time, flagged, positive, {"model": model})
        if self.merchants:
            world.segments = {
                "merchant": np.where(guilty, GUILTY, rng.integers(self.merchants, size=size).astype(str))
            }
        world.label("reviews", flagged, lognormal(rng, size, 4 * HOUR, 1))
        median = 20 * DAY / np.where(day >= 0, self.speed, 1)
        return world.label("chargebacks", positive & ~flagged, lognormal(rng, size, median, 0.75))

    def _versions(self, rng, day):
        """The faulty one is v1, unless they come fortnightly."""
        if self.versions == "fortnightly":
            return ((day + ONSET + rng.uniform(0, 14)) // 14).astype(int)
        out = (day >= 0) & (day < self.changed) & (self.versions is not None)
        if self.versions == "canary":
            out &= rng.random(len(day)) < 0.1
        return out + 2 * ((day >= self.changed) & (self.versions == "fix forward"))

    def replay(self, seed, days, **settings):
        rng = np.random.default_rng([seed, *repr(self).encode()])
        if self.merchants:
            settings |= {"segments": ["merchant"], "limits": {"segment_values": self.merchants + 1}}
        return Replay(self.world(rng, days), SETTINGS | settings)


def on(replay, day, **options):
    return replay.at((ONSET + day) * DAY, **options)


def day_of(time):
    return (time - START) / DAY - ONSET


def state(scores):
    return next((one.state for one in scores.incidents if one.state != "ended"), "fine")


def first_day(replay, days, *states):
    """Infinite if it is in none of these states on any of the days."""
    return next((day for day in days if state(on(replay, day)) in states), np.inf)
