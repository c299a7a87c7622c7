"""The records inside batches, as columns and lists of bytes, with no Python step for each record."""

from dataclasses import dataclass
from typing import Any

import cramjam
import numpy as np

from recallwatch.sources.kafka import kernels
from recallwatch.sources.kafka.headers import FetchedHeaders
from recallwatch.sources.kafka.kernels import Bytes, Longs
from recallwatch.sources.kafka.values import FetchedValues

MOST_ITEMS = 1_000_000  # records and headers in one batch
_SNAPPY = 2
_DECOMPRESS = {
    1: cramjam.gzip.decompress,
    _SNAPPY: cramjam.snappy.decompress_raw,
    3: cramjam.lz4.decompress,
    4: cramjam.zstd.decompress,
}


class MalformedError(Exception):
    pass


class TooLargeError(Exception):
    pass


def _decompress(data: Bytes, starts: Longs, lengths: Longs, codec: int, limit: int) -> Any:
    """Any number of batches in one call: each codec reads streams that are laid end to end."""
    if codec not in _DECOMPRESS:
        raise MalformedError
    packed = np.empty(5 + lengths.sum(), np.uint8)
    if codec == _SNAPPY:
        # Snappy's references are relative, so blocks join into one under the sum of their lengths.
        written, size = kernels.gather_snappy(data, starts, lengths, packed[5:])
        if written < 0:
            raise MalformedError
        if size > limit:
            raise TooLargeError
        packed[:5] = [size >> shift & 127 | 128 for shift in (0, 7, 14, 21)] + [size >> 28]
        written += 5
    else:
        written = kernels.gather(data, starts, lengths, False, packed)
    try:
        return _DECOMPRESS[codec](packed[:written].data, max_output_size=limit)
    except cramjam.OutputLimitExceededError:
        raise TooLargeError from None
    except cramjam.DecompressionError:
        raise MalformedError from None


@dataclass(frozen=True)
class SplitRecords:
    data: Bytes
    fields: Longs  # a row for each of the fields that `kernels` names, and a column for each record

    def select(self, wanted: Any) -> "SplitRecords":
        return SplitRecords(self.data, self.fields.compress(wanted, axis=1))

    def values(self) -> FetchedValues:
        # Copies, so that the other fields can go.
        return FetchedValues(self.data, *self.fields[[kernels.VALUE_AT, kernels.VALUE_LENGTH]])

    def keys(self) -> list[bytes | None]:
        return FetchedValues(self.data, self.fields[kernels.KEY_AT], self.fields[kernels.KEY_LENGTH]).all()

    def headers(self) -> FetchedHeaders:
        counts = self.fields[kernels.HEADER_COUNT]
        found = np.empty((4, counts.sum()), np.int64)
        starts, stops = self.fields[kernels.HEADERS_AT], self.fields[kernels.END]
        if not kernels.locate_headers(self.data, starts, stops, counts, found):
            raise MalformedError
        names, values = (FetchedValues(self.data, *rows) for rows in (found[:2], found[2:]))
        return FetchedHeaders(names, values, counts.copy())


def locate(
    data: Bytes, starts: Longs, stops: Longs, counts: Longs, codecs: Longs, limit: int
) -> SplitRecords:
    """The records of the batches whose bodies lie in these ranges, if they come to at most `limit` bytes."""
    limit -= int((stops - starts)[codecs == 0].sum())
    if counts.sum() > MOST_ITEMS or limit < 0:
        raise TooLargeError
    places = np.cumsum(counts) - counts
    if codecs.any():
        # Producers leave a batch uncompressed when that is shorter, so codecs can alternate.
        order = np.argsort(codecs.astype(np.uint8), kind="stable")
        starts, stops, counts, codecs, places = (x[order] for x in (starts, stops, counts, codecs, places))
        data = _decompress_all(data, starts, stops, codecs, limit)
    fields = np.empty((kernels.FIELDS, counts.sum()), np.int64)
    if not kernels.locate_records(data, starts, stops, counts, places, fields):
        raise MalformedError
    if counts.sum() + fields[kernels.HEADER_COUNT].sum() > MOST_ITEMS:
        raise TooLargeError
    return SplitRecords(data, fields)


def _decompress_all(data: Bytes, starts: Longs, stops: Longs, codecs: Longs, limit: int) -> Bytes:
    """One buffer of plain records for batches in codec order. Points `starts` and `stops` into it."""
    streams = []
    size = 0
    for codec in np.flatnonzero(np.bincount(codecs)).tolist():
        rows = slice(*np.searchsorted(codecs, [codec, codec + 1]))
        if codec:
            stream = np.frombuffer(
                _decompress(data, starts[rows], stops[rows] - starts[rows], codec, limit), np.uint8
            )
            limit -= len(stream)
            starts[rows] = kernels.FOLLOWS
            starts[rows.start] = size
            stops[rows] = size + len(stream)
        else:
            first = starts[0]
            stream = data[first : stops[rows][-1]]
            starts[rows] -= first
            stops[rows] -= first
        streams.append(stream)
        size += len(stream)
    return np.concatenate(streams)
