"""Live sound for checks and calibration, whether or not the listener holds the sensor."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edge.capture.alsa import Capture
from edge.capture.source import Gap
from edge.listen.client import AudioTap, Client
from edge.records import Samples
from edge.site import load_site


class OwnDevice:
    def __init__(self, capture: Capture) -> None:
        self.rate_hz, self.channels = capture.rate_hz, capture.channels
        self._capture = capture
        self._spare = np.empty((0, self.channels), np.float32)

    def read(self, seconds: float) -> Samples:
        frames, blocks = round(seconds * self.rate_hz), [self._spare]
        while (missing := frames - sum(map(len, blocks))) > 0:
            if not isinstance(block := self._capture.read(missing), Gap):
                blocks.append(block)
        wanted, self._spare = np.split(np.concatenate(blocks), [frames])
        return wanted


def contacts_held_off(site_file: Path) -> AbstractContextManager[None]:
    client = Client(site_file)
    return client.calibrating() if client.running() else nullcontext()


@contextmanager
def open_microphone(site_file: Path) -> Iterator[AudioTap | OwnDevice]:
    """The raw channels from now on, at whatever gain the installer has just set."""
    client = Client(site_file)
    if client.running():
        with client.tap() as tap:
            yield tap
    else:
        with Capture(replace(load_site(site_file).sensor, mixer={})) as capture:
            yield OwnDevice(capture)
