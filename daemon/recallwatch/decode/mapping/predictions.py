"""The fields of a prediction."""

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.decode.columns import Column
from recallwatch.decode.expressions.paths import Expression
from recallwatch.decode.fates import Fates
from recallwatch.decode.mapping import convert
from recallwatch.decode.mapping.decisions import (
    ABSENT,
    ANY_OTHER,
    BAD_SCORE,
    NO_THRESHOLD,
    UNREADABLE,
    Decisions,
)
from recallwatch.decode.mapping.fields import FieldReader
from recallwatch.decode.scalars import MISSING, is_absent, name_of
from recallwatch.model.arrays import Floats
from recallwatch.model.events import (
    LARGEST_AMOUNT,
    MISSING_SEGMENT,
    NEGATIVE,
    POSITIVE,
    SMALLEST_SAMPLE_RATE,
    WITHDRAWN,
    Names,
    Predictions,
)

DEFAULT_MODEL = "default"
UNREADABLE_SEGMENT = "(unreadable)"


class PredictionReader(FieldReader[Predictions]):
    def __init__(self, monitor: Monitor) -> None:
        stream, fields = monitor.predictions, monitor.predictions.fields
        names = ("model", "prediction", "score", "amount", "holdout_rate")
        paths = {name: getattr(fields, name) for name in names}
        self._scale = stream.amount_scale
        if isinstance(self._scale, dict):
            self._scale = {currency.upper(): factor for currency, factor in self._scale.items()}
            paths["currency"] = fields.currency
        super().__init__(monitor, stream, paths)
        segment_paths = fields.segment_paths(monitor.segments)
        self._segments = {name: Expression(path) for name, path in segment_paths.items()}
        self.paths = self.paths | {
            name: path for name, path in segment_paths.items() if name not in self.paths
        }
        self.inputs += [path for segment in self._segments.values() for path in segment.inputs]
        self._expressions = self._segments | self._expressions
        threshold = monitor.threshold
        self._thresholds = threshold if isinstance(threshold, dict) else {ANY_OTHER: threshold}
        self._needs_amount = monitor.cost.uses_amount

    def read(self, fates: Fates, now: int, *, from_table: bool) -> Predictions:
        frame = fates.frame
        common = self._common(fates, now)
        model = self._models(fates)
        score = self._numbers("score", frame) if self.task == "binary" else None
        decisions = self._decide(fates, model, score)
        return Predictions(
            **common,
            model=model,
            flagged=decisions.state == POSITIVE,
            classes=decisions.classes,
            score=score,
            amount=self._amounts(fates),
            holdout_rate=self._holdout_rates(fates),
            segments={name: _segment(path.read(frame)) for name, path in self._segments.items()},
        )

    def _models(self, fates: Fates) -> Names:
        codes, values = self.column("model", fates.frame).distinct()
        spellings = [name_of(value) for value in values]
        if None in spellings:
            unreadable = np.array([spelling is None for spelling in spellings]).take(codes)
            fates.reject(unreadable, "bad_model", f"{self._named('model')} is neither text nor a number")
        return convert.names(codes, [spelling or DEFAULT_MODEL for spelling in spellings])

    def _threshold(self, *names: str) -> float | None:
        return next(
            (self._thresholds[name] for name in (*names, ANY_OTHER) if name in self._thresholds), None
        )

    def _decide(self, fates: Fates, model: Names, score: Floats | None) -> Decisions:
        def threshold_for_class(row: int, name: str) -> float | None:
            return self._threshold(name, model.values[model.codes[row]])

        given = self.column("prediction", fates.frame)
        decisions = self._decisions.read(given, threshold_for_class, model.codes)
        undecided = decisions.state == ABSENT
        if (null := decisions.state == WITHDRAWN).any():
            # A null leaves it to the score; a value that `values` maps to null does not.
            undecided |= null & given.mapped(is_absent, np.bool_)
        if score is not None:
            fates.reject(np.isinf(score), "bad_score", f"{self._named('score')} is not a finite number")
        if undecided.any():
            if self.task == "binary":
                scored = self._by_threshold(model, score)
            else:
                scores = self.column("score", fates.frame).objects()
                maps = [s if isinstance(s, dict) else MISSING for s in scores]
                scored = self._decisions.read(Column(maps), threshold_for_class, model.codes)
            decisions = decisions.replaced(undecided, scored)
        state = decisions.state
        if ((state != NEGATIVE) & (state != POSITIVE)).any():
            neither = f"neither {self._named('prediction')} nor {self._named('score')} is there"
            fates.reject(undecided & np.isin(state, (ABSENT, WITHDRAWN)), "missing_prediction", neither)
            fates.reject(
                np.isin(state, (UNREADABLE, WITHDRAWN)), "unknown_class", self._unknown_class("prediction")
            )
            fates.reject(state == BAD_SCORE, "bad_score", "the score of a class is not a finite number")
            fates.reject(
                state == NO_THRESHOLD, "no_threshold", "there is a score, but no prediction or threshold"
            )
        return decisions

    def _by_threshold(self, model: Names, score: Floats | None) -> Decisions:
        if score is None:
            return Decisions(np.full(len(model.codes), ABSENT, np.int8))
        threshold = np.array([self._threshold(name) for name in model.values], np.float64).take(model.codes)
        state = (score >= threshold).astype(np.int8) + NEGATIVE
        state[np.isnan(threshold)] = NO_THRESHOLD
        state[np.isnan(score)] = ABSENT
        return Decisions(state)

    def _holdout_rates(self, fates: Fates) -> Floats | None:
        if (rate := self._numbers("holdout_rate", fates.frame)) is None:
            return None
        bad = ((rate < SMALLEST_SAMPLE_RATE) & (rate != 0)) | (rate > 1)
        detail = f"{self._named('holdout_rate')} is neither 0 nor a number from {SMALLEST_SAMPLE_RATE:f} to 1"
        fates.reject(bad, "bad_holdout_rate", detail)
        return rate

    def _amounts(self, fates: Fates) -> Floats | None:
        if (amount := self._numbers("amount", fates.frame)) is None:
            return None
        scale: float | Floats
        if isinstance(factors := self._scale, dict):
            other = factors.get(ANY_OTHER, np.inf)
            currency = self.column("currency", fates.frame)
            scale = currency.mapped(
                lambda name: factors.get((name_of(name) or "").upper(), other), np.float64
            )
            if self._needs_amount:
                detail = f"{self._named('currency')} is not in `amount_scale`"
                fates.reject(np.isinf(scale) & ~np.isnan(amount), "bad_amount", detail)
        else:
            scale = factors
        with np.errstate(over="ignore", invalid="ignore"):
            amount = amount * scale
        if self._needs_amount:
            detail = f"{self._named('amount')} is not a number within ±{LARGEST_AMOUNT:g}"
            fates.reject(np.abs(amount) > LARGEST_AMOUNT, "bad_amount", detail)
        return np.where(np.abs(amount) <= LARGEST_AMOUNT, amount, 0)


def _segment(column: Column) -> Names:
    codes, values = column.distinct()
    spellings = [
        UNREADABLE_SEGMENT if name is None else name or MISSING_SEGMENT for name in map(name_of, values)
    ]
    return convert.names(codes, spellings)
