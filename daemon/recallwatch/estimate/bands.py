"""Ranges of the score whose items are labelled at plainly different rates."""

import msgspec
import numpy as np
from scipy.special import xlogy

from recallwatch.model.arrays import Floats, Ints

_MOST_BANDS = 16
# The log likelihood ratio that a cut must gain. An even sample reaches it about once in 100,000 looks.
_PLAIN_DIFFERENCE = 15


class Bands(msgspec.Struct, frozen=True):
    cuts: tuple[int, ...] = ()  # the first score bin of each band but the lowest
    weights: tuple[float, ...] = (1.0,)  # of a label, against the best labelled band's; 0 where none come

    def weights_of(self, bins: Ints) -> Floats:
        return np.array(self.weights)[np.searchsorted(np.array(self.cuts), bins, "right")]


def find_bands(labelled: Floats, due: Floats, *, rates_given: bool) -> Bands:
    """Both are by score bin: the labels, and the items that are old enough to have one.

    Where events carry their sampling rates, those stand, and only ranges with no label are looked for.
    """
    bins = np.flatnonzero(np.maximum(due, labelled) > 0)
    labels, items = (np.concatenate([[0], np.cumsum(column[bins])]) for column in (labelled, due))
    edges, unsplit = [0, len(bins)], [(0, len(bins))]
    while unsplit and len(edges) <= _MOST_BANDS:
        low, high = unsplit.pop(0)
        cuts = np.arange(low + 1, high)
        parts = _fit(labels[cuts] - labels[low], items[cuts] - items[low])
        parts += _fit(labels[high] - labels[cuts], items[high] - items[cuts])
        whole = _fit(labels[high] - labels[low], items[high] - items[low])
        if len(cuts) and parts.max() - whole > _PLAIN_DIFFERENCE:
            edges.append(cut := int(cuts[parts.argmax()]))
            unsplit += [(low, cut), (cut, high)]
    edges.sort()
    shares = np.diff(labels[edges]) / np.maximum(np.diff(items[edges]), 1e-9)
    if len(edges) == 2 or (rates_given and shares.all()):
        return Bands()
    weights = [0.0 if not share else 1.0 if rates_given else shares.max() / share for share in shares]
    return Bands(tuple(bins[edges[1:-1]].tolist()), tuple(map(float, weights)))


def _fit(labels: Floats, items: Floats) -> Floats:
    """The log likelihood of one rate for all, but for a term that cancels."""
    return np.asarray(xlogy(labels, labels / np.maximum(items, np.maximum(labels, 1e-9) / 2)), np.float64)
