"""What is measured on each world. Every run has its own seed."""

import gzip
import json
from typing import NamedTuple

import numpy as np

from recallwatch.model.time import DAY, HOUR, MINUTE
from tests.simulation.fraud import CHANGE, RECALL, SETTINGS, fraud_world
from tests.simulation.replay import Replay, World, result
from tests.simulation.worlds import CASES, guardrail


class Accuracy(NamedTuple):
    bias: float
    coverage: float
    withheld: float  # the share of looks with no estimate
    looks: int

    def __str__(self):
        withheld = f", {self.withheld:.0%} withheld" if self.withheld else ""
        return f"{self.bias:+.3f}, {self.coverage:.1%}{withheld}"


def accuracy(figures, truths, unit=1):
    pairs = [
        pair
        for pair in zip(figures, np.broadcast_to(truths, len(figures)), strict=True)
        if pair[0].value is not None
    ]
    bias = np.mean([figure.value - truth for figure, truth in pairs]) / unit
    coverage = np.mean([figure.lower <= truth <= figure.upper for figure, truth in pairs])
    return Accuracy(float(bias), float(coverage), 1 - len(pairs) / len(figures), len(figures))


def daily(seed, frauds_a_day, scenario, days, every=1):
    """The scores at the end of each day from the change on."""
    rng = np.random.default_rng([seed, frauds_a_day, *scenario.encode()])
    with Replay(fraud_world(rng, frauds_a_day, CHANGE + days, scenario)[0], SETTINGS) as replay:
        for day in range(every, days + 1, every):
            yield replay.at((CHANGE + day) * DAY)


def days_until(happens, runs, frauds_a_day, scenario, days=90, every=1):
    """For each run; infinite where it never does."""
    played = (enumerate(daily(seed, frauds_a_day, scenario, days, every), 1) for seed in range(runs))
    return np.array([next((day * every for day, scores in run if happens(scores)), np.inf) for run in played])


def breached(scores):
    return any(verdict.breached for verdict in scores.verdicts)


def feed_missing(scores):
    return any(source.missing for source in scores.sources.values())


class Quiet(NamedTuple):
    pages: int
    feed_alarms: int
    recall: Accuracy


def quiet_years(years, frauds_a_day, scenario, every=1):
    """Recall sits exactly on its objective, so every page is a false one."""
    onsets, figures = np.zeros(2, int), []
    for seed in range(years):
        states = [(False, False)]
        for scores in daily(seed, frauds_a_day, scenario, 365, every):
            states.append((breached(scores), feed_missing(scores)))
            figures.append(result(scores, "28d").figures["recall"])
        onsets += (np.diff(np.array(states, int), axis=0) > 0).sum(axis=0)
    return Quiet(*onsets.tolist(), accuracy(figures, RECALL))


def case_scores(make, runs, name=""):
    for seed in range(runs):
        case = make(np.random.default_rng([seed, *name.encode()]))
        with Replay(case.world, case.settings, case.written_at) as replay:
            for time in case.times:
                yield case, replay.at(time, details="score" in case.world.columns)


def case_accuracy(name, runs):
    """By metric. The bias of the cost is a share of the true cost."""
    found = []
    for case, scores in case_scores(CASES[name], runs, name):
        found.append(result(scores, case.window).figures)
        cost = case.cost_per_prediction
    truths = {"recall": RECALL, "precision": 0.5, "f1": 2 / (1 / RECALL + 2), "cost_per_prediction": cost}
    return {
        metric: accuracy([each[metric] for each in found], truth, cost if "cost" in metric else 1)
        for metric, truth in truths.items()
    }


def guardrail_minutes_to_page(runs):
    """Infinite past an hour, and negative for a page before the drop."""
    minutes = []
    for seed in range(runs):
        case = guardrail(np.random.default_rng(seed), 3, drop_at=2 * HOUR)
        with Replay(case.world, case.settings) as replay:
            looks = [*range(-30, 0, 5), *range(1, 61)]
            minutes.append(next((at for at in looks if breached(replay.at(2 * HOUR + at * MINUTE))), np.inf))
    return np.array(minutes)


def census_accuracy(folder, unlabelled):
    """The 28-day figures at the end of each fortnight, against what the same predictions come to in the end.

    With `negative`, only the positive labels are sent.
    """
    predictions, labels = (
        [
            json.loads(line)
            for line in gzip.decompress((folder / f"{name}.jsonl.gz").read_bytes()).splitlines()
        ]
        for name in ("predictions", "labels")
    )
    by_id = {label["id"]: label for label in labels}
    labels = [by_id[prediction["id"]] for prediction in predictions]
    time, labelled = (
        (np.array([event["time"][:-1] for event in events], "M8[ms]") - np.datetime64("2015-01-01")).astype(
            int
        )
        for events in (predictions, labels)
    )
    flagged = np.array([prediction["prediction"] for prediction in predictions], bool)
    world = World(time, flagged, np.array([label["label"] for label in labels], bool))
    world.label("labels", world.positive | (unlabelled == "unknown"), labelled - time)
    found = {"recall": ([], []), "precision": ([], [])}
    with Replay(world, {"horizon": "120d", "unlabelled": unlabelled, "windows": ["28d"]}) as replay:
        for now in np.arange(126, 365, 14) * DAY:
            figures, inside = result(replay.at(now), "28d").figures, (time >= now - 28 * DAY) & (time <= now)
            for metric, among in (("recall", world.positive), ("precision", flagged)):
                found[metric][0].append(figures[metric])
                found[metric][1].append((world.positive & flagged)[inside & among].mean())
    return {metric: accuracy(*pair) for metric, pair in found.items()}
