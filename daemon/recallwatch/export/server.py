"""What the daemon serves. Answers are made from the latest snapshot, and never wait for the consumer."""

import asyncio
import gzip
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TypeAlias

from recallwatch.export.exposition import CONTENT_TYPE, Exposition
from recallwatch.export.listener import Listener, Request, Response
from recallwatch.export.page.render import render_page
from recallwatch.export.report_json import render_json
from recallwatch.export.snapshot import DaemonHealth, Snapshot
from recallwatch.settings.http import HttpSettings

STUCK_AFTER_SECONDS = 60
_FRESH_FOR_SECONDS = 1
_REST_PER_SECOND_OF_WORK = 10

Handler: TypeAlias = Callable[[Request], Response]


class _Rendering:
    def __init__(self, snapshot: Snapshot, render: Callable[[Snapshot], bytes]) -> None:
        started = time.thread_time()
        self.snapshot = snapshot
        self.body = render(snapshot)
        self.work = time.thread_time() - started
        self.made = time.monotonic()

    @cached_property
    def gzipped(self) -> bytes:
        return gzip.compress(self.body, compresslevel=1)


class _View:
    """One form of the snapshot, rendered when asked for and shared by all who ask."""

    def __init__(
        self,
        latest: Callable[[], Snapshot],
        render: Callable[[Snapshot], bytes],
        content_type: str,
        rest: float,
    ) -> None:
        self._latest = latest
        self._render = render
        self._content_type = content_type
        self._rest = rest
        self._last: _Rendering | None = None

    def __call__(self, request: Request) -> Response:
        snapshot = self._latest()
        if self._last is None or self._is_due(self._last, snapshot):
            self._last = _Rendering(snapshot, self._render)
        body = self._last.gzipped if request.accepts_gzip else self._last.body
        return Response(body, self._content_type, gzipped=request.accepts_gzip)

    def _is_due(self, last: _Rendering, snapshot: Snapshot) -> bool:
        # Rendering competes with the consumer, so a costly view rests in proportion.
        rest = last.work * self._rest if last.work * self._rest > _FRESH_FOR_SECONDS else 0
        unchanged = _FRESH_FOR_SECONDS if snapshot is last.snapshot else 0
        return time.monotonic() - last.made >= max(rest, unchanged)


class Server:
    def __init__(self, settings: HttpSettings) -> None:
        self.ready = False
        self._snapshot = Snapshot([], DaemonHealth(caught_up=False))
        self._last_beat = time.monotonic()
        self._routes: dict[str, tuple[Handler, ThreadPoolExecutor]] = {}
        self._view("/metrics", Exposition().render, CONTENT_TYPE, rest=0)
        self._view("/", lambda snapshot: render_page(snapshot).encode(), "text/html; charset=utf-8")
        self._view("/status.json", lambda snapshot: render_json(snapshot).encode(), "application/json")
        self._listener = Listener(settings, self._answer)
        self.url = self._listener.url

    def publish(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def beat(self) -> None:
        self._last_beat = time.monotonic()

    def route(self, path: str, handler: Handler) -> None:
        """Each path has one thread, so its handler may block, and holds up no other path."""
        self._routes[path] = handler, ThreadPoolExecutor(1, thread_name_prefix=f"http {path}")

    def close(self) -> None:
        self._listener.close()
        for _, worker in self._routes.values():
            worker.shutdown(wait=False, cancel_futures=True)

    def _view(
        self,
        path: str,
        render: Callable[[Snapshot], bytes],
        content_type: str,
        rest: float = _REST_PER_SECOND_OF_WORK,
    ) -> None:
        self.route(path, _View(lambda: self._snapshot, render, content_type, rest))

    async def _answer(self, request: Request) -> Response:
        healthy = time.monotonic() - self._last_beat < STUCK_AFTER_SECONDS
        if request.path in ("/-/healthy", "/-/ready") and not healthy:
            return Response(b"the consumer is stuck\n", status=503)
        if request.path == "/-/healthy":
            return Response(b"healthy\n")
        if request.path == "/-/ready":
            return Response(b"ready\n") if self.ready else Response(b"catching up\n", status=503)
        if request.path not in self._routes:
            return Response(b"not found; try / or /metrics\n", status=404)
        handler, worker = self._routes[request.path]
        return await asyncio.wrap_future(
            worker.submit(
                lambda: Response(b"", status=503) if request.abandoned.is_set() else handler(request)
            )
        )
