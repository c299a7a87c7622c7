"""Which file holds what, and what joins a label to its prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from recallwatch.config.expressions import plain_path
from recallwatch.config.monitor import Monitor
from recallwatch.config.streams import LabelSource, PredictionStream, StreamSettings
from recallwatch.decode.decoder import Decoder, stream_decoder
from recallwatch.decode.frames import split_root
from recallwatch.decode.mapping.ambiguity import Ambiguity, Remedy
from recallwatch.errors import UsageError
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.runtime.files.account import fields_of
from recallwatch.runtime.files.advice import Advice
from recallwatch.sources.files.chunks import RowFile, Wish
from recallwatch.sources.files.inputs import STANDARD_INPUT
from recallwatch.sources.files.reading import FileOrTable, Spelling, open_parts
from recallwatch.sources.files.source import FileStreams
from recallwatch.sources.files.tables import differ_in_order
from recallwatch.sources.source import StreamId

ROW = "$row"
BY_ROW = f"--id '{ROW}'"

Stream = TypeVar("Stream", PredictionStream, LabelSource)


@dataclass(frozen=True)
class Layout:
    monitor: Monitor  # with the fields as they are to be read in these files
    files: list[FileStreams]
    label_is_column: bool  # each row holds a prediction and its label
    notes: list[str]
    may_be_empty: bool = False

    @property
    def is_numbered(self) -> bool:
        return any(ROW in stream.fields.id for stream in self.monitor.streams.values())


def lay_out(
    name: str, monitor: Monitor, given: Sequence[FileOrTable], spelling: Spelling, scratch: Path
) -> Layout:
    """`given` has the predictions, and then the labels of each source."""
    if sum(isinstance(one, str) and one == STANDARD_INPUT for one in given) > 1:
        raise UsageError(f"standard input ({STANDARD_INPUT}) can stand for one file only")
    predictions, *labels = given
    if len(labels) > len(monitor.labels) > 1:
        raise UsageError(
            f"{len(labels)} label files are too many for the sources {', '.join(monitor.source_names)}. "
            "Give the parts of one source as a folder, or as a pattern in quotes"
        )
    # With a filter, labels and predictions are rows of their own in the one file.
    label_is_column = not labels and not monitor.labels[0].filter
    monitor = _with_label_as_column(monitor) if label_is_column else monitor
    opened = partial(_opened, name, monitor, spelling, scratch)
    files = [opened([PREDICTIONS] if labels else [PREDICTIONS, monitor.source_names[0]], [predictions])]
    by_source = [labels] if labels and len(monitor.labels) == 1 else [[one] for one in labels]
    files += [opened([source], parts) for source, parts in zip(monitor.source_names, by_source, strict=False)]
    without = monitor.source_names[max(len(labels), 1) :]
    notes = [f"No file was given for {', '.join(without)}, so those labels are missing."] if without else []
    return Layout(monitor, files, label_is_column, notes)


def lay_out_stream(
    stream: StreamId,
    monitor: Monitor,
    given: Sequence[FileOrTable],
    spelling: Spelling,
    scratch: Path,
    *,
    may_be_empty: bool = False,
) -> Layout:
    """The parts of one stream, with no file for any other."""
    file = _opened(stream.monitor, monitor, spelling, scratch, [stream.name], given)
    return Layout(monitor, [file], False, [], may_be_empty)


def _opened(
    name: str,
    monitor: Monitor,
    spelling: Spelling,
    scratch: Path,
    streams: list[str],
    given: Sequence[FileOrTable],
) -> FileStreams:
    decoders = [stream_decoder(monitor, stream) for stream in streams]
    wish = _wish(monitor, decoders, [monitor.streams[stream] for stream in streams])
    parts = [part for one in given for part in open_parts(one, streams[0], wish, spelling, scratch)]
    return FileStreams([StreamId(name, stream) for stream in streams], parts, wish)


def with_rows_as_ids(layout: Layout, advice: Advice) -> Layout:
    """Where no file has an id, the number of each row stands for one."""
    monitor, (predictions, *labels) = layout.monitor, layout.files
    streams = zip(monitor.streams.values(), layout.files, strict=False)
    if not all(_lacks_id(stream, file.parts[0]) for stream, file in streams):
        return layout
    own = predictions.parts[0]
    if layout.label_is_column:
        note = f"{own.input.name} has no id, so each row counts as an item of its own."
    elif labels:
        for file in labels:
            _refuse_if_joined_otherwise(own, file.parts[0], monitor, advice)
        note = "The files have no id, so their rows are paired in order."
    else:
        return layout
    numbered = {"predictions": _numbered(monitor.predictions), "labels": list(map(_numbered, monitor.labels))}
    return replace(layout, monitor=monitor.model_copy(update=numbered), notes=[*layout.notes, note])


def _lacks_id(stream: PredictionStream | LabelSource, file: RowFile) -> bool:
    if stream.fields.id != "id" or not file.fields:
        return False
    if stream.each:
        inner = [field for field in file.fields if field.startswith(f"{stream.each}[0].")]
        return bool(inner) and f"{stream.each}[0].id" not in inner
    return "id" not in file.fields and (
        isinstance(stream, LabelSource) or "id" not in stream.fields.model_fields_set
    )


def _refuse_if_joined_otherwise(
    predictions: RowFile, labels: RowFile, monitor: Monitor, advice: Advice
) -> None:
    """If both files have further columns, one of those may be the id, and the rows in another order."""
    if differ_in_order(predictions, labels):
        raise UsageError(
            "the two tables have no id, and the same index in different orders. To pair their rows by the "
            "index, give each `rename_axis('id')`. To pair them by their places, give id='$row'"
        )
    if _row_names_differ_in_order(predictions, labels):
        raise UsageError(
            f"{predictions.input.name} and {labels.input.name} have no id, and their first columns, which "
            "have no header, hold the same values in different orders. To pair the rows by those, head both "
            f"columns with id. To pair them by their places, give {BY_ROW}"
        )
    fields = monitor.predictions.fields
    verdicts = {fields.prediction, fields.score, *(source.fields.label for source in monitor.labels)}
    if all(set(file.fields) - verdicts for file in (predictions, labels)):
        has = "; ".join(f"{file.input.name} has {fields_of(file)}" for file in (predictions, labels))
        remedies = [
            Remedy("To name the field that joins them", "--id FIELD", ""),
            Remedy("If the labels call it something else", "--label-id FIELD", ""),
            Remedy("If the files go row by row", BY_ROW, ""),
        ]
        raise UsageError(advice.message(Ambiguity(f"neither file has a field 'id': {has}", remedies)))


def _row_names_differ_in_order(*files: RowFile) -> bool:
    from recallwatch.sources.files.delimited import Delimited

    named = [file for file in files if isinstance(file, Delimited) and file.has_row_names]
    if len(named) < len(files):
        return False
    one, other = (file.row_names() for file in named)
    return not one.equals(other) and bool(one.sort().equals(other.sort()))


def _numbered(stream: Stream) -> Stream:
    return _with_fields(stream, id=[ROW, "$index"] if stream.each else ROW)


def _with_fields(stream: Stream, **paths: object) -> Stream:
    return stream.model_copy(update={"fields": stream.fields.model_copy(update=paths)})


def _with_label_as_column(monitor: Monitor) -> Monitor:
    """The label has the id of its row and, unless one is set, the time."""
    predictions, (source, *others) = monitor.predictions, monitor.labels
    label = source.fields.label
    if label.startswith("`"):
        raise UsageError(
            f"every event of {monitor.source_names[0]} has the same label, so it needs a file of its own"
        )
    for field in (name for name in ("prediction", "score") if getattr(predictions.fields, name) == label):
        if field not in predictions.fields.model_fields_set:
            predictions = _with_fields(predictions, **{field: None})
        elif "label" not in source.fields.model_fields_set:
            raise UsageError(
                f"the column {label!r} would be both the {field} and the truth, so every model would "
                "look perfect. "
                "Name the column with the truth with --label, or give a file of labels"
            )
    shared = {"id", "time"} - (source.fields.model_fields_set - {"id"})
    source = _with_fields(source, **{key: getattr(predictions.fields, key) for key in shared})
    # A label is unmatched here only if its own row was rejected, which is told of the prediction.
    source = source.model_copy(update={"each": predictions.each, "unmatched": source.unmatched or "ignore"})
    return monitor.model_copy(update={"predictions": predictions, "labels": [source, *others]})


def _wish(monitor: Monitor, decoders: list[Decoder[Any]], streams: Sequence[StreamSettings]) -> Wish:
    """A column may hold a whole object, or be named after a path into one."""

    def columns(paths: Sequence[Sequence[str | int]]) -> set[str]:
        return {".".join(map(str, path[:length])) for path in paths for length in range(1, len(path) + 1)}

    inputs = [split_root(path)[1] for decoder in decoders for path in decoder.inputs]
    fields = [field for decoder in decoders for field in decoder.paths.items()]
    fields += [
        ("segment", path) for path in monitor.predictions.fields.segment_paths(monitor.segments).values()
    ]
    verdicts = (
        [
            plain_path(path) or ()
            for field, path in one.paths.items()
            if field in ("prediction", "score", "label")
        ]
        for one in decoders
    )
    needed = list(filter(None, map(columns, verdicts)))
    empty_is_verdict = any("" in stream.values or stream.separator is not None for stream in streams)
    return Wish(
        columns(inputs),
        fields,
        needed,
        yes_or_no=monitor.task == "binary",
        may_be_empty=set().union(*needed) if empty_is_verdict else set(),
        rows_are_events=not any(stream.each for stream in streams),
    )
