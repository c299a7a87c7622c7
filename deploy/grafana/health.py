"""The dashboard of the daemon, as rows of panels."""

from typing import Any

from deploy.grafana.panels import COUNT, RATIO, grid, lines, number, state
from deploy.grafana.queries import DEPLOYMENT, per_second, series, top

_YES = {0: ("no", "red"), 1: ("yes", "green")}


def _in_every_job(name: str) -> str:
    return f"min({top(name, by='namespace, job')})"


def _rate(name: str, by: str, where: str = "") -> str:
    return f"max by ({by}) ({per_second(name, where)})"


def _of_replicas(expression: str) -> str:
    """Other programs serve process metrics too."""
    return f"max by (instance) ({expression} and on (job, instance) {series('build_info')})"


def _since(name: str, by: str) -> str:
    clock = series("clock_timestamp_seconds")
    return f"min by ({by}) ({clock} - on (job, instance, monitor) group_right {series(name)})"


def rows() -> dict[str, list[Any]]:
    stream = "monitor, stream"
    legend = "{{monitor}} {{stream}}"
    unmatched = f"{top('recent_labels_unmatched', by=stream)} / ({top('recent_labels', by=stream)} > 0)"
    return {
        "Now": [
            number("Replicas", f"count({series('build_info')})", COUNT, "Those that answer scrapes."),
            state("Connected to Kafka", _in_every_job("kafka_connected"), _YES),
            state("Caught up", _in_every_job("caught_up"), _YES),
            state("Settings current", f"1 - {top('reload_failed')}", _YES, "No, if a reload was refused."),
            number("Shards behind", top("shards_behind"), COUNT),
            number("State on disk", f"sum({series('state_bytes')})", "bytes"),
            state(
                "Monitors with current figures",
                top("monitor_caught_up", by="monitor"),
                _YES,
                "No, while one is behind its topics or has stopped. Its status page says why.",
                width=24,
                legend="{{monitor}}",
            ),
        ],
        "Streams": [
            grid(
                "Feeds",
                {
                    "silent for": (_since("last_arrival_timestamp_seconds", stream), "s"),
                    "unread": (top("lag_records", by=stream), COUNT),
                    **{
                        fate: (top("events_total", f'fate="{fate}"', stream), COUNT)
                        for fate in ("accepted", "duplicate", "expired", "filtered", "rejected")
                    },
                    "lost unread": (
                        f"sum by ({stream}) ({top('skipped_records_total', by=f'{stream}, reason')})",
                        COUNT,
                    ),
                },
                "The counts are since the state began.",
                width=24,
                sort="monitor",
            ),
            lines("Accepted", {legend: _rate("events_total", stream, 'fate="accepted"')}, "cps", width=8),
            lines(
                "Rejected, by reason",
                {"{{reason}}": f"sum by (reason) ({_rate('rejected_events_total', f'{stream}, reason')})"},
                "cps",
                width=8,
            ),
            lines(
                "Recent labels with no prediction",
                {legend: unmatched},
                RATIO,
                width=8,
            ),
            lines("Unread records", {legend: top("lag_records", by=stream)}, "short", width=8),
            lines(
                "Behind by", {"{{monitor}}": _since("read_up_to_timestamp_seconds", "monitor")}, "s", width=8
            ),
            lines(
                "Remembered",
                {"{{monitor}} {{kind}}": top("stored_events", by="monitor, kind")},
                "short",
                width=8,
            ),
        ],
        "Replicas": [
            lines(title, {"{{instance}}": expression}, unit, width=6)
            for title, expression, unit in [
                (
                    "CPU",
                    _of_replicas(f"rate(process_cpu_seconds_total{{{DEPLOYMENT}}}[$__rate_interval])"),
                    RATIO,
                ),
                ("Resident memory", _of_replicas(f"process_resident_memory_bytes{{{DEPLOYMENT}}}"), "bytes"),
                ("State on disk", top("state_bytes", by="instance"), "bytes"),
                ("Time to save", top("checkpoint_duration_seconds", by="instance"), "s"),
            ]
        ],
    }
