"""A store's changelog, read back while it is being trimmed."""

import numpy as np
import pytest

from recallwatch.model.messages import Messages
from recallwatch.runtime.cluster.changelog import Changelog, Extent, pack_records
from recallwatch.store.join.records import Records


def messages(numbers):
    """Each has one record, whose key is its number."""
    packed = [next(pack_records(Records(key=np.uint64([n]), time=np.array([n])), n)) for n in numbers]
    keys, values = map(list, zip(*packed, strict=True))
    offsets = np.array(numbers)
    return Messages("topic", offsets * 0, offsets, offsets, values, keys)


@pytest.mark.parametrize(
    ("fetches", "is_whole"),
    [
        ([[0, 1, 2, 3, 4, 5, 6]], True),
        ([[0, 1], [4, 5], [6]], True),
        ([[0, 4, 5, 6]], True),
        ([[5, 6]], False),
        ([[4], [6]], False),
        ([[4, 6]], False),
        ([[4, 5]], False),
        ([[4, 5, 6, 7]], False),
    ],
)
def test_only_the_needed_messages_are_read_and_all_must_be_there(fetches, is_whole):
    changelog = Changelog(Extent(4, 7), horizon=1000)
    keys = [key for numbers in fetches for key in changelog.read(messages(numbers))["key"].tolist()]
    assert changelog.is_read_whole == is_whole
    assert keys == [number for numbers in fetches for number in numbers if number >= 4]
