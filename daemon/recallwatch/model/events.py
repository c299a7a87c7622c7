"""Decoded events, as columns. They carry names, never one process's codes for them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Generic, Self, TypeAlias, TypeVar

import numpy as np
from msgspec import Struct
from xxhash import xxh3_64_digest

from recallwatch.model.arrays import Bools, Floats, Ints, Keys, expand
from recallwatch.model.time import MINUTE

NO_TIME = 0  # the time of an event from a file that gives none
# A local time that is read as UTC is up to 14 hours ahead, and Kafka allows a producer's clock one more.
FUTURE_TOLERANCE = 15 * 3_600_000
LARGEST_AMOUNT = 1e13
SMALLEST_SAMPLE_RATE = 1e-6
MISSING_SEGMENT = "(none)"

# In the order in which they win a tie.
WITHDRAWN, NEGATIVE, POSITIVE = 0, 1, 2


# By the paths of an id's parts: each row's key, and whether it lacks an id.
HashedIds: TypeAlias = dict[tuple[str, ...], tuple[Keys, Bools]]


def id_keys(ids: Iterable[bytes]) -> Keys:
    """The stable hash of each id, as UTF-8 text. Stored state depends on it."""
    return np.frombuffer(b"".join(map(xxh3_64_digest, ids)), ">u8").astype(np.uint64)


@dataclass(frozen=True)
class Names:
    """A column of text: row `i` is `values[codes[i]]`. `values` has no repeats."""

    codes: Ints
    values: list[str]

    @classmethod
    def constant(cls, value: str, length: int) -> Self:
        return cls(np.zeros(length, np.int32), [value])

    def take(self, rows: Ints) -> "Names":
        return Names(self.codes[rows], self.values)


@dataclass(frozen=True)
class Tags:
    """Each event's classes, laid end to end. A multiclass event has one; a withdrawal has none."""

    lengths: Ints
    names: Names

    def take(self, rows: Ints) -> "Tags":
        starts = np.cumsum(self.lengths) - self.lengths
        return Tags(self.lengths[rows], self.names.take(expand(starts[rows], self.lengths[rows])))


@dataclass(frozen=True, kw_only=True)
class Events:
    key: Keys
    time: Ints
    arrival: Ints  # when it reached the topic; equal to `time` where that is not known
    ahead: Floats | None = None  # see `dated_ahead`
    sample_rate: Floats | None = None  # the chance of being picked for labelling; NaN where not given
    classes: Tags | None = None  # for multiclass and multilabel monitors
    reading: Ints | None = None  # which pass through its topic gave it, or SENT; None for the first pass
    ids: Names | None = None  # as text, only where they are to be listed

    def __len__(self) -> int:
        return len(self.key)

    def take(self, rows: Ints) -> Self:
        def taken(column: object) -> object:
            if isinstance(column, dict):
                return {name: names.take(rows) for name, names in column.items()}
            return column.take(rows) if isinstance(column, np.ndarray | Names | Tags) else column

        return type(self)(**{name: taken(column) for name, column in vars(self).items()})  # type: ignore[arg-type]


@dataclass(frozen=True, kw_only=True)
class Predictions(Events):
    model: Names
    # With several classes: any tag at all (multilabel), or any class but `negative_class` (multiclass).
    flagged: Bools
    score: Floats | None = None  # NaN where not given
    amount: Floats | None = None  # in major units; NaN where not given
    holdout_rate: Floats | None = None  # the chance of being let through though blocked; NaN where not given
    segments: dict[str, Names] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Labels(Events):
    value: Ints  # WITHDRAWN, NEGATIVE or POSITIVE; with several classes, positive as for `flagged`
    order: Floats | None = None  # It decides between labels of one time, and is NaN where not given.
    amount: Floats | None = None  # in major units; NaN where not given
    stated_amount: Floats | None = None  # in its own currency, where an exchange rate was applied


E = TypeVar("E", Predictions, Labels)


def dated_ahead(times: Ints, written: Ints | int) -> Floats | None:
    """How far each event is dated after it was written, as in a wrong time zone. None if none is.

    Clocks that are a moment apart do not count, nor does a row of which nobody knows when it was written.
    """
    ahead = times - written
    is_ahead = (ahead > MINUTE) & (written > NO_TIME)
    return np.where(is_ahead, ahead, np.nan) if is_ahead.any() else None


class Rejection(Struct, frozen=True, gc=False):
    """A struct, which is quick to make, since a topic may hold little else."""

    row: int  # of the message or row in the batch that was decoded
    reason: str  # one of a small fixed set, since it becomes a Prometheus label
    detail: str  # safe to log: it names a field, never a value
    arrival: int = NO_TIME  # when its message reached the topic
    fingerprint: int = 0  # of a label that can be recognised if it is sent again

    def at(self, row: int) -> "Rejection":
        return Rejection(row, self.reason, self.detail, self.arrival, self.fingerprint)


@dataclass(frozen=True)
class Gap:
    """Events that count, although a side field of theirs is missing or unreadable."""

    rows: Ints  # as for a rejection
    field: str
    detail: str


@dataclass(frozen=True)
class Decoded(Generic[E]):
    events: E
    rejections: list[Rejection] = field(default_factory=list)
    filtered: int = 0
    heartbeat: int | None = None  # the arrival time of the newest heartbeat; these count as filtered
    gaps: list[Gap] = field(default_factory=list)
