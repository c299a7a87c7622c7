"""The internal topics: their names, the settings that they need, and trimming them.

Kafka must never delete from them by age or size, since they are the only copy of the state.
Each shard's owner trims its own partitions instead, up to what is no longer needed.
"""

import logging
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from zlib import crc32

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType

from recallwatch.config.cluster import ClusterSettings
from recallwatch.config.root import Settings
from recallwatch.errors import RecallwatchError, UsageError
from recallwatch.runtime.cluster.topic_creation import (
    REQUIRED_SETTINGS,
    create_topic,
    require_cluster_support,
)
from recallwatch.runtime.state.saved import plain_name
from recallwatch.sources.kafka.client import client_options

log = logging.getLogger(__name__)

_NOT_TRIMMED = "Could not trim the cluster's topics, and will try again: %s"
LARGEST_MESSAGE = 900_000  # under Kafka's default limit, with room for a batch's header
KINDS = ("predictions", "labels")


class MissingRecords(Exception):
    """Given a topic, a shard, and what the shard needed of its partition."""

    def as_loss(self) -> RecallwatchError:
        return RecallwatchError(
            f"partition {self.args[1]} of the topic {self.args[0]} does not match the cluster's state: "
            "records were deleted from the cluster's topics. Set another cluster.name "
            "to count again from what your own topics still hold"
        )


@dataclass(frozen=True)
class Topics:
    settings: Settings

    @property
    def cluster(self) -> ClusterSettings:
        if self.settings.cluster is None:
            raise UsageError("this command is for a cluster. Add `cluster: true` to the configuration")
        return self.settings.cluster

    @property
    def events(self) -> str:
        """Decoded events on their way to the shard of their id."""
        return f"{self.cluster.name}.events"

    @property
    def inbox(self) -> str:
        """Sent events, decoded. It is there only where the settings open the port to them."""
        return f"{self.cluster.name}.inbox"

    @property
    def takes_sends(self) -> bool:
        return self.settings.http.takes_sends

    @property
    def queues(self) -> list[str]:
        """The topics whose records are no longer needed once they have been read."""
        return [self.events, self.inbox] if self.takes_sends else [self.events]

    @property
    def tables(self) -> str:
        """Each shard's count tables and positions."""
        return f"{self.cluster.name}.tables"

    @cached_property
    def records(self) -> dict[str, tuple[str, str]]:
        """What each shard's store holds: a topic for each monitor and kind, as each has its own expiry."""
        return {
            f"{self.cluster.name}.{kind}.{plain_name(monitor)}": (monitor, kind)
            for monitor in self.settings.monitors
            for kind in KINDS
        }

    @property
    def names(self) -> list[str]:
        return [*self.queues, self.tables, *self.records]

    def reading_shard(self, topic: str, partition: int) -> int:
        """The shard that reads a partition. More partitions move none of the old ones."""
        if topic in (self.events, self.inbox) or topic in self.records:
            return partition
        return (crc32(topic.encode()) + partition) % self.cluster.shards

    def ensure(self) -> None:
        """Create what is missing and check the rest. Raises the client's errors while Kafka is away."""
        try:
            with closing(KafkaAdminClient(**client_options(self.settings.kafka))) as admin:
                require_cluster_support(admin)
                self._create(admin)
                self._check(admin)
        except errors.AuthorizationError as error:
            raise RecallwatchError(
                f"cannot create or describe the cluster's topics ({', '.join(self.names)}): "
                f"{type(error).__name__}. See docs/how-to/cluster.md for their settings and ACLs"
            ) from None

    def _create(self, admin: Any) -> None:
        if missing := set(self.names) - set(admin.list_topics()):
            copies = self.cluster.replication_factor or min(len(admin.describe_cluster()["brokers"]), 3)
            layout = {"num_partitions": self.cluster.shards, "replication_factor": copies}
            for topic in sorted(missing):
                create_topic(admin, topic, layout)

    def _check(self, admin: Any) -> None:
        for topic in admin.describe_topics(self.names):
            if topic["error_code"]:
                raise errors.for_code(topic["error_code"])(topic["name"])
            if len(topic["partitions"]) != self.cluster.shards:
                raise UsageError(
                    f"the topic {topic['name']} has {len(topic['partitions'])} partitions, "
                    f"and cluster.shards is {self.cluster.shards}. "
                    "The number is fixed: put it back, or use another cluster.name"
                )
        resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in self.names]
        for name, found in admin.describe_configs(resources, config_filter="all")["topic"].items():
            if not found:
                raise errors.TopicAuthorizationFailedError(name)
            for key, value in REQUIRED_SETTINGS.items():
                if (actual := found.get(key, {}).get("value", value)) != value:
                    raise UsageError(
                        f"the topic {name} has {key}={actual}, which would lose state. Set it to {value}"
                    )
            if int(found.get("max.message.bytes", {}).get("value", 1 << 20)) < 1_000_000:
                raise UsageError(f"the topic {name} needs max.message.bytes of at least 1000000")

    def trim(self, before: dict[tuple[str, int], int]) -> None:
        try:
            with closing(KafkaAdminClient(**client_options(self.settings.kafka))) as admin:
                admin.delete_records(
                    {TopicPartition(*partition): offset for partition, offset in before.items()}
                )
        except errors.KafkaError as error:
            log.warning(_NOT_TRIMMED, type(error).__name__)
        except Exception as error:  # as when a password's file has gone; nobody awaits this call
            log.warning(_NOT_TRIMMED, error)
