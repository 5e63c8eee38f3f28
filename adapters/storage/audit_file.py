"""The file that says how far each backend's daily audit has got. Without it, the audits start anew."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from longhold.adapters.files import replacing
from longhold.domain.history.events import Position
from longhold.domain.replication.replica import Audited

_NAME = "audited"


def read_audits(folder: Path) -> dict[str, Audited]:
    """By the backend's URL."""
    with suppress(OSError, ValueError, TypeError):
        return {
            str(url): Audited(Position(int(lineage), int(number)), float(began_at))
            for url, (lineage, number), began_at in json.loads((folder / _NAME).read_bytes())
        }
    return {}


def write_audits(folder: Path, audits: Mapping[str, Audited]) -> None:
    with replacing(folder / _NAME) as file:
        file.write(json.dumps([[url, *audited] for url, audited in audits.items()]).encode())
