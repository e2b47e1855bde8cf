"""Decibels over any length of time, in bounded memory."""

from array import array

from msgspec import Struct

MISSING = -32768
MOST_VALUES = 2**19  # 18 hours of 125 ms


class PackedSeries(Struct):
    start_s: float
    step_s: float
    tenths_db: bytes  # int16


class LevelSeries:
    """Keeps the highest value in each step. Whenever it fills, its step doubles."""

    def __init__(self, step_s: float) -> None:
        self.step_s = self._finest_s = step_s
        self._start_s = 0.0
        self._values = array("h")

    def __len__(self) -> int:
        return len(self._values)

    def add(self, at_s: float, value_db: float, lasting_s: float = 0.0) -> None:
        """The first value starts the series; any from before it are left out."""
        if not self._values:
            self._start_s = at_s
        while (last := self._index(at_s + lasting_s)) >= MOST_VALUES:
            self._values.append(MISSING)  # pads an odd length
            self._values = array("h", map(max, self._values[::2], self._values[1::2]))
            self.step_s *= 2
        self._values.extend([MISSING] * (last + 1 - len(self._values)))
        tenths = round(10 * min(max(value_db, -140.0), 140.0))
        for index in range(max(0, self._index(at_s) if lasting_s else last), last + 1):
            self._values[index] = max(self._values[index], tenths)

    def _index(self, at_s: float) -> int:
        return round((at_s - self._start_s) / self._finest_s) // round(self.step_s / self._finest_s)

    def pack(self) -> PackedSeries:
        return PackedSeries(self._start_s, self.step_s, self._values.tobytes())
