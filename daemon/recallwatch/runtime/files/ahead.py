"""Reading on one core while another counts. A thread would not do: parsing holds the interpreter's lock."""

import gc
import multiprocessing
import pickle
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

from recallwatch.errors import RecallwatchError
from recallwatch.sources.files.scratch import room_in

T = TypeVar("T")


def ahead(items: Iterator[T], folder: Path) -> Iterator[T]:
    """The same items, made in a forked process. Whatever else the iterator changes stays in there.

    They wait in `folder`, so that the process never stalls and gives its memory back as early as it can.
    """
    processes = multiprocessing.get_context("fork")
    ours, theirs = processes.Pipe(duplex=False)
    maker = processes.Process(target=_make, args=(items, folder, theirs, ours), daemon=True)
    gc.freeze()  # a collection would copy every page that the two share
    with theirs:
        maker.start()
    try:
        while news := ours.recv():
            if isinstance(news, RecallwatchError):
                raise news
            with news.open("rb") as file:
                news.unlink()
                yield pickle.load(file)
    except EOFError:
        maker.join()
        raise RecallwatchError(
            f"the process that reads the files stopped early, with status {maker.exitcode}. "
            "Check that the machine has enough memory, and try again"
        ) from None
    finally:
        gc.unfreeze()
        maker.kill()
        maker.join()
        ours.close()


def _make(items: Iterator[object], folder: Path, own: Connection, other: Connection) -> None:
    """Sends the path of each item, and then None or what went wrong."""
    other.close()  # or it would read on once the other process is gone
    with suppress(BrokenPipeError):
        try:
            for number, item in enumerate(items):
                with room_in(folder), (path := folder / f"item-{number}").open("wb") as file:
                    pickle.dump(item, file, pickle.HIGHEST_PROTOCOL)
                own.send(path)
            own.send(None)
        except RecallwatchError as error:
            own.send(error)
