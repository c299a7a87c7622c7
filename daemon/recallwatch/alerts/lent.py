"""What one look found in the table of scores, for a later look or another replica to use."""

from dataclasses import dataclass

from recallwatch.estimate.strata import Bands
from recallwatch.model.analysis import ScoreAnalysis
from recallwatch.model.signals import Expected

LEAST_ROWS_TO_LEND = 200_000  # A smaller table is analysed in a tenth of a second.


@dataclass(frozen=True)
class LentAnalysis:
    """That table is by far the largest, so whoever has this is spared most of the work."""

    time: int
    scores: list[ScoreAnalysis]
    expected: list[Expected]
    bands: list[Bands]
