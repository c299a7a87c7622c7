"""A chart's geometry, in percent of its frame, so that one drawing fits every width. chart.html draws it."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Position = tuple[float, float]
_MOST_STEPS = 5


class Axis(NamedTuple):
    low: float
    high: float
    ticks: Sequence[float]
    spell: Callable[[float], str]
    name: str = ""

    def place(self, value: float) -> float:
        # Halves keep the difference of the largest floats finite.
        span = self.high / 2 - self.low / 2
        share = (value / 2 - self.low / 2) / span if span else 0.5
        return round(100 * min(max(share, 0), 1), 2)


class Mark(NamedTuple):
    """A line breaks at each None. An area is the outline of its points."""

    kind: Literal["line", "area", "dots"]
    style: str  # a class of the style sheet
    points: Sequence[Position | None]
    legend: str = ""


class Flag(NamedTuple):
    """A named place on the x axis."""

    at: float
    style: str
    text: str


class Readout(NamedTuple):
    """What is shown while a stretch of the x axis is pointed at or tapped."""

    start: float
    end: float
    lines: list[str]


@dataclass(frozen=True)
class Chart:
    description: str
    x: Axis
    y: Axis
    marks: list[Mark]
    flags: list[Flag] = field(default_factory=list)
    readouts: list[Readout] = field(default_factory=list)

    def path(self, mark: Mark) -> str:
        places = [at and f"{self.x.place(at[0]):g} {100 - self.y.place(at[1]):.4g}" for at in mark.points]
        runs = [list(filter(None, run)) for drawn, run in itertools.groupby(places, bool) if drawn]
        if mark.kind == "dots":
            runs = [[place] for run in runs for place in run]
        # A step of next to no length makes a lone point show.
        return "".join(f"M{'L'.join(run)}h.001" for run in runs)


def round_axis(low: float, high: float, spell: Callable[[float], str], name: str = "") -> Axis:
    """From `low` to `high`, with ticks at round numbers."""
    least = max(high / _MOST_STEPS - low / _MOST_STEPS, abs(high) * 1e-12, 1e-300)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(digit * power for digit in (1, 2, 5, 10) if digit * power >= least)
    ticks = [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Axis(low, high, ticks or [low], spell, name)
