"""What flaws in the labels do to the lots of any groups. Every route to a figure passes through here."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from recallwatch.estimate.cohorts import ratio, sums
from recallwatch.estimate.estimates import REASON_CODES, UNBOUNDED
from recallwatch.estimate.labelling import FLAGGED, PASSED
from recallwatch.estimate.labels.error_rates import Z
from recallwatch.estimate.labels.leaked import hidden_by_leaks
from recallwatch.estimate.lots import Lots, Placed, distinct, grouped, highest
from recallwatch.estimate.matrix import Count, mapped
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.model.events import POSITIVE
from recallwatch.store.counts.rows import Rows
from recallwatch.store.counts.traffic import score_bands
from recallwatch.store.join.combine import DIFFERING
from recallwatch.store.join.resolve import UNLABELLED

# Each of these is a share of a group's positives.
_TOLERATED = 0.02  # the bias that a figure may have and still be shown
_MOST_AT_STAKE = 0.2  # what lost labels may change at worst
_NOISIEST = 0.15  # the standard error of a judge's correction

_FEWEST_LET_THROUGH = 16  # They give a standard error of a quarter of the blocked items.
_STANDARD_ERRORS = 4  # from a corrected count to what is taken as certain


class Corrections:
    """Arrays are by span and lot. `chance` is by row: that its items are truly positive."""

    def __init__(self, lots: Lots) -> None:
        self._lots, self._items, self._flaws = lots, lots.items, lots.evidence.flaws
        rows = lots.items.rows
        self.chance: Floats = (rows["truth"] == POSITIVE).astype(np.float64)
        if self._flaws.judges:
            self.chance = self._chances()

    def _chances(self, *apart: Ints) -> Floats:
        """Each stretch between the ends of spans has its own share of positives, so that spans add up."""
        lots, items = self._lots, self._items
        edges = np.unique([*lots.spans, *lots.evidence.cohorts.windows.values()])
        stretch = np.searchsorted(edges, items.rows["time"], "right")
        (lot, *_), population = distinct(items.lot, stretch, *apart)
        return self._flaws.judges.judged(items.rows, population, len(lot)).chance

    @property
    def by_score(self) -> Floats | float:
        """For each of `positives`: how much likelier its score makes it that its verdict is right."""
        if not self._flaws.judges:
            return 1
        bands = score_bands(self._items.rows["bin"].astype(np.intp))
        return ratio(self._chances(bands), self.chance)[self.chance > 0]

    @cached_property
    def positives(self) -> Placed:
        """The rows that hold positives, with only those in their measures."""
        items, at = self._items, np.flatnonzero(self.chance)
        rows, count, amount = items.rows.where(at), items.count[at], items.amount[at]
        if self._flaws.judges:
            chance = self.chance[at]
            rows = Rows(rows.dimensions, {name: column * chance for name, column in rows.measures.items()})
            count, amount = count * chance, amount * chance
        if "holdout_amount" in rows.measures:  # Large amounts may be let through less often.
            holdouts = self._flaws.holdouts
            evenly = rows.measure("amount") * holdouts.inverse_rates(rows) * holdouts.thinned(rows)
            amount = amount * ratio(rows.measure("holdout_amount"), evenly, 1)
        marks = mapped(lambda column: column[at], items.marks)
        return Placed(rows, marks, items.lot[at], items.block[at], count, amount)

    def applied(self, count: Count, among: Ints, places: int, place: Ints) -> Count:
        """Each lot is `among` one of so many `places`, and each cell of `count` is of one `place`."""
        flaws, lots = self._flaws, self._lots
        if not (flaws or lots.evidence.owed.any()):
            return count

        def total(by_lot: Floats) -> Floats:
            return grouped(by_lot, among, places)[:, place]

        variance, slack, reason = self._doubts
        variance, slack = total(variance), total(slack)
        if flaws.leaks:
            slack = slack + count.value * ratio(
                total(self._leaked[1] * self._expected), total(self._expected)
            )
        reason = np.maximum(count.reason, highest(reason, among, places)[:, place].astype(np.intp))
        items, amounts = (total(self._summed(each)) for each in (self._items.count, self._items.amount))
        mean = np.maximum(ratio(amounts, items), ratio(count.amount, count.value))
        deviation = _STANDARD_ERRORS * np.sqrt(variance)
        known = np.maximum(count.known - deviation, 0)
        waiting = np.minimum(count.waiting + count.known - known + deviation + slack, items - known)
        slack = np.clip(items - count.value - count.slack, 0, slack)
        # A corrected verdict tells less than a true label, and a test of the evidence must know that.
        worth = ratio(count.value + count.variance + 1, count.value + count.variance + 1 + variance)
        worth *= reason == count.reason
        settled = lots.evidence.cohorts.settled[self._items.marks.cohort]
        pending = total(self._summed(self._items.count * ~settled))
        # A poor record widens a span in full if half of it has yet to settle.
        widened = (flaws.widening**2 - 1) * np.minimum(2 * ratio(pending, items), 1)
        of_amounts = variance * mean**2 + widened * (count.amount_squares + count.amount_variance)
        count = replace(
            count,
            variance=count.variance + variance + widened * (count.value + count.variance),
            amount_variance=count.amount_variance + of_amounts,
            slack=count.slack + slack,
            slack_amount=count.slack_amount + slack * mean,
            reason=reason,
            seen=count.seen * worth,
            share=count.share * worth,
            known=known,
            known_amount=count.known_amount * ratio(known, count.known),
            waiting=waiting,
            waiting_amount=count.waiting_amount + (waiting - count.waiting) * mean,
        )
        none, unknown = np.zeros_like(items), reason >= REASON_CODES[UNBOUNDED[0]]
        if not unknown.any():
            return count
        anything = replace(count, known=none, known_amount=none, waiting=items, waiting_amount=amounts)
        return mapped(partial(np.where, unknown), anything.certain(), count)

    @cached_property
    def _doubts(self) -> tuple[Floats, Floats, Ints]:
        """The further variance of the positives, how many more there may be, and a reason to withhold."""
        flaws, rows = self._flaws, self._items.rows
        variance, slack = np.zeros((2, *self._lots.waiting.shape))
        reasons: dict[str, Bools] = {}
        if flaws.judges:
            variance, slack = self._of_judges(reasons)
        if flaws.judges.leave_errors:
            variance = variance + self._of_wrong_verdicts(reasons)
        if (owed := self._lots.evidence.owed).any():
            silent = self._items.count * (rows["truth"] == UNLABELLED)
            slack = slack + self._summed(silent * owed[rows["side"], self._items.marks.cohort])
        if flaws.has_holdouts:
            variance, slack = variance + self._of_holdouts(reasons), slack + self._of_small_holdouts(reasons)
        if flaws.loss:
            slack = slack + self._of_lost_labels(reasons)
        if flaws.leaks:
            leaked = self._of_decision(self._leaked[0] * self._expected)
            caught = self._of_group(self._expected * (self._lots.flagged == FLAGGED))
            # A lost miss moves recall by its share of the positives, times recall.
            moves = np.where(self._lots.flagged == FLAGGED, 1, ratio(caught, self._of_group(self._expected)))
            reasons["labels_thinned"] = leaked * moves > _TOLERATED * (self._at_stake + leaked)
        pools_models = "model" not in self._lots.paced and "champion" not in rows.dimensions
        if flaws.has_several_decisions and pools_models:
            reasons["several_decisions"] = self._several_are_common()
            # Where they are few, each that is flagged or positive may still be one too many.
            doubtful = (rows["several"] > 0) & ((rows["flagged"] > 0) | (rows["truth"] == POSITIVE))
            variance = variance + (self._summed(rows.count * doubtful) / Z) ** 2
        codes = [REASON_CODES[name] * where for name, where in reasons.items()]
        return variance, slack, np.max([np.zeros(slack.shape, np.intp), *codes], axis=0)

    def _of_judges(self, reasons: dict[str, Bools]) -> tuple[Floats, Floats]:
        lots, items, inside = self._lots, self._items, self._lots.blocks.inside
        span, row = np.nonzero(inside[:, items.block])
        judged = self._flaws.judges.judged(
            items.rows.where(row), span * len(lots) + items.lot[row], lots.waiting.size
        )
        fewer, more, overlooked, unchecked, contradicted, doubted = (
            each.reshape(lots.waiting.shape) for each in judged[1:]
        )
        scale = ratio(inside @ lots.count, inside @ lots.exposure)
        fewer, more, overlooked = fewer * scale, more * scale, overlooked * scale
        error = np.sqrt(self._of_decision((fewer + more) ** 2)) / (2 * Z)
        is_noisy = ratio(error, self._at_stake) > _NOISIEST
        reasons["judge_too_noisy"] = is_noisy & self._flaws.judges.are_known_to_err
        reasons["judge_too_noisy"] |= self._of_decision(unchecked * scale) > _NOISIEST * self._at_stake
        # Precision is a share of the flags, which may be fewer than the positives.
        least_stake = np.minimum(self._at_stake, self._of_decision(inside @ lots.count))
        reasons["audits_not_random"] = (doubted > 0) & (ratio(error, least_stake) > _TOLERATED)
        reasons["error_rates_contradicted"] = contradicted > 0
        positives = self._summed(items.count * self.chance * items.marks.pooled) * scale
        return _variance_and_slack(positives, fewer, np.hypot(more, overlooked))

    def _of_wrong_verdicts(self, reasons: dict[str, Bools]) -> Floats:
        """They may all err the same way, so the interval reaches as far as their number, in both ways."""
        lots, items = self._lots, self._items
        scale = ratio(lots.blocks.inside @ lots.count, lots.blocks.inside @ lots.exposure, 1)
        positives = self._of_group(self._summed(items.count * self.chance) * scale)
        wrong = self._summed(items.count * self._flaws.judges.wrong(items.rows)) * scale
        reasons["judge_uncorrected"] = self._of_decision(wrong) > _TOLERATED * positives
        # One that takes a catch away also adds a miss, so the two counts err together.
        return 2 * wrong * self._of_decision(wrong) / Z**2

    def _of_holdouts(self, reasons: dict[str, Bools]) -> Floats:
        rows, pooled = self._items.rows, self._items.marks.pooled
        held = self._flaws.holdouts.thinned(rows) & pooled
        speaks = held * (self._flaws.holdouts.stands_for(rows) > 0)
        weight, squares = (
            rows.measure(name) * speaks * self.chance for name in ("holdout_weight", "holdout_weight_squares")
        )
        # The reports stand for plainly more items than there are, if only those let through carry the rate.
        ever = self._lots.blocks.inside.max(axis=0)[self._items.block]
        positives, spread, items = (
            sums(self._items.lot, each * ever, len(self._lots))
            for each in (weight, squares, rows.count * held)
        )
        impossible = positives - _STANDARD_ERRORS * np.sqrt(ratio(spread, positives) * items) > items
        reasons["holdout_contradicted"] = impossible & (self._summed(rows.count) > 0)
        return np.maximum(self._summed(squares - ratio(weight**2, rows.count)), 0)  # from uneven rates

    def _of_small_holdouts(self, reasons: dict[str, Bools]) -> Floats:
        lots, items = self._lots, self._items
        blocked = self._summed(items.count * self._flaws.holdouts.thinned(items.rows) * items.marks.waiting)
        share = ratio(blocked, np.maximum(self._at_stake, blocked))
        reasons["holdout_too_small"] = too_few = lots.exposure.sum(axis=0) < _FEWEST_LET_THROUGH * share**2
        return np.asarray(blocked * too_few)

    def _of_lost_labels(self, reasons: dict[str, Bools]) -> Floats:
        lots, loss, rows = self._lots, self._flaws.loss, self._items.rows
        silent = self._items.count * (rows["truth"] == UNLABELLED)
        held = self._flaws.holdouts.thinned(rows) & self._flaws.holdouts.are_reported
        at = rows["side"], self._items.marks.cohort
        hidden = [self._summed(silent * ~held * each[at]) for each in (loss.likely, loss.most)]
        if held.any():  # A hold-out's reports are lost as often as those of passed items.
            is_held = self._summed(silent * held) > 0
            passed = (lots.side == PASSED) & (lots.flagged != FLAGGED)
            for each in hidden:
                each += is_held * self._expected * ratio(each @ passed, self._expected @ passed)[:, None]
        likely, most = (self._of_decision(each) for each in hidden)
        # Where no label has counted, nothing is known to be at stake, and the lost ones are all there is.
        moved = [
            ratio(each, np.maximum(self._at_stake + each * (lots.flagged != FLAGGED), each))
            for each in (likely, most)
        ]
        if not loss.are_strays:
            reasons["labels_lost"] = (moved[0] > _TOLERATED) | (moved[1] > _MOST_AT_STAKE)
        slack: Floats = hidden[1] + self._expected * loss.seems_late[lots.side]
        return slack

    @cached_property
    def _leaked(self) -> list[Floats]:
        """The positives that leaks hide for each that is reported: likely, and at worst."""
        items = self._items
        at, every = (items.rows["side"], items.marks.cohort), self._summed(items.count)
        return [
            ratio(self._summed(items.count * each[at]), every)
            for each in hidden_by_leaks(self._lots.evidence)
        ]

    def _several_are_common(self) -> Bools:
        rows = self._items.rows
        several, differing = rows["several"] > 0, rows["several"] == DIFFERING

        def are_common(among: Bools | bool, chosen: Bools) -> Bools:
            items = rows.count * among
            return self._of_group(self._summed(items * (chosen - _TOLERATED))) > 0

        in_all, in_positives = are_common(True, several), are_common(rows["truth"] == POSITIVE, several)
        return in_all | in_positives | are_common(differing | (rows["flagged"] > 0), differing)

    @cached_property
    def _expected(self) -> Floats:
        """A rough count of the positives, at each lot's usual rate."""
        lots, positives = self._lots, self.positives
        seen = sums(positives.lot, lots.labels(positives) * positives.marks.pooled, len(lots))
        rate = np.minimum(ratio(seen, lots.exposure.sum(axis=0)), 1)
        return np.asarray(lots.blocks.inside @ lots.count * rate)

    @cached_property
    def _at_stake(self) -> Floats:
        """What a change in a lot's positives is measured against: its group's, or else the usual number."""
        items = self._lots.blocks.inside @ self._lots.count
        usual = self._of_group(items) * self._flaws.known_prevalence
        return np.maximum(self._of_group(self._expected), usual)

    def _summed(self, by_row: Floats) -> Floats:
        return self._lots.by_span(self._items.block, by_row, self._items.lot, len(self._lots))

    def _of_group(self, by_lot: Floats) -> Floats:
        return grouped(by_lot, self._lots.group, self._lots.size)[:, self._lots.group]

    def _of_decision(self, by_lot: Floats) -> Floats:
        decision = 2 * self._lots.group + self._lots.flagged
        return grouped(by_lot, decision, 2 * self._lots.size)[:, decision]


def _variance_and_slack(count: Floats, fewer: Floats, more: Floats) -> tuple[Floats, Floats]:
    """Those that give a count this 95% interval. Its quantiles are a gamma's, by Wilson and Hilferty."""
    fall = 1 - np.cbrt(np.maximum(1 - ratio(fewer, count), 0))
    third = np.sqrt(Z**2 / 4 + fall) - Z / 2  # of the standard deviation over the count
    rise = count * ((1 - third**2 + Z * third) ** 3 - 1)
    return (3 * third * count) ** 2, np.maximum(more - rise, 0)
