"""Everything that Longhold raises."""


class LongholdError(Exception):
    """The base of all of Longhold's errors."""


class InvalidInput(LongholdError, ValueError):
    """An argument, record or setting is refused. Nothing was written."""


class NotFound(LongholdError, LookupError):
    """The call needs a memory that does not exist."""


class VersionMismatch(LongholdError):
    """The memory is no longer at `if_version`, or was already superseded."""


class Closed(LongholdError):
    """The handle was closed, or the store was shut down."""


class Held(LongholdError):
    """Another cluster or store is writing there."""


class Unavailable(LongholdError):
    """A part of the store did not answer in time, or is not complete."""


class Damaged(LongholdError):
    """Stored data fails its checks."""


class NewerFormat(LongholdError):
    """The data was written by a later Longhold."""


class WriteFailed(LongholdError):
    """The disk refused a write, as when it is full. Nothing was written."""


class EmbeddingFailed(LongholdError):
    """The embedding model could not be loaded, or failed on a text."""


def check_format(what: str, found: int, known: int) -> None:
    if found > known:
        raise NewerFormat(
            f"{what} has format {found}, and this Longhold reads up to {known}: upgrade Longhold"
        )
