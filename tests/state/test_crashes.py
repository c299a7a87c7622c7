"""A kill before every line that a checkpoint or a merge runs."""

import contextlib
import multiprocessing
import os
import signal
import sys
import warnings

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


def kill_at(step, work, folder):
    """Does the work in a child process, which is killed before that step."""

    def die():
        steps = iter(range(sys.maxsize))
        with at_each_writing_line(lambda _: next(steps) == step and os.kill(os.getpid(), signal.SIGKILL)):
            work(folder)

    process = multiprocessing.get_context("fork").Process(target=die)
    with warnings.catch_warnings(action="ignore"):  # of forking beside threads, which the child never uses
        process.start()
    process.join(60)
    assert process.exitcode == -signal.SIGKILL


def test_a_kill_at_every_step_leaves_exact_counts(tmp_path):
    places = []
    with at_each_writing_line(places.append):
        whole = work(tmp_path / "whole")
    assert whole[0] == states.expected(BATCHES)
    last_visits = {place: step for step, place in enumerate(places)}
    visited = {code for code, _, _ in last_visits}
    assert visited > WRITERS, "a kill point no longer exists, or is not reached"

    for step in last_visits.values():
        folder = tmp_path / str(step)
        kill_at(step, work, folder)
        assert work(folder) == whole, places[step]
        with StateFolder(states.settings(folder)) as state:
            stores = state.engines["fraud"].joiner.stores.values()
            kept = {run.path for store in stores for run in store.files}
        assert set(folder.rglob("*.run")) == kept
