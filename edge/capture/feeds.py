"""Where the listener's audio comes from: the sensor, or a recording in its place."""

import math
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from edge.capture.alsa import Capture
from edge.capture.source import Gap
from edge.errors import EarshotError
from edge.records import Samples
from edge.site.sensor import Sensor

RETRY_S = 1.0
STALL_S = 2.5
BREAKING_UP_GAPS, BREAKING_UP_S = 3, 20.0
BREAKING_UP = "the audio keeps breaking up: check the sensor's cable, and the box's load and heat"


class SensorFeed:
    """The sensor, opened again and again for as long as it is missing.

    One thread reads. Any may ask for `deafness` and `faults`.
    """

    def __init__(
        self,
        sensor: Sensor,
        *,
        open_device: Callable[[Sensor], Any] = Capture,
        monotonic: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], object] = time.sleep,
    ) -> None:
        self.rate_hz, self.channels = sensor.rate_hz, sensor.capture_channels
        self._sensor, self._open = sensor, open_device
        self._monotonic, self._sleep = monotonic, sleep
        self._device: Capture | None = None
        self._problem: str | None = None
        self._heard_at_s: float | None = None
        self._asked_at_s = math.inf
        self._gaps_at_s = deque([-math.inf], BREAKING_UP_GAPS)

    def read(self, frames: int) -> Samples | Gap | None:
        """Wait a few seconds at most. None is a break in the stream."""
        self._asked_at_s = self._monotonic()
        try:
            device = None if self._problem else self._device
            block = device.read(frames) if device else self._resume()
        except (EarshotError, OSError) as error:
            self._problem = str(error)
            return None
        self._heard_at_s = self._monotonic()
        if isinstance(block, Gap):
            self._gaps_at_s.append(self._heard_at_s)
        return block

    def deafness(self) -> str | None:
        """Why nothing is heard. The reader itself may hang, in a driver or a model."""
        stalled = self._monotonic() - self._asked_at_s > STALL_S
        return self._problem or ("the sensor has stalled: no samples" if stalled else None)

    def faults(self) -> list[str]:
        """What is wrong with the audio that does arrive."""
        breaking_up = self._monotonic() - self._gaps_at_s[0] < BREAKING_UP_S
        return getattr(self._device, "notes", []) + [BREAKING_UP] * breaking_up

    def close(self) -> None:
        """The next read opens it again."""
        device, self._device = self._device, None
        if device:
            device.close()

    reopen = close

    def _resume(self) -> Samples | Gap:
        self._sleep(RETRY_S if self._problem else 0)
        self.close()  # only now that FAULT is signalled: pyalsaaudio holds the GIL meanwhile
        self._device = device = self._open(self._sensor)
        first = device.read(1)  # a device may open and still give nothing
        self._problem, self._asked_at_s = None, self._monotonic()
        if self._heard_at_s is None:
            return first
        return Gap(round((self._asked_at_s - self._heard_at_s) * self.rate_hz))


class Replay:
    """A recording, delivered as a sensor would deliver it. `read` raises EOFError at its end."""

    def __init__(self, path: Path) -> None:
        from edge.capture.files import Recording

        self.recording = Recording(path)
        self.rate_hz, self.channels = self.recording.rate_hz, self.recording.channels
        self.close = self.recording.close
        self._blocks = self.recording.blocks()
        self._rest: Samples = np.empty((0, self.channels), np.float32)
        self._due_s: float | None = None

    def read(self, frames: int) -> Samples | Gap:
        while not len(self._rest):
            if (block := next(self._blocks, None)) is None:
                raise EOFError
            if isinstance(block, Gap):
                return block
            self._rest = block
        part, self._rest = self._rest[:frames], self._rest[frames:]
        self._due_s = (self._due_s or time.monotonic()) + len(part) / self.rate_hz
        time.sleep(max(0, self._due_s - time.monotonic()))
        return part

    def deafness(self) -> None:
        return None

    def faults(self) -> list[str]:
        return []

    def reopen(self) -> None:
        pass
