"""Runs a command in a Linux network namespace that has only loopback, so that it can reach no other host."""

import argparse
import ctypes
import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def isolate() -> None:
    if sys.platform != "linux":
        raise OSError("only Linux has network namespaces")
    unshare = ctypes.CDLL(None, use_errno=True).unshare
    user, group = os.getuid(), os.getgid()
    if unshare(CLONE_NEWNET) != 0:
        # Without privileges, it takes a user namespace too. We stay the same user in it.
        if unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0:
            raise OSError(os.strerror(ctypes.get_errno()))
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def is_permitted() -> bool:
    """Tries it in a child, since a process that fails half way has no network at all."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        isolate()
    except OSError:
        os._exit(1)
    os._exit(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--if-permitted", action="store_true", help="else run the command as it is")
    parser.add_argument("program")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if is_permitted():
        isolate()
        os.environ["HF_HUB_OFFLINE"] = "1"
    elif options.if_permitted:
        print("This system permits no network namespace: running without one.", file=sys.stderr)
    else:
        sys.exit("This system permits no network namespace.")
    os.execvp(options.program, [options.program, *options.arguments])


if __name__ == "__main__":
    main()
