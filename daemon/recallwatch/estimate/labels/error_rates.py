"""How many of a judge's verdicts are truly positive. docs/method/labels.md has the equations.

Arrays that are by verdict have the negative one first.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from recallwatch.estimate.cohorts import ratio
from recallwatch.model.arrays import Bools, Floats

_PRIOR_AUDITS = 30  # What the judge's usual error rates count for, beside a population's own audits.
MOST_OVERLOOKED = 3  # Until audits show otherwise, a judge overlooks at most so many for each that it finds.
Z = 1.96  # standard deviations to the end of a 95% interval
_MISFIT = 3.5  # standard deviations
_VERDICTS = np.array([0.0, 1.0])


class Verdicts(NamedTuple):
    """Of one judge on one side. Each is [verdict, population]."""

    unaudited: Floats
    audited: Floats
    confirmed: Floats  # the audited items that are truly positive

    @property
    def judged(self) -> Floats:
        return self.unaudited + self.audited


@dataclass(frozen=True)
class Calibration:
    """What all of a side's recent audits show, by verdict."""

    judged: Floats
    positive: Floats  # the share that is truly positive; with no audit, the judge's word
    audited: Floats

    @classmethod
    def of_audits(cls, verdicts: Verdicts) -> "Calibration":
        unaudited, audited, confirmed = (each.sum(axis=1) for each in verdicts)
        return cls(unaudited + audited, np.where(audited > 0, ratio(confirmed, audited), _VERDICTS), audited)

    @classmethod
    def of_rates(cls, sensitivity: float, specificity: float) -> "Calibration":
        """As if countless items had been judged, half of them positive."""
        positives = np.array([1 - sensitivity, sensitivity])
        judged = positives + np.array([specificity, 1 - specificity])
        return cls(judged * 1e15, positives / judged, np.zeros(2))

    def rates(self, positive: Floats | None = None) -> tuple[float, float]:
        """The chance of a positive verdict on a true positive, and on a true negative."""
        positives = self.judged * (self.positive if positive is None else positive)
        negatives = self.judged - positives
        return float(ratio(positives[1], positives.sum(), 1)), float(ratio(negatives[1], negatives.sum()))

    def errors_among(self, verdicts: Floats) -> Floats:
        """The wrong positive verdicts and the wrong negative ones, at the most that the audits allow.

        A kind of error that no audit has met is taken not to occur.
        """
        lower, upper = _limits(self.positive * self.audited, self.audited)
        worst = np.where(self.positive == _VERDICTS, _VERDICTS, [upper[0], lower[1]])
        hit, false = self.rates(worst)
        odds = ratio(np.array([false, 1 - hit]), np.array([1 - false, hit]), 1)
        return np.minimum(odds[:, None] * verdicts, verdicts[::-1])


class Corrected(NamedTuple):
    positive: Floats  # [verdict, population]: the chance that an unaudited item is truly positive
    # By population, in judged items: how many fewer and more positives there may be, at the 95% level.
    fewer: Floats
    more: Floats
    overlooked: Floats  # the same for the positives among the negative verdicts, which audits seldom meet
    misfit: Bools  # The verdicts cannot have come from a judge with these error rates.


def correct(own: Verdicts, usual: Calibration, overlap: Floats, side: int) -> Corrected:
    """`overlap` is how many of each population's items are among those that `usual` rests on."""
    trust = _PRIOR_AUDITS / (own.audited + _PRIOR_AUDITS)
    own_share = ratio(own.confirmed, own.audited)

    def chances(positive: Floats) -> Floats:
        return trust * _by_error_rates(own, *usual.rates(positive), positive) + (1 - trust) * own_share

    positive = chances(usual.positive)
    reach = np.abs(_limits(own.confirmed, own.audited) - own_share)  # [way, verdict, population]
    reach *= (1 - trust) * np.sqrt(own.judged * own.unaudited)
    limits = _limits(usual.positive * usual.audited, usual.audited)
    for way, verdict in product(range(2), range(2)):
        # With no audit, a verdict keeps its word only where it agrees with the model.
        if usual.audited[verdict] or (usual.audited.any() and verdict != side):
            other = chances(np.where(verdict == _VERDICTS, limits[way], usual.positive))
            # The population's audits may be the very ones behind `usual`, so the two errors add up.
            reach[way, verdict] += np.abs((own.unaudited * (other - positive)).sum(axis=0))

    judged, found = own.judged.sum(axis=0), (own.confirmed + own.unaudited * positive).sum(axis=0)
    hit, false = usual.rates()
    by_chance = found * hit * (1 - hit) + (judged - found) * false * (1 - false)
    apart = np.maximum(1 + (judged - 2 * overlap) / usual.judged.sum(), 0)
    unchecked = trust[1] ** 2 * ratio(own.unaudited[1], own.judged[1], 1) * own.unaudited.any(axis=0)
    noise = Z * np.sqrt(unchecked * by_chance * apart) / (hit - false if hit > false else np.inf)

    fewer, more = np.hypot(np.hypot(*reach[0]), noise), np.hypot(reach[1, 1], noise)
    overlooked = np.minimum(reach[1, 0], np.maximum(found, more) * MOST_OVERLOOKED)
    beyond = np.maximum(judged * false - own.judged[1], own.judged[1] - judged * hit)
    misfit = (beyond > _MISFIT * np.sqrt(by_chance + 1)) & (not usual.audited.any())
    return Corrected(positive, fewer, more, overlooked, misfit)


def _limits(some: Floats, of: Floats) -> Floats:
    """Jeffreys' 95% interval for a share, on a first axis. With no count, it reaches 0 or 1."""
    rest = np.maximum(of - some, 0)
    lower, upper = (betaincinv(some + 0.5, rest + 0.5, level) for level in (0.025, 0.975))
    return np.array([lower * (some > 0), np.where(rest > 0, upper, 1)])


def _by_error_rates(own: Verdicts, hit: float, false: float, otherwise: Floats) -> Floats:
    """Bayes' rule, at each population's most likely share of positives.

    A judge's error rates carry over to a population with more misses, while the share of its verdicts
    that is right does not.
    """
    if hit <= false:
        return np.broadcast_to(otherwise[:, None], own.unaudited.shape)
    if_positive, if_negative = np.array([[1 - hit], [hit]]), np.array([[1 - false], [false]])
    confirmed, judged = own.confirmed.sum(axis=0), own.judged.sum(axis=0)
    # The likelihood has one peak, where the share equals the share that it implies. Halving finds it.
    log_odds, step = np.zeros(len(judged)), 10.0
    for _ in range(22):
        share = 1 / (1 + np.exp(-log_odds))
        positive = ratio(share * if_positive, share * if_positive + (1 - share) * if_negative)
        implied = confirmed + (own.unaudited * positive).sum(axis=0)
        log_odds += np.where(implied > share * judged, step, -step)
        step /= 2
    return positive
