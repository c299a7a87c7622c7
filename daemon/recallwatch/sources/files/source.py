"""Files and tables as a source for the pipeline."""

from collections.abc import Generator, Iterator, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from recallwatch.sources.files.chunks import Chunk, RowFile, Wish
from recallwatch.sources.files.reading import Spelling, read_chunks
from recallwatch.sources.source import Batch, StreamId


@dataclass(frozen=True)
class FileStreams:
    """The parts of one file, and the streams that its rows go to: two, if it holds its own labels."""

    streams: Sequence[StreamId]
    parts: Sequence[RowFile]
    wish: Wish


@dataclass(frozen=True, eq=False)
class FileRows:
    file: RowFile
    chunk: Chunk

    def __len__(self) -> int:
        return len(self.chunk.rows)


class FileSource:
    """It reads one file after another. Their decoders never wait, so no stream is ever paused."""

    def __init__(self, files: Sequence[FileStreams], spelling: Spelling, *, numbered: bool) -> None:
        """With `numbered`, each row is given its place among those of its stream."""
        self._spelling, self._numbered = spelling, numbered
        self._size = sum(part.input.size or 1 for file in files for part in file.parts)
        self._batches = self._read(files)
        self.share_read = 0.0
        self.rows: dict[StreamId, int] = {}  # how many each stream had, once it has ended

    def poll(self, timeout: float, paused: Set[StreamId]) -> list[Batch[FileRows]] | None:
        return next(self._batches, None)

    def close(self) -> None:
        self._batches.close()

    def _read(self, files: Sequence[FileStreams]) -> Generator[list[Batch[FileRows]], None, None]:
        done = 0
        for file in files:
            place = 0
            for part in file.parts:
                size = part.input.size or 1
                for chunk in self._placed(read_chunks(part, file.wish, self._spelling), place):
                    place = max(place, int(chunk.places.max(initial=0))) if chunk.places is not None else 0
                    self.share_read = (done + size * part.input.share_read) / self._size
                    rows = FileRows(part, chunk)
                    yield [Batch(stream, rows) for stream in file.streams]
                done += size
                part.input.forget_head()
            self.rows |= dict.fromkeys(file.streams, place)
            pa.default_memory_pool().release_unused()

    def _placed(self, chunks: Iterator[Chunk], before: int) -> Iterator[Chunk]:
        """A broken row keeps its place, so that the rows below still meet those of another file."""
        for chunk in chunks:
            if not self._numbered:
                yield chunk
                continue
            gaps = np.sort([*(line for line, _ in chunk.broken), *chunk.empty])
            places = before + 1 + np.arange(len(chunk.lines)) + np.searchsorted(gaps, chunk.lines)
            before += len(chunk.lines) + len(gaps)
            yield replace(chunk, places=places)
