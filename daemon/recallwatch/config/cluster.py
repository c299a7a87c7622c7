"""Replicas that share the work."""

from pydantic import Field

from recallwatch.config.base import Duration, Section
from recallwatch.model.time import SECOND


class ClusterSettings(Section):
    name: str = Field(default="recallwatch", pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")
    """The consumer group, and the prefix of the internal topics and transactional ids."""
    shards: int = Field(default=8, ge=1, le=64)
    """The most replicas that can have work. It is fixed once the cluster has started."""
    replication_factor: int | None = Field(default=None, ge=1)
    """How many copies Kafka keeps of the cluster's topics. By default three, if it has so many brokers."""
    session_timeout: Duration = Field(default=10 * SECOND, validate_default=False)
    """How long a silent replica keeps its shards."""
