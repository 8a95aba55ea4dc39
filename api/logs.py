"""One JSON object a line on standard error. No line names a person."""

import json
import logging
from datetime import UTC, datetime

FIELDS = "capture_id", "code", "device", "total_s"  # all that `extra` may add


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        } | {key: getattr(record, key) for key in FIELDS if hasattr(record, key)}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


def start() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler])
    for package in "acquisition", "api", "devices", "simulators", "swirbox":
        logging.getLogger(package).setLevel(logging.INFO)
