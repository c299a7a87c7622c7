"""Worlds whose labels err, get lost, or come from a hold-out."""

import numpy as np

from recallwatch.model.events import POSITIVE
from recallwatch.model.time import DAY, HOUR, MINUTE
from tests.simulation.fraud import lognormal
from tests.simulation.replay import World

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
    if metric == "recall":
        return world.flagged[here & world.positive].mean()
    return world.positive[here & world.flagged].mean()
