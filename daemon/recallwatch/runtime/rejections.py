"""What is done about rejected messages, beside counting them."""

import logging
from typing import Any

from recallwatch.config.monitor import Monitor
from recallwatch.config.root import Settings
from recallwatch.errors import UsageError
from recallwatch.model.events import Decoded
from recallwatch.model.feeds import Feed
from recallwatch.model.messages import Messages
from recallwatch.runtime.intake import Stream
from recallwatch.sources.kafka.dead_letters import DeadLetters
from recallwatch.sources.kafka.failures import RareWarnings

log = logging.getLogger(__name__)


class Rejections:
    """The log says where a rejected message is, and never what it holds."""

    def __init__(self, settings: Settings) -> None:
        self._dead_letters = DeadLetters(settings.kafka)
        self._warnings = RareWarnings(log)

    def __call__(self, stream: Stream, messages: Messages, decoded: Decoded[Any]) -> None:
        self._dead_letters.send(messages, decoded.rejections, stream.monitor, stream.name)
        for reason in {rejection.reason for rejection in decoded.rejections}:
            first, *others = (one for one in decoded.rejections if one.reason == reason)
            place = f"partition {messages.partition[first.row]}, offset {messages.offset[first.row]}"
            more = f"; and {len(others)} more like it" if others else ""
            self._warnings.warn(
                (stream, reason),
                f"{stream.monitor}: rejected the message at topic {messages.topic}, {place} "
                f"({reason}): {first.detail}{more}",
            )

    def close(self) -> None:
        self._dead_letters.close()


def ask_for_threshold(name: str, monitor: Monitor, predictions: Feed) -> None:
    """Stop a new monitor whose predictions are all bare scores, before it has passed over them."""
    if (
        monitor.threshold is None
        and predictions.rejected.get("no_threshold")
        and not predictions.fates["accepted"]
    ):
        raise UsageError(
            f"the predictions of {name!r} have a score and no prediction. "
            f"Set monitors.{name}.threshold to the score at which the model flags, such as 0.5"
        )
