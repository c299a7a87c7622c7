"""Tells this deployment's cluster from another team's, where both have chosen the same name."""

from collections.abc import Mapping

from recallwatch.errors import UsageError
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.runtime.state.fingerprint import Fingerprint, stream_key


def share_a_topic(ours: Mapping[str, Fingerprint], theirs: Mapping[str, Fingerprint]) -> bool:
    return bool(_topics(ours) & _topics(theirs))


def name_is_taken(name: str, theirs: Mapping[str, Fingerprint]) -> UsageError:
    """It advises no `--accept`, which would delete the other team's counts."""
    return UsageError(
        f"the cluster name {name!r} is taken on this Kafka: that cluster has the monitors "
        f"{', '.join(sorted(theirs))}, and reads none of this configuration's topics. "
        "Give this deployment a cluster.name of its own"
    )


def _topics(fingerprints: Mapping[str, Fingerprint]) -> set[str]:
    """A stream with no topic is known by its monitor's name."""
    return {
        fingerprint[stream_key(stream)].get("topic") or f"sent to {monitor}"
        for monitor, fingerprint in fingerprints.items()
        for stream in (PREDICTIONS, *fingerprint["labels"])
    }
