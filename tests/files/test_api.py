"""`recallwatch.report`, from Python."""

import multiprocessing
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from html import unescape
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import recallwatch
from recallwatch.errors import RecallwatchError, UsageError
from recallwatch.runtime.files import history
from tests.files.support import CELLS, PAIRS, as_table, report

COLUMNS = {
    "guess": ["fraud" if flag else "ok" for flag, _ in PAIRS],
    "label": [truth for _, truth in PAIRS],
    "land": ["DE"] * 4 + ["FR"] * 6,
}
OPTIONS = {"prediction": "guess", "positive": "fraud"}


def cells(result):
    return {name: result.results[name][0].as_py() for name in CELLS}


def test_it_gives_what_the_command_gives(write):
    rows = [row | {"time": "2025-01-01"} for row in pa.table(COLUMNS).to_pylist()]
    file = write("f.jsonl", rows)
    result = recallwatch.report(Path(file), segment="land", cost={"fn": 200, "fp": 5}, **OPTIONS)
    command = report(
        file, *["--prediction", "guess", "--positive", "fraud", "--segment", "land", "--cost", "fn=200,fp=5"]
    )
    assert result.to_dict() == command.json
    table = pa.table(result.results).to_pylist()
    german = next(row for row in table if (row["segment_value"], row["window"]) == ("DE", "all"))
    assert (german["tp"], german["cost"], german["precision_lower"] < 0.75) == (3, 5, True)
    assert "75.0%" in unescape(result._repr_html_())
    assert "0.750" in repr(result)


@pytest.mark.parametrize("library", ["pyarrow", "pandas", "polars"])
def test_tables_in_memory(library):
    module = pytest.importorskip(library)
    table = module.table if library == "pyarrow" else module.DataFrame
    assert cells(recallwatch.report(table(COLUMNS), **OPTIONS)) == CELLS
    apart = (table({name: COLUMNS[name]}) for name in ("guess", "label"))
    assert cells(recallwatch.report(*apart, **OPTIONS)) == CELLS
    gaps = table({"prediction": [-1, 1, -1], "label": [-1.0, float("nan"), None]})
    assert recallwatch.report(gaps, positive=-1, unlabelled="unknown").results["unknown"][0].as_py() == 2


def test_a_pandas_index_may_be_the_id_and_a_column_may_mix_its_types():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(COLUMNS | {"note": [1, "x"] * 5}).rename_axis("id").astype({"guess": "category"})
    assert cells(recallwatch.report(frame.drop(columns="label"), frame["label"][::-1], **OPTIONS)) == CELLS


def test_arrays_and_series_go_row_by_row():
    pandas, polars = pytest.importorskip("pandas"), pytest.importorskip("polars")
    flags, truth = np.array(PAIRS).T
    held_out = pandas.Series(truth, index=range(30, 0, -3), name="target")
    for pair in (
        (flags, truth),
        (flags.tolist(), truth.tolist()),
        (flags, list(truth)),
        (pa.array(flags), [truth]),
        ([{"prediction": flag} for flag in flags], [{"label": one} for one in truth]),
        (pandas.Series(flags), held_out),
        (polars.Series(flags), polars.Series("y", truth)),
    ):
        assert cells(recallwatch.report(*pair)) == CELLS


def test_a_list_of_words_is_labels_unless_it_names_files(write):
    flags, truth = ([("ok", "fraud")[one] for one in column] for column in zip(*PAIRS, strict=True))
    assert cells(recallwatch.report(flags, truth, positive="fraud")) == CELLS
    file = str(write("labels.csv", "\n".join(["label", *truth])))
    assert cells(recallwatch.report(flags, [file], positive="fraud")) == CELLS
    with pytest.raises(UsageError, match=r"typo\.csv"):
        recallwatch.report(flags, ["typo.csv"], positive="fraud")


def test_a_list_of_labels_may_hold_gaps_or_sets_of_tags():
    gap = pytest.importorskip("pandas").NA
    with_gap = recallwatch.report(["yes", "no", "yes"], ["yes", "no", gap], unlabelled="negative")
    as_sets = recallwatch.report([{"a"}, {"b"}], [{"a"}, {"a"}], task="multilabel")
    as_lists = recallwatch.report([["a"], ["b"]], [["a"], ["a"]], task="multilabel")
    assert cells(with_gap) == cells(recallwatch.report([1, 0, 1], [1, 0, 0]))
    assert cells(as_sets) == cells(as_lists)


def test_a_duration_may_be_a_timedelta():
    table = COLUMNS | {"time": ["2025-01-01"] * 10}
    spans = {"horizon": timedelta(days=30), "window": [timedelta(hours=36), "7d"]}
    assert {"36h", "7d"} < set(recallwatch.report(table, **spans, **OPTIONS).results["window"].to_pylist())


def test_an_index_in_two_orders_is_asked_about():
    frame = pytest.importorskip("pandas").DataFrame(PAIRS, columns=["prediction", "label"])
    flags, truth = frame["prediction"], frame["label"][::-1]
    with pytest.raises(UsageError, match=r"rename_axis\('id'\)"):
        recallwatch.report(flags, truth)
    assert cells(recallwatch.report(flags.rename_axis("id"), truth.rename_axis("id"))) == CELLS
    assert cells(recallwatch.report(flags, truth, id="$row"))["tp"] == 0


def test_the_libraries_own_types_are_read_as_they_print():
    pandas, polars = pytest.importorskip("pandas"), pytest.importorskip("polars")
    more = {"band": pandas.cut(range(10), [-1, 9]), "month": pandas.PeriodIndex(["2025-01"] * 10, freq="M")}
    results = recallwatch.report(pandas.DataFrame(COLUMNS | more), segment=[*more], **OPTIONS).results
    assert set(results["segment_value"].to_pylist()) == {None, "(-1, 9]", "2025-01"}
    frame = polars.DataFrame(COLUMNS).cast({"guess": polars.Categorical})
    for table in frame, frame.lazy(), pa.table(frame):
        assert cells(recallwatch.report(table, **OPTIONS)) == CELLS


def test_what_the_command_exits_with_is_raised():
    with pytest.raises(UsageError, match="did you mean positive"):
        recallwatch.report(COLUMNS, postive="fraud")
    with pytest.raises(UsageError, match="neither a path nor a table"):
        recallwatch.report(7)
    with pytest.raises(RecallwatchError) as failure:
        recallwatch.report(COLUMNS, objective={"recall": 0.9}, strict=True, **OPTIONS)
    assert failure.value.exit_status == 3


def test_it_leaves_the_process_as_it_found_it(write, monkeypatch, capfd):
    monkeypatch.setattr(history, "_WORTH_A_PROCESS", 0)
    monkeypatch.setattr(multiprocessing, "get_context", None)
    before = sys.unraisablehook, signal.getsignal(signal.SIGINT)
    with ThreadPoolExecutor() as threads:  # only the main thread could set a signal's handler
        assert cells(threads.submit(recallwatch.report, write("f.csv", as_table(PAIRS))).result()) == CELLS
    with pytest.raises(UsageError) as failure:
        recallwatch.report(write("f.csv", "time,prediction,label\n01/02/2025,1,1\n"))
    assert (sys.unraisablehook, signal.getsignal(signal.SIGINT)) == before, failure
    assert capfd.readouterr() == ("", "")


WITHOUT_POSIX = """
import os, signal, sys
import recallwatch
assert not {"numpy", "pyarrow", "pydantic", "click"} & sys.modules.keys()
environment = dict(os.environ)
import subprocess
sys.modules["fcntl"] = sys.modules["resource"] = None
for name in "fork", "posix_fadvise", "fdatasync", "O_DIRECTORY", "pread", "pwrite", "sched_getaffinity":
    vars(os).pop(name, None)
del signal.SIGHUP
result = recallwatch.report(sys.argv[1])
result._repr_html_()
assert dict(os.environ) == environment
print(result.results["tp"][0])
"""


def test_importing_is_light_and_a_report_needs_nothing_that_only_linux_has(write):
    command = [sys.executable, "-c", WITHOUT_POSIX, write("f.csv", as_table(PAIRS * 3000, id=True))]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.stdout, done.stderr) == ("9000\n", "")
