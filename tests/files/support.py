import csv
import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

from recallwatch.cli import main

COMMAND = [sys.executable, "-m", "recallwatch"]


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def row(self, model=None, window="all", **segment):
        (row,) = (
            row
            for row in self.json["results"]
            if (row["model"], row["window"], row["segment"]) == (model, window, segment)
        )
        return row

    def cells(self, **which):
        """The counts that are not 0."""
        return {cell: count for cell, count in self.row(**which)["counts"].items() if count}

    @property
    def refusal(self):
        assert (self.status, self.out) == (2, "")
        return self.err


def recallwatch(*arguments):
    """Runs the command in this process, which saves its start-up time."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with (
        mock.patch("sys.argv", ["recallwatch", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as end:
            return Outcome(end.code or 0, out.buffer.getvalue().decode(), err.getvalue())
    raise AssertionError("the command always exits")


def report(*arguments):
    return recallwatch("report", "--format", "json", *arguments)


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def matrix(tp=0, fp=0, fn=0, tn=0):
    """Rows that hold both prediction and label."""
    pairs = [(1, 1)] * tp + [(1, 0)] * fp + [(0, 1)] * fn + [(0, 0)] * tn
    return [{"id": id, "prediction": flag, "label": truth} for id, (flag, truth) in enumerate(pairs)]


def columns(rows, *names):
    return [{name: row[name] for name in names} for row in rows]


PAIRS = [(1, 1)] * 3 + [(1, 0), (0, 1)] + [(0, 0)] * 5  # of a prediction and its label
CELLS = {"tp": 3, "fp": 1, "fn": 1, "tn": 5}


def spelt(predictions, labels=None):
    """PAIRS, with these spellings of yes and no."""
    return [(predictions[1 - flag], (labels or predictions)[1 - truth]) for flag, truth in PAIRS]


def as_table(pairs, *fields, id=False):
    """CSV with the prediction and the label of each pair, or with the named one of them."""
    fields = ["id"] * id + list(fields or ("prediction", "label"))
    writer = csv.DictWriter(text := io.StringIO(), fields, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows({"id": n, "prediction": one, "label": other} for n, (one, other) in enumerate(pairs))
    return text.getvalue()
