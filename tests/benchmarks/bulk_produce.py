"""Writes record batches straight into Produce requests, far faster than a producer called per event."""

import itertools
import socket
import struct

import numba
import numpy as np
from crc32c import crc32c
from kafka import codec as codecs

from tests.services.tools import wait_for

CODECS = {
    "none": (0, bytes),
    "gzip": (1, codecs.gzip_encode),
    "snappy": (2, codecs.snappy_encode),
    "lz4": (3, codecs.lz4_encode),
    "zstd": (4, codecs.zstd_encode),
}
BATCH_HEAD = struct.Struct(">qiibI")  # base offset, length, leader epoch, magic, checksum
BATCH_BODY = struct.Struct(">hiqqqhii")  # codec, last offset, two times, no producer (three fields), count
RECORD_OVERHEAD = 32


def partition_of(keys, partitions):
    """Where Java's producer puts each row of `keys` (murmur2), for a width that is a multiple of four."""
    multiplier = np.uint32(0x5BD1E995)
    state = np.full(len(keys), 0x9747B28C ^ keys.shape[1], np.uint32)
    for word in np.ascontiguousarray(keys.view("<u4").T):
        word = word * multiplier
        state = state * multiplier ^ (word ^ word >> 24) * multiplier
    state = (state ^ state >> 13) * multiplier
    return ((state ^ state >> 15) & 0x7FFFFFFF) % partitions


@numba.njit(inline="always")
def _put_varint(out, at, value):
    value <<= 1
    while value > 127:
        out[at] = value & 127 | 128
        value >>= 7
        at += 1
    out[at] = value
    return at + 1


@numba.njit(cache=True)
def _frame_records(keys, values, times, rows, batch_records):
    """The `rows` as Kafka records, and where each batch of them ends."""
    out = np.empty(len(rows) * (keys.shape[1] + values.shape[1] + RECORD_OVERHEAD), np.uint8)
    head = np.zeros(keys.shape[1] + RECORD_OVERHEAD, np.uint8)
    ends = np.empty((len(rows) + batch_records - 1) // batch_records, np.int64)
    at = 0
    for n, row in enumerate(rows):
        place = n % batch_records
        value = values[row]
        length = 0
        for i in range(len(value)):
            length += value[i] != 0
        size = _put_varint(head, 1, times[row] - times[rows[n - place]])
        size = _put_varint(head, size, place)
        size = _put_varint(head, size, keys.shape[1])
        for i in range(keys.shape[1]):
            head[size + i] = keys[row, i]
        size = _put_varint(head, size + keys.shape[1], length)
        at = _put_varint(out, at, size + length + 1)
        for i in range(size):
            out[at + i] = head[i]
        at += size
        for i in range(len(value)):
            out[at] = value[i]
            at += value[i] != 0
        out[at] = 0  # no headers
        at += 1
        ends[n // batch_records] = at
    return out[:at], ends


def _batches(keys, values, times, rows, batch_records, codec):
    attribute, compress = CODECS[codec]
    records, ends = _frame_records(keys, values, times, rows, batch_records)
    stamps = times[rows]
    for first, (start, end) in zip(
        itertools.count(0, batch_records), itertools.pairwise([0, *ends.tolist()])
    ):
        count = min(batch_records, len(rows) - first)
        body = BATCH_BODY.pack(
            attribute, count - 1, stamps[first], stamps[first + count - 1], -1, -1, -1, count
        )
        body += compress(records[start:end].tobytes())
        yield BATCH_HEAD.pack(0, len(body) + 9, -1, 2, crc32c(body)) + body


def _request(topic, batches):
    """Produce, version 7, with no acknowledgement. The protocol allows one batch for each partition."""
    parts = [struct.pack(">ii", n, len(batch)) + batch for n, batch in enumerate(batches) if batch]
    head = struct.pack(
        f">hhihhhiih{len(topic)}si", 0, 7, 0, -1, -1, 0, 30_000, 1, len(topic), topic, len(parts)
    )
    body = head + b"".join(parts)
    return struct.pack(">i", len(body)) + body


def bulk_produce(broker, topic, chunks, batch_records, codec):
    """Adds to a topic of a single broker, and waits until every record can be read.

    A chunk is (keys, values, times): two byte matrices with a row for each record, and ascending
    milliseconds. Zero bytes in `values` are padding, and are left out.
    """
    partitions = len(broker.end_offsets(topic))
    written = sum(broker.end_offsets(topic))
    with socket.create_connection(("127.0.0.1", broker.port)) as connection:
        for keys, values, times in chunks:
            homes = partition_of(keys, partitions)
            streams = [
                _batches(keys, values, times, np.flatnonzero(homes == n), batch_records, codec)
                for n in range(partitions)
            ]
            rounds = itertools.zip_longest(*streams)
            connection.sendall(b"".join(_request(topic.encode(), batches) for batches in rounds))
            written += len(keys)
        wait_for(lambda: sum(broker.end_offsets(topic)) == written, 30, f"{written} records in {topic}")
