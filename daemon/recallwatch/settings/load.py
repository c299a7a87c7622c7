"""Reading the configuration file."""

from pathlib import Path

import yaml
from pydantic import ValidationError

from recallwatch.errors import UsageError
from recallwatch.settings.root import Settings


def load_settings(path: Path) -> Settings:
    try:
        return Settings(**yaml.safe_load(path.read_bytes()))
    except (OSError, yaml.YAMLError, ValidationError) as error:
        raise UsageError(f"{path}: {error}") from None


def require_daemon_settings(settings: Settings) -> None:
    """Refuse what a report can do without, but a daemon cannot."""
    for name, monitor in settings.monitors.items():
        needed = {
            "predictions.topic": monitor.predictions.topic,
            **{f"labels[{rank}].topic": source.topic for rank, source in enumerate(monitor.labels)},
            "horizon (how long a label may take, such as 90d)": monitor.horizon,
            "unlabelled (negative if every positive gets reported, unknown if labels are a sample)": (
                monitor.unlabelled
            ),
        }
        if missing := [key for key, value in needed.items() if value is None]:
            raise UsageError(f"monitors.{name} needs " + " and ".join(missing))
