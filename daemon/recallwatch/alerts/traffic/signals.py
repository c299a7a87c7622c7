"""Flag rate and score distribution, against the monitor's and each model's own past."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from recallwatch.alerts.feeds import is_batch_overdue
from recallwatch.alerts.state import AlertState
from recallwatch.alerts.traffic.flag_rate import REMEMBERED, WINDOWS, Anomaly, calm, ended, ongoing, watch
from recallwatch.alerts.traffic.quiet import has_stopped
from recallwatch.alerts.traffic.series import Series
from recallwatch.model.arrays import Bools, Floats, Ints, run_starts
from recallwatch.model.feeds import PREDICTIONS, delivered_through
from recallwatch.model.signals import Signals, TrafficSignal
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows
from recallwatch.store.counts.tally import TRAFFIC
from recallwatch.store.counts.timeline import PAST

_ENOUGH = 500  # predictions, for "lately" to reach back to where traffic is thin


def signals(counts: Counts, now: int, watermark: int | None, state: AlertState) -> tuple[Signals, AlertState]:
    feed, rows = counts.feeds[PREDICTIONS], counts.rows(TRAFFIC)
    if feed.last_time is None or feed.last_arrival is None:
        return Signals(), state
    last = min(feed.last_time, now)
    rows = rows.where(slice(*rows["time"].searchsorted([PAST, last], "right")))
    if is_batch_overdue(counts, PREDICTIONS, now):
        return Signals(predictions_stopped=True), state
    watermark = delivered_through(watermark, [feed])  # The wait for the next batch is no silence.
    read = feed.last_arrival if watermark is None else min(now, watermark)
    if not len(rows):
        return Signals(
            predictions_stopped=read - max(feed.last_arrival, feed.last_heartbeat or 0) > REMEMBERED
        ), state
    traffic = _Traffic(counts, rows, last)
    if has_stopped(
        traffic.whole, feed.last_arrival, read, feed.last_heartbeat, counts.monitor.closed.stretches
    ):
        return Signals([TrafficSignal(None, None, None, None, None)], predictions_stopped=True), state

    signal, anomalies = traffic.of_monitor(state.anomalies)
    found, by_model = [signal], {name: ended(past, last) for name, past in state.model_anomalies.items()}
    models = {counts.codebook.models.name(code): code for code in traffic.active_models()}
    for name, code in sorted(models.items()):
        signal, by_model[name] = traffic.of_model(name, code, state.model_anomalies.get(name, []))
        found.append(signal)
    by_model = {
        name: past for name, past in by_model.items() if past and (past[-1].end or last) >= last - REMEMBERED
    }
    if counts.monitor.flags_everything:
        found = [replace(signal, flag_rate=None, usual_flag_rate=None) for signal in found]
    return Signals(found), structs.replace(state, anomalies=anomalies, model_anomalies=by_model)


class _Traffic:
    def __init__(self, counts: Counts, rows: Rows, last: int) -> None:
        self._rows, self._shadows = rows, counts.monitor.shadow
        self._first_rows = np.flatnonzero(run_starts(rows["time"]))
        self._flagged, self._deciding = rows["flagged"] != 0, rows["shadow"] == 0
        self._starts = rows["time"][self._first_rows]
        self._ends = np.minimum(counts.timeline_of(TRAFFIC).ends(self._starts), last + 1)
        self.whole = self._series(rows.count)
        self._pooled = self._series(rows.count * self._deciding)

    def active_models(self) -> list[int]:
        first_row = self._first_rows[self.whole.latest(WINDOWS[0], _ENOUGH)]
        return np.flatnonzero(np.bincount(self._rows["model"][first_row:])).tolist()

    def of_monitor(self, anomalies: list[Anomaly]) -> tuple[TrafficSignal, list[Anomaly]]:
        anomalies = watch(self._pooled, anomalies, borrowed=False)
        return self._signal(None, self._rows.count * self._deciding, self._pooled, anomalies), anomalies

    def of_model(self, name: str, code: int, anomalies: list[Anomaly]) -> tuple[TrafficSignal, list[Anomaly]]:
        counted = self._rows.count * (self._rows["model"] == code)
        own = self._series(counted)
        if name in self._shadows:  # it decides nothing, so it pages nobody
            return self._signal(name, counted, own, []), []
        # A new version inherits the past of those before it, or one that is born broken would look normal.
        unborn = own.predictions.cumsum() == 0
        before = self._pooled.only(unborn)
        lineage = replace(
            own, predictions=own.predictions + before.predictions, flags=own.flags + before.flags
        )
        anomalies = watch(lineage, anomalies, borrowed=bool(unborn[0]))
        return self._signal(name, counted, own, anomalies), anomalies

    def _series(self, counted: Floats) -> Series:
        totals = (np.add.reduceat(column, self._first_rows) for column in (counted, counted * self._flagged))
        return Series(self._starts, self._ends, *totals)

    def _signal(
        self, model: str | None, counted: Floats, series: Series, anomalies: list[Anomaly]
    ) -> TrafficSignal:
        anomaly = ongoing(anomalies)
        first = series.latest(WINDOWS[0], _ENOUGH)
        usual = calm(series, anomalies)
        usual[first:] = False
        return TrafficSignal(
            model,
            flag_rate=series[first:].rate,
            usual_flag_rate=anomaly.usual if anomaly else series[usual].rate,
            anomaly=anomaly.kind if anomaly else None,
            score_shift=self._score_shift(counted, usual, first),
        )

    def _score_shift(self, counted: Floats, usual: Bools, first: int) -> float | None:
        bands, recent = self._rows["band"], slice(self._first_rows[first], None)
        usual_rows = np.repeat(usual, np.diff(self._first_rows, append=len(bands)))
        size = int(bands.max()) + 1
        before, lately = (
            _shares(bands, counted * usual_rows, size),
            _shares(bands[recent], counted[recent], size),
        )
        return None if before is None or lately is None else float(np.abs(before - lately).max())


def _shares(bands: Ints, counted: Floats, size: int) -> Floats | None:
    """The share of scores up to each band, if there are enough to tell."""
    below = np.bincount(bands, counted, size)[1:].cumsum(dtype=np.float64)
    return below / below[-1] if len(below) and below[-1] >= _ENOUGH else None
