import bz2
import csv
import gzip
import io
import json
import lzma
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recallwatch.config.monitor import Monitor
from recallwatch.errors import UsageError
from recallwatch.runtime.files.history import History, ReadOptions
from recallwatch.runtime.files.layout import lay_out
from recallwatch.sources.files import delimited, inputs, json_text
from recallwatch.sources.files.chunks import Wish
from recallwatch.sources.files.inputs import Input
from recallwatch.sources.files.reading import Spelling, open_rows
from tests.files.support import json_lines, matrix, report

ROWS = [
    {
        "id": "007",
        "time": "2024-01-02T13:04:05Z",
        "score": 0.75,
        "amount": 1234.5,
        "label": 1,
        "city": "Köln",
    },
    {"id": "7", "time": "2024-01-25T00:30:00Z", "score": 0.125, "amount": 20.0, "label": 1, "city": "A, b"},
    {"id": "08", "time": "2024-02-03T12:00:00Z", "score": 0.5, "amount": 1500.0, "label": 0, "city": "Köln"},
]


def as_csv(rows=ROWS, delimiter=",", **spell):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerow(rows[0])
    writer.writerows([spell.get(name, str)(value) for name, value in row.items()] for row in rows)
    return text.getvalue()


def as_parquet(rows=ROWS):
    sink = io.BytesIO()
    typed = [row | {"time": datetime.fromisoformat(row["time"])} for row in rows]
    pyarrow.parquet.write_table(pa.Table.from_pylist(typed), sink)
    return sink.getvalue()


def dated(pattern):
    return lambda time: datetime.fromisoformat(time).strftime(pattern)


def european(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def read(file, monitor, **spelling):
    with TemporaryDirectory() as scratch:
        layout = lay_out("m", monitor, [file], Spelling(**spelling), Path(scratch))
        history = History(layout, ReadOptions(Spelling(**spelling)), Path(scratch), for_report=True)
        return [(one.stream.name, one.decoded) for one in history.read(lambda share: None)]


def events(file, **spelling):
    """Everything that the engine would be given."""
    monitor = Monitor(threshold=0.5, segments=["city"])
    found = []
    for _, decoded in read(file, monitor, **spelling):
        assert decoded.rejections == []
        batch = decoded.events
        if hasattr(batch, "value"):
            found += zip(batch.key, batch.time, batch.value, strict=True)
        elif len(batch):
            cities = [batch.segments["city"].values[code] for code in batch.segments["city"].codes]
            found += zip(batch.key, batch.time, batch.score, batch.amount, cities, strict=True)
    return found


CSV, JSONL = as_csv(), json_lines(ROWS)
HEADER, BODY = CSV.split("\n", 1)
SAME = {
    "csv": CSV,
    "tsv": as_csv(delimiter="\t"),
    "pipes": as_csv(delimiter="|"),
    "parquet": as_parquet(),
    "array": json.dumps(ROWS),
    "indented array": json.dumps(ROWS, indent=2, ensure_ascii=False),
    "indented objects": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "gzip": gzip.compress(JSONL.encode()),
    "two gzip members": gzip.compress(JSONL[:50].encode()) + gzip.compress(JSONL[50:].encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "fast bzip2": bz2.compress(CSV.encode(), 1),
    "xz": lzma.compress(CSV.encode()),
    "zstd": pa.compress(CSV.encode(), "zstd", asbytes=True),
    "lz4": pa.compress(JSONL.encode(), "lz4", asbytes=True),
    "gzipped parquet": gzip.compress(as_parquet()),
    "json lines from windows": ("\n" + JSONL + " \n").replace("\n", "\r\n").encode("utf-8-sig"),
    "json in utf-16": json.dumps(ROWS).encode("utf-16"),
    "csv from windows": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "csv from an old mac": CSV.replace("\n", "\r"),
    "unicode text": as_csv(delimiter="\t").encode("utf-16"),
    "no last line end": CSV.rstrip(),
    "decimal commas": as_csv(delimiter=";", score=european, amount=european),
    "quoted decimal commas": as_csv(score=european, amount=european),
    "thousands": as_csv(amount=lambda amount: f"{amount:,g}"),
    "european thousands": as_csv(
        delimiter=";", score=european, amount=lambda n: european(n).removesuffix(",0")
    ),
    "currency": as_csv(amount=lambda amount: f"${amount:,.2f}"),
    "spaced currency": as_csv(amount=lambda amount: f"{amount:,.2f} €".replace(",", "\N{NO-BREAK SPACE}")),
    "percent": as_csv(score=lambda score: f"{score:.1%}"),
    "TRUE": as_csv(label=lambda label: str(bool(label)).upper()),
    "Yes": as_csv(label=lambda label: "Yes" if label else "No"),
    "1.0": as_csv(label=float),
    "1,0": as_csv(delimiter=";", label=lambda label: f"{label},0"),
    "loud header": " , ".join(HEADER.upper().split(",")) + "\n" + BODY,
    "padded cells": as_csv(id=" {} ".format, score=" {}".format, label="{} ".format),
    "empty rows": f"\n{HEADER}\n\n,,,,,\n \n{BODY},,\n\n",
    "title": f'Scores by id, "final"\nid\n,,,,,\n{CSV}',
    "separator line": "sep=;\n" + as_csv(delimiter=";"),
    "delimiter after each row": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "delimiter after the header": f"{HEADER},\n{BODY}",
    "nul in a note": as_csv([row | {"note": "padded\0"} for row in ROWS]),
    "many columns": as_csv([row | {f"unused {n}": n for n in range(50)} for row in ROWS]),
    "index column": as_csv([{"": n} | row for n, row in enumerate(ROWS)]),
    "month first": as_csv(time=dated("%m/%d/%Y %I:%M:%S %p")),
    "day first": as_csv(time=dated("%d/%m/%y %H:%M:%S")),
    "dotted": as_csv(time=dated("%d.%m.%Y %H:%M:%S")),
    "slashed": as_csv(time=dated("%Y/%m/%d %H:%M:%S")),
    "month names": as_csv(time=dated("%b %d, %Y %H:%M:%S UTC")),
    "mail": as_csv(time=dated("%a, %d %b %Y %H:%M:%S +0000")),
    "compact": as_csv(time=dated("%Y%m%d%H%M%S")),
    "epoch": as_csv(time=lambda time: datetime.fromisoformat(time).timestamp()),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_events(write, form):
    expected = events(write("clean.jsonl", JSONL))
    assert len({key for key, *_ in expected}) == 3
    assert events(write("data", SAME[form])) == expected


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2 Jan 2024 12:30 am", "2024-01-02T00:30"),
        ("02-Jan-24", "2024-01-02"),
        ("13/1/2024 1:02:03.456 PM", "2024-01-13T13:02:03.456"),
        ("2024-1-2 9:05", "2024-01-02T09:05"),
        ("2024/01/02 09:05 GMT+2", "2024-01-02T07:05"),
        ("2024-01-02 09:05:00 -05:30", "2024-01-02T14:35"),
        ("01.02.2024", "2024-02-01"),
        ("20240102", "2024-01-02"),
        ("Jan 2024", None),
        ("09:05", None),
        ("31/31/2024", None),
        ("2 Jan 2024 09:05 CST", None),
    ],
)
def test_a_date_is_read_whole_or_rejected(write, text, meant):
    file = write("f.csv", as_csv([ROWS[0] | {"time": text}]))
    if meant:
        assert events(file)[0][1] == round(
            datetime.fromisoformat(meant).replace(tzinfo=UTC).timestamp() * 1000
        )
    else:
        assert "bad_time (line 2)" in report(file).refusal


@pytest.mark.parametrize(
    ("field", "text", "option", "readings"),
    [
        ("time", "01/02/2024", "dates", {"day-first": "2024-02-01", "month-first": "2024-01-02"}),
        ("time", "24-01-02", "dates", {"day-first": "2002-01-24", "year-first": "2024-01-02"}),
        ("time", "45292.5", "dates", {"spreadsheet": "2024-01-01T12:00", "epoch": "1970-01-01T12:34:52.5"}),
        ("amount", "1,234", "decimal", {"point": 1234, "comma": 1.234}),
        ("amount", "1.234", "decimal", {"point": 1.234, "comma": 1234}),
    ],
)
def test_what_is_ambiguous_is_named_and_an_option_settles_it(write, field, text, option, readings):
    row = ROWS[0] | {"score": 1}
    file = write("f.csv", "Title\n" + as_csv([row | {field: text}], ";"))
    refusal = report(file).refusal
    assert f"f.csv, line 3: {text!r}" in refusal
    assert f"--{option} " in refusal
    for choice, meant in readings.items():
        assert events(file, **{option: choice}) == events(write("meant.jsonl", [row | {field: meant}]))


def test_a_row_far_below_settles_the_order_unless_another_contradicts_it(write, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 256)
    rows = [ROWS[0] | {"id": n, "time": "01/02/2024"} for n in range(30)] + [ROWS[0] | {"time": "13/02/2024"}]
    assert events(write("f.csv", as_csv(rows)))[0][1] == datetime(2024, 2, 1, tzinfo=UTC).timestamp() * 1000
    assert "--dates" in report(write("f.csv", as_csv([*rows, ROWS[1] | {"time": "02/13/2024"}]))).refusal


def test_another_encoding_has_to_be_named(write):
    file = write("f.csv", CSV.encode("cp1252"))
    assert "line 2: the text is not UTF-8" in report(file, "--segment", "city").refusal
    footed = write("footed.csv", "id,prediction,label\n1,1,1\nGénéré hier\n".encode("cp1252"))
    assert "--encoding" in report(footed).refusal
    assert events(file, encoding="cp1252") == events(write("clean.csv", CSV))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("id,label,prediction,label\n1,1,1,0\n", "two columns called 'label'"),
        (
            "id,label,prediction\n1.23457E+15,1,1\n",
            "line 2: '1.23457E+15' is an id that a spreadsheet has rounded",
        ),
        (
            'id,label,prediction,note\n0,1,1,\n1,1,1,"open\n' + "2,1,1,x\n\n" * 5,
            "line 3: a quote is never closed",
        ),
        ('id\tnote\tlabel\tprediction\n1\t"Hi\t1\t1\n2\tsay "x"\t0\t0\n', "line 2: a quote is never closed"),
        ('id\tlabel\tprediction\tnote\n1\t1\t1\t"Hi\n2\t0\t0\tx\n', "line 2: a quote is never closed"),
        (
            'id,note,label,prediction\n0,,1,1\n1,"Hi,1,1\n' + "2,x,1,1\n" * 5,
            "line 3: a quote is never closed",
        ),
        (json.dumps(matrix(tp=3), indent=1)[:-20], "cut off"),
        (json.dumps(matrix(tp=3))[:-1], "cut off"),
        (gzip.compress(json_lines(matrix(tp=999)).encode())[:-40], "cannot be read"),
    ],
    ids=range(9),
)
def test_damage_that_would_change_the_figures_is_refused(write, content, said):
    assert said in report(write("data", content)).refusal


@pytest.mark.parametrize("delimiter", ",\t;")
def test_quoted_prose_is_one_cell_and_a_space_may_precede_a_quote(write, delimiter):
    lines = ["id|prediction|label|note", '1| "1"|1|"Well,\na, b, c, d\nso"', '2|0|0|"x\ny"']
    assert report(write("f.csv", "\n".join(lines).replace("|", delimiter))).cells() == {"tp": 1, "tn": 1}


@pytest.mark.parametrize("names", [["label", "label"], ["Label", "LABEL"]])
def test_parquet_with_a_column_twice_is_refused(tmp_path, names):
    pa.parquet.write_table(pa.table([[1], [1], [0]], names=["prediction", *names]), file := tmp_path / "f")
    assert "two columns called 'label'" in report(file).refusal


@pytest.mark.parametrize("path", ["score", "risk.score", "listed[0]", "mapped.a", "max(listed)"])
def test_a_single_precision_score_at_the_threshold_is_flagged(tmp_path, path):
    score = pa.array([0.7, 0.6999999], pa.float32())
    columns = {"score": score, "risk": pa.StructArray.from_arrays([score], ["score"]), "label": [1, 1]}
    columns["listed"] = pa.ListArray.from_arrays([0, 1, 2], score)
    columns["mapped"] = pa.MapArray.from_arrays([0, 1, 2], ["a", "a"], score)
    pa.parquet.write_table(pa.table(columns), file := tmp_path / "f")
    assert report(file, "--score", path, "--threshold", 0.7).cells() == {"tp": 1, "fn": 1}


@pytest.mark.parametrize(
    "content", [lzma.compress(b"\n" * 10**6), bz2.compress(b"\n\0" * 10**6)], ids=range(2)
)
def test_a_file_that_would_fill_the_disk_is_refused(write, monkeypatch, content):
    monkeypatch.setattr(inputs, "_ANY_COPY", 1000)
    assert "unpacks to over 1,000 times its size" in report(write("f", content)).refusal


def test_json_that_cannot_be_used_says_what_would_help(write):
    rows = [row | {"city": "Köln"} for row in matrix(tp=1)]
    file = write("f.jsonl", json.dumps(rows[0], ensure_ascii=False).encode("cp1252"))
    assert "--encoding" in report(file, "--segment", "city").refusal
    assert "`each: data`" in report(write("f.json", json.dumps({"data": rows}))).refusal


def test_the_id_is_found_in_a_long_first_row(write):
    assert report(write("f.jsonl", [row | {"text": "x" * 300_000} for row in matrix(tp=1)])).err == ""


def test_rows_that_are_no_events_are_rejected_and_their_neighbours_stand(write):
    result = report(write("f.csv", "id,prediction,label\n,(0/1),\n1,1,1\n2,0,0\nTotal,,\n```\n"))
    assert (result.cells(), result.json["events"]["predictions"]["rejected"]) == ({"tp": 1, "tn": 1}, 2)
    assert "the row is not JSON" in report(write("f.json", "// notes\n" + SAME["indented array"])).refusal


def test_placeholders_are_empty_cells_but_may_be_classes(write):
    file = write("f.csv", "id,prediction,score,label\n1,1,NA,1\n2,NA,0.9,#N/A\n")
    assert report(file, "--unlabelled", "unknown").cells() == {"tp": 1, "unknown": 1}
    file = write("f.csv", "id,prediction,label\n1,NA,NA\n2,EU,NA\n")
    assert report(file, "--task", "multiclass").row()["classes"]["NA"]["metrics"]["recall"] == 0.5


def test_parts_in_a_folder_or_by_pattern_may_differ_in_format(write):
    write("parts/a.csv", as_csv(ROWS[:1]))
    write("parts/b.parquet", as_parquet(ROWS[1:]))
    write("parts/c.jsonl", "")
    write("parts/_SUCCESS", "done")
    assert events("parts") == events("parts/?.*") == events(write("clean.jsonl", JSONL))


def test_nested_fields_are_found_in_parquet_and_in_flattened_csv(write):
    pyarrow.parquet.write_table(pa.Table.from_pylist([{"pay": {"id": 7}, "Prediction": True}]), "p.parquet")
    assert report("p.parquet", write("l.csv", "pay.id,label\n7,0\n"), "--id", "pay.id").cells() == {"fp": 1}


def chunks_of(folder, content, module, block):
    (path := folder / "data").write_bytes(content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "_BLOCK", block)
        return list(open_rows(Input("data", path, folder), Wish({"id", "text"}), Spelling())[0].chunks())


AWKWARD = st.text('ab{}[]",\\\n é', max_size=8)


@settings(max_examples=60)
@given(
    st.lists(
        st.dictionaries(
            AWKWARD, AWKWARD | st.lists(st.dictionaries(AWKWARD, AWKWARD, max_size=1), max_size=2)
        )
    ),
    st.sampled_from([None, 1]),
    st.integers(1, 60),
)
def test_an_array_is_cut_into_its_objects_wherever_a_block_ends(tmp_path_factory, rows, indent, block):
    text = json.dumps(rows, indent=indent)
    chunks = chunks_of(tmp_path_factory.getbasetemp(), text.encode(), json_text, block)
    assert [json.loads(row) for chunk in chunks for row in chunk.rows] == rows
    starts = [number for number, line in enumerate(text.split("\n"), 1) if line.startswith(" {")]
    assert [line for chunk in chunks for line in chunk.lines] == (starts if indent else [1] * len(rows))
    assert not any(chunk.broken for chunk in chunks)


@settings(max_examples=60)
@given(
    st.lists(st.lists(st.text('a",\n', max_size=3), max_size=3), min_size=1, max_size=40),
    st.integers(64, 900),  # so that a row which does not fit a small block is met anywhere
    st.sampled_from(["\n", "\r\n"]),
)
def test_csv_rows_keep_their_lines_among_blank_broken_and_tall_ones(tmp_path_factory, rests, block, end):
    text, good, broken = io.StringIO("Title\nid,text\n0,\n"), {"0": 3}, []
    text.seek(0, io.SEEK_END)
    for number, rest in enumerate(rests, 1):
        line = text.getvalue().count("\n") + 1
        csv.writer(text, lineterminator=end).writerow([number, *rest] if rest else [])
        good |= {str(number): line} if len(rest) == 1 else {}
        broken += [line] * (len(rest) > 1)
    chunks = chunks_of(tmp_path_factory.getbasetemp(), text.getvalue().encode(), delimited, block)
    assert {id: n for c in chunks for id, n in zip(c.rows["id"].to_pylist(), c.lines, strict=True)} == good
    assert sum(len(chunk.rows) for chunk in chunks) == len(good)
    assert [line for chunk in chunks for line, _ in chunk.broken] == broken


def test_a_long_row_far_down_loses_and_repeats_no_row(tmp_path):
    rows = [f'{id},"a\nb"\n' if id % 100 else "short\n\n" for id in range(50_000)]
    rows[40_001] = f"40001,{'x' * 900_000}\n\n"
    content = ("id,text\n" + "".join(rows)).encode()
    for _ in range(20):  # how far Arrow has got on its own thread varies
        chunks = chunks_of(tmp_path, content, delimited, delimited._BLOCK)
        assert [int(id) for c in chunks for id in c.rows["id"].to_pylist()] == [
            id for id in range(50_000) if id % 100
        ]
        assert [line for chunk in chunks for line, _ in chunk.broken] == list(range(2, 100_000, 200))


@settings(max_examples=150)
@given(
    st.sampled_from(["csv", "array", "month first", "decimal commas"]),
    st.integers(0, 250),
    st.binary(max_size=3),
)
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, form, at, junk):
    folder, content = tmp_path_factory.getbasetemp(), SAME[form].encode()
    (path := folder / "damaged").write_bytes(content[:at] + junk + content[at + 2 :])
    try:
        assert 0 < sum(len(decoded.events) for _, decoded in read(path, Monitor())) <= 6
    except UsageError as error:
        assert "damaged" in str(error) or " hold " in str(error)


def test_a_json_row_past_the_limit_is_rejected_alone(write):
    rows = matrix(tp=3)
    rows[1]["text"] = "x" * 2**24
    result = report(write("f.jsonl", rows))
    assert (result.cells(), "1 row rejected as too_large (line 2)" in result.err) == ({"tp": 2}, True)


def test_a_field_is_found_below_the_first_block_of_long_rows(write):
    rows = [row | {"text": "x" * 5000} for row in matrix(tp=100)]
    rows[-1]["city"] = "Oslo"
    assert report(write("f.jsonl", rows), "--segment", "city").err == ""


def test_one_decimal_mark_holds_for_all_chunks(write, monkeypatch):
    def amounts(*cells):
        rows = [ROWS[0] | {"id": id, "score": 1, "amount": cell} for id, cell in enumerate(cells)]
        found = read(write("f", as_csv(rows, "\t")), Monitor())
        batches = [one.events for stream, one in found if stream == "predictions"]
        return {amount for batch in batches for amount in batch.amount.tolist()}

    monkeypatch.setattr(delimited, "_BLOCK", 4096)
    assert amounts("12,50", *["7"] * 200, *["1.500"] * 200) == {12.5, 7, 1500}
    with pytest.raises(UsageError, match="--decimal comma"):
        amounts(*["1.500"] * 200, "12,50")


def test_an_endless_row_is_refused(write, monkeypatch):
    monkeypatch.setattr(json_text, "LONGEST_ROW", 1 << 20)
    assert (
        "line 2: a row is over 1 MiB" in report(write("f.jsonl", '{"id": 1}\n{"id": "' + "x" * 2**21)).refusal
    )
    assert "a row is over 1 MiB" in report(write("f.csv", "id,label\n1,1\n2," + "x" * 2**23)).refusal
