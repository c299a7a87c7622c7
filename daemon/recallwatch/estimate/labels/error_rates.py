"""How many of a judge's verdicts are truly positive. docs/method.md, "Judges that err", has the equations.

Arrays that are by verdict have the negative one first.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recallwatch.estimate.cohorts import ratio
from recallwatch.model.arrays import Bools, Floats

_PRIOR_AUDITS = 30  # What the judge's usual error rates count for, beside a population's own audits.
_LEAST_SENSITIVITY = 0.25  # It bounds the positives that a judge may overlook where audits have found none.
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

    @property
    def deviation(self) -> Floats:
        """Of `positive`. Audits that all confirm the judge's positives still leave some doubt."""
        share = (self.positive * self.audited + _VERDICTS) / (self.audited + 2 * _VERDICTS + 1e-9)
        return np.sqrt(ratio(share * (1 - share), self.audited))


class Corrected(NamedTuple):
    positive: Floats  # [verdict, population]: the chance that an unaudited item is truly positive
    # By population, in judged items:
    variance: Floats  # of the positives, beyond what true labels would have
    overlooked: Floats  # so many more may be positive, though too rarely for the audits to have met one
    misfit: Bools  # The verdicts cannot have come from a judge with these error rates.


def correct(own: Verdicts, usual: Calibration, overlap: Floats) -> Corrected:
    """`overlap` is how many of each population's items are among those that `usual` rests on."""
    trust = _PRIOR_AUDITS / (own.audited + _PRIOR_AUDITS)

    def chances(positive: Floats) -> Floats:
        borrowed = _by_error_rates(own, *usual.rates(positive), positive)
        return trust * borrowed + (1 - trust) * ratio(own.confirmed, own.audited)

    positive, variance = chances(usual.positive), np.zeros(own.judged.shape[1])
    for verdict in range(2):
        audits = own.audited[verdict] + _PRIOR_AUDITS
        share = (positive[verdict] * audits + verdict) / (audits + 2 * verdict)
        spread = own.judged[verdict] * own.unaudited[verdict] * share * (1 - share)
        deviation = np.sqrt(spread * own.audited[verdict]) / audits
        if (step := usual.deviation * (verdict == _VERDICTS)).any():
            # The population's audits may be the very ones behind `usual`, so the two errors add up.
            higher, lower = (chances(np.clip(usual.positive + way * step, 0, 1)) for way in (1, -1))
            moved = np.ptp(np.clip(usual.positive[verdict] + np.array([-1, 1]) * step[verdict], 0, 1))
            deviation += np.abs((own.unaudited * (higher - lower)).sum(axis=0)) * step[verdict] / moved
        variance += deviation**2

    judged, found = own.judged.sum(axis=0), (own.confirmed + own.unaudited * positive).sum(axis=0)
    hit, false = usual.rates()
    by_chance = found * hit * (1 - hit) + (judged - found) * false * (1 - false)
    apart = np.maximum(1 + (judged - 2 * overlap) / usual.judged.sum(), 0)
    unchecked = trust[1] ** 2 * ratio(own.unaudited[1], own.judged[1], 1) * own.unaudited.any(axis=0)
    if hit > false:
        variance += unchecked * by_chance * apart / (hit - false) ** 2

    # A count of none has an upper limit of three. Any other has about one more than its variance suggests.
    unseen = (1 if usual.positive[0] else 3) * ratio(own.unaudited[0], usual.audited[0])
    overlooked = np.minimum(unseen, found * (1 / _LEAST_SENSITIVITY - 1))
    beyond = np.maximum(judged * false - own.judged[1], own.judged[1] - judged * hit)
    misfit = (beyond > _MISFIT * np.sqrt(by_chance + 1)) & (not usual.audited.any())
    return Corrected(positive, variance, overlooked, misfit)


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
