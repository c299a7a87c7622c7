"""What is saved of a monitor, in a checkpoint or in a cluster's topic, and how it is taken up again."""

import re
from collections.abc import Collection

import cramjam
import msgspec
from xxhash import xxh32_hexdigest

from recallwatch.batches.packing import pack, unpack
from recallwatch.counts.counts import Counts
from recallwatch.counts.feeds import PREDICTIONS, Feed
from recallwatch.counts.rows import Rows
from recallwatch.engine.engine import EngineState
from recallwatch.engine.intake import Progress
from recallwatch.scores.memory import Memory
from recallwatch.settings.monitor import Monitor
from recallwatch.state.meaning import Meaning, meaning_of, refuse_changes, renamed_sources, stream_key

FORMAT_VERSION = 1

_LEAST_BYTES_TO_REWRITE = 1 << 20
_MOST_CHANGES = 2000


class SavedMonitor(msgspec.Struct):
    meaning: Meaning
    engine: EngineState = msgspec.field(default_factory=EngineState)
    progress: dict[str, Progress] = {}  # by stream
    memory: Memory = msgspec.field(default_factory=Memory)

    @property
    def unused_streams(self) -> set[str]:
        return {name for name, feed in self.engine.counts.feeds.items() if not feed.fates["accepted"]}

    @property
    def is_unused(self) -> bool:
        return self.unused_streams == self.engine.counts.feeds.keys()

    def check(self, name: str, monitor: Monitor, accepted: Collection[str]) -> None:
        if not self.is_unused:
            refuse_changes(name, self.meaning, monitor, self.unused_streams, accepted)

    def adopt(self, monitor: Monitor, unused: Collection[str]) -> None:
        """Take the meaning of settings that were checked. No event of the `unused` streams was accepted."""
        meaning = meaning_of(monitor)
        for old, new in renamed_sources(self.meaning, meaning).items():
            if old not in unused and new not in self.engine.counts.codebook.sources:
                self._rename_source(old, new)
        for stream in list(self.progress):
            before, after = self.meaning.get(stream_key(stream), {}), meaning.get(stream_key(stream), {})
            feed = self.engine.counts.feeds[stream]
            if stream in unused and (before != after or feed.fates["rejected"]):
                # Nothing of it was of use, so settings that were put right get to see all of it.
                self.engine.counts.feeds[stream] = Feed()
                del self.progress[stream]
            elif before.get("topic") != after.get("topic"):
                del self.progress[stream]
        self.meaning = meaning
        for stream in (PREDICTIONS, *monitor.source_names):
            self.progress.setdefault(stream, Progress())

    def _rename_source(self, old: str, new: str) -> None:
        counts = self.engine.counts
        counts.codebook.sources[counts.codebook.sources.index(old)] = new
        counts.feeds[new], self.progress[new] = counts.feeds.pop(old), self.progress.pop(old)
        self.meaning[stream_key(new)] = self.meaning.pop(stream_key(old))


class TableLog:
    """Tables are saved as their changed rows, and whole again once the changes outweigh them."""

    def __init__(self) -> None:
        self._whole_bytes = self._changed_bytes = self._changes = 0

    def take(self, counts: dict[str, Counts], *, whole: bool = False) -> tuple[bool, dict[str, bytes]]:
        """Whether these replace all earlier ones, and the packed rows of each monitor that has any."""
        whole |= (
            any(one.journal is None for one in counts.values())
            or self._changed_bytes > 2 * self._whole_bytes + _LEAST_BYTES_TO_REWRITE
            or self._changes > _MOST_CHANGES
        )
        changes = {name: one.take_changes(whole=whole) for name, one in counts.items()}
        packed = {
            name: pack([(table, _squeezed(rows)) for table, rows in each])
            for name, each in changes.items()
            if each
        }
        size = sum(map(len, packed.values()))
        if whole:
            self._whole_bytes, self._changed_bytes, self._changes = size, 0, 0
        else:
            self._changed_bytes += size
            self._changes += 1
        return whole, packed


def _squeezed(rows: Rows) -> bytes:
    return bytes(cramjam.zstd.compress(pack(rows), level=1))


def unpack_tables(packed: bytes) -> list[tuple[str, Rows]]:
    return [(table, Rows(**unpack(bytes(cramjam.zstd.decompress(rows))))) for table, rows in unpack(packed)]


def plain_name(monitor: str) -> str:
    """A monitor's name for a folder or a topic: ASCII, and distinct whatever the letter case."""
    return f"{re.sub('[^A-Za-z0-9-]', '-', monitor)[:40]}-{xxh32_hexdigest(monitor.encode())}"
