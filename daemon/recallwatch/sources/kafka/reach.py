"""For work that cannot wait for ever: find Kafka, or say why not."""

import difflib
import itertools
import queue
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from kafka import errors

from recallwatch.config.kafka import KafkaSettings
from recallwatch.errors import RecallwatchError, UsageError
from recallwatch.model.time import SECOND
from recallwatch.sources.kafka.failures import describe, not_allowed, refusal
from recallwatch.sources.kafka.wire import Listing, Wire

_RETRY_SECONDS = 0.1
_ROUNDS = 10


def list_topics(settings: KafkaSettings, topics: list[str] | None = None) -> dict[str, Listing]:
    """These topics, or all that the user may see. Unlike the stock clients, it never creates one."""
    deadline = time.monotonic() + settings.client.bootstrap_timeout_ms / SECOND
    answers: queue.SimpleQueue[dict[str, Listing] | Exception] = queue.SimpleQueue()
    reason = "it does not answer"
    with closing(Wire(settings)) as wire:
        nodes = wire.nodes()
        for node in itertools.islice(itertools.cycle(nodes), _ROUNDS * len(nodes)):
            if (left := deadline - time.monotonic()) <= 0:
                break
            wire.list_topics(node, topics, answers.put)
            try:
                answer = answers.get(timeout=left if len(nodes) == 1 else min(left, 2))
            except queue.Empty:
                continue
            if not isinstance(answer, Exception):
                return answer
            if problem := refusal(answer, settings):
                raise RecallwatchError(problem)
            if not isinstance(answer, errors.NodeNotReadyError):  # that only says "not again yet"
                reason = describe(answer)
            time.sleep(_RETRY_SECONDS)
    raise RecallwatchError(
        f"cannot reach Kafka at {settings.bootstrap_servers}: {reason}. "
        "Check the address, and that the broker is running"
    )


def require_topic(settings: KafkaSettings, topic: str) -> Listing:
    listing = list_topics(settings, [topic])[topic]
    if isinstance(listing.error, errors.TopicAuthorizationFailedError):
        raise RecallwatchError(not_allowed(topic))
    if isinstance(listing.error, errors.UnknownTopicOrPartitionError | errors.InvalidTopicError):
        others = [name for name in list_topics(settings) if not name.startswith("__")]
        nearest = ", ".join(map(repr, difflib.get_close_matches(topic, others, 3, cutoff=0)))
        hint = f"The nearest names there are {nearest}" if nearest else "No topic is visible there"
        raise UsageError(
            f"topic {topic!r} does not exist in Kafka at {settings.bootstrap_servers}. "
            f"Create it, or correct its name. {hint}"
        )
    if listing.error:
        raise RecallwatchError(f"cannot read topic {topic!r}: {describe(listing.error)}")
    return listing


@contextmanager
def explained(settings: KafkaSettings, action: str) -> Iterator[None]:
    """Turns a stock client's failure into a RecallwatchError."""
    try:
        yield
    except errors.KafkaError as error:
        raise RecallwatchError(f"cannot {action}: {refusal(error, settings) or describe(error)}") from None
