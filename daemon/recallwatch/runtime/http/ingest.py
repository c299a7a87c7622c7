"""The endpoint for sent events: who may post, and how much. All that can be is refused by the headers."""

import asyncio
import io
import re
from collections import defaultdict
from collections.abc import Awaitable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any, cast
from urllib.parse import parse_qsl, unquote

import msgspec
from tornado.http1connection import HTTP1Connection
from tornado.httputil import (
    HTTPConnection,
    HTTPHeaders,
    HTTPMessageDelegate,
    HTTPServerConnectionDelegate,
    RequestStartLine,
    ResponseStartLine,
)

from recallwatch import __version__
from recallwatch.config.http import HttpSettings
from recallwatch.config.root import Settings
from recallwatch.runtime.clock import Clock
from recallwatch.runtime.http.tokens import SendTokens
from recallwatch.runtime.ingest.lane import SMALL_BODY, Lane, Post
from recallwatch.runtime.ingest.protocol import (
    LARGEST_BODY,
    MAPPING_HEADER,
    PATH_PREFIX,
    SHIPMENT_TYPE,
    Receipt,
    Refusal,
    moment_of,
    range_of,
    too_large,
)
from recallwatch.runtime.ingest.replacements import ReplacementGate
from recallwatch.sources.inbox.shipment import Inbox
from recallwatch.sources.source import StreamId

LARGEST_READ = 1 << 20
_PATH = re.compile(rf"{PATH_PREFIX}([^/]+)/streams/([^/]+)")
_LARGE_BODIES_AT_ONCE = 4  # for each monitor; more wait unread, which is what slows their senders
_MOST_DISCARDED = 16 * LARGEST_BODY
_FURTHER_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 405: {"Allow": "POST"}, 503: {"Retry-After": "1"}}


class Ingest(HTTPServerConnectionDelegate):
    """It bypasses Tornado's request handlers, which would take as long as all the rest of a small request."""

    def __init__(self, settings: HttpSettings) -> None:
        self.tokens = SendTokens(settings)
        self._lanes: dict[str, dict[str, Lane]] | None = None
        self.room = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(_LARGE_BODIES_AT_ONCE))

    def open(self, settings: Settings, inbox: Inbox, gate: ReplacementGate, clock: Clock) -> None:
        self._lanes = {
            name: {
                stream: Lane(StreamId(name, stream), monitor, inbox, gate, clock)
                for stream in monitor.streams
            }
            for name, monitor in settings.monitors.items()
        }

    def reload(self, settings: Settings) -> None:
        for name, lanes in (self._lanes or {}).items():
            for lane in lanes.values():
                lane.reload(settings.monitors[name])

    def start_request(self, server_conn: object, request_conn: HTTPConnection) -> HTTPMessageDelegate:
        return _Exchange(self, cast(HTTP1Connection, request_conn))

    def admit(self, request: RequestStartLine, headers: HTTPHeaders) -> tuple[Lane, Post]:
        if not self.tokens:
            raise Refusal(404, "this daemon takes no sent events. Set http.ingest_token, and restart it")
        if not (token := self.tokens.name_of(headers.get("Authorization", ""))):
            raise Refusal(
                401, "this needs `Authorization: Bearer TOKEN`, with the daemon's http.ingest_token"
            )
        if request.method != "POST":
            raise Refusal(405, "events are sent with POST")
        path, _, query = request.path.partition("?")
        lane, post = self._lane(path), _post(headers)
        if post.is_shipment and headers.get(MAPPING_HEADER) != lane.mapping:
            raise Refusal(
                409,
                f"the daemon (release {__version__}) and the sender would read these rows differently. "
                "Give both the same release and configuration. If you have changed the file, restart the "
                "daemon; for new exchange rates, SIGHUP is enough",
            )
        for key, value in parse_qsl(query.replace("+", "%2B"), keep_blank_values=True):
            if key not in ("complete_through", "replace"):
                raise Refusal(
                    400, "the only parameters that the query may have are complete_through and replace"
                )
            if key == "replace" and token != "admin_token":
                raise Refusal(403, "replacing events needs the daemon's http.admin_token")
            if key == "complete_through" and lane.monitor.streams[lane.stream.name].topic:
                raise Refusal(400, "a stream with a topic is complete as far as that has been read")
            try:
                if key == "replace":
                    post.replaces = range_of(value)
                else:
                    post.complete_through = moment_of(value)
            except ValueError as error:
                raise Refusal(400, f"{key} {error}") from None
        if (length := headers.get("Content-Length", "")).isdecimal() and float(length) > post.largest_body:
            raise too_large("the body is too large")
        return lane, post

    def _lane(self, path: str) -> Lane:
        if not (match := _PATH.fullmatch(path)):
            raise Refusal(404, f"post to {PATH_PREFIX}MONITOR/streams/STREAM")
        if self._lanes is None:
            raise Refusal(503, "the daemon is still starting")
        if not (lanes := self._lanes.get(unquote(match[1]))):
            raise Refusal(404, f"there is no such monitor; the daemon has {', '.join(self._lanes)}")
        if not (lane := lanes.get(unquote(match[2]))):
            raise Refusal(404, f"there is no such stream; the monitor has {', '.join(lanes)}")
        return lane


def _post(headers: HTTPHeaders) -> Post:
    if (encoding := headers.get("Content-Encoding", "identity").lower()) not in ("identity", "gzip"):
        raise Refusal(415, "the body must be plain, or have Content-Encoding: gzip")
    post = Post(is_gzipped=encoding == "gzip", is_shipment=headers.get("Content-Type") == SHIPMENT_TYPE)
    if "Date" in headers:
        with suppress(ValueError, OverflowError):
            post.sent_at = moment_of(parsedate_to_datetime(headers["Date"]))
    return post


class _Exchange(HTTPMessageDelegate):
    """One request and its answer."""

    def __init__(self, ingest: Ingest, connection: HTTP1Connection) -> None:
        self._ingest, self._connection = ingest, connection
        self._body, self._received = io.BytesIO(), 0
        self._room: asyncio.Semaphore | None = None  # while it holds a place for a large body
        self._is_answered = self._has_ended = False
        self._lane: Lane
        self._post: Post

    def headers_received(self, start_line: Any, headers: HTTPHeaders) -> None:
        self._connection.set_max_body_size(_MOST_DISCARDED)
        length = headers.get("Content-Length", "")
        if length.isdecimal() and float(length) <= SMALL_BODY:
            # The timer would be a tenth of this request's cost, and if it stalls it holds only a socket.
            self._connection.set_body_timeout(None)  # type: ignore[arg-type]
        try:
            self._lane, self._post = self._ingest.admit(start_line, headers)
        except Refusal as refusal:
            self._refuse(refusal, with_body=start_line.method != "HEAD")
            # Most clients read no answer before they have sent their body, so it is taken and thrown away.
            if "Expect" in headers or (length.isdecimal() and float(length) > _MOST_DISCARDED):
                self._connection.finish()

    def data_received(self, chunk: bytes) -> Awaitable[None] | None:
        self._received += len(chunk)
        if self._is_answered:
            return None
        if self._received > self._post.largest_body:
            self._refuse(too_large("the body is too large"))
            return None
        self._body.write(chunk)
        return self._wait_for_room() if self._received > SMALL_BODY and not self._room else None

    async def _wait_for_room(self) -> None:
        room = self._ingest.room[self._lane.stream.monitor]
        await room.acquire()
        self._room = room
        if self._has_ended:
            self._end()
        # Each read has to win the interpreter's lock back from the reading loop, so they should be few.
        stream = self._connection.stream
        stream.read_chunk_size, stream.max_buffer_size = LARGEST_READ, 4 * LARGEST_READ

    def finish(self) -> None:
        if self._is_answered:
            self._connection.finish()
            return
        self._post.body = self._body.getvalue()
        self._body.close()
        self._connection.set_close_callback(lambda: self._lane.withdraw(self._post))
        self._post.receipt.add_done_callback(self._answer)
        self._lane.submit(self._post)

    def on_connection_close(self) -> None:
        self._end()

    def _answer(self, answer: asyncio.Future[Receipt]) -> None:
        if answer.cancelled():
            self._end()
            return
        try:
            receipt = answer.result()
        except Refusal as refusal:
            self._refuse(refusal)
        else:
            has_events = receipt.accepted + receipt.duplicate + receipt.expired + receipt.queued
            # A service that looks only at the status must not take it for a success.
            is_useless = receipt.rejected and not (has_events or receipt.filtered or self._post.is_shipment)
            self._write(422 if is_useless else 200, msgspec.json.encode(receipt))
        self._connection.finish()

    def _refuse(self, refusal: Refusal, *, with_body: bool = True) -> None:
        self._write(refusal.status, msgspec.json.encode({"error": str(refusal)}), with_body=with_body)

    def _write(self, status: int, body: bytes, *, with_body: bool = True) -> None:
        headers = {"Content-Type": "application/json", "Content-Length": str(len(body) + 1)}
        self._connection.write_headers(
            ResponseStartLine("HTTP/1.1", status, HTTPStatus(status).phrase),
            HTTPHeaders(headers | _FURTHER_HEADERS.get(status, {})),
            body + b"\n" if with_body else None,
        )
        self._is_answered = True
        self._end()

    def _end(self) -> None:
        self._has_ended = True
        self._body.close()
        if self._room:
            self._room.release()
            self._room = None
