"""What a replica does before it joins the group, so that one with wrong settings disturbs nobody."""

import logging
import time
from concurrent.futures import Future

from kafka import errors

from recallwatch.background import in_background
from recallwatch.runtime.clock import Clock
from recallwatch.runtime.cluster.topics import Topics
from recallwatch.runtime.cluster.view import ClusterView
from recallwatch.sources.kafka.failures import RareWarnings, describe

log = logging.getLogger(__name__)

_SECONDS_OF_SILENCE = 3  # longer than a running replica goes without a commit
_RETRY_SECONDS = 1


class StartupCheck:
    def __init__(self, topics: Topics, cluster_view: ClusterView, clock: Clock) -> None:
        self._topics, self._cluster, self._clock = topics, cluster_view, clock
        self._ensuring: Future[None] = in_background(topics.ensure)
        self._warnings = RareWarnings(log)
        self._waiting_since = time.monotonic()
        self._time_when_read: int | None = None
        self.others_run = False

    def topics_are_there(self) -> bool:
        self._waiting_since = time.monotonic()
        if not self._ensuring.done():
            return False
        try:
            self._ensuring.result()
        except errors.KafkaError as error:
            self._warnings.warn("topics", f"Waiting to check the cluster's topics: {describe(error)}")
            self._ensuring = in_background(self._ensure_again)
            return False
        return True

    def _ensure_again(self) -> None:
        time.sleep(_RETRY_SECONDS)
        self._topics.ensure()

    def may_join(self, *, is_connected: bool, is_read: bool) -> bool:
        """Once it is known whether others are running. The clock then goes on from the cluster's time."""
        newest = self._cluster.newest
        if not is_connected:
            self._waiting_since = time.monotonic()
        if is_read and self._time_when_read is None:
            self._time_when_read = newest.time
        self.others_run = self._time_when_read is not None and newest.time > self._time_when_read
        # A replica that died in a transaction keeps the topic from being read until its heir fences it.
        is_silent = time.monotonic() - max(self._waiting_since, self._cluster.heard_at) > _SECONDS_OF_SILENCE
        if not (self.others_run or is_silent or (is_read and not newest.time)):
            return False
        was_in_doubt = self.others_run or newest.clock_in_doubt
        self._clock.resume(newest.time, was_in_doubt, self._cluster.newest_record)
        return True
