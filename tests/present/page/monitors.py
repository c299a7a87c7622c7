"""Snapshots of every kind of monitor, from the real engine."""

from dataclasses import replace

import numpy as np

from recallwatch.alerts.state import AlertState
from recallwatch.config.monitor import Monitor
from recallwatch.model.events import NEGATIVE, POSITIVE, Decoded, Labels, Names, Predictions, Tags
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.time import DAY, HOUR
from recallwatch.present.snapshot import DaemonHealth, Snapshot
from recallwatch.runtime.publisher import Publisher
from recallwatch.store.engine import Engine

NOW = 20_500 * DAY
MARKUP = "<img src=//example.invalid/x onerror=alert(1)></td><script>alert(2)</script>\"'&amp;{{7*7}}"
LIVE = DaemonHealth(caught_up=True)


def snapshot(
    folder,
    *,
    size=20_000,
    scored=True,
    spread=lambda score: score,
    models=("v1",),
    countries=("DE", "FR"),
    class_names=(),
    labelled=lambda flagged, time: True,
    behind=False,
    daemon=LIVE,
    name="fraud",
    **settings,
):
    """Twenty days of a model with a recall of about 0.84."""
    defaults = {"horizon": "2d", "unlabelled": "unknown", "windows": ["1d", "7d"], "segments": ["country"]}
    monitor = Monitor.model_validate(defaults | {"threshold": 0.5, "objectives": {"recall": 0.7}} | settings)
    engine = Engine(monitor, folder)
    engine.advance(NOW)
    random = np.random.default_rng(0)
    time = np.sort(random.integers(NOW - 20 * DAY, NOW, size))
    key = random.integers(0, 1 << 63, size).astype(np.uint64)
    truth = random.random(size) < 0.15
    score = 1 / (1 + np.exp(-random.normal(np.where(truth, 1, -2))))
    flagged = score >= 0.5

    def drawn(values):
        return Names(random.integers(len(values), size=size), list(values))

    predicted = true = None
    if class_names and monitor.task == "multiclass":
        guess, other = drawn(class_names), drawn(class_names)
        actual = Names(np.where(random.random(size) < 0.85, guess.codes, other.codes), guess.values)
        predicted, true = (Tags(np.ones(size, int), names) for names in (guess, actual))
        flagged = truth = np.ones(size, bool)
    elif class_names:
        tag = drawn(class_names)
        predicted, true = (Tags(has.astype(int), tag.take(np.flatnonzero(has))) for has in (flagged, truth))
    predictions = Predictions(
        key=key,
        time=time,
        arrival=time,
        model=drawn(models),
        flagged=flagged,
        score=spread(score) if scored else None,
        classes=predicted,
        segments={"country": drawn(countries)},
    )
    engine.add(PREDICTIONS, Decoded(predictions))
    told = time + random.exponential(HOUR, size).astype(int)
    labels = Labels(key=key, time=told, arrival=told, value=np.where(truth, POSITIVE, NEGATIVE), classes=true)
    arrived = (told <= NOW if monitor.horizon else told > 0) & labelled(flagged, time)
    engine.add(monitor.source_names[0], Decoded(labels.take(np.flatnonzero(arrived))))
    shown = Publisher(name, engine.counts, AlertState()).snapshot(NOW, NOW, behind=behind)
    engine.close()
    return Snapshot([replace(shown, lag={PREDICTIONS: 123_456 * behind})], daemon)


def rescored(monitor, **changes):
    scores = replace(monitor.scores, **changes)
    return replace(monitor, scores=scores, detailed=scores)


def _numbered(count):
    return [f"name-{number}" for number in range(count)]


# For each kind: how to make it, and the tone and the title that its page must have.
KINDS = {
    "healthy": ({}, "good", "Every objective is met"),
    "breached": ({"objectives": {"recall": 0.95}}, "bad", "Recall is below its objective"),
    "close": ({"objectives": {"recall": 0.85}}, "watch", "Recall may be below its objective"),
    "no objective": ({"objectives": {}}, "good", "No drop from its earlier level shows"),
    "costly": (
        {"objectives": {"cost_per_prediction": 0.01}},
        "bad",
        "Cost per prediction is above its objective",
    ),
    "the largest scores": (
        {"spread": lambda score: np.where(score < 0.5, -1e308, 1e308)},
        "good",
        "Every objective is met",
    ),
    "no scores": ({"scored": False}, "good", "Every objective is met"),
    "a report with no horizon": (
        {"horizon": None, "windows": None, "objectives": {}, "daemon": None},
        "plain",
        "Recall is 84.2% and precision is 87.2%",
    ),
    "multiclass": (
        {"task": "multiclass", "scored": False, "class_names": ["billing", "shipping", "returns"]},
        "good",
        "Every objective is met",
    ),
    "objectives for classes alone": (
        {"task": "multiclass", "class_names": "ab", "objectives": {"each_class": {"recall": 0.7}}},
        "good",
        "Every objective is met",
    ),
    "a class that never came": (
        {
            "task": "multiclass",
            "class_names": "ab",
            "objectives": {"recall": 0.7, "classes": {"c": {"recall": 0.7}}},
        },
        "good",
        "No objective is breached",
    ),
    "527 classes": (
        {"task": "multiclass", "scored": False, "class_names": _numbered(527)},
        "good",
        "Every objective is met",
    ),
    "multilabel": (
        {"task": "multilabel", "scored": False, "class_names": _numbered(12)},
        "good",
        "Every objective is met",
    ),
    "500 segments": ({"countries": _numbered(500)}, "good", "No objective is breached"),
    "empty": ({"size": 0}, "unknown", "No predictions yet"),
    "behind": (
        {"behind": True, "daemon": DaemonHealth(caught_up=False)},
        "unknown",
        "Catching up with the topics",
    ),
    "no broker": ({"daemon": replace(LIVE, connected=False)}, "unknown", "Kafka cannot be reached"),
    "only flags are labelled": ({"labelled": lambda flagged, time: flagged}, "unknown", "Recall is unknown"),
    "a dead feed": (
        {"labelled": lambda flagged, time: time < NOW - 5 * HOUR},
        "unknown",
        "Labels from labels are missing",
    ),
    "markup": (
        {
            "models": [MARKUP, "v2"],
            "countries": [MARKUP, "x" * 200, "Liechtenstein"],
            "cost": {"currency": "<b>"},
            "objectives": {"recall": 0.95},
            "labels": [{"name": MARKUP}],
        },
        "bad",
        "Recall is below its objective",
    ),
    "markup in classes": (
        {"task": "multiclass", "scored": False, "class_names": [MARKUP, "b"]},
        "good",
        "Every objective is met",
    ),
}
