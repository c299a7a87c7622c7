"""The parts of a message that a stream reads: value, key and headers."""

from collections.abc import Iterable

import numpy as np

from recallwatch.batches.messages import Headers, Messages
from recallwatch.decode.columns import Column
from recallwatch.decode.fates import UnreadableError
from recallwatch.decode.formats import (
    TOMBSTONE,
    Format,
    Json,
    Text,
    Wanted,
    parse_within_limit,
    wanted_fields,
)
from recallwatch.decode.frames import EVENT, Frame, split_root
from recallwatch.decode.scalars import MISSING
from recallwatch.settings import streams
from recallwatch.settings.expressions import Steps


class Parser:
    def __init__(self, stream: streams.Stream, paths: Iterable[Steps]) -> None:
        by_root: dict[str, list[Steps]] = {}
        for root, steps in map(split_root, paths):
            by_root.setdefault(EVENT if root == "$message" else root, []).append(steps)
        self._value = _format(stream.format, stream, "value", wanted_fields(by_root.get(EVENT, [])))
        self._key = None
        if key_paths := by_root.get("$key"):
            structured = "json" if stream.format == "text" else stream.format
            name = stream.key_format or (structured if any(key_paths) else "text")
            self._key = _format(name, stream, "key", wanted_fields(key_paths))
        self._reads_headers = "$headers" in by_root
        self._wanted_headers = wanted_fields(by_root.get("$headers", []))
        self.wants_keys = self._key is not None
        self.wants_headers = self._reads_headers or any(
            f and f.wants_headers for f in (self._value, self._key)
        )

    def parse(self, messages: Messages) -> tuple[Frame, dict[int, UnreadableError]]:
        """A key that cannot be read is a missing key: the event is lost only if it needs it."""
        length = len(messages)
        values, faults = parse_within_limit(self._value, messages.values, messages.headers)
        nothing = Column.constant(MISSING, length)
        roots = {EVENT: Column(values), "$key": nothing, "$headers": nothing}
        if self._key and messages.keys is not None:
            roots["$key"] = Column(parse_within_limit(self._key, messages.keys, messages.headers)[0])
        if self._reads_headers and messages.headers is not None:
            roots["$headers"] = Column(self._header_maps(messages.headers))
        tombstone = np.zeros(length, bool)
        tombstone[[row for row, fault in faults.items() if fault is TOMBSTONE]] = True
        return Frame(
            roots, np.arange(length), messages.timestamp.astype(np.int64, copy=False), tombstone
        ), faults

    def _header_maps(self, headers: list[Headers]) -> list[dict[str, str]]:
        wanted = self._wanted_headers
        return [
            {
                name: value.decode("utf-8", "surrogateescape")
                for name, value in pairs
                if (wanted is None or name in wanted) and value is not None
            }
            for pairs in headers
        ]


def _format(name: streams.Format, stream: streams.Stream, part: str, wanted: Wanted) -> Format:
    if name == "json":
        return Json(wanted)
    if name == "text":
        return Text()
    from recallwatch.decode.framing import framed_format

    return framed_format(name, stream.registry, part, wanted)
