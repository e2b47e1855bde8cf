"""Frames that a device or a recording lost, and where that leaves the rest in time."""

from typing import NamedTuple

GAPS_KEPT = 1024  # far more than can fall within any ring


class Gap(NamedTuple):
    """Frames that should have come next, and were lost. Negative if a video's sound ran ahead."""

    frames: int


class Timeline:
    """Converts between `heard`, a count of frames received, and `position`, which adds those lost.

    One thread may call `skip` while others read.
    """

    def __init__(self) -> None:
        self._gaps = [(0, 0)]  # the frames heard before each, and the frames lost up to its end

    def skip(self, heard: int, frames: int) -> None:
        """Note a gap of `frames` after the first `heard` frames."""
        earlier = [gap for gap in self._gaps[-GAPS_KEPT:] if gap[0] < heard]
        self._gaps = [*earlier, (heard, self._gaps[-1][1] + frames)]

    def position(self, heard: int) -> int:
        return heard + next((lost for at, lost in reversed(self._gaps) if at <= heard), 0)

    def first_position_since(self, heard: int) -> int:
        """From this position on, no frame older than `heard` is needed."""
        return max([self.position(heard), *(heard + lost for at, lost in self._gaps if at > heard)])

    def find(self, start: int, stop: int, heard: int) -> tuple[int | None, int]:
        """The frame at position `start`, or None in a gap, and how many like it precede `stop`."""
        for at, lost in reversed(self._gaps):
            if at + lost <= start < heard + lost:
                return start - lost, min(stop, heard + lost) - start
            if start >= at + lost:
                break
            stop, heard = min(stop, at + lost), at
        return None, stop - start
