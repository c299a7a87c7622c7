"""Signals that need no label."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class TrafficSignal:
    model: str | None  # None for the monitor
    flag_rate: float | None  # lately
    usual_flag_rate: float | None
    anomaly: Literal["stopped", "flooding"] | None
    score_shift: float | None  # 0 to 1: how far the recent scores' distribution is from the usual one


@dataclass(frozen=True)
class Expected:
    """What the scores promise, calibrated on settled predictions."""

    window: str
    model: str | None
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class Signals:
    traffic: list[TrafficSignal] = field(default_factory=list)
    expected: list[Expected] = field(default_factory=list)
    predictions_stopped: bool = False  # quiet for far longer than its own past explains
