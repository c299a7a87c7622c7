"""Worlds whose labels err, get lost, or come from a hold-out."""

from collections import defaultdict
from itertools import product
from typing import NamedTuple

import numpy as np

from recallwatch.model.events import POSITIVE
from recallwatch.model.time import DAY, HOUR, MINUTE
from tests.simulation.fraud import lognormal
from tests.simulation.replay import Replay, World, result

GUARDRAIL = {"horizon": "1h", "unlabelled": "unknown", "windows": ["6h"], "objectives": {"recall": 0.85}}
PAYMENTS = {
    "horizon": "90d",
    "windows": ["56d"],
    "unlabelled": {"flagged": "unknown", "passed": "negative"},
    "labels": [{"name": "chargebacks"}, {"name": "reviews"}],
}


def traffic(rng, size, length, prevalence, recall, false_alarms):
    """`recall` may be a function of time."""
    time, positive = np.sort(rng.uniform(0, length, size)), rng.random(size) < prevalence
    caught = recall(time) if callable(recall) else recall
    return World(time, rng.random(size) < np.where(positive, caught, false_alarms), positive)


def judged_guardrail(rng, size=100_000, recall=0.9, sensitivity=0.95, specificity=0.99, prevalence=0.01):
    """A day in which a judge labels every flag and a fifth of the rest. With it: what it saw, and said."""
    world = traffic(rng, size, DAY, prevalence, recall, 0.002)
    judged = world.flagged | (rng.random(size) < 0.2)
    verdict = rng.random(size) < np.where(world.positive, sensitivity, 1 - specificity)
    return world.label("judge", judged, MINUTE, value=verdict + 1), judged, verdict


def audited_guardrail(rng, shares=(0.03, 0.3), until=DAY, **options):
    """People judge again these shares of the judge's negatives and positives."""
    world, judged, verdict = judged_guardrail(rng, **options)
    audited = (
        judged & (rng.random(len(world)) < np.where(verdict, shares[1], shares[0])) & (world.time < until)
    )
    return world.label("people", audited, 5 * MINUTE), GUARDRAIL | {
        "labels": [{"name": "people"}, {"name": "judge"}]
    }


def payments(rng, size=40_000, days=200, recall=0.8, median=20 * DAY, longest=90 * DAY):
    """Without labels. With it: the delay that a chargeback on each payment would have."""
    return traffic(rng, size, days * DAY, 0.2, recall, 0.05), lognormal(rng, size, median, 0.6, longest)


def held_out_payments(rng, rate=0.1, **options):
    """Risky flags are blocked, but for a hold-out. The other flags, less often fraud, are reviewed."""
    world, delay = payments(rng, **options)
    blocked = world.flagged & (rng.random(len(world)) < np.where(world.positive, 0.9, 0.4))
    rates = np.where(blocked, rate, np.nan)
    world.columns |= {"holdout_rate": rates, "amount": 100 * rng.lognormal(-0.125, 0.5, len(world))}
    went_through = ~world.flagged | (rng.random(len(world)) < rates)
    world.label("reviews", world.flagged & ~blocked, 4 * HOUR)
    return world.label("chargebacks", went_through & world.positive, delay, value=POSITIVE)


def truth(world, metric, start=0, end=np.inf, among=True):
    here = (world.time >= start) & (world.time < end) & among
    if metric == "cost":
        return (world.flagged != world.positive)[here].sum()
    if metric == "recall":
        return world.flagged[here & world.positive].mean()
    return world.positive[here & world.flagged].mean()


class Trial(NamedTuple):
    world: World
    settings: dict
    at: float
    windows: dict  # the start of each window that is held to the truth


def _audits(**options):
    def trial(rng):
        return Trial(*audited_guardrail(rng, **options), DAY, {"all": 0, "6h": DAY - 6 * HOUR})

    return trial


def _drop(time):
    return np.where(time < DAY - 6 * HOUR, 0.9, 0.6)


def given_error_rates(rng):
    world, *_ = judged_guardrail(rng, prevalence=0.03)
    labels = [{"name": "judge", "error_rates": {"sensitivity": 0.95, "specificity": 0.99}}]
    return Trial(world, GUARDRAIL | {"labels": labels}, DAY, {"all": 0, "6h": DAY - 6 * HOUR})


def audits_and_complaints(rng):
    world, settings = audited_guardrail(rng, prevalence=0.03)
    world.label("complaints", world.positive & ~world.flagged & (rng.random(len(world)) < 0.3), 10 * MINUTE)
    settings["labels"].append({"name": "complaints", "positives_only": True})
    return Trial(world, settings, DAY, {"all": 0})


def _hold_out(rate, size):
    def trial(rng):
        return Trial(
            held_out_payments(rng, rate, size=size), PAYMENTS, 200 * DAY, {"all": 0, "56d": 144 * DAY}
        )

    return trial


def lose_ids(world, source, share, rng, since=0):
    """That share of the source's labels gets ids that no prediction has."""
    for place, (name, items, time, *rest) in enumerate(world.labels):
        if name == source:
            lost = (rng.random(len(items)) < share) & (time >= since)
            world.labels[place] = (name, items + lost * len(world), time, *rest)
    return world


def charged_back_payments(rng, **options):
    world, delay = payments(rng, **options)
    world.label("reviews", world.flagged, 4 * HOUR)
    return world.label("chargebacks", world.positive & ~world.flagged, delay)


def _unmatched(share):
    def trial(rng):
        world = lose_ids(charged_back_payments(rng), "chargebacks", share, rng, since=91 * DAY)
        return Trial(world, PAYMENTS, 200 * DAY, {"all": 0, "56d": 144 * DAY})

    return trial


TRIALS = {
    "a judge with audits": _audits(),
    "a judge with audits, 3% hostile": _audits(prevalence=0.03),
    "a judge with few audits": _audits(prevalence=0.03, shares=(0.01, 0.06)),
    "a judge with 2% of all audited": _audits(prevalence=0.03, shares=(0.02, 0.02)),
    "a drop after the last audit": _audits(prevalence=0.05, recall=_drop, until=0.7 * DAY),
    "a judge that overlooks a third": _audits(
        prevalence=0.1, sensitivity=0.67, shares=(0.1, 0.3), recall=0.7
    ),
    "audits and complaints": audits_and_complaints,
    "given error rates": given_error_rates,
    "a hold-out of 10%": _hold_out(0.1, 40_000),
    "a hold-out of 1%": _hold_out(0.01, 200_000),
    "5% of chargebacks unmatched": _unmatched(0.05),
    "30% of chargebacks unmatched": _unmatched(0.3),
}


class Measured(NamedTuple):
    bias: float  # of the values that were shown
    coverage: float  # of all intervals and bounds
    width: float
    withheld: float


def measure(trial, seeds):
    """By window and metric, against the truth of each world. The errors of a cost are shares of it."""
    found = defaultdict(list)
    for seed in seeds:
        world, settings, at, windows = trial(np.random.default_rng(seed))
        with Replay(world, settings) as replay:
            scores = replay.at(at)
        for (window, start), metric in product(windows.items(), ("recall", "precision", "cost")):
            figure, right = result(scores, window).figures[metric], truth(world, metric, start)
            errors = np.array(figure[:3], float) - right
            found[window, metric].append(errors / right if metric == "cost" else errors)
    return {key: _measured(*np.array(errors).T) for key, errors in found.items()}


def _measured(value, lower, upper):
    shown = ~np.isnan(value)
    bias, width = (each[shown].mean() if shown.any() else 0 for each in (value, upper - lower))
    return Measured(bias, 1 - np.mean((lower > 1e-9) | (upper < -1e-9)), width, 1 - shown.mean())


# The chance of a second label if the judge's verdict is right, and if it is wrong: on a passed item that
# the judge calls negative or positive, and then on a flagged one.
APPEALS = {
    "appeals of any verdict": ([0.02] * 4, [0.4] * 4),
    "appeals of positive verdicts": ([0, 0.05, 0, 0.05], [0, 0.5, 0, 0.5]),
    "appeals where judge and model both accuse": ([0, 0, 0, 0.05], [0, 0, 0, 0.6]),
}
AUDITS = {
    name: (shares, shares)
    for name, shares in {
        "audits by verdict": [0.03, 0.3, 0.03, 0.3],
        "audits at four rates": [0.02, 0.5, 0.8, 0.1],
        "audits of passed items only": [0.03, 0.3, 0, 0],
    }.items()
}


def with_second_labels(chances, seed, *, declared=False):
    """The scores. The judge wrongly accuses 1% of the negatives with an even seed, and 8% with an odd one."""
    rng = np.random.default_rng(seed)
    world, judged, verdict = judged_guardrail(rng, 60_000, 0.9, 0.9, (0.99, 0.92)[seed % 2], 0.04)
    chance = np.where(verdict == world.positive, *np.take(chances, 2 * world.flagged + verdict, 1))
    world.label("people", judged & (rng.random(len(world)) < chance), 5 * MINUTE)
    labels = [{"name": "people", "sample": declared}, {"name": "judge"}]
    with Replay(world, GUARDRAIL | {"labels": labels}) as replay:
        return replay.at(DAY)


def _sampled_day(rng, share, recall, audited):
    world = traffic(rng, 60_000, DAY, 0.05, recall, 0.005)
    judged = world.flagged | (rng.random(len(world)) < share)
    verdict = rng.random(len(world)) < np.where(world.positive, 0.95, 0.01) if audited else world.positive
    world.label("judge", judged, MINUTE, value=verdict + 1)
    world.label("people", judged & (rng.random(len(world)) < audited * np.where(verdict, 0.3, 0.03)), MINUTE)
    settings = GUARDRAIL | {"windows": ["1d"], "labels": [{"name": "people"}, {"name": "judge"}]}
    with Replay(world, settings) as replay:
        return replay.at(DAY, details=True)


def planned_power(seeds, *, audited):
    """How often a drop from 0.85 to 0.75 is breached in a day, with the labels that were planned for it."""
    breached = []
    for rng in map(np.random.default_rng, seeds):
        plans = _sampled_day(rng, 0.03, 0.85, audited).labels.plans
        [plan] = (one for one in plans if (one.goal, one.metric) == ("drop", "recall"))
        share = 0.03 + sum(one.more_a_day / one.items_a_day for one in plan.more if one.side == "passed")
        breached.append(_sampled_day(rng, share, 0.75, audited).verdicts[0].breached)
    return np.mean(breached)
