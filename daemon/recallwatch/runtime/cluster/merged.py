"""The sum of a monitor's shards, which each have their own codes for names."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.model.arrays import Ints
from recallwatch.model.feeds import Feed
from recallwatch.runtime.cluster.share import Share
from recallwatch.store.counts.counts import Blocks, Counts, CountsState
from recallwatch.store.counts.rows import Rows
from recallwatch.store.counts.table import Foreign, Table
from recallwatch.store.counts.tally import recoded
from recallwatch.store.join.vocabulary import ABSENT, OTHER, OTHER_NAME, Vocabulary

_MANY_BLOCKS = 1000


class MergedCounts(Counts):
    """A table takes in the shards' blocks when it is read, so one that is not costs next to nothing."""

    def __init__(self, monitor: Monitor, shares: Sequence[Share]) -> None:
        shards = [share.counts for share in shares]
        super().__init__(monitor, CountsState(time=max((shard.state.time for shard in shards), default=0)))
        self.configure(monitor)
        self._shares = shares
        book, limits = self.codebook, monitor.limits
        _unite(book.models, [shard.codebook.models for shard in shards], limits.models)
        _unite(book.classes, [shard.codebook.classes for shard in shards], limits.classes)
        for field, segment in book.segments.items():
            parts = [theirs.values for shard in shards if (theirs := shard.codebook.segments.get(field))]
            _unite(segment.values, parts, limits.segment_values)
        forgotten = self.state.forgotten_when_added
        for shard in shards:
            book.sources += [name for name in shard.codebook.sources if name not in book.sources]
            for length, time in shard.state.forgotten_when_added.items():
                forgotten[length] = max(time, forgotten.get(length, time))
        self.state.rebuilt_from = max((shard.state.rebuilt_from for shard in shards), default=0)
        self._add_up_feeds()

    def follow(self, before: Share, after: Share, changes: Blocks) -> bool:
        """Takes a shard's changes. False if its codes have changed too, and the sum must be made anew."""
        if _codes(before.counts) != _codes(after.counts):
            return False
        self._shares = [after if share is before else share for share in self._shares]
        self.advance(after.counts.state.time)
        self._add_up_feeds()
        for name, table in list(self.tables.items()):
            self._take(name, after.counts, changes)
            if table.unsummed > max(sum(len(share.blocks) for share in self._shares), _MANY_BLOCKS):
                del self.tables[name]  # nobody reads it, and a fresh start would be less work
        return True

    def adopt_sums(self, frozen: Counts) -> None:
        super().adopt_sums(frozen)
        for table in frozen.tables:  # it is being read, so it is worth following from now on
            self._add_up(table)

    def rows(self, table: str) -> Rows:
        self._add_up(table)
        return super().rows(table)

    def pieces(self, table: str) -> Sequence[Rows]:
        self._add_up(table)
        return super().pieces(table)

    def size(self, table: str) -> int:
        self._add_up(table)
        return super().size(table)

    def _add_up_feeds(self) -> None:
        self.feeds.update({stream: Feed() for stream in self.feeds})
        for share in self._shares:
            for stream, feed in share.counts.feeds.items():
                self.feeds.setdefault(stream, Feed()).absorb(feed)

    def _add_up(self, table: str) -> None:
        if table not in self.tables:
            self.tables[table] = Table()
            for share in self._shares:
                self._take(table, share.counts, share.blocks)

    def _take(self, table: str, shard: Counts, blocks: Blocks) -> None:
        theirs = self._name_in(shard, table)
        for name, block in blocks:
            if name == theirs:
                self.add(table, Foreign(block, partial(self._recoded, table, shard)))

    def _name_in(self, shard: Counts, table: str) -> str:
        """Empty for a segment that the shard does not have."""
        for field, segment in self.codebook.segments.items():
            if table.split(".")[:2] == segment.column.split("."):
                theirs = shard.codebook.segments.get(field)
                return table.replace(segment.column, theirs.column) if theirs else ""
        return table

    def _recoded(self, table: str, shard: Counts, rows: Rows) -> Rows:
        theirs = self._name_in(shard, table)
        ours: dict[str, Ints] = {}
        for dimension in rows.dimensions:
            source, target = shard.vocabulary_of(theirs, dimension), self.vocabulary_of(table, dimension)
            if source and target:
                codes = [ABSENT, *(target.code(name or OTHER_NAME) or OTHER for name in source.names[1:])]
                ours[dimension] = np.array(codes, np.int16)[rows[dimension]]
            elif dimension in ("source", "sources", "dissent"):
                sources = self._source_codes(shard, as_bits=dimension != "source")
                ours[dimension] = sources[rows[dimension]]
        return recoded(rows, ours)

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
