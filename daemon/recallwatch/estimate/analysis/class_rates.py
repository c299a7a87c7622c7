"""Weights for labels where the flags of some classes are reviewed more often than those of others."""

import numpy as np
from scipy.special import kl_div

from recallwatch.estimate.analysis.populations import distinct
from recallwatch.estimate.cells import DOUBTS
from recallwatch.estimate.cohorts import ratio, sums
from recallwatch.estimate.weights import (
    ALIGNED,
    AMOUNT_SQUARES,
    BLIND,
    MASS,
    MASS_AMOUNT,
    SAMPLED,
    SEEN,
    SEEN_SQUARES,
    SQUARES,
    UNSAMPLED,
    Weighed,
)

_PLAIN_DIFFERENCE = 8  # the log likelihood ratio at four standard deviations


def evened(weighed: Weighed) -> Weighed:
    """For multiclass populations. A class whose share of labels is plainly its own is scaled up by itself."""
    rows, role = weighed.rows, weighed.rows["role"]
    if not (role == UNSAMPLED).any():
        return weighed
    groups, group = distinct(
        stratum=2 * rows["population"].astype(np.intp) + rows["side"], said=rows["class"]
    )
    in_sample, stratum = (role == SAMPLED) | (role == UNSAMPLED), groups["stratum"]
    due, seen, squares = (
        sums(group, weighed.measures[ALIGNED, measure] * in_sample, len(groups))
        for measure in (MASS, SEEN, SEEN_SQUARES)
    )
    usual, usual_weight = (
        ratio(sums(stratum, above, 0), sums(stratum, below, 0))[stratum]
        for above, below in ((seen, due), (squares, seen))
    )
    weight = np.maximum(usual_weight, ratio(squares, seen))
    apart = kl_div(ratio(seen, weight), ratio(due * usual, weight)) > _PLAIN_DIFFERENCE
    if not apart.any():
        return weighed

    of_the_rest = ratio(sums(stratum, seen * ~apart, 0), sums(stratum, due * ~apart, 0))[stratum]
    rate = np.where(apart, ratio(seen, due), of_the_rest)
    factor = np.where(role == SAMPLED, ratio(usual, rate, 1)[group], 1)
    powers = np.ones((weighed.measures.shape[1], 1))
    powers[[SQUARES, AMOUNT_SQUARES, SEEN_SQUARES]], powers[[MASS, MASS_AMOUNT]] = 2, 0
    blind = (apart & (seen == 0))[group] & (role == UNSAMPLED)
    doubt = np.maximum(rows["doubt"], blind * DOUBTS.index("flagged_unlabelled"))
    return Weighed(
        rows.replace(role=np.where(blind, BLIND, role), doubt=doubt), weighed.measures * factor**powers
    )
