"""What is stored between an answer and a checkpoint."""

import random
import resource

import msgspec
import numpy as np
import pytest

from recallwatch.model.events import Labels
from recallwatch.model.messages import Messages
from recallwatch.model.time import MINUTE
from recallwatch.runtime.ingest.counting import shipment_decoders
from recallwatch.runtime.pipeline import Pipeline, Progress
from recallwatch.sources.inbox import topic
from recallwatch.sources.inbox.shipment import Shipment, pack_shipment
from recallwatch.sources.inbox.topic import InboxCursor, PartitionInbox
from recallwatch.sources.kafka.progress import Skipped
from recallwatch.sources.kafka.reader import Fetched, Position
from recallwatch.sources.source import StreamId
from tests.cluster.replicas import command
from tests.faults.rigged import RIGGED
from tests.send.support import MONITOR, TOKEN, fates, post
from tests.services.daemon import Daemon

STREAM = StreamId("fraud", "chargebacks")


def shipment_of(number, length):
    ones = np.ones(length, np.int64)
    return Shipment(
        STREAM, Labels(key=np.full(length, number, np.uint64), time=ones, arrival=ones, value=ones)
    )


@pytest.mark.parametrize("seed", range(20))
def test_a_shipment_counts_once_and_whole_wherever_its_reader_restarts(monkeypatch, seed):
    monkeypatch.setattr(topic, "_PIECE_BYTES", 400)
    rng, partition, clock = random.Random(seed), [], [MINUTE]
    lengths = {number: rng.choice([1, 100, 300]) for number in range(1, 16)}
    writers = [
        list(topic._pieces(pack_shipment(shipment_of(*one)), one[0], False)) for one in lengths.items()
    ]
    for number in (3, 9):  # Their writers die before the last piece.
        writers[number - 1].pop()
        del lengths[number]
    while writers := [pieces for pieces in writers if pieces]:
        partition.append(rng.choice(writers[:3]).pop(0))

    def read(inbox, start, end):
        offsets = np.arange(start, end)
        fetched = Fetched([Messages("inbox", 0 * offsets, offsets, offsets, partition[start:end])], [])
        inbox.receive(fetched, Position(end, 0, "id"), clock[0] if end == len(partition) else None)
        return [
            (int(one.records.events.key[0]), len(one.records)) for one in inbox.poll(0, set()) if one.records
        ]

    saved, committed, at, lives = InboxCursor(), [], 0, 0
    while at < len(partition):
        lives += 1
        inbox = PartitionInbox("inbox", saved, [STREAM], pytest.fail, lambda: clock[0])
        at = saved.start.offset if saved.start else 0
        # Each life starts at the oldest unfinished shipment, so short ones alone might never reach the end.
        for _ in range(rng.randrange(1, 6 + lives // 50)):
            committed += read(inbox, at, at := min(at + rng.randrange(20), len(partition)))
        saved = msgspec.msgpack.decode(msgspec.msgpack.encode(inbox.cursor), type=InboxCursor)
    assert sorted(committed) == sorted(lengths.items())
    clock[0] += 11 * MINUTE
    assert not read(inbox, at, at)
    assert inbox.cursor.start.offset == len(partition), "an unfinished shipment holds up trimming no longer"


def test_records_that_the_inbox_lost_are_missed_by_every_stream():
    streams = [STREAM, StreamId("fraud", "predictions")]
    inbox = PartitionInbox("inbox", InboxCursor(), streams, pytest.fail, lambda: MINUTE)
    inbox.receive(Fetched([], [Skipped("inbox", 0, 7, "retention")]), None, None)
    progress = {stream: Progress() for stream in streams}
    deliveries = Pipeline(inbox, shipment_decoders(progress), lambda: MINUTE, progress).step(0)
    lost = {one.stream: one.skipped for one in deliveries}
    assert [lost[stream].skipped for stream in streams] == [{"retention": 7}] * 2
    assert [loss.labels for loss in lost[STREAM].losses] == [7]


def test_a_full_disk_is_no_success():
    settings = {"kafka": {}, "checkpoint_interval": "1h", "env": {"RECALLWATCH_HTTP__INGEST_TOKEN": TOKEN}}
    with Daemon("", {"fraud": dict(MONITOR)}, command=RIGGED, **settings) as daemon:
        assert fates(post(daemon.address, "predictions", [{"id": 1, "prediction": 1}])) == {"accepted": 1}
        _, most = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, most))
        status, answer = post(daemon.address, "chargebacks", [{"id": 1, "label": 0}])
        assert (status, "disk has room" in answer["error"]) == (503, True)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (most, most))
        assert fates(post(daemon.address, "chargebacks", [{"id": 1, "label": 1}])) == {"accepted": 1}
        daemon.kill()

        # No checkpoint holds these events, and yet they bind the settings as counted ones do.
        daemon.settings["http"]["ingest_token"] = TOKEN
        for change, cause in [
            ({"task": "multilabel"}, "task was"),
            ({"labels": {"name": "new"}}, "not counted"),
        ]:
            daemon.settings["monitors"] = {"fraud": MONITOR | change}
            done = command(daemon, "run", "--accept", "monitors.fraud.labels")
            assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
        daemon.settings["monitors"] = {"fraud": MONITOR}
        daemon.start()
        assert daemon.wait_for_outcomes({"tp": 1}).total("events_total") == 2
