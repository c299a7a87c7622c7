"""From weighed rows to the cells of groups: each label is scaled up to the items that it stands for."""

from dataclasses import dataclass

import numpy as np

from recallwatch.estimate.cells import DOUBTS, NEGATIVES, POSITIVES, Cells, CellTotals
from recallwatch.estimate.cohorts import STRAY_SHARE, ratio, sums
from recallwatch.estimate.weights import (
    ALIGNED,
    AMOUNT,
    AMOUNT_SQUARES,
    BLIND,
    COUNT,
    MASS,
    MASS_AMOUNT,
    NOISE,
    REPORTED,
    SAMPLED,
    SEEN,
    SEEN_SQUARES,
    SENSITIVITY,
    SQUARES,
    TOTALS,
    UNSAMPLED,
    WATCHED,
    Weighed,
)
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.store.join.resolve import UNLABELLED

_LEAST_EVIDENCE = 0.02  # of what a side will have in the end


@dataclass(frozen=True)
class Scales:
    """What is known of each population. Most arrays are by way, then by `2 * population + side`."""

    exact: Bools  # no item lacks its label, so nothing is weighted
    labels: Floats  # multiplies the weight of a label
    mass: Floats  # multiplies what needs no label to stand for it
    unit: Floats
    lean: Floats
    error: Floats  # of the delay correction, relative to the positives
    gap: Ints  # the doubt where the side has too few labels to scale up; not by way
    doubt: Ints  # that or any other
    unsure: Floats  # the items without a label, and their amount
    nearly_settled: Bools  # so few items wait that a warm-up withholds nothing


def scale(weighed: Weighed, population: Ints, size: int, drift: float) -> Scales:
    rows, role = weighed.rows, weighed.rows["role"]
    stratum = 2 * population + rows["side"]

    def total(values: Floats) -> Floats:
        return sums(stratum, values, 2 * size)

    def both_sides(values: Floats) -> Floats:
        return np.repeat(values[::2] + values[1::2], 2)

    unsure = np.array([total(measure * rows["unsure"]) for measure in (rows.count, rows.amount)])
    scaled = role < REPORTED
    mass, seen, seen_squares, noise, sensitivity = (
        np.array([total(way[measure] * scaled) for way in weighed.measures])
        for measure in (MASS, SEEN, SEEN_SQUARES, NOISE, SENSITIVITY)
    )
    sampled, watched, unsampled = (
        total(rows.count * (role == kind)) for kind in (SAMPLED, WATCHED, UNSAMPLED)
    )
    early = (seen[TOTALS] < _LEAST_EVIDENCE * (sampled + watched)) | (seen[ALIGNED] <= 0) & (
        mass[ALIGNED] > 0
    )
    unlabelled = np.tile([DOUBTS.index("passed_unlabelled"), DOUBTS.index("flagged_unlabelled")], size)
    gap = np.where((unsampled > 0) & (sampled == 0), unlabelled, early * DOUBTS.index("too_early"))
    gap *= unsure[0] > 0
    doubt = gap.copy()
    nearly_settled = unsure[0] <= STRAY_SHARE * watched
    np.maximum.at(doubt, stratum, _own_doubts(weighed, nearly_settled[stratum]))

    # Where a side has a gap there is nothing to align the other with, so its totals serve.
    aligned_mass = both_sides(total(weighed.measures[ALIGNED, MASS]))
    to_size = np.array([np.ones(2 * size), ratio(both_sides(total(rows.count)), aligned_mass)])
    exact = np.array([unsure[0] == 0, both_sides(unsure[0]) == 0])
    labels = ratio(mass, seen) * to_size
    return Scales(
        exact,
        labels,
        to_size,
        np.where(exact | (gap > 0), 1, ratio(labels * seen_squares, seen, 1)),
        ~exact * ratio(unsampled, sampled + unsampled) / 2,
        ~exact * ratio(np.hypot(noise, drift * sensitivity), seen),
        gap,
        doubt,
        unsure,
        nearly_settled,
    )


def _own_doubts(weighed: Weighed, nearly_settled: Bools) -> Ints:
    doubt = weighed.rows["doubt"]
    return np.where(nearly_settled & (doubt == DOUBTS.index("warming_up")), 0, doubt)


def sum_cells(
    weighed: Weighed,
    group: Ints,
    size: int,
    flagged: Bools,
    positive: Bools,
    scales: Scales,
    population: Ints | None,
    dispersion: float,
) -> Cells:
    """`population` is that of each group, or None where each group is one."""
    rows, role = weighed.rows, weighed.rows["role"]
    whole = population is None
    home = np.arange(size) if population is None else population
    stratum, column = 2 * home[group] + rows["side"], 2 * group + ~flagged
    sides: Ints = np.add.outer(2 * home, [1, 0])  # the stratum of each group's flagged and passed items
    cell, unsure = 2 * column + ~positive, rows["unsure"] > 0

    def by_decision(values: Floats) -> Floats:
        return sums(column, values, 2 * size).reshape(size, 2)

    def by_cell(values: Floats) -> Floats:
        return sums(cell, values, 4 * size).reshape(size, 4)

    def highest(values: Floats | Ints, start: Floats | Ints) -> Floats:
        found = start.astype(np.float64).ravel()
        np.maximum.at(found, column, values.astype(np.float64))
        return found.reshape(size, 2)

    outcome = 6 * group + np.where(rows["silence"] > 0, rows["silence"], cell % 4)
    outcomes, amounts = (sums(outcome, m, 6 * size).reshape(size, 6) for m in (rows.count, rows.amount))
    plain = np.array([rows.count, rows.count, rows.amount, rows.amount_squares, rows.count, rows.amount])
    gap = scales.gap[stratum]
    doubts = np.maximum(_own_doubts(weighed, scales.nearly_settled[stratum]), gap * unsure)
    doubt = highest(doubts, np.zeros((size, 2)))
    known_slack = [by_decision(measure * unsure) for measure in (rows.count, rows.amount)]
    if not whole:  # any item of the population that lacks a label may turn out to be a miss of this group
        doubt[:, 1] = np.maximum(doubt[:, 1], scales.doubt[sides].max(axis=1))
        for slack, lacking in zip(known_slack, scales.unsure, strict=True):
            slack[:, 1] = lacking[sides].sum(axis=1)
    labels = sums(home[group], rows.count * (rows["truth"] != UNLABELLED), len(scales.gap) // 2)[home]
    if whole:
        doubt = np.maximum(doubt, ((doubt > 0) & (labels == 0)[:, None]) * DOUBTS.index("no_labels"))
    count, ones, zeros = by_cell(rows.count), np.ones((size, 2)), np.zeros((size, 2))
    known = CellTotals(
        count, count, by_cell(rows.amount), by_cell(plain[3]), *known_slack, ones, zeros, zeros
    )  # type: ignore[call-arg]

    def estimate(way: int) -> CellTotals:
        unweighted = scales.exact[way][stratum] | (gap > 0)
        factor = np.where(role == REPORTED, scales.mass[way][stratum], scales.labels[way][stratum])
        measures = weighed.measures[way, : MASS_AMOUNT + 1].copy()
        measures[[COUNT, AMOUNT]] *= factor
        measures[[SQUARES, AMOUNT_SQUARES]] *= factor**2 * dispersion
        measures[MASS:] *= scales.mass[way][stratum]
        measures = np.where(unweighted, plain, measures)
        # Among reports the negatives are the rest; elsewhere they have labels of their own.
        rest = ~unweighted & ((role == WATCHED) | (role == BLIND))
        measures[:MASS] *= positive | ~rest
        count, variance, amount, amount_variance = (by_cell(measure) for measure in measures[:MASS])
        others = by_decision(rest * (measures[MASS] - measures[COUNT]))
        count[:, NEGATIVES] += others
        variance[:, NEGATIVES] += np.abs(others)
        amount[:, NEGATIVES] += by_decision(rest * (measures[MASS_AMOUNT] - measures[AMOUNT]))
        amount_variance[:, NEGATIVES] += by_decision(rest * ~positive * plain[AMOUNT_SQUARES])

        error = scales.error[way][stratum] * positive * ~unweighted * (role != REPORTED)
        variance[:, POSITIVES] += by_decision(error * measures[COUNT]) ** 2
        amount_variance[:, POSITIVES] += by_decision(error * measures[AMOUNT]) ** 2
        unit = highest(scales.unit[way][stratum], scales.unit[way][sides])
        unit *= np.where(scales.exact[way][sides], 1, dispersion)
        excess = np.maximum(variance[:, POSITIVES] + unit**2 - count[:, POSITIVES] - 1, 0)
        slack = [by_decision(measures[measure] * (doubts > 0)) for measure in (MASS, MASS_AMOUNT)]
        if not whole:
            for mine, most in zip(slack, known_slack, strict=True):
                mine[:, 1] = most[:, 1] * (doubt[:, 1] > 0)
        elif way == TOTALS:
            _keep_possible(count, amount, known)
        lean = highest(scales.lean[way][stratum], scales.lean[way][sides])
        projected = excess * (by_decision(rest * (role == WATCHED) * rows.count) > 0)
        return CellTotals(count, variance, amount, amount_variance, slack[0], slack[1], unit, lean, projected)

    totals, aligned = estimate(TOTALS), estimate(ALIGNED)
    # With a gap on one side there is nothing to align the other with.
    apart = scales.gap[sides].any(axis=1, keepdims=True)
    aligned = CellTotals(*(np.where(apart, vars(totals)[name], mine) for name, mine in vars(aligned).items()))
    evidence = sums(group, weighed.measures[ALIGNED, MASS], size)
    completeness = np.where(known.slack.any(axis=1), ratio(evidence, outcomes.sum(axis=1)), 1)
    age = ratio(sums(group, rows.measure("age"), size), evidence)
    return Cells(outcomes, amounts, known, totals, aligned, doubt.astype(np.intp), completeness, age)


def _keep_possible(count: Floats, amount: Floats, known: CellTotals) -> None:
    """No more items can turn out positive than lack a label, and no fewer than none."""
    for estimated, seen, slack in (
        (count, known.count, known.slack),
        (amount, known.amount, known.slack_amount),
    ):
        # Reports may be withdrawn, so an estimate of them may lie under what is seen.
        most = seen[:, POSITIVES] + np.maximum(slack, 0)
        estimated[:, POSITIVES] = np.minimum(estimated[:, POSITIVES], most)
        estimated[:, NEGATIVES] = seen[:, POSITIVES] + seen[:, NEGATIVES] - estimated[:, POSITIVES]
