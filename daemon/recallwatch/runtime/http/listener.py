"""The HTTP port: connections, TLS and the password.

One event loop holds every connection, so a slow client costs a socket and never a thread.
"""

import asyncio
import base64
import hmac
import logging
import socket
import ssl
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any, TypeAlias
from urllib.parse import parse_qsl

from tornado.httpserver import HTTPServer
from tornado.iostream import IOStream
from tornado.netutil import bind_sockets
from tornado.web import Application, RequestHandler

from recallwatch.config.http import HttpSettings, HttpTls
from recallwatch.config.secrets import read_secret
from recallwatch.errors import RecallwatchError, UsageError
from recallwatch.runtime.http.ingest import LARGEST_READ, Ingest
from recallwatch.runtime.http.tokens import refuse_plain_http
from recallwatch.runtime.ingest.protocol import PATH_PREFIX

HEALTHY, READY = "/-/healthy", "/-/ready"
MOST_CONNECTIONS = 256
_IDLE_SECONDS = 120
_LARGEST_REQUEST = 32 << 10
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "script-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Server": "recallwatch",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Request:
    path: str
    accepts_gzip: bool
    abandoned: threading.Event  # set once the client has gone
    query: dict[str, str]


@dataclass(frozen=True)
class Response:
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: int = 200
    gzipped: bool = False
    age: int | None = None  # seconds since what it says was last known to hold


Answer: TypeAlias = Callable[[Request], Awaitable[Response]]


def _tls_context(tls: HttpTls) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        # An empty passphrase keeps OpenSSL from prompting for one.
        context.load_cert_chain(tls.cert_file, tls.key_file, password="")
    except OSError as error:
        files = " and ".join(str(file) for file in (tls.cert_file, tls.key_file) if file)
        raise UsageError(f"http.tls: cannot load a certificate and its key from {files}: {error}") from error
    return context


def _authorization(settings: HttpSettings) -> str | None:
    """The value of the Authorization header that the port asks for, if any."""
    if not (settings.password or settings.password_file):
        return None
    password = read_secret(settings.password, settings.password_file, "http.password")
    if not password:
        raise UsageError(f"http.password_file: {settings.password_file} is empty")
    return "Basic " + base64.b64encode(f"{settings.username}:{password}".encode()).decode()


def _plain_host(host: str) -> str:
    return host.lower().strip("[]").removesuffix(".")


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


class _Handler(RequestHandler):
    def initialize(self, answer: Answer, expected: str | None, hosts: set[str] | None) -> None:
        """`hosts` are answered beside loopback's own names. With None, any host is."""
        self._hosts = hosts
        self._answer = answer
        self._expected = expected
        self._abandoned = threading.Event()

    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def compute_etag(self) -> None:
        """Nothing is cached, so hashing each answer would be wasted."""

    def prepare(self) -> None:
        """A web page can point its own name at 127.0.0.1, and so read the port through a browser."""
        host = _plain_host(self.request.host_name)
        if self._hosts is not None and host not in self._hosts and not _is_loopback(host):
            self.set_status(403)
            self.set_header("Content-Type", "text/plain; charset=utf-8")
            self.finish(b"this host name is not answered; use localhost, or add it to http.allowed_hosts\n")

    def on_connection_close(self) -> None:
        self._abandoned.set()

    async def get(self) -> None:
        if self._is_allowed():
            accepts_gzip = "gzip" in self.request.headers.get("Accept-Encoding", "")
            query = dict(parse_qsl(self.request.query))
            response = await self._answer(Request(self.request.path, accepts_gzip, self._abandoned, query))
        else:
            self.set_header("WWW-Authenticate", 'Basic realm="recallwatch", charset="UTF-8"')
            response = Response(b"a password is needed\n", status=401)
        self.set_status(response.status)
        self.set_header("Content-Type", response.content_type)
        if response.gzipped:
            self.set_header("Content-Encoding", "gzip")
        if response.age is not None:
            self.set_header("Age", response.age)
        self.write(response.body)

    head = get

    def _is_allowed(self) -> bool:
        if self._expected is None or self.request.path in (HEALTHY, READY):
            return True
        given = self.request.headers.get("Authorization", "")
        return hmac.compare_digest(given.encode(), self._expected.encode())


class _BoundedServer(HTTPServer):
    """When full, it drops its oldest connection, so that idle clients cannot lock out a probe."""

    def initialize(self, *arguments: Any, **options: Any) -> None:
        super().initialize(*arguments, **options)
        self._streams: list[IOStream] = []

    def handle_stream(self, stream: IOStream, address: tuple[Any, ...]) -> None:
        self._streams = [*(older for older in self._streams if not older.closed()), stream]
        if len(self._streams) > MOST_CONNECTIONS:
            self._streams[0].close()
        super().handle_stream(stream, address)


class Listener:
    """Binds at once, and answers from a thread of its own. `answer` is for GET and HEAD."""

    def __init__(self, settings: HttpSettings, answer: Answer, ingest: Ingest) -> None:
        context = _tls_context(settings.tls) if settings.tls else None
        expected = _authorization(settings)
        host, port = settings.address
        if ingest.tokens and not context:
            refuse_plain_http(settings, host, f"http.listen is {settings.listen}")
        try:
            sockets = bind_sockets(port, host, backlog=4 * MOST_CONNECTIONS)
        except OSError as error:
            raise RecallwatchError(
                f"cannot listen on {settings.listen}: {error.strerror}; set http.listen to another address"
            ) from error
        on_loopback = all(_is_loopback(one.getsockname()[0]) for one in sockets)
        hosts = set(map(_plain_host, settings.own_hosts)) if on_loopback else None
        routes: list[Any] = [
            (f"{PATH_PREFIX}.*", ingest),
            (".*", _Handler, {"answer": answer, "expected": expected, "hosts": hosts}),
        ]
        shown = f"[{host}]" if ":" in host else host or "localhost"
        self.url = f"{'https' if context else 'http'}://{shown}:{sockets[0].getsockname()[1]}"
        # It logs every malformed request, with its content.
        logging.getLogger("tornado.general").setLevel(logging.CRITICAL)
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        application = Application(routes, log_function=lambda _: None)
        self._thread = threading.Thread(
            target=self._run, args=(application, sockets, context), name="http", daemon=True
        )
        self._thread.start()

    def _run(
        self, application: Application, sockets: list[socket.socket], context: ssl.SSLContext | None
    ) -> None:
        async def serve() -> None:
            server = _BoundedServer(
                application,
                ssl_options=context,
                idle_connection_timeout=_IDLE_SECONDS,
                body_timeout=_IDLE_SECONDS,
                max_header_size=_LARGEST_REQUEST,
                max_body_size=_LARGEST_REQUEST,
                max_buffer_size=2 * _LARGEST_REQUEST,
                chunk_size=LARGEST_READ,
            )
            server.add_sockets(sockets)
            await self._closing.wait()
            server.stop()
            await server.close_all_connections()

        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(serve())

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()
