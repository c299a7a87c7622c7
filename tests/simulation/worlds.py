"""Other ways for labels to come. In each, recall is 0.8 and precision 0.5, unless it says otherwise."""

from typing import NamedTuple

import numpy as np

from recallwatch.model.events import POSITIVE, WITHDRAWN
from recallwatch.model.time import DAY, HOUR, MINUTE
from tests.simulation.fraud import HORIZON, SETTINGS, lognormal
from tests.simulation.replay import World

PREVALENCE = 0.1
MEAN_AMOUNT = 100


class Case(NamedTuple):
    world: World
    settings: dict
    window: str = "28d"
    times: tuple = tuple(np.array([130.3, 160.6, 190.9, 220.2]) * DAY)  # to score it at
    cost_per_prediction: float = PREVALENCE  # each error costs 1
    written_at: int = 0


def traffic(rng, length=221 * DAY, size=110_000, prevalence=PREVALENCE, recall=0.8):
    """`recall` may be a function of time. False alarms are as many as the catches at a recall of 0.8."""
    time = np.sort(rng.uniform(0, length, size))
    positive = rng.random(size) < prevalence
    caught = recall(time) if callable(recall) else recall
    return World(
        time, rng.random(size) < np.where(positive, caught, 0.8 * prevalence / (1 - prevalence)), positive
    )


def chargebacks(rng, world, delay=None, **options):
    delay = lognormal(rng, len(world), 20 * DAY, 0.75) if delay is None else delay
    world.label("reviews", world.flagged, lognormal(rng, len(world), 4 * HOUR, 1))
    return world.label("chargebacks", world.positive & ~world.flagged, delay, **options)


def _shape(draw):
    def case(rng):
        world = traffic(rng)
        return Case(chargebacks(rng, world, draw(rng, len(world)) * DAY), SETTINGS)

    return case


def slow_on_both_sides(rng):
    world = traffic(rng)
    delay = lognormal(rng, len(world), np.where(world.flagged, 10, 25) * DAY, 0.6)
    return Case(world.label("labels", world.positive, delay), {"horizon": "90d", "unlabelled": "negative"})


def all_labelled_negatives_slowly(rng):
    world = traffic(rng, size=60_000)
    world.label("labels", True, lognormal(rng, len(world), np.where(world.positive, 3, 25) * DAY, 0.7))
    return Case(world, {"horizon": "90d", "unlabelled": "negative"})


def churn(every=1):
    """Customers are scored `every` so many ms. One who stays is labelled only after 30 days."""

    def case(rng):
        world = traffic(rng, size=60_000)
        world.time = world.time // every * every
        world.label("labels", True, np.where(world.positive, rng.uniform(0, 30, len(world)), 30) * DAY)
        return Case(world, {"horizon": "45d", "unlabelled": "unknown"})

    return case


def audits_with_delay(rng):
    world = traffic(rng, size=220_000)
    audited = rng.random(len(world)) < np.where(world.flagged, 0.5, 0.1)
    world.label("labels", audited, lognormal(rng, len(world), np.where(world.positive, 12, 4) * DAY, 0.7))
    return Case(world, {"horizon": "90d", "unlabelled": "unknown"})


def audited_flags_and_chargebacks(rng):
    world = traffic(rng)
    audited = world.flagged & (rng.random(len(world)) < 0.2)
    world.label("reviews", audited, lognormal(rng, len(world), 2 * DAY, 0.7))
    world.label("chargebacks", world.positive & ~world.flagged, lognormal(rng, len(world), 20 * DAY, 0.75))
    return Case(world, SETTINGS | {"unlabelled": {"flagged": "unknown", "passed": "negative"}})


def withdrawn_labels(rng):
    """A third of the chargebacks are mistaken, and are taken back 10 to 30 days later."""
    world = chargebacks(rng, traffic(rng))
    mistaken = ~world.positive & ~world.flagged & (rng.random(len(world)) < 0.0122)
    delay = lognormal(rng, len(world), 15 * DAY, 0.6, 60 * DAY)
    world.label("chargebacks", mistaken, delay, value=POSITIVE)
    world.label("chargebacks", mistaken, delay + rng.uniform(10, 30, len(world)) * DAY, value=WITHDRAWN)
    return Case(world, SETTINGS)


def cost_by_amount(rng):
    world = traffic(rng)
    world.columns["amount"] = MEAN_AMOUNT * rng.lognormal(-0.5, 1, len(world))
    cost = {"fp": 5, "fn": {"fixed": 15, "amount": 1.0}}
    truth = PREVALENCE * (0.8 * 5 + 0.2 * (15 + MEAN_AMOUNT))
    return Case(chargebacks(rng, world), SETTINGS | {"cost": cost}, cost_per_prediction=truth)


def horizon_of_hours(rng):
    world = traffic(rng, 20 * HOUR)
    world.label("reviews", world.flagged, lognormal(rng, len(world), 2 * MINUTE, 1, 6 * HOUR))
    world.label(
        "chargebacks", world.positive & ~world.flagged, lognormal(rng, len(world), HOUR, 0.9, 6 * HOUR)
    )
    return Case(world, SETTINGS | {"horizon": "6h"}, "2h", tuple(np.array([10.1, 13.4, 16.7, 19.9]) * HOUR))


def business_dates(rng):
    """A chargeback is dated up to ten days before it reaches the topic."""
    world = traffic(rng)
    delay = lognormal(rng, len(world), 20 * DAY, 0.75)
    dated = np.maximum(delay - rng.uniform(3, 10, len(world)) * DAY, 0)
    return Case(chargebacks(rng, world, delay, dated=dated), SETTINGS)


def history_in_one_go(rng):
    return Case(chargebacks(rng, traffic(rng)), SETTINGS, written_at=130 * DAY)


def _audits_and_complaints(*sources):
    def case(rng):
        world = traffic(rng, size=220_000)
        audited = rng.random(len(world)) < np.where(world.flagged, 1, 0.1)
        world.label("audits", audited, lognormal(rng, len(world), DAY, 0.7))
        complained = world.positive & ~world.flagged & (rng.random(len(world)) < 0.4)
        world.label("complaints", complained, lognormal(rng, len(world), 5 * DAY, 1))
        labels = [{"name": name} for name in sources]
        return Case(world, {"horizon": "90d", "unlabelled": "unknown", "labels": labels})

    return case


def _audits_by_score(rates_given):
    def case(rng):
        """Half of the misses score just under the threshold, where audits are ten times as likely."""
        world = traffic(rng, size=220_000)
        near = rng.random(len(world)) < np.where(world.positive, 0.5, 0.05)
        low = np.where(world.flagged, 0.5, 0.4 * near)
        score = np.round(low + rng.random(len(world)) * np.where(world.flagged, 0.49, 0.39 - 0.3 * near), 2)
        rate = np.where(world.flagged, 1, np.where(near, 0.5, 0.05))
        world.columns |= {"sample_rate": rate} if rates_given else {"score": score}
        world.label("labels", rng.random(len(world)) < rate, lognormal(rng, len(world), 3 * DAY, 0.7))
        return Case(world, {"horizon": "90d", "unlabelled": "unknown"})

    return case


CASES = {
    "exponential delay": _shape(lambda rng, size: rng.exponential(15, size) % 90),
    "even delay": _shape(lambda rng, size: rng.uniform(0, 90, size)),
    "two peaks of delay": _shape(lambda rng, size: rng.choice([2, 45], size) * rng.uniform(0.7, 1.3, size)),
    "slow labels on both sides": slow_on_both_sides,
    "all labelled, negatives slowly": all_labelled_negatives_slowly,
    "churn": churn(),
    "churn, scored weekly": churn(7 * DAY),
    "audits with delay": audits_with_delay,
    "audited flags, and chargebacks": audited_flags_and_chargebacks,
    "audits above complaints": _audits_and_complaints("audits", "complaints"),
    "complaints above audits": _audits_and_complaints("complaints", "audits"),
    "audits by score": _audits_by_score(rates_given=False),
    "audits at given rates": _audits_by_score(rates_given=True),
    "withdrawn labels": withdrawn_labels,
    "cost by amount": cost_by_amount,
    "a horizon of hours": horizon_of_hours,
    "business dates": business_dates,
    "history written in one go": history_in_one_go,
}


def new_version_every_fortnight(rng):
    """Chargebacks start on day 20, when the version is already retired. Version 3 was a bad one."""
    world = traffic(rng, 300 * DAY, 150_000, recall=lambda time: np.where(time // (14 * DAY) == 3, 0.4, 0.8))
    world.columns["model"] = (world.time // (14 * DAY)).astype(int)
    delay = 20 * DAY + lognormal(rng, len(world), 15 * DAY, 0.7, HORIZON - 20 * DAY)
    times = tuple(np.arange(200.5, 300, 11) * DAY)
    return Case(chargebacks(rng, world, delay), SETTINGS | {"objectives": {"recall": 0.75}}, "56d", times)


def blocked_unseen(rng):
    """Of 1,000 flags the top 700 are blocked (90% fraud) and 300 reviewed (20% fraud); 170 are missed."""
    band = np.repeat([0, 0, 1, 1, 2, 2], [170, 8830, 60, 240, 630, 70])
    positive = np.repeat([True, False] * 3, [170, 8830, 60, 240, 630, 70])
    score = np.array([0, 0.5, 0.8])[band] + rng.random(len(band)) * np.array([0.49, 0.29, 0.2])[band]
    world = World(rng.uniform(0, 10 * DAY, len(band)), band > 0, positive, {"score": score})
    world.label("reviews", band == 1, HOUR).label("chargebacks", (band == 0) & positive, 20 * DAY)
    settings = SETTINGS | {"unlabelled": {"flagged": "unknown", "passed": "negative"}}
    return Case(world, settings, "all", (120 * DAY,))


def guardrail(rng, hours, drop_at=None):
    """100 requests a second, 0.5% hostile, recall 0.9 and then 0.6. All flags and 2% of the rest are
    judged within minutes, and users complain of one miss in ten."""
    size = 100 * 3600 * hours
    time = np.sort(rng.uniform(0, hours * HOUR, size))
    positive = rng.random(size) < 0.005
    recall = np.where(time < (drop_at or np.inf), 0.9, 0.6)
    world = World(time, rng.random(size) < np.where(positive, recall, 0.002), positive)
    world.label("judge", world.flagged | (rng.random(size) < 0.02), rng.uniform(0.5, 4, size) * MINUTE)
    complained = positive & ~world.flagged & (rng.random(size) < 0.1)
    world.label("complaints", complained, np.minimum(rng.exponential(10 * MINUTE, size), HOUR))
    labels = [{"name": "judge"}, {"name": "complaints", "positives_only": True}]
    settings = {"horizon": "1h", "unlabelled": "unknown", "labels": labels, "objectives": {"recall": 0.85}}
    return Case(world, settings, "1h", tuple(np.arange(1, hours + 1) * HOUR))
