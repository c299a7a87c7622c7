"""`recallwatch send`, from the command line and from Python."""

import gzip
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet
import pytest

import recallwatch
from recallwatch.errors import UsageError
from recallwatch.runtime.send import client, packing
from recallwatch.runtime.send.options import SendOptions
from recallwatch.runtime.send.sending import send_rows
from tests.daemon.traffic import DAY, now
from tests.files.support import COMMAND
from tests.send.support import MONITOR, InProcess, fates, json_lines
from tests.services.tools import run

START = now()


def predictions(ids, **fields):
    return [{"id": id, "time": START - DAY, "prediction": 1} | fields for id in ids]


@pytest.fixture
def daemon(tmp_path):
    with InProcess(tmp_path).running() as running:
        yield running


def test_it_accounts_for_each_row(tmp_path):
    monitor = MONITOR | {"predictions": {"filter": {"kind": "card"}}}
    rows = ["a,1,card", "b,1,card", "a,1,card", "c,1,cash", ",1,card"]
    table = "id,prediction,kind,time\n" + "".join(f"{row},{START}\n" for row in rows)
    with InProcess(tmp_path, {"fraud": monitor}).running() as daemon:
        sent = daemon.send("predictions", table, name="rows.csv")
        assert (sent.status, sent.err) == (0, "")
        assert ": 2 loaded, 1 already there, 1 left out, 1 rejected\n" in sent.out
        assert "1 row rejected as missing_id (line 6)" in sent.out
        daemon.wait_for_outcomes({"pending": 2})
        daemon.wait_for_total(1, "events_total", stream="predictions", fate="rejected")
        assert ": 0 loaded, 3 already there" in daemon.send("predictions", table, name="rows.csv").out


def test_a_pipe_a_parquet_file_and_a_post_name_the_same_items(daemon, tmp_path):
    command = [*COMMAND, "send", "-", "--config", daemon.config, "--stream", "predictions"]
    piped = subprocess.run(
        command, input=gzip.compress(json_lines(predictions(range(5)))), capture_output=True, check=True
    )
    assert b": 5 loaded\n" in piped.stdout
    pyarrow.parquet.write_table(
        pa.Table.from_pylist(predictions(range(7))), file := tmp_path / "rows.parquet"
    )
    sent = recallwatch.send(file, config=daemon.config, stream="predictions")
    assert (sent.accepted, sent.duplicate) == (2, 5)
    daemon.post("chargebacks", [{"id": "3", "label": 1}])
    daemon.wait_for_outcomes({"tp": 1, "pending": 6})


@pytest.mark.parametrize("library", ["pyarrow", "pandas", "polars"])
def test_tables_in_memory(daemon, library, capfd):
    module = pytest.importorskip(library)
    table = module.table if library == "pyarrow" else module.DataFrame
    moment = datetime.now(UTC).replace(microsecond=0)
    columns = {"id": [1, 2, None], "time": [moment] * 3}
    sent = recallwatch.send(
        table(columns | {"prediction": [1, 0, 0]}), config=daemon.config, stream="predictions"
    )
    assert (sent.accepted, sent.rejected, "missing_id (row 3)" in repr(sent)) == (2, 1, True)
    labels = table(columns | {"label": [1] * 3})
    recallwatch.send(labels, config=str(daemon.config), stream="chargebacks", complete_through=moment)
    daemon.wait_for_outcomes({"tp": 1, "fn": 1})
    daemon.wait_for_total(moment.timestamp(), "complete_through_timestamp_seconds")
    assert capfd.readouterr().out == ""


def test_a_file_that_is_refused_sends_nothing_and_promises_nothing(daemon):
    good = predictions(range(30_000))
    for rows, options, cause in [
        ([*good, {"id": "x", "prediction": 1}], [], "rows with no time"),
        ([{"time": START, "prediction": 1}], [], "missing_id"),
        ([{"id": 1, "time": START, "label": 1}], [], "no usable row of predictions"),
        (good[:1], ["--complete-through", "last night"], "such as 2026-06-01"),
        (good[:1], ["--complete-through", "2999-01-01"], "future"),
        (good[:1], ["--stream", "labels"], "only predictions, chargebacks"),
    ]:
        assert cause in daemon.send("predictions", rows, "--complete-through", "2026-01-01", *options).refusal
    assert ": 1 loaded" in daemon.send("predictions", good[:1]).out
    assert not daemon.wait_for_outcomes({"pending": 1}).all("complete_through_timestamp_seconds")


@pytest.mark.parametrize("content", ["", "id,time,label\n"])
def test_a_day_without_labels_is_a_delivery_too(daemon, content):
    sent = daemon.send("chargebacks", content, "--complete-through", "2026-01-01", name="rows.csv")
    assert (sent.status, "chargebacks: 0 loaded" in sent.out) == (0, True), sent.err


@pytest.fixture
def small_requests(monkeypatch):
    monkeypatch.setattr(packing, "MOST_LINES", 10)
    monkeypatch.setattr("recallwatch.runtime.ingest.columns.MOST_LINES", 10)


def test_rows_that_are_too_many_for_one_request_go_in_several(daemon, small_requests):
    assert ": 95 loaded, 1 rejected\n" in daemon.send("predictions", [*predictions(range(95)), {"id": 1}]).out


def test_a_sender_with_another_token_or_mapping_is_refused(daemon, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("RECALLWATCH_HTTP__INGEST_TOKEN", "another")
        assert "the daemon's http.ingest_token" in daemon.send("predictions", predictions("a")).refusal
    daemon.settings["monitors"]["fraud"]["predictions"] = {"fields": {"id": "order"}}
    daemon.write_config()
    assert (
        "would read these rows differently" in daemon.send("predictions", predictions("a", order=1)).refusal
    )


def test_with_no_daemon_it_says_what_to_do(tmp_path, closed_port, monkeypatch):
    monkeypatch.setattr(client, "_SECONDS_TO_FIND_IT", 0)
    sent = InProcess(tmp_path, http={"listen": closed_port}).send("predictions", predictions("a"))
    assert (sent.status, "recallwatch run" in sent.err, "recallwatch import" in sent.err) == (1, True, True)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://daemon.invalid:10465", "tokens_over_plain_http"),
        ("http://localhost@daemon.invalid", "no name or password"),
        ("daemon.invalid:10465", "must be like"),
    ],
)
def test_the_token_is_not_sent_to_an_unsafe_address(tmp_path, monkeypatch, url, cause):
    monkeypatch.setattr(client.Client, "post", lambda *_: pytest.fail("it was about to connect"))
    with pytest.raises(UsageError, match=cause):
        recallwatch.send("rows.csv", config=InProcess(tmp_path).config, stream="predictions", url=url)


def test_progress_is_shown_for_reading_and_for_sending(daemon, small_requests):
    shown = {}
    options = SendOptions.of({"config": daemon.config, "stream": "predictions"})
    table = pa.Table.from_pylist(predictions(range(95)))
    send_rows([table], options, lambda title: nullcontext(shown.setdefault(title, []).append))
    assert list(shown) == ["Reading", "Sending"]
    assert shown["Reading"][-1] == 1
    assert 0 <= shown["Sending"][0] < 0.9 < shown["Sending"][-1] <= 1


def test_it_outlasts_a_restart_of_the_daemon(tmp_path, small_requests):
    daemon, has_begun, may_go_on = InProcess(tmp_path), threading.Event(), threading.Event()
    options = SendOptions.of({"config": daemon.config, "stream": "predictions"})

    def progress_bar(title):
        return nullcontext(lambda share: title == "Sending" and (has_begun.set(), may_go_on.wait(60)))

    table = pa.Table.from_pylist(predictions(range(95)))
    with ThreadPoolExecutor(1) as pool:
        with daemon.running():
            sending = pool.submit(send_rows, [table], options, progress_bar)
            assert has_begun.wait(60)
        may_go_on.set()
        with daemon.running():
            sent = sending.result()
            assert sent.accepted + sent.duplicate + sent.queued == 95
            daemon.wait_for_outcomes({"pending": 95})


def test_over_tls_it_trusts_the_daemons_certificate_and_no_other(tmp_path):
    def certificate(name):
        files = {"cert_file": str(tmp_path / f"{name}.crt"), "key_file": str(tmp_path / f"{name}.key")}
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=another-name"
        run("openssl", *request.split(), "-out", files["cert_file"], "-keyout", files["key_file"])
        return files

    with InProcess(tmp_path, http={"tls": certificate("own")}).running() as daemon:
        assert ": 1 loaded" in daemon.send("predictions", predictions("a")).out
        elsewhere = daemon.send("predictions", predictions("b"), "--url", f"https://{daemon.address}")
        assert "is not trusted" in elsewhere.refusal
        daemon.settings["http"]["tls"] = certificate("other")
        daemon.write_config()
        assert "is not trusted" in daemon.send("predictions", predictions("b")).refusal


WITHOUT_POSIX = """
import os, signal, subprocess, sys
import recallwatch
sys.modules["fcntl"] = sys.modules["resource"] = None
for name in "fork", "posix_fadvise", "fdatasync", "O_DIRECTORY", "pread", "pwrite", "sched_getaffinity":
    vars(os).pop(name, None)
del signal.SIGHUP
before = dict(os.environ), signal.getsignal(signal.SIGINT)
table = {"id": [1], "time": [sys.argv[2]], "label": [1]}
sent = recallwatch.send(table, config=sys.argv[1], stream="chargebacks")
assert (dict(os.environ), signal.getsignal(signal.SIGINT)) == before
assert not {"kafka", "numba", "tornado"} & sys.modules.keys()
print(sent.accepted)
"""


def test_it_needs_nothing_that_only_linux_or_the_daemon_has(daemon):
    assert run(sys.executable, "-c", WITHOUT_POSIX, daemon.config, START) == "1\n"


def test_every_kind_of_column_arrives_as_a_post_would_bring_it(tmp_path):
    binary = MONITOR | {
        "labels": {"name": "chargebacks", "fields": {"amount": "disputed", "order": "step"}},
        "keep_ids": True,
        "segments": ["country"],
        "cost": {"fn": {"amount": 1}},
    }
    tags = MONITOR | {"task": "multilabel", "unlabelled": "unknown"}
    side = {"score": 0.2, "amount": 5, "country": "DE", "model": "v2", "sample_rate": 0.5}
    rows = {
        "binary": (predictions("ab", prediction=0, **side), {"label": 1, "disputed": 3, "step": 2}),
        "tags": (predictions("ab", prediction=["x", "y"]), {"label": ["y", "z"]}),
    }
    with InProcess(tmp_path, {"binary": binary, "tags": tags}).running() as daemon:
        for monitor, (made, label) in rows.items():
            for stream, events in (
                ("predictions", made),
                ("chargebacks", [{"id": "a", "time": START} | label]),
            ):
                sent = daemon.send(stream, events, "--monitor", monitor)
                assert f": {len(events)} loaded\n" in sent.out, sent.err
                assert fates(daemon.post(stream, events, monitor=monitor)) == {"duplicate": len(events)}
        scrape = daemon.wait_for_outcomes({"fn": 1, "pending": 1}, monitor="binary")
        assert scrape.value("observed_cost", monitor="binary", window="all") == 3
