"""How the newest messages of each topic would be read. It changes nothing."""

from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from recallwatch.config.loading.file import load_settings, require_daemon_settings
from recallwatch.config.monitor import Monitor
from recallwatch.config.streams import LabelSource, PredictionStream
from recallwatch.decode.decoder import Decoder, stream_decoder
from recallwatch.errors import UsageError
from recallwatch.model.messages import Messages
from recallwatch.runtime.check.advice import advise, compare_ids, doubts
from recallwatch.runtime.check.changes import StateCheck
from recallwatch.runtime.check.sample import Sample
from recallwatch.runtime.clock import Clock
from recallwatch.runtime.state.fingerprint import accepted_keys
from recallwatch.sources.kafka.newest import newest_messages


def check_lines(
    config: Path,
    count: int,
    *,
    list_fields: bool,
    accept: Collection[str] = (),
    read_again: Collection[str] = (),
) -> Iterator[str]:
    """The lines to show. After the last, it raises if a stream would give the daemon nothing."""
    settings = load_settings(config)
    require_daemon_settings(settings)
    streams = {name: _streams(name, monitor) for name, monitor in settings.monitors.items()}
    state = StateCheck(settings, accepted_keys(settings, accept, read_again))
    yield f"{config} is valid."
    yield from state.lines()

    @cache
    def newest(topic: str | None) -> Messages:
        if topic is None:
            nothing = np.empty(0, np.int64)
            return Messages("", nothing, nothing, nothing, [], [], [])
        messages = newest_messages(settings.kafka, topic, count)
        return messages.take(np.argsort(messages.timestamp, kind="stable"))

    now = Clock()()
    unusable = []
    for name, monitor in settings.monitors.items():
        samples = []
        for key, stream, decoder in streams[name]:
            sample = Sample(key, monitor, stream, decoder, newest(stream.topic), now)
            samples.append(sample)
            if stream.topic:
                yield from ("", *sample.describe(list_fields=list_fields))
            else:
                yield from ("", f"{key} has no topic, so it takes only what is sent to it.")
        predictions, *sources = samples
        for labels in sources:
            yield from compare_ids(predictions, labels)
        yield from doubts(predictions, sources)
        yield from advise(name, predictions, sources)
        unusable += [sample.key for sample in samples if sample.is_unusable]
    if unusable:
        raise UsageError(f"no event can be read for {' or '.join(unusable)}")
    if state.refused:
        raise UsageError(f"the daemon would not start, because of {', '.join(dict.fromkeys(state.refused))}")
    options = [*(f" --accept {key}" for key in accept), *(f" --read-again {key}" for key in read_again)]
    yield from ("", f"Start the daemon with: recallwatch run --config {config}{''.join(options)}")


def _streams(name: str, monitor: Monitor) -> list[tuple[str, PredictionStream | LabelSource, Decoder[Any]]]:
    keys = ["predictions", *(f"labels[{rank}]" for rank in range(len(monitor.labels)))]
    return [
        (f"monitors.{name}.{key}", section, stream_decoder(monitor, stream))
        for key, (stream, section) in zip(keys, monitor.streams.items(), strict=True)
    ]
