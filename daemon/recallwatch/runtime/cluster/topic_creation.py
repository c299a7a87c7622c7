"""Creating a cluster's topics, also on managed services that decide some settings themselves."""

import logging
from itertools import combinations
from typing import Any

from kafka import errors
from kafka.protocol.api_key import ApiKey

from recallwatch.errors import RecallwatchError

log = logging.getLogger(__name__)

_KEEPING_ALL = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
REQUIRED_SETTINGS = _KEEPING_ALL | {"unclean.leader.election.enable": "false"}
_SEGMENT_BYTES = 64 << 20  # Trimming frees whole segments.
_REFUSED_SETTINGS = (
    errors.InvalidConfigurationError,
    errors.PolicyViolationError,
    errors.InvalidRequestError,
)


def require_cluster_support(admin: Any) -> None:
    # The client's own `api_versions` fails on a broker that offers a request which the client does not know.
    offered = admin._manager.broker_version_data.api_versions
    if lacking := [key.name for key in (ApiKey.DeleteRecords, ApiKey.EndTxn) if key not in offered]:
        raise RecallwatchError(
            f"this Kafka service does not offer {' or '.join(lacking)}, which a cluster needs to trim its "
            "topics and to write to them in transactions. WarpStream and Azure Event Hubs are such services. "
            "Run a single daemon there, without `cluster`"
        )


def create_topic(admin: Any, topic: str, layout: dict[str, Any]) -> None:
    """It keeps as many of the preferred settings as the service accepts."""
    preferred = {
        "segment.bytes": str(_SEGMENT_BYTES),
        "unclean.leader.election.enable": "false",
        "min.insync.replicas": str(max(layout["replication_factor"] - 1, 1)),
    }
    for left_out in (keys for count in range(len(preferred) + 1) for keys in combinations(preferred, count)):
        configs = _KEEPING_ALL | {key: value for key, value in preferred.items() if key not in left_out}
        (answer,) = admin.create_topics({topic: layout | {"configs": configs}}, raise_errors=False)["topics"]
        error = errors.for_code(answer["error_code"])
        if error not in _REFUSED_SETTINGS:
            break
    if error is errors.NoError:
        admin.wait_for_topics([topic])
        own = f", on which Kafka itself decides {' and '.join(left_out)}" if left_out else ""
        log.info("Created the topic %s%s", topic, own)
    elif error is errors.TopicAlreadyExistsError:
        log.debug("Another replica created %s", topic)
    elif error in (*_REFUSED_SETTINGS, errors.InvalidReplicationFactorError, errors.InvalidPartitionsError):
        raise RecallwatchError(
            f"Kafka refuses to create the topic {topic}: {answer.get('error_message') or error.__name__}. "
            "See docs/how-to/cluster.md for the settings that it needs"
        )
    else:
        raise error(answer.get("error_message"))
