"""Decoding a few events, and reading the result as plain values."""

import json
import math

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.decode.decoder import label_decoder, prediction_decoder
from recallwatch.decode.formats.schema_cache import waiting_for_schemas
from recallwatch.model.events import NEGATIVE, POSITIVE, WITHDRAWN, Labels, id_keys
from recallwatch.model.messages import Messages
from recallwatch.sources.files.chunks import Chunk
from tests.services.kafka import Record, encode

NOW = 1_780_000_000_000
STAMP = NOW - 60_000


def key_of(id):
    return int(id_keys([id.encode()])[0])


def messages(*events):
    records = [event if isinstance(event, Record) else Record(event) for event in events]
    return Messages(
        "topic",
        np.zeros(len(records), np.int32),
        np.arange(len(records)),
        np.array([STAMP if record.timestamp is None else record.timestamp for record in records], np.int64),
        [encode(record.value) for record in records],
        [encode(record.key) for record in records],
        [record.headers or [] for record in records],
    )


def predictions(**monitor):
    return prediction_decoder(Monitor(**monitor))


def labels(source=None, **monitor):
    monitor = Monitor(labels=[source or {}], **monitor)
    return label_decoder(monitor, monitor.labels[0])


def decoded_with_schemas(decoder, *events):
    return waiting_for_schemas(decoder.decode, messages(*events), NOW)


def from_table(decoder, table):
    return decoder.decode_chunk(Chunk(table, np.arange(len(table))), NOW).decoded


def rows(decoded):
    """One dict for each event. A column that is left out reads as it would if it were filled in."""
    events = decoded.events
    count = len(events)

    def numbers(column, default):
        return (
            [default] * count if column is None else [None if math.isnan(x) else x for x in column.tolist()]
        )

    def texts(names):
        assert len(set(names.values)) == len(names.values)
        return [names.values[code] for code in names.codes]

    columns = {name: getattr(events, name).tolist() for name in ("key", "time", "arrival")}
    columns["sample_rate"] = numbers(events.sample_rate, None)
    if events.classes is not None:
        tags = iter(texts(events.classes.names))
        columns["classes"] = [sorted(next(tags) for _ in range(length)) for length in events.classes.lengths]
    if isinstance(events, Labels):
        columns["label"] = [{POSITIVE: True, NEGATIVE: False, WITHDRAWN: None}[v] for v in events.value]
    else:
        columns |= {"model": texts(events.model), "flagged": events.flagged.tolist()}
        columns |= {"score": numbers(events.score, None), "amount": numbers(events.amount, None)}
        columns |= {name: texts(names) for name, names in events.segments.items()}
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def fate(decoder, event, field=None):
    """The event's row (or one field of it), its reason for rejection, or "filtered".

    Alone, and among copies of itself, which take the converters' paths for whole columns.
    """
    alone, many = (decoded_with_schemas(decoder, *[event] * count) for count in (1, 40))
    assert rows(many) == rows(alone) * 40
    assert len(alone.events) + len(alone.rejections) + alone.filtered == 1
    if len(alone.events):
        return rows(alone)[0][field] if field else rows(alone)[0]
    return alone.rejections[0].reason if alone.rejections else "filtered"


def with_field(name, spelt, **others):
    """A JSON message in which one field is spelt exactly so."""
    return json.dumps({**others, name: "?"}).replace('"?"', spelt)
