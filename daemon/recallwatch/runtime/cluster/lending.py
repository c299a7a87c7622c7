"""The leading replica analyses a large table of scores, and the others borrow what it finds.

Each of its entries names the analysis that it then shows, and the others show that one or their own.
So a borrowed analysis is never older than the leader's, and is lost with it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from xxhash import xxh3_64_hexdigest

from recallwatch.alerts.lent import LEAST_ROWS_TO_LEND, LentAnalysis
from recallwatch.config.monitor import Monitor

_COMING = 0  # in place of an analysis's time: the leader makes one as soon as it has caught up
_MOST_BYTES_FOR_A_ROW = 4  # An analysis of many models is nearly as large as its table, and is not lent.


class Loan(msgspec.Struct, frozen=True):
    time: int
    settings: str  # a digest, since each replica reloads its costs by itself
    packed: bytes


@dataclass(frozen=True)
class _Borrowed:
    loan: Loan
    analysis: LentAnalysis


class Lending:
    """`rows_of` gives the size of a monitor's table of scores."""

    def __init__(self, rows_of: Callable[[str], int]) -> None:
        self._rows_of = rows_of
        self.is_leading = False
        self.loans: dict[str, Loan] = {}  # of the analyses that this replica has made and shows
        self._is_behind: dict[str, bool] = {}
        self._offers: dict[str, int] = {}
        self._borrowed: dict[str, _Borrowed] = {}

    def lend(self, monitor: str, settings: Monitor, analysis: LentAnalysis | None, *, behind: bool) -> None:
        self.loans.pop(monitor, None)
        self._is_behind[monitor] = behind
        # The codes of a segment's values differ between replicas.
        if analysis and self.is_leading and not any(side.field for side in analysis.bands):
            packed = msgspec.msgpack.encode(analysis, enc_hook=_from_numbers)
            if len(packed) <= _MOST_BYTES_FOR_A_ROW * self._rows_of(monitor):
                self.loans[monitor] = Loan(analysis.time, _digest(settings), packed)

    def offer(self, monitor: str) -> int | None:
        """For the leader's entry: the time of the analysis that it shows."""
        if monitor in self.loans:
            return self.loans[monitor].time
        return _COMING if self._is_behind.get(monitor, True) else None

    def hear(self, offers: dict[str, int], loans: dict[str, Loan]) -> None:
        """Takes an entry of the leader."""
        self._offers = offers
        for monitor, loan in loans.items():
            if monitor not in self._borrowed or self._borrowed[monitor].loan != loan:
                analysis = msgspec.msgpack.decode(loan.packed, type=LentAnalysis, dec_hook=_to_array)
                self._borrowed[monitor] = _Borrowed(loan, analysis)

    def borrow(self, monitor: str, settings: Monitor) -> LentAnalysis | None:
        found = None if self.is_leading else self._borrowed.get(monitor)
        if found and (found.loan.time, found.loan.settings) == (self._offers.get(monitor), _digest(settings)):
            return found.analysis
        return None

    def is_coming(self, monitor: str) -> bool:
        is_promised = not self.is_leading and self._offers.get(monitor) == _COMING
        return is_promised and self._rows_of(monitor) >= LEAST_ROWS_TO_LEND


def _digest(settings: Monitor) -> str:
    return xxh3_64_hexdigest(settings.model_dump_json().encode())


def _from_numbers(value: Any) -> object:
    return value.astype("<f8").tobytes() if isinstance(value, np.ndarray) else value.item()


def _to_array(_: type, packed: bytes) -> object:
    return np.frombuffer(packed, "<f8")
