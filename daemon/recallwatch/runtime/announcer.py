"""Logs what has changed from one snapshot to the next."""

import logging

from recallwatch.model.results import Verdict
from recallwatch.present.snapshot import Snapshot

log = logging.getLogger(__name__)


class Announcer:
    def __init__(self) -> None:
        self._breached: set[tuple[str, str]] = set()
        self._missing: set[tuple[str, str]] = set()
        self._notes: set[tuple[str, str]] = set()
        self._caught_up = False

    def __call__(self, snapshot: Snapshot) -> None:
        caught_up = bool(snapshot.daemon and snapshot.daemon.caught_up)
        if caught_up and not self._caught_up:
            log.info("Caught up with the topics")
        elif self._caught_up and not caught_up:
            log.warning("Behind the topics, so scores are withheld")
        self._caught_up = caught_up

        breached = {
            (monitor.name, _subject(verdict)): verdict
            for monitor in snapshot.monitors
            for verdict in monitor.scores.verdicts
            if verdict.breached
        }
        for name, subject in sorted(breached.keys() - self._breached):
            log.warning("%s: %s breached: %s", name, subject, _evidence(breached[name, subject]))
        for name, subject in sorted(self._breached - breached.keys()):
            log.info("%s: %s is no longer breached", name, subject)
        self._breached = set(breached)

        missing = {
            (monitor.name, source)
            for monitor in snapshot.monitors
            for source, health in monitor.scores.sources.items()
            if health.missing and caught_up
        }
        for name, source in sorted(missing - self._missing):
            log.warning("%s: labels from %s are missing", name, source)
        self._missing = missing

        notes = {(monitor.name, note) for monitor in snapshot.monitors for note in monitor.notes}
        for name, note in sorted(notes - self._notes):
            log.warning("%s: %s", name, note)
        self._notes = notes


def _subject(verdict: Verdict) -> str:
    where = f" for {'='.join(verdict.segment)}" if verdict.segment else ""
    which = f" of class {verdict.class_name}" if verdict.class_name else ""
    return f"{verdict.objective} {verdict.kind}{which}{where}"


def _evidence(verdict: Verdict) -> str:
    if verdict.estimate is None or verdict.bound is None:
        return f"its limit is {verdict.limit:.3g}"
    return (
        f"{verdict.estimate:.3g} (at best {verdict.bound:.3g}) against {verdict.limit:.3g}, "
        f"in the window {verdict.window}, on {verdict.evidence:.0f} labels"
    )
