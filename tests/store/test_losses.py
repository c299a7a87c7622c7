"""A label that cannot be stored is lost once, and no two labels are taken for one."""

import json

import numpy as np
import pytest

from recallwatch.config.monitor import Monitor
from recallwatch.decode.decoder import stream_decoder
from recallwatch.model.events import NO_TIME
from recallwatch.model.feeds import Feed
from recallwatch.model.losses import Loss, fingerprints
from recallwatch.model.time import DAY, HOUR
from recallwatch.sources.files.chunks import Chunk
from recallwatch.store.engine import unjoined_fates

NOW = 1_800_000_000_000


def send(feed, chunks, now, stamp):
    decoder = stream_decoder(Monitor(horizon="10d", unlabelled="negative"), "labels")
    for rows in chunks:
        chunk = Chunk([json.dumps(row).encode() for row in rows], np.arange(len(rows)))
        feed.absorb(unjoined_fates(decoder.decode_chunk(chunk, now, stamp).decoded, now))


@pytest.mark.parametrize(
    ("rows", "stamp", "expected"),
    [
        ([{"id": id, "time": NOW, "label": "maybe"} for id in range(4)], NOW, 4),
        ([{"id": 1, "time": NOW - month * 30 * DAY, "label": "maybe"} for month in range(4)], NOW, 4),
        (
            [{"id": id, "label": "maybe"} for id in range(4)],
            NOW,
            8,
        ),  # After a horizon, it is of another item.
        ([{"time": NOW - 1234, "label": 1}] * 4, NO_TIME, 4),
        ([{"time": NOW - 1234, "label": 1}] * 4, NOW, 12),
        ([{"time": NOW, "label": 1}] * 4, NO_TIME, 12),
    ],
    ids=["ids", "one id", "undated", "a file with no ids", "messages with no ids", "round times"],
)
def test_rows_that_are_sent_three_times(rows, stamp, expected):
    feed = Feed()
    for now in (NOW, NOW + HOUR, NOW + 30 * DAY):
        send(feed, [rows], now, stamp and now)
    assert (feed.fates["rejected"], sum(loss.labels for loss in feed.losses)) == (12, expected)


def test_rows_of_one_time_and_no_id_are_told_apart_however_their_file_is_cut():
    feed, row = Feed(), {"time": NOW - 1234, "label": 1}
    for sizes in (4, 4, 4), (5, 7):
        send(feed, [[row] * size for size in sizes], NOW, NO_TIME)
        assert sum(loss.labels for loss in feed.losses) == 12


def test_the_latest_thousands_are_recognised_in_bounded_room():
    def loss(time, ids):
        known = fingerprints(np.array(ids, np.uint64), np.zeros(len(ids), np.int64))
        return Loss("rejected", time, time, len(ids), known.tobytes())

    feed = Feed()
    for step in range(300):
        feed.lose(loss(NOW + step * 1000, range(step * 30, step * 30 + 30)))
    feed.lose(loss(NOW + DAY, range(4500, 9000)))
    assert sum(one.labels for one in feed.losses) == 9000
    assert (len(feed.losses) <= 200, sum(len(one.fingerprints) for one in feed.losses)) == (True, 20_000)
