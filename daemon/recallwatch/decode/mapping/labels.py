"""The fields of a label."""

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.config.streams import LabelSource
from recallwatch.decode.columns import Column
from recallwatch.decode.expressions.paths import Condition
from recallwatch.decode.fates import Fates
from recallwatch.decode.frames import Frame
from recallwatch.decode.mapping.decisions import DecisionReader
from recallwatch.decode.mapping.fields import FieldReader
from recallwatch.decode.mapping.values import ABSENT, BAD_SCORE, MARKED_MISSING, UNREADABLE
from recallwatch.decode.scalars import is_absent
from recallwatch.model.arrays import Floats, Ints, places_in_runs
from recallwatch.model.events import LARGEST_AMOUNT, NO_TIME, WITHDRAWN, Labels
from recallwatch.model.losses import fingerprints
from recallwatch.model.time import FOREVER, MINUTE

_LARGEST_EXACT = 2**53
_MOST_ROWS_KNOWN_BY_TIME = 100_000


class LabelReader(FieldReader[Labels]):
    def __init__(self, monitor: Monitor, source: LabelSource) -> None:
        super().__init__(
            monitor, source, {name: getattr(source.fields, name) for name in ("label", "order", "amount")}
        )
        self._horizon = monitor.horizon
        self._times_without_id: Ints = np.zeros(0, np.int64)  # of the files' rows so far, sorted
        self._unmapped = DecisionReader(monitor, LabelSource())
        self._withdraw = Condition(source.withdraw) if source.withdraw else None
        self.inputs += self._withdraw.inputs if self._withdraw else []

    def read(self, fates: Fates, now: int, *, from_table: bool) -> Labels:
        frame = fates.frame
        withdrawn = frame.tombstone
        if self._withdraw:
            holds, undecided = self._withdraw.read(frame)
            fates.reject(undecided & ~withdrawn, "bad_filter", "the expression in `withdraw` fails on it")
            withdrawn = withdrawn | holds
        given = self.column("label", frame)
        decisions = self.decisions.read(given)
        if withdrawn.any():
            decisions = decisions.replaced(withdrawn, self._unmapped.read(Column.constant(None, len(frame))))
        absent = decisions.state == ABSENT
        if from_table and self._has_label_column(frame):
            fates.filter_out(absent)
            if (null := (decisions.state == WITHDRAWN) & ~withdrawn).any():
                fates.filter_out(null & given.mapped(is_absent, np.bool_))
        fates.filter_out(decisions.state == MARKED_MISSING)
        common = self._common(fates, now, decisions)
        fates.reject(absent, "missing_label", f"{self._named('label')} is missing")
        self._reject_unknown(
            "label", fates, np.where(decisions.state == BAD_SCORE, UNREADABLE, decisions.state)
        )
        value = np.where(decisions.state < ABSENT, decisions.state, WITHDRAWN)
        amount, stated_amount = self._amounts(fates)
        labels = Labels(
            **common,
            value=value,
            classes=decisions.classes,
            order=self._order(frame),
            amount=amount,
            stated_amount=stated_amount,
        )
        fates.recognise_rejected(lambda rows: self._fingerprints(labels, frame, rows, now))
        return labels

    def _fingerprints(self, labels: Labels, frame: Frame, rows: Ints, now: int) -> Ints:
        """The unreadable labels of one id and horizon can move only one item, however often they come.

        A label with no id is like any other with none. It is known again only as the row of a file, by an
        exact time and by its place among the rows of that time.
        """
        times, lacks_id = labels.time[rows], self._keys(frame)[1][rows]
        slots = np.where(times == NO_TIME, now, times) // (self._horizon or FOREVER)
        by_time = np.flatnonzero(lacks_id & (frame.timestamp[rows] == NO_TIME) & (times % MINUTE > 0))
        found = fingerprints(labels.key[rows], slots) * ~lacks_id
        if len(by_time) and len(self._times_without_id) < _MOST_ROWS_KNOWN_BY_TIME:
            by_time = by_time[np.argsort(times[by_time], kind="stable")]
            found[by_time] = fingerprints(self._places(times[by_time]).astype(np.uint64), times[by_time])
        return found

    def _places(self, times: Ints) -> Ints:
        """Of rows with these sorted times. A whole export may have one time, so earlier chunks count too."""
        earlier = self._times_without_id
        self._times_without_id = np.sort(np.concatenate([earlier, times]))
        before: Ints = np.searchsorted(earlier, times, "right") - np.searchsorted(earlier, times)
        return before + places_in_runs(times)

    def _amounts(self, fates: Fates) -> tuple[Floats | None, Floats | None]:
        """After any exchange rate, and before it. Where a label has none, the prediction's stands."""
        if (stated := self._numbers("amount", fates.frame)) is None:
            return None, None
        amount = self._scaled(stated, fates, is_needed=~np.isnan(stated))
        if not isinstance(self._scale, dict):
            return amount, None
        is_usable = ~np.isnan(amount) & (np.abs(stated) <= LARGEST_AMOUNT)
        return amount, np.where(is_usable, stated, np.nan)

    def _order(self, frame: Frame) -> Floats | None:
        """It only breaks ties, so a label without a usable one still counts."""
        order = self._numbers("order", frame)
        return None if order is None else np.where(np.abs(order) <= _LARGEST_EXACT, order, np.nan)

    def _has_label_column(self, frame: Frame) -> bool:
        paths = self._expressions["label"].inputs
        return not all(frame.column(start).is_missing for path in paths for start in (path[:1], path))
