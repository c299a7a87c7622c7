"""Installed outside the checkout, it needs no file of the checkout."""

import os
import signal
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from tests.docs.pages import ROOT
from tests.services.process import Process
from tests.services.tools import free_port, run

UV = Path(sys.executable).with_name("uv")


@pytest.mark.service  # It needs a package index.
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_once_installed(tmp_path, origin):
    package = f"git+file://{ROOT}"
    if origin == "wheel":
        run(UV, "build", "--out-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    run(UV, "venv", "--python", sys.executable, tmp_path / "venv")
    run(UV, "pip", "install", "--python", tmp_path / "venv", package)

    address = f"127.0.0.1:{free_port()}"

    def get(path):
        with suppress(OSError), urllib.request.urlopen(f"http://{address}{path}", timeout=10) as response:
            return response.read().decode()
        return ""

    program = tmp_path / "venv/bin/recallwatch"
    with Process([program, "demo", "--listen", address], tmp_path / "log", cwd=tmp_path) as demo:
        demo.wait_for(lambda: 'recallwatch_recall_ratio{monitor="fraud"' in get("/metrics"), 120)
        assert "<svg" in get("/?monitor=fraud")
        assert "recallwatchobjectivebreached" in get("/runbooks")
        assert address in demo.output()
        os.kill(demo.pid, signal.SIGINT)
        assert demo.child.wait(10) == 0
    assert subprocess.run([program, "schema"], capture_output=True, cwd=tmp_path).returncode == 0
