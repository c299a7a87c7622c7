"""The dashboard of all monitors, as rows of panels."""

from typing import Any

from grafana_foundation_sdk.builders.dashboard import DashboardLink

from deploy.grafana import incidents
from deploy.grafana.panels import NUMBER, RATIO, grid, lines, state
from deploy.grafana.queries import SLIDING, VERDICTS, top, verdict

_TO_MONITOR = (
    "/d/recallwatch-monitor?var-monitor=${__field.labels.monitor}&${datasource:queryparam}"
    "&${namespace:queryparam}&${job:queryparam}&${__url_time_range}"
)


def rows() -> dict[str, list[Any]]:
    by, judged = "monitor, window", "monitor, objective"
    verdicts = state("Verdicts", verdict(), VERDICTS, "Click one to open it.", width=24, legend="{{monitor}}")
    return {
        "Now": [
            verdicts.data_links([DashboardLink("Open this monitor").url(_TO_MONITOR)]),
            *incidents.tables(),
            grid(
                "Estimates",
                {
                    "recall": (top("recall_ratio", SLIDING, by), RATIO),
                    "at least": (top("recall_lower_ratio", SLIDING, by), RATIO),
                    "at most": (top("recall_upper_ratio", SLIDING, by), RATIO),
                    "precision": (top("precision_ratio", SLIDING, by), RATIO),
                    "cost": (top("cost", SLIDING, by), "short"),
                    "labels in": (top("label_completeness_ratio", SLIDING, by), RATIO),
                    "predictions": (f"sum by ({by}) ({top('outcomes', SLIDING, f'{by}, outcome')})", "short"),
                },
                "Corrected for the labels that are not in. The bounds are recall's 95% interval.",
                width=14,
                sort="monitor",
            ),
            grid(
                "Objectives",
                {
                    "limit": (top("objective", by=judged), NUMBER),
                    "estimate": (top("verdict_estimate", 'kind="objective"', judged), NUMBER),
                    "breached": (
                        f"{top('objective_breached', by=judged)} > 0 "
                        f"or 0 * ({top('objective_judged', by=judged)} > 0)",
                        "bool_yes_no",
                    ),
                },
                "An objective is breached when the evidence shows it, not when the estimate dips.",
                width=10,
                sort="monitor",
            ),
        ],
        "Over time": [
            lines("Recall", {"{{monitor}} {{window}}": top("recall_ratio", SLIDING, by)}, RATIO, width=8),
            lines(
                "Precision", {"{{monitor}} {{window}}": top("precision_ratio", SLIDING, by)}, RATIO, width=8
            ),
            lines("Flag rate", {"{{monitor}}": top("flag_rate_ratio", by="monitor")}, RATIO, width=8),
        ],
    }
