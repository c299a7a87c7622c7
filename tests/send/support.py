"""A daemon that takes sent events, and a plain client of its endpoint."""

import http.client
import json
import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import yaml

from recallwatch.config.loading.file import load_settings
from recallwatch.runtime.daemon import Daemon
from tests.files.support import recallwatch
from tests.services.daemon import Outputs
from tests.services.tools import free_port, wait_for

TOKEN = "a-token-for-sending"
MONITOR = {"labels": {"name": "chargebacks"}, "horizon": "10d", "unlabelled": "negative"}


def json_lines(events):
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def post(address, stream, body, monitor="fraud", query="", token=TOKEN, headers=None, method="POST"):
    """The status and the answer. `body` may be a list of events."""
    headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
    with closing(http.client.HTTPConnection(address, timeout=90)) as connection:
        path = f"/api/v1/monitors/{monitor}/streams/{stream}{query}"
        connection.request(method, path, json_lines(body) if isinstance(body, list) else body, headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def between(start, end):
    return "/".join(datetime.fromtimestamp(one / 1000, UTC).isoformat() for one in (start, end))


def fates(answer):
    """Those that occur, from a successful answer."""
    status, receipt = answer
    assert status == 200, receipt
    return {fate: count for fate, count in receipt.items() if count and fate != "rejections"}


class InProcess(Outputs):
    """The real daemon in a thread of the test, with no broker."""

    def __init__(self, folder, monitors=None, http=None, **settings):
        self.address, self.config = f"127.0.0.1:{free_port()}", folder / "recallwatch.yml"
        self.url, self.state_dir = f"http://{self.address}", folder / "state"
        self.settings = {
            "http": {"listen": self.address, "ingest_token": TOKEN} | (http or {}),
            "monitors": monitors or {"fraud": dict(MONITOR)},
            **settings,
        }
        self.write_config()

    def write_config(self):
        self.config.write_text(yaml.safe_dump(self.settings, sort_keys=False))
        return self.config

    @contextmanager
    def running(self):
        self.daemon, failures = Daemon(load_settings(self.write_config())), []

        def run():
            try:
                self.daemon.run()
            except Exception as error:
                failures.append(error)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            wait_for(lambda: self.daemon.is_running or failures, what="the daemon to start")
            if not failures:
                yield self
        finally:
            self.daemon.stop()
            thread.join(30)
            if failures:
                raise failures[0]

    def post(self, stream, body, **options):
        return post(self.address, stream, body, **options)

    def send(self, stream, rows, *options, name="rows.jsonl"):
        """The command, on a file with these events or this text."""
        (file := self.config.with_name(name)).write_bytes(
            json_lines(rows) if isinstance(rows, list) else rows.encode()
        )
        return recallwatch("send", file, "--config", self.config, "--stream", stream, *options)
