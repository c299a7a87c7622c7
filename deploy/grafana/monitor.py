"""The dashboard of one monitor, as rows of panels."""

from typing import Any

from deploy.grafana import incidents
from deploy.grafana.panels import COUNT, NUMBER, RATIO, band, bars, grid, lines, number, state
from deploy.grafana.queries import MONITOR, VERDICTS, WINDOW, top, verdict


def _outcome(title: str, outcome: str, about: str) -> Any:
    return number(title, top("outcomes", f'{WINDOW},outcome="{outcome}"'), COUNT, about)


def _estimate(title: str, key: str, **more: str) -> Any:
    expressions = {
        "estimate": top(f"{key}_ratio", WINDOW),
        "lower": top(f"{key}_lower_ratio", WINDOW),
        "upper": top(f"{key}_upper_ratio", WINDOW),
        "plain": top(f"observed_{key}_ratio", WINDOW),
    }
    about = "The estimate with its 95% interval. The plain figure is not corrected for late labels."
    return band(title, expressions | more, RATIO, about)


def _watched(title: str, key: str) -> Any:
    where = f'{MONITOR},objective="{key}"'
    limit = f"{top('objective', where)} or {top('baseline', where)}"
    return _estimate(
        title, key, limit=limit, **{"expected from scores": top(f"expected_{key}_ratio", WINDOW)}
    )


def _parts(title: str, scope: str, by: str, width: int = 12) -> Any:
    columns = {
        heading: (top(f"{scope}_{name}_ratio", WINDOW, by), RATIO)
        for heading, name in [
            ("recall", "recall"),
            ("at least", "recall_lower"),
            ("at most", "recall_upper"),
            ("precision", "precision"),
        ]
    }
    counts = {
        cell: (top(f"{scope}_outcomes", f'{WINDOW},outcome="{cell}"', by), COUNT)
        for cell in ("tp", "fp", "fn")
    }
    return grid(title, columns | counts, "The bounds are recall's 95% interval.", width, sort="recall")


def _now() -> list[Any]:
    return [
        state("Verdict", verdict(MONITOR), VERDICTS, "Over all windows."),
        number("Recall", top("recall_ratio", WINDOW), RATIO, "Corrected for the labels that are not in."),
        number("Precision", top("precision_ratio", WINDOW), RATIO, "Corrected in the same way."),
        _outcome("Caught (tp)", "tp", "Flagged, and right."),
        _outcome("Missed (fn)", "fn", "Passed, but positive."),
        _outcome("Pending", "pending", "No label yet, within the horizon."),
        number("Labels in", top("label_completeness_ratio", WINDOW), RATIO, "Of those that are expected."),
        number("F1", top("f1_ratio", WINDOW), RATIO),
        number("Cost", f"round({top('cost', WINDOW)}, 0.01)", COUNT, "The window's estimated total."),
        _outcome(
            "False alarms (fp)", "fp", "Flagged, but negative. With several classes: wrong in any of them."
        ),
        _outcome("Rightly passed (tn)", "tn", "Passed, and negative."),
        _outcome("Unknown", "unknown", "No label by the horizon."),
        *incidents.tables(MONITOR),
        _watched("Recall", "recall"),
        _watched("Precision", "precision"),
        _estimate("F1", "f1"),
        band(
            "Cost",
            {
                "estimate": top("cost", WINDOW),
                "lower": top("cost_lower", WINDOW),
                "upper": top("cost_upper", WINDOW),
                "plain": top("observed_cost", WINDOW),
            },
            "short",
        ),
    ]


def _trust() -> list[Any]:
    withheld = top("withheld", MONITOR, "window, metric, reason")
    nothing = f'label_replace(0 * {top("monitor_info", MONITOR)}, "reason", "every figure is known", "", "")'
    delay = top("labels_arrived_ratio", f'{MONITOR},side="passed"', "within")
    return [
        grid(
            "Evidence",
            {
                "predictions": (f"sum by (window) ({top('outcomes', MONITOR, 'window, outcome')})", COUNT),
                "labels in": (top("label_completeness_ratio", MONITOR, "window"), RATIO),
                "age": (top("evidence_age_seconds", MONITOR, "window"), "s"),
                "detectable drop": (
                    top("detectable_drop_ratio", f'{MONITOR},metric="recall"', "window"),
                    RATIO,
                ),
            },
            "The age of the predictions behind each estimate, and the least drop in recall it could show.",
            width=10,
        ),
        grid(
            "Figures that cannot be known, and why",
            {"figures": (f"{withheld} or on () {nothing}", NUMBER)},
            width=8,
        ),
        bars(
            "Labels on passed items, in within", "{{within}}", f"sort({delay})", "The learned delay curve.", 6
        ),
        lines(
            "Label flow",
            {"{{stream}}": top("label_flow_ratio", MONITOR, "stream")},
            RATIO,
            "The labels that came lately, as a share of the usual number.",
            width=8,
        ),
        lines(
            "Flag rate",
            {"lately": top("flag_rate_ratio", MONITOR), "usual": top("usual_flag_rate_ratio", MONITOR)},
            RATIO,
            "It needs no labels, so it moves first.",
            width=8,
        ),
        lines(
            "Shift of the scores",
            {"{{model}}": top("model_score_shift_ratio", MONITOR, "model")},
            RATIO,
            "How far the recent distribution is from the usual one.",
            width=8,
        ),
        *(panel.no_value(incidents.NONE_REPORTED).height(5) for panel in _labels()),
    ]


def _labels() -> list[Any]:
    recall = f'{MONITOR},metric="recall"'
    return [
        grid(
            "Judges against their audits",
            {
                name: (top(f"judge_{name}_ratio", MONITOR, "stream"), RATIO)
                for name in ("agreement", "sensitivity", "specificity")
            },
            width=8,
        ),
        grid(
            "Past estimates of recall against what they settled to",
            {
                "off by": (top("self_check_error", recall, "window"), RATIO),
                "intervals that held": (top("self_check_coverage_ratio", recall, "window"), RATIO),
            },
            width=8,
        ),
        grid(
            "Recent labels that did not count",
            {"labels": (f"{top('recent_lost_labels', MONITOR, 'stream, cause')} > 0", COUNT)},
            width=8,
        ),
    ]


def _where() -> list[Any]:
    by = "segment, value, metric"
    return [
        grid(
            "Worst segments",
            {
                "estimate": (top("segment_worst_estimate", WINDOW, by), NUMBER),
                "the rest": (top("segment_worst_rest", WINDOW, by), NUMBER),
                "beyond chance": (top("segment_worst_significant", WINDOW, by), "bool_yes_no"),
            },
            sort="estimate",
        ),
        _parts("Segments", "segment", "segment, value"),
        _parts("Models", "model", "model"),
        _parts("Classes", "class", "class"),
    ]


def _what_next() -> list[Any]:
    pair = "champion, challenger"
    return [
        grid(
            "Cheapest threshold",
            {
                "threshold": (top("model_best_threshold", WINDOW, "model"), NUMBER),
                "recall": (top("model_best_threshold_recall_ratio", WINDOW, "model"), RATIO),
                "precision": (top("model_best_threshold_precision_ratio", WINDOW, "model"), RATIO),
                "cost": (top("model_best_threshold_cost", WINDOW, "model"), "short"),
                "saving": (top("model_best_threshold_saving", WINDOW, "model"), "short"),
            },
            "At the configured costs.",
            width=10,
        ),
        grid(
            "Costs assumed",
            {"each": (top("unit_cost", MONITOR, "outcome, per"), NUMBER)},
            "For each item, or for each unit of its amount.",
            width=5,
        ),
        grid(
            "The price of more recall",
            {
                "threshold": (top("curve_threshold", WINDOW, "recall"), NUMBER),
                "precision": (top("curve_precision_ratio", WINDOW, "recall"), RATIO),
                "cost": (top("curve_cost", WINDOW, "recall"), "short"),
            },
            width=9,
            sort="recall",
        ),
        grid(
            "Challenger's recall, less the champion's",
            {
                "difference": (top("challenger_recall_difference_ratio", WINDOW, pair), RATIO),
                "at least": (top("challenger_recall_difference_lower_ratio", WINDOW, pair), RATIO),
                "at most": (top("challenger_recall_difference_upper_ratio", WINDOW, pair), RATIO),
            },
            "On the items that both scored, with the 95% interval.",
        ),
        grid(
            "Verdict on the challenger",
            {
                "shared items": (
                    f"{top('challenger_verdict', WINDOW, f'{pair}, metric, verdict')} "
                    f"* on ({pair}) group_left {top('challenger_pairs', WINDOW, pair)}",
                    COUNT,
                )
            },
        ),
    ]


def rows() -> dict[str, list[Any]]:
    return {
        "Is the model all right?": _now(),
        "Can the figures be trusted?": _trust(),
        "Where is it weak?": _where(),
        "What would be better?": _what_next(),
    }
