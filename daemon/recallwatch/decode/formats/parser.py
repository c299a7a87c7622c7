"""The parts of a message that a stream reads: value, key and headers."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from recallwatch.config import streams
from recallwatch.config.expressions import Steps
from recallwatch.decode.collector import ColumnCollector
from recallwatch.decode.columns import Column
from recallwatch.decode.formats.nested import Wanted, column_at, objects_at, objects_of
from recallwatch.decode.formats.payloads import (
    TOMBSTONE,
    Faults,
    Format,
    Json,
    Payloads,
    SchemaMissingError,
    Text,
    are_sound,
    parse_within_limit,
    wanted_fields,
)
from recallwatch.decode.frames import EVENT, Frame, Root, split_root
from recallwatch.decode.scalars import MISSING
from recallwatch.model.messages import Headers, Messages

T = TypeVar("T")


class Parser:
    """The topic's formats are set up on first use, so that files need no registry and no extra."""

    def __init__(self, stream: streams.StreamSettings, paths: Iterable[Steps]) -> None:
        self._stream = stream
        self._paths: dict[str, list[Steps]] = {EVENT: []}
        for root, steps in map(split_root, paths):
            self._paths.setdefault(EVENT if root == "$message" else root, []).append(steps)
        # With `each`, the events' paths start inside a list, so the messages have to stay objects.
        self._is_collected = not stream.each and wanted_fields(self._paths[EVENT]) is not None
        self._json_lines = Json(wanted_fields(self._paths[EVENT]))
        self.wants_keys = "$key" in self._paths
        self._is_retry = False

    @property
    def wants_headers(self) -> bool:
        formats = [self._value, self._key] if self.wants_keys else [self._value]
        return "$headers" in self._paths or any(format.wants_headers for format in formats)

    @cached_property
    def _value(self) -> Format:
        return self._format(self._stream.format, "value", wanted_fields(self._paths[EVENT]))

    @cached_property
    def _key(self) -> Format:
        stream, paths = self._stream, self._paths["$key"]
        structured = "json" if stream.format == "text" else stream.format
        return self._format(
            stream.key_format or (structured if any(paths) else "text"), "key", wanted_fields(paths)
        )

    def _format(self, name: streams.Format, part: str, wanted: Wanted) -> Format:
        if name == "json":
            return Json(wanted)
        if name == "text":
            return Text()
        from recallwatch.decode.formats.framing import framed_format

        return framed_format(name, self._stream, part, wanted)

    def with_schemas(self, messages: Messages, read: Callable[[], T]) -> T:
        """`read` parses these messages. This raises RegistryUnavailable until their schemas are there."""
        parts = [(self._value, messages.values)]
        if self.wants_keys and messages.keys is not None:
            parts.append((self._key, messages.keys))
        is_retry, self._is_retry = self._is_retry, True
        while True:
            for format, _ in parts:
                format.begin_batch(is_retry=is_retry)
            try:
                result = read()
            except SchemaMissingError:
                is_retry = True
                for format, payloads in parts:
                    format.fetch_schemas(payloads, messages.headers)
            else:
                self._is_retry = False
                return result

    def parse_rows(self, rows: list[bytes], longest: int) -> tuple[dict[Root, Column], Faults]:
        """A file's rows are JSON, whatever the topic's format is."""
        return self._events(self._json_lines, rows, None, longest)

    def parse(self, messages: Messages) -> tuple[Frame, dict[Root, Column], Faults]:
        """Every message without its value; the values that can be read; and why the others cannot.

        A key that cannot be read is a missing key: the event is lost only if it needs it.
        """
        length, roots = len(messages), dict[Root, Column]()
        events, faults = self._events(self._value, messages.values, messages.headers, messages.longest_value)
        if self.wants_keys and messages.keys is not None:
            keys, lost = parse_within_limit(self._key, messages.keys, messages.headers)
            column = Column(objects_of(keys))
            roots["$key"] = column.spread(are_sound(lost, length)) if lost else column
        if "$headers" in self._paths and messages.headers is not None:
            roots |= self._headers(messages.headers)
        tombstone = np.zeros(length, bool)
        tombstone[[row for row, fault in faults.items() if fault is TOMBSTONE]] = True
        timestamp = messages.timestamp.astype(np.int64, copy=False)
        return Frame(roots, np.arange(length), timestamp, tombstone), events, faults

    def _events(
        self, format: Format, payloads: Payloads, headers: Sequence[Headers] | None, longest: int
    ) -> tuple[dict[Root, Column], Faults]:
        """The sound events, as objects or as a column for each path."""
        step = format.payloads_at_once
        if not self._is_collected or len(payloads) <= step:
            batch, faults = parse_within_limit(format, payloads, headers, longest)
            if self._is_collected and not isinstance(batch, list):
                return {path: column_at(batch, path) for path in self._paths[EVENT]}, faults
            return {EVENT: Column(objects_of(batch))}, faults
        collectors, faults = {path: ColumnCollector() for path in self._paths[EVENT]}, {}
        for start in range(0, len(payloads), step):
            rows = slice(start, start + step)
            batch, found = parse_within_limit(format, payloads[rows], headers and headers[rows], longest)
            faults |= {start + row: fault for row, fault in found.items()}
            for path, collector in collectors.items():
                if path[0] in format.absent_so_far:
                    collector.add_absent(len(batch))
                else:
                    collector.add(objects_at(batch, path))
            del batch  # so that the next slice can have its memory
        return {path: collector.column() for path, collector in collectors.items()}, faults

    def _headers(self, headers: Sequence[Headers]) -> dict[Root, Column]:
        """A column for each path, unless the headers are wanted as a whole."""
        from recallwatch.sources.kafka.headers import FetchedHeaders  # files do without numba

        if wanted_fields(paths := self._paths["$headers"]) is None:
            maps = [{name: _text(value) for name, value in pairs if value is not None} for pairs in headers]
            return {"$headers": Column(maps)}
        fetched, columns = FetchedHeaders.of(headers), dict[Root, Column]()
        for path in dict.fromkeys(paths):
            codes, values = fetched.named(str(path[0])).distinct()
            columns["$headers", *path] = column_at(
                Column(list(map(_text, values)), codes).objects(), path[1:]
            )
        return columns


def _text(value: bytes | None) -> object:
    return MISSING if value is None else value.decode("utf-8", "surrogateescape")
