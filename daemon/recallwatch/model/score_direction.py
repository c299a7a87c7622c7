"""Which way a score points."""

import numpy as np

from recallwatch.model.arrays import Floats

_DECIMALS = 15  # rounding to these makes 1 - 0.9 equal to 0.1
_SURE = 2.5  # standard errors

# For each finding of `contradiction`, the reason for which curves are then withheld.
DIRECTION_REASONS = {"lower": "score_points_down", "confidence": "score_is_confidence"}


def turned_scores(scores: Floats) -> Floats:
    """The order is reversed, and a chance becomes that of the other class. Turning twice undoes it."""
    turned: Floats = 1 - scores
    return np.where(np.abs(turned) < 2, np.round(np.clip(turned, -2, 2), _DECIMALS), turned)


def contradiction(scores: Floats, flagged: Floats, passed: Floats) -> str | None:
    """`lower` or `confidence`, if that fits the decisions and "higher means positive" does not.

    The scores are distinct and ascending, and each has its number of flagged and of passed items.
    """
    all_flagged, all_passed = flagged.sum(), passed.sum()
    if min(all_flagged, all_passed) < 1:
        return None
    # The share of pairs in which the flagged item has the higher score. It is 1 where a threshold decides.
    agreement = flagged @ (np.cumsum(passed) - passed / 2) / (all_flagged * all_passed)
    if agreement == 0:
        return "lower"
    are_confidences = scores[0] >= 0 and scores[-1] <= 1 and passed[scores >= 0.5].sum() >= 0.95 * all_passed
    ties = flagged @ passed / (all_flagged * all_passed)
    if are_confidences and agreement + ties / 2 < 0.95 and scores[-1] - scores[0] >= 0.05:
        return "confidence"
    by_chance = np.sqrt((all_flagged + all_passed + 1) / (12 * all_flagged * all_passed))
    return "lower" if agreement < min(0.5 - _SURE * by_chance, 0.4) or agreement < 0.1 else None
