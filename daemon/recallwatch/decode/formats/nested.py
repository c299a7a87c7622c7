"""Taking a batch of values apart, so that each part is converted in one go, and putting it together again."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from typing import Any, TypeAlias

import msgspec
import numpy as np
import pyarrow as pa

from recallwatch.config.expressions import Steps
from recallwatch.decode.columns import Column, all_missing, attribute_for, step_into
from recallwatch.decode.scalars import MISSING
from recallwatch.model import arrow
from recallwatch.model.arrays import Ints

Wanted: TypeAlias = "dict[str, Wanted] | None"  # fields, each with what is wanted of it; None is the whole
Batch: TypeAlias = "list[Any] | arrow.Array | Fields"  # many values; an array has no nulls


@dataclass(frozen=True)
class Fields:
    """Records as a batch for each wanted field, so that no object has to be made for a record."""

    by_name: dict[str, Batch]

    def __len__(self) -> int:
        return len(next(iter(self.by_name.values())))


def records(fields: dict[str, Batch], count: int, wanted: Wanted) -> Batch:
    if wanted:
        return Fields({name: fields[name] if name in fields else [MISSING] * count for name in wanted})
    wholes: list[dict[str, Any]] = [{} for _ in range(count)]
    for name, batch in fields.items():
        for whole, value in zip(wholes, objects_of(batch), strict=True):
            if value is not MISSING:
                whole[name] = value
    return wholes


def objects_of(batch: Batch) -> list[Any]:
    if isinstance(batch, Fields):
        return list(map(_struct_of(*batch.by_name), *map(objects_of, batch.by_name.values())))
    return batch if isinstance(batch, list) else arrow.as_list(batch)


def column_at(batch: Batch, path: Steps) -> Column:
    while isinstance(batch, Fields):
        batch, path = batch.by_name[str(path[0])], path[1:]
    # In a column's array an empty text stands for a missing value, which in a message it does not.
    if not isinstance(batch, list) and arrow.is_text(batch) and not arrow.are_all_filled(batch):
        batch = objects_of(batch)
    if isinstance(batch, list) and all_missing(batch):
        return Column.constant(MISSING, len(batch))
    return Column(batch).at(path)


def objects_at(batch: Batch, path: Steps) -> list[Any]:
    if not isinstance(batch, list):
        return column_at(batch, path).objects()
    for step in path:
        batch = step_into(batch, step)
    return batch


def interleaved(parts: Sequence[Batch], places: Sequence[Ints]) -> Batch:
    """The values of all the parts, in the order of their places. Within a part, the places ascend."""
    if len(parts) <= 1:
        return parts[0] if parts else []
    if len(fields := [part.by_name for part in parts if isinstance(part, Fields)]) == len(parts):
        return Fields({name: interleaved([one[name] for one in fields], places) for name in fields[0]})
    order = np.argsort(np.concatenate(places), kind="stable")
    if len(kinds := {getattr(part, "type", None) for part in parts}) == 1 and None not in kinds:
        return arrow.take(pa.concat_arrays(parts), order)
    return Column(list(chain.from_iterable(map(objects_of, parts)))).take(order).values


def within_lists(convert: Callable[[list[Any]], Batch], lists: Sequence[Any]) -> list[list[Any]]:
    return split(convert(list(chain.from_iterable(lists))), map(len, lists))


def split(batch: Batch, lengths: Iterable[int]) -> list[list[Any]]:
    items = objects_of(batch)
    return [items[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]


@lru_cache
def _struct_of(*names: str) -> Callable[..., object]:
    return msgspec.defstruct("Record", list(map(attribute_for, names)), gc=False)
