"""The confusion matrices of a task with several classes: each class against the rest, and their sum."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from recallwatch.config.quality import UnitCost
from recallwatch.estimate.cohorts import STRAY_SHARE, ratio
from recallwatch.estimate.estimates import REASON_CODES
from recallwatch.estimate.lots import Placed, distinct
from recallwatch.estimate.matrix import FN, PENDING, TN, Count, Matrix, mapped, take
from recallwatch.estimate.nowcast import Nowcast, Worth, binary_matrix, chosen_rows
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.model.events import POSITIVE
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows
from recallwatch.store.counts.tally import CLASSES
from recallwatch.store.join.vocabulary import ABSENT

_OBSERVED = ("outcomes", "outcome_amounts", "without_amount")


@dataclass(frozen=True)
class ClassCost:
    """For multiclass, where each item has one price."""

    of_negatives: Floats  # what the items would cost if none were positive
    right: Count  # Its amounts are what the rightly flagged ones add to that.
    wrong: Count  # The same for the other positives.
    observed: Floats


@dataclass(frozen=True)
class Classes:
    """The negative class is no class here: it is what "passed" means."""

    micro: Matrix  # the sum over the classes
    whole: Matrix  # of whole items, of which a flagged one is a TP only if it is exactly right
    cost: ClassCost | None
    # For each class that a group has:
    each: Matrix
    group: Ints  # These two have one row, whatever the spans.
    code: Ints


def is_right(rows: Rows) -> Bools:
    right: Bools = (rows["class"] == rows["true_class"]) & (rows["unlike"] == 0)
    return right


def negative_code(counts: Counts) -> int:
    name = counts.monitor.negative_class
    return ABSENT if name is None else counts.codebook.classes.code(name)


def class_codes(counts: Counts) -> list[int]:
    """Every class that was ever counted or is named in the settings, but for the negative one."""
    rows, names = counts.rows(CLASSES), counts.codebook.classes
    codes = {names.code(name) for name in counts.monitor.classes or ()}
    for side in ("class", "true_class"):
        codes.update(np.flatnonzero(np.bincount(rows[side])).tolist())
    return sorted(codes - {ABSENT, negative_code(counts)}, key=names.name)


def class_matrices(nowcast: Nowcast, items: Matrix, tags: Placed | None, classes: int) -> Classes:
    """`items` is the matrix of any class against none. `tags` has a multilabel task's rows for each tag."""
    lots = nowcast.lots
    placed, negative = tags or lots.items, negative_code(lots.evidence.counts)
    rows, group = placed.rows, lots.group[placed.lot]
    # A row counts for the class that was predicted, and once more if another one was missed.
    said = (rows["class"] != ABSENT) & (rows["class"] != negative)
    missed = (rows["true_class"] != ABSENT) & (rows["true_class"] != negative) & ~is_right(rows)
    flags, misses = rows.where(said), chosen_rows(placed, missed)
    (of_cell, code), cell = distinct(
        np.r_[group[said], group[missed]], np.r_[flags["class"], misses.rows["true_class"]]
    )

    def against_the_rest(of_flags: Ints, of_misses: Ints, parent: Ints, times: int, paced: bool) -> Matrix:
        own = Nowcast(lots.other(flags, of_flags, len(parent), ("class",) * (paced and not tags)))
        of_own = binary_matrix(own, chosen_rows(own.lots.items, is_right(flags)))
        count = nowcast.by_cell(misses, of_misses, code if paced and not tags else None).count(
            len(parent), parent, any_decision=True
        )
        whole = take(items, parent)
        every = mapped(np.add, whole.flagged_items, whole.passed_items)
        rest = replace(every.less(of_own.flagged_items, times), weight=whole.passed_items.weight)
        if tags:
            count = replace(count, slack=count.slack * times, waiting=count.waiting * times)
        seen = []
        measures = misses.rows.count, misses.rows.amount, misses.rows.measure("no_amount")
        for name, measure in zip(_OBSERVED, measures, strict=True):
            found, of_whole = getattr(of_own, name).copy(), getattr(whole, name) * times
            found[..., FN] = lots.by_span(misses.block, measure, of_misses, len(parent))
            found[..., PENDING:] = of_whole[..., PENDING:]
            found[..., TN] = of_whole[..., :PENDING].sum(axis=-1) - found[..., :TN].sum(axis=-1)
            seen.append(found)
        caught = of_own.caught
        unlabelled = (caught.reason == REASON_CODES["no_labels"]) & ~lots.unlabelled[:, parent]
        caught = replace(
            caught, reason=np.where(unlabelled, REASON_CODES["flagged_unlabelled"], caught.reason)
        )
        confused = np.zeros_like(count.value)
        return Matrix(of_own.flagged_items, rest, caught, count, seen[0], seen[1], confused, seen[2])

    each = against_the_rest(cell[: len(flags)], cell[len(flags) :], of_cell, 1, True)
    micro = against_the_rest(group[said], group[missed], np.arange(lots.size), classes, False)
    if tags:
        if "unsure" in rows.dimensions:
            micro = _with_unsure(
                micro, lots.by_span(tags.block, tags.count * rows["unsure"], group, lots.size)
            )
        exact = chosen_rows(tags, rows["class"] + rows["true_class"] == ABSENT)
        whole = binary_matrix(nowcast, exact)
        whole = replace(whole, missed=items.missed)
        for name in _OBSERVED:
            getattr(whole, name)[..., [FN, TN]] = getattr(items, name)[..., [FN, TN]]
        return Classes(micro, whole, None, each, of_cell[None], code[None])
    micro = replace(micro, confused=np.maximum(micro.missed.value - items.missed.value, 0))
    positive = rows["truth"] == POSITIVE
    whole = binary_matrix(nowcast, chosen_rows(placed, np.where(rows["flagged"], is_right(rows), positive)))
    return Classes(micro, whole, _class_cost(nowcast, positive), each, of_cell[None], code[None])


def _with_unsure(micro: Matrix, unsure: Floats) -> Matrix:
    """Each of so many tags may be a catch, in place of both a false alarm and a miss."""
    caught, missed = micro.caught, micro.missed
    matters = unsure > STRAY_SHARE * np.minimum(micro.flags, caught.value + missed.value)
    reason = np.where(matters & (caught.reason == 0), REASON_CODES["classes_folded"], caught.reason)
    caught = replace(caught, slack=caught.slack + unsure, waiting=caught.waiting + unsure, reason=reason)
    missed = replace(missed, variance=missed.variance + unsure**2, known=np.maximum(missed.known - unsure, 0))
    return replace(micro, caught=caught, missed=missed)


def _class_cost(nowcast: Nowcast, positive: Bools) -> ClassCost:
    lots = nowcast.lots
    items, counts = lots.items, lots.evidence.counts
    rows, group, right = items.rows, lots.group[items.lot], is_right(items.rows)
    cost, names, negative = counts.monitor.cost, counts.codebook.classes.names, negative_code(counts)

    def prices(true: Ints, unlisted: Callable[[int, int, int], UnitCost]) -> Floats:
        pairs, of_row = distinct(true, rows["class"], right.astype(np.intp))
        found = [
            cost.matrix.get(names[truth] or "", {}).get(names[said] or "") or unlisted(truth, said, alike)
            for truth, said, alike in zip(*(column.tolist() for column in pairs), strict=True)
        ]
        return np.array([(unit.fixed, unit.amount) for unit in found]).reshape(-1, 2)[of_row].T

    if_negative = prices(
        np.full(len(rows), negative), lambda _, said, __: cost.tn if said == negative else cost.fp
    )
    if_negative *= negative != ABSENT
    fixed, by_amount = prices(rows["true_class"], lambda *pair: cost.tp if pair[2] else cost.fn) - if_negative
    added = (fixed * items.count + by_amount * items.amount) * positive
    squares = (
        fixed**2 * items.count + 2 * fixed * by_amount * items.amount + by_amount**2 * rows.amount_squares
    )
    right_ones, wrong_ones = (
        nowcast.by_cell(chosen_rows(items, chosen), group[chosen]).count(
            lots.size, np.arange(lots.size), Worth(added[chosen], np.abs(squares[chosen])), any_decision=True
        )
        for chosen in (positive & right, positive & ~right)
    )
    base = if_negative[0] * items.count + if_negative[1] * items.amount
    seen = (base + added) * (items.marks.silence == 0) * ratio(rows.count, items.count)
    of_negatives, observed = (lots.by_span(items.block, each, group, lots.size) for each in (base, seen))
    return ClassCost(of_negatives, right_ones, wrong_ones, observed)
