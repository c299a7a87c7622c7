"""Figures as people read them."""

from recallwatch.model.estimates import ALL, SETTLED
from recallwatch.model.reasons import REASONS
from recallwatch.model.time import DAY, HOUR, MINUTE, SECOND
from recallwatch.present.prometheus.catalogue.figures import FIGURES, spell_amount

NOTHING = "–"


def metric_name(metric: str) -> str:
    return FIGURES[metric].title


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def window_name(window: str | None) -> str:
    return {ALL: "all predictions", SETTLED: "settled predictions"}.get(window or "", f"the last {window}")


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
    if value is None or not metric.startswith("cost"):
        return percent(value)
    return f"{number(value)}\N{NO-BREAK SPACE}{currency}" if currency else number(value)


def change(value: float | None, metric: str, currency: str = "") -> str:
    if value is None:
        return NOTHING
    size = amount(abs(value), metric, currency) if metric.startswith("cost") else f"{abs(value) * 100:.1f}"
    return ("−" if value < 0 else "+") + size


def ago(length: float) -> str:
    for size, unit in ((DAY, "days"), (HOUR, "hours"), (MINUTE, "minutes"), (SECOND, "seconds")):
        if length >= 2 * size:
            return f"{length / size:,.0f} {unit} ago"
    return "just now"
