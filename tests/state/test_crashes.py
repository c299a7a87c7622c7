"""A kill before every line that a checkpoint or a merge runs."""

import contextlib
import itertools
import shutil
import sys

from recallwatch.runtime.single.database import Database
from recallwatch.runtime.single.folder import StateFolder
from recallwatch.store.engine import Engine
from recallwatch.store.join.joiner import Joiner
from recallwatch.store.join.run_file import RunFile, sync
from recallwatch.store.join.store import Store
from tests.state import states

BATCHES = 5
WRITERS = {
    function.__code__
    for function in (
        StateFolder.checkpoint,
        Database.create,
        Database.write,
        Engine.prepare,
        Engine.committed,
        Joiner.prepare,
        Store.prepare,
        Store.committed,
        Store._flush,
        Store._replace,
        Store._retire,
        RunFile.write,
        sync,
    )
}


def work(folder):
    """Goes on from what the state holds, as a daemon goes on from its offsets."""
    with StateFolder(states.settings(folder)) as state:
        engine = state.engines["fraud"]
        for number in range(engine.counts.feeds["predictions"].fates["accepted"] // 200, BATCHES):
            states.add(engine, number)
            while engine.merge_step():
                pass
            state.checkpoint()
        return states.outcomes(engine), sum(engine.stored.values())


@contextlib.contextmanager
def at_each_writing_line(act):
    def trace(frame, event, _):
        if frame.f_code not in WRITERS and frame.f_code.co_qualname != "RunFile.write.<locals>.put":
            return None
        if event == "line":
            callers = frame.f_back.f_code.co_name, frame.f_back.f_back.f_code.co_name
            act((frame.f_code, frame.f_lineno, callers))
        return trace

    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(None)


def as_kills_leave_it(work, folder):
    """Does the work in the folder. Gives, for each writing line, the files as they were before its last run.

    A killed process leaves just what another could have read at that moment, so a copy stands for the kill.
    """
    places, copies = [], {}
    with at_each_writing_line(places.append):
        work(shutil.copytree(folder, folder.with_name("rehearsal")))
    last_visits, steps = {place: step for step, place in enumerate(places)}, itertools.count()

    def copy(place):
        if (step := next(steps)) == last_visits[place]:
            copies[place] = shutil.copytree(folder, folder.with_name(str(step)))

    with at_each_writing_line(copy):
        whole = work(folder)
    assert copies.keys() == last_visits.keys()
    return whole, copies


def test_a_kill_at_every_step_leaves_exact_counts(tmp_path):
    (tmp_path / "whole").mkdir()
    whole, copies = as_kills_leave_it(work, tmp_path / "whole")
    assert whole[0] == states.expected(BATCHES)
    assert {code for code, _, _ in copies} > WRITERS, "a kill point no longer exists, or is not reached"

    for place, folder in copies.items():
        assert work(folder) == whole, place
        with StateFolder(states.settings(folder)) as state:
            stores = state.engines["fraud"].joiner.stores.values()
            kept = {run.path for store in stores for run in store.files}
        assert set(folder.rglob("*.run")) == kept
