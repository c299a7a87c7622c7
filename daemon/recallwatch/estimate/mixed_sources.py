"""Tests for a source that mixes reports of positives into its sample of passed items.

Scaled up as a sample, each such report would stand for many misses. In a true sample the positives come by
the same process as the negatives: after the same delays, and no more often than the other labels nearby.
"""

import numpy as np
from scipy.special import xlogy

from recallwatch.estimate.backfill import on_one_clock
from recallwatch.estimate.cohorts import Cohorts, ratio, sums
from recallwatch.estimate.labelling import FLAGGED, PASSED
from recallwatch.estimate.labels.audits import RankedSource, ranked_sources
from recallwatch.estimate.strata import LEVEL
from recallwatch.model.arrays import Bools, Floats
from recallwatch.model.events import NEGATIVE, POSITIVE
from recallwatch.model.results import SourceKinds
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows, stack
from recallwatch.store.counts.tally import DEVELOPMENT, SCORES

_TOLERATED = 0.15  # So small a share of reports among a sample's positives moves recall by about 0.02.
_DELAYS_APART = 5  # Kolmogorov's n·D², which a true sample reaches once in 10,000 looks
_SIGNIFICANT = 3  # standard errors


def mixed_sources(counts: Counts, cohorts: Cohorts, by_side: list[Rows], kinds: SourceKinds) -> int:
    """A bit for each source that looks like a sample of the passed items, but may hold reports too."""
    if getattr(counts.monitor.unlabelled, "passed", None) == "negative":  # Nothing is scaled up.
        return 0
    samples = [one for one in ranked_sources(counts) if kinds[one.name][PASSED] == "sample"]
    recent = cohorts.recent | (not cohorts.timed)
    complete = recent & (cohorts.settled | cohorts.warming_up)
    passed, found = by_side[PASSED].where(complete[cohorts.of(by_side[PASSED])]), 0
    for rank, source in enumerate(samples):
        labels, lower = (
            passed.count * source.speaks(passed),
            sum(1 << one.code for one in samples[rank + 1 :]),
        )
        is_audit = labels @ (passed["sources"] & lower > 0) > labels.sum() / 2  # It may follow the verdicts.
        if source.settings.sample or is_audit or labels.sum() >= (1 - _TOLERATED) * passed.count.sum():
            continue
        by_decision = _tallied(source, stack(by_side), "side", cohorts, recent)[:, ::-1]
        by_decision[2, 0] = by_decision[1, 0]  # Flags get no complaints, so all their labels count.
        if (
            _delays_differ(source, counts, cohorts, by_side[PASSED], recent)
            or (not cohorts.warming_up and _only_positives_rise(by_decision))
            or _only_positives_rise(_tallied(source, _scored(counts), "bin", cohorts, complete))
        ):
            found |= 1 << source.code
    return found


def with_mixed(kinds: SourceKinds, mixed: int, counts: Counts) -> SourceKinds:
    """The labels of a mixed source count only for their own items, as reports do."""
    names = (one.name for one in ranked_sources(counts) if mixed >> one.code & 1)
    return kinds | {name: ("mixed", kinds[name][FLAGGED]) for name in names}


def _delays_differ(
    source: RankedSource, counts: Counts, cohorts: Cohorts, passed: Rows, chosen: Bools
) -> bool:
    """Whether the positives take another time than the negatives, and nothing else explains that."""
    steps = on_one_clock(counts.rows(DEVELOPMENT), counts, cohorts)
    steps = steps.where(source.speaks(steps) & chosen[cohorts.of(steps)])
    if not len(steps):
        return False
    of_passed, of_flagged = (_labels_so_far(steps, side, cohorts) for side in (PASSED, FLAGGED))
    (gap, size), (of_flags, flags) = _gap(*of_passed), _gap(*of_flagged)
    # Reviewers may need longer for a positive. Then they do on flags too, where nobody reports a miss.
    is_shared = gap * of_flags > 0 and flags * of_flags**2 > 1
    # A verdict that a higher source overturns looks like a late label.
    positives = passed.count * source.speaks(passed) * (passed["truth"] == POSITIVE)
    overturned = float(ratio(positives @ ~source.says_positive(passed), positives.sum()))
    unexplained = abs(gap) - is_shared * abs(of_flags) - overturned
    if is_shared:
        size = size * flags / (size + flags)
    if unexplained < _TOLERATED or size * unexplained**2 < _DELAYS_APART:
        return False
    # Reports only add labels, so a mixed source has reached as large a share of its positives at any delay.
    negatives, found = of_passed
    least = ratio(found[:, -1], cohorts.sums(cohorts.of(passed), passed.count)) @ negatives
    return not (least - found.sum(axis=0) > _SIGNIFICANT * np.sqrt(least)).any()


def _labels_so_far(steps: Rows, side: int, cohorts: Cohorts) -> Floats:
    """By truth, cohort and bin of delay."""
    bins = int(steps["delay"].max()) + 1
    place, count = cohorts.of(steps) * bins + steps["delay"], steps.count * (steps["side"] == side)
    within = [
        sums(place, count * (steps["truth"] == one), len(cohorts) * bins) for one in (NEGATIVE, POSITIVE)
    ]
    return np.maximum(within, 0).reshape(2, len(cohorts), bins).cumsum(axis=2)


def _gap(negatives: Floats, positives: Floats) -> tuple[float, float]:
    """The widest gap between two curves of delay, and its sample size. Only labels of one cohort are
    compared, since they have had the same time to come (Mantel and Haenszel)."""
    all_negatives, all_positives = negatives[:, -1], positives[:, -1]
    each = ratio(np.ones(len(negatives)), all_negatives + all_positives)
    size = (all_negatives * all_positives) @ each
    gaps = ratio((each * all_negatives) @ positives - (each * all_positives) @ negatives, size)
    return float(gaps[np.abs(gaps).argmax()]), float(size)


def _scored(counts: Counts) -> Rows:
    """The passed items, by score."""
    pieces = counts.pieces(SCORES) if counts.monitor.task == "binary" else []
    counted = (Rows(rows.dimensions, {"count": rows.count}) for rows in pieces)
    return stack([rows.where((rows["side"] == PASSED) & (rows["shadow"] == 0)) for rows in counted])


def _tallied(source: RankedSource, rows: Rows, dimension: str, cohorts: Cohorts, chosen: Bools) -> Floats:
    """The items, their labels and the negative ones, each by the dimension."""
    items, labelled = rows.count * chosen[cohorts.of(rows)], source.speaks(rows)
    parts = (True, labelled, labelled & ~source.says_positive(rows))
    return np.array([sums(rows[dimension], items * part, 2) for part in parts])


def _only_positives_rise(tallied: Floats) -> bool:
    """Whether the items above some cut have more labels than those below it, but no more negative ones.

    A sample that favoured them would have more of both.
    """
    below = tallied.cumsum(axis=1)
    items, labels, negatives = below[:, -1]
    share, labels_above, negatives_above = below[:, -1:] - below
    share = ratio(share, items)
    rest, due = labels - labels_above, labels * share
    gain = xlogy(labels_above, ratio(labels_above, due, 1)) + xlogy(rest, ratio(rest, labels - due, 1))
    gain *= labels_above > due
    at = gain.argmax()
    noise = np.sqrt(negatives * share[at] * (1 - share[at]))
    return bool(gain[at] > LEVEL and negatives_above[at] - negatives * share[at] < _SIGNIFICANT * noise)
