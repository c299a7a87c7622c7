"""Which settings a running daemon can take over: those that change no count that there is."""

from recallwatch.config.monitor import Monitor
from recallwatch.config.quality import check_classes
from recallwatch.config.root import Settings
from recallwatch.config.streams import LabelSource, PredictionStream
from recallwatch.errors import UsageError

Stream = PredictionStream | LabelSource

_RELOADABLE = ("cost", "objectives", "analysis", "closed", "estimation")


def reloaded(running: Settings, wanted: Settings) -> Settings:
    monitors = {
        name: _reloaded(name, monitor, wanted.monitors.get(name, monitor))
        for name, monitor in running.monitors.items()
    }
    return running.model_copy(update={"monitors": monitors})


def _with_rates(running: Stream, wanted: Stream | None) -> Stream:
    if wanted and isinstance(running.amount_scale, dict) and isinstance(wanted.amount_scale, dict):
        return running.model_copy(update={"amount_scale": wanted.amount_scale})
    return running


def _reloaded(name: str, running: Monitor, wanted: Monitor) -> Monitor:
    changes = {key: getattr(wanted, key) for key in _RELOADABLE}
    predictions, *labels = (_with_rates(one, wanted.streams.get(key)) for key, one in running.streams.items())
    monitor = running.model_copy(update=changes | {"predictions": predictions, "labels": labels})
    try:
        check_classes(monitor.cost, monitor.objectives, monitor.task, monitor.classes)
    except ValueError as error:
        raise UsageError(f"monitors.{name} needs a restart, since as it runs now, {error}") from None
    return monitor
