"""What the simulations give."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from recallwatch.model.arrays import Ints
from recallwatch.model.time import DAY, HOUR

_BUSY_HOURS = 1 - 0.6 * np.cos(2 * np.pi * (np.arange(24) - 3) / 24)
_WEEKEND_TRAFFIC = 0.8


class SimulatedEvents(NamedTuple):
    topic: str
    times: Ints
    values: NDArray[np.object_]  # JSON messages

    def take(self, rows: NDArray[Any]) -> "SimulatedEvents":
        return SimulatedEvents(self.topic, self.times[rows], self.values[rows])


def as_events(topic: str, times: Ints, **columns: NDArray[Any]) -> SimulatedEvents:
    names, encode = ("time", *columns), msgspec.json.encode
    rows = zip(times.tolist(), *(column.tolist() for column in columns.values()), strict=True)
    return SimulatedEvents(
        topic, times, np.array([encode(dict(zip(names, row, strict=True))) for row in rows], object)
    )


def traffic(random: np.random.Generator, day: int, usual: int) -> tuple[Ints, NDArray[np.str_]]:
    """The times and ids of one day's items. Days count from 1970, which began on a Thursday."""
    size = random.poisson(usual * (_WEEKEND_TRAFFIC if day % 7 in (2, 3) else 1))
    hours = random.choice(24, size, p=_BUSY_HOURS / _BUSY_HOURS.sum())
    times = np.sort(day * DAY + hours * HOUR + random.integers(0, HOUR, size))
    return times, np.array([f"{day}-{number}" for number in range(size)])


def pick(random: np.random.Generator, shares: Mapping[str, float], size: int) -> NDArray[np.str_]:
    return random.choice(list(shares), size, p=list(shares.values()))
