"""A snapshot as a page."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from recallwatch import __version__
from recallwatch.model.estimates import Estimate
from recallwatch.model.time import spell_time
from recallwatch.present import words
from recallwatch.present.page import charts
from recallwatch.present.prometheus.catalogue.figures import spell_costs
from recallwatch.present.snapshot import Snapshot
from recallwatch.present.view.findings import TONES
from recallwatch.present.view.monitor import MonitorView

_templates = Environment(
    loader=PackageLoader("recallwatch.present.page"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(charts=charts, version=__version__, no_figure=Estimate())
_templates.filters.update(
    ago=words.ago,
    amount=words.amount,
    change=words.change,
    metric_name=words.metric_name,
    number=words.number,
    percent=words.percent,
    reason=words.reason,
    sentence=words.sentence,
    spell_costs=spell_costs,
    spell_time=spell_time,
)


def render_page(snapshot: Snapshot) -> str:
    views = [MonitorView(monitor, snapshot.daemon) for monitor in snapshot.monitors]
    views.sort(key=lambda view: TONES.index(view.summary.lead.tone))
    return _templates.get_template("page.html").render(views=views, daemon=snapshot.daemon)
