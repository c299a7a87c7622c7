"""The sum of a monitor's shards, which each have their own codes for names."""

from collections import defaultdict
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
from recallwatch.store.join.codebook import Capped
from recallwatch.store.join.vocabulary import ABSENT, OTHER, OTHER_NAME, Vocabulary

_MANY_BLOCKS = 1000


class MergedCounts(Counts):
    """A table takes in the shards' blocks when it is read, so one that is not costs next to nothing."""

    def __init__(self, monitor: Monitor, shares: Sequence[Share]) -> None:
        shards = [share.counts for share in shares]
        super().__init__(monitor, CountsState(time=max((shard.state.time for shard in shards), default=0)))
        self.configure(monitor)
        self._shares = shares
        book = self.codebook
        for capped in book.capped(monitor):
            _unite(capped, self._vocabularies_of(capped))
        forgotten = self.state.forgotten_when_added
        for shard in shards:
            book.sources += [name for name in shard.codebook.sources if name not in book.sources]
            for length, time in shard.state.forgotten_when_added.items():
                forgotten[length] = max(time, forgotten.get(length, time))
        self.state.rebuilt_from = max((shard.state.rebuilt_from for shard in shards), default=0)
        self._add_up_feeds()

    def follow(self, before: Share, after: Share, changes: Blocks) -> bool:
        """Takes a shard's changes. False if names have changed places, and the sum must be made anew."""
        if before.counts.codebook.codes != after.counts.codebook.codes:
            return False
        self._shares = [after if share is before else share for share in self._shares]
        self.advance(after.counts.state.time)
        self._add_up_feeds()
        for capped in self.codebook.capped(self.monitor):
            if changes and capped.vocabulary.overflowed:
                _weigh(capped.vocabulary, self._vocabularies_of(capped))
                if capped.vocabulary.due_changes(capped.cap, capped.pinned)[0]:
                    return False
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

    def _vocabularies_of(self, capped: Capped) -> list[Vocabulary]:
        theirs = (one for share in self._shares for one in share.counts.codebook.capped(self.monitor))
        return [one.vocabulary for one in theirs if one.what == capped.what]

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
                ours[dimension] = np.array(codes, np.int32)[rows[dimension]]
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


def _unite(capped: Capped, parts: Sequence[Vocabulary]) -> None:
    """The names with the most recent events get the places."""
    united = capped.vocabulary
    _weigh(united, parts)
    room = max(capped.cap - len(set(capped.pinned)), 0)
    for name in sorted(united.waiting, key=lambda name: (-united.waiting[name], name))[:room]:
        united.admit(name)
    _weigh(united, parts)
    united.overflowed = bool(united.waiting) or any(part.overflowed for part in parts)


def _weigh(united: Vocabulary, parts: Sequence[Vocabulary]) -> None:
    """A name that a full shard has no place for cannot get one here: its counts would be short."""
    events: dict[str, float] = defaultdict(float)
    for part in parts:
        for name, count in zip(part.names, part.events, strict=True):
            events[name or OTHER_NAME] += count
    full = [part for part in parts if part.overflowed]
    unplaced = {name: count for name, count in events.items() if not united.code(name)}
    united.waiting = {name: count for name, count in unplaced.items() if all(one.code(name) for one in full)}
    united.events = [events[name] if name else 0.0 for name in united.names]
    united.events[OTHER] += sum(unplaced.values())
