"""Predictions and labels as the join keeps them: whole-number columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recallwatch.model.arrays import Bools, Ints
from recallwatch.model.columns import absent_column, concatenate_columns, length_of, take_rows

AMOUNT_UNIT = 10_000  # amounts are whole ten-thousandths, so that sums are exact
WEIGHT_UNIT = 1024
NEVER_LET_THROUGH = 1  # stands for a hold-out rate of 0, whose inverse is no number

# A column is left out where it is all zeros, so each is declared here. Stored state depends on the names.
COLUMNS = {
    "key": "the hash of the id",
    "time": "the event's own time",
    "ahead": "how far that lies after the time at which it was written, if by over a minute",
    "edition": "see `editions`",
    "voids": "1 if it is no event, but a marker: see `editions`",
    "reading": "which pass through its topic gave it, or SENT",
    "weight": "1 / sample rate, in WEIGHT_UNIT; 0 if none was given",
    "class": "the code of the class, for multiclass",
    "tags.": "a bit for each class, 64 to a column, for multilabel",
    "folded_class": "the hash of a class that has no code; for tags, of those that are in no other column",
    "folded_class.": "the hash of each tag that has no code",
    "folded_class_more": "how many tags `folded_class` stands for, less one",
    # Of a prediction:
    "model": "the code of the model",
    "folded_model": "the hash of the model's name, if it has no code",
    "flagged": "1 if it was flagged",
    "shadow": "1 if its model does not decide",
    "score": "see `score_grid`",
    "score_cell": "see `score_cells`",
    "amount": "in AMOUNT_UNIT",
    "zero_amount": "1 if its amount was given as 0. Any other 0 means that it had none.",
    "segment.": "the code of a segment's value",
    "folded_segment.": "the hash of the value, if it has no code",
    "holdout": "1 / hold-out rate, in WEIGHT_UNIT, or NEVER_LET_THROUGH; 0 if none was given",
    "repeat": "1 if the same model has an earlier prediction for this item",
    "into_item": "its time less the start of its item",
    # Of a label:
    "claim": "CLAIMED or CLAIM_ONLY: see `items`",
    "source": "the code of its source",
    "value": "WITHDRAWN, NEGATIVE or POSITIVE",
    "id.": "see `ids`",
    "has_amount": "1 if it has an `amount` of its own",
    "stated_amount": "that amount in its own currency, where an exchange rate was applied",
    "lag": "arrival less time",
    "order": "what decides between labels of one time; 0 if none was given",
    # Added by `resolve`, and never stored:
    "status": "of a label: whether it found a prediction, and which kind",
    "truth": "UNLABELLED, NEGATIVE or POSITIVE",
    "true_class": "the `class` of the label that stands",
    "true_tags.": "its `tags.`",
    **{f"true_folded_class{kind}": f"its `folded_class{kind}`" for kind in ("", ".", "_more")},
    "unlike": "1 if the class is wrong, though the tables have one code for it and the true one",
    "sources": "a bit for each source that has a standing label",
    "dissent": "a bit for each of those whose label differs from the truth",
    "several": "AGREEING or DIFFERING, if the item has several decisions and there is no `combine`",
    "apart": "of a label past the horizon: its time less the prediction's",
    "side": "the decision that was acted on",
    "contested": "1 if it was passed, though some model flagged it",
    "champion": "the model to compare with, where the id has another",
    "folded_champion": "its `folded_model`",
    "champion_flagged": "that model's decision",
    "clock": "of a step: which of its two delays it stands for",
}


class Records(dict[str, NDArray[Any]]):
    def __missing__(self, name: str) -> NDArray[Any]:
        return absent_column(name, COLUMNS, self.size, np.uint64 if name == "key" else np.int64)

    @property
    def size(self) -> int:
        return length_of(self)

    @property
    def class_columns(self) -> list[str]:
        return sorted(name for name in self if name == "class" or name.startswith(("tags.", "folded_class")))

    @property
    def lacks_amount(self) -> Bools:
        lacking: Bools = self["amount"] == 0
        return lacking & (self["zero_amount"] == 0) if "zero_amount" in self else lacking

    def take(self, rows: Ints | Bools) -> "Records":
        return self if rows.dtype == bool and rows.all() else Records(take_rows(self, rows))


def concatenate(parts: Sequence[Records]) -> Records:
    parts = [part for part in parts if part.size]
    if len(parts) == 1:
        return parts[0]
    return Records(concatenate_columns(parts, [part.size for part in parts]))


def merge_by_key(parts: Sequence[Records]) -> Records:
    """Join parts that are each in key order. Rows of one key keep the order of their parts."""
    joined = concatenate(parts)
    if any(joined is part for part in parts):
        return joined
    return joined.take(np.argsort(joined["key"], kind="stable"))
