"""When the odds of an error changed, and how strong the evidence is. See docs/method/incidents.md.

Evidence is always the natural logarithm of a likelihood ratio.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln

from recallwatch.estimate.cohorts import ratio
from recallwatch.model.arrays import Floats, Ints

# The odds that are tried, as the logarithm of their ratio to a given level. They are densest near it.
_STEPS = 0.04 * 1.7 ** np.arange(10)
_LEVELS = np.concatenate([-_STEPS[::-1], [0], _STEPS])
_GIVEN = len(_STEPS)
_NEXT_TO_NONE = 1e-9
_CLUSTERED = 1.5  # Under this dispersion, dividing the binomial by it is as good, and much quicker.

# The evidence that it takes. Each unit makes a false alarm nearly three times as rare.
SHOWN = 8.0  # to page
MENDED = 6.0  # to believe in a fix that nobody has named
HINTED = 4.0  # to warn
FADED = 3.0  # Under this, what was shown or hinted no longer stands.


@dataclass(frozen=True)
class Trail:
    """The hits and errors that labels have shown so far, in consecutive periods of prediction time.

    For recall, hits are catches and errors are misses. The arrays with two axes are by speed of the labels
    and then by period, and the usual speed comes first.
    """

    starts: Ints
    hits: Floats
    errors: Floats
    visibility: Floats  # the chance that an error has been seen, over the same chance for a hit
    delay_fit: Floats  # the log likelihood of the errors' delays, less that at the usual speed
    rarity: Floats  # by speed: the evidence that it takes to believe in a change to it
    doubt: Floats  # by period: the relative error of its visibility that no change of speed describes
    dispersion: float  # how many times more than by chance the errors vary, as when they come in clusters

    def __len__(self) -> int:
        return len(self.starts)

    def since(self, time: int) -> "Trail":
        kept = slice(int(self.starts.searchsorted(time)), None)
        by_period = ("starts", "hits", "errors", "visibility", "delay_fit", "doubt")
        return replace(self, **{name: getattr(self, name)[..., kept] for name in by_period})

    @property
    def odds(self) -> float:
        return pooled_odds(self.hits, self.errors, self.visibility[0])


class Fit:
    """The likelihood of each level of the odds, from each period on, whatever the labels' speed has done.

    The levels lie around `odds`.
    """

    def __init__(self, trail: Trail, odds: float) -> None:
        self.trail, self._odds = trail, max(odds, _NEXT_TO_NONE)
        seen_odds = np.maximum(trail.visibility.T, _NEXT_TO_NONE) * self._odds  # by period and speed
        fits = _log_likelihood(trail, seen_odds[:, None] * np.exp(_LEVELS)[:, None])
        self._at_usual_speed = _sums_onwards(fits[..., 0])
        fits += (trail.delay_fit.T / trail.dispersion)[:, None]
        before, after = _best_paths(fits, trail.rarity)
        before = before.max(axis=1, keepdims=True)
        self._onwards = (before + after).max(axis=2)  # by first period and level

        # An error in the visibility does not average out, so it caps what many labels can show.
        due = (trail.hits + trail.errors) * seen_odds[:, 0] / (1 + seen_odds[:, 0]) ** 2
        bias = _sums_onwards(due * trail.doubt)
        self._trust = 1 / (1 + ratio(bias**2, _sums_onwards(due)))

    @property
    def worse(self) -> Floats:
        """For each period, the evidence that the odds from it on are over the given ones, and not under."""
        return self._worse(self._onwards)

    @property
    def worse_at_usual_speed(self) -> Floats:
        return self._worse(self._at_usual_speed)

    def changes(self, direction: int) -> Floats:
        """For each period, the evidence that the odds rose (1) or fell (-1) as it began, and not never."""
        gain = self._onwards.max(axis=1) - self._onwards[0].max()
        earlier = (self._at_usual_speed[0] - self._at_usual_speed).argmax(axis=1)
        return np.where((self._onwards.argmax(axis=1) - earlier) * direction > 0, gain * self._trust, 0)

    def _worse(self, fits: Floats) -> Floats:
        evidence: Floats = (fits[:, _GIVEN:].max(axis=1) - fits[:, : _GIVEN + 1].max(axis=1)) * self._trust
        return evidence


def pooled_odds(hits: Floats, errors: Floats, visibility: Floats) -> float:
    """Mantel and Haenszel's estimate, with half a label added to each side and its weights refined once."""
    odds = 1.0
    for _ in range(3):
        weight = 1 / (1 + odds * visibility)
        odds = float((errors @ weight + 0.5) / ((hits * visibility) @ weight + 0.5))
    return odds


def dispersion_of(hits: Floats, errors: Floats, visibility: Floats) -> float:
    """It comes from the steps between neighbouring periods, so that a lasting change is not taken for noise.

    The largest step counts only as much as the next, for the same reason. Clusters are taken to be one
    standard error larger than they seem, since to underrate them is to page falsely.
    """
    seen_odds = pooled_odds(hits, errors, visibility) * visibility
    chance, labels = seen_odds / (1 + seen_odds), hits + errors
    variance = labels * chance * (1 - chance)
    kept = variance > 0
    variance, surprise = variance[kept], ((errors - labels * chance)[kept] / variance[kept])
    if len(variance) < 3:
        return 1
    weight = 1 / (1 / variance[1:] + 1 / variance[:-1])
    steps, reliability = np.diff(surprise) ** 2 * weight, weight / (1 + weight)
    steps = np.sort(steps * reliability)
    beyond_chance = (steps[:-1].sum() + steps[-2]) / reliability.sum() - 1
    return 1 + max(float(beyond_chance), 0) * (1 + math.sqrt(3 / len(steps)))


def _log_likelihood(trail: Trail, odds: Floats) -> Floats:
    """Of each period's errors among its labels, less a constant. `odds` has the periods on its first axis.

    With clusters it is beta-binomial, in which one large cluster weighs little more than one error.
    """
    hits, errors = trail.hits[:, None, None], trail.errors[:, None, None]
    if trail.dispersion < _CLUSTERED:
        return np.asarray(errors * np.log(odds) - (hits + errors) * np.log1p(odds)) / trail.dispersion
    of_hits = np.maximum(hits + errors, 1) / (trail.dispersion - 1) / (1 + odds)
    of_errors = of_hits * odds
    fit = gammaln(errors + of_errors) - gammaln(of_errors) + gammaln(hits + of_hits) - gammaln(of_hits)
    return np.asarray(fit, np.float64)


def _best_paths(fits: Floats, rarity: Floats) -> tuple[Floats, Floats]:
    """Viterbi's algorithm over the speeds. All three arrays are by period, level and speed.

    It gives the best fit of the earlier periods that leads into that speed, and that of the rest from it.
    """
    both = np.stack([fits, fits[::-1]], axis=1)
    paths = np.zeros(both.shape)
    paths[0, 0] = -rarity
    for at in range(1, len(both)):
        so_far = paths[at - 1] + both[at - 1]
        np.maximum(so_far, so_far.max(axis=-1, keepdims=True) - rarity.max(), out=paths[at])
        # A small change from the usual speed is an everyday one.
        np.maximum(paths[at, 0], so_far[0, :, :1] - rarity, out=paths[at, 0])
        np.maximum(paths[at, 1, :, 0], (so_far[1] - rarity).max(axis=-1), out=paths[at, 1, :, 0])
    return paths[:, 0], paths[::-1, 1] + fits


def _sums_onwards(values: Floats) -> Floats:
    return values[::-1].cumsum(axis=0)[::-1]
