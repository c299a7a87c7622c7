"""Challengers that are exactly as good as their champion, compared every day."""

import numpy as np

from recallwatch.estimate.analysis.comparisons import comparisons
from recallwatch.estimate.estimator import Estimator
from recallwatch.estimate.label_flow import LabelFlow
from recallwatch.model.time import DAY
from tests.estimate.analysis.scenes import NOW, Scene


def told_apart(challengers, days, seed):
    """How many are ever called better or worse in recall, in any window, at 100 items a day."""
    rng, names = np.random.default_rng(seed), [f"challenger {number}" for number in range(challengers)]
    age, truth = np.sort(rng.uniform(0, days * DAY, 100 * days)), rng.random(100 * days) < 0.5
    flags = {name: rng.random(len(age)) < np.where(truth, 0.8, 0.2) for name in ("champion", *names)}
    wronged = set()
    for day in range(1, days + 1):
        scene = Scene(horizon="1d", unlabelled="negative", windows=["14d"], shadow=names)
        time = NOW - day * DAY + age[: np.searchsorted(age, day * DAY)]
        for name, flagged in flags.items():
            scene.predict(flagged[: len(time)], time=time, model=name)
        counts = scene.label(truth[: len(time)], time=time).count()
        wronged |= {
            one.challenger
            for one in comparisons(Estimator(LabelFlow(counts, NOW, NOW)))
            if one.window != "settled" and one.verdicts["recall"] != "too early to tell"
        }
    return len(wronged)
