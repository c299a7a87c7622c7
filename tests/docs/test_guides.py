"""Each guide, followed block by block. Only the ports are changed, and the broker is the test's."""

import os
import re
import sys
import urllib.request
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import pytest
import yaml

from recallwatch.errors import RecallwatchError
from tests.docs.pages import ROOT, blocks, shows
from tests.services.daemon import Scrape
from tests.services.kafka import Broker
from tests.services.process import Process
from tests.services.tools import free_port, require, run, wait_for

KEEPS_RUNNING = ("recallwatch demo", "recallwatch run", "prometheus", "print_alerts.py")


def fetch(url):
    with suppress(OSError), urllib.request.urlopen(url, timeout=10) as response:
        return response.read().decode()
    return ""


@pytest.fixture(scope="module")
def stock_broker():
    with Broker({"auto.create.topics.enable": "true"}) as broker:  # as `make kafka` starts it
        yield broker


def follow(guide, folder, venv, changes):
    """Runs a guide's blocks in `folder` up to the page, and gives the daemon's metrics at that point."""
    daemon = f"127.0.0.1:{free_port()}"
    changes |= {f"127.0.0.1:{port}": f"127.0.0.1:{free_port()}" for port in (5001, 9091, 9095)}
    changes |= {"127.0.0.1:10465": daemon, "_interval: 15s": "_interval: 1s"}
    changes |= {"group_wait: 30s": "group_wait: 0s"}

    def local(text):
        return re.sub("|".join(map(re.escape, changes)), lambda match: changes[match[0]], text)

    for file in (
        ROOT / "config/guardrail.yml",
        *ROOT.glob("deploy/prometheus/*.*"),
        *ROOT.glob("deploy/alertmanager/*.*"),
    ):
        copy = folder / file.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(local(file.read_text()))
    (folder / ".venv").symlink_to(venv)
    # An unpacked Alertmanager looks for its own templates under the working directory.
    (folder / "usr").symlink_to(Path(require("alertmanager")).parents[1])
    (folder / "prometheus-alertmanager").symlink_to(require("alertmanager"))
    (folder / "python3").symlink_to(sys.executable)
    path = f"{Path(require('prometheus')).parent}:{folder}:{os.defpath}"
    environment = {"PATH": path, "TMPDIR": str(folder), "RECALLWATCH_HTTP__LISTEN": daemon}
    options = {"cwd": folder, "env": environment}

    # The first step is `make kafka` or the install, which the caller has done.
    _, *steps = blocks(ROOT / f"docs/guides/{guide}.md", "sh", "yaml", "text")
    with ExitStack() as running:
        for number, (language, text) in enumerate(steps):
            command = ["bash", "-ec", local(text)]
            if language == "yaml":
                (monitor,) = yaml.safe_load(text)["monitors"]
                (folder / f"{monitor}.yml").write_text(local(text))
            elif language == "text":
                printed = partial(_has_printed, folder, text)
                wait_for(printed, 120, f"this in one of the logs in {folder}:\n{text}")
            elif any(program in text for program in KEEPS_RUNNING):
                process = running.enter_context(Process(command, folder / f"{number}.log", **options))
                if "print_alerts.py" in text:
                    webhook = process
                elif "demo" in text:
                    process.wait_for(lambda process=process: "recallwatch run" in process.output(), 120)
                elif "recallwatch run" in text:
                    process.wait_for(lambda: fetch(f"http://{daemon}/-/ready"), 120)
            else:
                (folder / f"{number}.log").write_text(run(*command, **options))

        paged = r"pager, firing: \w+: recall misses its objective\n  .*\n  .*\n  (.*)\n  (.*)\n"
        page, runbook = wait_for(lambda: re.search(paged, webhook.output()), 120, "the alert").groups()
        wait_for(lambda: "Recall is below its objective" in fetch(page), what="the breach on the page")
        assert f'id="{runbook.partition("#")[2]}"' in fetch(runbook)
        return Scrape.of(fetch(f"http://{daemon}/metrics"))


def _has_printed(folder, shown):
    return any(shows(log.read_text(), shown) for log in folder.glob("*.log"))


@pytest.mark.parametrize(("guide", "truth"), [("fraud", (0.3, 0.7)), ("guardrail", (0.52, 0.68))])
def test_a_guide_ends_with_the_recall_alert(stock_broker, tmp_path, guide, truth):
    scrape = follow(guide, tmp_path, sys.prefix, {"localhost:9092": stock_broker.address})
    window = {"fraud": "14d", "guardrail": "1d"}[guide]
    assert truth[0] < scrape.value("recall_ratio", window=window) < truth[1]
    assert scrape.value("observed_recall_ratio", window=window) > 0.8


def test_the_notebook_guide_prints_what_it_shows(capsys):
    names, printed = {}, ""
    for language, text in blocks(ROOT / "docs/guides/notebook.md", "python", "text"):
        if language == "text":
            assert text.split() == printed.split()[: len(text.split())], printed
            continue
        exec(text, names)
        printed = capsys.readouterr().out
        if text.startswith("def test_"):
            with pytest.raises(RecallwatchError) as failure:
                names["test_the_candidate_is_no_worse"]()
            printed = str(failure.value)
    assert len(names["misses"]) == names["result"].results["fn"][0].as_py() > 0


def test_the_page_to_answer_is_the_one_that_the_fraud_guide_gets():
    ((_, page),) = blocks(ROOT / "docs/how-to/answering-a-page.md", "text")
    assert page in (ROOT / "docs/guides/fraud.md").read_text()


def test_shown_output_must_match_in_all_but_its_numbers():
    output = "12:00 read 1,200 rows\nnoise\nrecall is 49.9%\n"
    assert shows(output, "… read 7 rows\n…\nrecall is 50.1%")
    assert not shows(output, "precision is 49.9%")
    assert not shows(output, "recall is 49.9%\nnoise")
