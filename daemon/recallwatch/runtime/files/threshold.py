"""The threshold that a report assumes where scores come without one."""

import math

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.decode.decoder import DecodedRows, Decoder, prediction_decoder
from recallwatch.errors import UsageError
from recallwatch.model.events import Predictions
from recallwatch.model.score_direction import as_given
from recallwatch.sources.files.chunks import Chunk
from recallwatch.sources.files.source import FileRows

ASSUMED_THRESHOLD = 0.5


class PredictionDecoding:
    def __init__(self, monitor: Monitor, *, may_assume: bool) -> None:
        self._monitor, self._may_assume = monitor, may_assume and monitor.threshold is None
        self.decoder = prediction_decoder(monitor)
        self.assumed = False

    def decode(self, rows: FileRows, now: int) -> DecodedRows[Predictions]:
        chunk, name = rows.chunk, rows.file.input.name
        found = self.decoder.decode_chunk(chunk, now)
        if lacking := next((one for one in found.decoded.rejections if one.reason == "no_threshold"), None):
            if not self._may_assume:
                raise UsageError(
                    f"{name}, {rows.file.unit} {chunk.lines[lacking.row]}: there is a score but no "
                    "prediction. Set a `threshold` that covers it"
                )
            seen = self.decoder.fields.decisions
            self.assumed, self.decoder = True, self._at(ASSUMED_THRESHOLD)
            self.decoder.fields.decisions = seen
            found = self.decoder.decode_chunk(chunk, now)
        if self.assumed and (stray := self._past_0_to_1(found.decoded.events, chunk, now)):
            raise UsageError(
                f"{name} has scores but no predictions, and {stray} is not within 0 to 1. "
                "Say from which score an item is flagged, with --threshold"
            )
        return found

    def _at(self, threshold: float) -> Decoder[Predictions]:
        return prediction_decoder(self._monitor.model_copy(update={"threshold": threshold}))

    def _past_0_to_1(self, events: Predictions, chunk: Chunk, now: int) -> str | None:
        if self._monitor.task == "binary":
            scores = np.zeros(0) if events.score is None else events.score
            scores = as_given(scores, True, self._monitor.predictions.score_direction)
            strays = scores[(scores < 0) | (scores > 1)]
            return next((f"the score {score:g}" for score in strays), None)

        # The scores of several classes are not kept, so this asks whether any lies between two thresholds.
        def tags(threshold: float) -> int:
            classes = self._at(threshold).decode_chunk(chunk, now).decoded.events.classes
            return len(classes.names.codes) if classes else 0

        within = tags(math.nextafter(1, 2)) == tags(math.inf) and tags(0) == tags(-math.inf)
        return None if within else "some score"
