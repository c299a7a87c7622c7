"""A bug that one monitor's figures bring out must not take the others' figures with it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from recallwatch.present.snapshot import MonitorSnapshot, Snapshot

log = logging.getLogger(__name__)
Shown = TypeVar("Shown")
_logged: set[tuple[str, type[Exception]]] = set()


@contextmanager
def isolated(snapshot: Snapshot, monitor: MonitorSnapshot) -> Iterator[None]:
    """A daemon logs a failure once and goes on, and a report fails with it."""
    try:
        yield
    except Exception as error:
        if snapshot.daemon is None:
            raise
        if (monitor.name, type(error)) not in _logged:
            _logged.add((monitor.name, type(error)))
            log.exception("%s: could not show the figures. This is a bug: please report it", monitor.name)


def for_each_monitor(snapshot: Snapshot, show: Callable[[MonitorSnapshot], Shown]) -> dict[str, Shown]:
    """By name. A monitor for which `show` fails is left out."""
    shown = {}
    for monitor in snapshot.monitors:
        with isolated(snapshot, monitor):
            shown[monitor.name] = show(monitor)
    return shown
