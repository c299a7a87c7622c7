"""Figures as people read them."""

from collections.abc import Sequence

from recallwatch.model.estimates import ALL, SETTLED, Estimate
from recallwatch.model.reasons import REASONS
from recallwatch.model.time import DAY, HOUR, MINUTE, SECOND, spell_time
from recallwatch.present.prometheus.catalogue.figures import BASIC, FIGURES, spell_amount

NOTHING = "–"
_MOST_LISTED = 5


def metric_name(metric: str, pooled: bool = False) -> str:
    """With `pooled`, the figure is over several classes, so a plain ratio is their micro average."""
    return FIGURES[f"micro_{metric}" if pooled and metric in BASIC else metric].title


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def counted(count: float, noun: str, plural: str = "") -> str:
    """Such as "1 miss" or "2,000 misses"."""
    spelt = number(count)
    return f"{spelt} {noun if spelt == '1' else plural or noun + 's'}"


def listed(names: Sequence[str]) -> str:
    """Such as "a, b and c". A long list ends with how many more there are."""
    if len(names) > _MOST_LISTED:
        names = [*names[: _MOST_LISTED - 1], f"{len(names) - _MOST_LISTED + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def window_name(window: str | None) -> str:
    return {ALL: "all predictions", SETTLED: "settled predictions"}.get(window or ALL, f"the last {window}")


def reason(withheld: str | None) -> str:
    return REASONS.get(withheld or "", "there is no evidence")


def percent(share: float | None) -> str:
    if share is None:
        return NOTHING
    # Rounding must not turn a few into none, or most into all.
    return "<0.1%" if 0 < share < 0.0005 else ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def number(value: float | None) -> str:
    return NOTHING if value is None else spell_amount(value)


def amount(value: float | None, metric: str, currency: str = "") -> str:
    """A value of any metric."""
    if value is None or FIGURES[metric].unit == "ratio":
        return percent(value)
    priced = currency and FIGURES[metric].unit == "cost"
    return f"{number(value)} {currency}" if priced else number(value)


def interval(figure: Estimate, metric: str) -> str:
    """Empty if the figure is exact, or if its bounds say nothing."""
    lower, upper = (amount(bound, metric) for bound in (figure.lower, figure.upper))
    if figure.lower is not None and figure.upper is not None:
        return "" if lower == upper else f"{lower} to {upper}"
    if figure.upper not in (None, 1):
        return f"at most {upper}"
    return f"at least {lower}" if figure.lower else ""


def change(value: float | None, metric: str, currency: str = "") -> str:
    if value is None:
        return NOTHING
    size = amount(abs(value), metric, currency) if metric.startswith("cost") else f"{abs(value) * 100:.1f}"
    return ("−" if value < 0 else "+") + size


def duration(length: float) -> str:
    units = ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute"))
    size, unit = next((each for each in units if length >= 2 * each[0]), (SECOND, "second"))
    return counted(round(length / size), unit)


def ago(length: float) -> str:
    return f"{duration(length)} ago" if length >= 2 * SECOND else "just now"


def moment(time: float) -> str:
    return spell_time(time, "%Y-%m-%d %H:%M UTC")


def part_name(model: str | None, segment: tuple[str, str] | None, class_name: str | None) -> str:
    """Such as "model v2" or "country=DE". It is empty for the whole monitor."""
    if model is not None:
        return f"model {model}"
    return f"class {class_name}" if class_name is not None else "=".join(segment or ())
