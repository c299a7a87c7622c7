"""What the errors and the catches say together. Errors are late and decide; catches are early and guide."""

from typing import NamedTuple

import numpy as np

from recallwatch.alerts.incidents.catches import Catches
from recallwatch.alerts.incidents.change_points import HINTED, SHOWN, Fit, Trail, pooled_odds
from recallwatch.model.arrays import Floats

_EARLY = 0.25  # the share of a period's misses that is in
_FEWER_POSITIVES = 1  # the further evidence that it takes, since they are the commoner cause of fewer catches


class ChangePoint(NamedTuple):
    evidence: float
    time: int
    plausible: list[int]  # the times that fit nearly as well


def shortfall(fit: Fit, catches: Catches) -> Floats:
    """For each period, the evidence that recall is under the limit from it on."""
    worse = fit.worse
    return worse + catches.corroboration(-1) * (worse > 0)


def lost_catches(catches: Catches, trail: Trail, limit: float) -> Floats:
    """For each period, the evidence that catches fell from it on. It counts only where recall would be
    under the limit if those catches had become misses, and too few misses are in to say so themselves."""
    kept, evidence = catches.changes(-1)
    first = int(evidence.argmax())
    earlier = 1 / (1 + pooled_odds(trail.hits[:first], trail.errors[:first], trail.visibility[0, :first]))
    return np.where((earlier * kept < limit) & (trail.visibility[0] < _EARLY), evidence - _FEWER_POSITIVES, 0)


def likeliest_change(trail: Trail, catches: Catches | None, *, worse: bool) -> ChangePoint | None:
    """The trail may begin later than the catches do."""
    if len(trail) < 2:
        return None
    direction = 1 if worse else -1
    evidence = fits = Fit(trail, trail.odds).changes(direction)
    possible = evidence > max(evidence.max() - SHOWN, 0)
    if not possible.any():
        return None
    if catches:
        # They are known sooner and better, so they choose among the times that the errors allow.
        catches = catches.latest(len(trail))
        moved = catches.changes(-direction)[1]
        evidence, fits = evidence + catches.corroboration(-direction), evidence + moved * (moved >= HINTED)
    fits = np.where(possible, fits, -np.inf)
    plausible = trail.starts[fits > fits.max() - HINTED].tolist()
    return ChangePoint(float(evidence[possible].max()), int(trail.starts[fits.argmax()]), plausible)
