"""Which settings a running daemon can take over: those that change how counts are scored, and no count."""

from recallwatch.config.monitor import Monitor
from recallwatch.config.quality import check_classes
from recallwatch.config.root import Settings
from recallwatch.errors import UsageError

_RELOADABLE = ("cost", "objectives", "analysis", "closed")


def reloaded(running: Settings, wanted: Settings) -> Settings:
    monitors = {
        name: _reloaded(name, monitor, wanted.monitors.get(name, monitor))
        for name, monitor in running.monitors.items()
    }
    return running.model_copy(update={"monitors": monitors})


def _reloaded(name: str, running: Monitor, wanted: Monitor) -> Monitor:
    changes = {key: getattr(wanted, key) for key in _RELOADABLE}
    if wanted.cost.uses_amount != running.cost.uses_amount:  # which decides what the decoders reject
        del changes["cost"]
    monitor = running.model_copy(update=changes)
    try:
        check_classes(monitor.cost, monitor.objectives, monitor.task, monitor.classes)
    except ValueError as error:
        raise UsageError(f"monitors.{name} needs a restart, since as it runs now, {error}") from None
    return monitor
