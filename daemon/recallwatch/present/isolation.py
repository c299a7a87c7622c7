"""A bug that one monitor's figures bring out must not take the others' figures with it."""

import logging
from collections.abc import Callable
from typing import TypeVar

from recallwatch.present.snapshot import MonitorSnapshot, Snapshot

log = logging.getLogger(__name__)
Shown = TypeVar("Shown")
_logged: set[tuple[str, type[Exception]]] = set()


def for_each_monitor(snapshot: Snapshot, show: Callable[[MonitorSnapshot], Shown]) -> dict[str, Shown]:
    """By name. A daemon leaves out a monitor for which `show` fails, and a report fails with it."""
    shown = {}
    for monitor in snapshot.monitors:
        try:
            shown[monitor.name] = show(monitor)
        except Exception as error:
            if snapshot.daemon is None:
                raise
            if (monitor.name, type(error)) not in _logged:
                _logged.add((monitor.name, type(error)))
                log.exception("%s: could not show the figures", monitor.name)
    return shown
