"""`report --items`: the items behind a count, from the records that the join remembers."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recallwatch.config.monitor import Monitor
from recallwatch.errors import UsageError
from recallwatch.estimate.estimator import Estimator
from recallwatch.estimate.evidence import Evidence
from recallwatch.estimate.label_flow import LabelFlow
from recallwatch.estimate.matrix import FN, FP, TN, TP
from recallwatch.model.arrays import Bools, Floats, Ints
from recallwatch.model.estimates import ALL, Outcomes
from recallwatch.model.events import NO_TIME, POSITIVE
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.score_direction import as_given
from recallwatch.model.time import spell_time
from recallwatch.present.words import counted, listed
from recallwatch.store.counts.counts import Counts
from recallwatch.store.counts.rows import Rows
from recallwatch.store.counts.tally import HELD_OUT
from recallwatch.store.join.codebook import Codebook, tags_of
from recallwatch.store.join.ids import ids_of
from recallwatch.store.join.joiner import Joiner
from recallwatch.store.join.records import AMOUNT_UNIT, Records
from recallwatch.store.join.resolve import UNLABELLED
from recallwatch.store.join.score_grid import NO_SCORE, decode_scores
from recallwatch.store.join.vocabulary import Vocabulary

WINDOW, MODEL, CLASS = "window", "model", "class"

_DECIDE_SILENCE = ("side", "truth")


class ItemList(NamedTuple):
    table: pa.Table  # oldest first
    notes: list[str]


def list_items(
    counts: Counts,
    joiners: Iterable[Joiner],
    outcome: str,
    where: Mapping[str, str],
    now: int,
    watermark: int | None,
) -> ItemList:
    """`where` may name a window, a model, a class, and a value for each segment field.

    A cluster has a joiner for each shard, each with its own codebook.
    """
    choice = _Choice(counts, where, Estimator(LabelFlow(counts, now, watermark)).evidence)
    parts = [_columns(counts.monitor, counts.codebook, Records(), Records())]
    forgotten_before = NO_TIME
    for joiner in joiners:
        book, forgotten_before = joiner.codebook, max(forgotten_before, joiner.frontier.time)
        for predictions, labels in joiner.everything():
            if (items := joiner.resolve(predictions, labels).items).size:
                items = items.take(choice.holds(items, book))
                items = items.take(choice.outcomes(items, book) == Outcomes._fields.index(outcome))
                parts.append(_columns(counts.monitor, book, items, labels))
    table = pa.concat_tables(parts)
    has_id = pc.not_equal(table["id"], "")
    notes = []
    if nameless := len(table) - (pc.sum(has_id).as_py() or 0):
        notes.append(
            f"The list leaves out {counted(nameless, 'item')} with no stored id. An id is kept only "
            "with a label, and only from the time that `keep_ids` was set."
        )
    if forgotten_before > max(choice.span.start, counts.feeds[PREDICTIONS].first_time or 0):
        notes.append(
            f"Items from before {spell_time(forgotten_before)} are counted, but no longer remembered."
        )
    table = table.filter(has_id)
    # Shorter ids come first, so that row 9 stands above row 10.
    order = pa.table({"time": table["time"], "length": pc.binary_length(table["id"]), "id": table["id"]})
    return ItemList(
        table.take(pc.sort_indices(order, [(name, "ascending") for name in order.column_names])), notes
    )


class _Choice:
    def __init__(self, counts: Counts, where: Mapping[str, str], evidence: Evidence) -> None:
        self._evidence, self._timeline, self._task = evidence, counts.timeline, counts.monitor.task
        self._names = {field: name for field, name in where.items() if field != WINDOW}
        fields, windows = self._fields(counts.codebook), evidence.cohorts.windows
        if strangers := self._names.keys() - fields.keys():
            raise UsageError(
                f"--where knows {listed([WINDOW, *fields])}, but not {min(strangers)!r}. "
                "To choose by another field, make it a segment"
            )
        for field, name in self._names.items():
            _refuse_if_unknown(field, name, fields[field][1])
        if (window := where.get(WINDOW, ALL)) not in windows:
            raise UsageError(
                f"there is no window {window!r}, only {listed([*windows])}. For files, add it with --window"
            )
        self.span = windows[window]

    def _fields(self, book: Codebook) -> dict[str, tuple[str, Vocabulary]]:
        """Each with its column, and the names of its codes."""
        fields = {MODEL: (MODEL, book.models)} | (
            {} if self._task == "binary" else {CLASS: (CLASS, book.classes)}
        )
        return fields | {field: (segment.column, segment.values) for field, segment in book.segments.items()}

    def _codes(self, book: Codebook) -> dict[str, int]:
        """By column. A shard may never have seen a name."""
        fields = self._fields(book)
        return {fields[field][0]: fields[field][1].code(name) or -1 for field, name in self._names.items()}

    def holds(self, items: Records, book: Codebook) -> Bools:
        """A shadow's predictions count only for that model."""
        held, codes = self.span.holds(self._timeline.starts(items["time"])), self._codes(book)
        codes.pop(CLASS, None)
        for column, code in (codes if MODEL in codes else codes | {"shadow": 0}).items():
            held &= items[column] == code
        return held

    def outcomes(self, items: Records, book: Codebook) -> Ints:
        """Each item's place in `Outcomes`."""
        if not items.size:
            return np.zeros(0, np.intp)
        cells = {"time": self._timeline.starts(items["time"])} | {
            name: items[name] for name in _DECIDE_SILENCE
        }
        cells["holdout"] = HELD_OUT * (items["holdout"] > 0)
        silence = self._evidence.mark(Rows(cells, {"count": np.ones(items.size)})).silence
        flagged, positive = items["flagged"] == 1, items["truth"] == POSITIVE
        is_right = positive
        if code := self._codes(book).get(CLASS):
            flagged, positive = (_has_class(items, prefix, code) for prefix in ("", "true_"))
            is_right = positive
        elif self._task != "binary":
            names = {name.removeprefix("true_") for name in items if name.startswith(("tags.", "true_tags."))}
            for name in ("class", "folded_class", *names):
                is_right = is_right & (items[name] == items[f"true_{name}"])
        outcome = np.where(flagged, np.where(is_right, TP, FP), np.where(positive, FN, TN))
        return np.where(silence > 0, silence, outcome)


def _refuse_if_unknown(field: str, name: str, names: Vocabulary) -> None:
    if not names.code(name):
        known = listed(sorted(filter(None, names.names[2:])) or ["none"])
        past_cap = ". Rarer ones are counted together as (other); `limits` sets how many have a name"
        raise UsageError(f"no item has {field}={name}; its values are {known}{past_cap * names.overflowed}")


def _has_class(items: Records, prefix: str, code: int) -> Bools:
    has: Bools = items[f"{prefix}class"] == code
    rows, codes = tags_of(items, f"{prefix}tags.")
    has[rows[codes == code]] = True
    return has


def _columns(monitor: Monitor, book: Codebook, items: Records, labels: Records) -> pa.Table:
    unlabelled = items["truth"] == UNLABELLED
    columns = {
        "id": pa.array(_ids(items, labels), pa.string()),
        "time": pa.array(items["time"], pa.timestamp("ms", "UTC"), mask=items["time"] == NO_TIME),
        "model": _names(items["model"], book.models),
    }
    if monitor.task == "binary":
        columns["prediction"] = pa.array(items["flagged"], pa.int8())
        columns["label"] = pa.array((items["truth"] == POSITIVE).astype(np.int8), mask=unlabelled)
        columns["score"] = pa.array(_scores(items, monitor.predictions.score_direction), from_pandas=True)
    else:
        for column, prefix in ("prediction", ""), ("label", "true_"):
            tags: list[list[str]] = [[] for _ in range(items.size)]
            for row, code in zip(*tags_of(items, f"{prefix}tags."), strict=True):
                tags[row].append(book.classes.name(code))
            joined = pa.array(["|".join(sorted(one)) for one in tags], pa.string())
            columns[column] = (
                joined if monitor.task == "multilabel" else _names(items[f"{prefix}class"], book.classes)
            )
    columns["amount"] = pa.array(items["amount"] / AMOUNT_UNIT, mask=items.lacks_amount)
    for field, segment in book.segments.items():
        columns[f"segment.{field}" if field in columns else field] = _names(
            items[segment.column], segment.values
        )
    return pa.table(columns)


def _ids(items: Records, labels: Records) -> list[str]:
    """A report keeps them with the predictions, and a daemon with the labels."""
    if "id.0" in items or "id.0" not in labels:
        return ids_of(items)
    named = labels.take((labels["id.0"] != 0) & np.isin(labels["key"], items["key"]))
    by_key = dict(zip(named["key"].tolist(), ids_of(named), strict=True))
    return [by_key.get(key, "") for key in items["key"].tolist()]


def _names(codes: Ints, names: Vocabulary) -> pa.Array:
    return pa.array(names.names, pa.string()).take(codes)


def _scores(items: Records, direction: str | None) -> Floats:
    """As they were given, to the six digits that every record has kept."""
    scores = np.where(items["score"] == NO_SCORE, np.nan, decode_scores(items["score"]))
    return np.array([float(f"{score:.6g}") for score in as_given(scores, items["flagged"] > 0, direction)])
