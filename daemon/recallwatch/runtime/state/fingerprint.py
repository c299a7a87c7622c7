"""Which settings stored counts depend on, and what to say when one of them changes."""

from collections.abc import Collection, Iterator
from typing import Any, TypeAlias

import msgspec

from recallwatch.config import streams
from recallwatch.config.monitor import Monitor
from recallwatch.errors import UsageError
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.time import spell_duration

Fingerprint: TypeAlias = dict[str, Any]  # by the setting's key within its monitor

# What is stored cannot be read under another value of these.
_FIXED = ("task", "horizon", "negative_class")


def fingerprint_of(monitor: Monitor) -> Fingerprint:
    fingerprint: Fingerprint = {
        "task": monitor.task,
        "horizon": monitor.horizon,
        "negative_class": monitor.negative_class,
        "unlabelled": monitor.unlabelled.model_dump() if monitor.unlabelled else None,
        "labels": monitor.source_names,
    }
    if monitor.class_case == "ignore":
        fingerprint["class_case"] = monitor.class_case
    fingerprint[PREDICTIONS] = streams.meaning(monitor.predictions)
    for name, source in zip(monitor.source_names, monitor.labels, strict=True):
        fingerprint[stream_key(name)] = streams.meaning(source)
    return msgspec.msgpack.decode(msgspec.msgpack.encode(fingerprint))  # type: ignore[no-any-return]


def stream_key(stream: str) -> str:
    return stream if stream == PREDICTIONS else f"labels.{stream}"


def renamed_sources(stored: Fingerprint, current: Fingerprint) -> dict[str, str]:
    """A source that has gone, where a new one stands at its rank, is the same under another name."""
    pairs = zip(stored["labels"], current["labels"], strict=False)
    return {old: new for old, new in pairs if old not in current["labels"] and new not in stored["labels"]}


def refuse_changes(
    name: str, stored: Fingerprint, monitor: Monitor, unused: Collection[str], accepted: Collection[str]
) -> None:
    """`unused` are the streams of which no event was accepted, whose settings may be put right freely."""
    for key, before, after in _changes(stored, fingerprint_of(monitor), unused):
        setting = f"monitors.{name}.{key}"
        if key in _FIXED:
            way = (
                "Put it back, or give the monitor a new name: that counts afresh from what the topics hold, "
                "and the old monitor can run beside it"
            )
        elif setting in accepted:
            continue
        else:
            way = f"Put it back, or start once with --accept {setting} to keep the state and go on under it"
            if key == "labels":
                way += (
                    ". A new source in the place of an old one then takes over its labels; "
                    "those of a source that is simply left out stop counting"
                )
        raise UsageError(
            f"{setting} was {_spell(key, before)} when the state was counted, "
            f"and is {_spell(key, after)} now. {way}"
        )


def refuse_removal(name: str, accepted: Collection[str]) -> None:
    if f"monitors.{name}" not in accepted:
        raise UsageError(
            f"the state holds the monitor {name!r}, which the configuration does not. "
            f"Put it back, or start once with --accept monitors.{name} to delete its counts"
        )


def _changes(
    stored: Fingerprint, current: Fingerprint, unused: Collection[str]
) -> Iterator[tuple[str, Any, Any]]:
    for key in (*_FIXED, "unlabelled", "class_case"):
        if stored.get(key) != current.get(key):
            yield key, stored.get(key), current.get(key)
    used = [source for source in stored["labels"] if source not in unused]
    if [source for source in current["labels"] if source in used] != used:
        yield "labels", stored["labels"], current["labels"]
    for stream in (PREDICTIONS, *used):
        key = stream_key(stream)
        if stream in unused or key not in current:
            continue
        for part in sorted(stored[key].keys() | current[key].keys()):
            before, after = stored[key].get(part), current[key].get(part)
            only_added = part == "values" and (before or {}).items() <= (after or {}).items()
            if before != after and not only_added:
                yield f"{key}.{part}", before, after


def _spell(key: str, value: Any) -> str:
    if value is None:
        return "not set"
    if key == "unlabelled" and len(set(value.values())) == 1:
        value = value["passed"]
    return spell_duration(value) if key == "horizon" else msgspec.json.encode(value).decode()
