"""Logs what has changed from one snapshot to the next."""

import logging

from recallwatch.present.snapshot import MonitorSnapshot, Snapshot
from recallwatch.present.view.summary import Summary

log = logging.getLogger(__name__)


class Announcer:
    def __init__(self) -> None:
        self._seen: dict[str, MonitorSnapshot] = {}
        self._events: dict[str, set[str]] = {}
        self._caught_up = False

    def __call__(self, snapshot: Snapshot) -> None:
        caught_up = bool(snapshot.daemon and snapshot.daemon.caught_up)
        if caught_up and not self._caught_up:
            log.info("Caught up with the topics")
        elif self._caught_up and not caught_up:
            log.warning("Behind the topics, so scores are withheld")
        self._caught_up = caught_up
        for monitor in snapshot.monitors:
            if monitor is not self._seen.get(monitor.name):
                self._announce(monitor, Summary(monitor, snapshot.daemon))

    def _announce(self, monitor: MonitorSnapshot, summary: Summary) -> None:
        name, earlier = monitor.name, self._seen.get(monitor.name)
        findings = {finding.event: finding for finding in summary.findings if finding.event}
        told = self._events.get(name, set())
        for event, finding in findings.items():
            if event not in told:
                log.warning("%s: %s. %s %s", name, event, finding.detail, finding.advice)
        for event in sorted(told - findings.keys()):
            log.info("%s: no longer the case: %s", name, event)
        for note in summary.notes:
            if not earlier or note not in earlier.notes:
                log.warning("%s: %s", name, note)
        self._seen[name], self._events[name] = monitor, set(findings)
