"""PromQL for the dashboards. Every replica serves the same figures, so each query takes their maximum."""

# The empty alternative keeps history that was loaded from files, which has neither label.
DEPLOYMENT = 'namespace=~"$namespace|",job=~"$job|"'
MONITOR = 'monitor="$monitor"'
WINDOW = f'{MONITOR},window="$window"'
SLIDING = 'window!~"all|settled"'


def series(name: str, where: str = "") -> str:
    return f"recallwatch_{name}{{{','.join(filter(None, (DEPLOYMENT, where)))}}}"


def top(name: str, where: str = "", by: str = "") -> str:
    return f"max by ({by}) ({series(name, where)})"


def verdict(where: str = "") -> str:
    """A key of VERDICTS for each monitor. Only a monitor with current, judged figures gets 0."""

    def raised(name: str) -> str:
        return f"{top(name, where, 'monitor')} > 0"

    current = top("recall_ratio", ",".join(filter(None, (where, SLIDING))), "monitor")
    unjudged = f"min by (monitor) ({top('objective_judged', where, 'monitor, objective')}) == 0"
    parts = f"{raised('segment_objective_breached')} or {raised('class_objective_breached')}"
    known = f"group by (monitor) (last_over_time({series('monitor_info', where)}[1d]))"
    return (
        f"5 * ({raised('objective_breached')})\n"
        f"or 4 * ({raised('flag_rate_anomaly')})\n"
        f"or 3 * ({raised('baseline_breached')})\n"
        f"or 2 * ({parts})\n"
        f"or 0 * ({current} unless {raised('labels_missing')} unless {raised('predictions_stopped')} "
        f"unless {unjudged})\n"
        f"or {known}"
    )


VERDICTS = {
    0: ("no breach", "green"),
    1: ("unknown", "gray"),
    2: ("a segment or class is breached", "orange"),
    3: ("below its earlier level", "orange"),
    4: ("flag rate is off", "red"),
    5: ("BREACHED", "red"),
}
