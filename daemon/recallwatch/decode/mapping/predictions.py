"""The fields of a prediction."""

import math

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.decode.columns import Column
from recallwatch.decode.expressions.paths import Expression
from recallwatch.decode.fates import Fates
from recallwatch.decode.frames import Frame
from recallwatch.decode.mapping import convert
from recallwatch.decode.mapping.decisions import Decisions
from recallwatch.decode.mapping.fields import FieldReader
from recallwatch.decode.mapping.values import (
    ABSENT,
    ANY_OTHER,
    BAD_SCORE,
    MARKED_MISSING,
    NO_THRESHOLD,
    UNREADABLE,
)
from recallwatch.decode.scalars import is_absent, name_of
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.model.events import (
    MISSING_SEGMENT,
    NEGATIVE,
    POSITIVE,
    SMALLEST_SAMPLE_RATE,
    WITHDRAWN,
    Names,
    Predictions,
)
from recallwatch.model.score_direction import pointing_up

DEFAULT_MODEL = "default"
UNREADABLE_NAME = "(unreadable)"


class PredictionReader(FieldReader[Predictions]):
    def __init__(self, monitor: Monitor) -> None:
        stream, fields = monitor.predictions, monitor.predictions.fields
        names = ("model", "prediction", "score", "amount", "holdout_rate")
        paths = {name: getattr(fields, name) for name in names}
        for default, named in ("prediction", "score"), ("score", "amount"):
            # A column that the user names for one field is not read as another because of its name.
            if default not in fields.model_fields_set and paths[default] == paths[named]:
                paths[default] = None
        self._direction = stream.score_direction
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
        model = _names(self.column("model", frame), DEFAULT_MODEL)
        score = self._numbers("score", frame) if self.task == "binary" else None
        decisions = self._decide(frame, model, score)
        common = self._common(fates, now, decisions)
        self._reject_undecided(fates, decisions.state)
        flagged = decisions.state == POSITIVE
        return Predictions(
            **common,
            model=model,
            flagged=flagged,
            classes=decisions.classes,
            score=None if score is None else self._pointing_up(fates, score, flagged),
            amount=self._amounts(fates),
            holdout_rate=self._holdout_rates(fates),
            segments={
                name: _names(path.read(frame), MISSING_SEGMENT) for name, path in self._segments.items()
            },
        )

    def _threshold(self, *names: str) -> float | None:
        return next(
            (self._thresholds[name] for name in (*names, ANY_OTHER) if name in self._thresholds), None
        )

    def _decide(self, frame: Frame, model: Names, score: Floats | None) -> Decisions:
        def threshold_for_class(row: int, key: str) -> float | None:
            name = self.decisions.values.meaning(key).name or key
            return self._threshold(key, name, model.values[model.codes[row]])

        given = self.column("prediction", frame)
        decisions = self.decisions.read(given, threshold_for_class, model.codes)
        undecided = (decisions.state == ABSENT) | (decisions.state == MARKED_MISSING)
        if (null := decisions.state == WITHDRAWN).any():
            # A null leaves it to the score; a value that `values` maps to null does not.
            undecided |= null & given.mapped(is_absent, np.bool_)
            decisions.state[null & ~undecided] = UNREADABLE
        if not undecided.any():
            return decisions
        if self.task == "binary":
            scored = self._by_threshold(model, score)
        else:
            scored = self.decisions.read_scores(self.column("score", frame), threshold_for_class, model.codes)
        return decisions.replaced(undecided, scored)

    def _reject_undecided(self, fates: Fates, state: Ints) -> None:
        if ((state == NEGATIVE) | (state == POSITIVE)).all():
            return
        prediction, score = self._named("prediction"), self._named("score")
        absent = f"neither {prediction} nor {score} has a value"
        if self._direction == "confidence":
            absent = f"{prediction} has no value, and a score that is a confidence does not tell the decision"
        fates.reject(state == ABSENT, "missing_prediction", absent)
        self._reject_unknown("prediction", fates, state)
        subject = score if self.task == "binary" else "the score of a class"
        fates.reject(state == BAD_SCORE, "bad_score", f"{subject} is not a finite number")
        detail = "there is a score but no prediction. Set a `threshold` that covers it"
        fates.reject(state == NO_THRESHOLD, "no_threshold", detail)

    def _by_threshold(self, model: Names, score: Floats | None) -> Decisions:
        if score is None or self._direction == "confidence":
            return Decisions(np.full(len(model.codes), ABSENT, np.int8))
        threshold = np.array([self._threshold(name) for name in model.values], np.float64).take(model.codes)
        flagged = score <= threshold if self._direction == "lower" else score >= threshold
        state = flagged.astype(np.int8) + NEGATIVE
        state[np.isnan(threshold)] = NO_THRESHOLD
        state[np.isnan(score)] = ABSENT
        state[np.isinf(score)] = BAD_SCORE
        return Decisions(state)

    def _pointing_up(self, fates: Fates, score: Floats, flagged: Bools) -> Floats:
        """From here on a higher score means positive, and an unreadable one is none."""
        if (unreadable := np.isinf(score)).any():
            fates.note_gap(unreadable, "score", f"{self._named('score')} is not a finite number")
            score = np.where(unreadable, np.nan, score)
        return pointing_up(score, flagged, self._direction)

    def _holdout_rates(self, fates: Fates) -> Floats | None:
        if (rate := self._numbers("holdout_rate", fates.frame)) is None:
            return None
        bad = ((rate < SMALLEST_SAMPLE_RATE) & (rate != 0)) | (rate > 1)
        detail = f"{self._named('holdout_rate')} is neither 0 nor a number from {SMALLEST_SAMPLE_RATE:f} to 1"
        fates.reject(bad, "bad_holdout_rate", detail)
        return rate

    def _amounts(self, fates: Fates) -> Floats | None:
        if (amount := self._numbers("amount", fates.frame)) is None:
            if not self._needs_amount:
                return None
            amount = np.full(len(fates.frame), np.nan)
        return self._scaled(amount, fates, is_needed=np.full(len(amount), self._needs_amount))


def _names(column: Column, default: str) -> Names:
    codes, values = column.distinct()
    spellings = ("" if type(value) is float and math.isnan(value) else name_of(value) for value in values)
    return convert.names(codes, [UNREADABLE_NAME if name is None else name or default for name in spellings])
