"""The sensor, through ALSA."""

import ctypes
import errno
import time
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from edge.capture.mixer import Mixer
from edge.capture.source import Gap
from edge.errors import EarshotError
from edge.records import Samples
from edge.site.sensor import SAMPLE_FORMATS, Sensor

PERIODS_PER_S = 50
BUFFERED_PERIODS = 50  # the listener may fall this far behind and lose nothing
MARGIN_S = 0.001  # a USB card hands over its frames this often
LATE_S = 0.25
STALL_S = 2.0
_IGNORE = ctypes.CFUNCTYPE(None)(lambda: None)

ADVICE = {
    "busy": "is busy: another program holds it, perhaps a running earshot",
    "Permission denied": "may not be opened by this user; add the user to the `audio` group",
    "No such": "was not found; check its cable, and its name against `earshot init --list`",
}


class Device(NamedTuple):
    name: str  # for `sensor.device`; unlike a card number, it survives a reboot
    description: str


def capture_devices() -> list[Device]:
    alsa = import_alsaaudio()
    try:
        indexes = dict(zip(alsa.cards(), alsa.card_indexes(), strict=False))
        descriptions = {card: alsa.card_name(index)[0] for card, index in indexes.items()}
    except alsa.ALSAAudioError as error:  # one card that cannot be opened fails the whole list
        raise EarshotError(f"the sound cards cannot be listed: {error}") from error
    return [
        Device(name, descriptions.get(name.removeprefix("hw:CARD=").split(",")[0], ""))
        for name in alsa.pcms(alsa.PCM_CAPTURE)
        if name.startswith("hw:CARD=") or (":" not in name and name != "null")
    ]


class Capture:
    """An open device that gives exactly the sensor's rate and channels, or an EarshotError."""

    def __init__(self, sensor: Sensor) -> None:
        self.device, self.rate_hz = sensor.device, sensor.rate_hz
        self.channels = sensor.capture_channels
        self._alsa = import_alsaaudio()
        self._pcm, self.sample_format = self._negotiate(sensor)
        self.notes = Mixer(self._alsa, self.device).restore(sensor.mixer)
        # Some drivers grant a buffer of only a few periods.
        self._longest_sleep_s = self._pcm.info()["buffer_size"] / self.rate_hz / 3
        self._next_frame_s = time.monotonic()  # when the first frame not yet returned was captured

    def read(self, frames: int) -> Samples | Gap:
        """Sleep until `frames` have come. It may give a period more, or fewer if they are late.

        Polling would wake at every period, and waking is most of what listening costs.
        Raises EarshotError if the device is unplugged or stalled.
        """
        began_s, parts, held = time.monotonic(), [], 0
        while held < frames:
            try:
                count, data = self._pcm.read()  # a period at most; it also starts the stream
            except self._alsa.ALSAAudioError as error:
                if held:
                    break
                cause = _cause(error)
                raise EarshotError(f"the sensor {self.device} was unplugged ({cause})") from error
            if count > 0:
                parts.append(data)
                held += count
                continue
            now_s = time.monotonic()
            if count == -errno.EPIPE:  # an overrun, and recovery has emptied the buffer
                lost_s, self._next_frame_s = now_s - self._next_frame_s, now_s
                return Gap(max(round(lost_s * self.rate_hz), 1))
            self._next_frame_s = now_s - held / self.rate_hz
            if held and now_s - began_s > frames / self.rate_hz + LATE_S:
                break
            if now_s - began_s > STALL_S and not held:
                raise EarshotError(f"the sensor {self.device} has stalled: no samples arrive")
            missing_s = (frames - held) / self.rate_hz
            time.sleep(min(missing_s + MARGIN_S, self._longest_sleep_s))
        self._next_frame_s += held / self.rate_hz
        return decode(b"".join(parts), self.sample_format).reshape(held, -1)

    def _negotiate(self, sensor: Sensor) -> tuple[Any, str]:
        """pyalsaaudio silently replaces what the device lacks, so look at what was granted."""
        wanted = (sensor.sample_format,) if sensor.sample_format else SAMPLE_FORMATS
        for name in wanted:
            pcm = self._open(name)
            granted = pcm.info()
            if (granted["rate"], granted["channels"]) != (self.rate_hz, self.channels):
                offer = f"{granted['channels']} channels at {granted['rate']} Hz"
                problem = (
                    f"gives {offer}, not {self.channels} at {self.rate_hz};"
                    " set `sensor.channels` and `sensor.rate_hz` to what it has"
                )
            elif granted["access_type"] != "RW_INTERLEAVED":
                problem = "cannot interleave its channels; name it `plughw:` in place of `hw:`"
            elif granted["format_name"].lower() != name:
                problem = f"gives {granted['format_name']} samples, not {' or '.join(wanted)}"
            else:
                return pcm, name
            pcm.close()
        raise EarshotError(f"the sensor {self.device} {problem}")

    def _open(self, sample_format: str) -> Any:
        alsa = self._alsa
        try:
            return alsa.PCM(
                alsa.PCM_CAPTURE,
                alsa.PCM_NONBLOCK,
                device=self.device,
                rate=self.rate_hz,
                channels=self.channels,
                format=getattr(alsa, f"PCM_FORMAT_{sample_format.upper()}"),
                periodsize=self.rate_hz // PERIODS_PER_S,
                periods=BUFFERED_PERIODS,
            )
        except alsa.ALSAAudioError as error:
            cause = _cause(error)
            known = (advice for sign, advice in ADVICE.items() if sign in cause)
            problem = next(known, f"cannot be opened ({cause})")
            raise EarshotError(f"the sensor {self.device} {problem}") from error

    def close(self) -> None:
        self._pcm.close()

    def __enter__(self) -> "Capture":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def import_alsaaudio() -> ModuleType:
    try:
        import alsaaudio
    except ImportError as error:
        raise EarshotError("listening needs pyalsaaudio: install `earshot[box]`") from error
    # alsa-lib would print its own lines at every failed open, beside the error that it returns.
    ctypes.CDLL(alsaaudio.__file__).snd_lib_error_set_handler(_IGNORE)
    return alsaaudio


def decode(data: bytes, sample_format: str) -> Samples:
    """Interleaved samples as floats with a full scale of 1.0."""
    # Each is read as a whole word, and the bytes that are not its own are shifted out.
    width, shift = {"s16_le": (2, 16), "s24_3le": (3, 8), "s24_le": (4, 8)}.get(
        sample_format, (4, 0)
    )
    words = np.ndarray(len(data) // width, "<i4", data + bytes(2), strides=width)
    return np.multiply(words << shift, 2.0**-31, dtype=np.float32)


def _cause(error: Exception) -> str:
    return str(error).partition(" [")[0]
