"""A single daemon's real worker, or a cluster's real shards, with the real decoders and clock.

The topics are lists, and time is simulated.
"""

import json
from collections import Counter, defaultdict
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

from recallwatch.config.cluster import ClusterSettings
from recallwatch.config.root import Settings
from recallwatch.model.events import NEGATIVE, POSITIVE
from recallwatch.model.messages import Messages
from recallwatch.runtime import clock
from recallwatch.runtime.cluster.shard import ReaderStatus, Shard, Surroundings
from recallwatch.runtime.cluster.topics import Topics
from recallwatch.runtime.single.folder import StateFolder
from recallwatch.runtime.single.worker import SingleWorker
from recallwatch.runtime.topic_streams import TopicStreams
from recallwatch.sources.kafka.reader import Fetched, Position
from recallwatch.sources.kafka.subscription import topic_cursor
from recallwatch.sources.source import Batch, SourceStatus, StreamId
from tests.cluster.simulated import SHARDS, Follower, Log

START = 1_790_000_000_000
_START = Position(0, -1, "")
STREAMS = ("predictions", "labels")


class Machine:
    """`now` is the true time, and `error` what the system's clock adds to it."""

    def __init__(self, folder, batch=10_000, **monitor):
        streams = {stream: {"topic": stream} for stream in STREAMS}
        monitor = streams | {"unlabelled": "negative"} | monitor
        self.settings = Settings(state_dir=folder, monitors={"m": monitor}, checkpoint_interval="1h")
        self.now, self.error, self.worker, self.accepted = START, 0, None, ()
        self._batch, self._topics = batch, {stream: [] for stream in STREAMS}
        self._closing, self._patches = ExitStack(), ExitStack()

    def __enter__(self):
        self._patches.enter_context(patch.object(clock, "wall_time", lambda: self.now + self.error))
        self._patches.enter_context(patch.object(clock, "_monotonic", lambda: self.now - START))
        return self

    def __exit__(self, *_):
        with self._patches:
            self._closing.close()

    def send(self, stream, events):
        self._topics[stream] += [
            (event.get("stamp", self.now), json.dumps(event).encode()) for event in events
        ]

    def start(self):
        self.state, self.clock = (
            self._closing.enter_context(StateFolder(self.settings, self.accepted)),
            clock.Clock(),
        )
        progress = self.state.saved.monitors["m"].progress
        self._offsets = {
            stream: topic_cursor(progress[stream].cursor).get(0, _START).offset for stream in STREAMS
        }
        self.worker = SingleWorker(self.settings, self.state, self.clock, self._closing, self)

    def stop(self, *, save=True):
        if save:
            self.worker.save()
        self._closing.close()
        self.worker = None

    def step(self):
        return self.worker.step(0)

    def catch_up(self):
        while self.worker and (self.step() or any(self.status().lag.values())):
            pass

    @property
    def counts(self):
        return self.worker.counts("m")

    def truths(self):
        """By decision and truth, which is None where there is no label."""
        rows = self.counts.rows("outcomes").by("flagged", "truth")
        truths = ({NEGATIVE: 0, POSITIVE: 1}.get(truth) for truth in rows["truth"])
        return Counter(dict(zip(zip(rows["flagged"].tolist(), truths, strict=True), rows.count, strict=True)))

    # It is the worker's source too.

    def poll(self, timeout, paused):
        batches = []
        for stream in STREAMS:
            messages, self._offsets[stream], watermark = self._fetch(stream, self._offsets[stream])
            batches.append(
                Batch(
                    StreamId("m", stream), messages, {0: Position(self._offsets[stream], -1, "")}, watermark
                )
            )
        return batches

    def _fetch(self, stream, first):
        topic, asked_at, messages = self._topics[stream], self.clock(), None
        end = min(first + self._batch, len(topic))
        if end > first:
            stamps, values = zip(*topic[first:end], strict=True)
            offsets = np.arange(first, end)
            messages = Messages(stream, np.zeros_like(offsets), offsets, np.array(stamps), list(values))
            self.clock.witness(stream, messages.timestamp, end == len(topic))
        return messages, end, asked_at if end == len(topic) else None

    def status(self):
        lag = {StreamId("m", name): len(topic) - self._offsets[name] for name, topic in self._topics.items()}
        return SourceStatus(lag=lag)

    def committed(self, cursors):
        pass

    def close(self):
        pass


class ClusterMachine(Machine):
    """One replica that has every shard. Its `worker` is the list of those."""

    def __init__(self, *arguments, **monitor):
        super().__init__(*arguments, **monitor)
        self.settings = self.settings.model_copy(update={"cluster": ClusterSettings(shards=SHARDS)})
        self._own_topics, self._log = Topics(self.settings), Log()

    def start(self):
        self._follower, self.clock, self.worker = (
            Follower(self._own_topics, self._log, self.accepted),
            clock.Clock(),
            [],
        )
        view = self._follower.catch_up()
        self.clock.resume(view.newest.time, view.newest.clock_in_doubt, view.newest_record)
        around = Surroundings(self._own_topics, view, self.clock, TopicStreams(self.settings), self.accepted)
        for number in range(SHARDS):
            self.worker.append(shard := Shard(number, self._log, around))
            self._closing.callback(shard.close)
            for topic in self._own_topics.records:
                shard.joining.restore(self._log.read(topic, number, 0))
            shard.joining.finish_restoring()
            shard.is_restored = True

    def stop(self, *, save=True):
        super().stop(save=False)

    def step(self):
        return sum(map(self._step, self.worker))

    def catch_up(self):
        while self.worker and self.step():
            pass

    @property
    def view(self):
        return self._follower.catch_up()

    @property
    def counts(self):
        return self.view.counts("m")

    def _step(self, shard):
        """True if it had any event to read or to count."""
        offsets = defaultdict(int, {topic: at.offset for (topic, _), at in shard.positions().items()})
        events = self._own_topics.events
        fetched = [self._log.read(events, shard.number, offsets[events])]
        positions = {(events, shard.number): Position(offsets[events] + len(fetched[0]), -1, "")}
        watermarks = dict.fromkeys(STREAMS, self.clock())
        for stream in (stream for stream in STREAMS if shard.reads(stream, 0)):
            messages, end, watermarks[stream] = self._fetch(stream, offsets[stream])
            fetched.append(messages)
            positions[stream, 0] = Position(end, -1, "")
        shard.receive(Fetched([one for one in fetched if one], []), positions, watermarks)
        shard.join()
        shard.decode()
        was_busy = shard.is_dirty
        shard.commit(ReaderStatus({}, []))
        shard.committing.result()
        shard.settle()
        dict.update(self._log.first, shard.trim_before)
        return was_busy
