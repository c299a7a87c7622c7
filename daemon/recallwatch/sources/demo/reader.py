"""The simulated world behind the interface of a topic reader, with a clock of its own."""

import time

import numpy as np

from recallwatch.model.time import DAY, HOUR
from recallwatch.sources.demo.world import TOPICS, World
from recallwatch.sources.kafka.progress import NO_EPOCH, Position, Positions
from recallwatch.sources.kafka.reader import Fetched

TROUBLE_AFTER = 3 * DAY
FAST_FOR = 28 * DAY  # then time slows, so that there is leisure to look at the incident

_FAST, _SLOW = DAY, HOUR  # in a second
_LONGEST_STEP_SECONDS = 0.5
_HISTORY_IN_A_POLL = 30 * DAY


class DemoReader:
    """Time moves only in `poll`, and by small steps, so a slow machine misses none of the story."""

    connected = True

    def __init__(self, present: int) -> None:
        self.began = self.now = present
        self._polled_at = time.monotonic()
        self.missing_topics: set[str] = set()
        self._world = World(present, present + TROUBLE_AFTER)

    @property
    def in_trouble(self) -> bool:
        return bool(self._world.in_trouble(np.array([self.now]))[0])

    @property
    def positions(self) -> Positions:
        return {(topic, 0): Position(offset, NO_EPOCH, "") for topic, offset in self._world.offsets.items()}

    @property
    def watermark(self) -> dict[str, int | None]:
        return dict.fromkeys(TOPICS, self.now if self._world.time == self.now else None)

    @property
    def lag(self) -> dict[str, int]:
        return dict.fromkeys(TOPICS, 0)

    def poll(self, timeout: float) -> Fetched:
        if self._world.time == self.now:
            time.sleep(timeout)
            seconds = min(time.monotonic() - self._polled_at, _LONGEST_STEP_SECONDS)
            self.now += round(seconds * (_FAST if self.now < self.began + FAST_FOR else _SLOW))
        self._polled_at = time.monotonic()
        return Fetched(self._world.advance(min(self._world.time + _HISTORY_IN_A_POLL, self.now)), [])

    def close(self) -> None:
        """There is nothing to let go of."""
