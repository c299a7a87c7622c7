"""Why a monitor has stopped while the daemon goes on."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

# The schema registry gives no answer; scores need a threshold; a topic cannot be read; or that stage failed.
StoppageReason: TypeAlias = Literal["registry", "threshold", "topic", "decoding", "counting", "scoring"]


class Origin(NamedTuple):
    """Where a record stands in its topic."""

    topic: str
    partition: int
    offset: int


@dataclass(frozen=True)
class Stoppage:
    monitor: str
    reason: StoppageReason
    message: str  # what happened and what to do, in whole sentences
    stream: str = ""  # empty where the whole monitor has stopped
    origin: Origin | None = None  # of the first record that waits


def counting_failed(monitor: str, bug: Exception) -> Stoppage:
    message = (
        f"Counting has stopped, because it failed with {type(bug).__name__}. "
        "Report what the log shows, and restart."
    )
    return Stoppage(monitor, "counting", message)
