"""One id can stand for several items, as a customer who is scored every day does.

An id's earliest prediction starts an item, which takes in those that follow within a horizon. The next one
starts the next item. Each prediction is stored with its item's start, which outlasts the forgetting.
A label goes to the latest item that is not after it. Only if no such item is within the horizon does it go
to the next one.
"""

import numpy as np
from numpy.typing import NDArray

from recallwatch.model.arrays import Bools, Ints, Keys, run_starts
from recallwatch.model.events import NO_TIME
from recallwatch.store.join.records import Records

# A label outlives its prediction, and must not pass to the id's next item then. So the store notes, in the
# column `claim`, that an item has it. If the label was stored first, a further record says so.
CLAIMED, CLAIM_ONLY = 1, 2


def item_starts(keys: Keys, times: Ints, horizon: int) -> Ints:
    """For sorted keys: an id's earliest time starts an item, and so does the first one past its horizon."""
    ids = np.cumsum(opens := run_starts(keys)) - 1
    if not len(keys):
        return times
    earliest: Ints = np.minimum.reduceat(times, np.flatnonzero(opens))[ids]
    if (times - earliest <= horizon).all():
        return earliest
    order = np.lexsort((times, ids))
    times = times[order]
    following = np.searchsorted(_places(ids, times), _places(ids, times + horizon), "right")
    opens[1:] |= np.diff(times) > horizon
    newest = np.flatnonzero(opens)
    while len(newest):
        newest = following[newest]
        newest = newest[newest < len(keys)]
        newest = newest[~opens[newest]]
        opens[newest] = True
    earliest[order] = times[opens][np.cumsum(opens) - 1]
    return earliest


def item_keys(predictions: Records, horizon: int) -> Ints:
    """For predictions in key order: a number that is the same for those of one item, and only for them."""
    return _Items(predictions, horizon).of_prediction


def by_item(
    predictions: Records, labels: Records, horizon: int, combined: bool
) -> tuple[Records, Records] | None:
    """The same records with a `key` for each item, in its order, and the id's own in `id_key`.

    None if each id is one item that all of its labels belong to.
    """
    items = _Items(predictions, horizon, combined)
    if not items.has_reused_ids and not labels["claim"].any():
        return None
    before, after, is_claimed = items.candidates(labels)
    is_orphan = ~is_claimed & (labels["claim"] > 0)  # Its item has been forgotten.
    if not items.has_reused_ids and not (is_orphan & (np.maximum(before, after) >= 0)).any():
        return None
    is_early = ~is_claimed & (after >= 0) & ((before < 0) | (items.first[after] - labels["time"] <= horizon))
    item = np.where(is_early, after, before)
    unmatched = len(items.first) + np.arange(labels.size)
    of_label = np.where(is_orphan | (item < 0), unmatched, item)
    return _keyed(predictions, items.of_prediction), _keyed(labels, of_label)


def are_claimed(predictions: Records, labels: Records, horizon: int, combined: bool) -> Bools:
    """Which labels lie within the horizon of an item that is not after them. Both are in key order."""
    return _Items(predictions, horizon, combined).candidates(labels)[2]


def claims_for(labels: Records) -> Records:
    return Records(key=labels["key"], time=labels["time"], claim=np.full(labels.size, CLAIM_ONLY))


def with_claims_applied(stored: Records) -> Records:
    """The labels among stored records that are in key order."""
    if "claim" not in stored or not (is_claim := stored["claim"] == CLAIM_ONLY).any():
        return stored
    places = _places(np.cumsum(run_starts(stored["key"])), stored["time"])
    claims = np.sort(places[is_claim])
    is_claimed = claims.take(np.searchsorted(claims, places), mode="clip") == places
    return Records(stored, claim=np.where(is_claimed, CLAIMED, stored["claim"])).take(~is_claim)


class _Items:
    """The items of predictions that are in key order, by key and then by time.

    Each array ends in one spare entry, so that -1 can be looked up where it stands for no item.
    """

    def __init__(self, predictions: Records, horizon: int, combined: bool = False) -> None:
        """Only where decisions are `combined` does a model's second scoring make its item last longer."""
        self._horizon = horizon
        keys, times = predictions["key"], predictions["time"]
        starts, opens = times - predictions["into_item"], run_starts(keys)
        if "repeat" in predictions and not combined:
            times = np.where(predictions["repeat"], starts, times)
        self.of_prediction, self.has_reused_ids = np.cumsum(opens) - 1, False
        if ((np.diff(starts) != 0) & ~opens[1:]).any():
            # The stored starts of one item may differ a little, and format 1 stored none.
            order = np.lexsort((starts, keys))
            times, starts = times[order], starts[order]
            is_another = ~opens[1:] & (np.diff(starts) > horizon) & (starts[:-1] != NO_TIME)
            self.has_reused_ids = bool(is_another.any())
            opens[1:] |= is_another
            self.of_prediction[order] = np.cumsum(opens) - 1
        firsts = np.flatnonzero(opens)
        self._keys = keys[firsts]
        self.first, self.last = (
            np.append(column if opens.all() else extreme.reduceat(column, firsts), 0)
            for extreme, column in ((np.minimum, starts), (np.maximum, times))
        )

    def _around(self, keys: Keys, times: Ints) -> tuple[Ints, Ints]:
        """For each key and time: the id's last item that is not after it, and its next; -1 for none."""
        if not len(self._keys):
            return np.full(len(keys), -1), np.full(len(keys), -1)
        after = np.searchsorted(self._keys, keys)
        if self.has_reused_ids:
            own = _places(np.searchsorted(self._keys, self._keys), self.first[:-1])
            after = np.searchsorted(own, _places(after, times), "right")
        else:
            after += self.first[after] <= times

        def if_same_id(item: Ints) -> Ints:
            return np.where((self._keys.take(item, mode="clip") == keys) & (item < len(self._keys)), item, -1)

        return if_same_id(after - 1), if_same_id(after)

    def candidates(self, labels: Records) -> tuple[Ints, Ints, Bools]:
        """The items before and after each label, and whether it is within the horizon of the one before."""
        before, after = self._around(labels["key"], labels["time"])
        return before, after, (before >= 0) & (labels["time"] - self.last[before] <= self._horizon)


def _places(ids: Ints, times: Ints) -> NDArray[np.complex128]:
    """numpy orders complex numbers by their real part first, so these sort by id and then by time."""
    places: NDArray[np.complex128] = ids + 1j * times
    return places


def _keyed(records: Records, items: Ints) -> Records:
    keyed = Records(records, key=items.astype(np.uint64), id_key=records["key"])
    return keyed.take(np.argsort(items, kind="stable"))
