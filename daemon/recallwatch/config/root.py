"""The whole configuration."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from recallwatch.config.base import Duration, Section, as_switch
from recallwatch.config.cluster import ClusterSettings
from recallwatch.config.http import HttpSettings
from recallwatch.config.kafka import KafkaSettings
from recallwatch.config.monitor import Monitor
from recallwatch.model.time import SECOND

MonitorName = Annotated[str, StringConstraints(pattern=r"^\w[\w .-]{0,99}$")]


class LogSettings(Section):
    format: Literal["text", "json"] = "text"
    """With `json`, each line is a JSON object."""
    level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe kind of message that is logged."""


class Settings(Section):
    kafka: KafkaSettings = KafkaSettings()
    """How to reach the brokers."""
    state_dir: Path = Path("state")
    """Where a daemon keeps its state. Once the topics' retention has passed, it is the only copy of the
    counts."""
    checkpoint_interval: Duration = Field(default=10 * SECOND, validate_default=False)
    """How often the state is saved, and so how much is read again after a crash. It changes no count."""
    http: HttpSettings = HttpSettings()
    """The port that serves the status page and the metrics."""
    cluster: Annotated[
        ClusterSettings | None, BeforeValidator(as_switch, json_schema_input_type=ClusterSettings | bool)
    ] = None
    """With `true`, replicas with this configuration share the work."""
    log: LogSettings = LogSettings()
    """What is logged, and how."""
    monitors: dict[MonitorName, Monitor] = Field(min_length=1)
    """The classifiers to watch, by name."""
