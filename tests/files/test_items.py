"""`report --items`: the list is what the count counts."""

import csv
import io
import random

import pytest

import recallwatch as package
from tests.cluster.replicas import Replicas
from tests.daemon.traffic import Traffic, now
from tests.files.support import matrix, recallwatch, report
from tests.send.support import MONITOR, InProcess, fates

OUTCOMES = ("tp", "fp", "fn", "tn", "pending", "unknown")
DAY = 86_400
START = 1_735_689_600


def listed(*arguments):
    done = recallwatch("report", *arguments)
    assert done.status == 0, done.err
    return list(csv.DictReader(io.StringIO(done.out)))


def test_each_list_is_as_long_as_its_count_and_holds_the_right_items(write):
    chance = random.Random(1)
    predictions, labels, missed = [], [], set()
    for number in range(600):
        time, land = START + number * DAY // 10, chance.choice(["DE", "FR"])
        flags = {"v1": chance.random() < 0.4, "v2": chance.random() < 0.4}
        predictions += [
            {"id": f"p{number}", "time": time, "model": model, "prediction": flag, "land": land}
            for model, flag in flags.items()
        ]
        if chance.random() < 0.5:
            labels.append({"id": f"p{number}", "time": time + 60, "label": (truth := chance.random() < 0.6)})
            missed |= {f"p{number}"} if truth and not flags["v2"] and land == "DE" else set()
    files = write("p.jsonl", predictions), write("l.jsonl", labels)
    options = [*files, "--horizon", "10d", "--window", "20d,30d", "--segment", "land", "--shadow", "v2"]
    options += ["--unlabelled", "flagged=unknown,passed=negative"]
    figures = report(*options)
    for outcome in OUTCOMES:
        assert len(listed(*options, "--items", outcome)) == figures.cells()[outcome]
    chosen = listed(*options, "--items", "tn", "--where", "window=20d", "--where", "land=FR")
    assert len(chosen) == figures.cells(window="20d", land="FR")["tn"]
    chosen = listed(*options, "--items", "fn", "--where", "model=v2", "--where", "land=DE")
    assert {row["id"] for row in chosen} == missed
    assert [row["time"] for row in chosen] == sorted(row["time"] for row in chosen)


def test_a_row_has_what_was_given(write):
    row = {"id": "007", "time": "2025-01-02T03:04:05Z", "score": 0.093417, "amount": -12.5, "label": 1}
    file = write("f.jsonl", [row, row | {"id": "x", "score": 0.9}])
    expected = {"id": "007", "time": "2025-01-02 03:04:05.000Z", "model": "default", "label": "1"}
    expected |= {"score": "0.093417", "amount": "-12.5"}
    assert listed(file, "--items", "fn") == [expected | {"prediction": "0"}]
    assert listed(file, "--items", "tp", "--score-direction", "lower") == [expected | {"prediction": "1"}]
    assert recallwatch("report", file, "--items", "fp").out.startswith('"id",')


def test_what_a_spreadsheet_would_run_stays_text(write):
    ids = ["=1+1", "+1", "-1", "@A1", " =A1", "\t=A1", 'a;=1,"b"', "é" * 100]
    file = write("f.jsonl", [{"id": id, "prediction": 0, "label": 1, "shop": "=B2"} for id in ids])
    rows = listed(file, "--items", "fn", "--segment", "shop")
    assert {row["id"] for row in rows} == {f"'{id}" for id in ids[:6]} | set(ids[6:])
    assert {row["shop"] for row in rows} == {"'=B2"}
    assert set(package.report(file, items="fn").items["id"].to_pylist()) == set(ids)


def test_rows_with_no_id_go_by_their_number(write):
    file = write("f.csv", "prediction,label\n" + "0,1\n" * 11)
    assert [row["id"] for row in listed(file, "--items", "fn")] == list(map(str, range(1, 12)))


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
def test_with_several_classes_a_miss_is_of_one_class(write, task):
    pairs = [("cat", "cat"), ("cat", "dog"), ("dog", "cat"), ("fox", "cat"), ("fox", "fox")]
    wrap = (lambda name: [name]) if task == "multilabel" else str
    rows = [{"id": n, "prediction": wrap(one), "label": wrap(other)} for n, (one, other) in enumerate(pairs)]
    options = write("f.jsonl", rows), "--task", task
    missed = listed(*options, "--items", "fn", "--where", "class=cat")
    assert [(row["id"], row["prediction"], row["label"]) for row in missed] == [
        ("2", "dog", "cat"),
        ("3", "fox", "cat"),
    ]
    assert len(listed(*options, "--items", "fp")) == report(*options).cells()["fp"] == 3


@pytest.mark.parametrize(
    ("where", "said"),
    [("land=DE", "make it a segment"), ("model=v9", "values are default"), ("window=7d", "--window")],
)
def test_a_choice_that_fits_nothing_is_no_empty_list(write, where, said):
    assert (
        said
        in recallwatch("report", write("f.jsonl", matrix(fn=1)), "--items", "fn", "--where", where).refusal
    )


@pytest.mark.parametrize("keep_ids", [True, False])
def test_a_daemon_keeps_ids_only_on_request_and_never_serves_them(tmp_path, keep_ids):
    monitor = MONITOR | {"keep_ids": keep_ids, "segments": ["land"], "windows": ["30d"]}
    daemon, made = InProcess(tmp_path, {"fraud": monitor}), now() - 20 * DAY * 1000
    ids = [f"payment-{number}" for number in range(10)]
    labels = [{"id": id, "time": made + 1000, "label": 1} for id in (ids[0], ids[8], ids[9])]
    with daemon.running():
        rows = [{"id": id, "time": made, "prediction": n < 3, "land": n % 2} for n, id in enumerate(ids)]
        fates(daemon.post("predictions", rows))
        fates(daemon.post("chargebacks", labels[:2]))
        assert daemon.send("chargebacks", labels[2:]).status == 0
        daemon.wait_for_outcomes({"tp": 1, "fp": 2, "fn": 2, "tn": 5})
        assert not any("payment-" in daemon.get(path) for path in ("/", "/metrics", "/status.json"))
        running = recallwatch("report", "--config", daemon.config, "--items", "fn")
    if not keep_ids:
        assert "`keep_ids: true`" in running.refusal
        assert not any(
            b"payment-" in path.read_bytes() for path in daemon.state_dir.rglob("*") if path.is_file()
        )
        return
    state = "--config", daemon.config, "--items"
    assert [row["id"] for row in listed(*state, "fn")] == ids[8:]
    assert recallwatch("report", *state, "fn").out == running.out
    assert [row["id"] for row in listed(*state, "fn", "--window", "30d", "--where", "land=1")] == ids[9:]
    assert "leaves out 2 items with no stored id" in recallwatch("report", *state, "fp").err


def test_a_cluster_lists_the_items_of_all_its_shards(broker):
    traffic = Traffic(broker)
    traffic.send(300)
    with Replicas(broker, {"fraud": traffic.monitor() | {"keep_ids": True}}, shards=2) as replicas:
        (replica,) = replicas.scale_to(1)
        traffic.check(replica)
        missed = listed("--config", replica.config, "--items", "fn")
    assert len(missed) == traffic.expected()["fn"] > 0
    assert {row["id"] for row in missed} <= {
        str(label["id"]) for label in traffic.reviews + traffic.chargebacks
    }
