"""From a command-line argument to bytes that can be read more than once."""

import glob
import json
import lzma
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any, AnyStr
from zipfile import BadZipFile

import pyarrow as pa

from recallwatch.errors import UsageError
from recallwatch.sources.files.scratch import spooled

STANDARD_INPUT = "-"
PARQUET = b"PAR1"
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

_HEAD = 1 << 18
_CODECS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f\xfd": "zstd", b"\x04\x22\x4d\x18": "lz4"}
_MOST_EXPANSION = 1000  # real rows shrink to a twentieth or so
_ANY_COPY = 1 << 28
_XZ = b"\xfd7zXZ"


class Input:
    """One file, decompressed as it is read."""

    def __init__(self, name: str, path: Path, scratch: Path) -> None:
        self.name, self._scratch = name, scratch
        self.share_read = 0.0
        self._is_utf8 = False
        self._handles: list[Any] = []
        with self.blamed():
            self.size = path.stat().st_size
            self._use(path)
            if self.head.startswith(_XZ):
                with lzma.open(path) as packed:
                    self._use_copy(_blocks(packed))
            elif self._codec and self.head.startswith((PARQUET, *WORKBOOKS)):  # read from their end
                with self.open() as packed:
                    self._use_copy(_blocks(packed))
        self.forget_head()

    def _use(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            start = file.read(4)
        self._codec = next((codec for magic, codec in _CODECS.items() if start.startswith(magic)), None)
        self.forget_head()

    @cached_property
    def head(self) -> bytes:
        with self.open() as stream:
            return bytes(stream.read(_HEAD))

    def forget_head(self) -> None:
        """The start of the file is dropped until it is needed again, as there may be thousands of files."""
        vars(self).pop("head", None)

    def copy_with(self, name: str, blocks: Iterable[bytes]) -> "Input":
        return Input(name, spooled(self._bounded(blocks), self._scratch), self._scratch)

    def _use_copy(self, blocks: Iterable[bytes]) -> None:
        self._use(spooled(self._bounded(blocks), self._scratch))

    def _bounded(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """A limit keeps a small file from filling the disk."""
        room = max(_ANY_COPY, self.size * _MOST_EXPANSION)
        for block in blocks:
            if (room := room - len(block)) < 0:
                raise UsageError(
                    f"{self.name} unpacks to over {_MOST_EXPANSION:,} times its size; "
                    "if that is right, unpack it first"
                )
            yield block

    def as_utf8(self, encoding: str | None) -> None:
        encoding = encoding or json.detect_encoding(self.head)
        if not self._is_utf8 and not encoding.startswith("utf-8"):
            with self.open() as stream:
                self._use_copy(map(str.encode, _blocks(TextIOWrapper(stream, encoding, newline=""))))
        self._is_utf8 = True

    @contextmanager
    def open(self) -> Iterator[Any]:
        with self.blamed():
            # Arrow may still be reading ahead when its reader is dropped, so it closes the file itself.
            self._handles.append(raw := pa.OSFile(bytes(self.path)))
            try:
                yield pa.input_stream(raw, compression=self._codec)
            finally:
                self._handles.remove(raw)

    def note_progress(self) -> None:
        """The first reader counts, since another may be looking ahead meanwhile."""
        for raw in self._handles[:1]:
            self.share_read = raw.tell() / max(raw.size(), 1)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise UsageError(f"{self.name} is in another encoding; name it with --encoding") from None
        except (OSError, EOFError, lzma.LZMAError, BadZipFile, pa.ArrowException) as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise UsageError(f"{self.name} cannot be read: {cause}") from None


def find_inputs(argument: str, scratch: Path) -> list[Input]:
    """A file, a pipe, the files in a folder, or those that match a pattern."""
    path = Path(argument)
    if argument == STANDARD_INPUT:
        if sys.stdin is None:
            raise UsageError("standard input is closed")
        return [Input("standard input", spooled(_blocks(sys.stdin.buffer), scratch), scratch)]
    if path.is_file():
        return [Input(argument, path, scratch)]
    if path.is_dir():
        # Spark and its kin leave markers such as _SUCCESS beside their parts, and Excel a lock file.
        found = [
            part
            for part in path.rglob("*")
            if not any(name.startswith((".", "_", "~$")) for name in part.relative_to(path).parts)
        ]
    elif path.exists():
        try:
            with path.open("rb") as pipe:
                return [Input(argument, spooled(_blocks(pipe), scratch), scratch)]
        except OSError as error:
            raise UsageError(f"{argument} cannot be read: {error.strerror}") from None
    else:
        found = list(map(Path, glob.glob(argument, recursive=True)))  # noqa: PTH207 (it may be absolute)
    if not (files := sorted(filter(Path.is_file, found))):
        raise UsageError(f"{argument}: {'the folder holds no file' if path.is_dir() else 'no such file'}")
    return [Input(str(file), file, scratch) for file in files]


def _blocks(stream: IO[AnyStr]) -> Iterator[AnyStr]:
    while block := stream.read(_HEAD):
        yield block
