"""The one decision of an item that has several predictions. All records here are in key order."""

import numpy as np

from recallwatch.model.arrays import Bools, Ints, group_starts, run_starts
from recallwatch.store.join.codebook import Codebook
from recallwatch.store.join.records import Records

# The values of `several`, on the deciding predictions of an item that nothing says how to combine.
AGREEING, DIFFERING = 1, 2


def one_for_each_model(predictions: Records, codebook: Codebook) -> Records:
    """Of a model's scorings of an item, the one that `combine` picks. Without it, the earliest."""
    if "repeat" not in predictions or not predictions["repeat"].any():
        return predictions
    scoring = [codebook.model_identities(predictions), predictions["key"]]
    if codebook.combine:
        return predictions.take(_picked(predictions, scoring, codebook))
    order = np.lexsort(scoring)
    opens, is_changed = group_starts(scoring, order), np.zeros(predictions.size, bool)
    for name in ("flagged", *predictions.class_columns):
        is_changed |= run_starts(predictions[name][order]) & ~opens
    group = np.cumsum(opens) - 1
    several = np.zeros(predictions.size, np.int64)
    several[order] = DIFFERING * (np.bincount(group, is_changed)[group] > 0)
    several *= 1 - predictions["shadow"]
    return Records(predictions, several=several).take(predictions["repeat"] == 0)


def with_one_decision(items: Records, codebook: Codebook) -> Records:
    """The deciding predictions that `combine` does not pick count as shadows of the one that it picks."""
    opens = run_starts(items["key"])
    if opens.all():
        return items
    items, starts, item = Records(items), np.flatnonzero(opens), np.cumsum(opens) - 1
    if "holdout" in items:
        items["holdout"] = np.maximum.reduceat(items["holdout"], starts)[item]
    deciding = items["shadow"] == 0
    has_rivals = np.bincount(item, deciding)[item] > 1
    if not has_rivals.any():
        return items

    flags = np.bincount(item, deciding * items["flagged"])[item]
    if not codebook.combine:
        differ = (flags > 0) & (flags < np.bincount(item, deciding)[item])
        several = (has_rivals & deciding) * np.where(differ, DIFFERING, AGREEING)
        items["several"] = np.maximum(items["several"], several)
        return items
    picked = np.zeros(items.size, bool)
    picked[deciding] = _picked(items.take(deciding), [item[deciding]], codebook)
    decision = np.maximum.reduceat(items["flagged"] * picked, starts)[item]
    items["shadow"] = (~picked).astype(np.int64)
    items["side"] = np.where(has_rivals, decision, items["side"])
    items["contested"] = np.maximum.reduceat(items["flagged"], starts)[item] & 1 - items["side"]
    return items


def _picked(predictions: Records, groups: list[Ints], codebook: Codebook) -> Bools:
    """One prediction of each group. No tie is left to the order of reading."""
    flagged, score, time = (predictions[name].astype(np.int64) for name in ("flagged", "score", "time"))
    preference = {  # The weakest criterion comes first, and the lowest value wins.
        "any": [time, -score, -flagged],
        "all": [time, score, flagged],
        "first": [score, flagged, time],
        "last": [-score, -flagged, -time],
    }[str(codebook.combine)]
    names = [codebook.model_identities(predictions), *codebook.class_identities(predictions)]
    order = np.lexsort([*names, *preference, *groups])
    picked = np.zeros(predictions.size, bool)
    picked[order[group_starts(groups, order)]] = True
    return picked
