"""A real PostgreSQL on loopback, with a folder of its own."""

import os
import secrets
import shutil
import tempfile
from pathlib import Path

from tests.services.process import Process, Service
from tests.services.tools import CACHE, ToolError, free_port, install_from_conda, require, run


class Postgres(Service):
    def __init__(self):
        self.programs = Path(require("postgres")).resolve().parent
        self.directory = Path(tempfile.mkdtemp(prefix="recallwatch-postgres-"))
        self.process = None
        self.environment = {
            "PGHOST": "127.0.0.1",
            "PGPORT": str(free_port()),
            "PGUSER": "tester",
            "PGPASSWORD": secrets.token_hex(),
            "PGDATABASE": "postgres",
        }

    def start(self):
        options, data = {"cwd": self.directory}, self.directory / "data"
        if os.geteuid() == 0:  # It refuses to run as root.
            shutil.chown(self.directory, "nobody")
            options["user"] = "nobody"
            if self.programs.is_relative_to(CACHE.resolve()):
                # Only root may enter the cache, and a copy would still look for its files there.
                self.programs = install_from_conda("postgres", self.directory)
        (password := self.directory / "password").write_text(self.environment["PGPASSWORD"])
        setup = (
            "--username=tester",
            f"--pwfile={password}",
            "--auth=scram-sha-256",
            "--no-sync",
            "--no-locale",
        )
        run(self.programs / "initdb", *setup, data, **options)
        # With no Unix socket, and a zone that is not UTC, as a warehouse may well have.
        settings = "-h", "127.0.0.1", "-p", self.environment["PGPORT"], "-k", "", "-F", "-c", "timezone=-05"
        self.process = Process(
            [self.programs / "postgres", "-D", data, *settings], self.directory / "log", **options
        )
        self.process.wait_for(self._answers)

    def execute(self, sql):
        command = self.programs / "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1"
        return run(*command, input=sql, env=self.environment)

    def _answers(self):
        try:
            return self.execute("SELECT 1")
        except ToolError:
            return None

    def close(self):
        if self.process:
            self.process.stop()
        shutil.rmtree(self.directory)
