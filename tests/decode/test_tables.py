import json
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

from recallwatch.model.events import NO_TIME
from tests.decode.support import NOW, from_table, key_of, labels, messages, predictions, rows
from tests.services.kafka import Record

MOMENT = datetime(2026, 3, 20, tzinfo=UTC)
MILLISECONDS = int(MOMENT.timestamp()) * 1000


def decoded_rows(decoder, **columns):
    return rows(from_table(decoder, pa.table(columns)))


def test_text_columns_typed_columns_and_json_agree():
    events = [
        {
            "id": n,
            "time": f"2026-03-20T09:00:{n % 60:02}Z",
            "score": n / 100,
            "amount": n * 1.5 if n % 3 else None,
            "shop": n % 4 or None,
        }
        for n in range(100)
    ]
    decoder = predictions(threshold=0.5, segments=["shop"])
    expected = rows(decoder.decode(messages(*(Record(event, timestamp=NO_TIME) for event in events)), NOW))
    assert len(expected) == 100
    typed = pa.Table.from_pylist(events)
    text = pa.Table.from_pylist(
        [{k: "" if v is None else str(v) for k, v in event.items()} for event in events]
    )
    for table in (typed, text, pa.concat_tables([typed[:30], typed[30:]])):
        assert rows(from_table(decoder, table)) == expected
        assert rows(from_table(decoder, table[7:])) == expected[7:]
        assert rows(from_table(decoder, table[:0])) == []


@pytest.mark.parametrize(
    ("column", "id"),
    [
        (pa.array([2**64 - 1], pa.uint64()), str(2**64 - 1)),
        (pa.array([42.0]), "42"),
        (pa.array([Decimal("42.00")]), "42"),
        (pa.array(["007"]).dictionary_encode(), "007"),
        (pa.array(["007"], pa.string_view()), "007"),
        (pa.array([b"007"]), "007"),
        (pa.array([UUID(int=7).bytes], pa.uuid()), str(UUID(int=7))),
    ],
)
def test_ids_of_any_type(column, id):
    assert decoded_rows(labels(), id=column, label=[True])[0]["key"] == key_of(id)


@pytest.mark.parametrize(
    "column",
    [
        pa.array([MOMENT], pa.timestamp("ns", "Europe/Berlin")),
        pa.array([MOMENT], pa.timestamp("s")),
        pa.array([date(2026, 3, 20)]),
        pa.array([MILLISECONDS * 10**6]),
    ],
)
def test_times_of_any_type(column):
    assert decoded_rows(labels(), id=[1], label=[1], time=column)[0]["time"] == MILLISECONDS


@pytest.mark.parametrize("cells", [["", "1", None], [None, 1, None], [None, 1.0, None]])
def test_an_empty_label_cell_is_no_label(cells):
    decoded = from_table(labels(), pa.table({"id": [1, 2, None], "label": cells}))
    assert (decoded.events.key.tolist(), decoded.filtered, decoded.rejections) == ([key_of("2")], 2, [])


def test_a_table_with_no_label_column_is_rejected():
    decoded = from_table(labels(), pa.table({"id": [1], "truth": [1]}))
    assert [rejection.reason for rejection in decoded.rejections] == ["missing_label"]


def test_paths_reach_structs_lists_maps_and_flattened_columns():
    decoder = predictions(
        threshold=0.5, segments=["tags.k"], predictions={"fields": {"id": "pay.id", "score": "p[1]"}}
    )
    rest = {
        "p": [[0.1, 0.9], [0.2]],
        "tags": pa.array([[("k", "v")], None], pa.map_(pa.string(), pa.string())),
    }
    for ids in ({"pay": [{"id": "a"}, None]}, {"pay.id": ["a", ""]}):
        [row] = decoded_rows(decoder, **ids, **rest)
        assert (row["key"], row["score"], row["tags.k"]) == (key_of("a"), 0.9, "v")


def test_tags_as_a_list_column_or_as_json_in_a_cell():
    tags = [["a, b", "c"], []]
    for column in (tags, [json.dumps(one) for one in tags]):
        assert [
            row["classes"] for row in decoded_rows(labels(task="multilabel"), id=[1, 2], label=column)
        ] == tags


def test_filters_and_lists_of_events_serve_tables_too():
    decoder = labels({"each": "items", "filter": "$message.kind == 'a'"})
    items = [[{"id": 1, "label": 1}], [{"id": 2, "label": 0}, {"id": 3, "label": 1}]]
    assert [row["key"] for row in decoded_rows(decoder, kind=["b", "a"], items=items)] == [
        key_of("2"),
        key_of("3"),
    ]
