"""Every monitor of a daemon at a glance, those without figures too."""

from dataclasses import replace
from typing import NamedTuple

from recallwatch.present.isolation import for_each_monitor
from recallwatch.present.snapshot import DaemonHealth, MonitorSnapshot, Snapshot
from recallwatch.present.view.findings import Finding
from recallwatch.present.view.monitor import MonitorView
from recallwatch.present.view.trust import stoppages

_STARTING = Finding(
    "unknown", "Starting up", "The daemon is reading what it has missed.", "Wait for its first figures."
)
CANNOT_BE_SHOWN = Finding(
    "unknown",
    "The figures cannot be shown",
    "That is a bug in recallwatch. Counting goes on.",
    "Report the error that the daemon's log gives.",
)


class Standing(NamedTuple):
    name: str
    lead: Finding
    view: MonitorView | None  # None while it has no figures

    @property
    def is_starting(self) -> bool:
        return self.lead is _STARTING

    @property
    def is_worrying(self) -> bool:
        return self.lead.tone not in ("good", "plain")


def standings(snapshot: Snapshot, window: str | None = None) -> list[Standing]:
    """In the order of the configuration."""

    def view_of(monitor: MonitorSnapshot) -> MonitorView:
        # Details are worked out less often than the headline, and a reader must see one moment.
        return MonitorView(
            replace(monitor, scores=monitor.detailed or monitor.scores), snapshot.daemon, window
        )

    daemon, views = snapshot.daemon or DaemonHealth(), for_each_monitor(snapshot, view_of)
    scored = [monitor.name for monitor in snapshot.monitors]
    found = []
    for name in dict.fromkeys(
        (*daemon.monitors_caught_up, *scored, *(one.monitor for one in daemon.stoppages))
    ):
        view = views.get(name)
        lack = CANNOT_BE_SHOWN if name in scored else next(stoppages(name, daemon), _STARTING)
        found.append(Standing(name, view.summary.lead if view else lack, view))
    return found
