"""The fields of a label."""

import numpy as np

from recallwatch.batches.events import WITHDRAWN, Labels
from recallwatch.decode.columns import Column
from recallwatch.decode.expressions import Condition
from recallwatch.decode.fates import Fates
from recallwatch.decode.fields import FieldReader
from recallwatch.decode.frames import Frame
from recallwatch.decode.scalars import is_absent
from recallwatch.decode.verdicts import ABSENT, VerdictReader
from recallwatch.settings.monitor import Monitor
from recallwatch.settings.streams import LabelSource


class LabelReader(FieldReader[Labels]):
    def __init__(self, monitor: Monitor, source: LabelSource) -> None:
        super().__init__(monitor, source, {"label": source.fields.label})
        self._unmapped = VerdictReader(monitor, {})
        self._withdraw = Condition(source.withdraw) if source.withdraw else None
        self.inputs += self._withdraw.inputs if self._withdraw else []

    def read(self, fates: Fates, now: int, *, from_table: bool) -> Labels:
        frame = fates.frame
        withdrawn = frame.tombstone
        if self._withdraw:
            holds, undecided = self._withdraw.read(frame)
            fates.reject(undecided & ~withdrawn, "bad_filter", "`withdraw` could not be worked out")
            withdrawn = withdrawn | holds
        given = self.column("label", frame)
        verdicts = self._verdicts.read(given)
        if withdrawn.any():
            verdicts = verdicts.replaced(withdrawn, self._unmapped.read(Column.constant(None, len(frame))))
        absent = verdicts.state == ABSENT
        if from_table and self._has_label_column(frame):
            fates.filter_out(absent)
            if (null := (verdicts.state == WITHDRAWN) & ~withdrawn).any():
                fates.filter_out(null & given.mapped(is_absent, np.bool_))
        common = self._common(fates, now)
        fates.reject(absent, "missing_label", f"{self._named('label')} is missing")
        fates.reject(verdicts.state > ABSENT, "unknown_class", self._unknown_class("label"))
        value = np.where(verdicts.state < ABSENT, verdicts.state, WITHDRAWN)
        return Labels(**common, value=value, classes=verdicts.classes)

    def _has_label_column(self, frame: Frame) -> bool:
        paths = self._expressions["label"].inputs
        return not all(frame.column(start).is_missing for path in paths for start in (path[:1], path))
