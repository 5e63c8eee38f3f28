"""The folder's `longhold.log`, where a store tells its operator what went wrong in the background."""

import logging
import os
import time
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

NAME = "longhold.log"
MOST_BYTES = 1 << 20
_OLDER_FILES = 2


def logger_for(folder: Path) -> logging.Logger:
    """A logger outside the process's tree of loggers, so that its records go to this folder alone."""
    handler = _Handler(folder / NAME, maxBytes=MOST_BYTES, backupCount=_OLDER_FILES, delay=True)
    formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    formatter.converter = time.gmtime
    handler.setFormatter(formatter)
    logger = logging.Logger("longhold", logging.INFO)
    logger.addHandler(handler)
    return logger


class _Handler(RotatingFileHandler):
    """Opens the file for each record, so that one which was deleted or moved is begun again."""

    def emit(self, record: logging.LogRecord) -> None:
        super().emit(record)
        stream, self.stream = self.stream, None  # type: ignore[assignment, unused-ignore]
        if stream:
            with suppress(OSError):
                stream.close()

    def handleError(self, record: logging.LogRecord) -> None:
        """Keeps a full disk off the user's stderr. `status()` still has the failure."""

    def _open(self) -> Any:
        descriptor = os.open(self.baseFilename, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        return os.fdopen(descriptor, "a", encoding="utf-8", errors="backslashreplace")
