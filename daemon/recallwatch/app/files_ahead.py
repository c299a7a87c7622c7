"""Reading on one core while another counts. A thread would not do: parsing holds the interpreter's lock."""

import gc
import multiprocessing
import pickle
import socket
from collections.abc import Iterator
from contextlib import suppress
from typing import TypeVar

from recallwatch.errors import RecallwatchError

T = TypeVar("T")


def ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, each made in a forked process while the one before is used.

    Whatever else the iterator changes stays in that process.
    """
    ours, theirs = socket.socketpair()
    maker = multiprocessing.get_context("fork").Process(target=_send, args=(items, theirs, ours), daemon=True)
    gc.freeze()  # a collection would copy every page that the two share
    with theirs:
        maker.start()
    try:
        with ours, ours.makefile("rb") as received:
            while (item := pickle.load(received)) is not None:
                if isinstance(item, RecallwatchError):
                    raise item
                yield item
    except (EOFError, pickle.UnpicklingError):
        maker.join()
        raise RecallwatchError(
            f"the process that reads the files stopped early, with status {maker.exitcode}"
        ) from None
    finally:
        gc.unfreeze()
        maker.kill()
        maker.join()


def _send(items: Iterator[object], own: socket.socket, other: socket.socket) -> None:
    other.close()  # or it would wait for ever once the other process is gone
    with suppress(ConnectionError), own.makefile("wb") as sent:
        try:
            for item in items:
                pickle.dump(item, sent, pickle.HIGHEST_PROTOCOL)
                sent.flush()
        except RecallwatchError as error:
            pickle.dump(error, sent)
        pickle.dump(None, sent)
