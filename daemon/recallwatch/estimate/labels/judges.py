"""Corrects the verdicts of label sources that err, by their audits or by their given error rates."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recallwatch.estimate.cohorts import ratio, sums
from recallwatch.estimate.labels.audits import RankedSource, audit_doubt, gives_verdicts, ranked_sources
from recallwatch.estimate.labels.error_rates import Calibration, Verdicts, correct
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.model.events import POSITIVE
from recallwatch.model.label_quality import Agreement, AuditDoubt, Correction, Judge
from recallwatch.model.results import SIDES, SourceKinds
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows

_RECENT_AUDITS = 1000  # A judge's usual error rates come from about so many, since judges get replaced.
# With these doubts, the audits may or may not be random, so the interval takes in both.
_UNSURE: set[AuditDoubt] = {"follows_errors", "follows_score", "one_sided"}


class _Usual(NamedTuple):
    calibration: Calibration
    first: int = 0  # the buckets that it rests on
    last: int = -1


@dataclass(frozen=True)
class _Erring:
    source: RankedSource
    auditors: int  # a bit for each
    others: int  # The items that these sources speak of were picked for their truth, and stand as they are.
    usual: dict[int, _Usual]  # by side
    is_doubted: bool
    known_from: int  # Counts from an earlier format do not say what an audited judge had said.

    def verdicts(self, rows: Rows, items: Floats, chance: Floats, population: Ints, size: int) -> Verdicts:
        place = self.source.says_positive(rows) * size + population
        items, audited = items * self.covers(rows), rows["sources"] & self.auditors > 0
        parts = (items * ~audited, items * audited, items * audited * chance)
        return Verdicts(*(sums(place, part, 2 * size).reshape(2, size) for part in parts))

    def covers(self, rows: Rows) -> Bools:
        is_known = (rows["time"] >= self.known_from) | (rows["sources"] & self.auditors == 0)
        covered: Bools = self.source.speaks(rows) & (rows["sources"] & self.others == 0) & is_known
        return covered


class Judged(NamedTuple):
    """What the judges' verdicts on some rows are worth."""

    chance: Floats  # by row: that its items are truly positive
    # By population, as in `Corrected`:
    fewer: Floats
    more: Floats
    overlooked: Floats
    unchecked: Floats  # the wrong verdicts that a side with no audit may hold
    contradicted: Bools  # The verdicts cannot have come from a judge with the given error rates.
    doubted: Bools  # The audits do not look random.


class Judges:
    """`own` are the outcomes that count in the monitor's own figures."""

    def __init__(self, counts: Counts, own: Rows, kinds: SourceKinds) -> None:
        self.found: list[Judge] = []
        self._erring: list[_Erring] = []
        self._uncorrected: list[tuple[_Erring, Floats]] = []  # with the share of wrong verdicts, by side
        self._known_from = counts.state.rebuilt_from
        sources = ranked_sources(counts)
        judges = [source for source in sources if gives_verdicts(source, kinds[source.name], own, counts)]
        for rank, judge in enumerate(judges):
            higher = [
                one
                for one in judges[:rank]
                if one.settings.audit and (one.speaks(own) & judge.speaks(own)).any()
            ]
            doubts = {one.name: doubt for one in higher if (doubt := audit_doubt(one, judge, own, counts))}
            auditors = [one for one in higher if doubts.get(one.name) in (None, *_UNSURE)]
            others = [one for one in sources if one not in (*auditors, *judges[rank:])]
            self._learn(judge, auditors, others, doubts, own, counts.monitor.task == "binary")

    def __bool__(self) -> bool:
        return bool(self._erring)

    def are_audited_by(self, code: int) -> bool:
        return any(judge.auditors >> code & 1 for judge in self._erring)

    def judged(self, rows: Rows, population: Ints, size: int) -> Judged:
        """Each population may have a share of positives of its own."""
        chance = (rows["truth"] == POSITIVE).astype(np.float64)
        labelled = rows["sources"] > 0
        # Sampling weights say how the labels are mixed, but there are no more labels for them.
        labels, weight = (sums(population, each * labelled, size) for each in (rows.count, rows.weight))
        items = rows.weight * ratio(labels, weight)[population]
        reach, unchecked = np.zeros((3, size)), np.zeros(size)
        contradicted, doubted = np.zeros((2, size), bool)
        for judge in self._erring:  # Higher ones come first, since a judge may be audited by another.
            unaudited = judge.covers(rows) & (rows["sources"] & judge.auditors == 0)
            verdict = judge.source.says_positive(rows).astype(np.intp)
            for side, usual in judge.usual.items():
                here = rows["side"] == side
                own = judge.verdicts(rows, items * here, chance, population, size)
                shared = (
                    here & judge.covers(rows) & (rows["time"] >= usual.first) & (rows["time"] <= usual.last)
                )
                found = correct(own, usual.calibration, sums(population, items * shared, size), side)
                chance = np.where(unaudited & here, found.positive[verdict, population], chance)
                reach = np.hypot(reach, [found.fewer, found.more, found.overlooked])
                contradicted |= found.misfit
                # The interval reaches to what the judge said, and to the nearer extreme.
                if judge.is_doubted:
                    moved = np.abs(found.positive - np.array([[0], [1]]))
                    moved = np.maximum(moved, np.minimum(found.positive, 1 - found.positive))
                    reach[:2] += (own.unaudited * moved).sum(axis=0)
                    doubted |= own.unaudited.any(axis=0)
            if len(judge.usual) == 1:  # On the other side it keeps its word, but may err as it does here.
                ((side, usual),) = judge.usual.items()
                other = judge.verdicts(rows, items * (rows["side"] != side), chance, population, size)
                errors = usual.calibration.errors_among(other.unaudited)
                reach[[0, 2]] = np.hypot(reach[[0, 2]], errors)
                unchecked += errors.max(axis=0)
        return Judged(chance, reach[0], reach[1], reach[2], unchecked, contradicted, doubted)

    @property
    def overlooking(self) -> float:
        """The variance that each miss adds by the chance that a judge overlooks it and an audit finds it."""
        agreements, added = {one.source: one.agreement for one in self.found}, 0.0
        for judge in self._erring:
            agreement, usual = agreements[judge.source.name], judge.usual.get(0)
            if agreement and agreement.sensitivity and usual and (audits := usual.calibration.audited[0]):
                added += (1 - agreement.sensitivity) * (usual.calibration.judged[0] / audits - 1)
        return added

    @property
    def leave_errors(self) -> bool:
        return bool(self._uncorrected)

    def wrong(self, rows: Rows) -> Floats:
        """By row: the share of its labels that audits show to be wrong, and that nothing corrects."""
        wrong = np.zeros(len(rows))
        for judge, shares in self._uncorrected:
            has_last_word = judge.covers(rows) & (rows["sources"] & judge.auditors == 0)
            wrong = np.where(has_last_word & (wrong == 0), shares[rows["side"]], wrong)
        return wrong

    @property
    def are_known_to_err(self) -> bool:
        return any(
            one.corrected_by == "error_rates" or (one.agreement and one.agreement.agreement < 1)
            for one in self.found
        )

    def _learn(
        self,
        judge: RankedSource,
        auditors: list[RankedSource],
        others: list[RankedSource],
        doubts: dict[str, AuditDoubt],
        own: Rows,
        is_binary: bool,
    ) -> None:
        bits = (sum(1 << one.code for one in sources) for sources in (auditors, others))
        erring = _Erring(
            judge, next(bits), next(bits), {}, bool(_UNSURE & {*doubts.values()}), self._known_from
        )
        if is_binary and auditors:
            chance = self.judged(own, own["side"].astype(np.intp), 2).chance
            erring.usual.update(_audited_sides(erring, own, chance))
        elif auditors and (shares := _overturned(erring, own)).any():
            self._uncorrected.append((erring, shares))
        names = [one.name for one in auditors]
        agreement = _agreement(erring, own) if auditors else None
        how: Correction = "audits" if erring.usual else "nothing"
        if rates := judge.settings.error_rates:
            how = "audits" if erring.usual else "error_rates"
            for side in range(2):
                erring.usual.setdefault(
                    side, _Usual(Calibration.of_rates(rates.sensitivity, rates.specificity))
                )
        judged_sides = np.unique(own["side"][erring.covers(own)]).tolist()
        unaudited = [SIDES[side] for side in judged_sides if erring.usual and side not in erring.usual]
        self.found.append(Judge(judge.name, how, names, agreement, doubts, unaudited))
        if erring.usual:
            self._erring.append(erring)


def _recent_audits(judge: _Erring, own: Rows, side: int) -> Ints:
    audits = np.flatnonzero((own["side"] == side) & judge.covers(own) & (own["sources"] & judge.auditors > 0))
    later = np.cumsum(own.count[audits][::-1])[::-1] - own.count[audits]
    return audits[later < _RECENT_AUDITS]


def _audited_sides(judge: _Erring, own: Rows, chance: Floats) -> Iterator[tuple[int, _Usual]]:
    for side in range(2):
        here = own["side"] == side
        if len(audits := _recent_audits(judge, own, side)):
            first, last = own["time"][audits[[0, -1]]].tolist()
            items = own.count * (here & (own["time"] >= first) & (own["time"] <= last))
            verdicts = judge.verdicts(own, items, chance, np.zeros(len(own), np.intp), 1)
            yield side, _Usual(Calibration.of_audits(verdicts), first, last)


def _overturned(judge: _Erring, own: Rows) -> Floats:
    """By side: the share of its verdicts that the latest audits overturn."""
    shares = np.zeros(2)
    for side in range(2):
        audits = own.where(_recent_audits(judge, own, side))
        shares[side] = ratio(audits.count @ (audits["dissent"] >> judge.source.code & 1), audits.count.sum())
    return shares


def _agreement(judge: _Erring, own: Rows) -> Agreement | None:
    """Agreement and kappa are of the audited items. The error rates allow for how those were picked."""
    both = own.count * (judge.source.speaks(own) & (own["sources"] & judge.auditors > 0))
    both *= own["time"] >= judge.known_from
    if not (audited := both.sum()):
        return None
    agreement = float(both @ (own["dissent"] >> judge.source.code & 1 == 0) / audited)
    if not judge.usual:
        return Agreement(round(audited), agreement, None, None, None)
    said, truly = (
        both @ judge.source.says_positive(own) / audited,
        both @ (own["truth"] == POSITIVE) / audited,
    )
    by_chance = said * truly + (1 - said) * (1 - truly)
    kappa = float((agreement - by_chance) / (1 - by_chance)) if by_chance < 1 else None
    positives, negatives = np.zeros((2, 2))
    for side, usual in judge.usual.items():
        calibration = usual.calibration
        scale = own.count @ (judge.covers(own) & (own["side"] == side)) / calibration.judged.sum()
        positives += scale * calibration.judged * calibration.positive
        negatives += scale * calibration.judged * (1 - calibration.positive)
    return Agreement(
        round(audited),
        agreement,
        kappa,
        float(positives[1] / positives.sum()) if positives.any() else None,
        float(negatives[0] / negatives.sum()) if negatives.any() else None,
    )
