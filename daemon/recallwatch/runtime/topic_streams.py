"""The monitors' streams on their topics: which reads what, and how a daemon decodes each."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from recallwatch.config.kafka import KafkaSettings
from recallwatch.config.root import Settings
from recallwatch.decode.decoder import stream_decoder
from recallwatch.decode.formats.registry import RegistryUnavailable
from recallwatch.model.events import Decoded
from recallwatch.model.messages import Messages
from recallwatch.runtime.pipeline import StreamWaits
from recallwatch.sources.kafka.dead_letters import DeadLetters
from recallwatch.sources.kafka.failures import RareWarnings
from recallwatch.sources.kafka.reader import Wants
from recallwatch.sources.source import StreamId

log = logging.getLogger(__name__)


def topics_of(settings: Settings) -> dict[StreamId, str]:
    return {
        StreamId(name, stream): section.topic
        for name, monitor in settings.monitors.items()
        for stream, section in monitor.streams.items()
        if section.topic
    }


class TopicStreams:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.topics = topics_of(settings)
        self._decoders = {
            one: stream_decoder(settings.monitors[one.monitor], one.name) for one in self.topics
        }
        self._dead_letters = DeadLetters(settings.kafka if self.topics else KafkaSettings())
        self._warnings = RareWarnings(log)
        self._faulty: set[StreamId] = set()

    @property
    def wants(self) -> dict[str, Wants]:
        """By topic, whether keys and headers are needed. A dead letter is the whole message."""
        whole = bool(self._settings.kafka.dead_letter_topic)
        wants = dict.fromkeys(self.topics.values(), Wants(keys=whole, headers=whole))
        for stream, decoder in self._decoders.items():
            others = wants[self.topics[stream]]
            wants[self.topics[stream]] = Wants(
                others.keys or decoder.wants_keys, others.headers or decoder.wants_headers
            )
        return wants

    def decoders(
        self, has_events: Callable[[StreamId], bool]
    ) -> dict[StreamId, Callable[[Messages, int], Decoded[Any]]]:
        """For a pipeline. `has_events` tells whether a stream has ever given an event."""
        return {stream: partial(self._decode, has_events, stream) for stream in self.topics}

    def reload(self, settings: Settings) -> None:
        for stream in self.topics:
            before, after = (one.monitors[stream.monitor] for one in (self._settings, settings))
            scales = [one.amount_scale_of(one.streams[stream.name]) for one in (before, after)]
            if scales[0] != scales[1] or before.cost.uses_amount != after.cost.uses_amount:
                self._decoders[stream] = stream_decoder(after, stream.name)
        self._settings = settings

    def close(self) -> None:
        self._dead_letters.close()

    def _decode(
        self, has_events: Callable[[StreamId], bool], stream: StreamId, messages: Messages, now: int
    ) -> Decoded[Any]:
        try:
            decoded = self._decoders[stream].decode(messages, now)
        except RegistryUnavailable as error:
            raise StreamWaits("registry", str(error), is_routine=True) from None
        except Exception as error:  # a bug, which must not stop the other monitors
            if stream not in self._faulty:
                self._faulty.add(stream)
                log.exception("%s: could not decode %s", *stream)
            message = f"decoding failed with {type(error).__name__}. The log has the details to report"
            raise StreamWaits("decoding", message) from None
        if decoded.rejections:
            if not (len(decoded.events) or has_events(stream)):
                self._ask_for_threshold(stream.monitor, decoded)
            self._note_rejections(stream, messages, decoded)
        return decoded

    def _ask_for_threshold(self, monitor: str, decoded: Decoded[Any]) -> None:
        """A new monitor whose predictions are bare scores waits, rather than reject every one of them."""
        lacks_one = any(rejection.reason == "no_threshold" for rejection in decoded.rejections)
        if lacks_one and self._settings.monitors[monitor].threshold is None:
            raise StreamWaits(
                "threshold",
                f"its messages have a score and no prediction. Set monitors.{monitor}.threshold to the "
                "score at which the model flags, such as 0.5, and restart",
            )

    def _note_rejections(self, stream: StreamId, messages: Messages, decoded: Decoded[Any]) -> None:
        """The log says where a rejected message is, and never what it holds."""
        self._dead_letters.send(messages, decoded.rejections, *stream)
        for reason in {rejection.reason for rejection in decoded.rejections}:
            first, *others = (one for one in decoded.rejections if one.reason == reason)
            place = f"partition {messages.partition[first.row]}, offset {messages.offset[first.row]}"
            more = f"; and {len(others)} more like it" if others else ""
            self._warnings.warn(
                (stream, reason),
                f"{stream.monitor}: rejected the message at topic {messages.topic}, {place} "
                f"({reason}): {first.detail}{more}",
            )
