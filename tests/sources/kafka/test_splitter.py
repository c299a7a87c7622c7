import os
import random
import subprocess
import sys

import cramjam
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka import TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.protocol.consumer import FetchResponse
from kafka.record import MemoryRecords

from recallwatch.sources.kafka import batch_table
from recallwatch.sources.kafka.batch_table import Part
from recallwatch.sources.kafka.splitter import LARGEST_BATCH, Splitter
from tests.sources.kafka.helpers import EVERYTHING, build_batch, rows, sealed

APPEND_TIME, TRANSACTIONAL, CONTROL = 8, 16, 32
FAR = 1 << 60
Aborted = FetchResponse.FetchableTopicResponse.PartitionData.AbortedTransaction

# Repeated, because the stock builder leaves a batch uncompressed unless that is longer.
blobs = st.none() | st.builds(lambda blob, times: blob * times, st.binary(max_size=8), st.integers(1, 60))
contents = st.tuples(
    st.integers(0, 1 << 42), blobs, blobs, st.lists(st.tuples(st.text(max_size=4), blobs), max_size=2)
)


@st.composite
def logs(draw, partition):
    """A stretch of a partition with gaps and interleaved transactions, cut anywhere at both ends."""
    offset = first = draw(st.integers(0, 1 << 40))
    batches, opened, aborted, first_end = [], {}, [], first
    for _ in range(draw(st.integers(1, 8))):
        producer = draw(st.integers(-1, 1))
        if producer in opened and draw(st.booleans()):
            start, commits = opened.pop(producer), draw(st.booleans())
            aborted += [] if commits else [(producer, start)]
            records = [(0, 0, bytes([0, 0, 0, commits]), bytes(6), [])]
            batches.append(build_batch(offset, records, 0, producer, TRANSACTIONAL | CONTROL))
        else:
            step = draw(st.integers(1, 3))
            records = [
                (n * step, *one) for n, one in enumerate(draw(st.lists(contents, min_size=1, max_size=4)))
            ]
            attributes = draw(st.sampled_from([0, APPEND_TIME])) | (TRANSACTIONAL if producer >= 0 else 0)
            batches.append(build_batch(offset, records, draw(st.integers(0, 4)), producer, attributes))
            if producer >= 0:
                opened.setdefault(producer, offset)
        first_end = first_end if len(batches) > 1 else offset + records[-1][0]
        offset += records[-1][0] + draw(st.integers(1, 3))
    aborted += [entry for entry in opened.items() if draw(st.booleans())]
    data = b"".join(batches) + batches[0][: draw(st.integers(0, len(batches[0]) - 1))]
    return Part(partition, draw(st.integers(first, first_end)), FAR, data, aborted)


def split(*parts):
    splitter = Splitter("topic", parts, EVERYTHING)
    found, reached, oversized = [], {}, []
    while not splitter.is_done:
        piece = splitter.next_piece()
        found += rows(piece.messages) if piece.messages else []
        reached |= {partition: offset for partition, (offset, _) in piece.reached.items()}
        oversized += piece.oversized.items()
    return found, reached, oversized, splitter.damage


def plain(offset, *values, codec=0):
    return build_batch(offset, [(n, 5, None, value, []) for n, value in enumerate(values)], codec)


def with_body(batch, body, codec):
    header = bytearray(batch[:61])
    header[22] = codec
    return sealed(header + bytes(body))


@settings(max_examples=150)
@given(st.tuples(logs(7), logs(0), logs(3)))
def test_equals_the_stock_client(parts):
    expected, ends = [], {}
    for part in parts:
        stock = Fetcher.PartitionRecords(
            part.offset,
            TopicPartition("topic", part.partition),
            MemoryRecords(part.batches),
            isolation_level=1,
            aborted_transactions=[Aborted(producer_id=one, first_offset=at) for one, at in part.aborted],
        )
        expected += [(r.partition, r.offset, r.timestamp, r.key, r.value, r.headers) for r in stock.take()]
        ends[part.partition] = stock.next_fetch_offset
    assert split(*parts) == (expected, ends, [], {})


@settings(max_examples=400)
@given(st.integers(0, 4), st.lists(contents, min_size=1, max_size=3), st.data())
def test_a_mangled_batch_with_a_right_checksum_harms_no_neighbour(codec, records, data):
    batch = bytearray(build_batch(10, [(n, *one) for n, one in enumerate(records)], codec))
    at = data.draw(st.integers(57, len(batch)))
    batch[at : at + data.draw(st.integers(0, 4))] = data.draw(st.binary(max_size=12) | st.just(b"\xff" * 11))
    batch = sealed(batch.ljust(61, b"\0"))
    good = plain(0, b"a" * 200, b"b" * 200, codec=codec)
    found, reached, _, damage = split(*(Part(n, 0, FAR, one) for n, one in enumerate([good, batch, good])))
    assert [(row[0], row[4]) for row in found if row[0] != 1] == [
        (partition, letter * 200) for partition in (0, 2) for letter in (b"a", b"b")
    ]
    assert set(damage) == {1} - set(reached)


@given(st.binary(max_size=300))
def test_noise_gives_no_records(noise):
    found, _, _, damage = split(Part(0, 0, FAR, noise, leads=True))
    assert (found, list(damage)) == ([], [0])


def test_every_flipped_bit_under_the_checksum_is_found():
    before, batch, after = plain(0, b"one"), plain(1, b"two"), plain(2, b"three")
    for bit in range(17 * 8, len(batch) * 8):
        flipped = bytearray(batch)
        flipped[bit // 8] ^= 1 << bit % 8
        found, reached, _, damage = split(Part(0, 0, FAR, before + flipped + after), Part(1, 2, FAR, after))
        assert [row[4] for row in found] == [b"one", b"three"]
        assert (reached, damage) == ({0: 1, 1: 3}, {0: (1, "has a wrong checksum")})


def test_sound_batches_take_one_checksum_call(monkeypatch):
    calls, crc32c = [], batch_table.crc32c
    monkeypatch.setattr(batch_table, "crc32c", lambda *given: calls.append(1) or crc32c(*given))
    data = b"".join(plain(n, b"x" * n) for n in range(50))
    found, *_ = split(Part(0, 0, FAR, data[:-9]), Part(1, 0, FAR, data))
    assert (len(found), len(calls)) == (99, 1)


def test_an_offset_past_the_end_is_damage():
    _, reached, _, damage = split(Part(0, 0, 2, plain(0, b"a") + plain(1 << 32, b"b")))
    assert (reached, damage) == ({0: 1}, {0: (1, "has an impossible offset")})


def test_snappy_without_javas_framing():
    batch = plain(0, b"a" * 99, b"b")
    bare = with_body(batch, cramjam.snappy.compress_raw(batch[61:]), 2)
    found, *_ = split(Part(0, 0, FAR, bare + plain(2, b"c" * 99_999, codec=2)))
    assert [row[4] for row in found] == [b"a" * 99, b"b", b"c" * 99_999]


def test_a_header_name_that_is_not_utf8_is_replaced():
    batch = build_batch(0, [(0, 5, None, b"", [("name", b"x")])])
    found, *_ = split(Part(0, 0, FAR, sealed(batch.replace(b"name", b"na\xffe"))))
    assert found[0][5] == [("na\ufffde", b"x")]


@pytest.mark.parametrize(
    ("codec", "compress"),
    [
        (0, bytes),
        (1, lambda body: cramjam.gzip.compress(body, 1)),
        (2, cramjam.snappy.compress_raw),
        (3, cramjam.lz4.compress),
        (4, cramjam.zstd.compress),
    ],
)
def test_a_batch_past_the_limit_is_refused_alone(codec, compress):
    bomb = with_body(plain(1, b"", b""), compress(bytes(LARGEST_BATCH + 1)), codec)
    data = plain(0, b"a" * 99, codec=codec) + bomb + plain(3, b"b" * 99, codec=codec)
    found, *rest = split(Part(0, 0, FAR, data))
    assert [row[4] for row in found] == [b"a" * 99, b"b" * 99]
    assert rest == [{0: 4}, [(0, 2)], {}]


def test_a_fetch_that_swells_comes_in_pieces_of_bounded_size():
    value = random.Random(0).randbytes(100) * 5000
    data = b"".join(plain(n, value, codec=4) for n in range(200))
    splitter = Splitter("topic", [Part(0, 0, FAR, data)], EVERYTHING)
    counts = []
    while not splitter.is_done:
        counts.append(len(splitter.next_piece().messages or ()))
    assert sum(counts) == 200
    assert max(counts) * len(value) <= 16 << 20


def test_the_fuzzing_stays_within_bounds_with_nowhere_to_cache():
    """Compiled code reads past an array in silence, unless it is built to check."""
    # This locator serves only notebooks, so none is found, as on a read-only file system.
    flags = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "mangled or noise"]
    result = subprocess.run(command, env=os.environ | flags, capture_output=True, text=True)
    assert "2 passed" in result.stdout, result.stdout
