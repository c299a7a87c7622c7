"""What an item is, however a table is laid out."""

import io
import json
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from recallwatch.runtime.files import repeats
from recallwatch.sources.files import parquet
from tests.files.support import CELLS, PAIRS, as_table, report

ROWS = [{"prediction": flag, "label": truth} for flag, truth in PAIRS]
TABLE = as_table(PAIRS)
HEADER, *LINES = TABLE.splitlines()


def numbered(form):
    return "".join(form.format(n, *pair) + "\n" for n, pair in enumerate(PAIRS, 1))


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(ROWS),
        f"{json.dumps(ROWS[:5])}\n{json.dumps(ROWS[5:])}",
        "\n".join([HEADER, *LINES[:4], HEADER.upper(), *LINES[4:]]),
        '"prediction" "label"\n' + numbered('"{}" {} {}'),
        '"prediction","label"\n' + numbered('"row{}",{},{}'),
        "prediction\tlabel\n" + numbered("{}\t{}\t{}"),
        "id,label,prediction,label\n" + numbered("{0},{2},{1}, {2}"),
        TABLE + "Total,4\n",
        "name,prediction,label\n" + numbered("n{},{},{}") + "Grand Total,4,4\nAverage,0.4,0.4\n",
        "id,prediction,label\n" + numbered("{},{},{}").replace("\n6,", "\nSubtotal,1,1\n6,"),
        "day,score,label\n" + numbered("13/01/2025,0.{1}9,{2}").replace(".19", ".9") + "TOTAL,4.14,\n",
        "score,amount,label\n" + numbered("{1},{0}0,{2}") + "4,550,\n",
        "word,prediction,label\n" + numbered("w{},{},{}").replace("w10", "total"),
    ],
    ids=range(13),
)
def test_each_row_is_one_item_and_a_row_of_totals_is_none(write, content):
    result = report(write("data", content))
    assert (result.cells(), result.json["events"]["predictions"]["rejected"]) == (CELLS, 0)


def test_the_items_of_a_list_need_no_id(write):
    config = write("c.yml", "monitors: {m: {predictions: {each: data}}}")
    assert report(write("f.jsonl", [{"data": ROWS[:4]}, {"data": ROWS[4:]}]), "-c", config).cells() == CELLS


def test_total_may_be_a_class(write):
    file = write("f.csv", as_table([("date", "date"), ("total", "date"), ("total", "total")]))
    assert sum(report(file, "--task", "multiclass").cells().values()) == 3


def test_an_unquoted_decimal_comma_is_not_taken_for_a_row_name(write):
    assert "one cell more" in report(write("f.csv", "id,score,label\n" + numbered("{},0,{}5,{}"))).refusal


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
@pytest.mark.parametrize(
    "table", [{"prediction": [0, 1, 0], "label": [1, 0, 0]}, {"columns": ["label"], "data": [[1], [0]]}]
)
def test_a_whole_table_in_one_object_is_no_item(write, table, task):
    assert "one object for each" in report(write("f.json", json.dumps(table)), "--task", task).refusal


def test_files_with_no_id_go_row_by_row(write):
    predictions, labels = write("p.csv", as_table(PAIRS, "prediction")), as_table(PAIRS, "label")
    assert report(predictions, write("l.csv", labels)).cells() == CELLS
    assert (
        "p.csv has 10 rows and l.csv has 9 rows" in report(predictions, write("l.csv", labels[:-2])).refusal
    )
    gap = write("l.csv", labels.replace("1\n", "\n", 1))
    assert report(predictions, gap, "--unlabelled", "unknown").cells() == CELLS | {"tp": 2, "unknown": 1}
    broken = write("p.jsonl", "{cut\n" + "".join(f'{{"prediction": {flag}}}\n' for flag, _ in PAIRS[1:]))
    assert report(broken, write("l.csv", labels)).cells() == CELLS | {"tp": 2}


def test_files_that_may_have_an_id_by_another_name_do_not_go_row_by_row_unasked(write):
    header, *lines = ("ref,label\n" + numbered("{0},{2}")).splitlines()
    predictions = write("p.csv", "key,prediction\n" + numbered("{0},{1}"))
    shuffled = write("s.csv", "\n".join([header, *reversed(lines)]))
    assert "--id '$row'" in report(predictions, shuffled).refusal
    assert report(predictions, shuffled, "--id", "key", "--label-id", "ref").cells() == CELLS
    assert report(predictions, write("l.csv", "\n".join([header, *lines])), "--id", "$row").cells() == CELLS


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize("second_field", ["fold", "model"])
def test_ids_that_restart_never_pair_one_rows_prediction_with_anothers_label(
    write, monkeypatch, on_disk, second_field
):
    monkeypatch.setattr(repeats, "_ENTRIES_IN_MEMORY", 1 if on_disk else 100)
    file = write("f.jsonl", [row | {"id": n % 5, second_field: n // 5} for n, row in enumerate(ROWS)])
    assert "line 6 has the id of line 1" in report(file).refusal
    assert report(file, "--combine", "first").status == 2
    assert report(file, "--id", "$row").cells() == CELLS
    assert report(file, "--id", "id", "--id", second_field).cells() == CELLS


def test_an_id_may_come_again_as_a_copy_a_second_scoring_or_a_horizon_later(write):
    rows = [row | {"id": n, "time": "2025-01-01"} for n, row in enumerate(ROWS)]
    assert report(write("f.jsonl", rows * 2)).cells() == CELLS
    again = write("f.jsonl", [*rows, rows[4] | {"prediction": 1, "time": "2025-01-02"}])
    assert "--combine" in report(again).refusal
    assert report(again, "--combine", "any").cells() == {"tp": 4, "fp": 1, "tn": 5}
    assert report(again, write("l.jsonl", rows)).cells() == CELLS
    assert report(again, "--horizon", "1h").status == 0


def test_one_column_may_serve_two_purposes(write):
    file = write("f.csv", "id,time,prediction,label\n" + numbered("{},13/01/2025,{},{}"))
    assert report(file, "--segment", "time").cells(time="13/01/2025") == CELLS
    assert report(file, "--amount", "id", "--cost", "fn.amount=1,fp=0").row()["metrics"]["cost"] == 5
    assert "both the prediction and the truth" in report(file, "--prediction", "label").refusal
    scored = report(write("g.csv", TABLE.replace("label", "score")), "--label", "score")
    assert (scored.cells(), scored.row()["metrics"]["roc_auc"]) == (CELLS, None)


def workbook(change=lambda book: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(content := io.BytesIO())
    return content.getvalue()


def test_a_workbook_as_people_keep_one(write):
    rows = [
        [None, "v1" if not n else None, n, datetime(2025, 1, 2, 3), 1.234, bool(flag), truth, "a\nb"]
        for n, (flag, truth) in enumerate(PAIRS)
    ]
    header = [None, "Model", "ID", "Time", "Amount", "Prediction", "Label", "Note"]
    table = [
        [],
        ["Results"],
        header,
        *rows,
        [None, None, 77, None, 1, False, "#N/A"],
        [None, "Total", None, None, 13.34],
    ]
    content = workbook(lambda book: book["data"].merge_cells("B4:B14"), notes=[["Read me"]], data=table)
    result = report(
        write("f.xlsx", content), "--unlabelled", "unknown", "--cost", "fn.amount=1,fp=0", "--period", "day"
    )
    assert (
        result.cells(model="v1")
        == result.cells(period="2025-01-02") | {"unknown": 1}
        == CELLS | {"unknown": 1}
    )
    assert result.row()["observed"]["cost"] == 1.234
    assert "sheet 'data': 1 row of totals left out (row 15)" in result.err


def test_sheets_are_chosen_by_what_they_hold_or_by_name(write):
    header = ["prediction", "label"]
    file = write("f.xlsx", workbook(may=[header, *PAIRS[:4]], june=[header, *PAIRS[4:]]))
    assert "'may', 'june'" in report(file).refusal
    assert report(file, "--sheet", "may", "--sheet", "june").cells() == CELLS
    assert "no sheet 'july'" in report(file, "--sheet", "july").refusal
    apart = {
        name: [["id", name], *((n, pair[at]) for n, pair in enumerate(PAIRS))]
        for at, name in enumerate(header)
    }
    assert report(write("f.xlsx", workbook(**apart)), "f.xlsx").cells() == CELLS


def test_a_workbook_that_has_lost_digits_or_spans_too_much_is_refused(write):
    table = [["id", "prediction", "label"], [12345678901234567, 1, 1]]
    assert "rounded" in report(write("f.xlsx", workbook(data=table))).refusal
    far = workbook(lambda book: book["data"].cell(1_000_000, 16_000, 1), data=table)
    assert "limit" in report(write("f.xlsx", far)).refusal


def test_parquet_may_have_a_column_twice_if_the_two_agree(tmp_path):
    flags, truths = zip(*PAIRS, strict=True)
    pyarrow.parquet.write_table(
        pa.table([truths, flags, truths], ["label", "prediction", "label"]), tmp_path / "f"
    )
    assert report(tmp_path / "f").cells() == CELLS


@pytest.mark.parametrize("nested", [False, True])
def test_a_huge_text_that_parquet_holds_once_is_refused_before_it_is_copied_to_each_row(tmp_path, nested):
    text = pa.DictionaryArray.from_arrays([0] * 8000, ["x" * 2**21])
    text = pa.StructArray.from_arrays([text], ["name"]) if nested else text
    table = pa.table({"prediction": [1] * 8000, "label": [1] * 8000, "model": text})
    pyarrow.parquet.write_table(table, tmp_path / "f", store_schema=False, compression="zstd")
    assert "a row is over 1 MiB" in report(tmp_path / "f").refusal
    assert report(tmp_path / "f", "--model", "").cells() == {"tp": 8000}


@pytest.mark.parametrize("store_schema", [False, True])
def test_a_long_text_in_every_row_of_a_small_parquet_file_is_refused(tmp_path, monkeypatch, store_schema):
    monkeypatch.setattr(parquet, "_ALWAYS_UNPACKED", 1 << 20)

    def with_models(codes):
        models = pa.DictionaryArray.from_arrays(codes, ["v1", "x" * 400_000])
        table = pa.table({"model": models, "prediction": [1] * len(codes), "label": [1] * len(codes)})
        pyarrow.parquet.write_table(table, tmp_path / "f.parquet", store_schema=store_schema)
        return report(tmp_path / "f.parquet")

    assert "1,000 times its size" in with_models([1] * 20_000).refusal
    assert with_models([1] + [0] * 300).cells() == {"tp": 301}


def test_files_with_one_index_in_two_orders_do_not_go_row_by_row_unasked(write):
    predictions = write("p.csv", ",prediction\n0,1\n1,0\n2,0\n")
    assert "different orders" in report(predictions, write("l.csv", ",label\n2,0\n1,0\n0,1\n")).refusal
    assert report(predictions, write("l.csv", ",label\n70,1\n12,0\n31,0\n")).cells() == {"tp": 1, "tn": 2}


def test_joined_tables_with_their_columns_in_different_orders_are_refused(write):
    file = write("f.csv", "id,prediction,label\n1,1,0\nid,label,prediction\n2,1,0\n")
    assert "line 3: the header comes again" in report(file).refusal


def test_of_two_classes_with_one_time_the_same_counts_in_any_order(tmp_path):
    def accuracy(first, second):
        (made := tmp_path / "made.csv").write_text(
            f"id,time,prediction\n1,2026-01-01,{first}\n2,2026-01-01,{second}\n3,2026-01-01,cat\n"
        )
        (truths := tmp_path / "truths.csv").write_text(
            f"id,time,label\n3,2026-01-02,{first}\n3,2026-01-02,{second}\n"
        )
        return report(made, truths, "--task", "multiclass", "--unlabelled", "unknown").row()["metrics"][
            "accuracy"
        ]

    assert accuracy("cat", "dog") == accuracy("dog", "cat") in (0, 1)
