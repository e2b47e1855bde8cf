"""The self-test's signal: played through a loudspeaker, and measured at the sensor.

It is one second of a known hiss. Correlation gathers that second into a single click, so the hiss
can be measured while it is no louder than the room. It is played at rising levels until it is.
"""

import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple, Protocol

import numpy as np

from edge.capture.layouts import Layout
from edge.capture.ring import Ring
from edge.errors import EarshotError
from edge.geometry import angle_between_deg, unit_vector
from edge.locate import Locator
from edge.records import Bearing, Samples
from edge.site import Site
from edge.site.loudspeaker import Loudspeaker

PLAY_RATE_HZ = 48_000
BAND_HZ = (300, 5000)
PLAY_LEVELS_DBFS = (-75, -65, -55, -45, -35, -25, -15)
LOUDEST_DB_SPL = 60.0  # of the direct sound at the sensor: a quiet voice
CLEAR_DB = 25.0  # the click over what surrounds it; noise alone reaches about 13
LEVEL_TOLERANCE_DB = 4.0
BEARING_TOLERANCE_DEG = 10.0
LONGEST_PLAY_S, TAIL_S, READ_S = 10, 0.7, 0.1
UNCALIBRATED = "no self-test can run until `earshot calibrate loudspeaker`"
VOLUME_CONTROLS = ("Master", "PCM", "Speaker", "Headphone")


class Microphone(Protocol):
    rate_hz: int
    channels: int

    def read(self, seconds: float) -> Samples: ...


Listen = Callable[[], AbstractContextManager[Microphone]]
# Given a device and a level, it starts the signal, and yields a test of whether it has ended.
Play = Callable[[str, float], AbstractContextManager[Callable[[], bool]]]


class Reading(NamedTuple):
    level_db_spl: float  # as `Loudspeaker.level_db_spl`
    bearing: Bearing


class Interrupted(EarshotError):
    """The loudspeaker had to fall silent, so nothing is known."""

    def __init__(self) -> None:
        super().__init__("the loudspeaker stays silent during and soon after an alarm")


def hiss(rate_hz: int) -> Samples:
    """The same second of sound at any rate, with an RMS of 1. It fades in and out."""
    low_hz, high_hz = BAND_HZ
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, high_hz - low_hz)
    spectrum = np.pad(np.sqrt(np.hanning(len(phases))) * np.exp(1j * phases), (low_hz, 0))
    fade = np.interp(np.arange(rate_hz) / rate_hz, [0, 0.2, 0.8, 1], [0, 1, 1, 0])
    signal = np.fft.irfft(spectrum, rate_hz) * fade
    return (signal / signal.std()).astype(np.float32)


@contextmanager
def play_hiss(device: str, level_dbfs: float) -> Iterator[Callable[[], bool]]:
    """In another process, so that a hung driver cannot hold up the listener."""
    words = np.rint(hiss(PLAY_RATE_HZ) * 2**15 * 10 ** (level_dbfs / 20)).astype("<i2")
    command = ["aplay", "-qN", f"-D{device}", "-traw", "-fS16_LE", "-c2", f"-r{PLAY_RATE_HZ}"]
    with tempfile.TemporaryFile(dir="/dev/shm") as file:  # a full disk must not fail the test
        file.write(words.repeat(2).tobytes())
        file.seek(0)
        try:
            _set_full_volume(device)
            player = subprocess.Popen(command, stdin=file, stderr=subprocess.PIPE, text=True)
        except FileNotFoundError as error:
            raise EarshotError("the loudspeaker needs the package alsa-utils") from error
        except subprocess.TimeoutExpired as error:
            raise EarshotError(f"the loudspeaker {device} does not answer") from error

    def ended() -> bool:
        if player.poll():
            cause = player.communicate()[1].strip().rpartition(": ")[2]
            raise EarshotError(f"the loudspeaker {device} cannot be played ({cause})")
        return player.returncode == 0

    with player:
        try:
            yield ended
        finally:
            player.kill()


def _set_full_volume(device: str) -> None:
    """A card forgets its volume at a reboot. Controls that it lacks are passed over."""
    if card := re.search(r"(?:CARD=|hw:(?!CARD=))([^,]+)", device):
        settings = "".join(f"sset {name} playback 100% unmute\n" for name in VOLUME_CONTROLS)
        command = ["amixer", "--stdin", f"--device=hw:{card[1]}"]
        subprocess.run(command, input=settings, text=True, capture_output=True, timeout=5)


def measure(site: Site, listen: Listen, play: Play, may_sound: Callable[[], bool]) -> Reading:
    """Raises EarshotError if the signal is not heard, or Interrupted unless `may_sound`."""
    speaker, full_scale_db_spl = site.loudspeaker, site.sensor.full_scale_db_spl
    if not speaker or full_scale_db_spl is None:
        raise EarshotError("the self-test needs a `[loudspeaker]`, and the sensor's level")
    levels_dbfs = list(PLAY_LEVELS_DBFS)
    if (known_db := speaker.level_db_spl) is not None:  # stay faint, though the sensor be deaf
        levels_dbfs = [level for level in levels_dbfs if known_db + level <= LOUDEST_DB_SPL][-4:]
    for level_dbfs in levels_dbfs:
        _require(may_sound)
        with listen() as microphone, play(speaker.device, level_dbfs) as ended:
            frames = _record(microphone, ended, may_sound)
        if not (found := _find(frames, microphone.rate_hz, site)):
            continue
        if (heard_db_spl := found[0] + full_scale_db_spl) > LOUDEST_DB_SPL and known_db is None:
            raise EarshotError("the loudspeaker would not be faint: quiet the room, or move it")
        return Reading(round(heard_db_spl - level_dbfs, 1), found[1])
    raise EarshotError("the sensor did not hear the loudspeaker: uncover it, and check both")


def compare(reading: Reading, speaker: Loudspeaker) -> str:
    """How the reading differs from commissioning's. Raises EarshotError if by too much."""
    assert speaker.level_db_spl is not None
    change_db, bearing = reading.level_db_spl - speaker.level_db_spl, reading.bearing
    found = f"the loudspeaker was heard {change_db:+.1f} dB from its commissioned level"
    if abs(change_db) > LEVEL_TOLERANCE_DB:
        raise EarshotError(f"{found}: look for a cover, or a changed gain or volume")
    if speaker.azimuth_deg is None:
        return found
    if bearing.azimuth_deg is None:
        raise EarshotError(f"{found}, with no bearing: check the sensor's channels")
    off_deg = angle_between_deg(
        unit_vector(bearing.azimuth_deg, bearing.elevation_deg or 0.0),
        unit_vector(speaker.azimuth_deg, speaker.elevation_deg or 0.0),
    )
    found += f" and {off_deg:.0f}° from its bearing"
    if off_deg > BEARING_TOLERANCE_DEG:
        raise EarshotError(f"{found}: the sensor or the loudspeaker has been moved")
    return found


def _require(may_sound: Callable[[], bool]) -> None:
    if not may_sound():
        raise Interrupted


def _record(
    microphone: Microphone, ended: Callable[[], bool], may_sound: Callable[[], bool]
) -> Samples:
    blocks: list[Samples] = []
    while not ended():
        if len(blocks) * READ_S > LONGEST_PLAY_S:
            raise EarshotError("the loudspeaker's device has stalled")
        blocks.append(microphone.read(READ_S))
        _require(may_sound)
    blocks.append(microphone.read(TAIL_S))
    _require(may_sound)
    return np.concatenate(blocks)


def _find(frames: Samples, rate_hz: int, site: Site) -> tuple[float, Bearing] | None:
    """The level in dBFS and the bearing of the hiss's direct sound, if it is clear."""
    size, channels, ms = (len(frames) // rate_hz + 2) * rate_hz, frames.shape[1], rate_hz // 1000
    signal = np.fft.rfft(hiss(rate_hz), size) / rate_hz
    responses = np.stack(
        [np.fft.irfft(np.fft.rfft(channel, size) * signal.conj()) for channel in frames.T], axis=1
    )
    pressure = responses @ Layout(site.sensor, channels).pressure_weights()
    around = np.abs(pressure).argmax() + np.arange(-250 * ms, 250 * ms)
    powers = pressure.take(around, mode="wrap") ** 2
    noise = np.delete(powers, np.s_[245 * ms : 300 * ms]).mean()
    if powers.max() <= 10 ** (CLEAR_DB / 10) * noise:
        return None
    # Of a hiss at 0 dBFS, the click would have this energy.
    unit = np.sum(np.fft.irfft(np.abs(signal) ** 2 * rate_hz) ** 2)
    level_dbfs = 10 * np.log10(np.sum(powers[248 * ms : 252 * ms] - noise) / unit)
    click = responses.take(around, axis=0, mode="wrap")
    ring = Ring(rate_hz, channels)
    ring.write(0.5 * click / np.abs(click).max())
    bearing = Locator(site, rate_hz=rate_hz, channels=channels).locate(ring, 250 * ms, 400 * ms)
    return float(level_dbfs), bearing
