"""Writes dashboards/*.json. From the project's root: `python -m deploy.grafana.generate`."""

from pathlib import Path
from typing import Any

from grafana_foundation_sdk.builders.dashboard import (
    AnnotationQuery,
    Dashboard,
    DashboardLink,
    DatasourceVariable,
    QueryVariable,
    Row,
)
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as model

from deploy.grafana import health, incidents, monitor, overview
from deploy.grafana.panels import SOURCE
from deploy.grafana.queries import MONITOR, series

FOLDER = Path(__file__).with_name("dashboards")


def _variable(label: str, selector: str) -> QueryVariable:
    variable = QueryVariable(label).datasource(SOURCE).query(f"label_values({selector}, {label})")
    return variable.refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED).sort(model.VariableSort.NATURAL_ASC)


def _deployment(label: str) -> QueryVariable:
    variable = _variable(label, "recallwatch_build_info").multi(True).include_all(True).all_value(".*")
    variable.description("Narrow this where several deployments have a monitor of the same name.")
    return variable.current(model.VariableOption(True, ["All"], ["$__all"]))


def _dashboard(
    name: str, rows: dict[str, list[Any]], marks: list[AnnotationQuery], *variables: QueryVariable
) -> str:
    others = DashboardLink("recallwatch").type(model.DashboardLinkType.DASHBOARDS).tags(["recallwatch"])
    board = (
        Dashboard(f"recallwatch: {name}")
        .uid(f"recallwatch-{name}")
        .tags(["recallwatch"])
        .time("now-6h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others.include_vars(True).keep_time(True))
        .annotations(list(marks))
        .with_variable(DatasourceVariable("datasource").type("prometheus"))
    )
    for variable in (_deployment("namespace"), _deployment("job"), *variables):
        board.with_variable(variable)
    for place, (title, panels) in enumerate(rows.items(), 1):
        board.with_row(Row(title).id(100 * place))
        for number, panel in enumerate(panels, 100 * place + 1):
            board.with_panel(panel.id(number))
    built = board.build()
    # The library puts these in the controls menu, where Grafana 12.3 draws no link to other dashboards.
    for control in (*built.links, *built.annotations.list_val):
        control.placement = None
    return str(JSONEncoder(sort_keys=True, indent=1).encode(built)) + "\n"


def dashboards() -> dict[str, str]:
    """JSON by file name."""
    choices = _variable("monitor", series("outcomes")), _variable("window", series("outcomes", MONITOR))
    return {
        "overview.json": _dashboard("overview", overview.rows(), incidents.annotations()),
        "monitor.json": _dashboard("monitor", monitor.rows(), incidents.annotations(MONITOR), *choices),
        "health.json": _dashboard("health", health.rows(), []),
    }


if __name__ == "__main__":
    for file, text in dashboards().items():
        (FOLDER / file).write_text(text)
