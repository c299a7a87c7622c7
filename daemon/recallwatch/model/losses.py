"""Labels that could not be stored, and when they came, which says what figures they could move."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recallwatch.model.events import NO_TIME, Labels, Rejection

FOREVER = 1 << 62
_MOST_LOSSES = 200
_SLOTS_IN_AN_AGE = 8  # Once there are too many, each is dated to about this share of its age.


class Loss(NamedTuple):
    cause: str  # rejected, expired, misdated or skipped
    since: int
    until: int
    labels: int


def rejected_labels(rejections: Sequence[Rejection], now: int) -> Iterator[Loss]:
    """A tombstone holds no label. The rows of a file have no arrival, so they may be of any time so far."""
    if arrivals := [one.arrival for one in rejections if one.reason != "tombstone"]:
        is_dated = min(arrivals) > NO_TIME
        since, until = (min(*arrivals, now), min(max(arrivals), now)) if is_dated else (NO_TIME, now)
        yield Loss("rejected", since, until, len(arrivals))


def expired_labels(labels: Labels, first_prediction: int | None) -> Iterator[Loss]:
    """One that is dated before every prediction goes by its arrival."""
    misdated = labels.time < (first_prediction or NO_TIME)
    for cause, times in ("expired", labels.time[~misdated]), ("misdated", labels.arrival[misdated]):
        if len(times):
            yield Loss(cause, int(times.min()), int(times.max()), len(times))


def gathered(losses: Sequence[Loss]) -> tuple[Loss, ...]:
    """The same labels in a bounded number of entries. Old ones are dated less finely."""
    newest = max((loss.until for loss in losses if loss.until < FOREVER), default=NO_TIME)
    labels: Counter[tuple[str, int, int]] = Counter()
    for cause, since, until, count in losses:
        labels[cause, since, until] += count
    slots = _SLOTS_IN_AN_AGE
    while len(labels) > _MOST_LOSSES and slots:
        fine, labels = labels, Counter()
        for (cause, since, until), count in fine.items():
            early, late = (1 << (max(newest - time, 0) // slots).bit_length() for time in (since, until))
            labels[cause, since // early * early, -(-until // late) * late] += count
        slots //= 2
    return tuple(Loss(*when, count) for when, count in sorted(labels.items()))
