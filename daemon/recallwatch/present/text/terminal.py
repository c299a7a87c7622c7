"""Building blocks of the text report. Whatever passes through them is shown as text, never as markup."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from recallwatch.model.estimates import Estimate
from recallwatch.present.prometheus.catalogue.figures import spell_figure
from recallwatch.present.words import NOTHING
from recallwatch.printable import printable


def text(content: str, style: str = "") -> Text:
    return Text(printable(content), style, overflow="fold")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], names: int = 1) -> Table:
    """The first `names` columns are words, and the rest numbers."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, heading in enumerate(headings):
        grid.add_column(text(heading), justify="left" if position < names else "right", overflow="fold")
    for row in rows:
        grid.add_row(*map(text, row))
    return grid


def section(title: str, *parts: RenderableType) -> Group:
    return Group(
        text(""), text(title, "bold"), *(text(part) if isinstance(part, str) else part for part in parts)
    )


def number(key: str, value: float | None) -> str:
    return NOTHING if value is None else spell_figure(key, value)


def interval(key: str, figure: Estimate) -> str:
    if figure.lower is not None and figure.upper is not None:
        return f"{spell_figure(key, figure.lower)} to {spell_figure(key, figure.upper)}"
    if figure.upper is not None:
        return f"at most {spell_figure(key, figure.upper)}"
    return "" if figure.lower is None else f"at least {spell_figure(key, figure.lower)}"
