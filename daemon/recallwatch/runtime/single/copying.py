"""Reading a state folder while its daemon runs. The last checkpoint's files never change."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from recallwatch.errors import RecallwatchError, UsageError
from recallwatch.runtime.single.database import DATABASE, Checkpoint, Database
from recallwatch.runtime.single.folder import monitor_folder
from recallwatch.sources.inbox.journal import copy_journal
from recallwatch.store.join.joiner import Joiner
from recallwatch.store.join.run_file import sync


@contextmanager
def last_checkpoint(state_dir: Path) -> Iterator[tuple[Checkpoint, dict[str, Joiner]]]:
    """It holds up the daemon's next checkpoint, so leave soon. The joiners' files stay readable after."""
    if not (state_dir / DATABASE).exists():
        raise UsageError(f"there is no state in {state_dir}. Check state_dir, or run the daemon first")
    with closing(Database(state_dir, read_only=True)) as database, database.reading() as (checkpoint, _):
        yield (
            checkpoint,
            {
                name: Joiner(
                    monitor_folder(state_dir, name),
                    saved.fingerprint["horizon"],
                    saved.engine.counts.codebook,
                    saved.engine.join,
                )
                for name, saved in checkpoint.monitors.items()
            },
        )


def back_up(state_dir: Path, target: Path) -> int:
    """The copy appears whole and checked, or not at all. Returns the time of its checkpoint."""
    if target.exists():
        raise UsageError(f"{target} exists already; a backup needs a new folder")
    draft = target.with_name(f"{target.name}.partial")
    try:
        draft.mkdir(mode=0o700, parents=True)
    except OSError as error:
        raise UsageError(f"cannot make {draft}: {error.strerror}") from None
    try:
        _copy(state_dir, draft)
        with last_checkpoint(draft) as (checkpoint, joiners):
            for joiner in joiners.values():
                for store in joiner.stores.values():
                    store.check()
        for path in (*draft.rglob("*"), draft):
            sync(path)
        draft.rename(target)
        sync(target.parent)
    except OSError as error:
        raise RecallwatchError(f"cannot write {target}: {error.strerror}") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return checkpoint.time


def _copy(state_dir: Path, target: Path) -> None:
    with last_checkpoint(state_dir) as (_, joiners):
        shutil.copyfile(state_dir / DATABASE, target / DATABASE)
        copy_journal(state_dir, target)  # What was sent since the checkpoint is in no topic.
    # A mapped file can be read to its end, even once the daemon has deleted it.
    for joiner in joiners.values():
        for run in (run for store in joiner.stores.values() for run in store.files):
            copy = target / run.path.relative_to(state_dir)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(run.contents)
