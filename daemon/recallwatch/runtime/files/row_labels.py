"""Labels that stand in the rows of the predictions."""

from dataclasses import replace

from recallwatch.config.streams import LabelSource, PredictionStream
from recallwatch.errors import UsageError
from recallwatch.model.events import WITHDRAWN, Decoded, Labels
from recallwatch.runtime.files.chunks import only

# A row with no label is an unlabelled prediction, and the other two are told of the prediction.
NO_FAULT_OF_THE_LABEL = ("missing_label", "malformed", "missing_id")


def as_column(source: LabelSource, name: str, predictions: PredictionStream) -> LabelSource:
    """The label has the id of its row and, unless one is set, the time."""
    if source.fields.label.startswith("`"):
        raise UsageError(f"every event of {name} has the same label, so it needs a file of its own")
    shared = {"id", "time"} - (source.fields.model_fields_set - {"id"})
    fields = source.fields.model_copy(update={key: getattr(predictions.fields, key) for key in shared})
    return source.model_copy(update={"fields": fields, "each": predictions.each})


def labels_given(decoded: Decoded[Labels]) -> Decoded[Labels]:
    """A null withdraws nothing here: another model's row may hold the item's label."""
    own = [one for one in decoded.rejections if one.reason not in NO_FAULT_OF_THE_LABEL]
    decoded = replace(decoded, rejections=own, filtered=decoded.filtered + len(decoded.rejections) - len(own))
    return only(decoded, decoded.events.value != WITHDRAWN)
