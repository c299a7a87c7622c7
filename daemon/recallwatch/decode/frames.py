"""A batch of parsed events, and where each came from."""

from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from recallwatch.config.expressions import VARIABLES, Steps
from recallwatch.decode.columns import Column
from recallwatch.decode.expressions.attributes import AttributeIndex
from recallwatch.decode.scalars import MISSING
from recallwatch.model.arrays import Bools, Ints
from recallwatch.model.events import HashedIds

EVENT = "@"
# A variable, the event, or the path of a field or a header whose column has been collected.
Root: TypeAlias = str | Steps


def split_root(path: Steps) -> tuple[str, Steps]:
    """The variable at which a path starts, or else the event, and the steps from there."""
    return (str(path[0]), path[1:]) if path and path[0] in VARIABLES else (EVENT, path)


def respelt_root(name: str, path: str) -> str:
    """Where a frame holds a column as one field is to read it, since another may need it as written."""
    return f"{name}={path}"


@dataclass(frozen=True)
class Frame:
    roots: dict[Root, Column]
    origin: Ints  # the row of the message
    timestamp: Ints
    tombstone: Bools
    keys: HashedIds = field(default_factory=dict)  # A table's predictions and labels share them.
    indexes: dict[Steps, AttributeIndex] = field(default_factory=dict)  # Expressions share them.

    def __len__(self) -> int:
        return len(self.origin)

    def column(self, path: Steps) -> Column:
        root, steps = split_root(path)
        if root == "$timestamp":
            return Column(self.timestamp.tolist()).at(steps)
        if root == "$index" and root not in self.roots:
            return Column.constant(0, len(self)).at(steps)
        if root == "$message" and root not in self.roots:
            root = EVENT
        if (collected := steps if root == EVENT else path) in self.roots:
            return self.roots[collected]
        return self.roots[root].at(steps) if root in self.roots else Column.constant(MISSING, len(self))

    def with_events(self, events: dict[Root, Column]) -> "Frame":
        """`events` has a row for each message that is no tombstone."""
        if self.tombstone.any():
            events = {root: column.spread(~self.tombstone) for root, column in events.items()}
        return replace(self, roots=events | self.roots, indexes={})

    def where(self, kept: Bools) -> "Frame":
        if kept.all():
            return self
        rows = np.flatnonzero(kept)
        roots = {name: column.take(rows) for name, column in self.roots.items()}
        indexes = {path: index.take(rows) for path, index in self.indexes.items()}
        return Frame(roots, self.origin[rows], self.timestamp[rows], self.tombstone[rows], indexes=indexes)

    def exploded(self, events: list[object], counts: Ints) -> "Frame":
        """Row `i` becomes the next `counts[i]` of the events."""
        rows = np.repeat(np.arange(len(self)), counts)
        roots = {name: column.shared(rows) for name, column in self.roots.items()}
        index = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
        roots["$message"] = roots[EVENT]
        roots["$index"] = Column(list(range(counts.max(initial=0))), index)
        roots[EVENT] = Column(events)
        return Frame(roots, self.origin[rows], self.timestamp[rows], self.tombstone[rows])
