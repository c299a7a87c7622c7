"""Whatever arrives, nothing raises, and each event reads as it would alone."""

import json
from dataclasses import replace
from unittest.mock import patch

import jmespath
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from recallwatch.decode.decoder import REJECTION_REASONS
from recallwatch.decode.expressions.paths import Expression
from recallwatch.decode.formats.payloads import Format
from recallwatch.decode.mapping import convert
from recallwatch.decode.scalars import MISSING
from recallwatch.sources.kafka.headers import FetchedHeaders
from recallwatch.sources.kafka.values import FetchedValues
from tests.decode.support import NOW, labels, messages, predictions, rows
from tests.services.kafka import Record

NAMES = [
    "id",
    "time",
    "model",
    "prediction",
    "score",
    "amount",
    "label",
    "shop",
    "items",
    "sample_rate",
    "arrived",
]
AWKWARD = [
    0,
    1,
    1.0,
    True,
    "1",
    "1.0",
    0.5,
    7,
    "7",
    "",
    "a",
    "\ud800",
    "\0",
    "[1",
    2**70,
    1e300,
    "2026-03-20",
]

scalars = st.sampled_from(AWKWARD) | st.none() | st.floats() | st.integers() | st.text(max_size=5)
values = (
    scalars | st.lists(scalars, max_size=3) | st.dictionaries(st.sampled_from(NAMES), scalars, max_size=3)
)
events = st.dictionaries(st.sampled_from(NAMES), values, max_size=3).map(
    lambda changes: {"id": "a", "score": 0.4, "prediction": 1, "label": 0, "shop": 1, **changes}
)
documents = events | st.builds(
    lambda outer, items: {**outer, "items": items}, events, st.lists(events | values, max_size=3)
)
payloads = st.one_of(
    documents.map(json.dumps),
    documents.map(json.dumps),
    st.builds(lambda text, cut: text[:cut] + text[cut + 1 :], events.map(json.dumps), st.integers(0, 60)),
    st.binary(max_size=8) | st.none() | values.map(json.dumps),
)
records = st.builds(Record, payloads, key=st.sampled_from([None, b"k", b"\xff", b'{"id": 1}']))

DECODERS = {
    "binary": predictions(threshold=0.5, segments=["shop", "items.id"], cost={"fn": {"amount": 1}}),
    "multiclass": predictions(task="multiclass"),
    "multilabel": predictions(task="multilabel", threshold={"id": 0.5}),
    "labels": labels({"values": {"a": 1, 7: None}, "withdraw": {"shop": 7}}),
    "tags": labels({"tombstones": "withdraw", "fields": {"id": "$key.id || id"}}, task="multilabel"),
    "expressions": predictions(
        segments=["to_string(shop)", "rows(score)", "lower(model)"],
        predictions={
            "each": "items",
            "filter": "shop != `1` || $message.score > `0.3`",
            "fields": {"id": ["id || $key", "$index"], "amount": "decimal(amount, `2`)"},
        },
    ),
}


@pytest.mark.parametrize("name", DECODERS)
@settings(max_examples=60)
@given(st.lists(records, max_size=8))
@example([Record({"id": "a", "prediction": 1}), Record({"id": "b", "prediction": 1, "amount": None})])
def test_messages(name, batch):
    decoder = DECODERS[name]
    alone = [decoder.decode(messages(record), NOW) for record in batch] * 5
    together = decoder.decode(messages(*batch * 5), NOW)
    assert rows(together) == [row for one in alone for row in rows(one)]
    assert together.filtered == sum(one.filtered for one in alone)
    assert [(r.row, r.reason) for r in together.rejections] == [
        (row, rejection.reason) for row, one in enumerate(alone) for rejection in one.rejections
    ]
    assert {rejection.reason for rejection in together.rejections} <= set(REJECTION_REASONS)
    assert all(len(one.events) + len(one.rejections) + one.filtered for one in alone)
    json.dumps(rows(together), ensure_ascii=False, allow_nan=False).encode()


def as_fetched(batch):
    """The same messages, with their values in one buffer, as a topic's reader gives them."""
    return replace(
        batch,
        values=FetchedValues.of(batch.values),
        headers=batch.headers and FetchedHeaders.of(batch.headers),
    )


def account(decoded):
    return rows(decoded), decoded.filtered, [(one.row, one.reason) for one in decoded.rejections]


@pytest.mark.parametrize("name", DECODERS)
@settings(max_examples=60)
@given(st.lists(records, min_size=1, max_size=3), st.sampled_from([11, 15]))
def test_slices_of_fetched_bytes_read_as_single_messages_do(name, batch, at_once):
    batch = messages(*(record for record in batch for _ in range(30)))
    expected = account(DECODERS[name].decode(batch, NOW))
    with patch.object(Format, "payloads_at_once", at_once):
        assert account(DECODERS[name].decode(as_fetched(batch), NOW)) == expected


@pytest.mark.parametrize(
    "halves",
    [
        ['{"id":"a","label":1,"x":{}', '{"id":"b","label":1}}'],
        ['{"id":"a","label":1,"x":"}', '{"}'],
        ['{"id":"a","label":1,"x":[{}', "{}]}"],
        ['{"id":"a","label":1,"x":', '{"id":"b"}}'],
    ],
)
def test_no_object_spans_two_messages(halves):
    two_in_one = '{"id":"c","label":1}{"id":"d","label":1}'
    decoded = labels().decode(as_fetched(messages(*halves, two_in_one)), NOW)
    assert account(decoded) == ([], 0, [(row, "malformed") for row in range(3)])


@settings(max_examples=400)
@given(
    st.from_regex(
        r"(20|19|26)[0-9]{2}-[01][0-9]-[0-3][0-9]"
        r"([T ][0-2][0-9](:[0-6][0-9](:[0-6][0-9]([.,][0-9]{0,10})?)?)?)?"
        r"(Z|[+-][0-2][0-9](:?[0-6][0-9])?)?",
        fullmatch=True,
    )
    | st.from_regex(r" ?[+-]?(0x|inf|nan)?[0-9_]{0,19}(\.[0-9]{0,4})?(e-?[0-9]{1,3})?", fullmatch=True)
)
def test_arrow_reads_text_as_python_does(text):
    for read in (convert.times, convert.numbers):
        expected = pytest.approx(read([text])[0], rel=0, abs=0, nan_ok=True)
        assert read([text] * 30)[0] == expected
        assert read(pa.array([text] * 30))[0] == expected


@pytest.mark.parametrize("odd", [None, "", "soon", 1_700_000_000, "2026-03-20 09:00:00", "é"])
@pytest.mark.parametrize("place", [0, 700, 999])
def test_one_odd_time_in_a_long_column(odd, place):
    column = [f"2026-03-20T09:00:00.{n:03}+01:00" for n in range(1000)]
    column[place] = odd
    expected = [convert.times([value])[0] for value in column]
    assert convert.times(column).tolist() == pytest.approx(expected, rel=0, abs=0, nan_ok=True)


@pytest.mark.parametrize(
    "text",
    [
        "id || shop",
        "id || shop || model",
        "[id, shop.id, items[0]]",
        "items[?id].shop",
        "shop.id.id || `0`",
        "*.id",
        "items[:2]",
    ],
)
@settings(max_examples=40)
@given(st.lists(documents, max_size=5))
def test_expressions_over_columns_agree_with_jmespath(text, batch):
    frame = labels().unselected(messages(*batch))
    found = [None if value is MISSING else value for value in Expression(text).read(frame).objects()]
    assert json.dumps(found) == json.dumps([jmespath.search(text, document) for document in batch])
