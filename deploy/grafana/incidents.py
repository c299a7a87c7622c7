"""Incidents, as tables and as marks on every graph."""

from typing import Any

from grafana_foundation_sdk.builders.dashboard import AnnotationQuery

from deploy.grafana.panels import COUNT, MOMENT, RATIO, SOURCE, grid
from deploy.grafana.queries import series, top

NONE_REPORTED = "none reported"
_INCIDENT = "monitor, objective"


def tables(where: str = "") -> list[Any]:
    onset = f"1000 * {top('incident_onset_timestamp_seconds', where, _INCIDENT)}"
    since = grid(
        "Open incidents",
        {
            "began around": (onset, MOMENT),
            "extra misses": (f"round({top('incident_extra_misses', where, _INCIDENT)})", COUNT),
            "extra cost": (top("incident_extra_cost", where, _INCIDENT), "short"),
        },
        "The estimated time of the first bad predictions, and what they have cost so far.",
    )
    why = grid(
        "Likeliest causes",
        {"share of the change": (top("incident_cause_ratio", where, f"{_INCIDENT}, rank, cause"), RATIO)},
        "The model versions, segments or classes that stand out. They may overlap.",
        sort="rank",
    )
    return [panel.no_value(NONE_REPORTED).height(5) for panel in (since, why)]


def annotations(where: str = "") -> list[AnnotationQuery]:
    cause = top("incident_cause_ratio", ",".join(filter(None, (where, 'rank="1"'))), f"{_INCIDENT}, cause")
    marks = []
    for state, colour in {"suspected": "yellow", "breached": "red", "recovering": "blue"}.items():
        raised = f"({top(f'objective_{state}', where, _INCIDENT)} > 0)"
        # Replicas may disagree on the cause for a moment, and a join takes only one.
        with_cause = (
            f"{raised} * on ({_INCIDENT}) group_left (cause) topk by ({_INCIDENT}) (1, 0 * {cause} + 1)"
        )
        marks.append(
            _mark(state, colour, f"{with_cause}\nor on ({_INCIDENT}) {raised}").text_format("{{cause}}")
        )
    # The estimate of an onset moves as labels come in, so only the last one is drawn.
    onset = f"last_over_time({series('incident_onset_timestamp_seconds', where)}[$__range] @ end())"
    return [
        *marks,
        _mark("onset", "purple", f"1000 * max by ({_INCIDENT}) ({onset})").use_value_for_time(True),
    ]


def _mark(name: str, colour: str, expression: str) -> AnnotationQuery:
    mark = AnnotationQuery().name(name).datasource(SOURCE).enable(True).icon_color(colour)
    return mark.expr(expression).title_format("{{monitor}} {{objective}}: " + name)
