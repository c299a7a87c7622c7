"""Which of an id's predictions are kept, which are one item, and which is each model's first.

The answer depends on the set of predictions alone. One that is read late may therefore change it for those
that are stored, which then need a new edition.
"""

from typing import NamedTuple

import numpy as np

from recallwatch.model.arrays import Bools, Ints, group_starts, places_in_runs, run_starts
from recallwatch.model.events import NO_TIME
from recallwatch.model.feeds import ACCEPTED, DUPLICATE, REJECTED
from recallwatch.model.time import SECOND
from recallwatch.store.join.codebook import Codebook
from recallwatch.store.join.items import item_keys, item_starts
from recallwatch.store.join.records import Records, merge_by_key

# Of each kind, within a horizon. A placeholder id such as "unknown" must not swamp the join.
MOST_RECORDS_FOR_AN_ID = 256
# Of a model's like decisions on an id, only the earliest in each such part of a horizon is kept.
_SLOTS_IN_A_HORIZON = 60
# Models that score one request log it moments apart. An item that starts so much earlier than its stored
# predictions say is not worth a new edition.
_SAME_MOMENT = SECOND


class Arranged(NamedTuple):
    known: Records  # the stored predictions as they should be now
    is_outdated: Bools  # of each stored one: its id needs a new edition
    added: Records  # the new predictions that are kept
    fates: Ints  # of each new one


def arrange(known: Records, new: Records, horizon: int | None, frontier: int, book: Codebook) -> Arranged:
    """All are in key order, and the new ones of an id in the order of reading."""
    rows = merge_by_key(
        [
            Records(known, row=np.arange(known.size)),
            Records(new, row=known.size + np.arange(new.size), repeat=np.ones(new.size, np.int64)),
        ]
    )
    row = rows.pop("row")
    is_known, stored_start = row < known.size, rows["time"] - rows["into_item"]
    # An item that is partly forgotten stays as it is, or a repeat would count beside its original.
    is_begun = is_known & (stored_start < frontier)
    models = book.model_identities(rows)
    rank = _precedence(rows, models, is_known, is_begun, book)
    decision = [models, *_decision(rows, book)]
    slot = rows["time"] // max(horizon // _SLOTS_IN_A_HORIZON, 1) if horizon else np.zeros_like(row)
    is_kept = is_begun | _are_first([rows["key"], *decision, slot], rank)

    is_crowded = np.zeros(rows.size, bool)
    while True:
        kept = np.flatnonzero(is_kept)
        keys, times = rows["key"][kept], rows["time"][kept]
        starts, items = times, keys
        if horizon:
            starts = item_starts(keys, np.where(is_begun[kept], stored_start[kept], times), horizon)
            items = item_keys(Records(key=keys, time=times, into_item=times - starts), horizon)
        surplus = kept[_surplus(items, [column[kept] for column in decision], row[kept], known.size)]
        if not len(surplus):
            break
        is_crowded[surplus], is_kept[surplus] = True, False

    into_item, repeat = np.zeros((2, rows.size), np.int64)
    into_item[kept] = times - starts
    repeat[kept] = ~_are_first([items, models[kept]], rank[kept])
    into_item[is_begun], repeat[is_begun] = rows["into_item"][is_begun], rows["repeat"][is_begun]

    ids = np.cumsum(run_starts(rows["key"])) - 1
    has_one_item = ~_of_any(ids, kept[1:][(keys[1:] == keys[:-1]) & (items[1:] != items[:-1])])
    moved = (into_item - rows["into_item"]) * bool(horizon)
    is_wrong = ~is_kept | (repeat != rows["repeat"]) | (moved < 0) | (moved > _SAME_MOMENT * has_one_item)
    is_outdated = _of_any(ids, is_known & is_wrong)

    counted, were_counted = (
        np.bincount(ids, which & ((repeats == 0) | bool(book.combine)))
        for which, repeats in ((is_kept, repeat), (is_known, rows["repeat"]))
    )
    fates = np.where(is_crowded, REJECTED, DUPLICATE).astype(np.int8)
    # A prediction that only takes the place of another adds nothing to the counts, and so is a duplicate.
    added = np.flatnonzero(is_kept & ~is_known)
    added = added[np.lexsort((repeat[added], ids[added]))]
    fates[added[places_in_runs(ids[added]) < (counted - were_counted)[ids[added]]]] = ACCEPTED

    into_item = np.where(is_known & ~is_outdated, rows["into_item"], into_item)
    rows = Records(rows, into_item=into_item, repeat=repeat)
    for name in ("into_item", "repeat"):
        if not rows[name].any():
            del rows[name]
    known, new = (rows.take(is_kept & which) for which in (is_known, ~is_known))
    return Arranged(known, is_outdated[is_known], new, fates[~is_known])


def _decision(predictions: Records, book: Codebook) -> list[Ints]:
    """The columns that tell a second scoring by one model from the same prediction sent again."""
    names = ["flagged", *predictions.class_columns, *(("time", "score") if book.combine else ())]
    return [predictions[name] for name in names]


def _precedence(rows: Records, models: Ints, is_known: Bools, is_begun: Bools, book: Codebook) -> Ints:
    """Among one model's predictions for an id, the number is lowest for the earliest.

    What they say decides between those of one time. Only the rows of a file that gives no time go by the
    order of reading.
    """
    rank = np.zeros(rows.size, np.int64)
    order = np.lexsort((models, rows["key"]))
    opens = group_starts([rows["key"], models], order)
    at = np.sort(order[~(opens & np.roll(opens, -1))])
    if len(at):
        rivals = rows.take(at)
        content = [-rivals["ahead"]] if "ahead" in rivals else []
        content += [rivals[name] for name in ("holdout", "weight", "zero_amount", "amount") if name in rivals]
        content += [*book.segment_identities(rivals), *book.class_identities(rivals)]
        content += [rivals["score"], rivals["flagged"]]
        is_timed = rivals["time"] != NO_TIME
        criteria = [~is_known[at], rivals["repeat"], *(column * is_timed for column in content)]
        rank[at[np.lexsort([*criteria, rivals["time"], ~is_begun[at]])]] = np.arange(len(at))
    return rank


def _are_first(groups: list[Ints], rank: Ints) -> Bools:
    order = np.lexsort([rank, *groups])
    is_first = np.zeros(len(rank), bool)
    is_first[order] = group_starts(groups, order)
    return is_first


def _surplus(items: Ints, decision: list[Ints], row: Ints, known: int) -> Bools:
    """The new predictions for whose decisions their item has no room. Those that were read first have it."""
    is_surplus = np.zeros(len(row), bool)
    if np.unique(items, return_counts=True)[1].max(initial=0) > MOST_RECORDS_FOR_AN_ID:
        order = np.lexsort([row, *decision, items])
        opens = group_starts([*decision, items], order)
        firsts = order[opens]
        in_turn = np.lexsort((row[firsts], items[firsts]))
        is_late = np.empty(len(firsts), bool)
        is_late[in_turn] = places_in_runs(items[firsts][in_turn]) >= MOST_RECORDS_FOR_AN_ID
        is_surplus[order] = (is_late & (row[firsts] >= known))[np.cumsum(opens) - 1]
    return is_surplus


def _of_any(ids: Ints, rows: Ints | Bools) -> Bools:
    """For each row: whether its id has one of these rows."""
    return (np.bincount(ids[rows], minlength=len(ids)) > 0)[ids]
