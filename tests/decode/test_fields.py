import numpy as np
import pytest

from recallwatch.decode.decoder import MOST_EVENTS_IN_MESSAGE
from recallwatch.decode.formats.payloads import LARGEST_MESSAGE
from recallwatch.model.events import FUTURE_TOLERANCE, MISSING_SEGMENT, NO_TIME
from tests.decode.support import NOW, STAMP, fate, key_of, labels, messages, predictions, rows, with_field
from tests.services.kafka import Record

MARCH_20 = 1_773_997_200_000  # 2026-03-20 09:00:00 UTC
EVENT = {"id": "a", "prediction": 1}


@pytest.mark.parametrize(
    ("spelt", "id"),
    [
        *[(spelt, "42") for spelt in ("42", "42.0", '"42"', "4.2e1", '"42.0"')],
        ("0", "0"),
        ("-7", "-7"),
        ('"007"', "007"),
        ('"1.10"', "1.10"),
        ('"é"', "é"),
        *[(str(large), str(large)) for large in (2**63, 2**64 + 1, 10**30 + 1)],
    ],
)
def test_an_id_is_its_text(spelt, id):
    assert fate(predictions(), with_field("id", spelt, prediction=1), "key") == key_of(id)


@pytest.mark.parametrize("spelt", ['""', "null", "true", "{}", "[1]", "NaN", "9.007199254740993e15"])
def test_what_is_no_id_is_rejected(spelt):
    assert fate(predictions(), with_field("id", spelt, prediction=1)) == "missing_id"


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        ("2026-03-20T09:00:00Z", MARCH_20),
        ("2026-03-20t09:00:00z", MARCH_20),
        ("2026-03-20 09:00:00", MARCH_20),
        ("2026-03-20 09:00:00 UTC", MARCH_20),
        ("2026-03-20T11:00:00+02:00", MARCH_20),
        ("2026-03-20T03:30:00-0530", MARCH_20),
        ("20260320T090000Z", MARCH_20),
        ("2026-03-20", MARCH_20 - 9 * 3_600_000),
        ("2026-03-20T09:00:00.123999999Z", MARCH_20 + 123),
        (1_773_997_200, MARCH_20),
        (1_773_997_200.123, MARCH_20 + 123),
        (MARCH_20 + 123, MARCH_20 + 123),
        (1_773_997_200_123_456, MARCH_20 + 123),
        (1_773_997_200_123_000_000, MARCH_20 + 123),
        ("1773997200123456789", MARCH_20 + 123),
        (None, STAMP),
        (0, STAMP),
        (STAMP + FUTURE_TOLERANCE, STAMP + FUTURE_TOLERANCE),
        (STAMP + FUTURE_TOLERANCE + 1, "future_time"),
        # Other units, which count only where they give a date shortly before the record's own.
        ("1970-01-21T12:46:37.200Z", MARCH_20),
        (1_773_997.2, MARCH_20),
        *[(day, MARCH_20 - 9 * 3_600_000) for day in (20_532, 20_260_320, "20260320")],
        *[(unlikely, "bad_time") for unlikely in (5, 15_000, 20_260_230, 20_190_320, 202_603_200_900)],
        ("2611-01-01T00:00:00Z", "future_time"),  # as nanoseconds in 64 bits, it wraps to 2026
        *[
            (bad, "bad_time")
            for bad in ("2026-02-30", "03/04/2026", "0001-01-01T00:00:00Z", -5, True, {}, 1e300)
        ],
    ],
)
def test_times(time, expected):
    assert fate(predictions(), {**EVENT, "time": time}, "time") == expected


def test_a_timestamp_in_seconds_is_read_as_such():
    assert fate(predictions(), Record(EVENT, timestamp=MARCH_20 // 1000), "time") == MARCH_20
    assert fate(predictions(), Record(EVENT, timestamp=5), "time") == "bad_time"
    assert fate(predictions(), Record({**EVENT, "time": MARCH_20}, timestamp=5), "arrival") == MARCH_20


@pytest.mark.parametrize(("hours_ahead", "counted"), [(2, 1), (30, 1), (24 * 400, 0)])
def test_a_label_that_is_dated_ahead_has_one_fate_whenever_it_is_read(hours_ahead, counted):
    label = messages({"id": 1, "label": 1, "time": STAMP + hours_ahead * 3_600_000})
    for read_at in (STAMP, STAMP + 500 * 86_400_000):
        assert len(labels(horizon="1d").decode(label, read_at).events) == counted


def test_every_millisecond_survives_every_unit():
    expected = list(range(MARCH_20, MARCH_20 + 1000))
    for times in (
        [t / 1000 for t in expected],
        [t * 10**6 for t in expected],
        [t * 1000 + 999 for t in expected],
    ):
        decoded = predictions().decode(messages(*({**EVENT, "time": time} for time in times)), NOW)
        assert decoded.events.time.tolist() == expected


@pytest.mark.parametrize(
    ("fields", "timestamp", "time", "arrival"),
    [
        ({"time": MARCH_20}, STAMP, MARCH_20, STAMP),
        ({"time": MARCH_20}, NOW + 10**9, MARCH_20, NOW),
        ({"time": MARCH_20}, NO_TIME, MARCH_20, MARCH_20),
        ({"time": MARCH_20, "arrived": MARCH_20 + 5}, NO_TIME, MARCH_20, MARCH_20 + 5),
        ({"time": MARCH_20, "arrived": "by train"}, STAMP, MARCH_20, STAMP),
        ({}, NO_TIME, NO_TIME, NO_TIME),
        ({}, -1, NOW, NOW),
    ],
)
def test_arrival(fields, timestamp, time, arrival):
    row = fate(labels(), Record({"id": 1, "label": 1, **fields}, timestamp=timestamp))
    assert (row["time"], row["arrival"]) == (time, arrival)


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        *[(yes, True) for yes in (1, 1.0, True, "1", "1.0", "TRUE", " Yes ")],
        *[(no, False) for no in (0, 0.0, False, "0", "0.0", "false", "NO")],
        (None, None),
        *[(bad, "unknown_class") for bad in (2, -1, 0.5, "maybe", [], {})],
        *[(gap, "filtered") for gap in ("", "NA", "<NA>", float("nan"))],
    ],
)
def test_labels(label, expected):
    assert fate(labels(), {"id": 1, "label": label}, "label") == expected


def test_a_missing_label_is_no_withdrawal():
    assert fate(labels(), {"id": 1}) == "missing_label"
    assert fate(labels({"fields": {"label": "review.fraud"}}), {"id": 1, "review": None}) == "missing_label"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"score": 0.7}, True),  # as a float32 it would lie below the threshold
        ({"score": float(np.nextafter(0.7, 0))}, False),
        ({"score": "0.9"}, True),
        ({"score": 0.9, "prediction": 0}, False),
        ({"score": 0.9, "prediction": None}, True),
        ({"score": None, "prediction": 1}, True),
        ({"score": 0.9, "prediction": "unparseable"}, "unknown_class"),
        ({"score": 0.9, "prediction": ""}, True),
        ({}, "missing_prediction"),
        *[
            ({"score": bad}, "bad_score")
            for bad in (float("nan"), float("inf"), "NaN", "high", True, 10**400)
        ],
        ({"score": float("nan"), "prediction": 1}, True),
    ],
)
def test_the_flag(fields, expected):
    assert fate(predictions(threshold=0.7), {"id": 1, **fields}, "flagged") == expected


def test_thresholds_by_model():
    def flags(threshold):
        decoder = predictions(threshold=threshold)
        return [fate(decoder, {"id": 1, "score": 0.5, "model": model}, "flagged") for model in (7, "b", None)]

    assert flags(None) == ["no_threshold"] * 3
    assert flags({7: 0.5, "default": 0.6}) == [True, "no_threshold", False]
    assert flags({"7": 0.6, "*": 0.1}) == [False, True, True]


def test_segment_values_are_safe_and_appear_once():
    spellings = {
        "7": [7, "7", 7.0, " 7 "],
        "1": [1],
        "true": [True, "true"],
        MISSING_SEGMENT: [None, "", float("nan")],
        "(unreadable)": [{}, [1]],
        "a\ufffd": ["a\ud800", "a\udfff", "a\0"],
        'a"\n\\b': ['a"\n\\b'],
    }
    values = [
        *(value for values in spellings.values() for value in values),
        "x" * 9999 + "a",
        "x" * 9999 + "b",
    ]
    decoded = predictions(segments=["shop"]).decode(messages(*({**EVENT, "shop": v} for v in values)), NOW)
    *found, long, other_long = (row["shop"] for row in rows(decoded))
    assert found == [name for name, values in spellings.items() for _ in values]
    assert len(long) == len(other_long) == 200
    assert long != other_long


@pytest.mark.parametrize("bad", ["much", 1e14, float("nan"), {}, None])
def test_a_bad_amount_is_unknown_and_loses_no_event(bad):
    assert fate(predictions(), {**EVENT, "amount": bad}, "amount") is None
    assert fate(predictions(cost={"fn": {"amount": 1}}), {**EVENT, "amount": bad}, "amount") is None
    by_class = predictions(task="multiclass", cost={"matrix": {"a": {"b": {"amount": 1}}}})
    assert fate(by_class, {"id": "x", "prediction": "a", "amount": bad}, "amount") is None


@pytest.mark.parametrize("bad", [0, 1.5, -1, "often"])
def test_a_bad_sample_rate_is_none_and_loses_no_event(bad):
    assert fate(predictions(unlabelled="unknown"), {**EVENT, "sample_rate": bad}, "sample_rate") is None
    assert fate(predictions(unlabelled="unknown"), {**EVENT, "sample_rate": 0.02}, "sample_rate") == 0.02


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (None, "tombstone"),
        *[
            (bad, "malformed")
            for bad in (b"", b"{", b"[]", b"7", b"null", b"\xff\xfe\xfd", b'{"id":1}{"id":2}')
        ],
        (b"\0\0\0\0\1{}", "malformed"),
        pytest.param(with_field("x", "[" * 10**5 + "]" * 10**5, **EVENT), "too_large", id="deep"),
    ],
)
def test_a_bad_message_leaves_its_neighbours_alone(message, reason):
    decoded = predictions().decode(messages(EVENT, message, {**EVENT, "id": "b"}), NOW)
    assert [(rejection.row, rejection.reason) for rejection in decoded.rejections] == [(1, reason)]
    assert decoded.events.key.tolist() == [key_of("a"), key_of("b")]


@pytest.mark.parametrize("spelt", ["NaN", '"cut in an emoji \\ud83d"', "1e999", "[" * 200 + "]" * 200])
def test_an_odd_field_that_is_not_read_loses_nothing(spelt):
    assert fate(predictions(), with_field("other", spelt, **EVENT), "flagged") is True


def test_limits_hold_to_the_byte_and_to_the_event():
    at_limit = b'{"id":1,"prediction":1}'.ljust(LARGEST_MESSAGE)
    decoded = predictions().decode(messages(at_limit + b" ", at_limit), NOW)
    assert (len(decoded.events), [(r.row, r.reason) for r in decoded.rejections]) == (1, [(0, "too_large")])

    decoder = predictions(
        predictions={"each": "flags", "fields": {"id": ["$message.id", "$index"], "prediction": "@"}}
    )
    full = {"id": "x" * 10**6, "flags": [1] * MOST_EVENTS_IN_MESSAGE}
    decoded = decoder.decode(messages({**full, "flags": [1, *full["flags"]]}, full), NOW)
    assert len(set(decoded.events.key.tolist())) == MOST_EVENTS_IN_MESSAGE
    assert [(r.row, r.reason) for r in decoded.rejections] == [(0, "too_large")]


def test_heartbeats():
    beat = Record({"heartbeat": True}, timestamp=STAMP + 5)
    decoded = labels({"filter": {"kind": "review"}}).decode(messages(beat, {"heartbeat": True}), NOW)
    assert (decoded.heartbeat, decoded.filtered, decoded.rejections) == (STAMP + 5, 2, [])
    assert labels().decode(messages({"id": 1, "label": 1, "heartbeat": False}), NOW).heartbeat is None
    assert labels({"heartbeat": {"type": "ping"}}).decode(messages({"type": "ping"}), NOW).heartbeat == STAMP
    assert labels().decode(messages(Record({"heartbeat": True}, timestamp=2 * NOW)), NOW).heartbeat == NOW
    assert fate(labels({"heartbeat": None}), beat) == "missing_id"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"prediction": "cat"}, (["cat"], True)),
        ({"prediction": 3}, (["3"], True)),
        ({"prediction": "3.0"}, (["3"], True)),
        ({"prediction": "nothing", "score": 0.9}, (["nothing"], False)),
        ({"score": {"cat": 0.2, "3": 0.7}}, (["3"], True)),
        ({"score": {"cat": "x"}}, "bad_score"),
        ({"prediction": "dog"}, "unknown_class"),
        ({"prediction": ["cat"]}, "unknown_class"),
        ({"score": 0.9}, "missing_prediction"),
    ],
)
def test_multiclass(fields, expected):
    decoder = predictions(task="multiclass", classes=["cat", 3, "nothing"], negative_class="nothing")
    row = fate(decoder, {"id": 1, **fields})
    assert (row if isinstance(row, str) else (row["classes"], row["flagged"])) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"prediction": ["Hen, rooster", "b", "b", 7, "7"]}, ["7", "Hen, rooster", "b"]),
        ({"prediction": []}, []),
        ({"prediction": "a, b"}, ["a, b"]),
        ({"prediction": {"a": True, "b": False, "c": None}}, ["a"]),
        ({"score": {"a": 0.3, "b": 0.3, "c": 0.5, "d": 1, "e": 0}}, ["a", "c", "d"]),
        ({"prediction": [], "score": {"a": 0.9}}, []),
        ({"score": {"a": float("nan")}}, "bad_score"),
        ({"prediction": ["a", None]}, "unknown_class"),
        ({"prediction": [["a"]], "score": {"a": 0.9}}, "unknown_class"),
    ],
)
def test_multilabel(fields, expected):
    row = fate(predictions(task="multilabel", threshold={"a": 0.3, "*": 0.5}), {"id": 1, **fields})
    assert (row if isinstance(row, str) else row["classes"]) == expected
    assert isinstance(row, str) or row["flagged"] == bool(expected)


def test_multilabel_scores_need_a_threshold():
    assert fate(predictions(task="multilabel"), {"id": 1, "score": {"a": 0.4}}) == "no_threshold"


def test_an_empty_list_is_a_label_and_null_is_none():
    decoder = labels(task="multilabel", classes=["a", "b"])
    found = [fate(decoder, {"id": 1, "label": label}, "label") for label in ([], None, ["a"], ["a", "z"])]
    assert found == [False, None, True, "unknown_class"]
