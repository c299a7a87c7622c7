"""Gives the places under a cap to the names with the most recent events, whenever they come.

A name that gets a place brings all its remembered items along. One that loses it is added to `(other)`.
"""

from collections.abc import Callable

import numpy as np

from recallwatch.model.arrays import Bools, Ints, Keys
from recallwatch.model.time import SECOND
from recallwatch.store.counts.counts import Counts
from recallwatch.store.join.codebook import Capped
from recallwatch.store.join.joiner import Joiner
from recallwatch.store.join.vocabulary import OTHER, hashes

_KEYS_AT_ONCE = 1 << 16
_HALF_LIVES_IN_A_HORIZON, _FADINGS_IN_A_HORIZON = 4, 32
_RECORDS_FOR_A_ROW, _RECORDS_FOR_A_MILLISECOND = 10, 2000


def fade_names(counts: Counts) -> None:
    """Lets the events of the past count for less, as time passes."""
    state, horizon = counts.state, counts.monitor.horizon
    if horizon and (age := state.time - state.faded_at) > horizon // _FADINGS_IN_A_HORIZON:
        state.faded_at = state.time
        for capped in counts.codebook.capped(counts.monitor):
            capped.vocabulary.fade(0.5 ** (age / horizon * _HALF_LIVES_IN_A_HORIZON))


def pause_between_reassignments(counts: Counts, joiner: Joiner) -> int:
    """Each reads the tables and a column of every record, which must stay a small share of the work."""
    records, rows = (sum(map(len, parts.values())) for parts in (joiner.stores, counts.tables))
    return SECOND + (records + _RECORDS_FOR_A_ROW * rows) // _RECORDS_FOR_A_MILLISECOND


def reassign_places(counts: Counts, joiner: Joiner) -> None:
    for capped in counts.codebook.capped(counts.monitor):
        going, coming = capped.vocabulary.due_changes(capped.cap, capped.pinned)
        if going:
            counts.recode(capped.vocabulary, dict.fromkeys(going, OTHER))
            capped.vocabulary.vacate(going)
        if coming:
            keys = _keys_with(coming, capped, joiner)
            _count(keys, counts, joiner, sign=-1)
            capped.vocabulary.seat(coming)
            _count(keys, counts, joiner, sign=1)


def _keys_with(names: list[str], capped: Capped, joiner: Joiner) -> Keys:
    """The ids of which some record has one of these names."""
    wanted, named = hashes(names), set(names)
    codes = [code for code, name in enumerate(capped.vocabulary.record_names) if name in named]

    def test_for(column: str) -> Callable[[Ints], Bools] | None:
        if column.removeprefix("folded_") == capped.column or column.startswith(f"folded_{capped.column}."):
            values = codes if column == capped.column else wanted
            return (lambda found: np.isin(found, values)) if len(values) else None
        if capped.column == "class" and column.startswith("tags.") and codes:
            bits = np.uint64(sum(1 << code % 64 for code in codes if column == f"tags.{code // 64}"))
            return lambda found: (found.view(np.uint64) & bits) != 0
        return None

    found = [keys for store in joiner.stores.values() for keys in store.keys_where(test_for)]
    return np.unique(np.concatenate([np.zeros(0, np.uint64), *found]))


def _count(keys: Keys, counts: Counts, joiner: Joiner, sign: int) -> None:
    for start in range(0, len(keys), _KEYS_AT_ONCE):
        predictions, labels = joiner.find(keys[start : start + _KEYS_AT_ONCE])
        resolved = joiner.resolve(predictions, labels)
        counts.count_items(*((resolved, None) if sign < 0 else (None, resolved)))
        counts.count_traffic(predictions, sign)
