"""What became of each stream's events."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

import msgspec

from recallwatch.model.completeness import Completeness, Promise
from recallwatch.model.losses import Loss, gathered
from recallwatch.model.repairs import Repairs

PREDICTIONS = "predictions"  # the prediction stream's name, beside those of the label sources

Fate: TypeAlias = Literal["accepted", "duplicate", "expired", "filtered", "rejected"]
FATES: tuple[Fate, ...] = ("accepted", "duplicate", "expired", "filtered", "rejected")
ACCEPTED, DUPLICATE, EXPIRED, FILTERED, REJECTED = range(len(FATES))  # in a column of fates
CROWDED_ID = "crowded_id"  # the one reason for rejection that the join gives


class Feed(msgspec.Struct):
    fates: dict[Fate, int] = msgspec.field(default_factory=lambda: dict.fromkeys(FATES, 0))
    rejected: dict[str, int] = {}  # by reason
    skipped: dict[str, int] = {}  # offsets that could never be read, by reason
    losses: tuple[Loss, ...] = ()  # of a label source: when it lost labels that could not be stored
    completeness: Completeness | None = None  # once its sender has said how far it has delivered
    repairs: Repairs = msgspec.field(default_factory=Repairs)
    # Of the accepted events:
    first_time: int | None = None
    last_time: int | None = None
    first_arrival: int | None = None
    last_arrival: int | None = None
    last_heartbeat: int | None = None

    @property
    def last_heard(self) -> int:
        return max(self.last_arrival or 0, self.last_heartbeat or 0)

    @property
    def delivered_by_date(self) -> int:
        """What the stream has not sent yet may be of any date since this."""
        promised = self.completeness.through if self.completeness else 0
        return max(min(self.last_time or 0, self.last_arrival or 0), self.last_heartbeat or 0, promised)

    def take_back_future(self, latest_credible: int, arrival: int) -> None:
        """A record from a clock that was far ahead must not make the stream look alive for ever after."""
        if arrival <= latest_credible < (self.last_arrival or 0):
            self.last_arrival, self.last_time = arrival, min(self.last_time or 0, arrival)

    def reject(self, reason: str, count: int = 1) -> None:
        if count:
            self.fates["rejected"] += count
            self.rejected[reason] = self.rejected.get(reason, 0) + count

    def lose(self, *losses: Loss) -> None:
        if losses:
            self.losses = gathered(self.losses + losses)

    def note_promise(self, promise: Promise) -> None:
        self.completeness = (
            self.completeness.after(promise) if self.completeness else Completeness((promise,))
        )

    def absorb(self, other: "Feed") -> None:
        """Add another part of the same stream. The whole is complete only as far as each part is."""
        parts = filter(None, (self.completeness, other.completeness))
        self.completeness = min(parts, key=lambda part: part.through, default=None)
        self.lose(*other.losses)
        self.repairs.absorb(other.repairs)
        for fate, count in other.fates.items():
            self.fates[fate] += count
        for mine, theirs in ((self.rejected, other.rejected), (self.skipped, other.skipped)):
            for reason, count in theirs.items():
                mine[reason] = mine.get(reason, 0) + count
        for name in ("first_time", "last_time", "first_arrival", "last_arrival", "last_heartbeat"):
            known = [time for feed in (self, other) if (time := getattr(feed, name)) is not None]
            setattr(self, name, (min if name.startswith("first") else max)(known, default=None))


def delivered_through(watermark: int | None, feeds: Iterable[Feed]) -> int | None:
    """These streams have been read up to `watermark`, but their senders may not have delivered so far."""
    promised = [feed.completeness.through for feed in feeds if feed.completeness]
    return None if watermark is None else min([watermark, *promised])
