"""Several batches of one stream as one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from recallwatch.model.events import Decoded, E, Events, Names, Tags


def combine_events(batches: Sequence[E]) -> E:
    combined: E = _combined(batches)
    return combined


def combine_decoded(parts: dict[int, Decoded[E]]) -> Decoded[E]:
    """`parts` are by the row at which each starts."""
    if parts.keys() == {0}:
        return parts[0]
    return Decoded(
        combine_events([part.events for part in parts.values()]),
        [one.at(start + one.row) for start, part in parts.items() for one in part.rejections],
        sum(part.filtered for part in parts.values()),
        max(filter(None, (part.heartbeat for part in parts.values())), default=None),
        [replace(gap, rows=start + gap.rows) for start, part in parts.items() for gap in part.gaps],
    )


def _combined(parts: Sequence[Any]) -> Any:
    first = parts[0]
    if len(parts) == 1 or first is None:
        return first
    if isinstance(first, Events):
        return type(first)(**{name: _combined(_columns(parts, name)) for name in vars(first)})
    if isinstance(first, Names):
        codes: dict[str, int] = {}
        recoded = [
            np.array([codes.setdefault(name, len(codes)) for name in one.values], np.int32).take(one.codes)
            for one in parts
        ]
        return Names(np.concatenate(recoded), list(codes))
    if isinstance(first, Tags):
        return Tags(_combined([one.lengths for one in parts]), _combined([one.names for one in parts]))
    if isinstance(first, dict):  # while replicas differ on a segment, it is left out
        shared = (field for field in first if all(field in one for one in parts))
        return {field: _combined([one[field] for one in parts]) for field in shared}
    return np.concatenate(parts)


def _columns(batches: Sequence[Events], name: str) -> list[Any]:
    """An optional column that only some batches have is filled in for the others."""
    columns = [getattr(batch, name) for batch in batches]
    if all(column is None for column in columns):
        return columns
    if name == "ids":
        return [one or Names.constant("", len(batch)) for batch, one in zip(batches, columns, strict=True)]
    absent = 0 if name == "reading" else np.nan
    return [
        np.full(len(batch), absent) if one is None else one
        for batch, one in zip(batches, columns, strict=True)
    ]
