"""What a store says about itself."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from longhold.domain.model.memory import Memory


class Address(NamedTuple):
    """Where a version is kept."""

    partition: int
    row: int


@dataclass(frozen=True)
class Inspection:
    """One memory, with where it is and how strong."""

    memory: Memory
    address: Address
    strength: float
    versions: dict[str, int | None]  # by backend; None if it has none, or does not answer


@dataclass(frozen=True)
class BackendStatus:
    url: str
    healthy: bool
    lag: int  # in events
    complete: bool  # whether it holds every event up to its position
    error: str


@dataclass(frozen=True)
class PartitionStatus:
    rows: int  # versions and tombstones too
    frozen: bool
    open: bool


@dataclass(frozen=True)
class ActorStatus:
    role: str
    name: str
    pid: int
    node: str


@dataclass(frozen=True)
class TaskStatus:
    """How a background task has fared. Its last error stays after it has recovered."""

    failures: int = 0  # since its last success
    last_success: datetime | None = None
    last_failure: datetime | None = None
    last_error: str = ""
    last_trace: str = ""  # that error's type and place, without its message

    @property
    def failing(self) -> bool:
        return self.failures > 0


@dataclass(frozen=True)
class Status:
    """How a store is doing now."""

    store_id: str
    embedder: str | None
    events: int
    backends: dict[str, BackendStatus]
    partitions: list[PartitionStatus]
    actors: list[ActorStatus]
    conflicts: int
    converging: bool
    warnings: list[str]
    tasks: dict[str, TaskStatus]
    unerased: int  # forgotten memories that some copy may still hold


@dataclass(frozen=True)
class Verification:
    """The faults of each copy (the log, the partitions, each backend), of the tasks and the settings."""

    log: list[str]
    partitions: list[str]
    backends: dict[str, list[str]]
    repaired: list[str] = field(default_factory=list)
    tasks: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)

    @property
    def faults(self) -> list[str]:
        of_backends = [f"{name}: {fault}" for name, faults in self.backends.items() for fault in faults]
        return self.log + self.partitions + of_backends + self.tasks + self.settings

    @property
    def ok(self) -> bool:
        return not self.faults

    def after(self, earlier: Verification) -> Verification:
        return replace(self, repaired=[fault for fault in earlier.faults if fault not in self.faults])


class Progress(NamedTuple):
    """How far a long task has got. `total` is 0 if it is not known."""

    task: str
    done: int
    total: int
