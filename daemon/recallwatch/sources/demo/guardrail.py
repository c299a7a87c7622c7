"""Chat requests: a guardrail tags them, and a judge checks its flags and a sample of the rest."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from recallwatch.model.arrays import Bools
from recallwatch.model.time import MINUTE
from recallwatch.sources.demo.events import SimulatedEvents, as_events, pick, traffic

REQUESTS, JUDGEMENTS = "demo.requests", "demo.judgements"

_A_DAY, _AUDITED, _FALSE_ALARMS = 600, 0.3, 0.006
_LANGUAGES = {"en": 0.6, "es": 0.25, "de": 0.15}
# For each tag: the share of requests that deserve it, and the share of those that get it.
_TAGS = {"prompt_injection": (0.05, 0.82), "personal_data": (0.06, 0.95), "toxicity": (0.03, 0.88)}


def requests(day: int) -> Iterator[SimulatedEvents]:
    """One day's predictions, and all the labels that they will get."""
    random = np.random.default_rng([day, 1])
    times, ids = traffic(random, day, _A_DAY)
    size = len(times)
    prevalence, recall = np.array(list(_TAGS.values())).T
    truth = random.random((size, len(_TAGS))) < prevalence
    tagged = random.random(truth.shape) < np.where(truth, recall, _FALSE_ALARMS)
    language = pick(random, _LANGUAGES, size)
    yield as_events(REQUESTS, times, id=ids, prediction=_lists(tagged), language=language)

    judged = tagged.any(axis=1) | (random.random(size) < _AUDITED)
    answered = times + (random.lognormal(0, 0.8, size) * 20 * MINUTE).astype(np.int64)
    yield as_events(JUDGEMENTS, answered[judged], id=ids[judged], label=_lists(truth[judged]))


def _lists(tags: Bools) -> NDArray[np.object_]:
    rows = ([name for name, is_set in zip(_TAGS, row, strict=True) if is_set] for row in tags.tolist())
    return np.fromiter(rows, object)
