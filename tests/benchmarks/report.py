"""Times `report` on files and on data frames, beside pandas with scikit-learn and DuckDB.

.venv/bin/uv pip install --python .venv/bin/python pandas duckdb
.venv/bin/python -m tests.benchmarks.report
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

FORMATS = ("jsonl", "csv", "parquet")
RECALLWATCH = [sys.executable, "-m", "recallwatch"]

# Each peer drops repeats, takes an item's latest label, and gives counts, ratios and the area under the ROC
# curve, overall and by country. That is a part of what a report holds.
WITH_PANDAS = """
import json, sys
import pandas as pd
from sklearn import metrics

def read(path):
    if path.endswith("jsonl"):
        return pd.read_json(path, lines=True, engine="pyarrow", dtype_backend="pyarrow")
    if path.endswith("csv"):
        return pd.read_csv(path, engine="pyarrow", dtype_backend="pyarrow")
    return pd.read_parquet(path, dtype_backend="pyarrow")

def joined(predictions, labels):
    labels = labels.sort_values("time").drop_duplicates("id", keep="last")
    return predictions.drop_duplicates(["id", "model"]).merge(labels[["id", "label"]], on="id", how="left")

def figures(items):
    truth, score = items["label"].fillna(0).to_numpy("int8"), items["score"].to_numpy("float64")
    flagged = score >= 0.5
    tn, fp, fn, tp = metrics.confusion_matrix(truth, flagged).ravel().tolist()
    metrics.precision_recall_fscore_support(truth, flagged, average="binary")
    metrics.average_precision_score(truth, score)
    items.assign(truth=truth, flagged=flagged).groupby(["country", "truth", "flagged"]).size()
    return {"cells": [tp, fp, fn, tn], "roc_auc": metrics.roc_auc_score(truth, score)}
"""
PANDAS = WITH_PANDAS + "print(json.dumps(figures(joined(*map(read, sys.argv[1:])))))"
DUCKDB = '''
import json, sys
import duckdb

duckdb.sql("set enable_progress_bar = false")
duckdb.sql(f"""
    create table items as
    select country, score, score >= 0.5 as flagged, coalesce(label, 0) as truth
    from (select distinct on (id, model) id, country, score from '{sys.argv[1]}')
    left join (select id, arg_max(label, time) as label from '{sys.argv[2]}' group by id) using (id)
""")
duckdb.sql("select country, truth, flagged, count(*) from items group by all").fetchall()
cells = duckdb.sql("select count(*) from items group by flagged, truth order by flagged desc, truth desc")
area = duckdb.sql("""
    select sum(positives * (below - negatives / 2)) / sum(positives) / sum(negatives)
    from (select sum(truth) as positives, sum(1 - truth) as negatives,
                 sum(sum(1 - truth)) over (order by score) as below
          from items group by score)
""")
print(json.dumps({"cells": [count for count, in cells.fetchall()], "roc_auc": area.fetchall()[0][0]}))
'''


def write_files(folder, rows):
    """Ninety days of payments, 2% of them fraud. Every one gets a label, days later."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    random = np.random.default_rng(1)
    ids = np.array([f"pay_{number:016x}" for number in random.integers(1 << 62, size=rows).tolist()])
    made = np.datetime64("2025-01-01T00:00:00") + np.sort(random.integers(90 * 86_400, size=rows))
    labelled = made + random.exponential(5 * 86_400, rows).astype(int)
    fraud, order = random.random(rows) < 0.02, np.argsort(labelled)
    predictions = {
        "id": ids,
        "time": np.datetime_as_string(made, timezone="UTC"),
        "model": np.full(rows, "v7"),
        "score": (1 / (1 + np.exp(3 - 4 * fraud - 1.5 * random.normal(size=rows)))).round(6),
        "amount": random.lognormal(3.5, 1, rows).round(2),
        "country": random.choice(["DE", "FR", "GB", "US", "BR", "IN", "JP", "ES"], rows),
    }
    labels = {
        "id": ids[order],
        "time": np.datetime_as_string(labelled[order], timezone="UTC"),
        "label": fraud[order].astype(int),
    }
    folder.mkdir()
    for name, columns in ("predictions", predictions), ("labels", labels):
        table = pa.table(columns)
        pyarrow.csv.write_csv(table, folder / f"{name}.csv")
        times = table["time"].cast(pa.timestamp("ms", "UTC"))
        pyarrow.parquet.write_table(table.set_column(1, "time", times), folder / f"{name}.parquet")
        with (folder / f"{name}.jsonl").open("w") as file:
            for batch in table.to_batches(10_000):
                file.writelines(json.dumps(row) + "\n" for row in batch.to_pylist())


def timed(command):
    """The output, the seconds on the clock and on the processor, and the largest process's peak megabytes."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return output, time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def joint_memory(command):
    """The peak resident megabytes of a process and its children together, with shared pages counted once."""

    def megabytes(pid, *kinds):
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        return sum(int(line.split()[1]) for line in lines if line.startswith(kinds)) / 1024

    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        while process.poll() is None:
            with suppress(ProcessLookupError, FileNotFoundError):
                own = [megabytes(child, "Private_") for child in children.read_text().split()]
                peak = max(peak, megabytes(process.pid, "Rss:") + sum(own))
            time.sleep(0.002)
    return peak


def race(title, commands, runs):
    """Takes turns, so that a busy moment hits every contender. Gives each one's output."""
    # Watching takes time, so it is done in the round that warms up.
    joint = {name: joint_memory(command) for name, command in commands.items()}
    rounds = [{name: timed(command) for name, command in commands.items()} for _ in range(runs)]
    for name in commands:
        _, wall, cpu, memory = zip(*(one[name] for one in rounds), strict=True)
        print(
            f"{title:10} {name:12} {statistics.median(wall):6.2f} s ({min(wall):.2f} to {max(wall):.2f}) "
            f"{statistics.median(cpu):6.2f} CPU-s ({min(cpu):.2f} to {max(cpu):.2f}) "
            f"{max(*memory, joint[name]):6.0f} MB",
            flush=True,
        )
    return {name: output for name, (output, *_) in rounds[0].items()}


def race_on_frames(folder, runs):
    """In one process, with the frames and the libraries loaded. The first round only warms up."""
    import pandas as pd

    import recallwatch

    exec(WITH_PANDAS, peer := {})
    two = [pd.read_parquet(folder / f"{name}.parquet") for name in ("predictions", "labels")]
    one = peer["joined"](*two)
    contenders = {
        "recallwatch": lambda *frames: recallwatch.report(
            *frames, threshold=0.5, segment="country"
        ).to_dict(),
        "pandas": lambda *frames: peer["figures"](peer["joined"](*frames) if frames[1:] else frames[0]),
    }
    for title, frames in (
        ("two frames", two),
        ("one frame", [one]),
        ("no ids", [one[["score", "country", "label"]]]),
    ):
        seconds, outputs = {name: [] for name in contenders}, {}
        for name, contender in [*contenders.items()] * (runs + 1):
            started = time.process_time()
            outputs[name] = json.dumps(contender(*frames))
            seconds[name].append(time.process_time() - started)
        check_agreement(outputs)
        for name, (_, *cpu) in seconds.items():
            print(
                f"{title:10} {name:12} {statistics.median(cpu):6.2f} CPU-s ({min(cpu):.2f} to {max(cpu):.2f})"
            )


def check_agreement(outputs):
    results = json.loads(outputs.pop("recallwatch"))["results"]
    (ours,) = (row for row in results if (row["model"], row["window"], row["segment"]) == (None, "all", {}))
    for name, output in outputs.items():
        theirs = json.loads(output)
        same_counts = theirs["cells"] == [ours["counts"][cell] for cell in ("tp", "fp", "fn", "tn")]
        if not same_counts or not math.isclose(theirs["roc_auc"], ours["metrics"]["roc_auc"], abs_tol=0.001):
            raise SystemExit(f"{name} found {theirs}, and recallwatch {ours}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--formats", nargs="*", choices=FORMATS, default=FORMATS)
    parser.add_argument(
        "--peers-python", default=sys.executable, help="a Python that has the peers installed"
    )
    options = parser.parse_args()
    report = [*RECALLWATCH, "report", "--threshold", "0.5", "--segment", "country"]
    with tempfile.TemporaryDirectory(prefix="recallwatch-benchmark-") as scratch:
        large, small = Path(scratch, "large"), Path(scratch, "small")
        # In another process, because a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as writer:
            list(writer.map(write_files, (large, small), (options.rows, 10)))
        race("--help", {"recallwatch": [*RECALLWATCH, "--help"]}, options.runs)
        ten_rows = [*report, small / "predictions.jsonl", small / "labels.jsonl"]
        race("ten rows", {"recallwatch": ten_rows}, options.runs)
        for format in options.formats:
            files = large / f"predictions.{format}", large / f"labels.{format}"
            commands = {
                "recallwatch": [*report, "--format", "json", *files],
                "pandas": [options.peers_python, "-c", PANDAS, *files],
                "DuckDB": [options.peers_python, "-c", DUCKDB, *files],
            }
            check_agreement(race(format, commands, options.runs))
        race_on_frames(large, options.runs)


if __name__ == "__main__":
    main()
