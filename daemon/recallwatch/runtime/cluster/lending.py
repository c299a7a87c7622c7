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

from recallwatch.alerts.lent import LentAnalysis
from recallwatch.config.monitor import Monitor
from recallwatch.estimate.strata import Bands
from recallwatch.present.snapshot import MonitorSnapshot

_COMING = 0  # in place of an analysis's time: the leader makes one as soon as it has caught up
_LEAST_ROWS = 200_000  # A smaller table is analysed sooner than an entry arrives.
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
        self._settled: set[str] = set()  # the monitors for which no analysis of this replica is coming
        self._offers: dict[str, int] = {}
        self._borrowed: dict[str, _Borrowed] = {}

    def shown(self, monitor: str, snapshot: MonitorSnapshot | None, bands: list[Bands]) -> None:
        self.loans.pop(monitor, None)
        self._settled.add(monitor)
        if snapshot is None:
            return
        scores, rows = snapshot.scores, self._rows_of(monitor)
        if not (scores.analysis and scores.signals):
            self._settled.remove(monitor)
        # The codes of a segment's values differ between replicas.
        elif self.is_leading and rows >= _LEAST_ROWS and not any(side.field for side in bands):
            analysis = LentAnalysis(scores.analysis.scores, scores.signals.expected, bands)
            packed = msgspec.msgpack.encode(analysis, enc_hook=_from_numbers)
            if len(packed) <= _MOST_BYTES_FOR_A_ROW * rows:
                self.loans[monitor] = Loan(scores.now, _digest(snapshot.settings), packed)

    def offer(self, monitor: str) -> int | None:
        """For the leader's entry: the time of the analysis that it shows."""
        if monitor in self.loans:
            return self.loans[monitor].time
        return None if monitor in self._settled else _COMING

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
        return is_promised and self._rows_of(monitor) >= _LEAST_ROWS


def _digest(settings: Monitor) -> str:
    return xxh3_64_hexdigest(settings.model_dump_json().encode())


def _from_numbers(value: Any) -> object:
    return value.astype("<f8").tobytes() if isinstance(value, np.ndarray) else value.item()


def _to_array(_: type, packed: bytes) -> object:
    return np.frombuffer(packed, "<f8")
