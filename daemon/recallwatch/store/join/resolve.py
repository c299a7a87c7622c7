"""What a set of predictions and labels means. It depends on the set alone, never on the order of reading."""

from dataclasses import dataclass

import numpy as np

from recallwatch.model.arrays import Bools, Ints, expand, run_starts
from recallwatch.model.events import NO_TIME, WITHDRAWN
from recallwatch.store.join.codebook import Codebook
from recallwatch.store.join.combine import one_for_each_model, with_one_decision
from recallwatch.store.join.items import by_item
from recallwatch.store.join.records import Records, concatenate

UNLABELLED = WITHDRAWN

# A label's status.
UNMATCHED, PAST_HORIZON, ON_PASSED, ON_FLAGGED = range(4)

_IN_A_STEP = ("time", "side", "amount", "holdout", "model", "folded_model", "score")
_STATE_IN_A_STEP = ("truth", "sources", "true_class", "true_folded_class", "amount")


@dataclass(frozen=True)
class Resolved:
    items: Records  # the predictions, each with its truth, in the codes of the tables
    # Each change of a deciding prediction's truth: what the prediction has, truth, sources, true_class,
    # delay (until the label arrived), dated_delay (by its own time), and
    # sign: +1 for the state that it entered, -1 for the one that it left.
    steps: Records
    labels: Records  # the labels, each with its status


def resolve(predictions: Records, labels: Records, horizon: int | None, codebook: Codebook) -> Resolved:
    """Both must be in key order."""
    separated = None
    if horizon and predictions.size and (labels.size or not run_starts(predictions["key"]).all()):
        separated = by_item(predictions, labels, horizon, bool(codebook.combine))
    resolved = _resolve(*(separated or (predictions, labels)), horizon, codebook)
    for records in (resolved.items, resolved.labels) if separated else ():
        records["key"] = records.pop("id_key")
    items, steps = map(codebook.in_table_codes, (resolved.items, resolved.steps))
    return Resolved(items, steps, resolved.labels)


def _resolve(predictions: Records, labels: Records, horizon: int | None, codebook: Codebook) -> Resolved:
    """Each key is one item."""
    items = _with_champions(one_for_each_model(predictions, codebook), codebook)
    items, labels = with_one_decision(items, codebook), Records(labels)
    if "holdout" in items:
        items["holdout"] = items["holdout"] * items["side"]  # An item that was passed needs no hold-out.
    if not (items.size and labels.size):
        return Resolved(items, Records(), labels)

    first = np.searchsorted(labels["key"], items["key"], "left")
    count = np.searchsorted(labels["key"], items["key"], "right") - first
    item, label = np.repeat(np.arange(items.size), count), expand(first, count)
    labels["status"] = np.full(labels.size, UNMATCHED)
    labels["status"][label] = PAST_HORIZON
    made, dated = items["time"][item], labels["time"][label]
    timed = (made != NO_TIME) & (dated != NO_TIME)
    lag = labels["lag"][label]
    if horizon and "ahead" in labels:
        dated = _credible_dates(items, labels, item, label, horizon)
        labels["lag"] = labels["lag"].astype(np.int64)
        # An item's models may date it differently, and come in any order.
        np.minimum.at(labels["lag"], label, lag + dated - labels["time"][label])
    delay = np.maximum((dated - made + lag) * timed, 0)
    if horizon:
        counts = ~timed | (np.abs(dated - made) <= horizon)
        if not counts.all():
            labels["apart"], labels["side"] = np.zeros((2, labels.size), np.int64)
            labels["apart"][label] = dated - made
            np.minimum.at(labels["apart"], label, dated - made)
            np.maximum.at(labels["side"], label, items["side"][item])
        item, label, delay = item[counts], label[counts], delay[counts]
    if not len(item):
        return Resolved(items, Records(), labels)
    np.maximum.at(labels["status"], label, ON_PASSED + items["side"][item])

    opens = run_starts(item)
    precedence = _precedence(labels, codebook)
    if not opens.all():
        order = np.lexsort((precedence[label], delay, item))
        label, delay = label[order], delay[order]
    winner, sources, dissent, priced = _truth_so_far(item, label, labels, precedence, codebook.ranking)
    states = Records(
        truth=labels["value"][winner], **{f"true_{n}": labels[n][winner] for n in labels.class_columns}
    )
    states = Records({name: column * (sources > 0) for name, column in states.items()}, sources=sources)
    if dissent.any():
        states["dissent"] = dissent

    closes = np.roll(opens, -1)
    if (has_amount := priced >= 0).any():
        states["amount"] = np.where(has_amount, labels["amount"][priced], items["amount"][item])
        states["zero_amount"] = np.where(has_amount, states["amount"] == 0, items["zero_amount"][item])
    for name, column in states.items():
        items[name] = items[name].astype(np.int64)  # a copy, or zeros for a new column
        items[name][item[closes]] = column[closes]
    if "weight" in labels:
        from_labels = np.zeros(items.size, np.int64)
        np.maximum.at(from_labels, item, labels["weight"][label])
        items["weight"] = np.where(from_labels > 0, from_labels, items["weight"])
    delays = Records(delay=delay, dated_delay=np.clip(labels["time"][label] - items["time"][item], 0, delay))
    return Resolved(items, _steps(items, item, delays, states, opens), labels)


def _credible_dates(items: Records, labels: Records, item: Ints, label: Ints, horizon: int) -> Ints:
    """A label was known by the time that it was written, however far ahead it is dated.

    Where the prediction is dated as far ahead, both are in one time zone, and agree. Where either time would
    count, the label's own stays, since its record's timestamp may have been passed on from the prediction.
    """
    made, dated = items["time"][item], labels["time"][label]
    written = dated - np.maximum(labels["ahead"][label] - items["ahead"][item], 0)
    return np.where((dated - made <= horizon) & (made - written <= horizon), dated, written)


def _with_champions(predictions: Records, codebook: Codebook) -> Records:
    """Labels follow the decision that was acted on, so a shadow's side is its champion's."""
    items = Records(predictions, side=predictions["flagged"])
    opens = run_starts(items["key"])
    if opens.all():
        return items
    group = np.cumsum(opens) - 1
    standing = items["shadow"] << 33 | codebook.model_identities(items)
    if codebook.baseline:
        standing |= (items["model"] != codebook.baseline).astype(np.int64) << 32
    is_champion = standing == np.minimum.reduceat(standing, np.flatnonzero(opens))[group]
    champion = np.flatnonzero(is_champion)[group]
    compared = ~is_champion & (items["shadow"][champion] == 0)
    items["champion"] = items["model"][champion] * compared
    if "folded_model" in items:
        items["folded_champion"] = items["folded_model"][champion] * compared
    items["champion_flagged"] = items["flagged"][champion] * compared
    items["side"] = np.where(compared & (items["shadow"] == 1), items["champion_flagged"], items["flagged"])
    items["contested"] = (
        np.maximum.reduceat(items["flagged"], np.flatnonzero(opens))[group] & 1 - items["side"]
    )
    return items


def _precedence(labels: Records, codebook: Codebook) -> Ints:
    """A distinct number for each label; among one id's, it is higher for the label that wins."""
    precedence = np.arange(labels.size)
    opens = run_starts(labels["key"])
    if len(at := np.flatnonzero(~(opens & np.roll(opens, -1)))):
        rivals = labels.take(at)
        weakest_first = [rivals["amount"], rivals["has_amount"], *codebook.class_identities(rivals)]
        weakest_first += [rivals[name] for name in ("value", "order", "time", "key")]
        precedence[at[np.lexsort(weakest_first)]] = at
    return precedence


def _truth_so_far(
    item: Ints, label: Ints, labels: Records, precedence: Ints, ranking: list[int]
) -> tuple[Ints, Ints, Ints, Ints]:
    """After each of an item's labels in turn: the label that is its truth, the sources that speak, those of
    them that say something else, and the highest-ranked standing label that has an amount (or -1)."""
    by_precedence = np.empty_like(precedence)
    by_precedence[precedence] = np.arange(len(precedence))
    floor = item * (labels.size + 1)  # keeps a running maximum from reaching into the next item
    winner, sources = np.zeros((2, len(item)), np.int64)
    said, priced = {}, np.full(len(item), -1)
    for source in reversed(ranking):
        claims = np.where(labels["source"][label] == source, precedence[label] + 1, 0)
        best = np.maximum.accumulate(floor + claims) - floor
        said[source] = latest = by_precedence[best - 1]
        speaks = (best > 0) & (labels["value"][latest] != WITHDRAWN)
        winner = np.where(speaks, latest, winner)
        sources |= speaks << source
        if "has_amount" in labels:
            priced = np.where(speaks & (labels["has_amount"][latest] == 1), latest, priced)
    dissent = np.zeros(len(item), np.int64)
    if len(rivals := np.flatnonzero(sources & sources - 1)):
        for source, latest in said.items():
            for name in ("value", *labels.class_columns):
                dissent[rivals] |= (labels[name][latest[rivals]] != labels[name][winner[rivals]]) << source
    return winner, sources, dissent & sources, priced


def _steps(items: Records, item: Ints, delays: Records, states: Records, opens: Bools) -> Records:
    deciding = items["shadow"][item] == 0
    labelled = states["truth"] != UNLABELLED
    entered = np.flatnonzero(deciding & labelled)
    left = np.flatnonzero(deciding & ~opens & np.roll(labelled, 1))
    kept = [name for name in items if name in _IN_A_STEP or name.startswith(("segment.", "folded_segment."))]

    def step(at: Ints, state: Ints, sign: int) -> Records:
        return Records(
            {name: items[name][item[at]] for name in kept}
            | {name: states[name][state] for name in _STATE_IN_A_STEP if name in states}
            | {name: column[at] for name, column in delays.items()},
            sign=np.full(len(at), sign),
        )

    return concatenate([step(entered, entered, 1), step(left, left - 1, -1)])
