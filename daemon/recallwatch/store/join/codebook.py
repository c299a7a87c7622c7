"""Turns events into records, and remembers what the records' codes stand for."""

from collections.abc import Collection
from typing import NamedTuple

import msgspec
import numpy as np

from recallwatch.config.monitor import MOST_LABEL_SOURCES, Monitor
from recallwatch.errors import UsageError
from recallwatch.model.arrays import Floats, Ints, places_in_runs
from recallwatch.model.events import Events, Labels, Names, Predictions
from recallwatch.store.join.records import AMOUNT_UNIT, NEVER_LET_THROUGH, WEIGHT_UNIT, Records
from recallwatch.store.join.score_grid import encode_scores
from recallwatch.store.join.vocabulary import ABSENT, OTHER, Vocabulary, hashes

MOST_FOLDED_TAGS = 64  # An event that has more tags with no code keeps one hash for them all.


class Capped(NamedTuple):
    setting: str  # under `limits`
    field: str  # empty unless it is a segment's
    cap: int
    column: str
    vocabulary: Vocabulary
    pinned: Collection[str] = ()  # The settings name them, so they keep their places.

    @property
    def what(self) -> str:
        return f"values of {self.field}" if self.field else self.setting

    @property
    def hides_pinned_names(self) -> bool:
        return self.vocabulary.overflowed and not all(map(self.vocabulary.code, self.pinned))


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
    baseline: int = ABSENT  # the code of the model that a report is to compare the others with

    def configure(self, monitor: Monitor) -> None:
        self.sources += [name for name in monitor.source_names if name not in self.sources]
        if len(self.sources) > MOST_LABEL_SOURCES:
            raise UsageError(
                f"a monitor can have {MOST_LABEL_SOURCES} label sources, former ones included. "
                "Use a former source's name again, or start a monitor with a new name"
            )
        self.ranking = [self.sources.index(name) for name in monitor.source_names]
        self.combine = monitor.combine
        for field in monitor.segments:
            if field not in self.segments:
                self.segments[field] = Segment(f"segment.{self.segments_made}")
                self.segments_made += 1
        self.segments = {field: self.segments[field] for field in monitor.segments}
        for capped in self.capped(monitor):
            for name in capped.pinned:
                capped.vocabulary.admit(name)

    @property
    def vocabularies(self) -> list[Vocabulary]:
        return [self.models, self.classes, *(segment.values for segment in self.segments.values())]

    @property
    def codes(self) -> object:
        """A copy of what every code stands for, to compare with another."""
        return [(one.names[:], dict(one.in_records), one.overflowed) for one in self.vocabularies]

    def capped(self, monitor: Monitor) -> list[Capped]:
        limits, listed = monitor.limits, [*(monitor.classes or ()), *filter(None, [monitor.negative_class])]
        classes = dict.fromkeys([*listed, *sorted(monitor.named_classes)])
        return [
            Capped("models", "", limits.models, "model", self.models, monitor.shadow),
            Capped("classes", "", limits.classes, "class", self.classes, classes),
            *(
                Capped("segment_values", field, limits.segment_values, segment.column, segment.values)
                for field, segment in self.segments.items()
            ),
        ]

    def encode_predictions(self, events: Predictions, monitor: Monitor) -> Records:
        records = self._encode(events, monitor)
        records |= _encoded("model", events.model, self.models, monitor.limits.models)
        records["flagged"] = events.flagged.astype(np.int64)
        if monitor.shadow:
            shadow = np.array([name in monitor.shadow for name in events.model.values], np.int64)
            records["shadow"] = shadow[events.model.codes]
        if events.score is not None:
            records["score"] = encode_scores(events.score)
        if events.amount is not None:
            records["amount"] = _in_amount_units(events.amount)
            if (
                not records["amount"].all()
                and (zero := (records["amount"] == 0) & ~np.isnan(events.amount)).any()
            ):
                records["zero_amount"] = zero.astype(np.int64)
        if (rate := events.holdout_rate) is not None:
            inverse = np.rint(WEIGHT_UNIT / np.where(rate > 0, rate, np.inf)).astype(np.int64)
            records["holdout"] = np.where(rate == 0, NEVER_LET_THROUGH, inverse)
        for field, segment in self.segments.items():
            if field in events.segments:
                cap = monitor.limits.segment_values
                records |= _encoded(segment.column, events.segments[field], segment.values, cap)
        return records

    def encode_labels(self, events: Labels, source: str, monitor: Monitor) -> Records:
        records = self._encode(events, monitor)
        records["source"] = np.full(len(events), self.sources.index(source))
        records["value"] = events.value.astype(np.int64)
        records["lag"] = np.maximum(events.arrival - events.time, 0)
        if events.order is not None:
            records["order"] = np.nan_to_num(events.order).astype(np.int64)
        if events.amount is not None:
            records["amount"] = _in_amount_units(events.amount)
            records["has_amount"] = (~np.isnan(events.amount)).astype(np.int64)
        if events.stated_amount is not None:
            records["stated_amount"] = _in_amount_units(events.stated_amount)
        return records

    def in_table_codes(self, records: Records) -> Records:
        """With the codes that the tables use. Tags are left to the tally, since several may share a code."""
        columns = {
            **dict.fromkeys(("model", "champion"), self.models),
            **dict.fromkeys(("class", "true_class"), self.classes),
            **{segment.column: segment.values for segment in self.segments.values()},
        }
        coded = Records(records)
        for name, vocabulary in columns.items():
            if vocabulary.in_records and name in records:
                folded = "true_folded_class" if name == "true_class" else f"folded_{name}"
                coded[name] = vocabulary.table_codes(records[name], records[folded])
        if "class" in coded and "true_class" in coded and self.classes.overflowed:
            said, truth = (self._class_hashes(records, prefix) for prefix in ("", "true_"))
            coded["unlike"] = ((said != truth) & (coded["class"] == coded["true_class"])).astype(np.int64)
        return coded

    def class_names(self, record: Records, prefix: str) -> list[str]:
        """Of one record as it is stored."""
        codes = [*record[f"{prefix}class"].tolist(), *tags_of(record, f"{prefix}tags.")[1].tolist()]
        codes = [code for code in codes if code not in (ABSENT, OTHER)]
        folded = folded_tags_of(record, prefix)[1].tolist()
        in_tables = self.classes.table_codes(
            np.array([*codes, *[OTHER] * len(folded)], np.int64), np.array([*[0] * len(codes), *folded])
        )
        return sorted({self.classes.name(code) for code in in_tables.tolist()})

    def model_identities(self, predictions: Records) -> Ints:
        """The hash of each model's name, which tells models apart even where the cap folds them."""
        known = hashes(self.models.record_names)[predictions["model"]]
        return np.where(predictions["model"] == OTHER, predictions["folded_model"], known)

    def class_identities(self, records: Records) -> list[Ints]:
        """Columns that order the classes by their names, since codes follow the order of reading."""
        if not records.class_columns:
            return []
        named = self._class_hashes(records, "")
        rows, codes = tags_of(records)
        np.bitwise_xor.at(named, rows, hashes(self.classes.record_names)[codes])
        return [named, *(records[name] for name in records.class_columns if name.startswith("folded_"))]

    def segment_identities(self, predictions: Records) -> list[Ints]:
        """The same for the values of the segments."""
        identities = []
        for segment in (one for one in self.segments.values() if one.column in predictions):
            codes, of_row = np.unique(predictions[segment.column], return_inverse=True)
            known = hashes([segment.values.record_name(code) for code in codes.tolist()])[of_row]
            identities.append(
                np.where(codes[of_row] == OTHER, predictions[f"folded_{segment.column}"], known)
            )
        return identities

    def _class_hashes(self, records: Records, prefix: str) -> Ints:
        codes = records[f"{prefix}class"]
        return np.where(
            codes == OTHER, records[f"{prefix}folded_class"], hashes(self.classes.record_names)[codes]
        )

    def _encode(self, events: Events, monitor: Monitor) -> Records:
        records = Records(key=events.key, time=events.time.astype(np.int64, copy=False))
        if events.ahead is not None:
            records["ahead"] = np.nan_to_num(events.ahead).astype(np.int64)
        if events.reading is not None:
            records["reading"] = events.reading.astype(np.int64)
        if events.sample_rate is not None:
            records["weight"] = np.rint(np.nan_to_num(WEIGHT_UNIT / events.sample_rate)).astype(np.int64)
        if events.classes is not None:
            codes = self.classes.encode(events.classes.names, monitor.limits.classes)
            rows = np.repeat(np.arange(len(events)), events.classes.lengths)
            if (folded := codes == OTHER).any():
                names = events.classes.names
                row, name = np.divmod(np.unique((rows << 32 | names.codes)[folded]), 1 << 32)  # each once
                records |= _folded_classes(row, hashes(names.values)[name], len(events), monitor.task)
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


def folded_tags_of(records: Records, prefix: str) -> tuple[Ints, Ints, Ints]:
    """The row and hash of every class that has no code, and how many tags that hash stands for."""
    found = [np.zeros((3, 0), np.int64)]
    for name in records:
        if name.partition(".")[0] == f"{prefix}folded_class":
            rows = np.flatnonzero(records[name])
            more = records[f"{prefix}folded_class_more"][rows] * ("." not in name)
            found.append(np.array([rows, records[name][rows], 1 + more]))
    rows, folded, tags = np.hstack(found)
    return rows, folded, tags


def _in_amount_units(amounts: Floats) -> Ints:
    whole: Ints = np.rint(np.nan_to_num(amounts) * AMOUNT_UNIT).astype(np.int64)
    return whole


def _encoded(column: str, names: Names, vocabulary: Vocabulary, cap: int) -> dict[str, Ints]:
    codes = vocabulary.encode(names, cap)
    if not (folded := codes == OTHER).any():
        return {column: codes}
    return {column: codes, f"folded_{column}": hashes(names.values)[names.codes] * folded}


def _folded_classes(rows: Ints, folded: Ints, size: int, task: str) -> dict[str, Ints]:
    """`rows` is sorted. Hashes go into the columns in order, so that equal sets give equal records."""
    folded = folded[np.lexsort((folded, rows))]
    tags = np.bincount(rows, minlength=size)
    as_one = tags[rows] > (MOST_FOLDED_TAGS if task == "multilabel" else 0)
    columns: dict[str, Ints] = {}
    if as_one.any():
        columns["folded_class"] = np.zeros(size, np.int64)
        np.bitwise_xor.at(columns["folded_class"], rows[as_one], folded[as_one])
    if (tags > MOST_FOLDED_TAGS).any():
        columns["folded_class_more"] = np.where(tags > MOST_FOLDED_TAGS, tags - 1, 0)
    rows, folded = rows[~as_one], folded[~as_one]
    places = places_in_runs(rows)
    each = np.zeros((int(places.max(initial=-1)) + 1, size), np.int64)
    each[places, rows] = folded
    return columns | {f"folded_class.{place}": column for place, column in enumerate(each)}
