"""`report --check`: the objectives as an exit status."""

from recallwatch.errors import RecallwatchError
from recallwatch.present.snapshot import MonitorSnapshot
from recallwatch.present.view.verdicts import VerdictView, verdict_views
from recallwatch.present.words import listed


class BreachError(RecallwatchError):
    exit_status = 3


class NoEvidenceError(RecallwatchError):
    exit_status = 4


def check_objectives(monitor: MonitorSnapshot, *, strict: bool) -> list[str]:
    """Raises unless the gate is passed. Gives what a reader should still know."""
    objectives = [each for each in verdict_views(monitor) if each.verdict.kind == "objective"]
    own = [each for each in objectives if each.verdict.segment is None]
    if breached := [each for each in objectives if each.verdict.breached]:
        raise BreachError(f"objective breached. {_details(breached)}")
    short = [each for each in own if each.verdict.is_past]
    if strict and short:
        raise BreachError(f"objective missed. {_details(short)}")
    if blind := [each.subject for each in own if each.verdict.estimate is None and not each.verdict.judged]:
        raise NoEvidenceError(f"there are too few labels to say anything of {listed(blind)}")
    return [
        f"{each.detail} That may be chance, so the check passes. With --strict it would fail."
        for each in short
    ]


def _details(verdicts: list[VerdictView]) -> str:
    return " ".join(each.detail for each in verdicts)
