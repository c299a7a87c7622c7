"""A snapshot as a page."""

import re
from importlib.resources import files
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from recallwatch import __version__
from recallwatch.model.estimates import Estimate
from recallwatch.present import words
from recallwatch.present.isolation import isolated
from recallwatch.present.page import charts, tables
from recallwatch.present.snapshot import Snapshot
from recallwatch.present.view.findings import TONES
from recallwatch.present.view.overview import CANNOT_BE_SHOWN, Standing, standings


def _address(monitor: str, window: str | None = None) -> str:
    """Relative, so that it holds behind a proxy."""
    return "?" + urlencode({"monitor": monitor} | ({"window": window} if window else {}))


def _with_code(text: str) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


templates = Environment(
    loader=PackageLoader("recallwatch.present.page"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.globals.update(
    address=_address, charts=charts, no_figure=Estimate(), tables=tables, version=__version__, words=words
)
templates.filters.update(with_code=_with_code)


def live_script() -> bytes:
    return files("recallwatch.present.page").joinpath("live.js").read_bytes()


def render_page(snapshot: Snapshot, monitor: str | None = None, window: str | None = None) -> str:
    """The page of the monitor that is named, or of the only one. Otherwise it lists them all."""
    monitors = standings(snapshot, window)
    is_alone = not monitor and len(monitors) == 1
    chosen = next((each for each in monitors if each.name == monitor or is_alone), None)
    if chosen and chosen.view:
        with isolated(snapshot, chosen.view.snapshot):
            return _render("monitor.html", snapshot, monitors, chosen, monitor)
        chosen = chosen._replace(lead=CANNOT_BE_SHOWN, view=None)
    return _render("overview.html", snapshot, monitors, chosen, monitor)


def _render(
    template: str, snapshot: Snapshot, monitors: list[Standing], chosen: Standing | None, wanted: str | None
) -> str:
    listed = [chosen] if chosen else monitors
    return templates.get_template(template).render(
        view=chosen.view if chosen else None,
        monitors=monitors,
        by_urgency=sorted(listed, key=lambda each: TONES.index(each.lead.tone)),
        chosen=chosen,
        is_starting=all(each.is_starting for each in listed),
        wanted=wanted,
        live=snapshot.daemon is not None,
    )
