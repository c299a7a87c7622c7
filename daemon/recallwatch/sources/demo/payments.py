"""Card payments: a champion decides, a candidate watches, reviews are fast and chargebacks slow."""

from collections.abc import Callable, Iterator

import numpy as np

from recallwatch.model.arrays import Bools, Ints
from recallwatch.model.time import DAY, HOUR
from recallwatch.sources.demo.events import SimulatedEvents, as_events, pick, traffic

PAYMENTS, REVIEWS, CHARGEBACKS = "demo.payments", "demo.reviews", "demo.chargebacks"

_A_DAY, _FRAUD_SHARE, _IN_THE_APP = 1400, 0.07, 0.5
_COUNTRIES = {"DE": 0.3, "FR": 0.22, "GB": 0.18, "US": 0.15, "BR": 0.1, "JP": 0.05}
_SLOWEST_CHARGEBACK = 58 * DAY
# For each model: how far fraud stands out, and the share of it that the new trick hides.
_MODELS = {"champion": (4.0, 0.42), "candidate": (4.3, 0.08)}


def payments(day: int, is_fooled: Callable[[Ints], Bools]) -> Iterator[SimulatedEvents]:
    """One day's predictions, and all the labels that they will get."""
    random = np.random.default_rng([day, 0])
    times, ids = traffic(random, day, _A_DAY)
    size = len(times)
    fraud = random.random(size) < _FRAUD_SHARE
    country = pick(random, _COUNTRIES, size)
    amount = random.lognormal(3.6 + 0.6 * fraud, 0.8).round(2)
    looks, disguise = random.normal(-2.5, 1.15, size), random.random(size)
    channel = np.where(disguise < _IN_THE_APP, "app", "web")  # The trick works only in the app.
    scores = {}
    for model, (contrast, hidden) in _MODELS.items():
        visible = fraud & ~(is_fooled(times) & (disguise < hidden))
        log_odds = looks + random.normal(0, 0.6, size) + visible * (contrast - 0.5 * (country == "BR"))
        scores[model] = (1 / (1 + np.exp(-log_odds))).round(3)
        yield as_events(
            PAYMENTS,
            times,
            id=ids,
            model=np.full(size, model),
            score=scores[model],
            amount=amount,
            country=country,
            channel=channel,
        )

    flagged = scores["champion"] >= 0.5
    reviewed = times + (random.lognormal(0, 0.7, size) * 3 * HOUR).astype(np.int64)
    yield as_events(
        REVIEWS, reviewed[flagged], id=ids[flagged], label=np.where(fraud, "fraud", "ok")[flagged]
    )
    missed = fraud & ~flagged
    disputed = times + (random.beta(2.4, 4.5, size) * _SLOWEST_CHARGEBACK).astype(np.int64)
    yield as_events(CHARGEBACKS, disputed[missed], id=ids[missed], label=fraud[missed])
