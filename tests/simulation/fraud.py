"""Card fraud: every flag is reviewed within hours, and misses come back as chargebacks over weeks.

Recall is 0.8 and precision 0.5. Whatever changes does so on day `CHANGE`.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from recallwatch.model.time import DAY, HOUR
from tests.simulation.replay import World

CHANGE, RECALL, HORIZON = 200, 0.8, 90 * DAY
SETTINGS = {
    "horizon": "90d",
    "unlabelled": "negative",
    "labels": [{"name": "reviews"}, {"name": "chargebacks", "positives_only": True}],
    "objectives": {"recall": RECALL},
}
HARMLESS = ("traffic x3", "traffic /3", "wave", "batch", "weekly", "outage", "chargeback outage", "stall")


def lognormal(rng, size, median, sigma, longest=HORIZON):
    """Delays, given that they are within `longest`."""
    return median * np.exp(sigma * ndtri(rng.random(size) * ndtr(np.log(longest / median) / sigma)))


def fraud_world(rng, frauds_a_day, days, scenario="steady"):
    """The world, and the true recall of each day."""
    day = np.arange(days)
    after = day >= CHANGE
    traffic = {
        "traffic x3": np.where(after, 3, 1),
        "traffic /3": np.where(after, 1 / 3, 1),
        "weekly": 1 + 0.3 * np.sin(2 * np.pi * day / 7),
    }.get(scenario, np.ones(days))
    fraud = {
        "wave": np.where(after & (day < CHANGE + 14), 3, 1),
        "new fraud, all missed": np.where(after, RECALL / 0.6, 1),
    }.get(scenario, 1)
    low = 0.6 if scenario == "new fraud, all missed" else RECALL
    if scenario.startswith(("drop to", "rise to")):
        low = float(scenario.split()[-1])
    recall = np.where(after, low, RECALL)

    # Catches, false alarms, misses and true negatives. Those are few, since they cost time and tell nothing,
    # but they make up the traffic to a total that does not give the fraud away.
    shares = np.broadcast_arrays(fraud * recall, RECALL, fraud * (1 - recall), 4 - RECALL - fraud)
    cells = frauds_a_day * traffic * np.array(shares)
    group = np.array([4, 1, 4, 1] if scenario == "clustered" else [1, 1, 1, 1])  # labelled together
    cell, made = np.divmod(np.repeat(np.arange(4 * days), rng.poisson(cells / group[:, None]).ravel()), days)
    median = np.full(days, 20.0 * DAY)
    if scenario == "wander":
        median *= np.exp(_wandering(rng, days))
    median[after] *= {"faster": 15 / 20, "twice as fast": 1 / 2, "slower": 27 / 20}.get(scenario, 1)
    time = (made + rng.random(len(made))) * DAY
    delay = np.where(
        cell < 2, lognormal(rng, len(made), 4 * HOUR, 1), lognormal(rng, len(made), median[made], 0.75)
    )
    sizes = rng.geometric(1 / group[cell])
    cell, time, delay = (np.repeat(each, sizes) for each in (cell, time, delay))

    world = World(time, cell < 2, cell % 2 == 0)
    arrival = _held_up(time, time + delay, world.flagged, scenario)
    delay = np.minimum(delay, arrival - time)
    world.label("reviews", world.flagged, arrival - time, dated=delay)
    lost = (scenario == "dead feed") & (arrival >= CHANGE * DAY)
    world.label("chargebacks", (cell == 2) & ~lost, arrival - time, dated=delay)
    return world, recall


def _wandering(rng, days):
    """A standard deviation of 0.1, with a memory of 30 days."""
    kept, path = np.exp(-1 / 30), [0.1 * rng.normal()]
    for step in rng.normal(size=days - 1):
        path.append(kept * path[-1] + 0.1 * np.sqrt(1 - kept**2) * step)
    return np.array(path)


def _held_up(time, arrival, flagged, scenario):
    day = arrival // DAY
    if scenario == "batch":
        return arrival + DAY * (day >= CHANGE)
    if scenario == "backlog cleared":  # What was due in the next ten days comes at once.
        early = ~flagged & (time < CHANGE * DAY) & (day >= CHANGE) & (day < CHANGE + 10)
        return np.where(early, (CHANGE + 0.1) * DAY, arrival)
    if scenario == "weekly":
        return arrival + DAY * np.select([day % 7 == 5, day % 7 == 6], [2, 1])
    days, feeds = {"outage": (5, True), "chargeback outage": (5, ~flagged), "stall": (14, flagged)}.get(
        scenario, (0, False)
    )
    return np.where(feeds & (day >= CHANGE) & (day < CHANGE + days), (CHANGE + days + 0.5) * DAY, arrival)
