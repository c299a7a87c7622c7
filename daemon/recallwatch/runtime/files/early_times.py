"""Times in a file that fall in the 1970s: dates in another unit, or a count of seconds from some start."""

from dataclasses import replace

from recallwatch.decode.decoder import DecodedRows
from recallwatch.decode.mapping.units import EARLIEST_CREDIBLE, in_their_own_unit
from recallwatch.model.arrays import Bools, Ints
from recallwatch.model.events import NO_TIME, E
from recallwatch.model.time import DAY, SECOND, spell_time

_YEAR_2000 = 10_957 * DAY


class EarlyTimes:
    """They are dates only if the first batch that has any reads wholly as dates of this century."""

    def __init__(self, *, may_be_dates: bool) -> None:
        self._are_dates = None if may_be_dates else False
        self.note: str | None = None

    def read(self, rows: DecodedRows[E], now: int) -> DecodedRows[E]:
        events = rows.decoded.events
        if self._are_dates is False or not (early := _are_early(events.time)).any():
            return rows
        time, arrival = (
            in_their_own_unit(one, now, now - _YEAR_2000) for one in (events.time, events.arrival)
        )
        if self._are_dates is None:
            self._are_dates = not _are_early(time).any()
            if not self._are_dates:
                return rows
            first = early.argmax()
            self.note = (
                f"Times such as {events.time[first] / SECOND:.15g} would lie in 1970, so they are read as "
                f"dates: that one as {spell_time(time[first], '%Y-%m-%d')}. "
                "If they are seconds, give --dates epoch."
            )
        return replace(
            rows, decoded=replace(rows.decoded, events=replace(events, time=time, arrival=arrival))
        )


def _are_early(times: Ints) -> Bools:
    return (times > NO_TIME) & (times < EARLIEST_CREDIBLE)
