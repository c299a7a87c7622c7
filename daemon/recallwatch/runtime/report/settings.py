"""The monitor that a report is about: the configuration, if there is one, under the flags."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from recallwatch.config.loading.keys import describe
from recallwatch.config.monitor import MOST_LABEL_SOURCES, Monitor
from recallwatch.decode.mapping.values import ANY_OTHER
from recallwatch.errors import UsageError
from recallwatch.runtime.files.history import choose_monitor

DEFAULT_MONITOR = "report"


def report_monitor(
    config: Path | None, name: str | None, label_files: int, flags: dict[str, Any]
) -> tuple[str, Monitor]:
    """`flags` has the options of the command that stand for settings."""
    if config:
        from recallwatch.config.loading.file import read_settings

        settings, data = read_settings(config)
        name = choose_monitor(settings.monitors, name)
        given = data["monitors"][name]
    else:
        if label_files > MOST_LABEL_SOURCES:
            raise UsageError(
                f"each label file is a source, and there can be {MOST_LABEL_SOURCES}. "
                "Give the parts of one source as a folder, or as a pattern in quotes"
            )
        name, given = name or DEFAULT_MONITOR, {"labels": [{}] * max(label_files, 1)}
    try:
        return name, Monitor.model_validate(_under_flags(given, flags))
    except ValidationError as error:
        raise UsageError(describe(error, Monitor, lambda _: "the options")) from None


def _under_flags(given: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    def chosen(*names: str, **renamed: str) -> dict[str, Any]:
        keys = {name: name for name in names} | renamed
        return {key: flags[name] for key, name in keys.items() if flags[name] not in (None, (), {})}

    values = _values(flags["positive"], flags["negative"])
    if values and (flags["task"] or given.get("task", "binary")) != "binary":
        raise UsageError("--positive and --negative are for a binary task")

    def stream(own: dict[str, Any], fields: dict[str, Any]) -> dict[str, Any]:
        return own | {"fields": own.get("fields", {}) | fields, "values": own.get("values", {}) | values}

    of_predictions = chosen("id", "time", "model", "prediction", "score", "amount")
    of_labels = chosen("id", "time", "label") | chosen(id="label_id", time="label_time")
    sources = given.get("labels", {})
    return given | {
        **chosen("task", "threshold", "horizon", "unlabelled", "negative_class", "combine"),
        **chosen(segments="segment", shadow="shadow", windows="window"),
        "predictions": stream(given.get("predictions", {}), of_predictions),
        "labels": [
            stream(one, of_labels) | chosen("unmatched")
            for one in (sources if isinstance(sources, list) else [sources])
        ],
        "cost": given.get("cost", {}) | flags["cost"] | chosen("currency"),
        "objectives": given.get("objectives", {}) | flags["objective"],
    }


def _values(positive: tuple[str, ...], negative: tuple[str, ...]) -> dict[str, int]:
    if both := set(positive) & set(negative):
        raise UsageError(f"{both.pop()!r} cannot be both --positive and --negative")
    values = dict.fromkeys(positive, 1) | dict.fromkeys(negative, 0)
    if bool(positive) != bool(negative):
        values.setdefault(ANY_OTHER, 0 if positive else 1)
    return values
