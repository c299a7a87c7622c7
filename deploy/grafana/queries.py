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
    parts = " or ".join(raised(f"{part}_objective_breached") for part in ("model", "segment", "class"))
    blind = " unless ".join(map(raised, ("labels_missing", "predictions_stopped", "monitor_stopped")))
    known = f"group by (monitor) (last_over_time({series('monitor_caught_up', where)}[1d]))"
    return (
        f"7 * ({raised('objective_breached')})\n"
        f"or 6 * ({raised('flag_rate_anomaly')})\n"
        f"or 5 * ({parts})\n"
        f"or 4 * ({raised('baseline_breached')})\n"
        f"or 3 * ({raised('objective_suspected')})\n"
        f"or 2 * ({raised('objective_recovering')})\n"
        f"or 0 * ({current} unless {blind} unless {unjudged})\n"
        f"or {known}"
    )


def per_second(name: str, where: str = "") -> str:
    """A crash sets a counter back a little. rate() would take that for a reset, and show a huge spike."""
    return f"clamp_min(deriv({series(name, where)}[$__rate_interval]), 0)"


VERDICTS = {
    0: ("no breach", "green"),
    1: ("unknown", "gray"),
    2: ("recovering", "blue"),
    3: ("a drop is suspected", "yellow"),
    4: ("below its earlier level", "orange"),
    5: ("a model, segment or class is breached", "orange"),
    6: ("flag rate is off", "red"),
    7: ("BREACHED", "red"),
}
