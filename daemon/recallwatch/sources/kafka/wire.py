"""Requests over kafka-python's connections. All fetching that rests on its internals is here.

The library connects, authenticates and encodes, on a thread of its own. Its consumer is left out, because
it makes an object of every record and hides the topic ids and end offsets that exact progress needs.
"""

import contextlib
import itertools
import ssl
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from kafka import errors
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.consumer import FetchRequest, ListOffsetsRequest
from kafka.protocol.metadata import MetadataRequest

from recallwatch.config.kafka import MEGABYTE, KafkaSettings
from recallwatch.sources.kafka.client import client_options
from recallwatch.sources.kafka.failures import LoginExpectedError

EARLIEST, LATEST = -2, -1
# Below the 336 MB that a TLS alert spells when it is read as a length.
_LARGEST_RESPONSE = 300 * MEGABYTE
_LARGEST_KEPT = 16 * MEGABYTE
_TLS_RECORD = 1 << 14
_SPARE = 4 * _TLS_RECORD
_HANG_UPS_THAT_MEAN_LOGIN = 3

Node = int | str
Key = tuple[str, int]


class Leader(NamedTuple):
    node: int  # -1 while there is none
    epoch: int


class Listing(NamedTuple):
    error: Exception | None
    topic_id: str  # empty before Kafka 2.8
    leaders: dict[int, Leader]


class Wanted(NamedTuple):
    topic: str
    topic_id: str
    partition: int
    leader_epoch: int
    offset: int
    last_epoch: int
    most_bytes: int


class Found(NamedTuple):
    error: Exception | None
    offset: int


class FetchAnswer(NamedTuple):
    error: Exception | None
    end: int
    stable_end: int  # where the first open transaction starts
    divergence: tuple[int, int] | None  # the offset and epoch up to which the log is still the one we read
    aborted: list[tuple[int, int]]  # producer id and first offset
    batches: bytes


def _error(code: int) -> Exception | None:
    return errors.for_code(code)() if code else None


class _Frame:
    """Hands the decoder the body of a response as a view, where the library would copy it twice."""

    def __init__(self, frame: memoryview) -> None:
        self._frame, self._at = frame, 0

    def read(self, size: int | None = None) -> bytes | memoryview:
        rest = self._frame[self._at :]
        self._at += len(rest[:size])
        return rest if size is None else bytes(rest[:size])

    def tell(self) -> int:
        return self._at

    def seek(self, at: int) -> None:
        self._at = at


class _Receiver:
    """Reads responses into one lasting buffer.

    The library reads 4 KB at a time, winning the interpreter lock back for each, and copies five times.
    """

    def __init__(self, transport: Any, parser: Any) -> None:
        self._socket, self._parser = transport._sock, parser
        self._buffer = memoryview(bytearray(_SPARE))
        self._filled = 0
        transport._sock_recv, parser.receive_bytes = self._receive, self._responses

    def _receive(self) -> tuple[bytes, Exception | None]:
        before = self._filled
        try:
            # TLS would keep the rest of a half-read record where the selector cannot see it.
            while self._filled + _TLS_RECORD <= len(self._buffer):
                if not (count := self._socket.recv_into(self._buffer[self._filled :])):
                    raise ConnectionError("the broker closed the connection")
                self._filled += count
        except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
            pass
        except OSError as error:
            # A broker says why before it hangs up, so what arrived goes first. The next read fails again.
            if self._filled == before:
                return b"", errors.KafkaConnectionError(error)
        return b"", None

    def _responses(self, _: bytes) -> list[Any]:
        responses = []
        while self._filled >= 4:
            size = int.from_bytes(self._buffer[:4])
            self._parser._validate_frame_size(size)
            end, old = 4 + size, self._buffer
            if self._filled < end:
                if end + _TLS_RECORD > len(old):
                    self._buffer = memoryview(bytearray(end + end // 8 + _SPARE))
                    self._buffer[: self._filled] = old[: self._filled]
                break
            responses.append(self._parser._process_response(_Frame(old[4:end])))
            self._filled -= end
            if len(old) > _LARGEST_KEPT:
                self._buffer = memoryview(bytearray(self._filled + _SPARE))
            self._buffer[: self._filled] = old[end : end + self._filled]
        return responses


class _Manager(KafkaConnectionManager):  # type: ignore[misc]
    async def _build_transport(self, node: Any, timeout_at: float | None = None) -> Any:
        transport = await super()._build_transport(node, timeout_at)
        # The connection gets its parser in the step that this returns to, before anything is read.
        self._net.call_soon(lambda: transport._protocol and _Receiver(transport, transport._protocol.parser))
        return transport

    async def open(self, node: Node) -> Any:
        connection = self.get_connection(node, refresh_metadata_on_err=False)
        if connection.initializing:
            try:
                # The library puts no limit on a TLS handshake.
                await self.wait_for(connection.init_future, self.config["request_timeout_ms"])
            except errors.KafkaTimeoutError as error:
                connection.close(error)
                raise
        return connection


class Wire:
    """Each request returns at once. Its `done` gets the answer, or an exception, on the library's thread."""

    def __init__(self, settings: KafkaSettings) -> None:
        options = client_options(settings)
        self._net = NetworkSelector(**options)
        self._manager = _Manager(self._net, receive_message_max_bytes=_LARGEST_RESPONSE, **options)
        self._hang_ups = 0
        self._throttled_until: dict[Node, float] = {}
        self._net.start()

    def nodes(self) -> list[Node]:
        """The known brokers, then the configured addresses, which may outlive them all."""
        cluster = self._manager.cluster
        return [broker.node_id for broker in cluster.brokers() + cluster.bootstrap_brokers()]

    def address(self, node: Node) -> str:
        broker = self._manager.cluster.broker_metadata(node)
        return f"{broker.host}:{broker.port}" if broker else "no address"

    def throttled_until(self, node: Node) -> float:
        """The monotonic time until which the broker takes no request, because a quota was passed."""
        return self._throttled_until.get(node, 0)

    def list_topics(self, node: Node, topics: Sequence[str] | None, done: Callable[[Any], None]) -> None:
        """Answers with a Listing by name for each of the topics, or for all that may be seen."""
        request = MetadataRequest(
            topics=topics and [MetadataRequest.MetadataRequestTopic(name=topic) for topic in topics],
            allow_auto_topic_creation=False,
            min_version=4,
            max_version=12,
        )

        def read(response: Any) -> dict[str, Listing]:
            self._manager.cluster.update_metadata(response)
            # Before version 9 a broker's epochs can be stale during a reassignment.
            has_epochs = request.API_VERSION >= 9
            return {
                topic.name: Listing(
                    _error(topic.error_code),
                    str(topic.topic_id or ""),
                    {
                        entry.partition_index: Leader(
                            entry.leader_id, entry.leader_epoch if has_epochs else -1
                        )
                        for entry in topic.partitions
                    },
                )
                for topic in response.topics
            }

        self._send(node, request, read, done)

    def find_offsets(self, node: Node, wanted: Sequence[Wanted], done: Callable[[Any], None]) -> None:
        """Answers with a Found by Key. Each offset that is wanted is EARLIEST or LATEST."""
        topic_type = ListOffsetsRequest.ListOffsetsTopic
        topics = [
            topic_type(
                name=topic,
                partitions=[
                    topic_type.ListOffsetsPartition(
                        partition_index=one.partition,
                        current_leader_epoch=one.leader_epoch,
                        timestamp=one.offset,
                    )
                    for one in run
                ],
            )
            for (topic, _), run in _by_topic(sorted(wanted))
        ]
        request = ListOffsetsRequest(
            replica_id=-1, isolation_level=0, topics=topics, min_version=1, max_version=7
        )

        def read(response: Any) -> dict[Key, Found]:
            return {
                (topic.name, entry.partition_index): Found(_error(entry.error_code), entry.offset)
                for topic in response.topics
                for entry in topic.partitions
            }

        self._send(node, request, read, done)

    def fetch(
        self, node: Node, wanted: Sequence[Wanted], size: range, wait: int, done: Callable[[Any], None]
    ) -> None:
        """Answers with a FetchAnswer by Key. The broker fills partitions in the order given."""
        topic_type = FetchRequest.FetchTopic
        topics = [
            topic_type(
                topic=topic,
                topic_id=topic_id or None,
                partitions=[
                    topic_type.FetchPartition(
                        partition=one.partition,
                        current_leader_epoch=one.leader_epoch,
                        fetch_offset=one.offset,
                        last_fetched_epoch=one.last_epoch,
                        log_start_offset=-1,
                        partition_max_bytes=one.most_bytes,
                    )
                    for one in run
                ],
            )
            for (topic, topic_id), run in _by_topic(wanted)
        ]
        names = {one.topic_id: one.topic for one in wanted}
        request = FetchRequest(
            max_wait_ms=wait,
            min_bytes=size.start,
            max_bytes=size.stop,
            isolation_level=1,
            topics=topics,
            forgotten_topics_data=[],
            min_version=4,  # Azure Event Hubs has stopped at 6.
            # Version 13 asks by topic id, so a topic that was made again cannot pass for the old one.
            max_version=12 if "" in names else 13,
        )

        def read(response: Any) -> dict[Key, FetchAnswer]:
            if error := _error(response.error_code):
                raise error
            return {
                (topic.topic or names[str(topic.topic_id)], entry.partition_index): _delivery(entry)
                for topic in response.responses
                for entry in topic.partitions
            }

        self._send(node, request, read, done)

    def close(self) -> None:
        self._net.call_soon_threadsafe(lambda: self._manager.close())
        thread = self._net._io_thread
        # A name lookup cannot be interrupted. The thread is a daemon, and ends when the lookup does.
        self._net.stop(timeout_ms=1000)
        if not thread.is_alive():
            with contextlib.suppress(RuntimeError):
                self._net.close()

    def _send(
        self, node: Node, request: Any, read: Callable[[Any], Any], done: Callable[[Any], None]
    ) -> None:
        async def exchange() -> Any:
            connection = await self._manager.open(node)
            while "throttle" in connection.paused and connection.connected:
                await self._net.sleep(max(self.throttled_until(node) - time.monotonic(), 0.01))
            try:
                response = await connection.send_request(request)
            except errors.KafkaConnectionError:
                self._hang_ups += 1
                is_new = not connection.sasl_enabled and not self._manager.cluster.brokers()
                if is_new and self._hang_ups >= _HANG_UPS_THAT_MEAN_LOGIN:
                    raise LoginExpectedError from None
                raise
            if response.throttle_time_ms:
                self._throttled_until[node] = time.monotonic() + response.throttle_time_ms / 1000
            return read(response)

        self._manager.call_soon(exchange).add_both(done)


def _by_topic(wanted: Sequence[Wanted]) -> Iterator[tuple[tuple[str, str], Iterator[Wanted]]]:
    return itertools.groupby(wanted, lambda one: (one.topic, one.topic_id))


def _delivery(entry: Any) -> FetchAnswer:
    try:  # The usual lookup builds a default where the broker sent none, which takes longer than all else.
        fork = object.__getattribute__(entry, "diverging_epoch")
    except AttributeError:
        fork = None
    return FetchAnswer(
        _error(entry.error_code),
        entry.high_watermark,
        entry.last_stable_offset,
        (fork.end_offset, fork.epoch) if fork is not None and fork.end_offset >= 0 else None,
        [(aborted.producer_id, aborted.first_offset) for aborted in entry.aborted_transactions or ()],
        entry.records or b"",
    )
