"""Takes in predictions and labels, and says how the counts change.

For the ids that a batch touches, the change is what their records mean now less what they meant
before. So a first label, a correction, a withdrawal and a prediction that comes late are one case.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from recallwatch.model.arrays import SCATTER, Bools, Ints, Keys, group_starts, places_in_runs, run_starts
from recallwatch.model.feeds import ACCEPTED, DUPLICATE, EXPIRED, REJECTED
from recallwatch.store.join.codebook import Codebook
from recallwatch.store.join.editions import in_edition, markers_for, without_voided
from recallwatch.store.join.frontier import Frontier, Retention
from recallwatch.store.join.items import CLAIMED, are_claimed, claims_for, with_claims_applied
from recallwatch.store.join.key_filter import Probe
from recallwatch.store.join.records import Records, concatenate, merge_by_key
from recallwatch.store.join.resolve import Resolved, resolve
from recallwatch.store.join.run import key_ranges
from recallwatch.store.join.scorings import MOST_RECORDS_FOR_AN_ID, Arranged, arrange
from recallwatch.store.join.store import Manifest, Store


class JoinState(msgspec.Struct):
    frontier: Frontier = msgspec.field(default_factory=Frontier)
    predictions: Manifest = Manifest()
    labels: Manifest = Manifest()


@dataclass(frozen=True)
class Change:
    before: Resolved
    after: Resolved
    alone: Resolved | None  # new predictions that are the only record of their id, and so not in `after`
    accepted: Records
    fates: Ints  # of each row of the batch; one that is rejected is past MOST_RECORDS_FOR_AN_ID
    revised: tuple[Records, Records] | None = None  # stored predictions, and those that take their place


class Joiner:
    def __init__(self, folder: Path, horizon: int | None, codebook: Codebook, state: JoinState) -> None:
        self.horizon, self.codebook = horizon, codebook
        self.frontier = state.frontier
        self.predictions = Store(folder / "predictions", horizon, state.predictions)
        self.labels = Store(folder / "labels", horizon, state.labels)
        self.stores = {"predictions": self.predictions, "labels": self.labels}

    def add_predictions(self, batch: Records) -> Change:
        order = np.argsort(batch["key"])
        fates = np.full(batch.size, ACCEPTED, np.int8)
        if not (fresh := batch["time"] >= self.frontier.oldest_welcome).all():
            order, fates[~fresh] = order[fresh[order]], EXPIRED
        keys = batch["key"].take(order)
        predictions, labels = self.find(keys)
        before, revised = self.resolve(predictions, labels), None
        contested = _share_a_key(keys, predictions["key"])
        # Most are the only record of their id. Taken by themselves, they are spared merging and matching.
        is_shared = contested | _are_among(keys, labels["key"])
        alone, shared = batch.take(order[~is_shared]), batch.take(order[is_shared & ~contested])
        if contested.any():
            rows = order[contested]
            rows = rows[np.lexsort((rows, keys[contested]))]
            known, is_outdated, added, fates[rows] = self._arrange(predictions, batch.take(rows))
            shared = merge_by_key([shared, added])
            if is_outdated.any():
                _new_edition(self.predictions, predictions, known, is_outdated)
                labels = self._without_lapsed_claims(predictions, merge_by_key([known, added]), labels)
                keys = predictions["key"][is_outdated]
                revised = predictions.take(is_outdated), known.take(np.isin(known["key"], keys))
                predictions = known
        _keep(self.predictions, shared)
        _keep(self.predictions, alone)
        predictions = merge_by_key([predictions, shared])
        after = self.resolve(predictions, labels)
        self.note_claims(predictions, labels)
        accepted = concatenate([alone, shared])
        return Change(before, after, self.resolve(alone, Records()), accepted, fates, revised)

    def add_labels(self, batch: Records) -> Change:
        order = np.argsort(batch["key"])
        keys, times = batch["key"].take(order), batch["time"].take(order)
        predictions, labels = self.find(keys)
        alive = times >= self.frontier.oldest_welcome
        if not alive.all():  # an older one still counts for a prediction that is remembered
            alive |= (times >= self._label_frontier) & np.isin(keys, predictions["key"])
        accepted, fates = self._admit_labels(labels, batch, order[alive])
        if (is_claimed := self._are_claimed(predictions, accepted)).any():
            accepted = Records(accepted, claim=CLAIMED * is_claimed)
        _keep(self.labels, accepted)
        before = self.resolve(predictions, labels)
        after = self.resolve(predictions, merge_by_key([labels, accepted]))
        return Change(before, after, None, accepted, fates)

    def note_claims(self, predictions: Records, labels: Records) -> None:
        """Stores that these predictions have claimed labels which were stored before them."""
        unclaimed = labels.take(labels["claim"] == 0)
        _keep(self.labels, claims_for(unclaimed.take(self._are_claimed(predictions, unclaimed))))

    def are_orphans(self, predictions: Records, labels: Records) -> Bools:
        """Which labels were claimed by a prediction that has since been forgotten."""
        orphans: Bools = (labels["claim"] > 0) & ~self._are_claimed(predictions, labels)
        return orphans

    def restate(
        self,
        predictions: Records,
        labels: Records,
        lost_predictions: Bools,
        lost_labels: Bools,
        orphans: Bools,
    ) -> tuple[Records, Records]:
        """Stores and gives these ids' records as they would be, had the lost ones never come.

        Which are one item, which are repeats, and which labels are claimed is worked out afresh.
        """
        restated, is_outdated = predictions.take(~lost_predictions), lost_predictions.copy()
        if restated.size:
            restated, is_outdated[~lost_predictions], *_ = self._arrange(restated, Records())
        _new_edition(self.predictions, predictions, restated, is_outdated)

        claims = CLAIMED * (orphans | self._are_claimed(restated, labels))
        claimed = Records(labels, claim=claims).take(~lost_labels)
        _new_edition(self.labels, labels, claimed, lost_labels | (claims != labels["claim"]))
        return restated, claimed

    def find(self, keys: Keys) -> tuple[Records, Records]:
        """The remembered predictions and labels of sorted keys."""
        probe = Probe(keys[run_starts(keys)])
        return remembered(self.predictions.find(probe), self.labels.find(probe), self.frontier, self.horizon)

    def resolve(self, predictions: Records, labels: Records) -> Resolved:
        return resolve(predictions, labels, self.horizon, self.codebook)

    def everything(self) -> Iterator[tuple[Records, Records]]:
        """All remembered predictions and labels, a range of keys at a time."""
        for low, high in key_ranges(len(self.predictions) + len(self.labels)):
            predictions, labels = self.predictions.between(low, high), self.labels.between(low, high)
            yield remembered(predictions, labels, self.frontier, self.horizon)

    def forget(self, present: int, now: int, retention: Retention) -> None:
        kept = [time for store in self.stores.values() if (time := store.oldest()) is not None]
        self.frontier.advance(present, now, retention, min(kept, default=None))
        self.predictions.drop_before(self.frontier.time)
        self.labels.drop_before(self._label_frontier)

    def prepare(self) -> JoinState:
        return JoinState(self.frontier, self.predictions.prepare(), self.labels.prepare())

    @property
    def longest_item(self) -> int:
        """The most time between the first and the last prediction of a remembered item."""
        return self.predictions.highest("into_item")

    @property
    def _label_frontier(self) -> int:
        return self.frontier.for_labels(self.horizon)

    def _are_claimed(self, predictions: Records, labels: Records) -> Bools:
        if not (self.horizon and predictions.size and labels.size):
            return np.zeros(labels.size, bool)
        return are_claimed(predictions, labels, self.horizon, bool(self.codebook.combine))

    def _arrange(self, known: Records, new: Records) -> Arranged:
        return arrange(known, new, self.horizon, self.frontier.time, self.codebook)

    def _without_lapsed_claims(self, before: Records, after: Records, labels: Records) -> Records:
        """An item that now starts earlier also ends earlier, and may have to let go of a label."""
        lapsed = (labels["claim"] > 0) & self._are_claimed(before, labels) & ~self._are_claimed(after, labels)
        if not lapsed.any():
            return labels
        released = Records(labels, claim=labels["claim"] * ~lapsed)
        _new_edition(self.labels, labels, released, lapsed)
        return released

    def _admit_labels(self, old: Records, new: Records, in_key_order: Ints) -> tuple[Records, Ints]:
        """The labels that stand among these rows of `new`, and each row's fate. Other rows have expired."""
        fates = np.full(new.size, EXPIRED, np.int8)
        fates[in_key_order] = ACCEPTED
        contested = _share_a_key(new["key"].take(in_key_order), old["key"])
        rows = np.flatnonzero(contested)
        if not len(rows):
            return new.take(in_key_order), fates
        rows = rows[np.argsort(in_key_order[rows])]
        rivals = concatenate([old, new.take(in_key_order[rows])])
        if self.horizon:  # From here on, only labels of one horizon are rivals.
            rivals = Records(rivals, key=_horizon_keys(rivals, self.horizon))
        # A label that comes again under another exchange rate is still the same label.
        identity = [np.where(rivals["stated_amount"], rivals["stated_amount"], rivals["amount"])]
        identity += [rivals[one] for one in ("has_amount", "weight", "source", "time", "order", "value")]
        identity += [rivals[one] for one in (*rivals.class_columns, "key")]
        # Of copies, the one that was written first shows best how far ahead their date is. Else the first
        # one read stays first, as the sort is stable.
        order = np.lexsort([-rivals["ahead"], *identity] if "ahead" in rivals else identity)
        distinct = np.sort(order[group_starts(identity, order)])
        distinct = distinct[np.argsort(rivals["key"][distinct], kind="stable")]
        has_room = places_in_runs(rivals["key"][distinct]) < MOST_RECORDS_FOR_AN_ID
        stands = ~contested
        stands[rows[distinct[has_room & (distinct >= old.size)] - old.size]] = True
        fates[in_key_order[~stands]] = DUPLICATE
        fates[in_key_order[rows[distinct[~has_room & (distinct >= old.size)] - old.size]]] = REJECTED
        return new.take(in_key_order[stands]), fates


def remembered(
    predictions: Records, labels: Records, frontier: Frontier, horizon: int | None
) -> tuple[Records, Records]:
    """Files expire whole and so hold forgotten records, which must make no difference."""
    return (
        without_voided(predictions.take(predictions["time"] >= frontier.time)),
        with_claims_applied(without_voided(labels.take(labels["time"] >= frontier.for_labels(horizon)))),
    )


def _keep(store: Store, records: Records) -> None:
    store.add(in_edition(records, store.edition))


def _new_edition(store: Store, before: Records, after: Records, has_changed: Bools) -> None:
    """Of the ids of which some record has changed."""
    if len(keys := before["key"][has_changed]):
        before, after = (records.take(np.isin(records["key"], keys)) for records in (before, after))
        store.add(in_edition(merge_by_key([markers_for(before), after]), store.edition + 1))


def _horizon_keys(labels: Records, horizon: int) -> Keys:
    keys: Keys = labels["key"] + (labels["time"] // horizon).astype(np.uint64) * SCATTER
    return keys


def _share_a_key(keys: Keys, others: Keys) -> Bools:
    """Which of these sorted keys are there twice, or among the others."""
    opens = run_starts(keys)
    shared: Bools = ~(opens & np.roll(opens, -1)) | _are_among(keys, others)
    return shared


def _are_among(keys: Keys, others: Keys) -> Bools:
    """Which of these sorted keys are among the others. Of equal ones it marks the first."""
    found = np.zeros(len(keys), bool)
    if len(keys):
        at = np.minimum(np.searchsorted(keys, others), len(keys) - 1)
        found[at[keys[at] == others]] = True
    return found
