"""Prometheus and Alertmanager on loopback."""

import json
import shutil
import tempfile
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import yaml

from tests.services.process import Process, Service
from tests.services.tools import free_port, require, run


def promtool(*arguments, **options):
    """Runs promtool and returns its output; raises `ToolError` with the output if it fails."""
    return run(require("promtool"), *arguments, **options)


def amtool(*arguments, **options):
    return run(require("amtool"), *arguments, **options)


class Server(Service):
    """A server that reads `config` and keeps its port and `data` directory until `close`."""

    def __init__(self, tool, config, flags):
        self.program = require(tool)
        self.config = config
        self.flags = flags
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self.directory = Path(tempfile.mkdtemp(prefix=f"recallwatch-{tool}-"))
        self.data = self.directory / "data"
        self.process = None

    def start(self):
        settings = self.directory / "config.yml"
        settings.write_text(yaml.safe_dump(self.config))
        self.process = Process(
            [self.program, f"--config.file={settings}", f"--web.listen-address={self.address}", *self.flags],
            self.directory / "server.log",
            cwd=self.directory,
        )
        self.process.wait_for(self._ready, what=f"{self.program} to start")

    def _ready(self):
        with urllib.request.urlopen(f"{self.url}/-/ready", timeout=5):
            return True

    def get(self, path, **parameters):
        """The JSON answer of an API path. A refusal, as of a wrong query, fails with its reason."""
        url = f"{self.url}{path}?{urllib.parse.urlencode(parameters, doseq=True)}"
        try:
            with urllib.request.urlopen(url, timeout=30) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{path} {parameters}: {error.read().decode()}") from error

    def stop(self):
        self.process.stop()

    def close(self):
        if self.process:
            self.process.kill()
        shutil.rmtree(self.directory)


class Prometheus(Server):
    """Scrapes `targets` ("host:port") as `job`. Keys of `config` replace those of the generated file."""

    def __init__(
        self,
        targets=(),
        rule_files=(),
        alertmanager=None,
        job="recallwatch",
        interval="1s",
        config=None,
        flags=(),
    ):
        generated = {
            "global": {"scrape_interval": interval, "evaluation_interval": interval},
            "rule_files": [str(Path(file).resolve()) for file in rule_files],
            "scrape_configs": [{"job_name": job, "static_configs": [{"targets": list(targets)}]}],
        }
        if alertmanager:
            receivers = [{"static_configs": [{"targets": [alertmanager.address]}]}]
            generated["alerting"] = {"alertmanagers": receivers}
        own_flags = ["--storage.tsdb.path=data", "--rules.alert.resend-delay=1s"]
        super().__init__("prometheus", generated | (config or {}), [*own_flags, *flags])

    def query(self, expression, **parameters):
        """An instant vector, as (labels, value) pairs."""
        series = self.get("/api/v1/query", query=expression, **parameters)["data"]["result"]
        return [(entry["metric"], float(entry["value"][1])) for entry in series]

    def alerts(self, state="firing"):
        """The alerts in that state, as the API gives them: `labels`, `annotations`, `value`."""
        return [alert for alert in self.get("/api/v1/alerts")["data"]["alerts"] if alert["state"] == state]


class Alertmanager(Server):
    """Routes alerts by `config`; by default it holds them and sends them nowhere."""

    def __init__(self, config=None, flags=()):
        silent = {"route": {"receiver": "nobody"}, "receivers": [{"name": "nobody"}]}
        # An empty cluster address turns off gossip, which would listen on every interface.
        own_flags = ["--storage.path=data", "--cluster.listen-address="]
        super().__init__("alertmanager", config or silent, [*own_flags, *flags])
        # An unpacked package looks for its templates under the working directory.
        (self.directory / "usr").symlink_to(Path(self.program).parents[1])

    def alerts(self):
        """Every alert it holds: `labels`, `annotations`, `status`, `receivers`."""
        return self.get("/api/v2/alerts")
