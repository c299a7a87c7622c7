"""The rows of a file into events, through the mapping that topics use."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from recallwatch.decode.decoder import Decoder
from recallwatch.decode.frames import split_root
from recallwatch.model.arrays import Bools
from recallwatch.model.events import Decoded, E, Rejection
from recallwatch.sources.files.chunks import Chunk, RowFile
from recallwatch.sources.files.formats import open_rows
from recallwatch.sources.files.inputs import Input

_LINES_IN_A_PART = 1 << 40


@dataclass(frozen=True)
class Spelling:
    """What the user says of the files, where they cannot say it themselves."""

    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None


def open_file(input: Input, decoder: Decoder[Any], spelling: Spelling) -> RowFile:
    """A column may hold a whole object, or be named after a path into one."""
    paths = [split_root(path)[1] for path in decoder.inputs]
    wanted = {".".join(map(str, path[:length])) for path in paths for length in range(1, len(path) + 1)}
    return open_rows(input, wanted, spelling.encoding)


def read_chunks(file: RowFile, decoder: Decoder[Any], spelling: Spelling, task: str) -> Iterator[Chunk]:
    from recallwatch.sources.files.cells import CellReader
    from recallwatch.sources.files.delimited import Delimited

    if not isinstance(file, Delimited):
        return file.chunks()
    cells = CellReader(
        file, decoder.paths, yes_or_no=task == "binary", decimal=spelling.decimal, order=spelling.dates
    )
    return (cells.respelt(chunk) if len(chunk.rows) else chunk for chunk in file.chunks())


def with_row_ids(chunk: Chunk, part: int) -> Chunk:
    """For a file in which each row holds its own label, and so needs no id."""
    ids = chunk.lines + part * _LINES_IN_A_PART
    if isinstance(rows := chunk.rows, list):
        pairs = zip(ids.tolist(), rows, strict=True)
        return replace(chunk, rows=[row.replace(b"{", b'{"id":%d,' % id, 1) for id, row in pairs])
    return replace(chunk, rows=rows.append_column("id", pa.array(ids)))


def decode_chunk(chunk: Chunk, decoder: Decoder[E], now: int) -> Decoded[E]:
    """The `row` of each rejection is its line in the file."""
    decoded = decoder.decode_chunk(chunk, now).decoded
    lines = chunk.lines[[rejection.row for rejection in decoded.rejections]].tolist()
    rejections = [
        Rejection(line, rejection.reason, rejection.detail)
        for line, rejection in zip(lines, decoded.rejections, strict=True)
    ]
    rejections += [Rejection(line, "malformed", detail) for line, detail in chunk.broken]
    return replace(decoded, rejections=rejections)


def only(decoded: Decoded[E], kept: Bools) -> Decoded[E]:
    """The other events count as filtered."""
    if kept.all():
        return decoded
    events = decoded.events.take(np.flatnonzero(kept))
    return replace(decoded, events=events, filtered=decoded.filtered + len(kept) - len(events))
