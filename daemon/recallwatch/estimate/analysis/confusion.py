"""Which class is taken for which, as observed."""

import numpy as np

from recallwatch.estimate.estimator import Estimator
from recallwatch.model.analysis import ClassMatrix
from recallwatch.model.arrays import Bools
from recallwatch.model.events import POSITIVE
from recallwatch.store.counts.tally import CLASSES
from recallwatch.store.join.vocabulary import ABSENT


def class_confusions(estimator: Estimator) -> list[ClassMatrix]:
    """For each window: the monitor's own, then each model's."""
    monitor, book = estimator.monitor, estimator.counts.codebook
    if monitor.task != "multiclass":
        return []
    rows = estimator.counts.rows(CLASSES)
    rows = rows.where(estimator.evidence.mark(rows).silence == 0)
    rows = rows.replace(true_class=np.where(rows["truth"] == POSITIVE, rows["true_class"], ABSENT))
    names = np.array([monitor.negative_class, *book.classes.names[1:]], object)
    found = []
    for window, span in estimator.windows.items():
        inside = rows.where(span.holds(rows["time"])).by("model", "shadow", "true_class", "class")
        parts: list[tuple[str | None, Bools]] = [(None, inside["shadow"] == 0)]
        parts += [
            (book.models.name(code), inside["model"] == code) for code in np.unique(inside["model"]).tolist()
        ]
        for model, chosen in parts:
            if len(cells := inside.where(chosen).by("true_class", "class")):
                pairs = zip(names[cells["true_class"]], names[cells["class"]], strict=True)
                counts = np.rint(cells.count).astype(np.int64).tolist()
                found.append(ClassMatrix(window, model, dict(zip(pairs, counts, strict=True))))
    return found
