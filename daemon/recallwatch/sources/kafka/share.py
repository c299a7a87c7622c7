"""Some of a reader's partitions as a source, for a shard. All the shards of a replica share one reader."""

from collections.abc import Mapping, Set

from recallwatch.model.messages import Messages
from recallwatch.sources.kafka.reader import Fetched, Positions
from recallwatch.sources.kafka.subscription import Subscription, TopicCursor, changed_topics
from recallwatch.sources.source import Batch, Cursor, StreamId


class PartitionShare:
    def __init__(self, topics: Mapping[StreamId, str], cursors: Mapping[StreamId, Cursor]) -> None:
        self.subscription = Subscription(topics, cursors)
        self._active = set(topics)
        self._received: tuple[Fetched, Positions, Mapping[str, int | None]] | None = None
        self._seeks: dict[str, TopicCursor] = {}

    def receive(self, own: Fetched, positions: Positions, watermarks: Mapping[str, int | None]) -> None:
        """Takes its part of a fetch, and the reader's state. Then call `poll` and `take_seeks`."""
        self._received = own, positions, watermarks

    def poll(self, timeout: float, paused: Set[StreamId]) -> list[Batch[Messages]]:
        subscription, received, self._received = self.subscription, self._received, None
        before, self._active = self._active, subscription.topics.keys() - paused
        # A stream that goes on again has missed what was fetched meanwhile, so it waits for the seek.
        streams = [stream for stream in subscription.topics if stream in before and stream in self._active]
        batches = list(subscription.batches(streams, *received)) if received else []
        if moved := changed_topics(subscription.topics, before, self._active):
            starts = subscription.starts(self._active)
            self._seeks |= {topic: starts[topic] for topic in moved & starts.keys()}
        return batches

    def take_seeks(self) -> dict[str, TopicCursor]:
        """By topic, where the reader has to go on in these partitions before its next fetch."""
        seeks, self._seeks = self._seeks, {}
        return seeks
