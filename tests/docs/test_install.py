"""Installed outside the checkout, it needs no file of the checkout."""

import os
import re
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.docs.pages import ROOT
from tests.docs.test_guides import fetch, follow
from tests.services.process import Process
from tests.services.tools import DECLARED_PYTHONS, free_port, require, run

UV = Path(sys.executable).with_name("uv")
each_install = pytest.mark.parametrize(
    "venv", [("git", DECLARED_PYTHONS[0]), ("wheel", DECLARED_PYTHONS[-1])], indirect=True, ids="-".join
)


@pytest.fixture(scope="module")
def venv(request, tmp_path_factory):
    folder, package = tmp_path_factory.mktemp("installed"), f"git+file://{ROOT}"
    origin, version = request.param
    python = sys.executable if sys.version.startswith(f"{version}.") else require(f"python{version}")
    if origin == "wheel":
        run(UV, "build", "--python", python, "--out-dir", folder, ROOT)
        (package,) = folder.glob("*.whl")
    else:
        require("git")
    run(UV, "venv", "--python", python, folder / "venv")
    run(UV, "pip", "install", "--python", folder / "venv", "--constraints", ROOT / "constraints.txt", package)
    return folder / "venv"


@each_install
def test_the_demo_runs_once_installed(tmp_path, venv):
    address = f"127.0.0.1:{free_port()}"
    program = venv / "bin/recallwatch"
    with Process([program, "demo", "--listen", address], tmp_path / "log", cwd=tmp_path) as demo:
        demo.wait_for(
            lambda: 'recallwatch_recall_ratio{monitor="fraud"' in fetch(f"http://{address}/metrics"), 120
        )
        demo.wait_for(lambda: "<svg" in fetch(f"http://{address}/?monitor=fraud"), what="a chart")
        assert "recallwatchobjectivebreached" in fetch(f"http://{address}/runbooks")
        demo.wait_for(lambda: address in demo.output(), what="word of the address")
        os.kill(demo.pid, signal.SIGINT)
        assert demo.child.wait(10) == 0
    assert subprocess.run([program, "schema"], capture_output=True, cwd=tmp_path).returncode == 0


@each_install
def test_the_guide_without_kafka_ends_with_the_recall_alert(tmp_path, venv):
    scrape = follow("without-kafka", tmp_path, venv, {})
    assert 0.42 < scrape.value("recall_ratio", window="14d") < 0.58
    assert scrape.value("labels_missing") == 0


def test_every_dependency_has_a_tested_version_and_no_address():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    constraints = (ROOT / "constraints.txt").read_text()
    extras = project["project"]["optional-dependencies"].values()
    listed = [project["project"]["dependencies"], *extras, project["dependency-groups"]["dev"]]
    names = {re.match(r"[\w-]+", requirement)[0] for some in listed for requirement in some}
    assert names <= set(re.findall(r"(?m)^([\w-]+)==", constraints)), "run: make constraints"
    assert "://" not in constraints
    assert project["project"]["requires-python"] == f">={DECLARED_PYTHONS[0]}"
