"""The headers of fetched record batches as columns: which are sound, and which hold committed records."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from crc32c import crc32c

from recallwatch.model.arrays import Bools
from recallwatch.sources.kafka.kernels import HEADER_BYTES, Bytes, Longs, find_batches

_HEADER = np.dtype(
    [
        ("first_offset", ">i8"),
        ("length", ">u4"),
        ("epoch", ">i4"),
        ("magic", "u1"),
        ("checksum", ">u4"),
        ("attributes", ">u2"),
        ("last_offset_delta", ">u4"),
        ("first_time", ">i8"),
        ("latest_time", ">i8"),
        ("producer", ">i8"),
        ("producer_epoch_and_sequence", "V6"),
        ("count", ">u4"),
    ]
)
_CHECKED_FROM = 21
_CODEC, _APPEND_TIME, _TRANSACTIONAL, _CONTROL = 7, 8, 16, 32
_ONES = 0xFFFFFFFF
# Takes a CRC-32C register from zero to all ones, the state in which a checksum starts.
_RESTART = np.void(bytes(17) + bytes.fromhex("54641f64"))


@dataclass(frozen=True)
class Part:
    """What one fetch brought for one partition."""

    partition: int
    offset: int  # the first that is wanted; a batch may start before it
    end: int
    batches: bytes
    aborted: Sequence[tuple[int, int]] = ()  # producer id and first offset
    leads: bool = False  # Only the first part of a response is sure to hold a whole batch.


def _at_any_byte(data: Bytes, kind: str) -> Any:
    return np.ndarray(max(len(data) - np.dtype(kind).itemsize + 1, 0), kind, data, strides=1)


class BatchTable:
    """A row for each batch up to the first damaged one of its part. `damage` has the rest, by part."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.data = np.frombuffer(bytearray(4).join([*(part.batches for part in parts), b""]), np.uint8)
        sizes = np.array([len(part.batches) for part in parts], np.int64)
        stops = np.cumsum(sizes + 4) - 4
        reached = stops - sizes
        starts = np.empty(len(self.data) // HEADER_BYTES, np.int64)
        starts = starts[: find_batches(self.data, reached, stops, starts)]
        for start, stop in zip(reached.tolist(), stops.tolist(), strict=True):
            self.data[start:stop] = 0  # A fetch may end inside a batch.
        headers = _at_any_byte(self.data, f"V{HEADER_BYTES}")[starts].view(_HEADER)
        owners = np.searchsorted(stops, starts)
        self.damage = {
            index: (part.offset, "has an impossible length")
            for index, part in enumerate(parts)
            if part.leads and reached[index] == stops[index] - sizes[index]
        }
        if not (sound := self._check(parts, headers, starts, owners)).all():
            headers, starts, owners = headers[sound], starts[sound], owners[sound]

        attributes = headers["attributes"].astype(np.int64)
        self.part: Longs = owners
        self.start: Longs = starts + HEADER_BYTES
        self.stop: Longs = starts + 12 + headers["length"]
        self.first_offset: Longs = headers["first_offset"].astype(np.int64)
        self.next_offset: Longs = self.first_offset + headers["last_offset_delta"] + 1
        self.epoch: Longs = headers["epoch"].astype(np.int64)
        self.codec: Longs = attributes & _CODEC
        self.has_append_time: Bools = attributes & _APPEND_TIME != 0
        self.time: Longs = np.where(self.has_append_time, headers["latest_time"], headers["first_time"])
        hidden = (attributes & _CONTROL != 0) | self._aborted(parts, headers["producer"], attributes)
        self.count: Longs = np.where(hidden, 0, headers["count"].astype(np.int64))  # of committed records

    def _check(self, parts: Sequence[Part], headers: Any, starts: Longs, owners: Longs) -> Bools:
        # The checksum leaves out the first offset, and a wrong one would make the reader jump.
        first = headers["first_offset"].astype(np.int64)
        ends = np.array([part.end for part in parts], np.int64)
        misplaced = (first < 0) | (first >= ends[owners] - headers["last_offset_delta"])
        misplaced[1:] |= (first[1:] <= first[:-1] + headers["last_offset_delta"][:-1]) & (
            np.diff(owners) == 0
        )
        faults = {
            "is in a format from before Kafka 0.11, or damaged": headers["magic"] != 2,
            "has a wrong checksum": self._wrong_checksums(headers, starts),
            "has an impossible offset": misplaced,
        }
        faulty = np.flatnonzero(np.logical_or.reduce(list(faults.values())))
        sound = np.ones(len(starts), bool)
        for row in faulty[np.unique(owners[faulty], return_index=True)[1]].tolist():
            owner = int(owners[row])
            offset = parts[owner].offset
            if row and owners[row - 1] == owner:
                offset = max(offset, int(first[row - 1]) + int(headers["last_offset_delta"][row - 1]) + 1)
            self.damage[owner] = (offset, next(fault for fault, rows in faults.items() if rows[row]))
            sound[row : np.searchsorted(owners, owner, "right")] = False
        return sound

    def _wrong_checksums(self, headers: Any, starts: Longs) -> Bools:
        """Checks all batches in one call, by overwriting the bytes between them that no checksum covers.

        A batch followed by its inverted checksum leaves the register at zero, and zeros keep it there.
        An error anywhere carries through to the end.
        """
        stops = starts + 12 + headers["length"]
        _at_any_byte(self.data, f"V{_CHECKED_FROM}")[starts] = _RESTART
        _at_any_byte(self.data, "<u4")[stops] = ~headers["checksum"]
        view = self.data.data
        if crc32c(view, _ONES) == _ONES:
            return np.zeros(len(starts), bool)
        found = [
            crc32c(view[start + _CHECKED_FROM : stop]) for start, stop in zip(starts, stops, strict=True)
        ]
        wrong: Bools = np.array(found) != headers["checksum"]
        return wrong

    def _aborted(self, parts: Sequence[Part], producers: Longs, attributes: Longs) -> Bools:
        """A producer's batches are aborted from a listed first offset up to its next marker."""
        aborted = np.zeros(len(attributes), bool)
        listed = [(index, *entry) for index, part in enumerate(parts) for entry in part.aborted]
        if not listed:
            return aborted
        rows = np.flatnonzero(attributes & (_TRANSACTIONAL | _CONTROL))
        batches = np.array([self.part[rows], producers[rows], self.next_offset[rows] - 1])
        events = np.concatenate([np.array(listed).T, batches], axis=1)
        order = np.lexsort(events[::-1])  # Stable, so an opening comes before the batch at its offset.
        opens = order < len(listed)
        switches = np.concatenate([np.ones(len(listed), bool), attributes[rows] & _CONTROL != 0])[order]
        switches[1:] |= np.diff(events[:2, order]).any(axis=0)
        is_open = opens[np.maximum.accumulate(np.where(switches, np.arange(len(order)), 0))]
        aborted[rows[order[is_open & ~opens] - len(listed)]] = True
        return aborted
