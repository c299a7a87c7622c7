"""How many positives a source's thinner flow hides, if it is due to lost reports."""

import numpy as np

from recallwatch.estimate.cohorts import ratio
from recallwatch.estimate.evidence import Evidence
from recallwatch.estimate.labelling import Design
from recallwatch.estimate.labels.audits import ranked_sources
from recallwatch.model.arrays import Floats
from recallwatch.model.events import POSITIVE


def hidden_by_leaks(evidence: Evidence) -> Floats:
    """For each positive that is reported: the likely number and the most, each by side and cohort."""
    cohorts, rows = evidence.cohorts, evidence.flaws.own
    sources = {one.name: one for one in ranked_sources(evidence.counts)}
    made = cohorts.watermark - (cohorts.oldest_age + cohorts.youngest_age) / 2
    positives = rows.count * (rows["truth"] == POSITIVE) * cohorts.recent[cohorts.of(rows)]
    hidden = np.zeros((2, len(evidence.sides), len(cohorts)))
    for side, labelling in enumerate(evidence.sides):
        if labelling.design is not Design.REPORTS or not (delay := labelling.delay):
            continue
        here = positives * (rows["side"] == side)
        for leak in evidence.flaws.leaks:
            before, by_end = (
                np.interp(time - made, delay.edges, delay.arrived)
                for time in (leak.since, leak.until or np.inf)
            )
            lost = np.clip(by_end - before, 0, 1) * (1 - np.array([[leak.kept], [leak.least_kept]]))
            hidden[:, side] += lost / (1 - lost) * ratio(here @ sources[leak.source].speaks(rows), here.sum())
    return hidden
