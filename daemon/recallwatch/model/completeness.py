"""How far a feed that comes in batches has delivered, by its sender's word."""

from itertools import pairwise
from typing import NamedTuple

import msgspec

from recallwatch.model.time import DAY, MINUTE

_PROMISES_KEPT = 15  # A daily feed then shows two of its weekends.
_STEPS_TO_SPARE_ONE = 10
_STEPS_UNTIL_LATE = 1.5
_STEPS_OF_A_FIRST_LAG = 3  # A daily feed may be a weekend behind.
_LEAST_PATIENCE = 5 * MINUTE


class Promise(NamedTuple):
    """The stream has delivered all that was known by `through`."""

    through: int
    made_at: int


class Completeness(msgspec.Struct, frozen=True):
    promises: tuple[Promise, ...]  # the latest ones, each of which reaches further than the one before

    @property
    def through(self) -> int:
        return self.promises[-1].through

    def after(self, promise: Promise) -> "Completeness":
        """A job that is run again for an earlier day takes nothing back."""
        if promise.through <= self.through:
            return self
        return Completeness((*self.promises, promise)[-_PROMISES_KEPT:])

    def is_late(self, now: int, horizon: int, longest_silence: int | None = None) -> bool:
        """Without a limit, the feed's own rhythm tells. Until it has one, it is taken to be daily."""
        if longest_silence:
            return now - self.through > longest_silence
        steps = sorted(later.through - earlier.through for earlier, later in pairwise(self.promises))
        if len(steps) >= _STEPS_TO_SPARE_ONE:  # One outage must not become the rhythm.
            steps.pop()
        step = max(steps, default=min(DAY, horizon))
        lag = min(promise.made_at - promise.through for promise in self.promises)
        if self.promises[-1].made_at - self.promises[0].made_at < step / 2:
            # One delivery does not show whether a long lag is the feed's habit, or the feed has stalled.
            lag = min(lag, _STEPS_OF_A_FIRST_LAG * step)
        return now - self.through > lag + max(round(_STEPS_UNTIL_LATE * step), _LEAST_PATIENCE)
