"""The kinds of panel that the dashboards are made of. In each, a missing value reads "unknown"."""

from typing import Any

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = style.DataSourceRef(type_val="prometheus", uid="${datasource}")
RATIO, COUNT, NUMBER, MOMENT = "percentunit", "locale", "none", "dateTimeAsIso"
UNKNOWN = "unknown"


def _queries(expressions: dict[str, str], *, instant: bool) -> list[prometheus.Dataquery]:
    queries = [
        prometheus.Dataquery()
        .datasource(SOURCE)
        .ref_id(chr(ord("A") + place))
        .expr(expression)
        .legend_format(legend)
        for place, (legend, expression) in enumerate(expressions.items())
    ]
    return [query.instant() if instant else query.range() for query in queries]


def _panel(panel: Any, title: str, about: str, width: int, height: int) -> Any:
    # Grafana's default colour is green, which a missing value would take too.
    neutral = (
        dashboard.ThresholdsConfig()
        .mode(model.ThresholdsMode.ABSOLUTE)
        .steps([model.Threshold(color="text")])
    )
    panel.title(title).description(about).datasource(SOURCE).span(width).height(height)
    return panel.no_value(UNKNOWN).thresholds(neutral)


def _properties(values: dict[str, object]) -> list[model.DynamicConfigValue]:
    return [model.DynamicConfigValue(id_val=key, value=value) for key, value in values.items()]


def _latest() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["last"])


def number(title: str, expression: str, unit: str, about: str = "", width: int = 4) -> Any:
    """The query is instant: over a range, a withheld figure would show its last known value."""
    panel = _panel(stat.Panel(), title, about, width, 4).targets(_queries({title: expression}, instant=True))
    panel.unit(unit).reduce_options(_latest()).graph_mode(style.BigValueGraphMode.NONE)
    return panel.decimals(1) if unit == RATIO else panel


def state(
    title: str,
    expression: str,
    words: dict[int, tuple[str, str]],
    about: str = "",
    width: int = 4,
    legend: str = "",
) -> Any:
    """`words` has the text and the colour of each value."""
    results = {str(value): model.ValueMappingResult(text, color) for value, (text, color) in words.items()}
    panel = number(title, expression, NUMBER, about, width).mappings([model.ValueMap(results)])
    if legend:
        panel.targets(_queries({legend: expression}, instant=True)).text_mode(
            style.BigValueTextMode.VALUE_AND_NAME
        )
    return panel


def lines(title: str, expressions: dict[str, str], unit: str, about: str = "", width: int = 12) -> Any:
    """`expressions` are by legend. A withheld figure is a gap."""
    legend = common.VizLegendOptions().show_legend(True).placement(style.LegendPlacement.BOTTOM)
    panel = _panel(timeseries.Panel(), title, about, width, 8).targets(_queries(expressions, instant=False))
    panel.color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC))
    panel.tooltip(common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI))
    return panel.unit(unit).span_nulls(False).line_width(2).legend(legend)


def band(title: str, expressions: dict[str, str], unit: str, about: str = "", width: int = 12) -> Any:
    """Lines, where the legends `lower` and `upper` are the edges of a band around `estimate`."""
    dashed = {"custom.lineStyle": {"fill": "dash", "dash": [8, 8]}}
    looks: dict[str, tuple[str, dict[str, object]]] = {
        "estimate": ("blue", {}),
        "lower": ("blue", {"custom.lineWidth": 0}),
        "upper": ("blue", {"custom.lineWidth": 0, "custom.fillBelowTo": "lower", "custom.fillOpacity": 20}),
        "plain": ("gray", {"custom.lineWidth": 1}),
        "expected from scores": ("purple", {"custom.lineWidth": 1}),
        "limit": ("red", dict(dashed)),
    }
    panel = lines(title, expressions, unit, about, width)
    for legend, (color, look) in looks.items():
        if legend in expressions:
            panel.override_by_name(
                legend, _properties({"color": {"mode": "fixed", "fixedColor": color}, **look})
            )
    return panel


def bars(title: str, legend: str, expression: str, about: str = "", width: int = 8) -> Any:
    """Ratios."""
    panel = _panel(bargauge.Panel(), title, about, width, 8).targets(
        _queries({legend: expression}, instant=True)
    )
    panel.color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color("blue"))
    return (
        panel.unit(RATIO).min(0).max(1).reduce_options(_latest()).orientation(style.VizOrientation.HORIZONTAL)
    )


def grid(
    title: str, columns: dict[str, tuple[str, str]], about: str = "", width: int = 12, sort: str = ""
) -> Any:
    """A table. `columns` has each heading's expression and unit, and rows are joined on their labels."""
    queries = _queries({heading: expression for heading, (expression, _) in columns.items()}, instant=True)
    panel = _panel(table.Panel(), title, about, width, 8)
    panel.targets([query.format(PromQueryFormat.TABLE) for query in queries])
    # Grafana names the value of a lone query differently.
    names = {
        f"Value #{query.build().ref_id}": heading for query, heading in zip(queries, columns, strict=True)
    }
    names |= {"Value": next(iter(columns))}
    for step, options in (
        ("merge", {}),
        ("organize", {"excludeByName": {"Time": True}, "renameByName": names}),
    ):
        panel.with_transformation(model.DataTransformerConfig(id_val=step, options=options))
    for heading, (_, unit) in columns.items():
        panel.override_by_name(
            heading, _properties({"unit": unit, "decimals": 1} if unit == RATIO else {"unit": unit})
        )
    return panel.sort_by([common.TableSortByFieldState().display_name(sort)]) if sort else panel
