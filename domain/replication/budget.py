"""How much a backend is asked to move at once, and how long it may take."""

from dataclasses import dataclass

from longhold.domain.errors import Unavailable

MOST_BYTES = 8 << 20
LEAST_BYTES = 32 << 10
SPAN_SECONDS = 900.0  # for a read of events whose size is not known beforehand
_SLOWEST_BYTES_A_SECOND = 100_000  # a little under 1 Mbit/s
_STEP_SECONDS = 4.0
_LEAST_PATIENCE, _MOST_PATIENCE = 60.0, 900.0


@dataclass
class Budget:
    """It starts small, grows while steps are quick, and shrinks when one is slow or fails."""

    size: int = 1 << 20  # bytes of events in one step
    patience: float = _LEAST_PATIENCE  # seconds for one step

    def learn(self, size: int, seconds: float, failed: bool, cold: bool = False) -> None:
        """Takes in how a step of this many bytes went."""
        # A step cannot be less than one event, or one file of cold storage, so time must give way too.
        self.patience = min(max(self.patience, 4 * seconds), _MOST_PATIENCE)
        if size <= LEAST_BYTES // 2:
            return  # so small a step says nothing of the link
        if failed:
            fitting = min(self.size, size) // 4
        elif seconds > _STEP_SECONDS and not cold:  # its time goes on merges, and small steps make more
            fitting = min(self.size, size) // 2
        else:
            fitting = max(self.size, 2 * size) if seconds < _STEP_SECONDS / 2 else self.size
        self.size = min(max(fitting, LEAST_BYTES), MOST_BYTES)


def seconds_to_send(size: int) -> float:
    """How long a server may seem silent, while this many bytes drain from the buffers of a slow link."""
    return size / _SLOWEST_BYTES_A_SECOND


def silence(seconds: float) -> Unavailable:
    return Unavailable(f"it did not answer within {seconds:.3g} s")
