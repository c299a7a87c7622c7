"""How each of a monitor's streams is doing, in words."""

from recallwatch.model.feeds import PREDICTIONS
from recallwatch.present.snapshot import MonitorSnapshot
from recallwatch.present.view.findings import Tone
from recallwatch.present.view.trust import is_surging


def stream_state(monitor: MonitorSnapshot, stream: str, *, live: bool) -> tuple[Tone, str, str]:
    """Its tone, a word or two, and the figure behind them."""
    source, signals = monitor.scores.sources.get(stream), monitor.scores.signals
    flow = "" if source is None or source.flow is None else f"{source.flow:.0%} of the usual number"
    if source and source.missing:
        return "bad", "missing", flow
    if live and stream == PREDICTIONS and signals and signals.predictions_stopped:
        return "bad", "stopped", ""
    accepted = monitor.feeds[stream].fates["accepted"]
    if not accepted:
        return "unknown", "nothing yet" if live else "empty", ""
    if source and source.unmatched >= accepted:
        return "bad", "no id matches", ""
    if source and is_surging(source.flow):
        return "watch", "more than usual", flow
    if live and not signals:  # a monitor that is behind judges no stream
        return "unknown", "catching up", ""
    return "plain", "working" if live else "read", flow
