"""Reads the committed records of some topics, with no group, and knows exactly how far it has come."""

import logging
import queue
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from functools import partial
from typing import Any

from kafka import errors

from recallwatch.config.kafka import MEGABYTE, KafkaSettings
from recallwatch.errors import RecallwatchError
from recallwatch.model.messages import Messages, combine_messages
from recallwatch.model.time import SECOND, wall_time
from recallwatch.sources.kafka.batch_table import Part
from recallwatch.sources.kafka.directory import Directory
from recallwatch.sources.kafka.progress import Partition, Position, Positions, Skipped, Topic
from recallwatch.sources.kafka.schedule import plan_fetch, wanted
from recallwatch.sources.kafka.splitter import Splitter, Wants
from recallwatch.sources.kafka.wire import FetchAnswer, Found, Key, Node, Wire

__all__ = ["Fetched", "Position", "Positions", "Skipped", "TopicReader", "Wants"]

log = logging.getLogger(__name__)

_POLL_WEIGHT = 16 * MEGABYTE
_RETRY_SECONDS = 0.25
_FETCHES_OF_DAMAGE = 4
_SECONDS_BETWEEN_FETCHES_OF_DAMAGE = 5

Asked = dict[Key, tuple[Partition, object]]


@dataclass(frozen=True)
class Fetched:
    messages: list[Messages]  # one for each topic that has any
    skipped: list[Skipped]


@dataclass(frozen=True)
class _Buffered:
    node: Node
    splitter: Splitter
    partitions: dict[int, Partition]


def _stamp(partition: Partition) -> object:
    """An answer counts only if this is as it was when the question was asked."""
    return partition.offset, partition.leader, partition.question, partition.is_buffered


class TopicReader:
    """For one thread. Positions, lag and watermarks change only in `poll`, `seek` and `reassign`."""

    def __init__(
        self,
        settings: KafkaSettings,
        topics: Mapping[str, Wants],
        positions: Positions,
        partitions: Callable[[str, int], bool] | None = None,
        clock: Callable[[], int] = wall_time,
        waits_for: Set[str] = frozenset(),
    ) -> None:
        """A topic that cannot be read fails `poll`, unless it is in `waits_for`: then see `failures`."""
        self._waits_for = waits_for
        self._client, self._clock = settings.client, clock
        self._wants = dict(topics)
        self._topics: dict[str, Topic] = {}
        self._answers: queue.SimpleQueue[Callable[[], Iterable[Skipped]]] = queue.SimpleQueue()
        self._busy: set[Node] = set()
        self._rests_until: dict[Node, float] = {}  # if the reader is level with that broker
        self._buffered: deque[_Buffered] = deque()
        self._turn, self._deadline = 0, 0.0
        self._failure: RecallwatchError | None = None
        self.reassign(partitions, positions)
        self._wire = Wire(settings)
        self._directory = Directory(settings, self._wire, self._topics)

    def reassign(self, partitions: Callable[[str, int], bool] | None, positions: Positions) -> None:
        """Reads only these partitions: from `positions`, else from where each is, else from the earliest."""
        is_mine = partitions or (lambda topic, number: True)
        positions = self.positions | positions
        before = {(one.topic, one.number): one for one in self._partitions()}
        self._buffered.clear()
        self._rests_until.clear()
        read = {name for name, topic in self._topics.items() if topic.was_read}
        self._topics.update({name: Topic(name, is_mine, was_read=name in read) for name in self._wants})
        for (name, number), position in positions.items():
            if (topic := self._topics.get(name)) and is_mine(name, number):
                partition = topic.resume(number, position)
                if (old := before.get((name, number))) and old.offset == position.offset:
                    partition.end, partition.watermark = old.end, old.watermark

    def seek(self, name: str, positions: Mapping[int, Position]) -> None:
        """Reads one topic from these positions, and its other partitions from the earliest."""
        old = self._topics[name]
        if positions == {number: at for (topic, number), at in self.positions.items() if topic == name}:
            return
        topic = self._topics[name] = Topic(name, old.is_mine, was_read=old.was_read)
        for number, position in positions.items():
            topic.resume(number, position).end = old.partitions[number].end if number in old.partitions else 0
        if old.listing and old.listed_at:
            self._answers.put(partial(topic.update, old.listing, old.listed_at))

    def include(self, topics: Mapping[str, Wants]) -> None:
        """Reads these too, from the next `reassign`."""
        self._wants |= topics

    @property
    def positions(self) -> Positions:
        return {
            (one.topic, one.number): Position(one.offset, one.epoch, one.topic_id)
            for one in self._partitions()
            if one.has_position
        }

    @property
    def lag(self) -> dict[str, int]:
        """Unread offsets by topic, counting those behind an open transaction."""
        return {
            name: sum(one.lag for one in topic.partitions.values()) for name, topic in self._topics.items()
        }

    @property
    def ends(self) -> dict[str, dict[int, int]]:
        """By topic and partition, the offset after the last record."""
        return {
            name: {number: one.end for number, one in topic.partitions.items() if one.has_position}
            for name, topic in self._topics.items()
        }

    @property
    def failures(self) -> dict[str, RecallwatchError]:
        """By topic, what keeps it from being read until somebody mends it."""
        return {name: failure for name, topic in self._topics.items() if (failure := topic.failure)}

    @property
    def connected(self) -> bool:
        return self._directory.connected

    @property
    def missing_topics(self) -> set[str]:
        return {name for name, topic in self._topics.items() if topic.is_missing}

    @property
    def watermark(self) -> dict[str, int | None]:
        """By topic, a time such that `poll` has returned every record that was in the topic then."""
        return {name: topic.watermark for name, topic in self._topics.items()}

    @property
    def partition_watermarks(self) -> dict[Key, int | None]:
        return {(one.topic, one.number): one.watermark for one in self._partitions()}

    def poll(self, timeout: float) -> Fetched:
        """Returns once it has plenty, has caught up with something in hand, or `timeout` seconds pass."""
        self._deadline = time.monotonic() + timeout
        pieces: dict[str, list[Messages]] = defaultdict(list)
        skipped: list[Skipped] = []
        weight = 0
        try:
            while not self._failure:
                while not self._answers.empty():
                    skipped += self._answers.get()()
                while self._buffered and weight < _POLL_WEIGHT:
                    weight += self._split(pieces, skipped)
                for name in self._topics.keys() - self._waits_for:
                    if failure := self._topics[name].failure:
                        raise failure
                self._ask()
                left = self._deadline - time.monotonic()
                if left <= 0 or weight >= _POLL_WEIGHT or (pieces and not any(self.lag.values())):
                    break
                try:
                    handle = self._answers.get(timeout=min(left, self._nap()))
                except queue.Empty:
                    if time.monotonic() >= self._deadline:
                        break
                else:
                    skipped += handle()
        except RecallwatchError as error:
            self._failure = error
        # What the positions already cover is handed over first.
        if self._failure and not pieces and not skipped:
            raise self._failure
        for topic in self._topics.values():
            topic.settle()
        return Fetched([combine_messages(found) for found in pieces.values()], skipped)

    def wake(self) -> None:
        """Ends the wait in `poll`, this time or the next. Any thread may call it."""
        self._answers.put(self._stop_waiting)

    def _stop_waiting(self) -> Iterable[Skipped]:
        self._deadline = 0
        return ()

    def close(self) -> None:
        self._wire.close()

    def _partitions(self) -> Iterator[Partition]:
        return (one for topic in self._topics.values() for one in topic.partitions.values())

    def _nap(self) -> float:
        now = time.monotonic()
        rests = [end - now for node, end in self._rests_until.items() if end > now and node not in self._busy]
        return min([2 * _RETRY_SECONDS if self._busy else _RETRY_SECONDS / 2, *rests])

    def _deliver(self, handler: Callable[..., Iterable[Skipped]], *context: object) -> Callable[[Any], None]:
        """A callback that brings an answer to this thread, with the time from before it was asked for."""
        asked_at = self._clock()
        return lambda answer: self._answers.put(partial(handler, *context, asked_at, answer))

    def _ask(self) -> None:
        self._directory.ask_if_due(self._busy, self._deliver)
        now = time.monotonic()
        occupied = self._busy | {buffered.node for buffered in self._buffered}
        ready: dict[int, list[Partition]] = defaultdict(list)
        for one in self._partitions():
            node = one.leader.node
            is_free = node not in occupied and not one.is_buffered and one.retry_at <= now
            if is_free and node >= 0 and not self._topics[one.topic].is_missing:
                ready[node].append(one)
        brokers = len(occupied | set(ready))
        for node, partitions in ready.items():
            unsure = [(one, question) for one in partitions if (question := one.question) is not None]
            # Each batch has a fixed cost, so a steady flow is left to gather for as long as a trickle is.
            is_level = not unsure and all(one.offset >= one.stable_end for one in partitions)
            if is_level and now < self._rests_until.get(node, 0):
                continue
            asked = {(one.topic, one.number): (one, _stamp(one)) for one in partitions}
            done = self._deliver(self._on_answer, node, asked)
            self._busy.add(node)
            if unsure:
                self._wire.find_offsets(node, [wanted(one, question) for one, question in unsure], done)
            else:
                plan, size = plan_fetch(partitions, self._client, brokers)
                self._wire.fetch(node, plan, size, self._client.fetch_max_wait_ms, done)
                if is_level:
                    self._rests_until[node] = now + self._client.fetch_max_wait_ms / SECOND

    def _on_answer(
        self, node: Node, asked: Asked, asked_at: int, answer: dict[Key, Found | FetchAnswer] | Exception
    ) -> Iterator[Skipped]:
        self._busy.discard(node)
        retry_at = time.monotonic() + _RETRY_SECONDS
        if isinstance(answer, Exception):
            for partition, _ in asked.values():
                partition.retry_at = retry_at
            self._directory.cannot_reach(node, answer)
            return
        self._turn += 1
        parts: dict[str, list[Part]] = defaultdict(list)
        leader = next((one for one in answer.values() if isinstance(one, FetchAnswer) and one.batches), None)
        for (name, number), result in answer.items():
            topic = self._topics[name]
            partition, stamp = asked[name, number]
            if topic.partitions.get(number) is not partition or _stamp(partition) != stamp:
                continue
            if isinstance(result.error, errors.OffsetOutOfRangeError):
                partition.needs_start = True
            elif isinstance(result.error, errors.CorruptRecordError):
                self._on_damage(partition, partition.offset, "is damaged, says the broker")
            elif result.error:
                partition.retry_at = retry_at
                self._directory.cannot_read(topic, result.error)
            elif isinstance(result, Found):
                yield from partition.found(result.offset)
            elif result.divergence:
                yield partition.skip(partition.offset - result.divergence[0], "truncated")
                partition.move_to(min(partition.offset, result.divergence[0]), result.divergence[1])
            else:
                topic.was_read = partition.has_position = True
                topic.refusal = None
                partition.stable_end = result.stable_end
                partition.saw_end(asked_at, result.end)
                if result.batches:
                    part = Part(
                        number, partition.offset, result.end, result.batches, result.aborted, result is leader
                    )
                    parts[name].append(part)
        for name, found in parts.items():
            partitions = {part.partition: self._topics[name].partitions[part.partition] for part in found}
            for partition in partitions.values():
                partition.is_buffered = True
            self._buffered.append(_Buffered(node, Splitter(name, found, self._wants[name]), partitions))

    def _split(self, pieces: dict[str, list[Messages]], skipped: list[Skipped]) -> int:
        """Takes a piece from the buffer whose turn it is, and returns its weight."""
        buffered = self._buffered.popleft()
        splitter, partitions = buffered.splitter, buffered.partitions
        current = self._topics[splitter.topic].partitions
        if any(current.get(number) is not partition for number, partition in partitions.items()):
            return 0  # The topic was made again, and these records were counted as skipped.
        weight = 0
        if not splitter.is_done:
            piece = splitter.next_piece()
            weight = piece.weight
            if piece.messages:
                pieces[splitter.topic].append(piece.messages)
            skipped += [
                partitions[number].skip(count, "oversized") for number, count in piece.oversized.items()
            ]
            for number, reached in piece.reached.items():
                partitions[number].move_to(*reached)
                partitions[number].served_turn = self._turn
        if not splitter.is_done:
            self._buffered.append(buffered)
            return weight
        for partition in partitions.values():
            partition.is_buffered = False
        for number, (offset, fault) in splitter.damage.items():
            self._on_damage(partitions[number], offset, fault)
        return weight

    def _on_damage(self, partition: Partition, offset: int, fault: str) -> None:
        where = f"topic {partition.topic!r}, partition {partition.number}, offset {offset}"
        problem = f"the batch at {where} {fault}"
        partition.damaged_fetches += 1
        partition.retry_at = time.monotonic() + _RETRY_SECONDS
        if partition.damaged_fetches < _FETCHES_OF_DAMAGE:
            log.warning("Fetching again: %s", problem)
        else:
            partition.retry_at = time.monotonic() + _SECONDS_BETWEEN_FETCHES_OF_DAMAGE
            partition.damage = RecallwatchError(
                f"{problem}, in {_FETCHES_OF_DAMAGE} fetches in a row. Make a sound replica the leader, "
                "or give up the records to the end of that batch with kafka-delete-records"
            )
