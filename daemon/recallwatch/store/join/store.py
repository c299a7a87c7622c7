"""Records by key: recent ones in memory, the rest in files that are merged in tiers and expire whole."""

import itertools
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from recallwatch.model.arrays import Bools, Ints, Keys
from recallwatch.model.events import NO_TIME
from recallwatch.store.join.key_filter import Probe
from recallwatch.store.join.records import Records, merge_by_key
from recallwatch.store.join.run import Run, read_range
from recallwatch.store.join.run_file import RunEntry, RunFile, sync

_MOST_ROWS_IN_MEMORY = 1 << 18
_LARGEST_MERGE_IN_MEMORY = 1 << 16
_LARGEST_MERGE = 1 << 28  # Every event is looked up in every file, so even a huge state has few.
_SLICES_IN_A_HORIZON = 8
_MOST_SLICES = 24

R = TypeVar("R", bound=Run)


class Manifest(msgspec.Struct, frozen=True):
    runs: list[RunEntry] = []
    files_made: int = 0


class _Merge(NamedTuple):
    runs: list[RunFile]
    path: Path
    steps: Generator[None]


class Store:
    """A file that a saved manifest names is deleted only after `committed` says that none does."""

    def __init__(self, folder: Path, horizon: int | None, manifest: Manifest) -> None:
        self._folder, self._horizon = folder, horizon
        self._files_made = manifest.files_made
        self._files = [RunFile(folder, entry) for entry in manifest.runs]
        self._recent: list[Run] = []
        self._committed = {entry.name for entry in manifest.runs}
        self._merges: list[_Merge] = []  # Each has interrupted the one before it.
        self.journal: list[Records] | None = None  # if set, it is given all that is added
        self.dropped_before = NO_TIME
        self._scrub = self._check_files()
        for run in self._files:
            run.check_index()

    def __len__(self) -> int:
        return sum(map(len, self._files)) + sum(map(len, self._recent))

    @property
    def events(self) -> int:
        return max(len(self) - sum(run.claims for run in (*self._files, *self._recent)), 0)

    @property
    def edition(self) -> int:
        """The latest that any record has. See `editions`."""
        return self.highest("edition")

    def highest(self, column: str) -> int:
        spans = (run.spans.get(column) for run in (*self._files, *self._recent))
        return max((span.high for span in spans if span), default=0)

    @property
    def disk_bytes(self) -> int:
        return sum(run.size for run in self._files)

    @property
    def files(self) -> Sequence[RunFile]:
        return self._files

    def check(self) -> None:
        for _ in self._check_files():
            pass

    def oldest(self) -> int | None:
        return min((run.spans["time"].low for run in (*self._files, *self._recent)), default=None)

    def find(self, probe: Probe) -> Records:
        """Every record of the probe's keys, in key order."""
        return merge_by_key([run.find(probe) for run in (*self._files, *self._recent)])

    def between(self, low: int, high: int) -> Records:
        return read_range([*self._files, *self._recent], low, high)

    def keys_where(self, test_for: Callable[[str], Callable[[Ints], Bools] | None]) -> Iterator[Keys]:
        """The keys of the records that pass a test of one of their columns."""
        for run in (*self._files, *self._recent):
            for column in run.spans:
                if test := test_for(column):
                    yield from run.keys_where(column, test)

    def add(self, records: Records) -> None:
        """Keep records that are in key order."""
        if not records.size:
            return
        if self.journal is not None:
            self.journal.append(records)
        self._recent.append(Run.of(records))
        if small := _worth_merging(self._recent, 4, _LARGEST_MERGE_IN_MEMORY):
            self._recent = [run for run in self._recent if run not in small]
            self._recent.append(Run.merged(small))
        self._flush(beyond=_MOST_ROWS_IN_MEMORY)

    def _flush(self, beyond: int = 0) -> None:
        """Write the records that are in memory to a file, if there are more than `beyond`."""
        if sum(map(len, self._recent)) > beyond:
            for _ in self._write(self._new_path(), self._recent):
                pass
            self._recent = []

    def merge_step(self) -> bool:
        """Do a few milliseconds of merging. False if there was none to do."""
        # A much smaller merge goes first, or new files would pile up for as long as a large one takes.
        most_rows = sum(map(len, self._merges[-1].runs)) // 4 if self._merges else _LARGEST_MERGE
        if runs := self._next_merge(most_rows):
            path = self._new_path()
            self._merges.append(_Merge(runs, path, self._replace(runs, path)))
        if not self._merges:
            return False
        if next(self._merges[-1].steps, True):
            self._merges.pop()
        return True

    def scrub_step(self) -> None:
        """Check a few more megabytes, round and round, so that damage is found while a backup still helps."""
        self.check_touched_files()
        if next(self._scrub, True):
            self._scrub = self._check_files()

    def check_touched_files(self) -> None:
        """Before counts are saved."""
        for run in self._files:
            run.check_if_touched()

    def drop_before(self, time: int) -> None:
        self.dropped_before = time
        self._recent = [run for run in self._recent if run.newest >= time]
        self._retire([run for run in self._not_merging() if run.newest < time])

    def prepare(self) -> Manifest:
        """Make everything durable, and say what a checkpoint has to record."""
        self._flush()
        if new := [run for run in self._files if run.entry.name not in self._committed]:
            for path in (*(run.path for run in new), self._folder, self._folder.parent):
                sync(path)
        return Manifest([run.entry for run in self._files], self._files_made)

    def committed(self) -> None:
        """The prepared manifest is saved: delete every file that it leaves out, a crash's leftovers too."""
        self._committed = {run.entry.name for run in self._files}
        wanted = self._committed | {merge.path.name for merge in self._merges}
        for path in self._folder.glob("*.run"):
            if path.name not in wanted:
                path.unlink()

    def close(self) -> None:
        for merge in self._merges:
            merge.steps.close()
        self._scrub = iter(())  # It refers back to the store, and would keep the files mapped.

    def _check_files(self) -> Iterator[None]:
        for name in [run.entry.name for run in self._files]:
            for run in [run for run in self._files if run.entry.name == name]:
                yield from run.check_all()

    def _new_path(self) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._files_made += 1
        return self._folder / f"{self._files_made:010}.run"

    def _write(self, path: Path, runs: Sequence[Run]) -> Generator[None]:
        run = yield from RunFile.write(path, runs)
        self._files.append(run)

    def _replace(self, runs: list[RunFile], path: Path) -> Generator[None]:
        yield from self._write(path, runs)
        self._retire(runs)

    def _retire(self, runs: list[RunFile]) -> None:
        self._files = [run for run in self._files if run not in runs]
        for run in runs:
            if run.entry.name not in self._committed:
                with suppress(PermissionError):  # Windows keeps a mapped file, which is then deleted later
                    run.path.unlink()

    def _not_merging(self) -> list[RunFile]:
        merging = {run for merge in self._merges for run in merge.runs}
        return [run for run in self._files if run not in merging]

    def _next_merge(self, most_rows: int) -> list[RunFile]:
        """Only runs that expire at about the same time are merged."""
        runs = sorted(self._not_merging(), key=lambda run: run.newest)
        width = max(self._horizon // _SLICES_IN_A_HORIZON, 1) if self._horizon else 1 << 62
        while len({run.newest // width for run in runs}) > _MOST_SLICES:
            width *= 2
        for number, peers in itertools.groupby(runs, lambda run: run.newest // width):
            still_filling = number == runs[-1].newest // width
            if chosen := _worth_merging(list(peers), 4 if still_filling else 1.5, most_rows):
                return chosen
        return []


def _worth_merging(runs: list[R], growth: float, most_rows: int) -> list[R]:
    """The most small runs that together outgrow their largest by `growth`, so that rows are seldom copied."""
    runs = sorted(runs, key=len)
    totals = enumerate(itertools.accumulate(map(len, runs)))
    # Runs of about one size count as equal.
    fits = [last for last, total in totals if 0.8 * growth * len(runs[last]) <= total <= most_rows]
    return runs[: fits[-1] + 1] if fits else []
