"""Reading the configuration file."""

import os
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from recallwatch.config.loading.document import Document
from recallwatch.config.loading.environment import EnvironmentSource, OverriddenSettings
from recallwatch.config.loading.keys import Kinds, Place, describe, inside
from recallwatch.config.root import Settings
from recallwatch.errors import UsageError


def load_settings(path: Path) -> Settings:
    return read_settings(path)[0]


def read_settings(path: Path) -> tuple[Settings, dict[str, Any]]:
    """The settings, and the plain data that they were made from."""
    document = Document(path)
    if not isinstance(document.data, dict):
        raise UsageError(f"{path} must hold keys and values, such as `monitors:`")
    given = {"state_dir": str(Settings.model_fields["state_dir"].default)} | document.data
    given = _anchored(given, [Settings], path.absolute().parent)
    environment = EnvironmentSource(OverriddenSettings, given)
    data = environment()

    def locate(place: Place) -> str:
        for at, variable in environment.origins.items():
            if place[: len(at)] == at:
                return variable
        return f"{path}, line {line}" if (line := document.line_of(place)) else str(path)

    # BaseSettings would take a key such as _env_file for an argument of its own.
    if private := [key for key in data if key.startswith("_")]:
        raise UsageError(f"{locate((private[0],))}: {private[0]}: there is no such key")
    try:
        return OverriddenSettings(**given), data
    except ValidationError as error:
        raise UsageError(describe(error, Settings, locate)) from None


def _anchored(data: Any, kinds: Kinds, folder: Path) -> Any:
    """A relative path starts at the file's folder, so that the working directory never picks the state."""
    if Path in kinds and isinstance(data, str) and data:
        return str(folder / os.path.expanduser(data))  # noqa: PTH111 (Path's raises for an unknown user)
    if kinds and isinstance(data, dict):
        if one := inside(kinds, 0):  # a list of one may be given as that one
            return _anchored(data, one, folder)
        return {key: _anchored(value, inside(kinds, key), folder) for key, value in data.items()}
    if isinstance(data, list) and (items := inside(kinds, 0)):
        return [_anchored(item, items, folder) for item in data]
    return data


def require_daemon_settings(settings: Settings) -> None:
    """Refuse what a report can do without, but a daemon cannot."""
    for name, monitor in settings.monitors.items():
        topics = {
            "predictions.topic": monitor.predictions.topic,
            **{f"labels[{rank}].topic": source.topic for rank, source in enumerate(monitor.labels)},
        }
        needed = {
            **({} if settings.http.takes_sends else topics),
            "horizon (how long a label may take, such as 90d)": monitor.horizon,
            "unlabelled (negative if every positive gets reported, unknown if labels are a sample)": (
                monitor.unlabelled
            ),
        }
        if missing := [key for key, value in needed.items() if value is None]:
            instead = ". A stream with no topic takes only what `recallwatch send` gives it, which needs "
            advice = f"{instead}http.ingest_token" if topics.keys() & missing else ""
            raise UsageError(f"monitors.{name} needs {' and '.join(missing)}{advice}")
