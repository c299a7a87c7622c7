"""Log lines on standard error, as text or as JSON."""

import json
import logging
from datetime import UTC, datetime

from recallwatch.config.root import LogSettings
from recallwatch.printable import printable


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {
            "time": when.replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        trace = self.formatException(record.exc_info) if record.exc_info else None
        if self._as_json:
            return json.dumps(line | {"logger": record.name} | ({"exception": trace} if trace else {}))
        message = printable(line["message"])
        return f"{line['time']} {record.levelname:7} {message}" + (f"\n{trace}" if trace else "")


def start_logging(settings: LogSettings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(settings.format == "json"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("recallwatch").setLevel(settings.level.upper())
