"""`report --check`: the objectives as an exit status."""

from recallwatch.errors import RecallwatchError
from recallwatch.model.estimates import ALL
from recallwatch.model.results import Verdict


class BreachError(RecallwatchError):
    exit_status = 3


class NoEvidenceError(RecallwatchError):
    exit_status = 4


def check_objectives(verdicts: list[Verdict], *, strict: bool) -> list[str]:
    """Raises unless the gate is passed. Gives what a reader should still know."""
    verdicts = [verdict for verdict in verdicts if verdict.kind == "objective"]
    own = [verdict for verdict in verdicts if verdict.segment is None]
    if breached := [verdict for verdict in verdicts if verdict.breached]:
        raise BreachError("objective breached: " + "; ".join(map(_finding, breached)))
    short = [verdict for verdict in own if verdict.is_past]
    if strict and short:
        raise BreachError("objective missed: " + "; ".join(map(_finding, short)))
    if blind := [verdict for verdict in own if verdict.estimate is None and not verdict.judged]:
        raise NoEvidenceError(f"nothing can be said of {', '.join(map(_subject, blind))}: labels are lacking")
    return [
        f"{_finding(verdict)}, but that may be chance, so the check passes. With --strict it would fail."
        for verdict in short
    ]


def _subject(verdict: Verdict) -> str:
    of_class = f" of {verdict.class_name}" if verdict.class_name else ""
    in_segment = f" where {' is '.join(verdict.segment)}" if verdict.segment else ""
    lately = f" over the last {verdict.window}" if verdict.window not in (None, ALL) else ""
    return verdict.objective + of_class + in_segment + lately


def _finding(verdict: Verdict) -> str:
    value = "is" if verdict.estimate is None else f"is {verdict.estimate:.4g},"
    return f"{_subject(verdict)} {value} {'above' if verdict.is_ceiling else 'below'} {verdict.limit:g}"
