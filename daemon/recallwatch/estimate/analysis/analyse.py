"""All the analyses of one monitor."""

from recallwatch.estimate.analysis.classes import ClassScores
from recallwatch.estimate.analysis.comparisons import comparisons
from recallwatch.estimate.analysis.segments import SegmentScores
from recallwatch.estimate.analysis.thresholds import score_analyses
from recallwatch.estimate.evidence import Evidence
from recallwatch.model.analysis import Analysis


def analyse(evidence: Evidence, classes: ClassScores | None, segments: SegmentScores) -> Analysis:
    return Analysis(
        score_analyses(evidence),
        segments.results,
        segments.worst(),
        classes.matrices() if classes else [],
        comparisons(evidence, classes.results() if classes else None),
    )
