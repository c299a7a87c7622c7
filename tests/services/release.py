"""The release that wrote format 1, installed from the git history into an environment of its own."""

import functools
import shutil
import subprocess
import sys
from pathlib import Path

from tests.services.tools import cached, run, unavailable

RELEASE = "a04daa0"
_CHECKOUT = Path(__file__).resolve().parents[2]


@functools.cache
def released():
    """A folder with its `source` and its `env`."""
    if not shutil.which("git"):
        unavailable("THE UPGRADE IS NOT TESTED: git is needed, to install the earlier release.")
    if subprocess.run(["git", "cat-file", "-e", RELEASE], cwd=_CHECKOUT, capture_output=True).returncode:
        unavailable(
            f"THE UPGRADE IS NOT TESTED: the git history does not reach {RELEASE}. "
            "Run `git fetch --unshallow`, or test in a full clone."
        )
    return cached("release", _install, f"{RELEASE} {sys.version}")


def released_command():
    return [released() / "env" / "bin" / "python", "-I", "-m", "recallwatch"]  # -I: whatever PYTHONPATH says


def _install(folder):
    run("git", "archive", "--prefix=source/", "--output", folder / "source.tar", RELEASE, cwd=_CHECKOUT)
    run("tar", "xf", "source.tar", cwd=folder)
    uv = Path(sys.executable).with_name("uv")
    run(uv, "venv", "--python", sys.executable, folder / "env")
    run(uv, "pip", "install", "--compile-bytecode", "--python", folder / "env", folder / "source")
