"""The options of `send`, as the command line and Python both give them."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from recallwatch.runtime.ingest.protocol import moment_of, range_of
from recallwatch.runtime.report.options import FileOptions


class SendOptions(FileOptions):
    config: Path
    stream: str
    url: str | None = None
    complete_through: Annotated[int, BeforeValidator(moment_of)] | None = None
    replace: Annotated[tuple[int, int], BeforeValidator(range_of)] | None = None
