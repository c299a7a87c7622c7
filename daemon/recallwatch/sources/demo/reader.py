"""The simulated world as a source, with a clock of its own."""

import time
from collections.abc import Mapping, Set

import numpy as np

from recallwatch.model.messages import Messages
from recallwatch.model.time import DAY, HOUR
from recallwatch.sources.demo.world import World
from recallwatch.sources.source import Batch, Cursor, SourceStatus, StreamId

TROUBLE_AFTER = 3 * DAY
FAST_FOR = 35 * DAY  # then time slows, so that there is leisure to look at the incident

_FAST, _SLOW = DAY, HOUR  # in a second
_LONGEST_STEP_SECONDS = 0.5
_HISTORY_IN_A_POLL = 30 * DAY


class DemoReader:
    """Time moves only in `poll`, and by small steps, so a slow machine misses none of the story."""

    def __init__(self, present: int, topics: Mapping[StreamId, str]) -> None:
        self.began = self.now = present
        self._topics = topics
        self._polled_at = time.monotonic()
        self._world = World(present, present + TROUBLE_AFTER)

    def in_trouble(self, time: int) -> bool:
        return bool(self._world.in_trouble(np.array([time]))[0])

    def poll(self, timeout: float, paused: Set[StreamId]) -> list[Batch[Messages]]:
        if paused:  # the world keeps no past, so all of it waits
            time.sleep(timeout)
            return []
        if self._world.time == self.now:
            time.sleep(timeout)
            seconds = min(time.monotonic() - self._polled_at, _LONGEST_STEP_SECONDS)
            self.now += round(seconds * (_FAST if self.now < self.began + FAST_FOR else _SLOW))
        self._polled_at = time.monotonic()
        until = min(self._world.time + _HISTORY_IN_A_POLL, self.now)
        messages = {one.topic: one for one in self._world.advance(until)}
        watermark = self.now if until == self.now else None
        return [
            Batch(stream, messages.get(topic) or None, watermark=watermark)
            for stream, topic in self._topics.items()
        ]

    def status(self) -> SourceStatus:
        return SourceStatus()

    def wake(self) -> None:
        """Its waits set the pace of the story, so they run their course."""

    def committed(self, cursors: Mapping[StreamId, Cursor]) -> None:
        """Nobody follows the demo's progress."""

    def close(self) -> None:
        """There is nothing to let go of."""
