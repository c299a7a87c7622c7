"""The sum of a monitor's shards, which each have their own codes for names."""

from collections.abc import Sequence

import numpy as np

from recallwatch.batches.arrays import Ints
from recallwatch.counts.counts import Counts, CountsState
from recallwatch.counts.feeds import Feed
from recallwatch.counts.rows import Rows, stack
from recallwatch.counts.table import Table
from recallwatch.join.vocabulary import ABSENT, OTHER, OTHER_NAME, Vocabulary
from recallwatch.settings.monitor import Monitor


class MergedCounts(Counts):
    """A table is added up when it is first read."""

    def __init__(self, monitor: Monitor, shards: Sequence[Counts], now: int) -> None:
        super().__init__(monitor, CountsState(time=max([now, *(shard.state.time for shard in shards)])))
        self.configure(monitor)
        self._shards = shards
        book, limits = self.codebook, monitor.limits
        _unite(book.models, [shard.codebook.models for shard in shards], limits.models)
        _unite(book.classes, [shard.codebook.classes for shard in shards], limits.classes)
        for field, segment in book.segments.items():
            parts = [theirs.values for shard in shards if (theirs := shard.codebook.segments.get(field))]
            _unite(segment.values, parts, limits.segment_values)
        for shard in shards:
            book.sources += [name for name in shard.codebook.sources if name not in book.sources]
            for stream, feed in shard.feeds.items():
                self.feeds.setdefault(stream, Feed()).absorb(feed)

    def rows(self, table: str) -> Rows:
        if table not in self.tables:
            self.tables[table] = Table()
            self.add(table, stack([self._translated(table, shard) for shard in self._shards]))
        return super().rows(table)

    def size(self, table: str) -> int:
        return sum(shard.size(table) for shard in self._shards)

    def _translated(self, table: str, shard: Counts) -> Rows:
        theirs = table
        for field, segment in self.codebook.segments.items():
            if table.split(".")[:2] == segment.column.split("."):
                if field not in shard.codebook.segments:
                    return Rows()
                theirs = table.replace(segment.column, shard.codebook.segments[field].column)
        rows = shard.rows(theirs)
        recoded: dict[str, Ints] = {}
        for dimension in rows.dimensions:
            source, target = shard.vocabulary_of(theirs, dimension), self.vocabulary_of(table, dimension)
            if source and target:
                codes = [ABSENT, *(target.code(name or OTHER_NAME) or OTHER for name in source.names[1:])]
                recoded[dimension] = np.array(codes, np.int16)[rows[dimension]]
            elif dimension in ("source", "sources"):
                recoded[dimension] = self._source_codes(shard, as_bits=dimension == "sources")[
                    rows[dimension]
                ]
        return rows.replace(**recoded)

    def _source_codes(self, shard: Counts, as_bits: bool) -> Ints:
        codes = np.array([self.codebook.sources.index(name) for name in shard.codebook.sources])
        if as_bits:
            bits = np.arange(1 << len(codes))[:, None] >> np.arange(len(codes)) & 1
            codes = bits @ (1 << codes)
        return codes.astype(np.int16)


def _unite(united: Vocabulary, parts: Sequence[Vocabulary], cap: int) -> None:
    """A name that a full shard has turned away is folded everywhere: its counts would be short."""
    names = [{name for name in part.names[OTHER + 1 :] if name is not None} for part in parts]
    every = set().union(*names)
    whole = every.intersection(*(known for known, part in zip(names, parts, strict=True) if part.overflowed))
    for name in sorted(whole)[:cap]:
        united.admit(name)
    united.overflowed = len(every) > cap or any(part.overflowed for part in parts)
    for part in parts:
        for known, newest in zip(part.names, part.newest, strict=True):
            code = united.code(known or OTHER_NAME) or OTHER
            united.newest[code] = max(united.newest[code], newest)
