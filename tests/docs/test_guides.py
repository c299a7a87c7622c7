"""Each guide, followed block by block. Only the ports are changed, and the broker is the test's."""

import os
import re
import subprocess
import sys
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.docs.pages import ROOT, blocks
from tests.services.daemon import Scrape
from tests.services.kafka import Broker
from tests.services.process import Process
from tests.services.tools import free_port, require, wait_for

KEEPS_RUNNING = ("recallwatch demo", "recallwatch run", "prometheus", "print_alerts.py")


def fetch(url):
    with suppress(OSError), urllib.request.urlopen(url, timeout=10) as response:
        return response.read().decode()
    return ""


@pytest.fixture(scope="module")
def stock_broker():
    with Broker({"auto.create.topics.enable": "true"}) as broker:  # as `make kafka` starts it
        yield broker


@pytest.mark.parametrize(("guide", "truth"), [("fraud", (0.3, 0.7)), ("guardrail", (0.52, 0.68))])
def test_a_guide_ends_with_the_recall_alert(stock_broker, tmp_path, guide, truth):
    daemon = f"127.0.0.1:{free_port()}"
    changes = {f"127.0.0.1:{port}": f"127.0.0.1:{free_port()}" for port in (5001, 9091, 9095)}
    changes |= {"localhost:9092": stock_broker.address, "127.0.0.1:10465": daemon}
    changes |= {"_interval: 15s": "_interval: 1s", "group_wait: 30s": "group_wait: 0s"}

    def local(text):
        return re.sub("|".join(map(re.escape, changes)), lambda match: changes[match[0]], text)

    for file in (
        ROOT / "config/guardrail.yml",
        *ROOT.glob("deploy/prometheus/*.*"),
        *ROOT.glob("deploy/alertmanager/*.*"),
    ):
        copy = tmp_path / file.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(local(file.read_text()))
    (tmp_path / ".venv").symlink_to(sys.prefix)
    # An unpacked Alertmanager looks for its own templates under the working directory.
    (tmp_path / "usr").symlink_to(Path(require("alertmanager")).parents[1])
    (tmp_path / "prometheus-alertmanager").symlink_to(require("alertmanager"))
    path = f"{Path(require('prometheus')).parent}:{tmp_path}:{os.environ['PATH']}"
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path, "TMPDIR": str(tmp_path)}}
    options["env"]["RECALLWATCH_HTTP__LISTEN"] = daemon

    with ExitStack() as running:
        for number, (language, text) in enumerate(blocks(ROOT / f"docs/{guide}.md", "sh", "yaml")):
            command = ["bash", "-ec", local(text)]
            if language == "yaml":
                (tmp_path / f"{guide}.yml").write_text(local(text))
            elif any(program in text for program in KEEPS_RUNNING):
                process = running.enter_context(Process(command, tmp_path / f"{number}.log", **options))
                if "print_alerts.py" in text:
                    webhook = process
                elif "demo" in text:
                    process.wait_for(lambda process=process: "recallwatch run" in process.output(), 120)
                elif "recallwatch run" in text:
                    process.wait_for(lambda process=process: "recall objective breached" in process.output())
            elif text != "make kafka\n":
                done = subprocess.run(command, capture_output=True, text=True, **options)
                assert done.returncode == 0, done.stdout + done.stderr

        printed = rf"pager, firing: {guide}: recall misses its objective\n  (.*)\n  .*\n  (.*)\n  (.*)\n"
        figure, page, runbook = wait_for(
            lambda: re.search(printed, webhook.output()), 120, "the alert"
        ).groups()
        assert re.match(r"(Over|Since) .*, recall is \d", figure)
        assert "Recall is below its objective" in fetch(page)
        assert f'id="{runbook.partition("#")[2]}"' in fetch(runbook)
        scrape = Scrape.of(fetch(f"http://{daemon}/metrics"))
    window = {"fraud": "14d", "guardrail": "1d"}[guide]
    assert truth[0] < scrape.value("recall_ratio", window=window) < truth[1]
    assert scrape.value("observed_recall_ratio", window=window) > 0.8
