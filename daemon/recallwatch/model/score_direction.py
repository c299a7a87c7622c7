"""Which way a score points."""

import numpy as np

from recallwatch.model.arrays import Bools, Floats

_DECIMALS = 15  # rounding to these makes 1 - 0.9 equal to 0.1
_SURE = 2.5  # standard errors
_FITS, _FITS_IF_NARROW = 0.95, 0.7  # shares of pairs
# From even odds to certainty: as a chance, in percent, and as a logarithm.
_CONFIDENCE_SCALES = ((0.5, 1), (50, 100), (-0.7, 0))

# For each finding of `contradiction`, the reason for which curves are then withheld.
DIRECTION_REASONS = {"lower": "score_points_down", "confidence": "score_is_confidence"}


def pointing_up(scores: Floats, flagged: Bools, direction: str | None) -> Floats:
    """Scores as they are counted, with the higher meaning positive."""
    if direction == "confidence":  # One of 0 or less is the logarithm of a chance, as language models give.
        scores = np.where(scores <= 0, np.exp(np.minimum(scores, 0)), scores)
    return as_given(scores, flagged, direction)


def as_given(scores: Floats, flagged: Bools | bool, direction: str | None) -> Floats:
    """Counted scores on the user's own scale. A logarithm comes back as its chance."""
    if direction == "lower":
        return 0 - scores  # 1 less the score would lose the order of tiny ones, such as p-values.
    if direction != "confidence":
        return scores
    other = 1 - scores
    rounded = np.where(np.abs(other) < 2, np.round(np.clip(other, -2, 2), _DECIMALS), other)
    return np.where(flagged, scores, rounded)


def chance_offset(direction: str | None) -> int:
    """What to add to a counted score to get the chance of a positive, if the scores are chances."""
    return int(direction == "lower")


def _agreement(flagged: Floats, passed: Floats) -> tuple[float, float]:
    """The shares of pairs in which the flagged item has the higher score, and in which the two are level.

    Level pairs count half in the first, which is 1 where a threshold decides.
    """
    pairs = flagged.sum() * passed.sum()
    return flagged @ (np.cumsum(passed) - passed / 2) / pairs, flagged @ passed / pairs


def are_no_confidences(scores: Floats, flagged: Floats, passed: Floats) -> bool:
    """Of scores that were counted as confidences: they are no chances, and do not fit the decisions."""
    if min(flagged.sum(), passed.sum()) < 1 or (scores[0] >= 0 and scores[-1] <= 1):
        return False
    return _agreement(flagged, passed)[0] < _FITS


def contradiction(scores: Floats, flagged: Floats, passed: Floats) -> str | None:
    """`lower` or `confidence`, if that fits the decisions and "higher means positive" does not.

    The scores are distinct and ascending, and each has its number of flagged and of passed items.
    """
    all_flagged, all_passed = flagged.sum(), passed.sum()
    if min(all_flagged, all_passed) < 1:
        return None
    agreement, ties = _agreement(flagged, passed)
    if agreement == 0:
        return "lower"
    for even, certain in _CONFIDENCE_SCALES:
        is_wide = scores[-1] - scores[0] >= 0.1 * (certain - even)
        are_high = scores[-1] <= certain and passed[scores >= even].sum() >= 0.95 * all_passed
        if are_high and agreement + ties / 2 < (_FITS if is_wide else _FITS_IF_NARROW):
            return "confidence"
    by_chance = np.sqrt((all_flagged + all_passed + 1) / (12 * all_flagged * all_passed))
    return "lower" if agreement < min(0.5 - _SURE * by_chance, 0.4) or agreement < 0.1 else None
