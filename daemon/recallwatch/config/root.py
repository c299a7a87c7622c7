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
    level: Literal["debug", "info", "warning", "error"] = "info"


class Settings(Section):
    kafka: KafkaSettings = KafkaSettings()
    state_dir: Path = Path("state")
    checkpoint_interval: Duration = Field(default=10 * SECOND, validate_default=False)
    """How much is read again after a crash. It changes no count."""
    http: HttpSettings = HttpSettings()
    cluster: Annotated[
        ClusterSettings | None, BeforeValidator(as_switch, json_schema_input_type=ClusterSettings | bool)
    ] = None
    """`true`: replicas with this configuration share the work."""
    log: LogSettings = LogSettings()
    monitors: dict[MonitorName, Monitor] = Field(min_length=1)
