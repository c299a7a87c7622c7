"""A folder and a cluster that the release of format 1 wrote, with its own code from the git history."""

import json
import os
import random
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import msgspec
import pytest
from kafka.errors import KafkaError

from recallwatch.model.time import DAY, HOUR
from recallwatch.runtime.cluster.writer import Outgoing
from recallwatch.runtime.publisher import Publisher
from recallwatch.runtime.single.folder import StateFolder
from tests.cluster.simulated import SHARDS, Simulation, named, without
from tests.services.release import released
from tests.state import states
from tests.state.test_crashes import as_kills_leave_it
from tests.store import events

SETTINGS = {"windows": ["20d"], "shadow": ["candidate"], "objectives": {"recall": 0.99}}
STEP, STEPS_BEFORE, STEPS_AFTER = 12 * HOUR, 40, 12
UPGRADED_AT = states.NOW + STEPS_BEFORE * STEP
BY_ITEM = ("outcomes", "scores", "pairs", "country")


def history():
    """Labels come for up to eight days, and the sources often disagree. Early items get forgotten."""
    rng, steps = random.Random(0), defaultdict(lambda: defaultdict(list))
    for step in range(1, STEPS_BEFORE + STEPS_AFTER + 1):
        now = states.NOW + step * STEP
        for number in range(40):
            item = {"id": f"{step}-{number}", "time": now - rng.randrange(STEP), "country": rng.choice("DF")}
            for model in rng.sample(["main", "rules", "candidate"], rng.randint(1, 3)):
                fields = {"model": model, "score": (score := rng.random()), "amount": rng.randrange(50)}
                steps[step]["predictions"].append(item | fields | {"prediction": score > 0.6})
            for source in rng.choices(["reviews", "chargebacks"], k=rng.randrange(4)):
                later = step + rng.randrange(16)
                arrival = states.NOW + later * STEP
                label = {"id": item["id"], "label": rng.choice([0, 1, 1, None]), "arrival": arrival}
                steps[later][source].append(label | {"time": arrival - rng.randrange(HOUR)})
    return [(STEP, steps[step]) for step in range(1, STEPS_BEFORE + STEPS_AFTER + 1)]


def play(run, steps):
    for pause, streams in steps:
        run.wait(pause)
        for stream, batch in streams.items():
            is_prediction = stream == "predictions"
            run.add(stream, events.predictions(batch, ["country"]) if is_prediction else events.labels(batch))


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder, here = tmp_path_factory.mktemp("format-1"), Path(__file__).parent
    subprocess.run(
        [released() / "env" / "bin" / "python", here / "written_by_format_1.py", folder],
        input=json.dumps([SETTINGS, history()[:STEPS_BEFORE]]).encode(),
        env=os.environ | {"PYTHONPATH": str(released() / "source")},
        check=True,
    )
    return folder


def test_amounts_that_format_1_stored_as_0_count_as_missing(written, tmp_path):
    """One amount in fifty is 0. Forgotten items are taken to be like the remembered ones."""
    shutil.copytree(written / "state", tmp_path / "old")
    with Simulation(tmp_path / "old", **SETTINGS) as run:
        run.now = UPGRADED_AT
        run.log.commit(msgspec.msgpack.decode((written / "topics").read_bytes(), type=list[Outgoing]), 0)
        run.start()
        play(run, history()[STEPS_BEFORE:])
        for counts in (run.engine.counts, run.follower().counts()):
            rows = counts.rows("outcomes")
            forgotten = rows.where(rows["time"] < counts.state.rebuilt_from)
            assert forgotten.measure("no_amount").sum() / forgotten.count.sum() == pytest.approx(
                0.02, abs=0.01
            )
            assert ((rows.measure("no_amount") >= 0) & (rows.measure("no_amount") <= rows.count)).all()


def since(rows, time):
    return {cell: value for cell, value in rows.items() if dict(cell).get("time", 0) >= time}


def test_every_count_is_kept_and_what_is_remembered_gains_the_new_columns(written, tmp_path):
    shutil.copytree(written / "state", tmp_path / "old")
    with (
        Simulation(tmp_path / "old", **SETTINGS) as run,
        Simulation(tmp_path / "new", **SETTINGS) as new,
    ):
        run.now = UPGRADED_AT
        run.log.commit(msgspec.msgpack.decode((written / "topics").read_bytes(), type=list[Outgoing]), 0)
        run.start()
        alert_state = run.single.saved.monitors["fraud"].alert_state
        assert any(verdict.breached for verdict in alert_state.verdicts)
        notes = Publisher("fraud", run.engine.counts, alert_state).snapshot(run.now, run.now).notes
        assert any("forgotten by an earlier release" in note for note in notes)

        play(run, history()[STEPS_BEFORE:])
        play(new, history())
        run.commit()
        run.reopen()
        for counts in (run.engine.counts, run.follower().counts()):
            assert states.NOW + 5 * DAY < counts.state.rebuilt_from < UPGRADED_AT - states.HORIZON
            for table in (*BY_ITEM, "traffic", "arrivals"):
                for measure in ("count", "amount"):
                    found, expected = named(counts, table, measure), named(new.engine.counts, table, measure)
                    older = ("several", "dissent", "month", "score_cell")
                    assert without(found, *older) == without(expected, *older), table
                    assert min(found.values(), default=0) >= 0
            remembered = counts.state.rebuilt_from + DAY
            for table in new.engine.counts.tables.keys() - {"arrivals"}:
                found, expected = (
                    without(named(one, table), "score_cell") for one in (counts, new.engine.counts)
                )
                assert since(found, remembered) == since(expected, remembered), table
            assert counts.rows("outcomes")["dissent"].any()


@pytest.mark.parametrize("upgraded", range(SHARDS))
def test_a_cluster_keeps_every_count_whichever_shards_were_upgraded_before_a_kill(
    written, tmp_path, upgraded
):
    """A shard's upgrade is part of its first transaction. The kill comes just before the next shard's."""
    messages = msgspec.msgpack.decode((written / "topics").read_bytes(), type=list[Outgoing])
    shutil.copytree(written / "state", tmp_path / "old")
    with Simulation(tmp_path / "old", **SETTINGS) as run:
        run.now = UPGRADED_AT
        run.log.commit(messages, 0)
        run.take_over(*range(upgraded))
        with patch.object(run.log, "commit", side_effect=KafkaError), pytest.raises(KafkaError):
            run.take_over(upgraded)
        for shard in run.shards.values():
            shard.close()
        run.shards.clear()
        run.start()
        for table in (*BY_ITEM, "traffic", "arrivals"):
            assert named(run.follower().counts(), table) == named(run.engine.counts, table), table


def test_a_kill_at_every_step_of_the_upgrade_keeps_every_count(written, tmp_path):
    def upgrade(folder):
        with StateFolder(states.settings(folder, **SETTINGS)) as state:
            counts = state.engines["fraud"].counts
            return {table: named(counts, table) for table in ("outcomes", "arrivals")}, counts.feeds

    whole, copies = as_kills_leave_it(upgrade, shutil.copytree(written / "state", tmp_path / "whole"))
    assert copies and upgrade(tmp_path / "whole") == whole
    for place, folder in copies.items():
        assert upgrade(folder) == whole, place
