"""`report --backtest`: the record that a daemon would have of its own estimates, had it read these files."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from recallwatch.alerts.assess import assess
from recallwatch.alerts.self_check import CHECKS_KEPT, statement_interval
from recallwatch.alerts.state import AlertState
from recallwatch.errors import UsageError
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.time import spell_duration
from recallwatch.runtime.pipeline import Delivery
from recallwatch.runtime.report.counting import ProgressBar
from recallwatch.runtime.report.replay import past_counts
from recallwatch.store.counts.counts import Counts


def backtest(
    final: Counts, deliveries: Iterable[Delivery], folder: Path, progress_bar: ProgressBar
) -> AlertState:
    """It holds the record alone, so the verdicts are those of a report without it."""
    monitor, feed, now = final.monitor, final.feeds[PREDICTIONS], final.state.time
    if not (monitor.horizon and monitor.window_lengths and feed.first_time and feed.last_time):
        raise UsageError("--backtest needs the time of each prediction, --horizon, and a sliding window")
    if now - feed.first_time <= monitor.horizon:
        raise UsageError(
            f"--backtest needs predictions that have settled, but the files span only "
            f"{spell_duration(now - feed.first_time)} and the horizon is {spell_duration(monitor.horizon)}"
        )
    # Only the moments are replayed at which a statement that the record keeps is made or checked.
    times, end = [np.array([now])], min(now, feed.last_time + monitor.horizon)
    for length in monitor.window_lengths.values():
        interval = statement_interval(length, monitor.horizon)
        start = max(end - monitor.horizon - CHECKS_KEPT * interval, feed.first_time)
        times.append(np.arange(start // interval + 1, min(end + interval, now) // interval + 1) * interval)
    state = AlertState()
    for moment, counts in past_counts(
        monitor, deliveries, np.unique(np.concatenate(times)), folder, progress_bar
    ):
        _, state = assess(counts, moment, moment, state, details=False)
    return AlertState(ledger=state.ledger)
