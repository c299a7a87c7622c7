"""Time and memory of each analysis, at a usual size and at ten times that.

python -m tests.benchmarks.features [--predictions N] [CASE...]
"""

import argparse
import time
import tracemalloc

import numpy as np
from scipy.special import expit

from recallwatch.alerts.assess import assess
from recallwatch.alerts.state import AlertState
from recallwatch.model.time import DAY
from tests.estimate.analysis.scenes import NOW, Scene

MONITOR = {"horizon": "30d", "windows": ["1d", "7d", "28d"], "objectives": {"recall": 0.5}}
CASES = {
    "plain": {},
    "scores": {"scored": True},
    "scores, 20 models": {"scored": True, "models": 20},
    "50 values": {"values": 50},
    "500 values": {"values": 500},
    "500 values, 20 models": {"values": 500, "models": 20},
    "50 classes": {"task": "multiclass", "classes": 50},
    "527 classes": {"task": "multiclass", "classes": 527},
    "527 tags": {"task": "multilabel", "classes": 527},
    "527 classes, 20 models": {"task": "multiclass", "classes": 527, "models": 20},
    "527 classes, 500 values": {"task": "multiclass", "classes": 527, "values": 500},
    "2 models compared": {"models": 2, "paired": True},
    "20 models compared": {"models": 20, "paired": True},
}


def scene(predictions, task="binary", classes=0, values=0, models=1, scored=False, paired=False):
    """Predictions are spread over 90 days, and labels take three days on average."""
    rng, size = np.random.default_rng(0), predictions // models if paired else predictions
    made = NOW - rng.integers(1, 90 * DAY, size)
    shadows = [str(model) for model in range(1, models)] if paired else []
    built = Scene(**MONITOR, task=task, segments=["site"] if values else [], shadow=shadows)

    def draw():
        chosen = np.minimum(rng.zipf(1.3, size), rng.integers(1, classes + 1, size)) - 1
        return chosen if task == "multiclass" else chosen[:, None] == np.arange(classes)

    truth = rng.random(size) < 0.05 if task == "binary" else draw()
    for model in range(models) if paired else [rng.integers(models, size=size)]:
        columns = {"segments": {"site": rng.integers(values, size=size)}} if values else {}
        if task == "binary":
            score = expit(2.5 * (rng.normal(size=size) + 2.5 * truth) - 6)
            said, columns = score >= 0.5, columns | ({"score": score} if scored else {})
        else:
            said = np.where((rng.random(size) < 0.8).reshape(-1, *[1] * (truth.ndim - 1)), truth, draw())
        built.predict(said, time=made, model=model, **columns)
    return built.label(truth, time=made + np.minimum(rng.exponential(3 * DAY, size), 29 * DAY))


def look(counts, details):
    """What an exporter reads: the scores, and the classes of the monitor's own figures."""
    scores = assess(counts, NOW, NOW, AlertState(), details=details)[0]
    return scores, [dict(result.classes) for result in scores.results if result.model is None]


def milliseconds(counts, details):
    taken = []
    for _ in range(3):
        start = time.process_time()
        look(counts, details)
        taken.append(time.process_time() - start)
    return 1000 * min(taken)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--predictions", type=int, default=1_000_000)
    parser.add_argument("cases", nargs="*", default=CASES)
    options = parser.parse_args()
    print("| case | table rows | packed, MB | headline, ms | with analyses, ms | peak, MB |")
    print("| --- |" + " ---: |" * 5)
    for name in options.cases:
        counts = scene(options.predictions, **CASES[name]).count()
        tables = [counts.rows(table) for table in counts.tables]
        stored = sum(len(block.columns) for _, block in counts.blocks())
        quick, whole = milliseconds(counts, False), milliseconds(counts, True)
        tracemalloc.start()
        look(counts, True)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        figures = sum(map(len, tables)), stored / 1e6, quick, whole, peak / 1e6
        print(f"| {name} |", " | ".join(f"{figure:,.0f}" for figure in figures), "|", flush=True)


if __name__ == "__main__":
    main()
