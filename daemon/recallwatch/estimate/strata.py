"""Kinds of items that are labelled at different rates, so that each must be scaled up by its own labels."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import msgspec
import numpy as np
from scipy.special import xlogy

from recallwatch.estimate.cohorts import STRAY_SHARE, ratio, sums
from recallwatch.estimate.estimates import REASON_CODES
from recallwatch.model.arrays import Floats, Ints
from recallwatch.model.events import POSITIVE
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows
from recallwatch.store.counts.tally import CLASSES, OUTCOMES, SCORES

MOST_STRATA = 16  # in one dimension
HOLDOUT_STRATA = 1 << 24  # Blocked items with a hold-out rate have strata from here on.
_SMALL_TABLE = 20_000  # rows, which take no time to read
# The log likelihood ratio that a cut must gain. An even sample reaches it about once in 100,000 looks.
LEVEL = 15
_MATTERS = 3  # the same for a difference in the share of positives, where the labels are known to be uneven


class Bands(msgspec.Struct, frozen=True):
    """The strata of one side that take a large table to find."""

    cuts: tuple[int, ...] = ()  # the first score bin of each band but the lowest
    field: str | None = None  # a segment field whose values are labelled at different rates
    of_value: tuple[int, ...] = ()  # the stratum of each of its values, by code
    mixed: str | None = None  # a segment field in which a large value has a delay of its own
    unreviewed: bool = False  # Part of the side gets no verdicts, so silence is not taken for a negative.
    mixed_sources: int = 0  # a bit for each source that may hold reports as well as a sample


@dataclass(frozen=True)
class Strata:
    """Each list is by side."""

    bands: list[Bands] = field(default_factory=lambda: [Bands(), Bands()])
    of_code: list[dict[str, Ints]] = field(default_factory=lambda: [{}, {}])  # by dimension

    def of(self, rows: Rows, segment: str | None) -> tuple[Ints, Ints]:
        """Each row's stratum, and a reason to withhold where its table does not tell which that is.

        The lowest bit is the side and the next the row's own decision.
        """
        stratum = rows["side"] + 2 * rows["flagged"].astype(np.intp)
        unknown = np.zeros(len(rows), np.intp)
        for side, (bands, of_code) in enumerate(zip(self.bands, self.of_code, strict=True)):
            if not (bands.cuts or bands.field or of_code):
                continue
            mine, within = rows["side"] == side, np.zeros(len(rows), np.intp)
            for dimension, strata in of_code.items():
                within = within * MOST_STRATA + strata.take(rows[dimension], mode="clip")
            within *= MOST_STRATA
            if bands.cuts:  # They are of the deciding model's score, which no other row has.
                scored = (rows["shadow"] == 0) & ("bin" in rows.dimensions)
                within += np.searchsorted(bands.cuts, rows["bin"], "right") * scored
                unknown[mine & ~scored] = REASON_CODES["labels_follow_score"]
            elif bands.field and bands.field == segment:
                within += np.take(bands.of_value, rows["value"], mode="clip")
            elif bands.field:
                unknown[mine] = REASON_CODES["labels_follow_segment"]
            stratum += 4 * within * mine
        return stratum, unknown


# For a side, a table and the strata so far: the rows that a sample is drawn from, with a number that is the
# same for rows of one stratum and cohort, and the labels of each. None if the side has no sample.
Sampled: TypeAlias = Callable[[int, Rows, Strata], tuple[Rows, Ints, Floats] | None]


def has_large_tables(counts: Counts) -> bool:
    tables = [SCORES, *(segment.column for segment in counts.codebook.segments.values())]
    return sum(map(counts.size, tables)) > _SMALL_TABLE


def find_strata(counts: Counts, sampled: Sampled, earlier: list[Bands] | None) -> Strata:
    """Each dimension is tested within the cohorts, and within the strata of those before it."""
    strata, book, binary = Strata(), counts.codebook, counts.monitor.task == "binary"
    dimensions = [("contested", OUTCOMES), ("model", OUTCOMES)]
    if counts.monitor.task == "multiclass":
        dimensions.append(("class", CLASSES))
    for side in (0, 1):
        if not (found := sampled(side, counts.rows(OUTCOMES), strata)) or not len(found[0]):
            continue
        # Where events carry their sampling rates, those stand, and only kinds with no label are looked for.
        rates_given = bool(found[0].measure("extra_weight").any())

        def by_code(dimension: str, table: str, side: int = side) -> tuple[Floats, Floats, Floats]:
            return _by_code(dimension, sampled(side, counts.rows(table), strata))

        for dimension, table in dimensions:
            if (
                np.ptp(counts.rows(table)[dimension])
                and (of_code := group_codes(*by_code(dimension, table)[:2])).any()
            ):
                strata.of_code[side][dimension] = of_code
        if earlier:
            strata.bands[side] = earlier[side]
            continue
        if binary and counts.size(SCORES):
            labels, due, _ = by_code("bin", SCORES)
            cuts = cut_ranges(labels, due)
            if cuts and not (rates_given and np.add.reduceat(labels, [0, *cuts]).all()):
                strata.bands[side] = Bands(tuple(cuts))
                continue
        for name, segment in book.segments.items() if binary else ():
            labels, due, positives = by_code("value", segment.column)
            of_value = group_codes(labels, due)
            labels, due, positives = (sums(of_value[:-1], each, 1) for each in (labels, due, positives))
            # Uneven labels do no harm where the positives are spread evenly.
            matters = (
                not rates_given
                and _fit(positives, labels).sum() - _fit(positives.sum(), labels.sum()) > _MATTERS
            )
            if of_value.any() and (matters or due @ (labels == 0) > STRAY_SHARE * due.sum()):
                strata.bands[side] = Bands(field=name, of_value=tuple(of_value.tolist()))
                break
    return strata


def _by_code(dimension: str, found: tuple[Rows, Ints, Floats] | None) -> tuple[Floats, Floats, Floats]:
    """The labels, those that an even sample would have given, and the positive ones."""
    if not found or not len(found[0]):
        return np.zeros(1), np.zeros(1), np.zeros(1)
    rows, cell, labels = found
    cell = np.unique(cell, return_inverse=True)[1] if cell.max() > 4 * len(cell) else cell
    due = rows.count * ratio(sums(cell, labels, 1), sums(cell, rows.count, 1))[cell]
    code = rows[dimension]
    return sums(code, labels, 1), sums(code, due, 1), sums(code, labels * (rows["truth"] == POSITIVE), 1)


def cut_ranges(labels: Floats, due: Floats) -> list[int]:
    """Where the ratio of two ordered arrays changes, by binary segmentation."""
    used = np.flatnonzero(np.maximum(due, labels) > 0)
    seen, expected = (np.append(0, np.cumsum(column[used])) for column in (labels, due))
    found: list[int] = []
    unsplit = [(0, len(used))]
    while unsplit and len(found) < MOST_STRATA - 1:
        low, high = unsplit.pop(0)
        cuts = np.arange(low + 1, high)
        parts = _fit(seen[cuts] - seen[low], expected[cuts] - expected[low])
        parts += _fit(seen[high] - seen[cuts], expected[high] - expected[cuts])
        if len(cuts) and parts.max() - _fit(seen[high] - seen[low], expected[high] - expected[low]) > LEVEL:
            found.append(cut := int(cuts[parts.argmax()]))
            unsplit += [(low, cut), (cut, high)]
    cuts_at: list[int] = used[sorted(found)].tolist()
    return cuts_at


def group_codes(labels: Floats, due: Floats) -> Ints:
    """A stratum for each code. Those whose own rate is significantly different are grouped by that rate."""
    apart = np.zeros(len(labels), bool)
    for _ in range(2):  # The usual rate is taken again without the codes that stand out.
        common = ~apart if due[~apart].any() else np.arange(len(due)) == due.argmax()
        expected = due * ratio(labels[common].sum(), due[common].sum()) + 1e-9
        apart = xlogy(labels, labels / expected) - labels + expected > LEVEL
    own = np.flatnonzero(apart)
    own = own[np.argsort(ratio(labels, due)[own])]
    strata = np.zeros(len(labels) + 1, np.intp)
    strata[own] = 1 + np.searchsorted(
        cut_ranges(labels[own], due[own])[: MOST_STRATA - 2], np.arange(len(own)), "right"
    )
    return strata


def _fit(labels: Floats, due: Floats) -> Floats:
    """The log likelihood of one rate for all, but for a term that cancels."""
    return np.asarray(xlogy(labels, labels / np.maximum(due, 1e-9)), np.float64)
