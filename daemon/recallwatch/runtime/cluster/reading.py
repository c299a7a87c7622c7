"""A shard's first half: it reads its share of the topics and the inbox, for the shards of their ids."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from recallwatch.model.feeds import Feed
from recallwatch.runtime.cluster.entries import Header
from recallwatch.runtime.cluster.shuffle import ReaderNews, pack_shipments, watermarks_of
from recallwatch.runtime.cluster.topics import Topics
from recallwatch.runtime.cluster.view import ClusterView
from recallwatch.runtime.cluster.writer import Outgoing
from recallwatch.runtime.ingest.counting import shipment_decoders
from recallwatch.runtime.pipeline import Pipeline
from recallwatch.runtime.state.rereading import as_read, coverage_of
from recallwatch.runtime.topic_streams import TopicStreams
from recallwatch.sources.inbox.shipment import Shipment
from recallwatch.sources.inbox.topic import PartitionInbox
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
        on_stranger: Callable[[StreamId], None],
    ) -> None:
        self._number, self._topics, self._header, self._clock = number, topics, header, clock
        progress = {one: header.monitors[one.monitor].progress[one.name] for one in streams.topics}
        self.source = PartitionShare(streams.topics, {stream: one.cursor for stream, one in progress.items()})
        decoders = streams.decoders(lambda stream: stream in header.passed_on or stream in cluster.passed_on)
        self.pipeline = Pipeline(self.source, decoders, clock, progress)
        sent = {
            StreamId(name, stream): one
            for name, saved in header.monitors.items()
            for stream, one in saved.sent.items()
        }
        self.inbox = PartitionInbox(topics.inbox, header.inbox, sent, on_stranger, clock)
        self._sent = Pipeline(self.inbox, shipment_decoders(sent), clock, sent)
        self._outbox: dict[StreamId, list[Shipment]] = defaultdict(list)

    @property
    def is_awaited(self) -> bool:
        """Whether a sender is waiting to hear what became of events that are still here."""
        return any(one.awaited_as for shipments in self._outbox.values() for one in shipments)

    @property
    def waiting_events(self) -> int:
        return sum(len(batch) for batches in self._outbox.values() for batch in batches)

    def decode(self) -> bool:
        """What the sources have received. True if there was anything."""
        delivery = None
        for delivery in self.pipeline.step(0):
            stream = delivery.stream
            if delivery.skipped:
                self._feed(stream).absorb(delivery.skipped)
            if delivery.decoded:
                unjoined = unjoined_fates(delivery.decoded, self._clock())
                read = as_read(self._feed(stream).repairs.reading, delivery.records, delivery.decoded)
                self._pass_on(Shipment(stream, read.events, unjoined))
        for delivery in self._sent.step(0):
            if delivery.skipped:
                self._feed(delivery.stream).absorb(delivery.skipped)
            if delivery.records is not None:
                self._pass_on(delivery.records)
        self._header.inbox = self.inbox.cursor
        return delivery is not None

    def _pass_on(self, shipment: Shipment) -> None:
        self._feed(shipment.stream).absorb(shipment.unjoined)
        if len(shipment):
            self._header.passed_on.add(shipment.stream)
        if len(shipment) or shipment.instructions:
            self._outbox[shipment.stream].append(shipment)

    def _feed(self, stream: StreamId) -> Feed:
        return self._header.monitors[stream.monitor].engine.counts.feeds[stream.name]

    def take_messages(self) -> Iterator[Outgoing]:
        """The waiting events, and after them the watermarks that cover them."""
        shards = self._topics.cluster.shards
        while self._outbox:
            for shard, value in pack_shipments(*self._outbox.popitem(), shards):
                yield Outgoing(self._topics.events, shard, value)
        monitors = self._header.monitors
        # They go with every commit, since a shard may begin a reading after this one has finished it.
        coverages = [
            (stream, coverage)
            for stream in self.source.subscription.topics
            if (coverage := coverage_of(monitors[stream.monitor], stream.name))
        ]
        streams = (
            StreamId(name, one) for name in monitors for one in self._topics.settings.monitors[name].streams
        )
        heartbeats = [(stream, time) for stream in streams if (time := self._feed(stream).last_heartbeat)]
        news = ReaderNews(self._number, watermarks_of(monitors), coverages, heartbeats).packed()
        yield from (Outgoing(self._topics.events, shard, news) for shard in range(shards))
