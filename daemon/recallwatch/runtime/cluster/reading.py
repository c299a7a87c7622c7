"""A shard's first half: it decodes its share of the user's partitions, for the shards of their ids."""

from collections import defaultdict
from collections.abc import Iterator

from recallwatch.model.feeds import PREDICTIONS
from recallwatch.runtime.cluster.entries import Header
from recallwatch.runtime.cluster.shuffle import Batch, StreamName, pack_events, pack_watermarks, watermarks_of
from recallwatch.runtime.cluster.topics import Topics
from recallwatch.runtime.cluster.view import ClusterView
from recallwatch.runtime.cluster.writer import Outgoing
from recallwatch.runtime.intake import Intake, OnRejected, Stream
from recallwatch.runtime.rejections import ask_for_threshold
from recallwatch.store.engine import unjoined_fates


class Reading:
    """Its positions, and the fates of messages that gave no event, are kept in the shard's header."""

    def __init__(
        self, number: int, topics: Topics, header: Header, streams: list[Stream], on_rejected: OnRejected
    ) -> None:
        self._number, self._topics, self._header = number, topics, header
        progress = {one: header.monitors[one.monitor].progress[one.name] for one in streams}
        self.intake = Intake(progress, on_rejected)
        self._outbox: dict[StreamName, list[Batch]] = defaultdict(list)

    @property
    def waiting_events(self) -> int:
        return sum(len(batch) for batches in self._outbox.values() for batch in batches)

    def decode(self, now: int, cluster_view: ClusterView) -> bool:
        """What the intake has received. True if there was anything."""
        delivery = None
        for delivery in self.intake.deliveries(now):
            monitor, stream = name = delivery.stream.monitor, delivery.stream.name
            feed = self._header.monitors[monitor].engine.counts.feeds[stream]
            feed.absorb(delivery.skipped)
            if not delivery.decoded:
                continue
            feed.absorb(unjoined_fates(delivery.decoded, now))
            if len(delivery.decoded.events):
                self._outbox[name].append(delivery.decoded.events)
                self._header.passed_on.add(name)
            elif stream == PREDICTIONS and name not in self._header.passed_on | cluster_view.passed_on:
                ask_for_threshold(monitor, cluster_view.monitors[monitor], feed)
        return delivery is not None

    def take_messages(self) -> Iterator[Outgoing]:
        """The waiting events, and after them the marks that cover them."""
        shards = self._topics.cluster.shards
        while self._outbox:
            for shard, value in pack_events(*self._outbox.popitem(), shards):
                yield Outgoing(self._topics.events, shard, value)
        marks = pack_watermarks(self._number, watermarks_of(self._header.monitors))
        yield from (Outgoing(self._topics.events, shard, marks) for shard in range(shards))
