"""`run --read-again`: a stream goes back to the start of its topic, and notes how much that still holds."""

import logging
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from xxhash import xxh3_64_hexdigest

from recallwatch.config.monitor import Monitor
from recallwatch.model.events import NO_TIME, Decoded
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.messages import Messages
from recallwatch.model.repairs import Coverage, PartitionHead, Reading
from recallwatch.runtime.pipeline import Progress
from recallwatch.runtime.state.fingerprint import fingerprint_of, is_read_again, stream_key
from recallwatch.runtime.state.saved import SavedMonitor
from recallwatch.sources.kafka.subscription import topic_cursor

log = logging.getLogger(__name__)


def start_readings(
    name: str, saved: SavedMonitor, monitor: Monitor, accepted: Collection[str], others: dict[str, Reading]
) -> list[str]:
    """Gives the streams that now start again. `others` has the latest readings of a cluster's other shards.

    Asking again under the same mapping does nothing, so the option may stay in a service's command line.
    """
    started = []
    for stream in monitor.streams.keys() & saved.engine.counts.feeds.keys():
        own = latest = saved.repairs(stream).reading
        if stream in others and others[stream].number > own.number:
            latest = others[stream]
        number, mapping = latest.number, latest.mapping
        if is_read_again(name, stream, accepted):
            if mapping != (wanted := reading_digest(monitor, stream)):
                number, mapping = number + 1, wanted
            elif not latest.is_under_way:
                log.info("%s: %s was already read again under this mapping, so it is not now", name, stream)
        if number > own.number:
            _start(saved, stream, Reading(number, mapping, own.finished, losses=own.losses))
            started.append(stream)
    return started


def reading_digest(monitor: Monitor, stream: str) -> str:
    """Of all that decides what a message gives. Of exchange rates, only the currencies count."""
    shared = (
        "classes",
        "class_case",
        "keep_ids",
        *(("threshold", "shadow", "segments") * (stream == PREDICTIONS)),
    )
    own = monitor.streams[stream].model_dump(
        mode="json", exclude_defaults=True, include={"fields", "format", "key_format", "heartbeat"}
    )
    scale = monitor.amount_scale_of(monitor.streams[stream])
    settings = [own, fingerprint_of(monitor)[stream_key(stream)], [getattr(monitor, key) for key in shared]]
    settings.append(sorted(scale) if isinstance(scale, dict) else scale)
    return xxh3_64_hexdigest(msgspec.json.encode(settings, order="sorted"))


def _start(saved: SavedMonitor, stream: str, reading: Reading) -> None:
    feed = saved.engine.counts.feeds[stream]
    # What the old mapping could not read gets another chance. A file's rows have no time of arrival.
    retried = [one for one in feed.losses if one.cause in ("rejected", "misdated") and one.since > NO_TIME]
    reading.losses += tuple(retried)
    feed.losses = tuple(one for one in feed.losses if one not in retried)
    feed.fates["rejected"], feed.fates["filtered"], feed.rejected = 0, 0, {}
    feed.repairs.reading, saved.progress[stream] = reading, Progress()


def as_read(reading: Reading, messages: Messages, decoded: Decoded[Any]) -> Decoded[Any]:
    """The events of a topic's messages, marked with the reading that gave them."""
    if not reading.number:
        return decoded
    if reading.own is None:
        _note_heads(reading, messages)
        reading.earliest = int(decoded.events.time.min(initial=reading.earliest))
    numbers = np.full(len(decoded.events), reading.number, np.int32)
    return replace(decoded, events=replace(decoded.events, reading=numbers))


def _note_heads(reading: Reading, messages: Messages) -> None:
    for partition in np.unique(messages.partition).tolist():
        own = messages.partition == partition
        stamps = messages.timestamp[own].astype(np.int64)
        first = int(stamps[0])
        head = reading.heads.get(partition) or PartitionHead(
            first if messages.offset[own][0] else None, first, 0
        )
        newest = np.maximum(np.maximum.accumulate(stamps), head.newest)
        disorder = max(head.disorder, int((newest - stamps).max()))
        reading.heads[partition] = PartitionHead(head.first, int(newest[-1]), disorder)
        reading.first_timestamp = min(reading.first_timestamp, int(stamps.min()))


def coverage_of(saved: SavedMonitor, stream: str) -> Coverage | None:
    """None unless the topic has been read again, and to its end."""
    reading, progress = saved.repairs(stream).reading, saved.progress.get(stream)
    if reading.number and reading.own is None and progress and progress.watermark:
        # Where timestamps are out of order, a deleted message may be that much later than the first one left.
        starts = [head.first + head.disorder + 1 for head in reading.heads.values() if head.first is not None]
        if any(at.offset and one not in reading.heads for one, at in topic_cursor(progress.cursor).items()):
            starts.append(progress.watermark)  # Kafka has deleted all of a partition.
        first = reading.first_timestamp
        reading.own = Coverage(reading.number, max(starts, default=0), first, min(first, reading.earliest))
        reading.heads = {}
    return reading.own
