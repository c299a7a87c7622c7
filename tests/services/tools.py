"""Finds the programs that tests need, or fetches them into a cache outside the checkout."""

import fcntl
import functools
import hashlib
import os
import random
import re
import shutil
import socket
import subprocess
import time
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "recallwatch"

DEBIAN_PACKAGES = {
    "git": "git",
    "java": "default-jdk-headless",
    "mvn": "maven",
    "prometheus": "prometheus",
    "promtool": "prometheus",
    "alertmanager": "prometheus-alertmanager",
    "amtool": "prometheus-alertmanager",
    "chromium": "chromium",
    "systemd-analyze": "systemd",
}
_PROJECT = (Path(__file__).resolve().parents[2] / "pyproject.toml").read_text()
DECLARED_PYTHONS = re.findall(r'"Programming Language :: Python :: (3\.\d+)"', _PROJECT)
CONDA_PACKAGES = {
    **{f"python{version}": f"python={version}" for version in DECLARED_PYTHONS},
    "helm": "kubernetes-helm",
    "docker-compose": "docker-compose",
    "postgres": "postgresql",
}
DEBIAN_PROGRAM_NAMES = {"alertmanager": "prometheus-alertmanager"}
# These run from wherever they are unpacked, so no system service is ever installed.
RELOCATABLE = {"prometheus", "prometheus-alertmanager"}


class ToolError(RuntimeError):
    """A program is missing, or failed."""


def run(*command, **options):
    """Runs a command to its end and returns its output, which a failure carries too."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, **options)
    if done.returncode:
        raise ToolError(f"`{' '.join(words)}` failed:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
    return done.stdout


def cached(name, build, inputs=""):
    """The cache's directory for `name` and `inputs`, which `build(directory)` fills only once."""
    CACHE.mkdir(parents=True, exist_ok=True)
    directory = CACHE / f"{name}-{hashlib.sha256(inputs.encode()).hexdigest()[:8]}"
    complete = directory / ".complete"
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            build(directory)
            complete.touch()
    return directory


@functools.cache
def require(tool):
    """The path of a program. Without it the test is skipped, or fails under CI=true."""
    try:
        return _on_path(tool) or (_from_conda(tool) if tool in CONDA_PACKAGES else _from_debian(tool))
    except (ToolError, FileNotFoundError) as error:
        source = (
            f"conda-forge's {CONDA_PACKAGES[tool]}"
            if tool in CONDA_PACKAGES
            else f"Debian's {DEBIAN_PACKAGES[tool]}"
        )
        return unavailable(f"{tool} is needed: install it (for example {source} package). {error}")


def unavailable(message):
    """Skips the test and says why, or fails under CI=true."""
    if _in_ci() or "PYTEST_VERSION" not in os.environ:
        raise ToolError(message)
    import pytest  # Here, because `make kafka` runs without the test tools.

    return pytest.skip(message)


def _in_ci():
    return os.environ.get("CI") == "true"


def _on_path(tool):
    return shutil.which(tool) or shutil.which(DEBIAN_PROGRAM_NAMES.get(tool, tool))


def install_from_conda(tool, directory):
    """Gives the folder of its programs."""
    run("micromamba", "create", "-y", "-p", directory / "env", "-c", "conda-forge", CONDA_PACKAGES[tool])
    return directory / "env" / "bin"


def _from_conda(tool):
    return str(cached(tool, functools.partial(install_from_conda, tool)) / "env" / "bin" / tool)


def _from_debian(tool):
    package = DEBIAN_PACKAGES[tool]
    if package in RELOCATABLE:
        directory = cached(package, functools.partial(_unpack, package))
        return str(directory / "usr" / "bin" / DEBIAN_PROGRAM_NAMES.get(tool, tool))
    if not _in_ci():
        raise ToolError("It is installed automatically only under CI=true.")
    run("apt-get", "update")
    run(
        *("apt-get", "-o", "DPkg::Lock::Timeout=300", "install", "-y", "--no-install-recommends", package),
        env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"},
    )
    return _on_path(tool)


def _unpack(package, directory):
    # Package lists of its own need no root and leave the system's alone.
    downloads = directory / "downloads"
    (downloads / "partial").mkdir(parents=True)
    apt = ("apt-get", "-o", f"Dir::State::Lists={downloads}", "-o", f"Dir::Cache={downloads}")
    run(*apt, "update")
    run(*apt, "download", package, cwd=downloads)
    run("dpkg", "-x", *downloads.glob("*.deb"), directory)
    shutil.rmtree(downloads)
    if package == "prometheus-alertmanager":
        # Debian compiles in the place of the default templates. Make it relative, at the same length.
        program = directory / "usr" / "bin" / package
        place = b"share/prometheus/alertmanager"
        program.write_bytes(program.read_bytes().replace(b"/usr/" + place, b"usr//" + place))


def free_port():
    """A free loopback port that neither a client nor another test takes while its server is down."""
    for port in _ports():
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
    raise ToolError("No port is free.")


@functools.cache
def _ports():
    """They lie below the ephemeral range. Each of pytest's workers has its own, and uses each once."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = range(12000 + worker, 32000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)))
    return iter(random.SystemRandom().sample(ports, len(ports)))


def wait_for(condition, timeout=30, what="a condition"):
    """Polls until `condition()` is truthy and returns that value. A failed connection means not yet."""
    deadline = time.monotonic() + timeout
    while True:
        started = time.thread_time()
        try:
            if last := condition():
                return last
        except OSError as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s for {what}; last saw {last!r}")
        # A costly condition, such as a parsed scrape, must not take the processor from what it waits for.
        time.sleep(min(0.1 + 20 * (time.thread_time() - started), 0.7))
