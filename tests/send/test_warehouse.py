"""The manual's nightly job and the chart's CronJob, each against a real PostgreSQL."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.deploy.sandbox import Sandbox, image_command, image_environment
from tests.deploy.test_deployments import CHART, rendered
from tests.docs.pages import ROOT, blocks
from tests.send.support import TOKEN, InProcess, fates, post
from tests.services.daemon import Scrape
from tests.services.postgres import Postgres
from tests.services.tools import require, run, wait_for

# Charge N comes from decision N. Of 10 decisions, the first 4 were flagged.
DECISIONS = [{"id": f"decision-{number}", "prediction": number < 4} for number in range(10)]
TABLES = """
DROP TABLE IF EXISTS charges, disputes, away;
CREATE TABLE charges (id text, decision_id text);
CREATE TABLE disputes (charge_id text, reason text, opened_at timestamptz, loaded_at timestamptz);
INSERT INTO charges SELECT 'ch_' || n, 'decision-' || n FROM generate_series(0, 9) n;
"""


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


class Warehouse:
    def __init__(self, server):
        self.execute = server.execute
        self.execute(TABLES)
        path = os.pathsep.join([str(Path(sys.executable).parent), str(server.programs), os.defpath])
        self.environment = os.environ | server.environment | {"PATH": path}

    def load(self, charges, hours_ago, reason="fraudulent"):
        """Gives the time of this load."""
        loaded = f"now() - interval '{hours_ago} hours'"
        rows = ", ".join(f"('ch_{number}', '{reason}', {loaded}, {loaded})" for number in charges)
        self.execute(f"INSERT INTO disputes VALUES {rows}")
        printed = self.execute("COPY (SELECT extract(epoch FROM max(loaded_at)) FROM disputes) TO STDOUT")
        return pytest.approx(float(printed), abs=0.002)


def test_the_nightly_job(postgres, tmp_path):
    warehouse = Warehouse(postgres)
    (script,) = (text for _, text in blocks(ROOT / "docs/how-to/sending.md", "sh") if "psql" in text)
    monitor = {
        "labels": {"name": "chargebacks", "positives_only": True},
        "horizon": "120d",
        "unlabelled": "negative",
    }
    daemon = InProcess(tmp_path, {"fraud": monitor})
    daemon.config = tmp_path / "fraud.yml"

    def night():
        return subprocess.run(
            ["bash", "-c", script], cwd=tmp_path, env=warehouse.environment, capture_output=True, text=True
        )

    with daemon.running():
        daemon.post("predictions", DECISIONS)
        warehouse.load([1], 25, reason="product_not_received")
        first = warehouse.load([0, 5, 99], 24)
        assert ": 3 loaded\n" in (done := night()).stdout, done.stderr
        daemon.wait_for_outcomes({"tp": 1, "fn": 1, "pending": 8})
        daemon.wait_for_total(1, "labels_unmatched")

        second = warehouse.load([2, 5, 6], 1)  # Charge 5 is disputed twice.
        warehouse.execute("ALTER TABLE charges RENAME TO away")
        assert night().returncode != 0
        assert daemon.scrape().value("complete_through_timestamp_seconds") == first

        warehouse.execute("ALTER TABLE away RENAME TO charges")
        assert ": 3 loaded, 3 already there\n" in (done := night()).stdout, done.stderr
        daemon.wait_for_outcomes({"tp": 2, "fn": 2, "pending": 6})
        wait_for(lambda: daemon.scrape().value("complete_through_timestamp_seconds") == second)


def test_the_charts_cron_job(postgres, tmp_path):
    run(require("helm"), "lint", "--strict", CHART, "--values", CHART / "ci/warehouse-values.yaml")
    warehouse, objects, pod = Warehouse(postgres), rendered("warehouse"), Sandbox(tmp_path)
    job = objects["CronJob", "-chargebacks"]["spec"]["jobTemplate"]["spec"]["template"]
    assert not objects["Service", ""]["spec"]["selector"].items() <= job["metadata"]["labels"].items()
    (export,), (send,) = job["spec"]["initContainers"], job["spec"]["containers"]
    (daemon,) = objects["StatefulSet", ""]["spec"]["template"]["spec"]["containers"]
    assert send["envFrom"] == daemon["envFrom"] != export["envFrom"]
    mounted = {mount["name"] for one in (export, send) for mount in one["volumeMounts"]}
    assert mounted == {volume["name"] for volume in job["spec"]["volumes"]}
    pod.put("/etc/recallwatch/config.yml", objects["ConfigMap", ""]["data"]["config.yml"])
    pod.path("/export/").mkdir()
    environment = image_environment() | {"RECALLWATCH_HTTP__INGEST_TOKEN": TOKEN}
    del environment["NUMBA_CACHE_DIR"]  # so that nothing is compiled again

    def run_container(container):
        variables = warehouse.environment | {name: pod.moved(value) for name, value in environment.items()}
        return run(*map(pod.moved, container["command"] + container.get("args", [])), env=variables)

    through = warehouse.load([0, 5, 99], 3)
    with pod.start(image_command(daemon["args"]), environment) as process:
        process.wait_for(lambda: pod.get("/-/ready"))
        assert fates(post(pod.address, "predictions", DECISIONS)) == {"accepted": 10}
        run_container(export)
        assert ": 3 loaded\n" in run_container(send)
        process.wait_for(lambda: pod.counts("tp", 1) and pod.counts("fn", 1))
        wait_for(
            lambda: Scrape.of(pod.get("/metrics")).value("complete_through_timestamp_seconds") == through
        )
