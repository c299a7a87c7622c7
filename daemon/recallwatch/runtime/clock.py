"""The time that the daemon counts by. A wall clock that jumps is not believed on its own word.

Believing it would settle pending predictions and forget them, for good. So time goes on at the
pace of the monotonic clock until the wall clock comes back, or a message's timestamp bears it out.
"""

import logging
import time

from recallwatch.model.arrays import Ints
from recallwatch.model.time import DAY, MINUTE, spell_duration

log = logging.getLogger(__name__)

_SMALL_STEP = MINUTE
_LIKELY_DOWNTIME = 7 * DAY


def _wall() -> int:
    return time.time_ns() // 1_000_000


def _monotonic() -> int:
    return time.monotonic_ns() // 1_000_000


class Clock:
    def __init__(self) -> None:
        self._origin = _wall() - _monotonic()
        self.in_doubt = False
        self.is_lost = False  # it does not know how long the daemon was stopped

    def __call__(self) -> int:
        elapsed = _monotonic()
        jump = _wall() - elapsed - self._origin
        if abs(jump) <= _SMALL_STEP:
            self._origin += jump
        if (abs(jump) > _SMALL_STEP) != self.in_doubt:
            self.in_doubt = not self.in_doubt
            if self.in_doubt:
                log.warning(
                    "The clock has jumped %s %s. Keeping the former time until a message bears that out",
                    *("ahead by" if jump > 0 else "back by", spell_duration(abs(jump))),
                )
            else:
                self.is_lost = False
                log.info("Following the clock again")
        return self._origin + elapsed

    def resume(self, saved: int, was_in_doubt: bool) -> None:
        """Go on from a saved time, if the wall clock is not a likely time to follow it."""
        if saved and (was_in_doubt or not -_SMALL_STEP <= _wall() - saved <= _LIKELY_DOWNTIME):
            self._origin = saved - _monotonic()
            self.is_lost = not was_in_doubt and _wall() - saved > _LIKELY_DOWNTIME
            self()

    def witness(self, timestamps: Ints) -> None:
        """Messages were written at these times, so it is at least that late, if the wall clock agrees."""
        if self.in_doubt and len(credible := timestamps[timestamps <= _wall() + _SMALL_STEP]):
            self._origin = max(self._origin, int(credible.max()) - _monotonic())
