"""Taking a batch of values apart, so that each part is converted in one go, and putting it together again."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, chain, pairwise, repeat
from typing import Any, TypeAlias

import msgspec

from recallwatch.decode.columns import attribute_for
from recallwatch.decode.formats.payloads import Wanted
from recallwatch.decode.scalars import MISSING

Convert: TypeAlias = Callable[[list[Any]], list[Any]]  # one result for each value


def by_key(keys: list[Any], values: list[Any], convert: Callable[[Any, list[Any]], list[Any]]) -> list[Any]:
    """Converts the values that share a key together."""
    if keys and keys.count(keys[0]) == len(keys):
        return convert(keys[0], values)
    groups: dict[object, list[Any]] = {key: [] for key in keys}
    for key, value in zip(keys, values, strict=True):
        groups[key].append(value)
    return interleaved(keys, {key: convert(key, group) for key, group in groups.items()})


def interleaved(keys: list[Any], groups: dict[Any, list[Any]]) -> list[Any]:
    """For each key, the next value of its group."""
    remaining = {key: iter(values) for key, values in groups.items()}
    return list(map(next, map(remaining.__getitem__, keys)))


def within_lists(convert: Convert, lists: Sequence[Any]) -> list[list[Any]]:
    return split(convert(list(chain.from_iterable(lists))), map(len, lists))


def split(items: list[Any], lengths: Iterable[int]) -> list[list[Any]]:
    return [items[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]


def records(fields: dict[str, list[Any]], count: int, wanted: Wanted) -> list[Any]:
    """Where only single fields will be read, structs: they are quicker than dicts to make and to read."""
    if wanted:
        columns = (fields.get(name) or repeat(MISSING, count) for name in wanted)
        return list(map(_struct_of(*wanted), *columns))
    wholes: list[dict[str, Any]] = [{} for _ in range(count)]
    for name, values in fields.items():
        for whole, value in zip(wholes, values, strict=True):
            if value is not MISSING:
                whole[name] = value
    return wholes


@lru_cache
def _struct_of(*names: str) -> Callable[..., object]:
    return msgspec.defstruct("Record", list(map(attribute_for, names)), gc=False)
