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
    """A table is added up when it is first read, and follows the shards' changes from then on."""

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
        self._add_up_feeds()

    def follow(self, before: Counts, after: Counts, changes: list[tuple[str, Rows]]) -> bool:
        """Takes a shard's changes. False if its codes have changed too, and the sum must be made anew."""
        if _codes(before) != _codes(after):
            return False
        self._shards = [after if shard is before else shard for shard in self._shards]
        self.advance(after.state.time)
        self._add_up_feeds()
        for table in list(self.tables):
            theirs = self._name_in(after, table)
            self.add(table, self._recoded(table, after, [rows for name, rows in changes if name == theirs]))
        return True

    def rows(self, table: str) -> Rows:
        self._add_up(table)
        return super().rows(table)

    def pieces(self, table: str) -> list[Rows]:
        self._add_up(table)
        return super().pieces(table)

    def size(self, table: str) -> int:
        if table in self.tables:
            return super().size(table)
        return sum(shard.size(self._name_in(shard, table)) for shard in self._shards)

    def _add_up_feeds(self) -> None:
        self.feeds.update({stream: Feed() for stream in self.feeds})
        for shard in self._shards:
            for stream, feed in shard.feeds.items():
                self.feeds.setdefault(stream, Feed()).absorb(feed)

    def _add_up(self, table: str) -> None:
        if table not in self.tables:
            self.tables[table] = Table()
            for shard in self._shards:
                self.add(table, self._recoded(table, shard, shard.pieces(self._name_in(shard, table))))

    def _name_in(self, shard: Counts, table: str) -> str:
        """Empty for a segment that the shard does not have."""
        for field, segment in self.codebook.segments.items():
            if table.split(".")[:2] == segment.column.split("."):
                theirs = shard.codebook.segments.get(field)
                return table.replace(segment.column, theirs.column) if theirs else ""
        return table

    def _recoded(self, table: str, shard: Counts, parts: list[Rows]) -> Rows:
        rows, theirs = stack(parts), self._name_in(shard, table)
        recoded: dict[str, Ints] = {}
        for dimension in rows.dimensions:
            source, target = shard.vocabulary_of(theirs, dimension), self.vocabulary_of(table, dimension)
            if source and target:
                codes = [ABSENT, *(target.code(name or OTHER_NAME) or OTHER for name in source.names[1:])]
                recoded[dimension] = np.array(codes, np.int16)[rows[dimension]]
            elif dimension in ("source", "sources"):
                sources = self._source_codes(shard, as_bits=dimension == "sources")
                recoded[dimension] = sources[rows[dimension]]
        return rows.replace(**recoded)

    def _source_codes(self, shard: Counts, as_bits: bool) -> Ints:
        codes = np.array([self.codebook.sources.index(name) for name in shard.codebook.sources])
        if as_bits:
            bits = np.arange(1 << len(codes))[:, None] >> np.arange(len(codes)) & 1
            codes = bits @ (1 << codes)
        return codes.astype(np.int16)


def _codes(shard: Counts) -> object:
    book = shard.codebook
    vocabularies = [book.models, book.classes, *(segment.values for segment in book.segments.values())]
    return [(one.names, one.overflowed) for one in vocabularies]


def _unite(united: Vocabulary, parts: Sequence[Vocabulary], cap: int) -> None:
    """A name that a full shard has turned away is folded everywhere: its counts would be short."""
    names = [{name for name in part.names[OTHER + 1 :] if name is not None} for part in parts]
    every = set().union(*names)
    whole = every.intersection(*(known for known, part in zip(names, parts, strict=True) if part.overflowed))
    for name in sorted(whole)[:cap]:
        united.admit(name)
    united.overflowed = len(every) > cap or any(part.overflowed for part in parts)
