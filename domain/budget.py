"""How much a backend is asked to move at once, and how long it may take."""

from dataclasses import dataclass

MOST_BYTES = 8 << 20
LEAST_BYTES = 32 << 10
_STEP_SECONDS = 4.0
_LEAST_PATIENCE, _MOST_PATIENCE = 60.0, 900.0


@dataclass
class Budget:
    """It starts small, grows while steps are quick, and shrinks when one is slow or fails."""

    size: int = 1 << 20  # bytes of events in one step
    patience: float = _LEAST_PATIENCE  # seconds for one step

    def learn(self, size: int, seconds: float, failed: bool) -> None:
        """Takes in how a step of this many bytes went."""
        # A step cannot be less than one event, or one file of cold storage, so time must give way too.
        self.patience = min(max(self.patience, 4 * seconds), _MOST_PATIENCE)
        if size <= LEAST_BYTES // 2:
            return  # so small a step says nothing of the link
        if failed:
            fitting = min(self.size, size) // 4
        elif seconds > _STEP_SECONDS:
            fitting = min(self.size, size) // 2
        else:
            fitting = max(self.size, 2 * size) if seconds < _STEP_SECONDS / 2 else self.size
        self.size = min(max(fitting, LEAST_BYTES), MOST_BYTES)
