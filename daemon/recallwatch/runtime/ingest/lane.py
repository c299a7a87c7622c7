"""One stream's requests, from their bodies to their receipts.

Requests that come while the last ones are being stored go together: they share one decoding, one sync and
one join. That is what makes requests of one event each affordable.
"""

import asyncio
import gzip
import io
import logging
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace

import numpy as np

from recallwatch.background import in_background
from recallwatch.config.monitor import Monitor
from recallwatch.errors import RecallwatchError
from recallwatch.model.arrays import Ints
from recallwatch.model.completeness import Promise
from recallwatch.model.events import FUTURE_TOLERANCE, dated_ahead
from recallwatch.model.repairs import Replacement
from recallwatch.model.time import MINUTE, spell_time, wall_time
from recallwatch.present.words import counted
from recallwatch.runtime.clock import Clock
from recallwatch.runtime.ingest.columns import checked_shipment
from recallwatch.runtime.ingest.counting import as_sent
from recallwatch.runtime.ingest.lines import LineDecoder, RequestPart, count_fates
from recallwatch.runtime.ingest.protocol import (
    LARGEST_BODY,
    LARGEST_REPLACEMENT,
    MOST_LINES,
    MOST_REPLACING_EVENTS,
    Receipt,
    Refusal,
    mapping_digest,
    too_large,
)
from recallwatch.runtime.ingest.replacements import Application, ReplacementGate
from recallwatch.sources.inbox.shipment import TAKEN_BACK, Inbox, Instructions, Shipment
from recallwatch.sources.kafka.failures import RareWarnings
from recallwatch.sources.source import StreamId

log = logging.getLogger(__name__)

SMALL_BODY = 64 << 10
_BYTES_IN_A_GROUP = 1 << 18
_SECONDS_FOR_AN_ACCOUNT = 60  # After that, the answer says only that the events are stored.


@dataclass(eq=False)
class Post:
    body: bytes = b""
    is_gzipped: bool = False
    is_shipment: bool = False  # otherwise it is JSON Lines
    complete_through: int | None = None
    replaces: tuple[int, int] | None = None  # from a time, and up to another
    sent_at: int | None = None  # by the sender's clock
    receipt: asyncio.Future[Receipt] = field(default_factory=asyncio.Future)

    @property
    def goes_alone(self) -> bool:
        """Such a post is answered once it has been counted, in a cluster too, which slows a bulk sender."""
        has_instructions = self.complete_through is not None or self.replaces is not None
        return self.is_shipment or has_instructions or len(self.body) > SMALL_BODY

    @property
    def largest_body(self) -> int:
        return LARGEST_REPLACEMENT if self.replaces and self.is_shipment else LARGEST_BODY


@dataclass(frozen=True)
class _Stored:
    posts: list[Post]
    shares: list[RequestPart]
    fates: Future[Ints] | None


class Lane:
    """Only the port's event loop may call it. It works in threads, so that no lane holds up another."""

    def __init__(
        self, stream: StreamId, monitor: Monitor, inbox: Inbox, gate: ReplacementGate, clock: Clock
    ) -> None:
        self.stream, self.monitor, self._inbox, self._clock = stream, monitor, inbox, clock
        self._waiting: list[Post] = []
        self._working: asyncio.Task[None] | None = None
        self._warnings = RareWarnings(log)
        self._gate = gate
        self._decoder, self.mapping = LineDecoder(stream, monitor), mapping_digest(monitor, stream.name)

    def reload(self, monitor: Monitor) -> None:
        """Any thread may call it."""
        if (mapping := mapping_digest(monitor, self.stream.name)) != self.mapping:
            self._decoder, self.mapping = LineDecoder(self.stream, monitor), mapping

    def submit(self, post: Post) -> None:
        self._waiting.append(post)
        self._working = self._working or asyncio.create_task(self._work())

    def withdraw(self, post: Post) -> None:
        """Its sender has gone. If it is already being stored, that goes on."""
        if post in self._waiting:
            self._waiting.remove(post)
        post.receipt.cancel()

    async def _work(self) -> None:
        while self._waiting:
            posts, self._waiting = self._waiting, []
            for outcome in await asyncio.wrap_future(in_background(lambda: list(self._store_all(posts)))):  # noqa: B023
                if isinstance(outcome, _Stored):
                    self._answer_when_counted(outcome)
                elif not outcome[0].receipt.done():
                    outcome[0].receipt.set_exception(outcome[1])
        self._working = None

    def _answer_when_counted(self, stored: _Stored) -> None:
        if stored.fates is None or stored.fates.done():
            _answer(stored)
            return
        loop = asyncio.get_running_loop()
        giving_up = loop.call_later(_SECONDS_FOR_AN_ACCOUNT, stored.fates.cancel)
        counting = asyncio.wrap_future(stored.fates)
        counting.add_done_callback(lambda _: (giving_up.cancel(), _answer(stored)))  # type: ignore[func-returns-value]

    def _store_all(self, posts: Sequence[Post]) -> Iterator[_Stored | tuple[Post, Refusal]]:
        """In their order. Each is decompressed only when its turn has come, which bounds the memory."""
        group: list[Post] = []
        size = 0
        for post in posts:
            try:
                post.body = _decompressed(post.body) if post.is_gzipped else post.body
            except Refusal as refusal:
                yield post, refusal
                continue
            if group and (post.goes_alone or group[0].goes_alone or size > _BYTES_IN_A_GROUP):
                yield from self._store_or_refuse(group)
                group, size = [], 0
            group.append(post)
            size += len(post.body)
        if group:
            yield from self._store_or_refuse(group)

    def _store_or_refuse(self, posts: list[Post]) -> Iterator[_Stored | tuple[Post, Refusal]]:
        try:
            yield self._store(posts)
            return
        except Refusal as error:
            refusal = error
        except RecallwatchError as error:
            self._warnings.warn("inbox", f"{self.stream.monitor}: cannot take sent events: {error}")
            refusal = Refusal(503, str(error))
        except Exception as error:  # a bug, which must not stop this stream's other senders
            log.exception("%s: could not take in events for %s", *self.stream)
            refusal = Refusal(500, f"it failed with {type(error).__name__}. The daemon's log has the details")
        finally:
            for post in posts:
                post.body = b""
        yield from ((post, refusal) for post in posts)

    def _store(self, posts: list[Post]) -> _Stored:
        first = posts[0]
        wall = wall_time()
        # A sender's clock may bear out the system's, as after a long stop, but never outvotes it.
        if agreeing := [one.sent_at for one in posts if abs((one.sent_at or 0) - wall) <= MINUTE]:
            self._clock.witness(self.stream.name, np.array(agreeing), True)
        now = self._clock()
        latest = max(now, wall)  # While the clock is in doubt, an event may rightly lie ahead of it.
        instructions = self._instructions(first, now, latest)
        if first.is_shipment:
            most = MOST_REPLACING_EVENTS if first.replaces else MOST_LINES
            shipment = _dated(checked_shipment(first.body, self.stream, self.monitor, most), now, latest)
            shares = [RequestPart.of_all(shipment)]
        else:
            arrival = instructions.promise.through if instructions.promise else now
            shipment, shares = self._decoder.decode([post.body for post in posts], arrival, latest)
        if self._clock.in_doubt and len(shipment):
            self._clock.witness(self.stream.name, shipment.events.time, False)
        events = as_sent(shipment.events, self.monitor, self.stream.name)  # type: ignore[type-var]
        shipment = replace(shipment, events=events, instructions=instructions)
        if first.replaces:
            shipment = self._replacing(shipment, shares[0], first, now)
        return _Stored(posts, shares, self._inbox.put(shipment, wants_fates=first.goes_alone))

    def _replacing(self, shipment: Shipment, share: RequestPart, post: Post, now: int) -> Shipment:
        assert post.replaces
        if rejected := share.unjoined.rejected:
            causes = "".join(f" Line {one.lines[0]}: {one.detail}." for one in share.unjoined.rejections)
            raise Refusal(
                422, f"nothing was replaced, since {counted(rejected, 'row')} cannot be read.{causes}"
            )
        self._gate.pass_through(Application(self.stream, post.replaces[0], now), self.monitor)
        events, promise = shipment.events, shipment.instructions.promise
        if not post.is_shipment:  # Lines that name no arrival count as on time, as a file's rows do.
            is_undated = events.arrival == (promise.through if promise else now)
            events = replace(
                events, arrival=np.where(is_undated, np.minimum(events.time, now), events.arrival)
            )
        instructions = Instructions(promise, Replacement(*post.replaces, now), keeps_arrivals=True)
        return replace(shipment, events=events, instructions=instructions)

    def _instructions(self, post: Post, now: int, latest: int) -> Instructions:
        if post.complete_through is None:
            return Instructions()
        if post.complete_through > latest + FUTURE_TOLERANCE:
            raise Refusal(400, f"complete_through lies in the future: by the daemon it is {spell_time(now)}")
        return Instructions(Promise(min(post.complete_through, now), now))


def _answer(stored: _Stored) -> None:
    fates = None if stored.fates is None or stored.fates.cancelled() else stored.fates.result()
    for post, share in zip(stored.posts, stored.shares, strict=True):
        receipt = count_fates(share, fates)
        if post.replaces and fates is not None:
            receipt.taken_back = int(np.count_nonzero(fates == TAKEN_BACK))
        if not post.receipt.done():
            post.receipt.set_result(receipt)


def _decompressed(body: bytes) -> bytes:
    try:
        plain = gzip.GzipFile(fileobj=io.BytesIO(body)).read(LARGEST_BODY + 1)
    except (OSError, EOFError, zlib.error):
        raise Refusal(400, "the body is said to be gzip, but is not, or is cut short") from None
    if len(plain) > LARGEST_BODY:
        raise too_large("the body is too large once it is decompressed")
    return plain


def _dated(shipment: Shipment, now: int, latest: int) -> Shipment:
    """The sender has judged the times by its own clock."""
    events = shipment.events
    if events.time.max(initial=0) > latest + FUTURE_TOLERANCE:
        raise Refusal(
            400, f"events lie in the future: by the daemon it is {spell_time(now)}. Check both clocks"
        )
    ahead = dated_ahead(events.time, latest) if events.ahead is None else events.ahead
    return replace(shipment, events=replace(events, arrival=np.minimum(events.arrival, now), ahead=ahead))
