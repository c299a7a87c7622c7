"""The real `recallwatch run`, in a process of its own."""

import os
import re
import shutil
import signal
import sys
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.services.forks import can_fork
from tests.services.process import Process, Service
from tests.services.tools import free_port, wait_for

RECALLWATCH = [sys.executable, "-m", "recallwatch"]
OUTCOMES = ("tp", "fp", "fn", "tn", "pending", "unknown")


class Scrape(list):
    """The samples of one scrape. Names are given without `recallwatch_`."""

    @classmethod
    def of(cls, text):
        text = re.sub(r"(?m)^#.*\n", "", text)  # so that the parser leaves every name as it is
        return cls(sample for family in text_string_to_metric_families(text) for sample in family.samples)

    def all(self, name, **labels):
        return [
            one for one in self if one.name == f"recallwatch_{name}" and labels.items() <= one.labels.items()
        ]

    def value(self, name, **labels):
        """Of the one matching series, or None."""
        found = self.all(name, **labels)
        assert len(found) <= 1, found
        return found[0].value if found else None

    def total(self, name, **labels):
        return sum(one.value for one in self.all(name, **labels))

    def outcomes(self, name="outcomes", window="all", **labels):
        return {cell: int(self.total(name, outcome=cell, window=window, **labels)) for cell in OUTCOMES}


class Outputs:
    """What a daemon at `url` shows. The page, the log and each gauge may follow the others a little later,
    so a test waits for the very one that it asserts."""

    url: str

    def wait_for(self, condition, timeout=60, what="a condition"):
        return wait_for(condition, timeout, what)

    def log(self):
        return ""

    def get(self, path):
        with urllib.request.urlopen(self.url + path, timeout=10) as response:
            return response.read().decode()

    def scrape(self):
        """Empty if nothing answers."""
        try:
            return Scrape.of(self.get("/metrics"))
        except OSError:
            return Scrape()

    def wait_for_scrape(self, read, expected, timeout=60):
        """Until `read(scrape)` gives what is expected. Returns that scrape."""
        try:
            return self.wait_for(lambda: read(scrape := self.scrape()) == expected and scrape, timeout)
        except (TimeoutError, AssertionError):
            assert read(self.scrape()) == expected, self.log()[-3000:]
            raise

    def wait_for_outcomes(self, expected, timeout=60, **labels):
        """Until these counts show, the unnamed ones being 0."""
        expected = dict.fromkeys(OUTCOMES, 0) | dict(expected)
        return self.wait_for_scrape(lambda scrape: scrape.outcomes(**labels), expected, timeout)

    def wait_for_total(self, expected, name, **labels):
        return self.wait_for_scrape(lambda scrape: scrape.total(name, **labels), expected)

    def wait_for_text(self, text, path="/"):
        self.wait_for(lambda: text in self.get(path), what=f"{text!r} at {path}")


class Daemon(Service, Outputs):
    """`settings` are the file's other top-level keys. As a context manager it starts and cleans up."""

    def __init__(self, broker, monitors, command=RECALLWATCH, env=None, **settings):
        self.directory = Path(tempfile.mkdtemp(prefix="recallwatch-daemon-"))
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self.state_dir = self.directory / "state"
        self.config = self.directory / "recallwatch.yml"
        self.settings = {
            "kafka": {"bootstrap_servers": getattr(broker, "address", broker)},
            "state_dir": str(self.state_dir),
            "http": {"listen": self.address},
            "monitors": monitors,
            **settings,
        }
        self.command, self.env = command, env or {}
        self.process = None

    def write_config(self):
        self.config.write_text(yaml.safe_dump(self.settings, sort_keys=False))
        return self.config

    def launch(self, *arguments):
        """Starts the process with `settings` as they are now, without waiting for it."""
        command = [*self.command, "run", "--config", self.write_config(), *arguments]
        self.process = Process(command, self.directory / "log", can_fork(command), env=os.environ | self.env)

    def start(self, *arguments):
        self.launch(*arguments)
        self.wait_until_ready()

    def wait_until_ready(self, timeout=90):
        self.wait_for(lambda: self.status("/-/ready") == 200, timeout, "the daemon to be ready")

    def wait_for(self, condition, timeout=60, what="a condition"):
        return self.process.wait_for(condition, timeout, what)

    def wait_for_exit(self, timeout=60):
        status = self.process.child.wait(timeout)
        self.process.kill()
        return status

    def status(self, path):
        """The HTTP status, or None if nothing answers."""
        try:
            with urllib.request.urlopen(self.url + path, timeout=10) as response:
                return response.status
        except urllib.error.HTTPError as error:
            return error.code
        except OSError:
            return None

    def log(self):
        return self.process.output()

    def signal(self, number):
        os.kill(self.process.pid, number)

    def stop(self):
        """SIGTERM. Returns the exit status."""
        self.signal(signal.SIGTERM)
        return self.wait_for_exit(10)

    def kill(self):
        self.process.kill()

    def close(self):
        if self.process:
            self.kill()
        shutil.rmtree(self.directory)
