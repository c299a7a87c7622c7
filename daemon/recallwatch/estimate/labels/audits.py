"""Which label sources are judges, which higher ones audit them, and whether those audits look random."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, chdtrc

from recallwatch.config.streams import LabelSource
from recallwatch.estimate.cohorts import ratio, sums
from recallwatch.estimate.labels.error_rates import MOST_OVERLOOKED
from recallwatch.model.arrays import Bools, Floats
from recallwatch.model.events import POSITIVE
from recallwatch.model.label_quality import AuditDoubt
from recallwatch.model.results import SourceKind
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows, stack
from recallwatch.store.counts.tally import SCORES

_LEVEL = 0.001  # of each test
_SUSPICIOUS = 0.05  # the level where the audits also make the judge look useless
_UNLIKELY = 0.02  # the level where two explanations are weighed, of which neither is the usual one
_FEWEST_NEGATIVES, _LEAST_SHARE_NEGATIVE = 3, 0.01  # Fewer are strays among reports.
_FEW = 3  # audits, whose share says little
_SCORE_RANGES = 3
_UNEVEN = 1.5  # times as many audits in one range of the score as in another


class RankedSource(NamedTuple):
    name: str
    code: int
    settings: LabelSource

    def speaks(self, rows: Rows) -> Bools:
        speaks: Bools = rows["sources"] >> self.code & 1 > 0
        return speaks

    def says_positive(self, rows: Rows) -> Bools:
        dissents: Bools = rows["dissent"] >> self.code & 1 > 0
        positive: Bools = rows["truth"] == POSITIVE
        return self.speaks(rows) & (positive ^ dissents)


def ranked_sources(counts: Counts) -> list[RankedSource]:
    monitor = counts.monitor
    return list(map(RankedSource, monitor.source_names, counts.codebook.ranking, monitor.labels))


def gives_verdicts(
    source: RankedSource, kinds: tuple[SourceKind | None, ...], rows: Rows, counts: Counts
) -> bool:
    """Whether it judges the items that it is given. A source of reports picks them by their truth."""
    if source.settings.positives_only or source.settings.error_rates:
        return not source.settings.positives_only
    silence = counts.monitor.unlabelled
    if counts.monitor.task != "binary" and not (silence and silence.passed == "negative"):
        labelled = rows.count * (rows["sources"] > 0)
        if labelled @ (rows["truth"] != POSITIVE) < _LEAST_SHARE_NEGATIVE * labelled.sum():
            return any(kinds)  # Where every item has some class, no source has a negative to give.
    if kinds[0] in ("reports", "mixed") or "sample" not in kinds:
        return False
    spoken, positive = rows.count * source.speaks(rows), rows.count * source.says_positive(rows)
    negatives = spoken.sum() - positive.sum()
    if negatives < max(_FEWEST_NEGATIVES, _LEAST_SHARE_NEGATIVE * spoken.sum()):
        return False
    # Where every miss gets reported, a source that brings them in from few labels is what reports them,
    # even if it also says no, as for disputes that were won.
    passed = rows["side"] == 0
    misses = rows.count @ (passed & (rows["truth"] == POSITIVE))
    reports = positive @ passed > misses / 2 and spoken @ passed < rows.count @ passed / 2
    return not (silence and silence.passed == "negative" and reports)


def audit_doubt(auditor: RankedSource, judge: RankedSource, rows: Rows, counts: Counts) -> AuditDoubt | None:
    """What speaks against the auditor's labels being a random sample within each decision and verdict."""
    cell = 2 * rows["side"].astype(np.intp) + judge.says_positive(rows)
    audited, positive = rows.count * auditor.speaks(rows), rows.count * auditor.says_positive(rows)
    judged, audits, positives = (
        sums(cell, each * judge.speaks(rows), 4) for each in (rows.count, audited, positive)
    )
    unjudged = (rows["side"] == 0) & ~judge.speaks(rows)
    if not audits[:2].any() and _exceeds(positive @ unjudged, audited @ unjudged):
        return "reports"
    confirmed = np.where([False, True] * 2, positives, audits - positives)
    if audits[[0, 3]].any() and not confirmed.any():  # Corrections, even where judge and model agree.
        return "appeals"
    for side, (no, yes) in enumerate(((0, 1), (2, 3))):
        shares = ratio(positives, audits)
        are_apart = differ(positives[[no, yes]], audits[[no, yes]])
        agreed, differed = (yes, no) if side else (no, yes)
        overturned = abs(side * audits[agreed] - positives[agreed])
        # A judge is better than chance. Unless that shows, it and the model are not both mostly wrong.
        if shares[yes] < shares[no] if are_apart else _exceeds(overturned, audits[agreed]):
            return "appeals"
        # Where a judge is of any use, the errors that it shares with the model are seldom met by chance.
        most = min(MOST_OVERLOOKED * (judged[differed] + 1) / (judged[agreed] + 1), 1)
        seems_useless = 2 * overturned > audits[agreed] or (audits[differed] and shares[yes] < shares[no])
        if seems_useless and not are_apart and _exceeds(overturned, audits[agreed], most, _SUSPICIOUS):
            return "appeals"
    if _exceeds(audits.sum(), audits.sum()) and not confirmed.any():
        return "one_sided"
    if not auditor.settings.sample and _follow_errors(judged, audits, confirmed):
        return "follows_errors"
    return "follows_score" if any(_uneven_by_score(auditor, judge, counts)) else None


def _follow_errors(judged: Floats, audits: Floats, confirmed: Floats) -> bool:
    """Whether appeals explain the counts, which are by decision and verdict, as well as random audits do.

    A wrong verdict is appealed more often than a right one. So where the judge errs more, a larger share
    gets a label, and yet no larger share is confirmed. Audits that favour those items confirm more too.
    """
    overturned, met = audits - confirmed, np.flatnonzero(audits)
    if not (overturned.any() and audits[2:].any()):  # Appeals would not keep to the items that were passed.
        return False
    if met.tolist() == [3]:  # Nobody would audit only the flags that the judge agrees with.
        return _exceeds(audits[3], audits[3], judged[3] / judged[2:].sum(), _UNLIKELY)
    least = met[np.argmin((audits[met] + _FEW) / judged[met])]

    def exceed_least(some: Floats, of: Floats, level: float) -> bool:
        chances = of / (of + judged[least])
        return any(
            _exceeds(some[at], some[at] + audits[least], chances[at], level) for at in met if at != least
        )

    return exceed_least(audits, judged, _LEVEL) and not exceed_least(
        confirmed, judged - overturned, _UNLIKELY
    )


def _uneven_by_score(auditor: RankedSource, judge: RankedSource, counts: Counts) -> Iterator[bool]:
    """For each decision and verdict, whether some ranges of the score are plainly audited more."""
    parts = [
        rows.where(judge.speaks(rows) & (rows["shadow"] == 0)).by(
            "bin", "side", "truth", "sources", "dissent"
        )
        for rows in counts.pieces(SCORES)
    ]
    rows = stack(parts).by("bin", "side", "truth", "sources", "dissent")
    cell = 2 * rows["side"] + judge.says_positive(rows)
    for one in (rows.where(cell == number) for number in np.unique(cell)):
        in_bin = sums(one["bin"], one.count, 0)
        middle = (np.cumsum(in_bin) - in_bin / 2) / in_bin.sum()
        band = np.minimum(middle * _SCORE_RANGES, _SCORE_RANGES - 1).astype(np.intp)[one["bin"]]
        judged, audits = (sums(band, one.count * each, 0) for each in (True, auditor.speaks(one)))
        shares = ratio(audits, judged)[judged > 0]
        yield differ(audits, judged) and shares.max() > _UNEVEN * shares.min()


def _exceeds(some: float, of: float, share: float = 0.5, level: float = _LEVEL) -> bool:
    return bool(some > 0 and bdtrc(round(some) - 1, round(of), share) < level)


def differ(some: Floats, of: Floats) -> bool:
    """Pearson's test that these shares are not all the same."""
    some, of = some[of > 0], of[of > 0]
    share = float(ratio(some.sum(), of.sum()))
    if len(of) < 2 or not 0 < share < 1:
        return False
    # With Yates's correction, since counts may be small.
    excess = np.maximum(np.abs(some - of * share) - 0.5, 0)
    return bool(chdtrc(len(of) - 1, (excess**2 / (of * share * (1 - share))).sum()) < _LEVEL)
