"""How far back each table reaches, and how finely, as (length, buckets)."""

from recallwatch.config.monitor import Monitor
from recallwatch.model.time import DAY, HOUR

EDGE_PRECISION = 60  # a window's old edge, and the end of pending, are exact to this share of their length
_AGES = 30 * 365 * DAY


def prediction_spans(monitor: Monitor) -> list[tuple[int, int]]:
    spans = [(length, EDGE_PRECISION) for length in monitor.window_lengths.values()]
    if horizon := monitor.horizon:
        spans += [
            (horizon, EDGE_PRECISION),
            (2 * horizon, 2 * EDGE_PRECISION),  # the settled window, and the memory of the delay curve
            (3 * max(horizon, *monitor.window_lengths.values(), 0), 30),  # the monitor's earlier level
        ]
    return spans


def group_delay_spans(monitor: Monitor) -> list[tuple[int, int]]:
    return [(monitor.horizon // 4, 6), (2 * monitor.horizon, 12)] if monitor.horizon else []


def arrival_spans(monitor: Monitor) -> list[tuple[int, int]]:
    """These depend on the horizon alone, since no other setting has the table counted again."""
    horizon = monitor.horizon or HOUR
    # The long ones keep the first horizon, in which unmatched labels are no loss, apart from what follows.
    long_ago = [(horizon * 3**power, 20) for power in range(2, 20) if horizon * 3**power < _AGES]
    return [(min(HOUR, horizon), 30), (horizon // 8, 30), (3 * horizon, 180), *long_ago]
