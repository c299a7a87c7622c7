"""OpenTelemetry lists its attributes, and wraps each value in the name of its type."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from recallwatch.decode.columns import Column, as_objects
from recallwatch.decode.scalars import FAILED, is_absent
from recallwatch.model.arrays import Ints, run_starts

UNLISTED = ()  # There are attributes, but the wanted one has no value. It is false, and no value of JSON.
_WITHOUT_KEY = (UNLISTED, None, FAILED)  # from a list, from nothing, and from anything else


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


@dataclass(frozen=True)
class AttributeIndex:
    """The attributes of a whole column, which are gone through once however many keys are looked up."""

    entries: Column  # of all the lists, end to end
    keys: list[Any]
    key_of_entry: Ints
    list_of_entry: Ints
    otherwise: Ints  # for each list, which of `_WITHOUT_KEY` it gives
    list_of_row: Ints

    @classmethod
    def of(cls, column: Column) -> "AttributeIndex":
        given = as_objects(column.values)
        lists = [one if type(one) is list else () for one in given]
        entries, numbers = Column(list(chain.from_iterable(lists))), np.arange(len(lists))
        key_of_entry, keys = entries.at(("key",)).distinct()
        list_of_entry = np.repeat(numbers, np.fromiter(map(len, lists), np.int64, len(lists)))
        otherwise = np.array([0 if type(one) is list else 1 if is_absent(one) else 2 for one in given], int)
        list_of_row = numbers if column.codes is None else column.codes
        return cls(entries, keys, key_of_entry, list_of_entry, otherwise, list_of_row)

    def take(self, rows: Ints) -> "AttributeIndex":
        return replace(self, list_of_row=self.list_of_row[rows])

    def find(self, key: str) -> Column:
        """Of two attributes with one key, the first counts."""
        values, codes = [*_WITHOUT_KEY], self.otherwise.copy()
        if key in self.keys:
            is_read = np.bincount(self.list_of_row, minlength=len(codes)) > 0
            found = np.flatnonzero((self.key_of_entry == self.keys.index(key)) & is_read[self.list_of_entry])
            found = found[run_starts(self.list_of_entry[found])]
            codes[self.list_of_entry[found]] = len(values) + np.arange(len(found))
            values += map(unwrapped, self.entries.take(found).at(("value",)).objects())
        return Column(values, codes[self.list_of_row])
