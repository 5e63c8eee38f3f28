"""What a test needs of the machine. Without it the test is skipped, but under .ci/run it fails."""

import os
import shutil
import subprocess

import pytest


def lacking(what):
    (pytest.fail if os.environ.get("LONGHOLD_TEST_EVERYTHING") else pytest.skip)(what)


def program(name):
    return shutil.which(name) or lacking(f"{name} is not installed")


def own_mounts():
    """The start of a command that runs another in a mount namespace of its own."""
    command = [program("unshare"), "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.run([*command, "true"], capture_output=True).returncode:
        lacking("this system permits no mount namespace")
    return command


def loop_devices():
    """Skipped under .ci/run too: only root can attach one, and many containers have none."""
    if not os.access("/dev/loop-control", os.W_OK) or os.geteuid():
        pytest.skip("this user cannot attach a loop device")
    own_mounts()
    for name in ("losetup", "mkfs.ext4"):
        program(name)
