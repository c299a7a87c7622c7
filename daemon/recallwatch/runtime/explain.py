"""`recallwatch explain`: what is known of one id, and why it counts as it does."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from recallwatch.config.loading.file import load_settings
from recallwatch.config.root import Settings
from recallwatch.decode.columns import Column
from recallwatch.decode.mapping import convert
from recallwatch.errors import RecallwatchError
from recallwatch.model.arrays import Keys
from recallwatch.model.events import NEGATIVE, POSITIVE, WITHDRAWN
from recallwatch.model.feeds import PREDICTIONS, delivered_through
from recallwatch.model.score_direction import as_given
from recallwatch.model.time import SECOND, spell_duration, spell_time
from recallwatch.printable import printable
from recallwatch.runtime.clock import Clock
from recallwatch.runtime.cluster.offline import find_records, read_cluster_view
from recallwatch.runtime.cluster.shuffle import shard_of
from recallwatch.runtime.cluster.topics import Topics
from recallwatch.runtime.pipeline import earliest
from recallwatch.runtime.single.copying import last_checkpoint
from recallwatch.runtime.state.saved import SavedMonitor
from recallwatch.store.join.codebook import Codebook
from recallwatch.store.join.joiner import remembered
from recallwatch.store.join.records import AMOUNT_UNIT, Records
from recallwatch.store.join.resolve import ON_PASSED, PAST_HORIZON, UNLABELLED, resolve
from recallwatch.store.join.score_grid import decode_scores

_VALUES = {WITHDRAWN: "withdrawal", NEGATIVE: "negative", POSITIVE: "positive"}
_OUTCOMES = {
    (1, POSITIVE): "a true positive (tp)",
    (1, NEGATIVE): "a false positive (fp)",
    (0, POSITIVE): "a false negative (fn)",
    (0, NEGATIVE): "a true negative (tn)",
}


@dataclass(frozen=True)
class _Known:
    saved: SavedMonitor
    predictions: Records
    labels: Records
    label_watermark: int | None


def explain(config: Path, parts: Sequence[str]) -> None:
    settings = load_settings(config)
    identifier = " ".join(parts)
    key, _ = convert.ids([Column([part]) for part in parts])
    saved_at, monitors = (_from_cluster if settings.cluster else _from_folder)(settings, key)
    known = {name: found for name, found in monitors.items() if found.predictions.size or found.labels.size}
    if not known:
        forgotten = max((found.saved.engine.join.frontier.time for found in monitors.values()), default=0)
        older = f"Predictions from before {spell_time(forgotten)} are forgotten. "
        raise RecallwatchError(
            f"nothing is known of {identifier!r} as of {spell_time(saved_at)}. Its events may not have been "
            f"read yet, or may have been rejected. {older if forgotten else ''}"
            "Check the id's spelling. If it is made of several fields, give an argument for each"
        )
    for name, found in known.items():
        print(printable(f"{identifier} in the monitor {name}, as of {spell_time(saved_at)}"))
        for line in _story(found):
            print(f"  {printable(line)}")


def _from_folder(settings: Settings, key: Keys) -> tuple[int, dict[str, _Known]]:
    with last_checkpoint(settings.state_dir) as (checkpoint, joiners):
        monitors = checkpoint.monitors
    return checkpoint.time or Clock()(), {
        name: _Known(
            saved,
            *joiners[name].find(key),
            earliest([saved.watermark(source) for source in saved.fingerprint["labels"]]),
        )
        for name, saved in monitors.items()
    }


def _from_cluster(settings: Settings, key: Keys) -> tuple[int, dict[str, _Known]]:
    topics = Topics(settings)
    cluster_view = read_cluster_view(topics)
    header, _ = cluster_view.state_of(int(shard_of(key, topics.cluster.shards)[0]))
    records, monitors = find_records(topics, key, header.changelogs), {}
    for name in header.monitors.keys() & settings.monitors.keys():
        saved = header.monitors[name]
        stored = records[name, "predictions"], records[name, "labels"]
        found = remembered(*stored, saved.engine.join.frontier, saved.fingerprint["horizon"])
        read = cluster_view.watermarks(name)
        monitors[name] = _Known(saved, *found, earliest([read[one] for one in read if one != PREDICTIONS]))
    return header.time, monitors


def _story(found: _Known) -> Iterator[str]:
    book, horizon = found.saved.engine.counts.codebook, found.saved.fingerprint["horizon"]
    resolved = resolve(found.predictions, found.labels, horizon, book)
    labels = resolved.labels
    for row in np.argsort(labels["time"], kind="stable"):
        label = labels.take(np.array([row]))
        time, lag, status = (int(label[name][0]) for name in ("time", "lag", "status"))
        value = _classes(label, book, "") or _VALUES[int(label["value"][0])]
        line = f"Label from {book.sources[label['source'][0]]}: {value}, dated {spell_time(time)}"
        line += f", reached the topic {spell_duration(lag)} later" if lag >= SECOND else ""
        if status < ON_PASSED:
            why = "it is past the horizon" if status == PAST_HORIZON else "no prediction has this id"
            line += f". It does not count: {why}"
        yield f"{line}."
    for row in np.argsort(resolved.items["time"], kind="stable"):
        item = resolved.items.take(np.array([row]))
        yield _prediction(item, book, found.saved.fingerprint["predictions"].get("score_direction"))
        yield f"  {_verdict(item, found)}"


def _prediction(item: Records, book: Codebook, direction: str | None) -> str:
    facts = [_classes(item, book, "") or ("flagged" if item["flagged"][0] else "passed")]
    score = float(as_given(decode_scores(item["score"]), item["flagged"] > 0, direction)[0])
    if math.isfinite(score):
        facts.append(f"score {score:.5g}")
    if amount := int(item["amount"][0]):
        facts.append(f"amount {amount / AMOUNT_UNIT:.12g}")
    for field, segment in book.segments.items():
        if code := int(item[segment.column][0]):
            facts.append(f"{field} {segment.values.name(code)}")
    aside = " (shadow, or not picked by combine)" if book.combine else " (shadow)"
    model = book.models.name(int(item["model"][0])) + (aside if item["shadow"][0] else "")
    return f"Prediction by {model} at {spell_time(int(item['time'][0]))}: {', '.join(facts)}."


def _verdict(item: Records, found: _Known) -> str:
    book, fingerprint = found.saved.engine.counts.codebook, found.saved.fingerprint
    flagged, truth = int(item["flagged"][0]), int(item["truth"][0])
    binary = fingerprint["task"] == "binary"
    if truth != UNLABELLED:
        source = next(book.sources[code] for code in book.ranking if item["sources"][0] >> code & 1)
        counts = _OUTCOMES[flagged, truth] if binary else f"truly {_classes(item, book, 'true_') or '[]'}"
        return f"It counts as {counts}, by the latest label of {source}, the highest-ranked source with one."
    settles = int(item["time"][0]) + fingerprint["horizon"]
    when = spell_time(settles)
    side = "flagged" if item["side"][0] else "passed"
    silence = fingerprint["unlabelled"][side]
    then = "unknown" if silence == "unknown" else _OUTCOMES[flagged, NEGATIVE] if binary else "negative"
    rule = f"a {side} item with no label counts as {silence}"
    sources = (found.saved.engine.counts.feeds[name] for name in found.saved.fingerprint["labels"])
    if settles > (delivered_through(found.label_watermark, sources) or 0):
        return f"It is pending. If no label stands by {when} it will be {then}, as {rule}."
    return f"It counts as {then}: no label stood when the horizon passed at {when}, and {rule}."


def _classes(record: Records, book: Codebook, prefix: str) -> str:
    names = book.class_names(record, prefix)
    return f"[{', '.join(names)}]" if names else ""
