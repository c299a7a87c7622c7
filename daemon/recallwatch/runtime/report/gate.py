"""`report --check`: the objectives as an exit status."""

from collections.abc import Mapping

from recallwatch.errors import RecallwatchError
from recallwatch.model.estimates import ALL
from recallwatch.present.snapshot import MonitorSnapshot
from recallwatch.present.view.verdicts import VerdictView, verdict_views
from recallwatch.present.words import counted, listed, reason
from recallwatch.runtime.report.rejected_rows import at_worst

_STANDARD_ERRORS = 1.28


class BreachError(RecallwatchError):
    exit_status = 3


class NoEvidenceError(RecallwatchError):
    exit_status = 4


def check_objectives(
    monitor: MonitorSnapshot, possible_errors: Mapping[str, int], *, strict: bool
) -> list[str]:
    """Raises unless the gate is passed. Gives what a reader should still know."""
    objectives = [each for each in verdict_views(monitor) if each.verdict.kind == "objective"]
    # Where the monitor has no figures of its own, each model answers for itself.
    by_model = any(one.figures["recall"].withheld == "several_decisions" for one in monitor.scores.results)
    own = [
        each
        for each in objectives
        if each.verdict.segment is None and (each.verdict.model is not None) == by_model
    ]
    if breached := [each for each in objectives if each.verdict.breached]:
        raise BreachError(f"objective breached. {_details(breached)}")
    short = [each for each in own if each.verdict.is_past]
    if strict and short:
        raise BreachError(f"objective missed. {_details(short)}")
    if blind := [each for each in own if each.verdict.estimate is None and not each.verdict.judged]:
        reasons = {each.index.of(each.verdict, ALL).withheld for each in blind} - {None}
        why = "".join(f": {reason(one)}" for one in sorted(reasons, key=str)[:1])
        raise NoEvidenceError(
            f"there are too few labels to say anything of {listed([each.subject for each in blind])}{why}"
        )
    if at_risk := [each for each in objectives if _could_fail(each, monitor, possible_errors, strict=strict)]:
        raise rejected_rows_error(possible_errors, listed([each.subject for each in at_risk]))
    return [
        f"{each.detail} That may be chance, so the check passes. With --strict it would fail."
        for each in short
    ]


def rejected_rows_error(possible_errors: Mapping[str, int], subject: str) -> NoEvidenceError:
    return NoEvidenceError(
        f"{counted(max(possible_errors.values()), 'rejected row')} could have failed the check of {subject}, "
        "so it is not passed. Mend those rows, or leave them out on purpose with --ignore or a filter"
    )


def _could_fail(
    view: VerdictView, monitor: MonitorSnapshot, possible_errors: Mapping[str, int], *, strict: bool
) -> bool:
    verdict = view.verdict
    result = view.index.result(verdict, verdict.window)
    if not any(possible_errors.values()) or verdict.estimate is None or result is None:
        return False
    worst, labels = at_worst(verdict, result, possible_errors, monitor.settings.cost)
    if verdict.is_ceiling:
        return worst > max(verdict.limit, 0 if strict else verdict.estimate)
    if strict and verdict.segment is None:
        return worst < verdict.limit
    # A breach takes stronger evidence than this, so no row that could have made one is overlooked.
    margin = _STANDARD_ERRORS * (verdict.limit * (1 - verdict.limit) / max(labels, 1)) ** 0.5
    return worst < min(verdict.limit - margin, verdict.estimate)


def _details(verdicts: list[VerdictView]) -> str:
    return " ".join(each.detail for each in verdicts)
