"""What each row of a table stands for, before it is scaled to any population."""

from dataclasses import dataclass

import numpy as np

from recallwatch.estimate.cells import DOUBTS, PENDING, UNKNOWN
from recallwatch.estimate.cohorts import Cohorts, ratio, sums
from recallwatch.estimate.labelling import Design, Labelling
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.store.counts.rows import Rows, total_with_groups
from recallwatch.store.join.resolve import UNLABELLED

# A row's role. REPORTED items stand for themselves alone, and BLIND ones have nobody to stand for them.
WATCHED, SAMPLED, UNSAMPLED, REPORTED, BLIND = range(5)

# The two ways to weigh cohorts; see `Cells`.
TOTALS, ALIGNED = range(2)

# The measures of a row in either. The first four are of its labels, weighted.
COUNT, SQUARES, AMOUNT, AMOUNT_SQUARES, MASS, MASS_AMOUNT, SEEN, SEEN_SQUARES, NOISE, SENSITIVITY = range(10)
# MASS is the items that it adds to the population, and SEEN the evidence that it adds. The last two are
# SEEN times the relative errors of those names in `Labelling`.

_KINDS = ("side", "flagged", "truth", "role", "silence", "unsure", "doubt")


@dataclass(frozen=True)
class Weighed:
    """`rows` has the further dimensions role, silence (PENDING, UNKNOWN or 0), unsure and doubt."""

    rows: Rows
    measures: Floats  # by way, measure and row

    def where(self, rows: Ints) -> "Weighed":
        return Weighed(self.rows.where(rows), self.measures.take(rows, axis=2))

    def by(self, **dimensions: Ints) -> "Weighed":
        """The same in fewer rows, which these dimensions still tell apart."""
        kinds = {name: self.rows[name] for name in _KINDS}
        rows, into = total_with_groups(dimensions | kinds, self.rows.measures)
        measures = [[sums(into, measure, len(rows)) for measure in way] for way in self.measures]
        return Weighed(rows, np.array(measures))


def weigh(rows: Rows, cohorts: Cohorts, sides: list[Labelling], overdue: list[Bools]) -> Weighed:
    """`overdue` tells, by side and cohort, where a feed that is missing owes labels."""
    side, truth, count, amount = rows["side"].astype(np.intp), rows["truth"], rows.count, rows.amount
    cohort = cohorts.of(rows)
    place = side * len(cohorts) + cohort
    settled, unlabelled = cohorts.settled[cohort], truth == UNLABELLED
    negative = np.array([labelling.silence_is_negative for labelling in sides])[side]
    silence = unlabelled * np.where(settled, UNKNOWN * ~negative, PENDING)
    owed = np.concatenate(overdue)[place] & unlabelled

    role, doubt = np.zeros((2, len(rows)), np.intp)
    band = np.ones(len(rows))
    for code, labelling in enumerate(sides):
        on_side = side == code
        unseen = DOUBTS.index("flagged_unlabelled" if code else "passed_unlabelled")
        if labelling.design is Design.REPORTS:
            doubt[on_side & (silence > 0)] = labelling.warming_up * DOUBTS.index("warming_up")
            continue
        stands_alone = ~unlabelled & ((rows["sources"] & ~labelling.sample_sources) > 0)
        if labelling.reviews_contested:
            stands_alone |= ~unlabelled & (rows["contested"] > 0)
        roles = np.where(stands_alone, REPORTED, np.where(silence > 0, UNSAMPLED, SAMPLED))
        dark = np.full(len(rows), labelling.design is Design.NONE or labelling.warming_up)
        why = np.full(len(rows), DOUBTS.index("warming_up") if labelling.warming_up else unseen)
        if labelling.bands.cuts and not labelling.warming_up:
            # The bands are of the deciding model's score, which no other row has.
            scored = (rows["shadow"] == 0) & ("bin" in rows.dimensions)
            weights = labelling.bands.weights_of(rows["bin"]) * scored
            dark, band = weights == 0, np.where(on_side, weights, band)
            why = np.where(scored, DOUBTS.index("unlabelled_scores"), DOUBTS.index("labels_follow_score"))
        role = np.where(on_side, np.where(dark, np.where(silence > 0, BLIND, REPORTED), roles), role)
        doubt = np.where(on_side & (role == BLIND), why, doubt)
    doubt[owed] = DOUBTS.index("labels_missing")

    sampled, watched, reported = role == SAMPLED, role == WATCHED, role == REPORTED
    own = np.concatenate([labelling.completeness for labelling in sides])[place]
    common = np.minimum(*(labelling.completeness for labelling in sides))[cohort]
    thinning = np.concatenate([labelling.thinning for labelling in sides], axis=1)[truth, place]
    thinning *= np.where(sampled, band, watched)
    errors = np.concatenate([(each.noise, each.sensitivity) for each in sides], axis=1)[:, place]
    labels, squares = np.where(sampled, rows.weight, count), np.where(sampled, rows.weight_squares, count)
    label_amount = np.where(sampled, rows.weighted_amount, amount)
    amount_squares = rows.amount_squares * ratio(squares, count)

    measures = np.empty((2, SENSITIVITY + 1, len(rows)))
    for way, share, evidence in ((TOTALS, 1, own), (ALIGNED, common, common)):
        # In the totals a label counts even where the curve expected none yet.
        weight = np.where(reported, share, thinning * (1 if way == TOTALS else ratio(common, own)))
        seen = np.where(watched, evidence * count, weight * labels)
        measures[way] = (
            weight * labels,
            weight**2 * squares,
            weight * label_amount,
            weight**2 * amount_squares,
            share * count,
            share * amount,
            seen,
            np.where(watched, seen * weight, weight**2 * squares),
            *(seen * errors),
        )
    kinds = {
        "role": role,
        "silence": silence,
        "unsure": ((silence > 0) | owed).astype(np.intp),
        "doubt": doubt,
    }
    age = cohorts.now - cohorts.watermark + (cohorts.oldest_age + cohorts.youngest_age)[cohort] / 2
    plain = {name: rows.measure(name) for name in ("count", "amount", "amount_squares")}
    return Weighed(Rows(rows.dimensions | kinds, plain | {"age": age * common * count}), measures)
