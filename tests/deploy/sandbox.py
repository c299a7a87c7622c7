"""Runs what a deployment would run, with a folder for its root and loopback for its network."""

import base64
import json
import os
import re
import sys
import urllib.request
from pathlib import Path

from tests.services.process import Process
from tests.services.tools import free_port

CHECKOUT = Path(__file__).parents[2]
DEPLOY = CHECKOUT / "deploy"


def dockerfile(instruction):
    """The arguments of each line with that instruction."""
    text = (DEPLOY / "Dockerfile").read_text().replace("\\\n", " ")
    return re.findall(rf"(?m)^{instruction} (.*)", text)


def image_environment():
    return dict(pair.split("=", 1) for pair in dockerfile("ENV")[0].split() if not pair.startswith("PATH="))


def image_command(arguments):
    return json.loads(dockerfile("ENTRYPOINT")[0]) + (arguments or json.loads(dockerfile("CMD")[0]))


class Sandbox:
    def __init__(self, root, broker=None):
        self.root, self.address, self._broker = root, f"127.0.0.1:{free_port()}", broker and broker.address

    def moved(self, text):
        text = re.sub(r"(?<![\w/])(?=/(etc|var|export)/)", str(self.root), text)
        text = re.sub(r"(kafka|localhost):9092", self._broker or "", text)
        return re.sub(r"([\w-]*recallwatch|127\.0\.0\.1)?:10465", self.address, text)

    def path(self, inside):
        return Path(self.moved(inside))

    def put(self, inside, text):
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        self.path(inside).write_text(self.moved(text))

    def start(self, command, environment):
        program, *arguments = map(self.moved, command)
        variables = {name: self.moved(value) for name, value in environment.items()}
        self.root.mkdir(exist_ok=True)
        return Process(
            [Path(sys.executable).with_name(Path(program).name), *arguments],
            self.root / "log",
            env=os.environ | variables,
            cwd=self.root,
        )

    def get(self, path, login=None):
        headers = {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"} if login else {}
        request = urllib.request.Request(f"http://{self.address}{path}", headers=headers)
        with urllib.request.urlopen(request, timeout=10) as response:
            return response.read().decode()

    def counts(self, fate, number, login=None):
        pattern = rf'(?m)^recallwatch_outcomes{{(?=.*"all")(?=.*"{fate}").*}} {number}(\.0)?$'
        return re.search(pattern, self.get("/metrics", login))

    def written(self):
        return {path for path in self.root.rglob("*") if path.is_file()} - {self.root / "log"}
