"""Inline SVG from leather. Watermarks carry a class and no colour, so that the style sheet can theme them."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import leather
from markupsafe import Markup

Point = tuple[float, float]
_HEIGHT, _MARGIN = 240, 10
_MOST_STEPS = 6


class Axis(NamedTuple):
    low: float
    high: float
    ticks: Sequence[float]
    spell: Callable[[float], str]
    name: str | None = None


class Mark(NamedTuple):
    """A line breaks at each None. An area is the outline of its points."""

    kind: Literal["line", "area", "dots"]
    style: str
    points: Sequence[Point | None]


def round_axis(low: float, high: float, spell: Callable[[float], str], name: str | None = None) -> Axis:
    """From a round number to a round number. leather's own ticks fail on very wide and very narrow ranges."""
    least = max(high - low, abs(high) * 1e-4) / _MOST_STEPS or 1
    power = 10.0 ** math.floor(math.log10(least))
    step = next(digit * power for digit in (1, 2, 5, 10) if digit * power >= least)
    first = math.floor(low / step)
    ticks = [count * step for count in range(first, max(math.ceil(high / step), first + 1) + 1)]
    return Axis(ticks[0], ticks[-1], ticks, spell, name)


def plot(description: str, x: Axis, y: Axis, marks: list[Mark], width: int = 400) -> Markup:
    chart = leather.Chart()
    chart.set_x_scale(_Scale(x))
    chart.set_y_scale(_Scale(y))
    chart.add_x_axis(x.ticks, lambda value, *_: x.spell(value), x.name)
    chart.add_y_axis(y.ticks, lambda value, *_: y.spell(value), y.name)
    chart.add_series(leather.Series([(x.low, y.low), (x.high, y.high)]), _Marks(marks))
    # leather's margin grows with the width, so all but a fixed part of it is left out of view.
    hidden = round(width * leather.theme.margin) - _MARGIN
    view = f"{hidden} {hidden} {width - 2 * hidden} {_HEIGHT}"
    root = Element("svg", {"viewBox": view, "role": "img", "aria-label": description})
    root.append(chart.to_svg_group(width, _HEIGHT + 2 * hidden))
    return Markup(tostring(root, encoding="unicode"))


class _Scale(leather.Scale):  # type: ignore[misc]
    """Unlike leather's linear scale, it keeps the ends that it is given."""

    def __init__(self, axis: Axis) -> None:
        self._axis = axis

    def contains(self, value: float) -> bool:
        return self._axis.low <= value <= self._axis.high

    def project(self, value: float, start: float, end: float) -> float:
        share = (value - self._axis.low) / (self._axis.high - self._axis.low)
        return round(start + (end - start) * min(max(share, 0), 1), 1)


class _Marks(leather.Shape):  # type: ignore[misc]
    def __init__(self, marks: list[Mark]) -> None:
        self._marks = marks

    def validate_series(self, series: Any) -> None:
        """The series only spans the axes."""

    def to_svg(self, width: float, height: float, x: _Scale, y: _Scale, *_: Any) -> Element:
        group = Element("g")
        for kind, style, points in self._marks:
            places = [at and f"{x.project(at[0], 0, width)} {y.project(at[1], height, 0)}" for at in points]
            runs = [list(filter(None, run)) for drawn, run in itertools.groupby(places, bool) if drawn]
            if kind == "dots":
                runs = [[place] for run in runs for place in run]
            # A step of no length makes a lone point show.
            path = "".join(f"M{'L'.join(run)}h0" for run in runs)
            SubElement(group, "path", {"class": f"{kind} {style}", "d": path})
        return group
