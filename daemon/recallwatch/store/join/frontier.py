"""The newest time that has been forgotten, and when it may move."""

from typing import NamedTuple

import msgspec

from recallwatch.model.events import NO_TIME

_HOLDS_IN_A_GRACE = 16
_LONGEST_HOLD = 3  # grace periods, for times that are older than any outage explains


class Retention(NamedTuple):
    horizon: int
    grace: int  # for labels that reach the topic later than their own date
    longest_outage: int

    def oldest_owed(self, present: int) -> int:
        """The oldest prediction that is kept for a stream that is silent or late."""
        return present - self.longest_outage - self.horizon


class Frontier(msgspec.Struct):
    time: int = NO_TIME  # predictions from before it are forgotten
    # Each keeps the predictions since its second time, until a grace period after its first.
    holds: list[tuple[int, int]] = []
    # A producer that keeps sending a wrong, old date would hold `time` back for ever. So after a while
    # such times are closed to new events, and the grace of those that were taken runs out.
    held_since: int | None = None
    closed: int = NO_TIME
    labels_from: int | None = None  # Older labels were forgotten under a shorter horizon.

    def for_labels(self, horizon: int | None) -> int:
        # A label may be dated up to a horizon before its prediction.
        oldest = self.time - (horizon or 0)
        return oldest if self.labels_from is None else max(oldest, self.labels_from)

    @property
    def oldest_welcome(self) -> int:
        return max(self.time, self.closed)

    def hold(self, oldest: int, now: int, present: int, grace: int) -> None:
        """Keeps the predictions since `oldest` for a grace period from `now`, the time by the clock."""
        until = now + max(grace, now - present) // _HOLDS_IN_A_GRACE
        if self.holds and now <= self.holds[-1][0]:
            # A hold from beyond `until` was made by a clock that has since been put back.
            oldest = min(oldest, *(kept for made, kept in self.holds if made >= now))
            until = min(until, self.holds[-1][0])
        self.holds = [(made, kept) for made, kept in self.holds if made < now and kept < oldest]
        self.holds.append((until, oldest))

    def advance(self, present: int, now: int, retention: Retention, oldest_kept: int | None) -> None:
        """Every partition of every stream has been read up to `present`, and records bear that time out."""
        horizon, grace, _ = retention
        self.holds = [hold for hold in self.holds if hold[0] + grace > present]
        time = min([present - horizon - grace, *(oldest for _, oldest in self.holds)])
        explained = retention.oldest_owed(present) - 2 * grace
        # That while begins by the clock, since `present` races through a history that is being loaded.
        self.held_since = min(self.held_since or now, now) if time < explained else None
        if self.held_since and present - self.held_since > _LONGEST_HOLD * grace:
            self.closed = max(self.closed, explained)
        # Until something has to be forgotten, older history is still welcome.
        if self.time or (oldest_kept is not None and oldest_kept < time):
            self.time = max(self.time, time)
