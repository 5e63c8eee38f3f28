"""The files that an import reads: those that were named, or those in a folder or a zip."""

import io
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from longhold.adapters.transfer.record_files import File, name_of, path_of

NOTES = (".md", ".markdown", ".txt")
MAX_UNPACKED_BYTES = 20 * 10**9
MAX_GROWTH = 500  # times the packed size, for what unpacks to more than `_SMALL_BYTES`
_SMALL_BYTES = 100 * 10**6
_CONVERSATIONS = re.compile(r"([^/]*/)?conversations([-_ ]?\d+)?\.json", re.IGNORECASE)
_INNER_ZIP = re.compile(r"conversations[^/]*\.zip$", re.IGNORECASE)  # as from OpenAI's privacy portal


class Part(NamedTuple):
    """One file to read."""

    name: str  # for messages
    label: str  # its path within the folder or zip, or else its own name. It is never opened by this
    size: int  # 0 if it is not known
    open: Callable[[], AbstractContextManager[Any]]
    file: File | None = None  # if the caller named it


def parts_of(file: File, format: str | None, stack: ExitStack, left_out: Counter[str]) -> list[Part]:
    """`stack` keeps a zip open. An `OSError` says why the file cannot be read."""
    path, name = path_of(file), name_of(file)
    if path and path.is_dir():
        return _chosen(list(_in_folder(path)), format, left_out)
    if path.suffix.lower() == ".zip" if path else _starts_as_zip(file):
        with _unpacking():
            archive = stack.enter_context(zipfile.ZipFile(path or file))
        members = {each.filename.replace("\\", "/"): each for each in archive.infolist() if not each.is_dir()}
        found = [
            Part(f"{name}: {label}", label, each.file_size, partial(_member, archive, each))
            for label, each in members.items()
        ]
        parts = _chosen(found, format, left_out)
        _check_size([members[part.label] for part in parts])
        return parts
    if path:
        return [Part(name, _label(path.name), path.stat().st_size, partial(path.open, "rb"), file)]
    return [Part(name, "notes", 0, partial(nullcontext, file), file)]


def _chosen(found: list[Part], format: str | None, left_out: Counter[str]) -> list[Part]:
    """A chat export's conversations, or else the notes. With a format other than markdown, the JSON."""
    found = sorted((part for part in found if not _is_hidden(part.label)), key=_in_natural_order)
    parts = [part for part in found if format != "markdown" and _CONVERSATIONS.fullmatch(part.label)]
    if not parts and format != "markdown" and any(_INNER_ZIP.search(part.label) for part in found):
        raise OSError("its conversations are in zips of their own, so import those")
    if not parts:
        endings = NOTES if format in (None, "markdown") else (".json", ".jsonl")
        parts = [part for part in found if part.label.lower().endswith(endings)]
    if not parts:
        raise OSError(f"it holds no conversations.json, and no file that ends in {', '.join(endings)}")
    left_out["other files"] += len(found) - len(parts)
    return parts


def _label(name: str) -> str:
    """The same under every locale, since it becomes part of a note's text and id."""
    return os.fsencode(name).decode(errors="replace")


def _is_hidden(label: str) -> bool:
    names = PurePosixPath(label).parts
    return any(name == "__MACOSX" or (name.startswith(".") and name != "..") for name in names)


def _in_natural_order(part: Part) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(12), part.label)


def _in_folder(folder: Path) -> Iterator[Part]:
    """Links are not followed, so nothing comes in from outside the folder."""

    def refuse(error: OSError) -> None:
        raise OSError(f"{error.filename}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        for path in (Path(parent, name) for name in names):
            if path.is_file() and not path.is_symlink():
                label = _label(path.relative_to(folder).as_posix())
                yield Part(str(path), label, path.stat().st_size, partial(path.open, "rb"))


def _starts_as_zip(stream: Any) -> bool:
    if not (hasattr(stream, "seekable") and stream.seekable()):
        return False
    start = stream.read(4)
    stream.seek(-len(start), io.SEEK_CUR)
    return bool(start == b"PK\x03\x04")


def _check_size(members: list[zipfile.ZipInfo]) -> None:
    """By the sizes that the zip states. `zipfile` unpacks no more than those, unless the method is rare."""
    unpacked, packed = sum(each.file_size for each in members), sum(each.compress_size for each in members)
    if unpacked > MAX_UNPACKED_BYTES or unpacked > max(_SMALL_BYTES, MAX_GROWTH * packed):
        raise OSError(
            f"it unpacks to {unpacked:,} bytes, which is over the limit of {MAX_UNPACKED_BYTES:,} bytes or "
            f"{MAX_GROWTH} times its size. If you trust it, unpack it and import the folder"
        )
    for each in members:
        if each.flag_bits & 1 or each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise OSError("it has a password or a rare packing method, so unpack it and import the folder")


@contextmanager
def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[Any]:
    with _unpacking(), archive.open(member) as stream:
        yield stream


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise OSError(f"the zip is damaged or cut short ({error})") from error
