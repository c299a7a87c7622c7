"""A folder of real predictions and labels as a case.

It has predictions.jsonl.gz and labels.jsonl.gz, with times in seconds, and a monitor.json with the horizon,
the windows, any segment fields, and `complete_until`, the date up to which the labels were collected.
"""

import gzip
import json

import numpy as np

from recallwatch.model.time import DAY, HOUR, SECOND
from tests.simulation.replay import World
from tests.simulation.worlds import Case


def real_case(folder, reviewed=False, looks=40, only=None):
    """With `reviewed`, every flag gets a made-up verdict after four hours, as in card fraud.

    `only` is a value of the first segment field, whose items then make a monitor by themselves.
    """
    settings = json.loads((folder / "monitor.json").read_text())
    predictions, labels = (
        [json.loads(line) for line in gzip.decompress((folder / name).read_bytes()).splitlines()]
        for name in ("predictions.jsonl.gz", "labels.jsonl.gz")
    )
    if only:
        field = settings.pop("segments")[0]
        predictions = [row for row in predictions if row[field] == only]
    place = {row["id"]: at for at, row in enumerate(predictions)}
    time = np.array([row["time"] for row in predictions]) * SECOND
    delay, positive = np.full(len(time), np.inf), np.zeros(len(time), bool)
    for row in labels:
        if (at := place.get(row["id"])) is not None:
            delay[at], positive[at] = row["time"] * SECOND - time[at], row["label"]
    horizon, first = int(settings["horizon"].removesuffix("d")) * DAY, time.min() // DAY * DAY
    flagged, in_time = np.array([row["prediction"] for row in predictions], bool), delay <= horizon
    world = World(time - first, flagged, positive & in_time)
    world.segments = {
        name: np.array([row[name] for row in predictions]) for name in settings.get("segments", [])
    }
    if reviewed:
        world.label("reviews", flagged, 4 * HOUR).label("reports", ~flagged & in_time, delay)
        settings["labels"] = [{"name": "reviews"}, {"name": "reports"}]
    else:
        world.label("labels", in_time, delay)
    end = np.datetime64(settings.pop("complete_until"), "ms").astype(int) - first
    times = np.linspace(world.time.min() + 2 * horizon, min(end - horizon, world.time.max()), looks)
    return Case(world, settings, times=tuple(times // DAY * DAY))
