"""The monitor that a report is about: the configuration, if there is one, under the options."""

from typing import Any, Literal, NamedTuple

from pydantic import ValidationError

from recallwatch.config.loading.keys import describe
from recallwatch.config.monitor import MOST_LABEL_SOURCES, Monitor
from recallwatch.config.streams import LabelSource, PredictionStream
from recallwatch.decode.mapping.values import ANY_OTHER, folded
from recallwatch.errors import UsageError
from recallwatch.runtime.files.advice import Advice
from recallwatch.runtime.files.history import choose_monitor
from recallwatch.runtime.report.options import ReportOptions

DEFAULT_MONITOR = "report"

_FIELDS = ("prediction", "label")


class ReportMonitor(NamedTuple):
    name: str
    monitor: Monitor
    advice: Advice


class _ListedMonitor(Monitor):
    """A report's records are thrown away, so it may keep the ids of unlabelled items too."""

    def keeps_ids_of(self, stream: PredictionStream | LabelSource) -> bool:
        return isinstance(stream, PredictionStream)


def report_monitor(options: ReportOptions, label_files: int) -> ReportMonitor:
    if options.config:
        from recallwatch.config.loading.file import read_settings

        settings, data = read_settings(options.config)
        name = choose_monitor(settings.monitors, options.monitor)
        given = data["monitors"][name]
    else:
        if label_files > MOST_LABEL_SOURCES:
            raise UsageError(
                f"each label file is a source, and there can be {MOST_LABEL_SOURCES}. "
                "Give the parts of one source as a folder, or as a pattern in quotes"
            )
        name, given = options.monitor or DEFAULT_MONITOR, {"labels": [{}] * max(label_files, 1)}
    try:
        monitor = (_ListedMonitor if options.items else Monitor).model_validate(
            _under_options(given, options)
        )
    except ValidationError as error:
        raise UsageError(describe(error, Monitor, lambda _: "the options")) from None
    objectives = monitor.objectives
    if options.checks_objectives and not (
        objectives.limits or objectives.need_classes or objectives.segment_limits
    ):
        raise UsageError("the check needs an objective, such as --objective recall=0.9")
    if (options.find_drop or options.find_within) and not monitor.horizon:
        raise UsageError("planning labels needs --horizon, the time that a label may take")
    rest = {field: how for field in _FIELDS if (how := _rest(*_sides(options, field)))}
    return ReportMonitor(name, monitor, Advice(options.given, rest))


def _under_options(given: dict[str, Any], options: ReportOptions) -> dict[str, Any]:
    def chosen(*names: str, **renamed: str) -> dict[str, Any]:
        keys = {name: name for name in names} | renamed
        return {key: getattr(options, name) for key, name in keys.items() if name in options.model_fields_set}

    def stream(own: dict[str, Any], field: str, paths: dict[str, Any]) -> dict[str, Any]:
        # An empty path leaves a field unread, and an id of one part is no list.
        paths = {
            key: path[0] if key == "id" and len(path) == 1 else path or None for key, path in paths.items()
        }
        own = own | {"fields": own.get("fields", {}) | paths} | chosen("separator", "lists", "ignore")
        return own | {"values": own.get("values", {}) | _values(options, field, task)}

    task = options.task or given.get("task", "binary")
    of_predictions = chosen("id", "time", "model", "prediction", "score", "amount")
    of_labels = chosen("id", "time", "label") | chosen(id="label_id", time="label_time")
    listed = given.get("labels", {})
    sources = [
        stream(one, "label", of_labels) | chosen("unmatched") | ({"audit": False} if options.no_audit else {})
        for one in (listed if isinstance(listed, list) else [listed])
    ]
    if options.label_kind:
        sources = _of_kinds(sources, options.label_kind)
    return given | {
        **chosen("task", "threshold", "horizon", "unlabelled", "combine"),
        **chosen(
            "classes", "class_case", "negative_class", segments="segment", shadow="shadow", windows="window"
        ),
        "predictions": stream(given.get("predictions", {}), "prediction", of_predictions)
        | chosen("score_direction"),
        "labels": sources[:-1] + [one | chosen("error_rates") for one in sources[-1:]],
        "analysis": given.get("analysis", {}) | chosen("find_drop", "find_within"),
        "cost": given.get("cost", {}) | options.cost | chosen("currency"),
        "objectives": given.get("objectives", {}) | options.objective,
    }


def _of_kinds(sources: list[dict[str, Any]], kinds: list[str]) -> list[dict[str, Any]]:
    if len(kinds) != len(sources) or not set(kinds) <= {"sample", "reports", "auto"}:
        raise UsageError(
            f"--label-kind takes sample, reports or auto, once for each of the {len(sources)} label sources, "
            "in their order"
        )
    return [
        source
        if kind == "auto"
        else source | {"sample": kind == "sample", "positives_only": kind == "reports"}
        for source, kind in zip(sources, kinds, strict=True)
    ]


def _sides(options: ReportOptions, field: str) -> tuple[list[str], list[str]]:
    """The values that mean yes, and no. A field's own take the place of both shared ones."""
    positive, negative = getattr(options, f"{field}_positive"), getattr(options, f"{field}_negative")
    return (positive, negative) if positive or negative else (options.positive, options.negative)


def _rest(positive: list[str], negative: list[str]) -> Literal["said", "assumed"] | None:
    if ANY_OTHER in positive + negative:
        return "said"
    return "assumed" if bool(positive) != bool(negative) else None


def _values(options: ReportOptions, field: str, task: str) -> dict[str, object]:
    positive, negative = _sides(options, field)
    if (positive or negative) and task != "binary":
        raise UsageError(
            f"--positive and --negative are only for a binary task. With {task}, "
            "use --value OLD=NEW to rename a class"
        )
    if both := set(positive) & set(negative) | set(map(folded, positive + negative)) & set(
        map(folded, options.ignore)
    ):
        raise UsageError(f"{both.pop()!r} is given two meanings; it can mean yes, mean no, or be ignored")
    values: dict[str, object] = dict.fromkeys(positive, 1) | dict.fromkeys(negative, 0)
    if _rest(positive, negative) == "assumed":
        values[ANY_OTHER] = 0 if positive else 1
    renamed = options.value | getattr(options, f"{field}_value")
    return values | {old: new or None for old, new in renamed.items()}
