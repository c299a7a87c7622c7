"""The fields that predictions and labels have in common."""

from abc import ABC, abstractmethod
from typing import Any, Generic

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.config.streams import LabelSource, PredictionStream
from recallwatch.decode.columns import Column
from recallwatch.decode.expressions.paths import Expression
from recallwatch.decode.fates import Fates
from recallwatch.decode.frames import Frame, respelt_root
from recallwatch.decode.mapping import convert
from recallwatch.decode.mapping.decisions import DecisionReader, Decisions
from recallwatch.decode.mapping.units import EARLIEST_CREDIBLE, in_their_own_unit
from recallwatch.decode.mapping.values import ANY_OTHER, IGNORED, TAGS_OR_VECTOR, UNREADABLE
from recallwatch.decode.scalars import MISSING, name_of
from recallwatch.model.arrays import Bools, Floats, Ints, Keys
from recallwatch.model.events import (
    FUTURE_TOLERANCE,
    LARGEST_AMOUNT,
    NO_TIME,
    SMALLEST_SAMPLE_RATE,
    E,
    Names,
    dated_ahead,
)
from recallwatch.model.time import HOUR

_YEAR_10000 = 253_402_300_800_000
_LONGEST_QUOTED_PATH = 60


class FieldReader(ABC, Generic[E]):
    def __init__(
        self, monitor: Monitor, stream: PredictionStream | LabelSource, paths: dict[str, str | None]
    ) -> None:
        self.task = monitor.task
        fields = stream.fields
        parts: list[str] = [fields.id] if isinstance(fields.id, str) else fields.id
        self.id_fields = ["id", *(f"id {number}" for number in range(2, len(parts) + 1))]
        common = {"time": fields.time, "arrived": fields.arrived, "sample_rate": fields.sample_rate}
        given = {**dict(zip(self.id_fields, parts, strict=True)), **common}
        self._scale = monitor.amount_scale_of(stream)
        if isinstance(self._scale, dict):
            self._scale = {currency.upper(): factor for currency, factor in self._scale.items()}
            given["currency"] = fields.currency
        self.paths = {name: path for name, path in (paths | given).items() if path is not None}
        self._expressions = {name: Expression(path) for name, path in self.paths.items()}
        self.inputs = [path for expression in self._expressions.values() for path in expression.inputs]
        self.decisions = DecisionReader(monitor, stream)
        self.keeps_ids = monitor.keeps_ids_of(stream)
        self._needs_arrival = "arrived" in fields.model_fields_set
        # Stream processors pass timestamps on, so a label's record may have that of its prediction.
        self._inherited = (monitor.horizon or 0) if isinstance(stream, LabelSource) else 0
        silence = monitor.unlabelled
        self._needs_sample_rate = silence is None or "unknown" in (silence.flagged, silence.passed)

    @abstractmethod
    def read(self, fates: Fates, now: int, *, from_table: bool) -> E:
        """One event for each row of the frame. Those that `fates` does not keep hold anything."""

    def column(self, name: str, frame: Frame) -> Column:
        if (expression := self._expressions.get(name)) is None:
            return Column.constant(MISSING, len(frame))
        respelt = frame.roots.get(respelt_root(name, self.paths[name]))
        return expression.read(frame) if respelt is None else respelt

    def _named(self, name: str) -> str:
        path = self.paths.get(name, name)
        return name if path == name or len(path) > _LONGEST_QUOTED_PATH else f"{name} ({path})"

    def _numbers(self, name: str, frame: Frame) -> Floats | None:
        column = self.column(name, frame)
        return None if column.is_missing else column.converted(convert.numbers)

    def _keys(self, frame: Frame) -> tuple[Keys, Bools]:
        """The hash of each id, and which events have none."""
        paths = tuple(self.paths[name] for name in self.id_fields)
        if paths not in frame.keys:
            frame.keys[paths] = convert.ids([self.column(name, frame) for name in self.id_fields])
        return frame.keys[paths]

    def _common(self, fates: Fates, now: int, decisions: Decisions) -> dict[str, Any]:
        key, lacking = self._keys(fates.frame)
        if (ignored := decisions.state == IGNORED).any():
            fates.ignored = fates.frame.origin[ignored], key[ignored]
            fates.filter_out(ignored)
        described = " or ".join(map(self._named, self.id_fields))
        fates.reject(
            lacking, "missing_id", f"{described} is missing, empty, or neither text nor an exact number"
        )
        time, arrival, ahead = self._time_and_arrival(fates, now)
        common = {"key": key, "time": time, "arrival": arrival, "ahead": ahead}
        common["sample_rate"] = self._sample_rates(fates)
        return common | {"ids": self._ids(fates.frame)} if self.keeps_ids else common

    def _ids(self, frame: Frame) -> Names:
        texts = convert.id_texts([self.column(name, frame) for name in self.id_fields])
        return convert.names(np.arange(len(texts), dtype=np.int32), texts)

    def _time_and_arrival(self, fates: Fates, now: int) -> tuple[Ints, Ints, Floats | None]:
        """A time is held against its record's own timestamp, so that when it is read makes no difference."""
        stamp = fates.frame.timestamp
        if stamp.min(initial=now) < EARLIEST_CREDIBLE and stamp.any():
            # Kafka gives -1 for a record with no timestamp, and a file's rows have NO_TIME.
            stamp = np.where(stamp < 0, now, in_their_own_unit(stamp, np.full(len(stamp), now)))
        is_stamped = stamp >= EARLIEST_CREDIBLE
        written = np.where(is_stamped, np.minimum(stamp, now), now)

        def read(name: str, default: Ints, *, strict: bool) -> Ints:
            times = self._times(name, fates, default, strict=strict)
            if times.min(initial=now) < EARLIEST_CREDIBLE and stamp.any():
                times = np.where(stamp == NO_TIME, times, in_their_own_unit(times, written))
            return times

        time = read("time", stamp, strict=True)
        if time.min(initial=now) < EARLIEST_CREDIBLE:
            detail = f"{self._named('time')} lies before 1980; write ISO 8601, or seconds since 1970"
            fates.reject((time < EARLIEST_CREDIBLE) & (stamp != NO_TIME), "bad_time", detail)
        reached = np.where(is_stamped, written, time)
        arrival = read("arrived", reached, strict=self._needs_arrival)
        claimed = stamp  # Unlike `written`, it owes nothing to the daemon's clock.
        if arrival is not reached:
            claimed = np.where(arrival == reached, stamp, np.maximum(stamp, arrival))
            arrival = np.where(stamp == NO_TIME, arrival, np.minimum(arrival, now))
            written = np.maximum(written, np.minimum(arrival, now))
        # A posted batch may hold more than it promises to be complete through.
        latest = written + self._inherited * is_stamped if fates.from_topic else now
        if (is_ahead := time > latest + FUTURE_TOLERANCE).any():
            self._reject_future(fates, is_ahead, time > now + FUTURE_TOLERANCE)
        return time, arrival, dated_ahead(time, claimed)

    def _reject_future(self, fates: Fates, is_ahead: Bools, is_after_now: Bools) -> None:
        """A time that has passed can still lie too far after its Kafka record's timestamp."""
        ahead = f"{self._named('time')} lies over {FUTURE_TOLERANCE // HOUR} hours"
        detail = f"{ahead} in the future. Check its unit, and the clock of whatever wrote it"
        fates.reject(is_ahead & is_after_now, "future_time", detail)
        detail = (
            f"{ahead} after the message's Kafka timestamp. If that timestamp was copied from an older "
            "message, name the field with the time of writing under `fields.arrived`"
        )
        fates.reject(is_ahead, "future_time", detail)

    def _times(self, name: str, fates: Fates, default: Ints, *, strict: bool) -> Ints:
        if (column := self.column(name, fates.frame)).is_missing:
            return default
        found = column.converted(convert.times)
        usable: Bools = (found >= 0) & (found < _YEAR_10000)
        if usable.all():
            return found.astype(np.int64)
        if strict:
            detail = f"{self._named(name)} is neither ISO 8601 nor an epoch number since 1970"
            fates.reject(~usable & ~np.isnan(found), "bad_time", detail)
        return np.where(usable, found, default).astype(np.int64)

    def _scaled(self, amount: Floats, fates: Fates, is_needed: Bools) -> Floats:
        """In the cost's currency, and NaN where that is not known."""
        scale = self._scales(fates.frame)
        unlisted = np.isnan(scale) & ~np.isnan(amount)
        with np.errstate(over="ignore"):
            amount = amount * scale
        usable = np.abs(amount) <= LARGEST_AMOUNT
        if (lacking := is_needed & ~usable).any():
            fates.note_gap(
                lacking & unlisted, "amount", f"{self._named('currency')} has no factor under `amount_scale`"
            )
            detail = f"{self._named('amount')} is empty, or not a number within ±{LARGEST_AMOUNT:g}"
            fates.note_gap(lacking & ~unlisted, "amount", detail)
        return np.where(usable, amount, np.nan)

    def _scales(self, frame: Frame) -> float | Floats:
        """NaN for a currency that is not listed."""
        if not isinstance(factors := self._scale, dict):
            return float(factors)
        other = factors.get(ANY_OTHER, np.nan)
        currency = self.column("currency", frame)
        return currency.mapped(lambda name: factors.get((name_of(name) or "").upper(), other), np.float64)

    def _sample_rates(self, fates: Fates) -> Floats | None:
        if (rate := self._numbers("sample_rate", fates.frame)) is None:
            return None
        bad = (rate < SMALLEST_SAMPLE_RATE) | (rate > 1)
        if self._needs_sample_rate:
            detail = f"{self._named('sample_rate')} is not a number from {SMALLEST_SAMPLE_RATE:f} to 1"
            fates.note_gap(bad & (rate != 0), "sample_rate", detail)
        return np.where(bad, np.nan, rate)

    def _reject_unknown(self, name: str, fates: Fates, state: Ints) -> None:
        field = self._named(name)
        detail = f"{field} has an unknown value. Give its meaning under `values` (`--value` in a report)"
        fates.reject(state == UNREADABLE, "unknown_class", detail)
        detail = f"{field} holds a pair of numbers such as [1, 1]. For vectors, set `lists: vectors`"
        fates.reject(state == TAGS_OR_VECTOR, "unknown_class", detail)
