"""Labels that could not be stored, and when they came, which says what figures they could move."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from recallwatch.model.arrays import SCATTER, Ints, Keys
from recallwatch.model.events import NO_TIME, Labels, Rejection
from recallwatch.model.time import FOREVER

FINGERPRINT = np.dtype("<u4")
_MOST_LOSSES = 200
_MOST_FINGERPRINTS = 5000  # of a source, since they are saved with every checkpoint
_SLOTS_IN_AN_AGE = 8  # Once there are too many, each is dated to about this share of its age.


class Loss(NamedTuple):
    cause: str  # rejected, expired, misdated or skipped
    since: int
    until: int
    labels: int
    fingerprints: bytes = b""  # of those of its labels that are recognised if they are lost again


def fingerprints(keys: Keys, times: Ints) -> Ints:
    """Never 0, which stands for none."""
    mixed = (keys + times.astype(np.uint64) * SCATTER) * SCATTER
    found: Ints = np.maximum(mixed >> 32, 1).astype(FINGERPRINT)
    return found


def rejected_labels(rejections: Sequence[Rejection], now: int) -> Iterator[Loss]:
    """A tombstone holds no label. The rows of a file have no arrival, so they may be of any time so far."""
    if lost := [one for one in rejections if one.reason != "tombstone"]:
        arrivals = [one.arrival for one in lost]
        is_dated = min(arrivals) > NO_TIME
        since, until = (min(*arrivals, now), min(max(arrivals), now)) if is_dated else (NO_TIME, now)
        known = np.array([one.fingerprint for one in lost if one.fingerprint], FINGERPRINT)
        yield Loss("rejected", since, until, len(lost), known.tobytes())


def expired_labels(labels: Labels, first_prediction: int | None) -> Iterator[Loss]:
    """One that is dated before every prediction goes by its arrival."""
    misdated = labels.time < (first_prediction or NO_TIME)
    for cause, rows, times in ("expired", ~misdated, labels.time), ("misdated", misdated, labels.arrival):
        yield from unstored_labels(cause, labels.take(np.flatnonzero(rows)), times[rows])


def unstored_labels(cause: str, labels: Labels, times: Ints) -> Iterator[Loss]:
    if len(labels):
        known = fingerprints(labels.key, labels.time).tobytes()
        yield Loss(cause, int(times.min()), int(times.max()), len(labels), known)


def gathered(losses: Sequence[Loss]) -> tuple[Loss, ...]:
    """Each label once, in a bounded number of entries. Old ones are dated less finely."""
    losses = _merged(_without_repeats(losses))
    newest = max((loss.until for loss in losses if loss.until < FOREVER), default=NO_TIME)
    slots = _SLOTS_IN_AN_AGE
    while len(losses) > _MOST_LOSSES and slots:
        coarse = []
        for cause, since, until, labels, known in losses:
            early, late = (1 << (max(newest - time, 0) // slots).bit_length() for time in (since, until))
            coarse.append(Loss(cause, since // early * early, -(-until // late) * late, labels, known))
        losses, slots = _merged(coarse), slots // 2
    return tuple(losses)


def _without_repeats(losses: Sequence[Loss]) -> list[Loss]:
    """A label stays in the earliest entry that has it. Only the latest labels keep their fingerprints."""
    losses = sorted(losses, key=lambda loss: (loss.since, loss.until))
    known = np.frombuffer(b"".join(loss.fingerprints for loss in losses), FINGERPRINT)
    if not len(known):
        return losses
    sizes = np.array([len(loss.fingerprints) // FINGERPRINT.itemsize for loss in losses])
    first = np.sort(np.unique(known, return_index=True)[1])
    repeats = sizes - np.diff(np.searchsorted(first, np.cumsum(sizes)), prepend=0)
    first = first[-_MOST_FINGERPRINTS:]
    kept = np.split(known[first], np.searchsorted(first, np.cumsum(sizes)[:-1]))
    return [
        loss._replace(labels=loss.labels - repeated, fingerprints=own.tobytes())
        for loss, repeated, own in zip(losses, repeats.tolist(), kept, strict=True)
        if loss.labels > repeated
    ]


def _merged(losses: Sequence[Loss]) -> list[Loss]:
    alike = defaultdict(list)
    for loss in losses:
        alike[loss.cause, loss.since, loss.until].append(loss)
    return [
        Loss(*when, sum(one.labels for one in own), b"".join(one.fingerprints for one in own))
        for when, own in sorted(alike.items())
    ]
