"""Takes in predictions and labels, and says how the counts change.

For the ids that a batch touches, the change is what their records mean now less what they meant
before. So a first label, a correction, a withdrawal and a prediction that comes late are one case.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from recallwatch.model.arrays import Bools, Ints, Keys, run_starts
from recallwatch.model.feeds import ACCEPTED, DUPLICATE, EXPIRED, REJECTED
from recallwatch.store.join.codebook import Codebook
from recallwatch.store.join.combine import scoring_identity, second_scorings
from recallwatch.store.join.editions import in_edition, markers_for, without_voided
from recallwatch.store.join.frontier import Frontier, Retention
from recallwatch.store.join.items import (
    CLAIMED,
    are_claimed,
    claims_for,
    item_keys,
    item_starts,
    with_claims_applied,
)
from recallwatch.store.join.key_filter import Probe
from recallwatch.store.join.records import Records, concatenate, merge_by_key
from recallwatch.store.join.resolve import Resolved, resolve
from recallwatch.store.join.run import key_ranges
from recallwatch.store.join.store import Manifest, Store

# Of each kind, within a horizon. A placeholder id such as "unknown" must not swamp the join.
MOST_RECORDS_FOR_AN_ID = 256
_SCATTER = np.uint64(0x9E3779B97F4A7C15)  # An odd number, whose multiples look random.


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


class Joiner:
    def __init__(self, folder: Path, horizon: int | None, codebook: Codebook, state: JoinState) -> None:
        self.horizon, self.codebook = horizon, codebook
        self.frontier = state.frontier
        self.predictions = Store(folder / "predictions", horizon, state.predictions)
        self.labels = Store(folder / "labels", horizon, state.labels)
        self.stores = {"predictions": self.predictions, "labels": self.labels}

    def add_predictions(self, batch: Records) -> Change:
        order = np.argsort(batch["key"])
        if not (fresh := batch["time"] >= self.frontier.oldest_welcome).all():
            order = order[fresh[order]]
        predictions, labels = self.find(batch["key"].take(order))
        accepted, fates = self._admit(predictions, batch, order, are_labels=False)
        _keep(self.predictions, accepted)
        # Most are the only record of their id. Resolved by themselves, they are spared merging and matching.
        shared = _share_a_key(accepted["key"], predictions["key"], labels["key"])
        before = self.resolve(predictions, labels)
        predictions = merge_by_key([predictions, accepted.take(shared)])
        after = self.resolve(predictions, labels)
        self.note_claims(predictions, labels)
        alone = self.resolve(accepted.take(~shared), Records())
        return Change(before, after, alone, accepted, fates)

    def add_labels(self, batch: Records) -> Change:
        order = np.argsort(batch["key"])
        keys, times = batch["key"].take(order), batch["time"].take(order)
        predictions, labels = self.find(keys)
        alive = times >= self.frontier.oldest_welcome
        if not alive.all():  # an older one still counts for a prediction that is remembered
            alive |= (times >= self._label_frontier) & np.isin(keys, predictions["key"])
        accepted, fates = self._admit(labels, batch, order[alive], are_labels=True)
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
        numbered = Records(predictions, row=np.arange(predictions.size)).take(~lost_predictions)
        # An item that is partly forgotten stays as it is, or a repeat would count beside its original.
        is_begun = numbered["time"] - numbered["into_item"] < self.frontier.time
        begun, others = numbered.take(is_begun), numbered.take(~is_begun)
        others = others.take(np.lexsort((others["time"], others["repeat"])))
        others = Records({name: one for name, one in others.items() if name not in ("into_item", "repeat")})
        admitted, _ = self._admit(begun, others, np.argsort(others["key"]), are_labels=False)
        restated = merge_by_key([begun, admitted])
        rows, is_same = restated.pop("row", np.zeros(0, np.int64)), np.zeros(predictions.size, bool)
        is_same[rows] = np.all(
            [restated[one] == predictions[one][rows] for one in ("into_item", "repeat")], 0
        )
        _new_edition(self.predictions, predictions, restated, ~is_same)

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
    def _label_frontier(self) -> int:
        return self.frontier.for_labels(self.horizon)

    def _are_claimed(self, predictions: Records, labels: Records) -> Bools:
        if not (self.horizon and predictions.size and labels.size):
            return np.zeros(labels.size, bool)
        return are_claimed(predictions, labels, self.horizon, bool(self.codebook.combine))

    def _admit(
        self, old: Records, new: Records, in_key_order: Ints, are_labels: bool
    ) -> tuple[Records, Ints]:
        """The records that stand among these rows of `new`, and each row's fate. Other rows have expired."""
        fates = np.full(new.size, EXPIRED, np.int8)
        fates[in_key_order] = ACCEPTED
        contested = _share_a_key(new["key"].take(in_key_order), old["key"])
        rows = np.flatnonzero(contested)
        if not len(rows):
            return new.take(in_key_order), fates
        rows = rows[np.argsort(in_key_order[rows])]
        arrived = new.take(in_key_order[rows])
        if self.horizon and not are_labels:
            into_item = arrived["time"] - item_starts(old, arrived, self.horizon)
            arrived, new = Records(arrived, into_item=into_item), Records(new, into_item=new["into_item"])
            new["into_item"][in_key_order[rows]] = into_item
        rivals = concatenate([old, arrived])
        if self.horizon:  # From here on, only records of one item, or labels of one horizon, are rivals.
            rivals = Records(rivals, key=(_horizon_keys if are_labels else item_keys)(rivals, self.horizon))
        if are_labels:
            identity = [rivals[name] for name in ("source", "time", "order", "value", *rivals.class_columns)]
        else:
            identity = [self.codebook.model_identities(rivals), *scoring_identity(rivals, self.codebook)]
        order = np.lexsort([*identity, rivals["key"]])  # stable, so the first one read stays first
        is_first = np.logical_or.reduce([run_starts(column[order]) for column in (*identity, rivals["key"])])
        distinct = np.sort(order[is_first])
        distinct = distinct[np.argsort(rivals["key"][distinct], kind="stable")]
        keys = rivals["key"][distinct]
        has_room = np.arange(len(keys)) - np.searchsorted(keys, keys) < MOST_RECORDS_FOR_AN_ID
        stands = ~contested
        stands[rows[distinct[has_room & (distinct >= old.size)] - old.size]] = True
        fates[in_key_order[~stands]] = DUPLICATE
        fates[in_key_order[rows[distinct[~has_room & (distinct >= old.size)] - old.size]]] = REJECTED
        if not are_labels and len(repeats := second_scorings(rivals, distinct, self.codebook)):
            new = Records(new, repeat=np.zeros(new.size, np.int64))
            new["repeat"][in_key_order[rows[repeats[repeats >= old.size] - old.size]]] = 1
            if not self.codebook.combine:  # They are kept only as evidence.
                fates[(new["repeat"] == 1) & (fates == ACCEPTED)] = DUPLICATE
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
    keys: Keys = labels["key"] + (labels["time"] // horizon).astype(np.uint64) * _SCATTER
    return keys


def _share_a_key(keys: Keys, *others: Keys) -> Bools:
    """Which of these sorted keys are there twice, or among the others."""
    opens = run_starts(keys)
    shared: Bools = ~(opens & np.roll(opens, -1))
    for other in others if len(keys) else ():
        at = np.minimum(np.searchsorted(keys, other), len(keys) - 1)
        shared[at[keys[at] == other]] = True
    return shared
