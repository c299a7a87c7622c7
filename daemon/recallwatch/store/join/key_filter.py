"""A blocked Bloom filter: one memory read tells that a run lacks a key, 199 times in 200."""

import numpy as np

from recallwatch.model.arrays import Ints, Keys, run_starts

_KEYS_PER_WORD = 4
_pairs = np.arange(1 << 12, dtype=np.uint64)
_TWO_BITS = 1 << (_pairs & 63) | 1 << (_pairs >> 6)


def word_count(keys: int) -> int:
    return keys // _KEYS_PER_WORD + 1


def word_of(key: int, words: int) -> int:
    return (key >> 32) * words >> 32


class Probe:
    """Sorted keys, prepared once for any number of filters."""

    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        low = keys.view(np.int64)
        self._bits = _TWO_BITS.take(low & 0xFFF) | _TWO_BITS.take(low >> 12 & 0xFFF)
        self._high = (keys >> 32).view(np.int64)

    def _places(self, words: int) -> Ints:
        # Words are in key order, so that sorted keys walk through memory one way.
        at: Ints = self._high * words
        at >>= 32
        return at

    def filter_part(self, words: int, first: int, end: int) -> Keys:
        """The words from `first` up to `end`, among which the keys lie, of a filter of so many words."""
        part, at = np.zeros(end - first, np.uint64), self._places(words) - first
        starts = np.flatnonzero(run_starts(at))
        part[at[starts]] = np.bitwise_or.reduceat(self._bits, starts)
        return part

    def maybe_in(self, words: Keys) -> Keys:
        found = words.take(self._places(len(words)))
        found &= self._bits
        keys: Keys = self.keys[found == self._bits]
        return keys
