"""A shard's part of a monitor, as every replica holds it."""

from dataclasses import dataclass

from recallwatch.store.counts.counts import Blocks, Counts

_SMALL_BLOCK = 8192  # rows
_MOST_SMALL_BLOCKS = 200


@dataclass(frozen=True, eq=False)
class Share:
    """Its tables stay packed, as they came, and are not in `counts`. Only their sum is ever read."""

    counts: Counts
    blocks: Blocks

    def followed_by(self, counts: Counts, changes: Blocks) -> "Share":
        blocks = self.blocks + changes
        small = [(table, block) for table, block in blocks if len(block) < _SMALL_BLOCK]
        if len(small) <= _MOST_SMALL_BLOCKS:
            return Share(counts, blocks)
        # Each costs time whenever the sum is made anew, however few rows it has.
        summed = Counts(counts.monitor, counts.state)
        for table, block in small:
            summed.add(table, block)
        return Share(counts, [one for one in blocks if len(one[1]) >= _SMALL_BLOCK] + summed.blocks())
