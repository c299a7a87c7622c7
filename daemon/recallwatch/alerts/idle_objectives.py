"""Objectives that can never alert, because their class or segment field does not occur."""

import difflib
from collections.abc import Iterator

import numpy as np

from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.tally import CLASSES, OUTCOMES


def idle_objectives(counts: Counts) -> Iterator[str]:
    """A sentence on each."""
    objectives = counts.monitor.objectives
    if not counts.rows(OUTCOMES).count.any():
        return
    if objectives.classes:
        rows = counts.rows(CLASSES)
        codes = np.union1d(rows["class"], rows["true_class"]).tolist()
        occurring = [counts.codebook.classes.name(code) for code in codes if code]
        for name in sorted(objectives.classes.keys() - set(occurring)):
            alike = difflib.get_close_matches(name.lower(), occurring, 1)
            advice = f"Did you mean {alike[0]!r}?" if alike else "Check how predictions and labels spell it."
            yield f"No prediction or label has the class {name!r}, so its objective cannot alert. {advice}"
    for field in counts.monitor.segments if objectives.segment_limits else ():
        if not counts.size(counts.codebook.segments[field].column):
            yield (
                f"No prediction has a value for the segment {field!r}, so no objective is judged by it. "
                "Check the field's name."
            )
