"""Which settings stored counts depend on, and what to say when one of them changes."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, TypeAlias

import msgspec

from recallwatch.config import streams
from recallwatch.config.monitor import Monitor
from recallwatch.config.root import Settings
from recallwatch.decode.decoder import settings_of
from recallwatch.decode.mapping.values import ValueMap
from recallwatch.errors import UsageError
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.time import spell_duration

Fingerprint: TypeAlias = dict[str, Any]  # by the setting's key within its monitor

# What is stored cannot be read under another value of these.
_FIXED = ("task", "negative_class")
_READ_AGAIN = "read again: "  # before a stream's key, among the accepted ones
_BY_CURRENCY = "by currency"  # Exchange rates are of their day, so new ones leave old amounts right.


class ChangedSetting(NamedTuple):
    key: str  # within its monitor
    before: Any
    after: Any
    stream: str | None = None  # for a setting of one stream

    @property
    def alters_meaning(self) -> bool:
        """Whether events that are counted already would now be read otherwise."""
        return bool(self.stream) and self.key != f"{stream_key(self.stream or '')}.topic"

    @property
    def effect(self) -> str:
        if self.key == "horizon":
            shorter = ", and then forget what the shorter one no longer needs" * (self.after < self.before)
            return f"count what is remembered again under the new horizon{shorter}"
        if self.key == "labels":
            return (
                "keep the counts and go on with the new sources. A source in the place of an old one takes "
                "over its labels, and the labels of a source that is simply left out stop counting"
            )
        if self.alters_meaning:
            return "use it for new events only, and keep the past as it was counted"
        return "keep the counts and go on with the new setting"

    def account(self, monitor: str) -> str:
        before, after = _spell(self.key, self.before), _spell(self.key, self.after)
        return f"monitors.{monitor}.{self.key} was {before} when the state was counted, and is {after} now"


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
    for name, section in monitor.streams.items():
        fingerprint[stream_key(name)] = streams.meaning(section)
    return without_rates(msgspec.msgpack.decode(msgspec.msgpack.encode(fingerprint)))


def without_rates(fingerprint: Fingerprint) -> Fingerprint:
    for part in fingerprint.values():
        if isinstance(part, dict) and isinstance(part.get("amount_scale"), dict):
            part["amount_scale"] = _BY_CURRENCY
    return fingerprint


def stream_key(stream: str) -> str:
    return stream if stream == PREDICTIONS else f"labels.{stream}"


def renamed_sources(stored: Fingerprint, current: Fingerprint) -> dict[str, str]:
    """A source that has gone, where a new one stands at its rank, is the same under another name."""
    pairs = zip(stored["labels"], current["labels"], strict=False)
    return {old: new for old, new in pairs if old not in current["labels"] and new not in stored["labels"]}


def accepted_keys(settings: Settings, accept: Collection[str], read_again: Collection[str]) -> set[str]:
    """What `--accept` and `--read-again` allow. A stream that is read again may have any new mapping."""
    topics = {
        f"monitors.{name}.{stream_key(stream)}": section.topic
        for name, monitor in settings.monitors.items()
        for stream, section in monitor.streams.items()
    }
    for key in read_again:
        if key not in topics:
            raise UsageError(f"--read-again {key} names no stream; give one of: {', '.join(topics)}")
        if not topics[key]:
            raise UsageError(f"{key} has no topic to read again. Use `recallwatch send --replace` for it")
    return {*accept, *(_READ_AGAIN + key for key in read_again)}


def is_read_again(name: str, stream: str, accepted: Collection[str]) -> bool:
    return f"{_READ_AGAIN}monitors.{name}.{stream_key(stream)}" in accepted


def refuse_changes(
    name: str, stored: Fingerprint, monitor: Monitor, unused: Collection[str], accepted: Collection[str]
) -> None:
    """`unused` are the streams of which no event was accepted, whose settings may be put right freely."""
    for change in changes_of(stored, monitor, unused):
        if refusal := refusal_of(name, change, monitor, accepted):
            raise UsageError(refusal)


def refusal_of(name: str, change: ChangedSetting, monitor: Monitor, accepted: Collection[str]) -> str | None:
    setting, stream = f"monitors.{name}.{change.key}", change.stream
    if change.key in _FIXED:
        return (
            f"{change.account(name)}. Put it back, or give the monitor a new name: that counts afresh from "
            "what the topics hold, and the old monitor can run beside it"
        )
    if setting in accepted or (stream and is_read_again(name, stream, accepted)):
        return None
    way = f"Put it back, or start once with --accept {setting} to {change.effect}"
    if stream and change.alters_meaning:
        way += ". If the old mapping was wrong, " + (
            f"start with --read-again monitors.{name}.{stream_key(stream)} instead, "
            "which replaces all that the topic still holds"
            if monitor.streams[stream].topic
            else "then send the past events again with `recallwatch send --replace`"
        )
    return f"{change.account(name)}. {way}"


def refuse_removal(name: str, accepted: Collection[str]) -> None:
    if f"monitors.{name}" not in accepted:
        raise UsageError(
            f"the state holds the monitor {name!r}, which the configuration does not. If that state belongs "
            "to another configuration, give this one a state_dir or a cluster.name of its own. Otherwise put "
            f"the monitor back, or start once with --accept monitors.{name} to delete its counts"
        )


def changes_of(stored: Fingerprint, monitor: Monitor, unused: Collection[str]) -> Iterator[ChangedSetting]:
    current = fingerprint_of(monitor)
    for key in (*_FIXED, "horizon", "unlabelled", "class_case"):
        if stored.get(key) != current.get(key):
            yield ChangedSetting(key, stored.get(key), current.get(key))
    used = [source for source in stored["labels"] if source not in unused]
    if [source for source in current["labels"] if source in used] != used:
        yield ChangedSetting("labels", stored["labels"], current["labels"])
    for stream in (PREDICTIONS, *used):
        key = stream_key(stream)
        if stream in unused or key not in current:
            continue
        for part in sorted(stored[key].keys() | current[key].keys()):
            before, after = stored[key].get(part), current[key].get(part)
            if before != after and not (part == "values" and _reads_more(monitor, stream, before or {})):
                yield ChangedSetting(f"{key}.{part}", before, after, stream)


def _reads_more(monitor: Monitor, stream: str, earlier: dict[str, streams.Scalar]) -> bool:
    """Whether the stream's `values` have only gained entries, for values that could not be read before."""
    section = monitor.streams[stream]
    if not earlier.items() <= section.values.items():
        return False
    with settings_of(stream):
        current = ValueMap(monitor, section)
    return current.only_adds_to(ValueMap(monitor, section.model_copy(update={"values": earlier})))


def _spell(key: str, value: Any) -> str:
    if value is None:
        return "not set"
    if key == "unlabelled" and len(set(value.values())) == 1:
        value = value["passed"]
    return spell_duration(value) if key == "horizon" else msgspec.json.encode(value).decode()
