"""The time that the daemon goes by. The system's clock and the records' timestamps check each other.

A clock that jumps is not believed on its own word: time goes on at the pace of the monotonic clock until a
record bears the jump out. A clock that no record has ever borne out gives way to records that steadily agree
on another time. Nothing that is stored depends on this time alone, so it may be put back.
"""

import logging
import time
from dataclasses import dataclass

from recallwatch.model.arrays import Ints
from recallwatch.model.time import DAY, MINUTE, SECOND, spell_duration, wall_time

log = logging.getLogger(__name__)

_SMALL_STEP = MINUTE
_AGREEMENT = 5 * MINUTE  # Records take a while to be written and read.
_LIKELY_DOWNTIME = 7 * DAY
# Records keep a steady time if this many of them, over this long, stay this close to it.
_STEADY_RECORDS, _STEADY_FOR, _STEADY_WITHIN = 3, 30 * SECOND, 10 * SECOND


def _monotonic() -> int:
    return time.monotonic_ns() // 1_000_000


@dataclass
class _TopicTime:
    origin: int  # its records' time less the monotonic clock's
    since: int
    records: int = 0


class Clock:
    def __init__(self) -> None:
        self._origin = wall_time() - _monotonic()
        self.in_doubt = False  # It does not follow the system's clock.
        self.is_lost = False  # It does not know how long the daemon was stopped.
        self.is_borne_out = False  # Fresh records have agreed with it.
        self.times_put_back = 0
        self._wall_was_right = False
        self._newest_record = 0
        self._topics: dict[str, _TopicTime] = {}

    def __call__(self) -> int:
        elapsed = _monotonic()
        jump = wall_time() - elapsed - self._origin
        if abs(jump) <= _SMALL_STEP:
            self._origin += jump
        if (abs(jump) > _SMALL_STEP) != self.in_doubt:
            self.in_doubt = not self.in_doubt
            if self.in_doubt:
                log.warning(
                    "The system's clock is %s %s the time that earlier events point to. The daemon ignores "
                    "it until a new message agrees with it. Check this clock, and those of the producers",
                    *(spell_duration(abs(jump)), "ahead of" if jump > 0 else "behind"),
                )
            else:
                self.is_lost = False
                log.info("Following the system's clock again")
        return self._origin + elapsed

    def latest(self) -> int:
        """The latest that it may be. No record is turned away on the word of a clock that may be behind."""
        return self() if self._wall_was_right else max(self(), self._newest_record)

    def resume(self, saved: int, was_in_doubt: bool, newest_record: int) -> None:
        """Goes on from a saved time, if the system's clock is not a likely time to follow it."""
        wall, borne_out = wall_time(), min(saved, newest_record)
        downtime = wall - max(saved, newest_record)
        self.is_lost = bool(saved) and not was_in_doubt and downtime > _LIKELY_DOWNTIME
        if saved and (was_in_doubt or self.is_lost):
            self._set(saved)
        elif wall < borne_out - _SMALL_STEP:
            self._set(borne_out)

    def witness(self, topic: str, timestamps: Ints, are_fresh: bool) -> None:
        """Records were written at these times. They are fresh if the topic holds no newer ones."""
        wall, newest = wall_time(), int(timestamps.max())
        self._newest_record = max(self._newest_record, newest)
        if are_fresh and abs(newest - wall) <= _AGREEMENT:
            self._wall_was_right = self.is_borne_out = True
            self._set(wall)
        elif self.is_lost and wall - newest <= _LIKELY_DOWNTIME:
            self._set(wall)
        elif self.in_doubt and len(credible := timestamps[timestamps <= wall + _SMALL_STEP]):
            self._set(max(self(), int(credible.max())))
        if are_fresh and not self._wall_was_right and self._is_steady(topic, newest):
            self.is_borne_out, self.is_lost = True, False
            if abs(newest - self()) > _SMALL_STEP:
                self._set(newest)

    def _is_steady(self, topic: str, newest: int) -> bool:
        """Whether the topic keeps a steady time, and no other's is nearer to the system's clock."""
        elapsed = _monotonic()
        own = self._topics.get(topic)
        if own is None or abs(newest - elapsed - own.origin) > _STEADY_WITHIN:
            own = self._topics[topic] = _TopicTime(newest - elapsed, elapsed)
        own.records += 1
        # A topic's first record may be an old one, so only a second tells its time.
        others = (one.origin + elapsed for one in self._topics.values() if one.records > 1)
        is_nearest = all(
            abs(newest - wall_time()) <= abs(other - wall_time()) + _SMALL_STEP for other in others
        )
        return is_nearest and own.records >= _STEADY_RECORDS and elapsed - own.since >= _STEADY_FOR

    def _set(self, now: int) -> None:
        origin = now - _monotonic()
        self.times_put_back += origin < self._origin - _SMALL_STEP
        self._origin = origin
        self()
