"""An ext4 image on a loop device, whose power can be cut. It needs root, and a mount namespace of its own."""

import fcntl
import os
import struct
import subprocess
import sys
from pathlib import Path

_SHUTDOWN = 0x8004587D  # EXT4_IOC_SHUTDOWN
_WITHOUT_FLUSH = struct.pack("I", 2)
_BYTES = 1 << 30
_OUTER = "LONGHOLD_TEST_OUTER_MOUNTS"


def enter_own_mounts():
    """Starts this program again in a new mount namespace, unless that has been done."""
    if _OUTER not in os.environ:
        command = ["unshare", "--mount", "--propagation", "private", *sys.orig_argv]
        os.execvpe("unshare", command, os.environ | {_OUTER: _mount_namespace()})


class Disk:
    """`with` makes the image in `folder`, and mounts it at `path`."""

    def __init__(self, folder):
        self.path, self._image = folder / "disk", (folder / "disk.img").resolve()
        self._device = None

    def __enter__(self):
        self.path.mkdir()
        with self._image.open("xb") as image:
            image.truncate(_BYTES)
        _run("mkfs.ext4", "-q", self._image)
        self.mount()
        return self

    def __exit__(self, *error):
        if self._device:
            self.unmount()

    def mount(self):
        if os.environ.get(_OUTER) in (None, _mount_namespace()):
            raise RuntimeError("this program has no mount namespace of its own")
        device = _run("losetup", "--find", "--show", self._image)
        try:
            # By default ext4 makes up for a missing fsync before a rename.
            _run("mount", "-t", "ext4", "-o", "noauto_da_alloc", device, self.path)
        finally:
            _run("losetup", "--detach", device)  # it takes effect on unmounting, however this program ends
        self._device = Path(device)

    def unmount(self):
        _run("umount", self.path)
        self._device = None

    def cut_power(self):
        """From now on nothing reaches the image, and what was not synced is gone once it is unmounted.

        The call stops whichever file system the descriptor is on, so that must be this image's and no other.
        """
        descriptor = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            device = os.fstat(descriptor).st_dev
            if not self._device or device != self._device.stat().st_rdev:
                raise RuntimeError(f"{self.path} is not on the loop device that was attached for it")
            backing = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/loop/backing_file")
            if not Path(backing.read_text().rstrip("\n")).samefile(self._image):
                raise RuntimeError(f"{self._device} does not hold {self._image}")
            # The root and every folder in it, /tmp among them.
            if any(device == each.stat().st_dev for each in (Path("/"), *Path("/").glob("*/"), self._image)):
                raise RuntimeError(f"{self._device} holds the machine's own files")
            fcntl.ioctl(descriptor, _SHUTDOWN, _WITHOUT_FLUSH)
        finally:
            os.close(descriptor)


def _mount_namespace():
    return str(Path("/proc/self/ns/mnt").readlink())


def _run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
