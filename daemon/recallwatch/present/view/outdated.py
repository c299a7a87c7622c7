"""Which part of the past is counted under settings that have since changed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from recallwatch.config.monitor import Monitor
from recallwatch.model.feeds import PREDICTIONS, Feed
from recallwatch.model.repairs import HORIZON
from recallwatch.present.view.findings import Finding
from recallwatch.present.words import listed, moment


def outdated_findings(
    name: str, settings: Monitor, feeds: Mapping[str, Feed], since: int
) -> Iterator[Finding]:
    """Of the parts that reach past the time `since`."""
    for stream, section in settings.streams.items():
        parts, keys = defaultdict(list), defaultdict(list)
        for setting, start, end in feeds[stream].repairs.outdated:
            if end > since:
                parts[setting].append(f"from {moment(start)} to {moment(end)}")
        for setting, spans in parts.items():
            if setting != HORIZON:
                keys[listed(spans)].append(setting)
        if HORIZON in parts:
            yield Finding(
                "watch",
                "Part of the past is counted under the old horizon",
                f"Predictions {listed(parts[HORIZON])} were forgotten before the horizon was changed, so "
                "they have only the labels that counted under the old one.",
                "Rely on the windows that have moved past the old horizon's predictions.",
                event="part of the past is counted under the old horizon",
            )
        key = f"monitors.{name}.{stream if stream == PREDICTIONS else f'labels.{stream}'}"
        what = "Predictions" if stream == PREDICTIONS else f"Labels from {stream}"
        again = f"restart with --read-again {key}, or " * bool(
            section.topic and not feeds[stream].repairs.reading.mapping
        )
        for dates, changed in keys.items():
            yield Finding(
                "watch",
                f"Part of {stream} is counted by the old mapping",
                f"{what} dated {dates} are counted by the old meaning of {listed(changed)}.",
                f"If the old mapping of {stream} was wrong, so are the figures: {again}send the right "
                "events with `recallwatch send --replace`.",
                event=f"part of {stream} is counted by the old mapping",
            )
