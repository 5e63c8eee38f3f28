"""Runs `store_guest.py` with its store on a small file system that only its own processes see."""

import os
import sys
from pathlib import Path

import needs

mounting = ["sh", "-c", 'mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"', Path(sys.argv[1]).parent]
program = [sys.executable, Path(__file__).with_name("store_guest.py"), *sys.argv[1:]]
os.execvp("unshare", [*needs.own_mounts(), *mounting, *program])
