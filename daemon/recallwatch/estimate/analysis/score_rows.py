"""The table of scores, summed up in the two ways that its analysis needs. Both are far smaller than it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recallwatch.estimate.evidence import Evidence
from recallwatch.model.events import POSITIVE
from recallwatch.store.counts.rows import Rows, stack
from recallwatch.store.counts.timeline import PAST


class ScoreRows(NamedTuple):
    by_cohort: Rows  # Only those that can be positive keep their own score. The others keep their stratum.
    by_score: Rows  # Cohorts are summed up between the edges of the windows.

    def where(self, dimension: str, code: int) -> "ScoreRows":
        return ScoreRows(*(rows.where(rows[dimension] == code) for rows in self))


def score_rows(evidence: Evidence, pieces: Sequence[Rows]) -> ScoreRows:
    cohorts = evidence.cohorts
    firsts = np.searchsorted(cohorts.starts, np.ravel([(PAST, PAST), *cohorts.windows.values()]))
    edges = cohorts.starts[np.unique(firsts[firsts < len(cohorts)])]
    cuts = np.unique([1, *(cut for bands in evidence.strata.bands for cut in bands.cuts)])
    by_cohort, by_score = [], []
    for rows in pieces:
        is_exact = (rows["truth"] == POSITIVE) | bool(evidence.flaws.judges)
        rest = rows.where(~is_exact)
        rest = rest.replace(bin=cuts[np.searchsorted(cuts, rest["bin"], "right") - 1])
        by_cohort += [rows.where(is_exact), rest.by(*(one for one in rest.dimensions if one != "score_cell"))]
        coarse = rows.replace(time=edges[np.searchsorted(edges, rows["time"], "right") - 1])
        by_score.append(coarse.by(*(one for one in coarse.dimensions if one != "month")))
        # Pieces repeat each other's scores, so holding all of them would take as much as the whole table.
        if sum(map(len, by_score)) > 4 * len(by_score[0]):
            by_score = [_summed(by_score)]
    return ScoreRows(stack(by_cohort), _summed(by_score))


def _summed(parts: list[Rows]) -> Rows:
    rows = stack(parts)
    return rows.by(*rows.dimensions)
