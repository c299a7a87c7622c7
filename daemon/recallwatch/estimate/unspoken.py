"""Tests for a part of the items that no label speaks for, although the settings say that labels reach all."""

import numpy as np

from recallwatch.estimate.cohorts import STRAY_SHARE, Cohorts, ratio, sums
from recallwatch.estimate.strata import LEVEL
from recallwatch.model.arrays import Floats
from recallwatch.model.events import NEGATIVE, POSITIVE
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows, stack
from recallwatch.store.counts.tally import OUTCOMES, SCORES
from recallwatch.store.join.resolve import UNLABELLED

_NEARLY_ALL = 0.8


def has_unreviewed_flags(counts: Counts, cohorts: Cohorts) -> bool:
    """Whether no flag of some model, range of scores or segment has a label, while others get verdicts.

    Were its flags all false alarms, the reviews would have said so. Its silence is therefore no verdict.
    """

    def is_unreviewed(dimension: str, table: str) -> bool:
        rows = stack([_own_flags(piece) for piece in counts.pieces(table)])
        cohort, code = cohorts.of(rows), rows[dimension]
        negatives = cohorts.sums(cohort, rows.count * (rows["truth"] == NEGATIVE))
        refuted = ratio(negatives, cohorts.sums(cohort, rows.count))
        due = sums(code, rows.count * refuted[cohort], 1)
        labelled = sums(code, rows.count * (rows["truth"] != UNLABELLED), 1) > 0
        due_without = due * ~labelled
        if dimension == "bin":  # Neighbouring scores with no label make one range.
            due_without = sums(np.cumsum(labelled), due_without, 1)
        return bool(due_without.max() > max(LEVEL, STRAY_SHARE * due.sum()))

    return (
        is_unreviewed("model", OUTCOMES)
        or is_unreviewed("bin", SCORES)
        or any(is_unreviewed("value", one.column) for one in counts.codebook.segments.values())
    )


def has_unseen_flags(passed: Rows, flagged: Rows) -> bool:
    """Whether next to no flag has ever had a label, although many misses were reported.

    That is how it looks when flags are blocked, so that nobody can report them.
    """
    flags, reports = _own_flags(flagged), passed.count @ (passed["truth"] == POSITIVE)
    labels = flags.count @ (flags["truth"] != UNLABELLED)
    expected = min(reports, flags.count.sum())
    return bool(expected > LEVEL and labels < min(LEVEL, STRAY_SHARE * expected))


def _own_flags(rows: Rows) -> Rows:
    is_own = (rows["side"] == 1) & (rows["shadow"] == 0) & (rows["holdout"] == 0)
    return Rows(rows.dimensions, {"count": rows.count}).where(is_own)


def lacks_a_rate(rows: Rows, sample_sources: int, cohorts: Cohorts) -> bool:
    """Whether the items with a low `sample_rate` get next to none of the labels that it promises.

    Labelled items, each counted by its weight, must have the same mean weight as all the items.
    """
    if not rows.measure("extra_weight").any():
        return False
    sampled, cohort = (
        (rows["truth"] != UNLABELLED) & (rows["sources"] & sample_sources != 0),
        cohorts.of(rows),
    )
    labels, weight, squares = (
        float(each @ sampled) for each in (rows.count, rows.weight, rows.weight_squares)
    )
    # Each cohort counts as far as its labels are in.
    share = ratio(cohorts.sums(cohort, rows.weight * sampled), cohorts.sums(cohort, rows.count))
    least = ratio(cohorts.sums(cohort, rows.count * sampled), cohorts.sums(cohort, _most_promised(rows)))
    share = np.maximum(share, least)[cohort]
    all_weight, all_squares = float(rows.weight @ share), float(rows.weight_squares @ share)
    shortfall, heavy = all_weight - squares, all_squares / max(all_weight, 1)
    without_any = all_weight - weight**2 / max(labels, 1)
    return bool(shortfall > max(_NEARLY_ALL * without_any, LEVEL * heavy * (heavy - 1)) > 0)


def _most_promised(rows: Rows) -> Floats:
    """The largest sum of sample rates that fits a row's weights: some rates are 1, and the rest alike."""
    extra = rows.weight - rows.count
    others = ratio(extra**2, rows.weight_squares - rows.weight - extra)
    return rows.count - others + ratio(others**2, others + extra)
