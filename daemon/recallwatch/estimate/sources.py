"""What a label source is on each side: a sample, whatever the truth, or reports of positives."""

import numpy as np
from scipy.special import betaln

from recallwatch.model.events import NEGATIVE, POSITIVE
from recallwatch.model.results import SourceKind, SourceKinds
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows
from recallwatch.store.counts.tally import ARRIVALS
from recallwatch.store.join.resolve import ON_FLAGGED, ON_PASSED, UNLABELLED

# Beta priors on the share of a source's labels that are negative. Reports have strays, such as a complaint
# that was turned down. A sample of passed items is mostly negative, and one of flags may be anything.
_OF_REPORTS = ((0.5, 10), (0.5, 500))
_OF_A_SAMPLE = ((2, 1), (0.5, 0.5))
# A source that keeps to flags is probably a review of them. One that reports misses probably reports catches.
_ODDS_OF_REVIEWS = 10
_SIGNIFICANT = 5  # standard errors


def source_kinds(counts: Counts) -> SourceKinds:
    """By source: what it is for passed and for flagged items, or None where it has given no label."""
    monitor, rows = counts.monitor, counts.rows(ARRIVALS)
    kinds = {}
    for name, code, source in zip(monitor.source_names, counts.codebook.ranking, monitor.labels, strict=True):
        mine = rows.count * (rows["source"] == code)
        (negatives, positives), (false_alarms, catches) = (
            [
                max(float(mine @ ((rows["status"] == status) & (rows["value"] == value))), 0)
                for value in (NEGATIVE, POSITIVE)
            ]
            for status in (ON_PASSED, ON_FLAGGED)
        )
        of_passed = _evidence(0, negatives, positives) > 0
        odds = np.log(_ODDS_OF_REVIEWS) * (-1 if positives else 1)
        of_flagged = of_passed or monitor.flags_everything or _evidence(1, false_alarms, catches) + odds > 0
        if source.positives_only or source.sample:
            of_passed = of_flagged = source.sample
        kinds[name] = _kind(of_passed, negatives + positives), _kind(of_flagged, false_alarms + catches)
    return kinds


def sample_sources(counts: Counts, kinds: SourceKinds) -> list[int]:
    """By side: a bit for each source whose labels are a sample."""
    codes = list(zip(counts.codebook.ranking, kinds.values(), strict=True))
    return [sum(1 << code for code, kind in codes if kind[side] == "sample") for side in (0, 1)]


def _evidence(side: int, negatives: float, positives: float) -> float:
    """The log Bayes factor for a sample."""
    sample, reports = (
        betaln(a + negatives, b + positives) - betaln(a, b)
        for a, b in (_OF_A_SAMPLE[side], _OF_REPORTS[side])
    )
    return float(sample - reports)


def _kind(is_sample: bool, labels: float) -> SourceKind | None:
    return None if not labels else "sample" if is_sample else "reports"


def is_downsampled(by_side: list[Rows]) -> bool:
    """Whether `sample_rate` tells of predictions that were left out, rather than of labels that were.

    If it is the chance of a label, the labelled items' weights add up to the items. If the items are
    themselves the sample, and all get a label, the weights add up to far more.
    """
    excess = noise = whole = 0.0
    for rows in by_side:
        labelled = rows["truth"] != UNLABELLED
        extra = float(rows.measure("extra_weight") @ labelled)
        if extra > 0:
            whole += extra
            excess += extra - rows.count @ ~labelled
            noise += (rows.weight_squares - rows.weight) @ labelled * (rows.count @ ~labelled) / extra
    return bool(excess > max(whole / 2, _SIGNIFICANT * np.sqrt(noise)))
