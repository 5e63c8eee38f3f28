"""How to reach a cluster, in a file that counts only while its author lives.

The author keeps the file locked, so no kill leaves a notice that misleads.
"""

import fcntl
import ipaddress
import json
import os
import socket
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO

from longhold.adapters.files import replacing
from longhold.domain.errors import check_format

FORMAT = 1


@dataclass(frozen=True)
class Cluster:
    id: str
    address: str
    raylet_socket: str
    token_file: str | None  # None when the cluster has no token, or keeps it in the environment.
    auth_mode: str
    network: str
    software: str
    node: str = ""  # the author's

    def is_joinable(self) -> bool:
        """Ray retries a dead address for minutes, and aborts a driver that has no raylet, so ask first."""
        if (self.network, self.software) != (this_network(), this_software()):
            return False
        with socket.socket(socket.AF_UNIX) as raylet:
            return raylet.connect_ex(self.raylet_socket) == 0 and listens(self.address)


def listens(address: str) -> bool:
    host, _, port = address.rpartition(":")
    with suppress(OSError, ValueError), socket.create_connection((host.strip("[]"), int(port)), timeout=2):
        return True
    return False


def is_loopback(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def this_network() -> str:
    """Processes that agree on this mean the same thing by a loopback address."""
    namespace = Path("/proc/self/ns/net")
    return f"{socket.gethostname()} {namespace.stat().st_ino if namespace.exists() else 0}"


@cache
def this_software() -> str:
    return f"Longhold {version('longhold')}, Ray {version('ray')}, Python {sys.version.split()[0]}"


def post(path: Path, cluster: Cluster) -> BinaryIO:
    """The notice stands until the result is closed or the process dies. One author at a time."""
    path.unlink(missing_ok=True)  # on a full disk, the last one's room is all there is
    with replacing(path) as file:
        file.write(json.dumps({"format": FORMAT, **asdict(cluster)}).encode())
    notice = path.open("r+b")
    fcntl.flock(notice, fcntl.LOCK_EX)
    return notice


def read(path: Path) -> Cluster | None:
    try:
        with path.open("rb") as notice:
            try:
                fcntl.flock(notice, fcntl.LOCK_SH | fcntl.LOCK_NB)
                return None
            except BlockingIOError:
                fields = json.load(notice)
    except (FileNotFoundError, NotADirectoryError):
        return None
    check_format(str(path), fields.pop("format"), FORMAT)
    return Cluster(**fields)


def is_still_at(path: Path, opened: os.stat_result) -> bool:
    """A lock guards nothing once its file has been removed or replaced."""
    try:
        descriptor = os.open(path, os.O_RDONLY)  # NFS would answer a bare `stat` from its cache
    except OSError:
        return False
    try:
        return os.path.samestat(os.fstat(descriptor), opened)
    finally:
        os.close(descriptor)
