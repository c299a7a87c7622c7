"""A shard's first half: it decodes its share of the user's partitions, for the shards of their ids."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from recallwatch.runtime.cluster.entries import Header
from recallwatch.runtime.cluster.shuffle import EventBatch, pack_events, pack_watermarks, watermarks_of
from recallwatch.runtime.cluster.topics import Topics
from recallwatch.runtime.cluster.view import ClusterView
from recallwatch.runtime.cluster.writer import Outgoing
from recallwatch.runtime.pipeline import Pipeline
from recallwatch.runtime.topic_streams import TopicStreams
from recallwatch.sources.kafka.share import PartitionShare
from recallwatch.sources.source import StreamId
from recallwatch.store.engine import unjoined_fates


class ReadingHalf:
    """Its positions, and the fates of messages that gave no event, are kept in the shard's header."""

    def __init__(
        self,
        number: int,
        topics: Topics,
        header: Header,
        streams: TopicStreams,
        cluster: ClusterView,
        clock: Callable[[], int],
    ) -> None:
        self._number, self._topics, self._header, self._clock = number, topics, header, clock
        progress = {one: header.monitors[one.monitor].progress[one.name] for one in streams.topics}
        self.source = PartitionShare(streams.topics, {stream: one.cursor for stream, one in progress.items()})
        decoders = streams.decoders(lambda stream: stream in header.passed_on or stream in cluster.passed_on)
        self.pipeline = Pipeline(self.source, decoders, clock, progress)
        self._outbox: dict[StreamId, list[EventBatch]] = defaultdict(list)

    @property
    def waiting_events(self) -> int:
        return sum(len(batch) for batches in self._outbox.values() for batch in batches)

    def decode(self) -> bool:
        """What the source has received. True if there was anything."""
        delivery = None
        for delivery in self.pipeline.step(0):
            stream = delivery.stream
            feed = self._header.monitors[stream.monitor].engine.counts.feeds[stream.name]
            if delivery.skipped:
                feed.absorb(delivery.skipped)
            if delivery.decoded:
                feed.absorb(unjoined_fates(delivery.decoded, self._clock()))
                if len(delivery.decoded.events):
                    self._outbox[stream].append(delivery.decoded.events)
                    self._header.passed_on.add(stream)
        return delivery is not None

    def take_messages(self) -> Iterator[Outgoing]:
        """The waiting events, and after them the watermarks that cover them."""
        shards = self._topics.cluster.shards
        while self._outbox:
            for shard, value in pack_events(*self._outbox.popitem(), shards):
                yield Outgoing(self._topics.events, shard, value)
        watermarks = pack_watermarks(self._number, watermarks_of(self._header.monitors))
        yield from (Outgoing(self._topics.events, shard, watermarks) for shard in range(shards))
