"""What `check` says about a monitor as a whole: whether its ids match, and which settings to try."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import yaml

from recallwatch.decode.mapping.ambiguity import SeenValues, ambiguities
from recallwatch.decode.scalars import id_of, name_of, truth_of
from recallwatch.model.score_direction import contradiction
from recallwatch.runtime.check.guesses import as_mapping, guess_field, guess_ids
from recallwatch.runtime.check.sample import Sample, examples
from recallwatch.runtime.check.survey import FoundField, id_shapes

_TO_BE_DECIDED = "1 or 0"
_MOST_VALUES = 12


def _look_unlike(predictions: Sample, labels: Sample) -> bool:
    if not predictions.ids or not labels.ids or predictions.ids.keys() & labels.ids.keys():
        return False
    one, other = (
        [id_shapes(set(map(id_of, part))) for part in zip(*sample.ids.values(), strict=True)]
        for sample in (predictions, labels)
    )
    return len(one) != len(other) or not all(map(set.intersection, one, other))


def compare_ids(predictions: Sample, labels: Sample) -> Iterator[str]:
    if not predictions.ids or not labels.ids:
        return
    yield ""
    if shared := len(predictions.ids.keys() & labels.ids.keys()):
        yield f"{labels.key}: {shared} of its {len(labels.ids)} ids are among the newest predictions."
    elif _look_unlike(predictions, labels):
        yield f"{labels.key}: its ids look unlike the predictions' ids, so they may never match."
        for side, sample in (("predictions", predictions), ("labels", labels)):
            ids = (parts if len(parts) > 1 else parts[0] for parts in sample.ids.values())
            yield f"  {side}: {examples(ids)}"
    else:
        yield (
            f"{labels.key}: its ids look like the predictions' ids. None is among the newest predictions, "
            "which is normal for late labels."
        )


def doubts(predictions: Sample, sources: list[Sample]) -> Iterator[str]:
    """What is read without a rejection, but perhaps not as it is meant."""
    streams = [
        SeenValues("prediction" if one is predictions else "label", one.stream, one.decoder.fields.decisions)
        for one in (predictions, *sources)
    ]
    for cause, remedies in islice(ambiguities(predictions.monitor, streams), 1):
        yield from ("", f"Mind that {cause}.", *(f"  {one.case}, set {one.setting}." for one in remedies))
    events = predictions.decoded.events
    if events.score is None or predictions.monitor.predictions.score_direction:
        return
    scored = ~np.isnan(events.score)
    scores, at = np.unique(events.score[scored], return_inverse=True)
    flagged, passed = (
        np.bincount(at, side[scored], len(scores)).astype(float) for side in (events.flagged, ~events.flagged)
    )
    if direction := contradiction(scores, flagged, passed):
        yield ""
        yield "The flagged items do not have the higher scores, so there would be no curves."
        yield f"  Set `score_direction` to higher, lower or confidence. It looks like {direction}."


def advise(name: str, predictions: Sample, sources: list[Sample]) -> Iterator[str]:
    ids: dict[Sample, FoundField | None] = {}
    for labels in sources:
        if "id" in predictions.lacking + labels.lacking or _look_unlike(predictions, labels):
            one, ids[labels] = guess_ids(predictions.fields, labels.fields)
            ids.setdefault(predictions, one)
    guesses = {sample: _guesses(sample, ids.get(sample)) for sample in (predictions, *sources)}
    changes = {sample: _changes(sample, guessed) for sample, guessed in guesses.items()}
    advice: dict[str, object] = {}
    if changes[predictions]:
        advice["predictions"] = {"topic": predictions.stream.topic, **changes[predictions]}
    if any(changes[labels] for labels in sources):
        advice["labels"] = [
            ({"topic": one.stream.topic} if one.stream.topic else {"name": source}) | changes[one]
            for source, one in zip(predictions.monitor.source_names, sources, strict=True)
        ]
    if _needs_threshold(predictions, guesses[predictions]):
        advice["threshold"] = 0.5
    if not advice:
        return
    text = yaml.safe_dump({"monitors": {name: advice}}, sort_keys=False, width=200)
    yield from (
        "",
        "A guess from the fields' names and values. Correct it, add it to the file, and check again.",
    )
    if _TO_BE_DECIDED in text:
        yield "Under `values`, give 1 for what the model is to catch, and 0 for the rest."
    if "constant: true" in text:
        yield "No field looks like a label, so each message is taken to report a positive. Is that so?"
    if "threshold" in advice:
        yield "Set `threshold` to the score from which the model's caller acts."
    yield from ("", *text.splitlines())


def _needs_threshold(sample: Sample, guesses: dict[str, FoundField]) -> bool:
    if sample.monitor.threshold is not None or "prediction" in guesses:
        return False
    there = (sample.values.keys() - sample.unfound | guesses.keys()) if len(sample.selected) else set()
    refused = any(rejection.reason == "no_threshold" for rejection in sample.decoded.rejections)
    return refused or (sample.monitor.task == "binary" and "score" in there and "prediction" not in there)


def _guesses(sample: Sample, id: FoundField | None) -> dict[str, FoundField]:
    guesses = {"id": id} if id and id.path != sample.decoder.paths["id"] else {}
    taken = {*sample.decoder.paths.values(), id and id.path}
    free = [found for found in sample.fields if found.path not in taken] if sample.lacking else []
    binary = sample.monitor.task == "binary"
    for name in ("time", "score", "label", "prediction", "model", "amount"):
        if name in sample.unfound and (found := guess_field(name, free, sample.now, binary=binary)):
            guesses[name] = found
            free.remove(found)
    return guesses


def _changes(sample: Sample, guesses: dict[str, FoundField]) -> dict[str, Any]:
    working = {name: path for name, path in sample.decoder.paths.items() if name not in sample.unfound}
    changes = as_mapping({name: found.path for name, found in guesses.items()}, working) if guesses else {}
    if "label" in sample.unfound and "label" not in guesses and sample.monitor.task == "binary":
        changes.setdefault("fields", {})["label"] = {"constant": True}
        changes["positives_only"] = True
    if any(rejection.reason == "tombstone" for rejection in sample.decoded.rejections):
        changes["tombstones"] = "ignore"
    verdict = guesses.get("label") or guesses.get("prediction")
    seen = verdict.values if verdict else sample.values_behind("unknown_class")
    unknown = {name for value in seen if (name := name_of(value)) and truth_of(name) is None}
    unknown -= sample.stream.values.keys()
    # A few odd values among many good ones are faults, not classes.
    is_usual = verdict is not None or len(seen) > len(sample.decoded.events) / 10
    if sample.monitor.task == "binary" and is_usual and 0 < len(unknown) <= _MOST_VALUES:
        changes["values"] = dict.fromkeys(sorted(unknown), _TO_BE_DECIDED)
    return changes
