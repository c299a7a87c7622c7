"""How far each partition and topic has been read, in offsets and in time."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby
from typing import TypeAlias

from recallwatch.errors import RecallwatchError
from recallwatch.model.messages import SkipReason
from recallwatch.sources.kafka.wire import EARLIEST, LATEST, Leader, Listing

NO_EPOCH = -1
_MOST_SAMPLES = 256


@dataclass(frozen=True)
class Position:
    offset: int  # the next to read
    leader_epoch: int  # of the last batch read, or -1
    topic_id: str  # empty before Kafka 2.8


Positions: TypeAlias = dict[tuple[str, int], Position]


@dataclass(frozen=True)
class Skipped:
    topic: str
    partition: int
    records: int  # offsets, where the records are gone; at least 1, since the number cannot always be known
    reason: SkipReason
    from_offset: int = field(default=0, compare=False)


@dataclass(eq=False)
class Partition:
    topic: str
    number: int
    topic_id: str
    offset: int = 0
    epoch: int = NO_EPOCH
    has_position: bool = True  # False on a first start, when what retention took earlier is no loss
    leader: Leader = field(default=Leader(-1, NO_EPOCH))
    needs_start: bool = False
    # A new leader's end can lag behind the old one's. Fetches do not say so, but a query for it is refused.
    needs_end: bool = True
    end: int = 0
    stable_end: int = 0
    is_buffered: bool = False
    retry_at: float = 0
    served_turn: int = 0
    damaged_fetches: int = 0
    damage: RecallwatchError | None = None  # once it has outlasted several fetches
    watermark: int | None = None
    _samples: deque[tuple[int, int]] = field(default_factory=deque)

    @property
    def lag(self) -> int:
        return max(self.end - self.offset, 0) if self.has_position or not self.needs_start else 0

    @property
    def question(self) -> int | None:
        """The offset that has to be looked up before the next fetch."""
        return LATEST if self.needs_end else EARLIEST if self.needs_start else None

    def follow(self, leader: Leader) -> None:
        if leader != self.leader:
            self.leader, self.needs_end, self.retry_at = leader, True, 0
            self.needs_start = not self.has_position

    def saw_end(self, asked_at: int, end: int) -> None:
        """Everything that was in the partition at `asked_at` lies below `end`."""
        self.end = end
        while self._samples and self._samples[-1][1] >= end:
            self._samples.pop()
        if len(self._samples) >= _MOST_SAMPLES:
            # Dropping samples only delays the watermark. Those that stay are spread evenly over time.
            times = [time for time, _ in self._samples]
            step = 2 * (max(times) - min(times)) // _MOST_SAMPLES + 1
            self._samples = deque(next(run) for _, run in groupby(self._samples, lambda one: one[0] // step))
        self._samples.append((asked_at, end))
        self.move_to(self.offset, self.epoch)

    def move_to(self, offset: int, epoch: int) -> None:
        if offset != self.offset:
            self.damaged_fetches, self.damage = 0, None
        self.offset, self.epoch = offset, epoch
        while self._samples and self._samples[0][1] <= offset:
            self.watermark = self._samples.popleft()[0]

    def found(self, offset: int) -> list[Skipped]:
        """Takes the answer to `question`."""
        if self.needs_end:
            self.end = self.stable_end = offset
            self.needs_end = False
            return []
        return self._restart_at(offset)

    def _restart_at(self, start: int) -> list[Skipped]:
        """Continues from the earliest offset, because there is no position or the broker does not know it."""
        skipped = []
        if self.has_position and self.offset < start:
            skipped = [self.skip(start - self.offset, "retention")]
        elif self.has_position:
            # The log was replaced and cannot say where it forked. Reading it again misses nothing.
            skipped = [self.skip(self.offset - self.end, "truncated")]
        self.needs_start = False
        self.move_to(start, NO_EPOCH)
        return skipped

    def skip(self, records: int, reason: SkipReason) -> Skipped:
        return Skipped(self.topic, self.number, max(records, 1), reason, self.offset)


@dataclass
class Topic:
    name: str
    is_mine: Callable[[str, int], bool]
    partitions: dict[int, Partition] = field(default_factory=dict)
    is_missing: bool = False
    was_read: bool = False
    refusal: RecallwatchError | None = None  # why the broker will not let it be read
    listing: Listing | None = None
    listed_at: int | None = None  # no other partition existed at this time
    watermark: int | None = None
    _former_ids: set[str] = field(default_factory=set)

    @property
    def failure(self) -> RecallwatchError | None:
        return self.refusal or next((one.damage for one in self.partitions.values() if one.damage), None)

    def update(self, listing: Listing, asked_at: int) -> list[Skipped]:
        if listing.topic_id in self._former_ids:
            return []  # from a broker that has not heard yet
        former = [
            one
            for one in self.partitions.values()
            if listing.topic_id and one.topic_id not in ("", listing.topic_id)
        ]
        for old in former:
            self._former_ids.add(old.topic_id)
            del self.partitions[old.number]
        self.is_missing, self.listing, self.listed_at = False, listing, asked_at
        for number, leader in listing.leaders.items():
            if number not in self.partitions and self.is_mine(self.name, number):
                self.partitions[number] = Partition(
                    self.name, number, "", has_position=False, needs_start=True
                )
            if partition := self.partitions.get(number):
                partition.topic_id = listing.topic_id
                partition.follow(leader)
        return [old.skip(old.lag, "recreated") for old in former]

    def resume(self, number: int, position: Position) -> Partition:
        partition = Partition(self.name, number, position.topic_id, position.offset, position.leader_epoch)
        self.partitions[number] = partition
        return partition

    def settle(self) -> None:
        """Brings the watermark up to date. It stands still while any partition's is unknown."""
        times = [self.listed_at, *(partition.watermark for partition in self.partitions.values())]
        if None not in times:
            self.watermark = min(time for time in times if time is not None)
