"""Logs what has changed from one snapshot to the next."""

import logging
from dataclasses import replace

from recallwatch.present.isolation import for_each_monitor
from recallwatch.present.snapshot import DaemonHealth, MonitorSnapshot, Snapshot
from recallwatch.present.view.findings import Finding
from recallwatch.present.view.summary import Summary
from recallwatch.present.view.trust import stoppages
from recallwatch.present.words import listed

log = logging.getLogger(__name__)


class Announcer:
    def __init__(self) -> None:
        self._seen: dict[str, MonitorSnapshot] = {}
        self._events: dict[str, set[str]] = {}
        self._caught_up = False

    def __call__(self, snapshot: Snapshot) -> None:
        daemon = snapshot.daemon or DaemonHealth()
        self._announce_progress(daemon)
        changed = [monitor for monitor in snapshot.monitors if self._has_news(monitor)]
        summaries = for_each_monitor(replace(snapshot, monitors=changed), lambda one: Summary(one, daemon))
        for monitor in changed:
            earlier, self._seen[monitor.name] = self._seen.get(monitor.name), monitor
            if summary := summaries.get(monitor.name):
                self._announce(monitor.name, summary.findings)
                for note in summary.notes:
                    if not earlier or note not in earlier.notes:
                        log.warning("%s: %s", monitor.name, note)
        for name in {one.monitor for one in daemon.stoppages} - {one.name for one in snapshot.monitors}:
            self._announce(name, list(stoppages(name, daemon)))

    def _announce_progress(self, daemon: DaemonHealth) -> None:
        if daemon.caught_up and not self._caught_up:
            log.info("Caught up with every stream")
        elif self._caught_up and not daemon.caught_up:
            behind = [name for name, is_level in daemon.monitors_caught_up.items() if not is_level]
            log.warning(
                "Reading is behind the topics. Until it catches up, the figures are withheld for %s",
                listed(behind or ["now"]),
            )
        self._caught_up = daemon.caught_up

    def _has_news(self, monitor: MonitorSnapshot) -> bool:
        seen = self._seen.get(monitor.name)
        return not seen or monitor.scores is not seen.scores or monitor.notes != seen.notes

    def _announce(self, name: str, findings: list[Finding]) -> None:
        events = {finding.event: finding for finding in findings if finding.event}
        told = self._events.get(name, set())
        for event, finding in events.items():
            if event not in told:
                log.warning("%s: %s. %s %s", name, event, finding.account, finding.advice)
        for event in sorted(told - events.keys()):
            log.info("%s: this has ended: %s", name, event)
        self._events[name] = set(events)
