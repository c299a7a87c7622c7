"""Recallwatch for Python. The command line is a thin layer over this."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import cached_property, partial
from html import escape
from io import StringIO
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from recallwatch.errors import RecallwatchError, UsageError
from recallwatch.model.estimates import Outcomes
from recallwatch.present.snapshot import Snapshot
from recallwatch.runtime.report.candidates import check_candidates
from recallwatch.runtime.report.counting import ProgressBar, no_progress_bar
from recallwatch.runtime.report.gate import check_objectives
from recallwatch.runtime.report.options import ReportOptions
from recallwatch.runtime.report.report import score_files
from recallwatch.runtime.send.sent import Sent as Sent
from recallwatch.sources.files.reading import FileOrTable


def report(
    predictions: FileOrTable | None = None, labels: FileOrTable | None = None, **options: Any
) -> "Report":
    """Score predictions against labels, as `recallwatch report` does.

    Each is a path, a list, or a pandas, Polars or Arrow table. `labels` may be a list with one for each
    source; without it, the label is a column of the predictions. The options are the command's, such as
    `prediction="guess"`, `segment=["country"]` or `cost={"fn": 200, "fp": 5}`.
    With `config` and no predictions, the report is of the daemon's state.

    It raises a `recallwatch.errors.RecallwatchError` wherever the command's exit status would not be 0.
    """
    sources = [] if labels is None else list(labels) if _is_several(labels) else [labels]
    if predictions is None and sources:
        raise UsageError("labels need predictions to be scored against")
    result = Report([] if predictions is None else [predictions, *sources], options)
    result.notes += result.check()
    return result


def _is_several(labels: object) -> bool:
    """Whether it is a list of sources, and not a list of the labels themselves."""
    if not isinstance(labels, (list, tuple)):
        return False
    if all(isinstance(one, str) for one in labels):  # Classes repeat, and have no ending such as .csv.
        return len(set(labels)) == len(labels) and any(
            Path(one).suffix or Path(one).exists() for one in labels
        )
    return not any(map(_is_one_label, labels))


def _is_one_label(given: object) -> bool:
    """A value, a list of tags, or a row."""
    if isinstance(given, dict):
        return any(map(np.isscalar, given.values()))
    is_missing = given is None or type(given).__name__ == "NAType"  # pandas need not be installed
    return is_missing or isinstance(given, (list, tuple, set, frozenset, int, float, np.generic))


def send(
    table: FileOrTable,
    *,
    config: str | PathLike[str],
    stream: str,
    monitor: str | None = None,
    complete_through: str | date | None = None,
    replace: str | tuple[str | date, str | date] | None = None,
    url: str | None = None,
    **options: Any,
) -> Sent:
    """Give predictions or labels to the running daemon, as `recallwatch send` does.

    `table` is a pandas, Polars or Arrow table, or a path. Each row needs an id and a time.
    `config` is the daemon's configuration file, which has the mapping, the address and the token.
    `stream` is "predictions" or the name of a label source.
    `complete_through` says that the stream has now delivered all that was known by then.
    `replace` first takes back the stream's events dated from its start up to its end.
    A time with no zone is UTC.
    `url` is the daemon's address, where it is not that of `http.listen`.
    The other options are the command's, such as `dates="day-first"`.

    It returns once the rows would survive a crash of the daemon, and raises a
    `recallwatch.errors.RecallwatchError` otherwise. Call it again then: a repeat counts once.
    """
    from recallwatch.runtime.send.options import SendOptions
    from recallwatch.runtime.send.sending import send_rows

    options |= {"config": config, "stream": stream, "monitor": monitor, "url": url, "replace": replace}
    return send_rows([table], SendOptions.of(options | {"complete_through": complete_through}))


class Report:
    def __init__(
        self,
        files: Sequence[FileOrTable],
        options: dict[str, Any],
        *,
        may_fork: bool = False,
        progress_bar: ProgressBar = no_progress_bar,
    ) -> None:
        """With `may_fork`, large files are read in a second process."""
        self._options = ReportOptions.of(options)
        if files:
            self._scored = score_files(files, self._options, may_fork=may_fork, progress_bar=progress_bar)
        else:
            from recallwatch.runtime.report.from_state import score_state  # It loads Kafka's client.

            self._scored = score_state(self._options)
        self._snapshot = Snapshot([self._scored.snapshot])
        self.notes = list(self._scored.snapshot.notes)

    def check(self) -> list[str]:
        """Raises unless the gates that the options ask for are passed. Gives what is still worth knowing."""
        options, scored = self._options, self._scored
        gates: list[Callable[..., list[str]]] = [check_objectives] * options.checks_objectives
        if options.not_worse_than:
            gates.append(partial(check_candidates, baseline=options.not_worse_than))
        notes, failures = [], []
        for gate in gates:
            try:
                notes += gate(scored.snapshot, scored.possible_errors, strict=options.strict)
            except RecallwatchError as failure:
                failures.append(failure)
        if failures:  # A failed gate outranks one that lacks evidence.
            raise min(failures, key=lambda failure: failure.exit_status)
        return notes

    @property
    def items(self) -> pa.Table:
        """The items with the outcome that the option `items` names, oldest first."""
        if self._scored.items is None:
            raise UsageError('no items were listed; make the report with an outcome, such as items="fn"')
        return self._scored.items

    def to_dict(self) -> dict[str, Any]:
        """The command's JSON."""
        document: dict[str, Any] = msgspec.json.decode(self.to_json())
        return document

    @cached_property
    def results(self) -> pa.Table:
        """A row for each window, model and segment, with its counts, figures and their intervals."""
        rows = list(map(_flat, self.to_dict()["results"]))
        names = dict.fromkeys(name for row in rows for name in row)
        return pa.table({name: pa.array([row.get(name) for row in rows], _type_of(name)) for name in names})

    def to_json(self) -> str:
        from recallwatch.present.json import render_json

        return f"{render_json(self._snapshot)}\n"

    def to_html(self) -> str:
        from recallwatch.present.page.render import render_page

        return render_page(self._snapshot)

    def to_openmetrics(self) -> str:
        """The past is replayed only for a report that was made with `format="openmetrics"`."""
        from recallwatch.present.prometheus.openmetrics import render_openmetrics

        return render_openmetrics(self._scored.past or [(self._scored.snapshot.scores.now, self._snapshot)])

    def print(self) -> None:
        from recallwatch.present.text.tables import print_table

        print_table(self._snapshot)

    def __repr__(self) -> str:
        from recallwatch.present.text.tables import print_table

        print_table(self._snapshot, text := StringIO())
        return text.getvalue()

    def _repr_html_(self) -> str:
        """In a frame, so that the page's styles stay out of the notebook."""
        style = "width: 100%; height: 48rem; border: 0"
        return (
            f'<iframe title="recallwatch report" style="{style}" srcdoc="{escape(self.to_html())}"></iframe>'
        )


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    field, value = next(iter(row["segment"].items()), (None, None))
    flat = {name: row[name] for name in ("monitor", "window", "model", "shadow")}
    flat |= {"segment_field": field, "segment_value": value, **row["counts"]}
    for name, figure in row["metrics"].items():
        flat[name] = figure
        if name in row["intervals"]:
            flat[f"{name}_lower"], flat[f"{name}_upper"] = row["intervals"][name]
    return flat


def _type_of(column: str) -> pa.DataType:
    """A column has its type even where every value is missing."""
    if column in ("monitor", "window", "model", "segment_field", "segment_value"):
        return pa.string()
    return pa.bool_() if column == "shadow" else pa.int64() if column in Outcomes._fields else pa.float64()
