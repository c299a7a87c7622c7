"""Topics as the source of a single daemon.

Streams that share a topic share its fetches. One that has fallen behind the others, because it is new or
was paused, catches up on a second reader, so that they never wait for it.
"""

from collections.abc import Callable, Iterator, Mapping, Set

from recallwatch.config.kafka import KafkaSettings
from recallwatch.model.arrays import Ints
from recallwatch.model.messages import Messages
from recallwatch.sources.kafka.offsets import OffsetPublisher
from recallwatch.sources.kafka.reader import TopicReader, Wants
from recallwatch.sources.kafka.subscription import (
    Subscription,
    by_partition,
    changed_topics,
    stoppages_of,
)
from recallwatch.sources.source import Batch, Cursor, SourceStatus, StreamId

_SECONDS_FOR_A_TURN = 0.02  # of each reader while there are two, as neither may sleep on the other's time


class KafkaSource:
    def __init__(
        self,
        settings: KafkaSettings,
        topics: Mapping[StreamId, str],
        wants: Mapping[str, Wants],
        cursors: Mapping[StreamId, Cursor],
        clock: Callable[[], int],
        witness: Callable[[str, Ints, bool], None],
        monitors: Set[str] = frozenset(),
    ) -> None:
        """`witness` is shown each topic's timestamps, and whether they are its newest.

        `monitors` are all that the daemon has, since some may have no topic.
        """
        self._monitors = monitors
        self._settings, self._wants, self._clock, self._witness = settings, wants, clock, witness
        self._subscription = subscription = Subscription(topics, cursors)
        self._paused: Set[StreamId] = frozenset()
        self._trailing = self._behind_their_neighbours(set(topics))
        self._leading = topics.keys() - self._trailing
        self._reader = self._open(subscription.starts(self._leading))
        self._catch_up_reader = self._open(subscription.starts(self._trailing)) if self._trailing else None
        self._offsets = OffsetPublisher(settings)

    def poll(self, timeout: float, paused: Set[StreamId]) -> list[Batch[Messages]]:
        if paused != self._paused or self._trailing:
            self._arrange(frozenset(paused))
        if not self._catch_up_reader:
            return list(self._read(self._reader, self._leading, timeout))
        turn = min(timeout, _SECONDS_FOR_A_TURN)
        return [
            *self._read(self._reader, self._leading, turn),
            *self._read(self._catch_up_reader, self._trailing, turn),
        ]

    def status(self) -> SourceStatus:
        subscription, ends = self._subscription, self._reader.ends
        failures = self._reader.failures | (self._catch_up_reader.failures if self._catch_up_reader else {})
        return SourceStatus(
            self._reader.connected,
            frozenset(self._reader.missing_topics),
            {stream: subscription.lag(stream, ends[topic]) for stream, topic in subscription.topics.items()},
            tuple(stoppages_of(subscription.topics, failures, self._monitors)),
        )

    def wake(self) -> None:
        self._reader.wake()

    def committed(self, cursors: Mapping[StreamId, Cursor]) -> None:
        if self._settings.group_id:
            saved = Subscription(self._subscription.topics, cursors)
            self._offsets.publish(by_partition(saved.starts(cursors)))

    def close(self) -> None:
        self._offsets.close()
        for reader in filter(None, (self._reader, self._catch_up_reader)):
            reader.close()

    def _open(self, starts: Mapping[str, Cursor]) -> TopicReader:
        wants = {topic: self._wants[topic] for topic in starts}
        return TopicReader(self._settings, wants, by_partition(starts), None, self._clock, wants.keys())

    def _read(self, reader: TopicReader, streams: Set[StreamId], timeout: float) -> Iterator[Batch[Messages]]:
        fetched = reader.poll(timeout)
        lag = reader.lag if fetched.messages else {}
        for messages in fetched.messages:
            self._witness(messages.topic, messages.timestamp, not lag[messages.topic])
        in_order = [stream for stream in self._subscription.topics if stream in streams]
        return self._subscription.batches(in_order, fetched, reader.positions, reader.watermark)

    def _behind_their_neighbours(self, streams: Set[StreamId]) -> set[StreamId]:
        """Those of the streams that have read less of their topic than another of them has."""
        topics, cursors = self._subscription.topics, self._subscription.cursors
        read = {stream: sum(at.offset for at in cursors[stream].values()) for stream in streams}
        furthest: dict[str, int] = {}
        for stream in streams:
            furthest[topics[stream]] = max(read[stream], furthest.get(topics[stream], 0))
        return {stream for stream in streams if read[stream] < furthest[topics[stream]]}

    def _arrange(self, paused: Set[StreamId]) -> None:
        """Gives each stream that is not paused to one of the readers, and moves those as that needs."""
        subscription, topics = self._subscription, self._subscription.topics
        active = topics.keys() - paused
        behind = self._behind_their_neighbours(active) - self._leading
        if reader := self._catch_up_reader:
            watermarks, lag = reader.watermark, reader.lag
            behind -= {one for one in self._trailing if watermarks[topics[one]] and not lag[topics[one]]}
        leading = active - behind
        # A topic that no stream reads for now is still fetched, so that its lag is known.
        starts = subscription.starts(leading)
        for topic in changed_topics(topics, self._leading, leading) & starts.keys():
            self._reader.seek(topic, starts[topic])
        if behind != self._trailing:
            if reader:
                reader.close()
            self._catch_up_reader = self._open(subscription.starts(behind)) if behind else None
        self._paused, self._leading, self._trailing = paused, leading, behind
