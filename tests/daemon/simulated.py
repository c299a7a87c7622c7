"""A single daemon's real worker, decoders and clock, on topics that are lists and in simulated time."""

import json
from collections import Counter
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

from recallwatch.config.root import Settings
from recallwatch.model.events import NEGATIVE, POSITIVE
from recallwatch.model.messages import Messages
from recallwatch.runtime import clock
from recallwatch.runtime.single.folder import StateFolder
from recallwatch.runtime.single.worker import SingleWorker
from recallwatch.sources.source import Batch, SourceStatus, StreamId

START = 1_790_000_000_000
STREAMS = ("predictions", "labels")


class Machine:
    """`now` is the true time, and `error` what the system's clock adds to it."""

    def __init__(self, folder, batch=10_000, **monitor):
        streams = {stream: {"topic": stream} for stream in STREAMS}
        monitor = streams | {"unlabelled": "negative"} | monitor
        self.settings = Settings(state_dir=folder, monitors={"m": monitor}, checkpoint_interval="1h")
        self.now, self.error, self.worker = START, 0, None
        self._batch, self._topics = batch, {stream: [] for stream in STREAMS}
        self._closing, self._patches = ExitStack(), ExitStack()

    def __enter__(self):
        self._patches.enter_context(patch.object(clock, "_wall", lambda: self.now + self.error))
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
        self.state, self.clock = self._closing.enter_context(StateFolder(self.settings)), clock.Clock()
        progress = self.state.saved.monitors["m"].progress
        self._offsets = {stream: progress[stream].cursor or 0 for stream in STREAMS}
        self.worker = SingleWorker(self.settings, self.state, self.clock, self._closing, self)

    def stop(self, *, save=True):
        if save:
            self.worker.save()
        self._closing.close()
        self.worker = None

    def catch_up(self):
        while self.worker and (self.worker.step(0) or any(self.status().lag.values())):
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
        for stream, topic in self._topics.items():
            first, asked_at, messages = self._offsets[stream], self.clock(), None
            end = self._offsets[stream] = min(first + self._batch, len(topic))
            if end > first:
                stamps, values = zip(*topic[first:end], strict=True)
                offsets = np.arange(first, end)
                messages = Messages(stream, np.zeros_like(offsets), offsets, np.array(stamps), list(values))
                self.clock.witness(stream, messages.timestamp, end == len(topic))
            batches.append(
                Batch(StreamId("m", stream), messages, end, asked_at * (end == len(topic)) or None)
            )
        return batches

    def status(self):
        lag = {StreamId("m", name): len(topic) - self._offsets[name] for name, topic in self._topics.items()}
        return SourceStatus(lag=lag)

    def committed(self, cursors):
        pass

    def close(self):
        pass
