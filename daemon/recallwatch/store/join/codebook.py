"""Turns events into records, and remembers what the records' codes stand for."""

import msgspec
import numpy as np
from xxhash import xxh32_intdigest

from recallwatch.config.monitor import MOST_LABEL_SOURCES, Monitor
from recallwatch.errors import UsageError
from recallwatch.model.arrays import Ints
from recallwatch.model.events import Events, Labels, Predictions
from recallwatch.store.join.records import AMOUNT_UNIT, NEVER_LET_THROUGH, WEIGHT_UNIT, Records
from recallwatch.store.join.score_grid import encode_scores
from recallwatch.store.join.vocabulary import OTHER, Vocabulary


class Segment(msgspec.Struct):
    column: str  # never used twice, so that a field that comes back does not meet its old codes
    values: Vocabulary = msgspec.field(default_factory=Vocabulary)


class Codebook(msgspec.Struct):
    models: Vocabulary = msgspec.field(default_factory=Vocabulary)
    classes: Vocabulary = msgspec.field(default_factory=Vocabulary)
    segments: dict[str, Segment] = {}
    segments_made: int = 0
    sources: list[str] = []  # every source there ever was; the index is its code
    ranking: list[int] = []  # the codes of the configured sources, highest rank first
    combine: str | None = None  # the setting that the remembered items are counted under

    def configure(self, monitor: Monitor) -> None:
        self.sources += [name for name in monitor.source_names if name not in self.sources]
        if len(self.sources) > MOST_LABEL_SOURCES:
            raise UsageError(f"a monitor can have {MOST_LABEL_SOURCES} label sources, former ones included")
        self.ranking = [self.sources.index(name) for name in monitor.source_names]
        self.combine = monitor.combine
        for field in monitor.segments:
            if field not in self.segments:
                self.segments[field] = Segment(f"segment.{self.segments_made}")
                self.segments_made += 1
        self.segments = {field: self.segments[field] for field in monitor.segments}
        for name in monitor.shadow:
            self.models.admit(name)
        for name in (*(monitor.classes or ()), *filter(None, [monitor.negative_class])):
            self.classes.admit(name)

    def encode_predictions(self, events: Predictions, monitor: Monitor) -> Records:
        records, newest = self._encode(events, monitor), int(events.time.max())
        records["model"] = self.models.encode(events.model, monitor.limits.models, newest)
        if (folded := records["model"] == OTHER).any():
            records["folded_model"] = _hashes(events.model.values)[events.model.codes] * folded
        records["flagged"] = events.flagged.astype(np.int64)
        if monitor.shadow:
            shadow = np.array([name in monitor.shadow for name in events.model.values], np.int64)
            records["shadow"] = shadow[events.model.codes]
        if events.score is not None:
            records["score"] = encode_scores(events.score)
        if events.amount is not None:
            records["amount"] = np.rint(np.nan_to_num(events.amount) * AMOUNT_UNIT).astype(np.int64)
            if (lacking := np.isnan(events.amount)).any():
                records["no_amount"] = lacking.astype(np.int64)
        if (rate := events.holdout_rate) is not None:
            inverse = np.rint(WEIGHT_UNIT / np.where(rate > 0, rate, np.inf)).astype(np.int64)
            records["holdout"] = np.where(rate == 0, NEVER_LET_THROUGH, inverse)
        for field, segment in self.segments.items():
            if field in events.segments:
                cap = monitor.limits.segment_values
                records[segment.column] = segment.values.encode(events.segments[field], cap, newest)
        return records

    def encode_labels(self, events: Labels, source: str, monitor: Monitor) -> Records:
        records = self._encode(events, monitor)
        records["source"] = np.full(len(events), self.sources.index(source))
        records["value"] = events.value.astype(np.int64)
        records["lag"] = np.maximum(events.arrival - events.time, 0)
        if events.order is not None:
            records["order"] = np.nan_to_num(events.order).astype(np.int64)
        return records

    def model_identities(self, predictions: Records) -> Ints:
        """The hash of each model's name, which tells models apart even where the cap folds them."""
        known = _hashes([name or "" for name in self.models.names])[predictions["model"]]
        return np.where(predictions["model"] == OTHER, predictions["folded_model"], known)

    def class_identities(self, records: Records) -> list[Ints]:
        """Columns that order the classes by their names, since codes follow the order of reading."""
        if not records.class_columns:
            return []
        hashes = _hashes([name or "" for name in self.classes.names])
        named = hashes[records["class"]]
        rows, codes = tags_of(records)
        np.bitwise_xor.at(named, rows, hashes[codes])
        return [named, records["folded_class"]]

    def _encode(self, events: Events, monitor: Monitor) -> Records:
        records = Records(key=events.key, time=events.time.astype(np.int64, copy=False))
        if events.sample_rate is not None:
            records["weight"] = np.rint(np.nan_to_num(WEIGHT_UNIT / events.sample_rate)).astype(np.int64)
        if events.classes is not None:
            codes = self.classes.encode(events.classes.names, monitor.limits.classes, int(events.time.max()))
            rows = np.repeat(np.arange(len(events)), events.classes.lengths)
            if (folded := codes == OTHER).any():
                names = events.classes.names
                records["folded_class"] = np.zeros(len(events), np.int64)
                row, name = np.divmod(np.unique((rows << 32 | names.codes)[folded]), 1 << 32)  # each once
                np.bitwise_xor.at(records["folded_class"], row, _hashes(names.values)[name])
            if monitor.task == "multiclass":
                records["class"] = np.zeros(len(events), np.int64)
                records["class"][rows] = codes
            else:
                words = np.zeros((int(codes.max(initial=0)) // 64 + 1, len(events)), np.int64)
                np.bitwise_or.at(words, (codes // 64, rows), 1 << codes % 64)
                records.update({f"tags.{number}": word for number, word in enumerate(words)})
        return records


def tags_of(records: Records, prefix: str = "tags.") -> tuple[Ints, Ints]:
    """The row and class code of every tag that is set in the columns that start with `prefix`."""
    rows, codes = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    for name in (name for name in records if name.startswith(prefix)):
        at = np.flatnonzero(records[name])
        bits = records[name][at].view(np.uint64)
        while len(at):
            lowest = bits & -bits
            rows.append(at)
            codes.append(np.bitwise_count(lowest - 1).astype(np.int64) + 64 * int(name[len(prefix) :]))
            more = bits != lowest
            at, bits = at[more], (bits ^ lowest)[more]
    return np.concatenate(rows), np.concatenate(codes)


def _hashes(names: list[str]) -> Ints:
    return np.array([xxh32_intdigest(name.encode()) for name in names], np.int64)
