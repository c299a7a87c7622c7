"""JSON Lines, and JSON objects in an array or one after another. They are only cut apart here."""

import json
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, compress, islice

import numpy as np

from recallwatch.errors import UsageError
from recallwatch.model.arrays import Ints
from recallwatch.sources.files.chunks import Chunk
from recallwatch.sources.files.inputs import Input

LONGEST_ROW = 64 << 20

_BLOCK = 1 << 19
_SAMPLED_ROWS, _SAMPLED_BLOCKS = 200, 8
_BETWEEN_OBJECTS = b" \t\r\n,[]"


class JsonLines:
    unit, is_json = "line", True

    def __init__(self, input: Input) -> None:
        self.input = input

    @cached_property
    def fields(self) -> list[str]:
        found: dict[str, None] = {}
        blocks = islice((chunk.rows for chunk in self.chunks() if chunk.rows), _SAMPLED_BLOCKS)
        for row in islice(chain.from_iterable(blocks), _SAMPLED_ROWS):
            with suppress(ValueError, RecursionError):
                found |= dict.fromkeys(_paths(json.loads(row), ""))
        return [path for path in found if path]

    def chunks(self) -> Iterator[Chunk]:
        with self.input.open() as stream:
            if self.input.head.startswith(BOM_UTF8):
                stream.read(len(BOM_UTF8))
            rest, line, at_end = b"", 1, False
            while not at_end:
                text = rest + stream.read(max(_BLOCK, len(rest)))
                at_end = len(text) == len(rest)
                chunk, rest, line = self._cut(text, line, at_end)
                if len(rest) > LONGEST_ROW:
                    raise UsageError(f"{self.input.name}, line {line}: a row is over {LONGEST_ROW >> 20} MiB")
                self.input.note_progress()
                yield chunk

    def _cut(self, text: bytes, line: int, at_end: bool) -> tuple[Chunk, bytes, int]:
        """The whole rows in text that starts on `line`; the rest of it; and the line on which that starts."""
        rows = text.split(b"\n" if b"\n" in text else b"\r")
        rest = b"" if at_end else rows.pop()
        after = line + len(rows)
        lines = np.arange(line, after)
        if rows and not min(rows).startswith(b"{"):  # white space sorts before it
            filled = [bool(row.strip()) for row in rows]
            rows, lines = list(compress(rows, filled)), lines[filled]
        return Chunk(rows, lines, longest=len(text)), rest, after


class JsonObjects(JsonLines):
    def _cut(self, text: bytes, line: int, at_end: bool) -> tuple[Chunk, bytes, int]:
        starts, ends = _outermost_braces(text)
        if at_end and text.strip(_BETWEEN_OBJECTS):
            line += text.count(b"\n", 0, len(text) - len(text.lstrip(_BETWEEN_OBJECTS)))
            raise UsageError(f"{self.input.name}, line {line}: the JSON is cut off, or is not an object")
        if at_end and self.input.head.removeprefix(BOM_UTF8).lstrip().startswith(b"[") and b"]" not in text:
            raise UsageError(f"{self.input.name} is cut off: its array is never closed")
        breaks = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
        lines = line + np.searchsorted(breaks, starts)
        opened, closed = starts.tolist(), [0, *ends.tolist()]
        rows = [text[start:end] for start, end in zip(opened, closed[1:], strict=True)]
        gaps = [text[end:start].strip(_BETWEEN_OBJECTS) for end, start in zip(closed, opened, strict=False)]
        broken = [(line, "what stands before this object is not one") for line in compress(lines, gaps)]
        rest = text[closed[-1] :]
        return Chunk(rows, lines, broken, len(text)), rest, line + text.count(b"\n", 0, closed[-1])


def _outermost_braces(text: bytes) -> tuple[Ints, Ints]:
    """Where each complete object starts and ends."""
    if b"\\" in text:
        text = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    characters = np.frombuffer(text, np.uint8)
    braces = np.flatnonzero((characters == ord("{")) | (characters == ord("}")))
    braces = braces[np.searchsorted(np.flatnonzero(characters == ord('"')), braces) % 2 == 0]
    opens = characters[braces] == ord("{")
    depth = np.cumsum(np.where(opens, 1, -1))
    balanced = np.minimum.accumulate(depth) >= 0
    ends = braces[balanced & (depth == 0)] + 1
    return braces[opens & (depth == 1)][: len(ends)], ends


def _paths(value: object, path: str) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from _paths(inner, f"{path}.{name}" if path else name)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        yield from _paths(value[0], f"{path}[0]")
    else:
        yield path
