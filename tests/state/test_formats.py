"""Stored folders that every later release must open.

`python -m tests.state.test_formats` stores one of the current format, and a cluster's topics too.
"""

import shutil
import tempfile
from pathlib import Path

import pytest

from recallwatch.runtime.single.folder import StateFolder
from recallwatch.runtime.state.formats import FORMAT_VERSION
from tests.cluster import test_formats as cluster_formats
from tests.state import states

FORMATS = Path(__file__).with_name("formats")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_state_of_each_format_opens(tmp_path, version):
    stored = shutil.copytree(FORMATS / str(version), tmp_path / "stored")
    states.fill(tmp_path / "fresh")
    tables = []
    for folder in (stored, tmp_path / "fresh"):
        with StateFolder(states.settings(folder)) as state:
            engine = state.engines["fraud"]
            assert states.outcomes(engine) == states.expected(3)
            for number in (2, 3):  # repeats must be known, and new labels must find old predictions
                states.add(engine, number)
            assert states.outcomes(engine) == states.expected(4)
            by_bin = engine.counts.rows("scores").by("bin", "truth")
            tables.append((by_bin["bin"].tolist(), by_bin.count.tolist(), engine.counts.feeds))
    assert tables[0] == tables[1]


if __name__ == "__main__":
    folder = FORMATS / str(FORMAT_VERSION)
    shutil.rmtree(folder, ignore_errors=True)
    states.fill(folder)
    (folder / "lock").unlink()
    with tempfile.TemporaryDirectory() as scratch:
        cluster_formats.store(Path(scratch))
