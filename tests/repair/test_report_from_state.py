"""`report --config F` with no file, and the amount that a label carries."""

import random
import shutil
from collections import Counter, defaultdict
from datetime import UTC, datetime

import pytest
import yaml

import recallwatch
from recallwatch.config.loading.file import load_settings
from recallwatch.model.time import DAY
from recallwatch.runtime.single.folder import StateFolder
from recallwatch.runtime.stored import open_stored
from tests.cluster.replicas import Replicas
from tests.daemon.traffic import Traffic, now
from tests.files.support import recallwatch as command
from tests.files.support import report
from tests.send.support import MONITOR, InProcess, fates, json_lines
from tests.state import states
from tests.state.test_formats import FORMATS
from tests.store import events, oracle

COST = {"fn": {"amount": 1}, "fp": 5}


def month_of(event):
    return f"{datetime.fromtimestamp(event['time'] / 1000, UTC):%Y-%m}"


def periods(outcome):
    rows = (row for row in outcome.json["results"] if (row["window"], row["model"]) == ("all", None))
    return {row["segment"]["period"]: row for row in rows if "period" in row["segment"]}


def test_months_and_their_costs_reach_back_past_all_that_is_forgotten(tmp_path):
    config, rng = tmp_path / "recallwatch.yml", random.Random(1)
    config.write_text(yaml.safe_dump({"monitors": {"fraud": MONITOR | {"cost": COST}}}))
    cells, costs, start = defaultdict(Counter), Counter(), now() - 800 * DAY
    with StateFolder(load_settings(config)) as state:
        engine = state.engines["fraud"]
        for day in range(0, 780, 13):
            made = [
                {"id": f"{day}-{n}", "time": start + (day + n) * DAY, "prediction": rng.random() < 0.3}
                | {"amount": rng.randrange(100), "label": int(rng.random() < 0.3)}
                for n in range(13)
            ]
            engine.advance(start + (day + 13) * DAY)
            engine.add("predictions", events.predictions(made))
            engine.add("chargebacks", events.labels([one for one in made if one["label"]]))
            events.pass_time(engine, start + (day + 13) * DAY)
            for one in made:
                cells[month_of(one)][cell := oracle.outcome(one["prediction"], one["label"])] += 1
                costs[month_of(one)] += {"fn": one["amount"], "fp": 5}.get(cell, 0)
        events.pass_time(engine, now())
        assert engine.joiner.frontier.time > start + 700 * DAY
        state.checkpoint()

    found = periods(report("--config", config, "--period", "month"))
    assert {month: +Counter(row["counts"]) for month, row in found.items()} == cells
    assert {month: row["metrics"]["cost"] for month, row in found.items()} == pytest.approx(costs)
    years = periods(report("--config", config, "--period", "year", "--cost", "fn=0,fp=1"))
    assert {year: row["metrics"]["cost"] for year, row in years.items()} == {
        year: sum(one["fp"] for month, one in cells.items() if month.startswith(year)) for year in years
    }


def test_it_has_what_was_sent_a_moment_ago_and_changes_nothing(tmp_path):
    daemon = InProcess(tmp_path, checkpoint_interval="1h")
    assert "there is no state" in report("--config", daemon.config).refusal
    with daemon.running():
        made = [{"id": n, "time": now() - 20 * DAY, "prediction": n < 3} for n in range(10)]
        fates(daemon.post("predictions", made))
        fates(daemon.post("chargebacks", [{"id": n, "time": now() - 15 * DAY, "label": 1} for n in (0, 9)]))
        assert report("--config", daemon.config).cells() == {"tp": 1, "fp": 2, "fn": 1, "tn": 6}

    def contents():
        return {path: path.read_bytes() for path in daemon.state_dir.rglob("*.run")}

    before = contents()
    assert recallwatch.report(config=daemon.config).results["tn"].to_pylist().count(6) >= 1
    assert report("--config", daemon.config, "--objective", "recall=0.9", "--strict").status == 3
    assert contents() == before != {}
    assert "--segment needs a file" in report("--config", daemon.config, "--segment", "x").refusal
    assert "calendar months" in report("--config", daemon.config, "--period", "week").refusal
    assert "give --config alone" in report().refusal
    daemon.settings["monitors"]["fraud"]["horizon"] = "20d"
    assert "as this file sets it up" in report("--config", daemon.write_config()).refusal


def test_a_cluster_is_read_from_its_topics(broker):
    traffic = Traffic(broker)
    traffic.send(300)
    with Replicas(broker, {"fraud": traffic.monitor()}, shards=2) as replicas:
        (replica,) = replicas.scale_to(1)
        traffic.check(replica)
        outcome = report("--config", replica.config, "--period", "month")
        assert outcome.cells() == traffic.expected()
        standing = oracle.standing_predictions(traffic.predictions)
        totals = {month: sum(row["counts"].values()) for month, row in periods(outcome).items()}
        assert totals == Counter(map(month_of, standing))
        with open_stored(load_settings(replica.config), "fraud") as stored:
            remembered = sum(made.size for one in stored.joiners() for made, _ in one.everything())
        assert remembered == len(standing)


@pytest.mark.parametrize(
    ("fields", "scale", "cost"),
    [
        ({}, {}, 100 + 200 + 300 + 400),
        ({"amount": "amount"}, {}, 7 + 200 + 9 + 0),  # in cents, as the predictions are
        ({"amount": "amount"}, {"amount_scale": {"EUR": 2}}, 1400 + 200 + 1800 + 400),
    ],
)
def test_the_amount_of_a_label_outranks_that_of_the_prediction(tmp_path, fields, scale, cost):
    monitor = {
        "predictions": {"amount_scale": 0.01},
        "labels": [{"name": "reviews"}, {"name": "disputes", "fields": fields, **scale}],
        "unlabelled": "negative",
        "cost": COST,
    }
    (config := tmp_path / "recallwatch.yml").write_text(yaml.safe_dump({"monitors": {"fraud": monitor}}))
    streams = {
        "made": [{"id": n, "time": 1.7e9, "prediction": 0, "amount": n * 10_000} for n in (1, 2, 3, 4)],
        "reviews": [{"id": 1, "time": 1.7e9, "label": 1}],
        "disputes": [
            {"id": 1, "time": 1.7e9, "label": 1, "amount": 700, "currency": "eur"},
            {"id": 2, "time": 1.7e9, "label": 1},
            {"id": 3, "time": 1.7e9 + 5, "label": 1, "amount": 900, "currency": "EUR"},
            {"id": 3, "time": 1.7e9, "label": 1, "amount": 5000, "currency": "EUR"},
            {"id": 4, "time": 1.7e9, "label": 1, "amount": 0, "currency": "unlisted"},
        ],
    }
    for name, rows in streams.items():
        (tmp_path / f"{name}.jsonl").write_bytes(json_lines(rows))
    outcome = report("--config", config, *(tmp_path / f"{name}.jsonl" for name in streams))
    assert outcome.row()["metrics"]["cost"] == pytest.approx(cost)


def test_a_state_of_the_first_format_is_read_and_left_in_that_format(tmp_path):
    folder = shutil.copytree(FORMATS / "1", tmp_path / "state")
    (config := tmp_path / "recallwatch.yml").write_text(
        yaml.safe_dump({"monitors": {"fraud": states.MONITOR}})
    )
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    found = periods(report("--config", config, "--period", "month"))
    totals = {month: sum(row["counts"].values()) for month, row in found.items()}
    assert totals == Counter(map(month_of, states.streams(3)[0]))
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


def test_the_months_of_a_state_with_classes_are_those_of_its_files(tmp_path):
    rng, monitor = random.Random(2), MONITOR | {"task": "multiclass", "unlabelled": "unknown"}
    rows = [
        {
            "id": n,
            "time": now() - rng.randrange(20 * DAY, 90 * DAY),
            "prediction": rng.choice("abc"),
            "label": rng.choice("abc"),
        }
        for n in range(200)
    ]
    (file := tmp_path / "rows.jsonl").write_bytes(json_lines(rows))
    config = InProcess(tmp_path, {"fraud": monitor}).config
    assert command("import", "--config", config, file, file).status == 0
    of_state, of_files = (
        periods(report("--config", config, "--period", "month", *more)) for more in ([], [file])
    )
    assert len(of_state) >= 3
    for month, row in of_files.items():
        right = [one["prediction"] == one["label"] for one in rows if month_of(one) == month]
        assert of_state[month]["counts"] == row["counts"]
        assert of_state[month]["metrics"]["accuracy"] == pytest.approx(sum(right) / len(right))
