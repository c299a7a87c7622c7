"""What the errors of a task with several classes cost."""

import numpy as np

from recallwatch.estimate.analysis import stand_ins
from recallwatch.estimate.analysis.class_cells import ClassCells, is_right, negative_code
from recallwatch.estimate.analysis.populations import distinct
from recallwatch.estimate.analysis.stand_ins import Reading
from recallwatch.estimate.cells import FN, FP, NEGATIVES, POSITIVES, TN, TP, Cells
from recallwatch.estimate.cohorts import ratio, sums
from recallwatch.estimate.formulas import unit_costs
from recallwatch.model.arrays import Floats, Ints
from recallwatch.model.events import POSITIVE


def class_cost(cells: ClassCells) -> tuple[Reading, Floats]:
    """The estimate, and the cost of what was observed."""
    size = len(cells.populations)
    if cells.multiclass:
        priced, population, fixed, by_amount = _by_price(cells)
    else:
        priced, population = cells.summed, np.arange(size)
        fixed, by_amount = (np.tile(unit, (size, 1)) for unit in unit_costs(cells.evidence.monitor.cost))
    totals = priced.totals
    costs = totals.count * fixed + totals.amount * by_amount
    variances = (
        np.abs(fixed) * np.sqrt(totals.variance) + np.abs(by_amount * np.sqrt(totals.amount_variance))
    ) ** 2

    def by_sign(values: Floats) -> Floats:
        return sums((2 * population[:, None] + (costs < 0)).ravel(), values.ravel(), 2 * size).reshape(
            size, 2
        )

    amount = abs(ratio(cells.items.outcome_amounts.sum(), cells.items.outcomes.sum()))
    dearest = float((np.abs(fixed) + np.abs(by_amount) * amount).max(initial=0))
    observed = priced.outcomes[:, :4] * fixed + priced.outcome_amounts[:, :4] * by_amount
    return (
        stand_ins.cost(by_sign(costs), by_sign(variances), dearest, cells.items),
        sums(population, observed.sum(axis=1), size),
    )


def cost_of_passing_all(cells: ClassCells) -> Floats:
    """For multiclass: what it would cost to answer with the negative class every time."""
    monitor, names = cells.evidence.monitor, cells.evidence.counts.codebook.classes.names
    cost, negative = monitor.cost, monitor.negative_class or ""
    misses = [cost.matrix.get(name or "", {}).get(negative, cost.fn) for name in names]
    fixed, by_amount = np.array([(unit.fixed, unit.amount) for unit in misses])[cells.code].T
    each, items = cells.each.totals, cells.items.totals
    missed = each.count[:, POSITIVES].sum(axis=1) * fixed + each.amount[:, POSITIVES].sum(axis=1) * by_amount
    right = cost.matrix.get(negative, {}).get(negative, cost.tn)
    passed: Floats = (items.count * right.fixed + items.amount * right.amount)[:, NEGATIVES].sum(axis=1)
    return cells.by_population(missed) + passed


def _by_price(cells: ClassCells) -> tuple[Cells, Ints, Floats, Floats]:
    """Groups of items that are priced alike, with their populations and the two parts of their prices."""
    evidence, rows = cells.evidence, cells.item_rows.rows
    cost, names, negative = evidence.monitor.cost, evidence.counts.codebook.classes, negative_code(evidence)
    said, true = rows["class"].astype(np.intp), rows["true_class"].astype(np.intp)
    listed = sorted(
        (names.code(truth) * len(names.names) + names.code(prediction), unit.fixed, unit.amount)
        for truth, row in cost.matrix.items()
        for prediction, unit in row.items()
        if names.code(truth) and names.code(prediction)
    )
    keys = np.array([*(key for key, _, _ in listed), np.iinfo(np.int64).max])
    prices = np.array([*zip(*unit_costs(cost), strict=True), *(price for _, *price in listed)])

    def price(truth: Ints | int, unlisted: Ints) -> Ints:
        at = np.searchsorted(keys, key := truth * len(names.names) + said)
        return np.where(keys[at] == key, 4 + at, unlisted)

    groups, group = distinct(
        population=rows["population"],
        if_positive=price(true, np.where(is_right(rows), TP, FN)),
        if_negative=price(negative, np.where(said == negative, TN, FP)),
    )
    population = groups["population"].astype(np.intp)
    priced = cells.sum(cells.item_rows, group, population, rows["flagged"] > 0, rows["truth"] == POSITIVE)
    units = prices[np.column_stack([groups["if_positive"], groups["if_negative"]] * 2)]
    return priced, population, units[..., 0], units[..., 1]
