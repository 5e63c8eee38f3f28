"""Each memory's latest event, by key. A dict would take 140 bytes for a memory; this takes about 30."""

import secrets
from struct import Struct

import numpy as np

from longhold.domain.columns import Columns
from longhold.domain.ragged import Array

_RECENT_KEYS = 1024
_AT_ONCE = 1 << 16  # few enough that the work stays in the CPU's cache
_HALVES = Struct("<QQ")
_WORD = (1 << 64) - 1


class LatestEvents:
    """A hash table of event numbers, with linear probing. New keys wait in a dict, to go in together."""

    def __init__(self, expected: int = 0) -> None:
        self._keys = Columns.zeros({"low": np.uint64, "high": np.uint64}, 1, room=2 * expected)  # by number
        self._recent: dict[bytes, int] = {}
        self._waiting: list[bytes] = []  # the keys of the events that follow those in `_keys`
        self._salt = secrets.randbits(64) | 1  # so that no one can choose ids that collide
        self._slots = _empty_slots(expected)

    def get(self, key: bytes) -> int:
        """0 if the key has no event."""
        if number := self._recent.get(key, 0):
            return number
        (low, high), slots = _HALVES.unpack(key), self._slots
        slot = (low * self._salt & _WORD) >> _shift_for(slots)
        while number := slots.item(slot):
            if self._keys["low"].item(number) == low and self._keys["high"].item(number) == high:
                break
            slot = (slot + 1) % len(slots)
        return int(number)

    def follow(self, keys: Array) -> None:
        """Takes in the keys of the log's next events."""
        if len(self._waiting) + len(keys) <= _RECENT_KEYS:
            for key in keys.tolist():
                self._recent[key] = len(self._keys) + len(self._waiting)
                self._waiting.append(key)
            return
        halves = np.frombuffer(b"".join([*self._waiting, keys.tobytes()]), "<u8")
        first = len(self._keys)
        self._keys.append(len(halves) // 2, {"low": halves[::2], "high": halves[1::2]})
        if 2 * len(self._keys) > len(self._slots):
            self._insert(larger := _empty_slots(len(self._keys)), self._slots[self._slots > 0])
            self._slots = larger
        self._insert(self._slots, np.arange(first, len(self._keys)))
        self._recent, self._waiting = {}, []

    def _insert(self, slots: Array, numbers: Array) -> None:
        """Of events with one key, the last is kept. They move in step, and numpy assigns the last value."""
        lows, highs = self._keys["low"], self._keys["high"]
        for left in np.split(numbers, range(_AT_ONCE, len(numbers), _AT_ONCE)):
            at = (lows[left] * np.uint64(self._salt) >> np.uint64(_shift_for(slots))).astype(np.int64)
            while len(left):
                held = slots[at]
                is_open = (held == 0) | (lows[held] == lows[left]) & (highs[held] == highs[left])
                slots[at[is_open]] = left[is_open]
                held = slots[at]
                is_taken = (lows[held] != lows[left]) | (highs[held] != highs[left])
                left, at = left[is_taken], (at[is_taken] + 1) % len(slots)


def _empty_slots(events: int) -> Array:
    """A power of two, and more than twice as many as the events."""
    return np.zeros(1 << (2 * events + 1).bit_length(), np.uint32)


def _shift_for(slots: Array) -> int:
    """What leaves of a 64-bit hash just the bits that name a slot."""
    return 65 - len(slots).bit_length()
