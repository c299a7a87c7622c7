"""OpenTelemetry lists its attributes, and wraps each value in the name of its type."""

from itertools import chain
from typing import Any

import numpy as np

from recallwatch.decode.columns import Column, as_objects
from recallwatch.decode.scalars import FAILED, is_absent

UNLISTED = ()  # There are attributes, but the wanted one has no value. It is false, and no value of JSON.


class AttributesPath(tuple[str | int, ...]):
    """A path to lists of attributes, in which only `key` and `value` are read."""

    __slots__ = ()


def unwrapped(value: Any) -> object:
    if type(value) is dict:
        for kind in value:
            return value[kind]
    return FAILED if value else UNLISTED


def attribute_result(found: object) -> object:
    if found is FAILED:
        raise TypeError("these are no attributes")
    return None if found is UNLISTED else found


class AttributeIndex:
    """The attributes of a whole column, which are gone through once however many keys are looked up."""

    def __init__(self, column: Column) -> None:
        given, self._codes = as_objects(column.values), column.codes
        lists = [one if type(one) is list else () for one in given]
        entries = Column(list(chain.from_iterable(lists)))
        self._owners = np.repeat(np.arange(len(lists)), np.fromiter(map(len, lists), np.int64, len(lists)))
        self._key_codes, self._keys = entries.at(("key",)).distinct()
        self._values = entries.at(("value",))
        # What a row without the key gives, as a place in the list that `find` starts with.
        self._otherwise = np.array(
            [0 if type(one) is list else 1 if is_absent(one) else 2 for one in given], int
        )

    def find(self, key: str) -> Column:
        """Of two attributes with one key, the first counts."""
        values, codes = [UNLISTED, None, FAILED], self._otherwise.copy()
        if key in self._keys:
            entries = np.flatnonzero(self._key_codes == self._keys.index(key))
            entries = entries[np.diff(self._owners[entries], prepend=-1) != 0]
            codes[self._owners[entries]] = len(values) + np.arange(len(entries))
            values += map(unwrapped, self._values.take(entries).objects())
        return Column(values, codes if self._codes is None else codes[self._codes])
