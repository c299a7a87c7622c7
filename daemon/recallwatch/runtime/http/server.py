"""What the daemon serves. Answers are made from the latest snapshot, and never wait for the consumer."""

import asyncio
import gzip
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from functools import cached_property

from recallwatch.config.http import HttpSettings
from recallwatch.errors import UsageError
from recallwatch.present.page.render import live_script, render_page
from recallwatch.present.page.runbooks import render_runbooks
from recallwatch.present.prometheus.exposition import CONTENT_TYPE, Exposition
from recallwatch.present.snapshot import DaemonHealth, Snapshot
from recallwatch.present.status_json import Slice, render_status_json
from recallwatch.runtime.http.ingest import Ingest
from recallwatch.runtime.http.listener import HEALTHY, READY, Listener, Request, Response

STUCK_AFTER_SECONDS = 60
_FRESH_FOR_SECONDS = 1
_REST_PER_SECOND_OF_WORK = 10
_MOST_KEPT = 16  # renderings of one route
_HTML = "text/html; charset=utf-8"


class _Rendering:
    def __init__(self, snapshot: Snapshot, render: Callable[[], bytes]) -> None:
        started = time.thread_time()
        self.snapshot = snapshot
        self.body = render()
        self.work = time.thread_time() - started
        self.made = time.monotonic()

    @cached_property
    def gzipped(self) -> bytes:
        return gzip.compress(self.body, compresslevel=1)


class _Route:
    """One form of the snapshot, rendered when asked for and shared by all who ask.

    Each has one thread, so a slow one holds up no other. `render` takes the snapshot, and then the query's
    value for each of `parameters`.
    """

    def __init__(
        self,
        render: Callable[..., bytes],
        content_type: str,
        parameters: tuple[str, ...] = (),
        rest: float = _REST_PER_SECOND_OF_WORK,
    ) -> None:
        self._render, self._parameters = render, parameters
        self._content_type = content_type
        self._rest = rest
        self._kept: dict[tuple[str | None, ...], _Rendering] = {}  # the last one asked for comes last
        self.worker = ThreadPoolExecutor(1, thread_name_prefix="http view")

    def answer(self, request: Request, snapshot: Snapshot, last_beat: float) -> Response:
        if request.abandoned.is_set():
            return Response(b"", status=503)
        arguments = tuple(map(request.query.get, self._parameters))
        rendering = self._kept.pop(arguments, None)
        if rendering is None or self._is_due(rendering, snapshot):
            try:
                rendering = _Rendering(snapshot, lambda: self._render(snapshot, *arguments))
            except UsageError as error:
                return Response(f"{error}\n".encode(), status=400)
        self._kept[arguments] = rendering
        if len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]
        body = rendering.gzipped if request.accepts_gzip else rendering.body
        age = int(time.monotonic() - min(rendering.made, last_beat))
        return Response(body, self._content_type, gzipped=request.accepts_gzip, age=age)

    def _is_due(self, last: _Rendering, snapshot: Snapshot) -> bool:
        # Rendering competes with the consumer, so a costly view rests in proportion.
        rest = last.work * self._rest if last.work * self._rest > _FRESH_FOR_SECONDS else 0
        unchanged = _FRESH_FOR_SECONDS if snapshot is last.snapshot else 0
        return time.monotonic() - last.made >= max(rest, unchanged)


class Server:
    def __init__(self, settings: HttpSettings) -> None:
        self.ready = False
        self._snapshot = Snapshot([], DaemonHealth())
        self._last_beat = time.monotonic()
        self._views = {
            "/metrics": _Route(Exposition().render, CONTENT_TYPE, rest=0),
            "/": _Route(lambda *asked: render_page(*asked).encode(), _HTML, ("monitor", "window")),
            "/live.js": _Route(lambda _: live_script(), "text/javascript; charset=utf-8"),
            "/runbooks": _Route(lambda _: render_runbooks().encode(), _HTML),
            "/status.json": _Route(
                lambda snapshot, *asked: render_status_json(snapshot, Slice(*asked)),
                "application/json",
                tuple(parameter.name for parameter in fields(Slice)),
            ),
        }
        self.ingest = Ingest(settings)
        self._listener = Listener(settings, self._answer, self.ingest)
        self.url = self._listener.url

    def publish(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def beat(self) -> None:
        self._last_beat = time.monotonic()

    def close(self) -> None:
        self._listener.close()
        for view in self._views.values():
            view.worker.shutdown(wait=False, cancel_futures=True)

    async def _answer(self, request: Request) -> Response:
        if request.path in (HEALTHY, READY) and time.monotonic() - self._last_beat >= STUCK_AFTER_SECONDS:
            return Response(b"reading has been stuck for a minute; restart the daemon\n", status=503)
        if request.path == HEALTHY:
            return Response(b"healthy\n")
        if request.path == READY:
            return Response(b"ready\n") if self.ready else Response(b"catching up\n", status=503)
        if not (view := self._views.get(request.path)):
            return Response(b"not found; try / or /metrics\n", status=404)
        answer = view.worker.submit(lambda: view.answer(request, self._snapshot, self._last_beat))
        return await asyncio.wrap_future(answer)
