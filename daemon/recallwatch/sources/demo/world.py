"""The simulations as topics, in order of time."""

from pathlib import Path

import numpy as np

from recallwatch.model.arrays import Bools, Ints
from recallwatch.model.messages import Messages
from recallwatch.model.time import DAY
from recallwatch.sources.demo.events import SimulatedEvents
from recallwatch.sources.demo.guardrail import JUDGEMENTS, REQUESTS, requests
from recallwatch.sources.demo.payments import CHARGEBACKS, PAYMENTS, REVIEWS, payments

CONFIG = Path(__file__).with_name("demo.yml")
TOPICS = (PAYMENTS, REVIEWS, CHARGEBACKS, REQUESTS, JUDGEMENTS)
HISTORY = 130 * DAY

_GUARDRAIL_HISTORY = 45 * DAY
_TROUBLE_LASTS, _TROUBLE_RETURNS_AFTER = 45 * DAY, 180 * DAY


class World:
    """A day's ids and truths follow from its date alone, so writing it twice only gives repeats."""

    def __init__(self, present: int, trouble_from: int) -> None:
        self.time = (present - HISTORY) // DAY * DAY  # everything before it has been given out
        self.offsets = dict.fromkeys(TOPICS, 0)
        self._present, self._trouble_from = present, trouble_from
        self._next_day = self.time // DAY
        self._coming: dict[str, list[SimulatedEvents]] = {topic: [] for topic in TOPICS}

    def in_trouble(self, times: Ints) -> Bools:
        """Whether fraudsters have a trick that gets past the champion."""
        since = times - self._trouble_from
        return (since >= 0) & (since % _TROUBLE_RETURNS_AFTER < _TROUBLE_LASTS)

    def advance(self, time: int) -> list[Messages]:
        """What happens before `time`, for each topic that has anything."""
        while (day := self._next_day) * DAY < time:
            guarded = requests(day) if day * DAY >= self._present - _GUARDRAIL_HISTORY else ()
            for events in (*payments(day, self.in_trouble), *guarded):
                self._coming[events.topic].append(events)
            self._next_day += 1
        self.time = time
        return [messages for topic in TOPICS if self._coming[topic] and (messages := self._due(topic))]

    def _due(self, topic: str) -> Messages:
        _, times, values = zip(*self._coming[topic], strict=True)
        events = SimulatedEvents(topic, np.concatenate(times), np.concatenate(values))
        order = events.times.argsort(kind="stable")
        count = int(np.count_nonzero(events.times < self.time))
        due, self._coming[topic] = events.take(order[:count]), [events.take(order[count:])]
        offsets = self.offsets[topic] + np.arange(count)
        self.offsets[topic] += count
        return Messages(topic, np.zeros(count, np.int32), offsets, due.times, due.values.tolist())
