"""One metric of many groups at once: a value, any quantile, or the reason for neither."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.model.estimates import Estimate

Level: TypeAlias = Floats | float  # Several are given on a leading axis, as INTERVAL is.
INTERVAL = np.array([0.025, 0.975])[:, None, None]

# With these, the counts are not what they seem, so not even a bound holds.
UNBOUNDED = ("error_rates_contradicted", "holdout_contradicted", "several_decisions")
# Why the truth of some items cannot be estimated. Where several reasons apply, the last one is given.
_UNKNOWN = (
    *("too_early", "unlabelled_rate", "warming_up", "labels_follow_segment", "labels_follow_score"),
    *(
        "unlabelled_scores",
        "unlabelled_part",
        "only_confirmations",
        "flagged_unlabelled",
        "passed_unlabelled",
        "mixed_source",
    ),
    *(
        "holdout_too_small",
        "judge_too_noisy",
        "judge_uncorrected",
        "audits_not_random",
        "no_labels",
        "labels_thinned",
        "labels_missing",
        "labels_lost",
    ),
    *UNBOUNDED,
)
# Why a metric has no value even so.
_UNDEFINED = (
    *("no_predictions", "no_positives", "no_negatives", "nothing_flagged"),
    *("one_decision", "no_amounts", "amounts_missing", "one_class", "classes_folded"),
)
REASON_NAMES = np.array([None, *_UNKNOWN, *_UNDEFINED], object)
REASON_CODES: dict[str | None, int] = {name: code for code, name in enumerate(REASON_NAMES)}
# With these, the labels that are still to come can only show that the model is worse.
_ONE_SIDED = [
    REASON_CODES[name] for name in ("warming_up", "labels_missing", "passed_unlabelled", "too_early")
]


@dataclass(frozen=True)
class Estimates:
    """Arrays are by span and group."""

    value: Floats  # NaN where it is withheld
    reason: Ints  # 0, or why it is withheld, as an index into REASON_NAMES
    labels: Floats  # how many are behind it
    # The value that the metric is under with this probability. It holds where the value is withheld too,
    # by taking the worst or the best case. None for a metric that has no interval.
    quantiles: Callable[[Level], Floats] | None = None
    # Which end is the worst case: +1 for a cost, -1 for most ratios, 0 where waiting labels cut both ways.
    worse: int = -1

    @classmethod
    def of(
        cls,
        value: Floats,
        unknown: Ints,
        undefined: str | Ints,
        labels: Floats,
        quantiles: Callable[[Level], Floats] | None = None,
        worse: int = -1,
    ) -> "Estimates":
        """`unknown` is the reason that the labels give, and `undefined` that for a value that is NaN."""
        code = REASON_CODES[undefined] if isinstance(undefined, str) else undefined
        reason = np.where(unknown > 0, unknown, np.isnan(value) * code)
        return cls(np.where(reason > 0, np.nan, value), reason, labels, quantiles, worse)

    def unless_lacking(self, amounts: Bools) -> "Estimates":
        """Withheld where amounts are missing. Those count as 0, so a cost's lower quantiles still hold."""
        amounts = amounts & (self.reason != REASON_CODES["no_amounts"])  # which says more
        if not amounts.any():
            return self

        def quantiles(level: Level) -> Floats:
            return np.where(amounts & np.greater(level, 0.5), np.inf, self.quantile(level))

        return replace(
            self,
            value=np.where(amounts, np.nan, self.value),
            reason=np.where(amounts, REASON_CODES["amounts_missing"], self.reason),
            quantiles=quantiles if self.quantiles else None,
        )

    def quantile(self, level: Level) -> Floats:
        if self.quantiles is None:
            raise ValueError("this metric has no interval")
        return self.quantiles(level)

    def listed(self) -> list[Estimate]:
        """With 95% intervals, by span and then by group."""
        reason, none = self.reason, [None] * self.value.size
        ends: list[list[float | None]] = [none, none]  # type: ignore[list-item]
        if self.quantiles:
            lower, upper = self.quantiles(INTERVAL)
            hidden = (reason >= REASON_CODES[UNBOUNDED[0]]) | (reason == REASON_CODES["no_labels"])
            one_sided = np.isin(reason, _ONE_SIDED)
            ends = [
                _unless(hidden | one_sided & (self.worse < 0), np.fmin(lower, self.value)),
                _unless(hidden | one_sided & (self.worse > 0), np.fmax(upper, self.value)),
            ]
        return list(
            map(Estimate, _unless(reason > 0, self.value), *ends, REASON_NAMES[reason.ravel()].tolist())
        )


def _unless(hidden: Bools, numbers: Floats) -> list[float | None]:
    shown: list[float | None] = np.where(hidden, np.array(None), numbers).ravel().tolist()
    return shown
