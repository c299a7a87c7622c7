"""What one look found in the table of scores, for another look at the same counts to use."""

from dataclasses import dataclass

from recallwatch.estimate.strata import Bands
from recallwatch.model.analysis import ScoreAnalysis
from recallwatch.model.signals import Expected


@dataclass(frozen=True)
class LentAnalysis:
    """That table is by far the largest, so whoever has this is spared most of the work."""

    scores: list[ScoreAnalysis]
    expected: list[Expected]
    bands: list[Bands]
