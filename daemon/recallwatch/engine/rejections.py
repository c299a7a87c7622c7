"""What is done about rejected messages, beside counting them."""

import logging
import time
from typing import Any

from recallwatch.batches.events import Decoded
from recallwatch.batches.messages import Messages
from recallwatch.counts.feeds import Feed
from recallwatch.engine.intake import Stream
from recallwatch.errors import UsageError
from recallwatch.settings.monitor import Monitor
from recallwatch.settings.root import Settings
from recallwatch.sources.kafka.dead_letters import DeadLetters

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 10  # for each stream and reason


class Rejections:
    """The log says where a rejected message is, and never what it holds."""

    def __init__(self, settings: Settings) -> None:
        self._dead_letters = DeadLetters(settings.kafka)
        self._quiet_until: dict[tuple[Stream, str], float] = {}

    def __call__(self, stream: Stream, messages: Messages, decoded: Decoded[Any]) -> None:
        self._dead_letters.send(messages, decoded.rejections, stream.monitor, stream.name)
        now = time.monotonic()
        for reason in {rejection.reason for rejection in decoded.rejections}:
            if now < self._quiet_until.get((stream, reason), 0):
                continue
            self._quiet_until[stream, reason] = now + _SECONDS_BETWEEN_LINES
            first, *others = (one for one in decoded.rejections if one.reason == reason)
            log.warning(
                "%s: rejected the message at topic %s, partition %d, offset %d (%s): %s%s",
                *(stream.monitor, messages.topic, messages.partition[first.row], messages.offset[first.row]),
                *(reason, first.detail, f"; and {len(others)} more like it" if others else ""),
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
