"""A progress bar for files that take a while."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_PATIENCE = 0.5  # seconds


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share that is done. The bar shows only on a terminal."""
    due = time.monotonic() + _PATIENCE
    bar = None

    def show(share: float) -> None:
        nonlocal bar
        if bar is None and time.monotonic() > due and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            bar = stack.enter_context(
                Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            )
            bar.add_task(title, total=1)
        if bar:
            bar.update(bar.task_ids[0], completed=share)

    with ExitStack() as stack:
        yield show
