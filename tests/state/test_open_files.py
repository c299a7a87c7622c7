"""However many files a state has, it keeps only a few open."""

import os
import resource
from contextlib import contextmanager

import pytest

from recallwatch.errors import RecallwatchError
from recallwatch.model.time import DAY
from recallwatch.runtime.single.copying import back_up
from recallwatch.runtime.single.folder import StateFolder
from tests.state import states
from tests.store import events


@contextmanager
def room_for_descriptors(number):
    limits, free = resource.getrlimit(resource.RLIMIT_NOFILE), [os.dup(1) for _ in range(number + 1)]
    for descriptor in free:
        os.close(descriptor)
    resource.setrlimit(resource.RLIMIT_NOFILE, (free[-1], limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_many_files_are_written_opened_and_backed_up_with_few_descriptors(tmp_path):
    settings = states.settings(tmp_path / "state")
    with room_for_descriptors(8):
        with StateFolder(settings) as state:
            for day in range(20):
                made = [{"id": day, "time": states.NOW - 2 * day * DAY, "prediction": 1}]
                state.engines["fraud"].add("predictions", events.predictions(made))
                state.checkpoint()
        back_up(settings.state_dir, tmp_path / "copy")
        assert len(list(tmp_path.glob("copy/**/*.run"))) > 16
        with StateFolder(states.settings(tmp_path / "copy")) as state:
            assert state.engines["fraud"].stored["predictions"] == 20


@pytest.mark.parametrize("has_records", [True, False], ids=["a run", "the journal of SQLite"])
def test_running_out_of_descriptors_is_not_blamed_on_the_disk(tmp_path, has_records):
    refusal = pytest.raises(RecallwatchError, match=r"Too many open files.*limit of .*ulimit -n")
    with refusal, StateFolder(states.settings(tmp_path)) as state:
        if has_records:
            states.add(state.engines["fraud"], 0)
        state.saved.time += 1
        with room_for_descriptors(0):
            state.checkpoint()
