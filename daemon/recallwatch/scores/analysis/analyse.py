"""All the analyses of one monitor."""

from recallwatch.scores.analysis.classes import ClassScores
from recallwatch.scores.analysis.comparisons import comparisons
from recallwatch.scores.analysis.segments import SegmentScores
from recallwatch.scores.analysis.thresholds import score_analyses
from recallwatch.scores.analysis_results import Analysis
from recallwatch.scores.evidence import Evidence
from recallwatch.scores.results import Verdict


def analyse(evidence: Evidence, classes: ClassScores | None) -> tuple[Analysis, list[Verdict]]:
    """With it, the verdicts on the segments."""
    segments = SegmentScores(evidence)
    analysis = Analysis(
        score_analyses(evidence),
        segments.results,
        segments.worst(),
        classes.matrices() if classes else [],
        comparisons(evidence, classes.results() if classes else None),
    )
    return analysis, segments.verdicts()
