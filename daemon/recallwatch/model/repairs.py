"""What is known to be wrong with a stream's past, and what has been put right."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from recallwatch.model.losses import Loss
from recallwatch.model.time import FOREVER

SENT = -1  # as the `reading` of an event that was sent or imported into a stream that has a topic
HORIZON = "horizon"  # as the setting of an outdated part

_REPAIRS_KEPT = 8


class Outdated(NamedTuple):
    """The events dated from `start` up to `end` are counted under an earlier value of this setting."""

    setting: str
    start: int
    end: int


class Replacement(NamedTuple):
    """The events dated from `start` up to `end` were taken back at the time `at`."""

    start: int
    end: int
    at: int


class Repair(NamedTuple):
    """At the time `at`, counts changed that rest on events dated `since` or later."""

    since: int
    at: int


class Coverage(NamedTuple):
    """What a reader found of a topic that it has read again."""

    reading: int
    complete_from: int  # Kafka has deleted no message with this timestamp or a later one.
    first_timestamp: int
    earliest: int  # of its messages' timestamps and its events' times


class PartitionHead(NamedTuple):
    first: int | None  # the timestamp of its first message, if Kafka has deleted earlier ones
    newest: int
    disorder: int  # the most by which a timestamp lay before that of an earlier message


class Reading(msgspec.Struct):
    """One pass through a topic from its start. The first has the number 0."""

    number: int = 0
    mapping: str = ""  # a digest of the settings under which it began
    finished: int = 0  # the number of the last one that every reader has finished
    heads: dict[int, PartitionHead] = {}
    first_timestamp: int = FOREVER
    earliest: int = FOREVER
    own: Coverage | None = None  # once this reader has reached the end
    heard: dict[int, Coverage] = {}  # by reader
    losses: tuple[Loss, ...] = ()  # from before it, which stand only if the topic no longer has them

    @property
    def is_under_way(self) -> bool:
        return self.number > self.finished


class Repairs(msgspec.Struct):
    outdated: tuple[Outdated, ...] = ()
    done: tuple[Repair, ...] = ()  # the latest few
    replaced: tuple[Replacement, ...] = ()  # while their times are remembered
    reading: Reading = msgspec.field(default_factory=Reading)

    def outdated_until(self, setting: str) -> int:
        return max((part.end for part in self.outdated if part.setting == setting), default=0)

    def outdate(self, parts: Iterable[Outdated]) -> None:
        """Parts of one setting that overlap become one."""
        united: list[Outdated] = []
        for part in sorted((*self.outdated, *parts)):
            if united and united[-1].setting == part.setting and part.start <= united[-1].end:
                united[-1] = united[-1]._replace(end=max(united[-1].end, part.end))
            else:
                united.append(part)
        self.outdated = tuple(united)

    def bring_up_to_date(self, start: int, end: int) -> None:
        rests = (
            rest
            for part in self.outdated
            for rest in (part._replace(end=min(part.end, start)), part._replace(start=max(part.start, end)))
        )
        self.outdated = tuple(rest for rest in rests if rest.start < rest.end)

    def note(self, repair: Repair) -> None:
        self.done = (*self.done, repair)[-_REPAIRS_KEPT:]

    def absorb(self, other: "Repairs") -> None:
        """For the sum of a cluster's shards, which is only ever shown."""
        self.outdate(other.outdated)
        self.done += other.done
