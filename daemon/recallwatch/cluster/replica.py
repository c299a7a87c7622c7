"""The worker of a daemon in a cluster: it takes over and gives up shards, and follows everyone's tables."""

import logging
import shutil
import time
from collections.abc import Collection
from concurrent.futures import Future, wait
from contextlib import ExitStack
from dataclasses import dataclass

from kafka import errors

from recallwatch.cluster.background import in_background
from recallwatch.cluster.membership import Membership
from recallwatch.cluster.picture import Picture
from recallwatch.cluster.seed import refuse_unseeded
from recallwatch.cluster.shard import Shard, shards_folder
from recallwatch.cluster.topics import Topics
from recallwatch.cluster.writer import Writer
from recallwatch.engine.clock import Clock
from recallwatch.engine.intake import earliest, streams_of, wants_of
from recallwatch.engine.rejections import Rejections
from recallwatch.engine.worker import View
from recallwatch.errors import DamagedStateError, RecallwatchError
from recallwatch.export.snapshot import DaemonHealth
from recallwatch.settings.base import SECOND
from recallwatch.settings.root import Settings
from recallwatch.sources.kafka.reader import Fetched, TopicReader, Wants
from recallwatch.state.database import unusable
from recallwatch.state.lock import lock_folder

log = logging.getLogger(__name__)

_COMMIT_SECONDS, _IDLE_COMMIT_SECONDS, _CATCH_UP_COMMIT_SECONDS = 0.5, 2, 3
_MOST_WAITING_EVENTS = 600_000
_TRIM_SECONDS = 30
_SECONDS_TO_SAVE = 3


@dataclass
class _Claim:
    """A shard that is assigned and not running: its former owner is being fenced, or has been."""

    fencing: Future[tuple[Writer, int]] | None = None
    not_before: float = 0


class Replica:
    def __init__(
        self, settings: Settings, clock: Clock, closing: ExitStack, accepted: Collection[str]
    ) -> None:
        self._topics, self._clock, self._accepted = Topics(settings), clock, accepted
        closing.enter_context(lock_folder(settings.state_dir))
        refuse_unseeded(settings.state_dir)
        shutil.rmtree(shards_folder(settings.state_dir), ignore_errors=True)
        self._streams = streams_of(settings)
        self._rejections = Rejections(settings)
        closing.callback(self._rejections.close)
        self._picture = Picture(self._topics, accepted)
        wants = {name: Wants(keys=name in self._topics.records, headers=False) for name in self._topics.names}
        self._shards: dict[int, Shard] = {}
        self._claims: dict[int, _Claim] = {}
        self._restoring_since: dict[int, int] = {}
        self._reader = TopicReader(
            settings.kafka, wants | wants_of(self._streams, settings), {}, self._reads, clock=clock
        )
        self._ensuring: Future[None] | None = in_background(self._topics.ensure)
        self._membership: Membership | None = None
        self._started = clock()
        self._committed_at = self._trimmed_at = time.monotonic()
        self._last_commit: int | None = None
        self._commit_seconds: float | None = None
        closing.callback(self._close)

    def step(self, timeout: float) -> bool:
        try:
            self._follow_assignment()
            self._commit_if_due()
            return self._read(timeout)
        except DamagedStateError as damage:
            log.error("Building this replica's shards again from Kafka, as %s", str(damage).split(". ")[0])
            for number in list(self._shards):
                self._give_up(number)
            return False
        except OSError as error:
            raise unusable(self._topics.settings.state_dir, error.strerror) from None

    def views(self) -> dict[str, View]:
        now = self._clock()
        return {name: self._picture.view(name, now, self._started) for name in self._picture.monitors}

    def health(self) -> DaemonHealth:
        engines = [engine for shard in self._shards.values() for engine in shard.engines.values()]
        return DaemonHealth(
            caught_up=True,
            connected=self._reader.connected,
            missing_topics=tuple(sorted(self._reader.missing_topics)),
            state_bytes=sum(engine.disk_bytes for engine in engines),
            last_checkpoint=self._last_commit,
            checkpoint_seconds=self._commit_seconds,
            shards=self._topics.cluster.shards,
            shards_behind=len(self._picture.shards_behind(self._clock())),
        )

    def reload(self, settings: Settings) -> None:
        self._picture.monitors = settings.monitors

    def save(self) -> None:
        """Whatever is not committed in time is simply read again by the next owner."""
        wait(self._commit(), _SECONDS_TO_SAVE)

    def _reads(self, topic: str, partition: int) -> bool:
        return topic == self._topics.tables or any(
            shard.reads(topic, partition) for shard in self._shards.values()
        )

    def _picture_is_read_to(self, time: int) -> bool:
        return (self._reader.read_up_to[self._topics.tables] or 0) >= time

    def _follow_assignment(self) -> None:
        if not self._topics_are_there() or not self._picture_is_read_to(self._started):
            return
        self._picture.check()  # before joining, so that a replica with wrong settings disturbs nobody
        self._membership = self._membership or Membership(self._topics)
        assigned = self._membership.shards
        for number in self._shards.keys() - assigned:
            log.info("Giving up shard %d", number)
            self._give_up(number)
        for number in self._claims.keys() - assigned:
            _abandon(self._claims.pop(number))
        for number in sorted(assigned - self._shards.keys()):
            self._pursue(number, self._claims.setdefault(number, _Claim()))

    def _topics_are_there(self) -> bool:
        if self._ensuring and self._ensuring.done():
            try:
                self._ensuring = self._ensuring.result()
            except errors.KafkaError as error:
                log.debug("Checking the cluster's topics again, after %r", error)
                self._ensuring = in_background(self._topics.ensure)
        return self._ensuring is None

    def _pursue(self, number: int, claim: _Claim) -> None:
        if claim.fencing is None:
            if time.monotonic() >= claim.not_before:
                claim.fencing = in_background(lambda: (Writer(self._topics, number), self._clock() + 1))
        elif claim.fencing.done():
            try:
                writer, fenced_at = claim.fencing.result()
            except errors.KafkaError as error:
                return self._retry_later(number, error)
            if self._picture_is_read_to(fenced_at):
                del self._claims[number]
                self._shards[number] = Shard(
                    number,
                    self._topics,
                    writer,
                    self._picture,
                    self._streams,
                    self._rejections,
                    self._accepted,
                )
                self._restoring_since[number] = fenced_at
                self._reader.reassign(self._reads, {})
        return None

    def _retry_later(self, number: int, error: Exception) -> None:
        if isinstance(error, errors.AuthorizationError):
            raise RecallwatchError(
                f"Kafka does not let this replica write shard {number} ({type(error).__name__}). "
                "See docs/cluster.md for the ACLs"
            ) from None
        log.warning(
            "Lost hold of shard %d (%s); it is built again if it is still ours", number, type(error).__name__
        )
        # By then the group has told a replica that was replaced, which must not fence its successor.
        self._claims[number] = _Claim(
            not_before=time.monotonic() + self._topics.cluster.session_timeout / SECOND / 2
        )

    def _give_up(self, number: int) -> None:
        self._shards.pop(number).close()
        self._restoring_since.pop(number, None)
        self._reader.reassign(self._reads, {})

    def _read(self, timeout: float) -> bool:
        live = [shard for shard in self._shards.values() if shard.is_restored]
        fetched = Fetched([], [])
        if any(shard.intake.is_waiting for shard in live) or self._waiting_events > _MOST_WAITING_EVENTS:
            time.sleep(timeout / 10)
        else:
            fetched = self._reader.poll(timeout)
            for messages in fetched.messages:
                self._clock.witness(int(messages.timestamp.max()))
            positions, read_up_to = self._reader.positions, self._reader.read_up_to
            for shard in live:
                shard.receive(fetched, positions, read_up_to, self._clock())
            self._restore(fetched)
        for shard in live:
            shard.pass_on(self._clock())
        for skip in fetched.skipped:
            if skip.topic == self._topics.tables:
                self._picture.skip(skip.partition)
        changed = [self._picture.receive(one) for one in fetched.messages if one.topic == self._topics.tables]
        return any(changed)

    def _restore(self, fetched: Fetched) -> None:
        read_up_to = self._reader.partition_read_up_to
        restored = []
        for number, since in self._restoring_since.items():
            read = earliest([read_up_to.get((topic, number)) for topic in self._topics.records])
            self._shards[number].restore(fetched, is_at_end=(read or 0) >= since)
            if self._shards[number].is_restored:
                restored.append(number)
        for number in restored:
            del self._restoring_since[number]
        if restored:
            starts = {
                at: position
                for number in restored
                for at, position in self._shards[number].positions().items()
            }
            self._reader.reassign(self._reads, starts)

    @property
    def _waiting_events(self) -> int:
        return sum(shard.waiting_events for shard in self._shards.values())

    def _commit_if_due(self) -> None:
        if any(self._reader.lag[stream.topic] > _MOST_WAITING_EVENTS for stream in self._streams):
            pause: float = _CATCH_UP_COMMIT_SECONDS
        else:
            pause = (
                _COMMIT_SECONDS
                if any(shard.is_dirty for shard in self._shards.values())
                else _IDLE_COMMIT_SECONDS
            )
        if time.monotonic() - self._committed_at >= pause or self._waiting_events > _MOST_WAITING_EVENTS:
            self._commit()
        if time.monotonic() - self._trimmed_at >= _TRIM_SECONDS and self._shards:
            before = {
                at: offset for shard in self._shards.values() for at, offset in shard.trim_before.items()
            }
            self._trimmed_at = time.monotonic()
            in_background(lambda: self._topics.trim(before))

    def _commit(self) -> list[Future[dict[str, int]]]:
        started, commits, lag = time.monotonic(), [], self._reader.partition_lag
        for number, shard in list(self._shards.items()):
            try:
                if shard.is_restored and not shard.is_committing():
                    commits.append(shard.commit(self._clock(), lag))
            except errors.KafkaError as error:
                self._give_up(number)
                self._retry_later(number, error)
        self._committed_at = time.monotonic()
        for commit in commits:
            commit.add_done_callback(lambda done: self._note_commit(done, started))
        return commits

    def _note_commit(self, commit: Future[dict[str, int]], started: float) -> None:
        if not commit.exception():
            self._last_commit, self._commit_seconds = self._clock(), time.monotonic() - started

    def _close(self) -> None:
        if self._membership:
            self._membership.close()
        for shard in self._shards.values():
            shard.close()
        self._reader.close()


def _abandon(claim: _Claim) -> None:
    if claim.fencing:
        claim.fencing.add_done_callback(
            lambda done: done.exception() or in_background(done.result()[0].close)
        )
