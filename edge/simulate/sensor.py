"""What a sensor of any layout, wiring and mounting would put out."""

from collections.abc import Iterable

import numpy as np
import soxr
from numpy.typing import ArrayLike, NDArray

from edge.capture.layouts import CAPSULE_AXES, CAPSULES, Layout
from edge.geometry import SOUND_SPEED_M_S, Vector, unit_vector
from edge.records import ANALYSIS_RATE_HZ, Samples
from edge.simulate.hall import PULSE_HALF_TAPS, Hall, band_limited_pulses
from edge.site.sensor import Sensor

BACKGROUND_KNEE_HZ = 400.0  # like babble and ventilation, the background falls away above this
RINGING = 4  # samples
HISS_DB = -30.0
DIFFUSE_FRAME = 2048  # sets the frequency step of an array's coherence


class SimulatedSensor:
    """A sensor in a hall, or in free field if `hall` is None. It needs a `layout`.

    Dry sounds are at 16 kHz, scaled as the sensor would hear them from 1 m. Results are raw
    channels at the sensor's rate. The time of flight is left out: a sound arrives within 1 ms
    of its start. `capsule_radius_m` spreads a tetrahedron's capsules.
    """

    def __init__(
        self,
        sensor: Sensor,
        hall: Hall | None = None,
        *,
        seed: int = 0,
        capsule_radius_m: float = 0.0,
    ) -> None:
        self._layout = Layout(sensor, sensor.capture_channels)
        self._position_m = np.array(sensor.position_m or (0.0, 0.0, 0.0))
        self._microphones_m = self._layout.microphones_m.reshape(-1, 3) @ self._layout.to_room.T
        self._capsules_m = capsule_radius_m * CAPSULE_AXES @ self._layout.to_room.T
        self._rate_hz = sensor.rate_hz
        self._hall = hall
        self._rng = np.random.default_rng(seed)

    def place(self, azimuth_deg: float, elevation_deg: float, range_m: float = 1.0) -> Vector:
        """The point at this bearing in the room's frame."""
        return self._position_m + range_m * unit_vector(azimuth_deg, elevation_deg)

    def record(
        self,
        seconds: float,
        sounds: Iterable[tuple[float, ArrayLike, ArrayLike]],
        *,
        background_dbfs: float = -70.0,
    ) -> Samples:
        """Each (start_s, dry sound, source_m) over a diffuse background, clipped at full scale."""
        scene = self.background(seconds, background_dbfs)
        for start_s, dry, source_m in sounds:
            wet, span = self.render(dry, source_m), scene[round(start_s * self._rate_hz) :]
            span[: len(wet)] += wet[: len(span)]
        return np.clip(scene, -1, 1)

    def render(self, dry: ArrayLike, source_m: ArrayLike) -> Samples:
        """One sound with its reverberation, not clipped."""
        # A band-limited edge rings a little ahead of itself, so it needs room to.
        padded = np.pad(np.asarray(dry, np.float32), (RINGING, 0))
        sound = soxr.resample(padded, ANALYSIS_RATE_HZ, self._rate_hz)
        response = self.response(np.asarray(source_m, float))
        frames = len(sound) + len(response)
        size = -(-frames // 8192) * 8192
        spectra = np.fft.rfft(sound, size)[:, None] * np.fft.rfft(response, size, axis=0)
        return self._raw(spectra, size)[:frames]

    def background(self, seconds: float, level_dbfs: float) -> Samples:
        """Noise that is equally strong from every side, and a little hiss from the electronics."""
        frames = round(seconds * self._rate_hz)
        size = -(-frames // 8192) * 8192
        shape = 1 / np.hypot(1, np.fft.rfftfreq(size, 1 / self._rate_hz) / BACKGROUND_KNEE_HZ)
        shape *= 10 ** (level_dbfs / 20) / np.sqrt(np.mean(shape**2))
        field = self._raw(self._diffuse_spectra(size) * shape[:, None], size)[:frames]
        hiss = self._rng.standard_normal(field.shape, np.float32)
        return field + 10 ** ((level_dbfs + HISS_DB) / 20) * hiss

    def response(self, source_m: Vector) -> Vector:
        """Of the internal signals. The direct sound has a gain of one at 1 m."""
        if self._hall:
            offsets, gains = self._hall.images(source_m, self._position_m)
            envelope = self._hall.diffuse_envelope(gains, self._rate_hz)
        else:
            offsets, envelope = (source_m - self._position_m)[None], np.zeros(self._rate_hz // 100)
            gains = 1 / np.linalg.norm(offsets, axis=1)
        size = -(-len(envelope) // 8192) * 8192
        noise = np.fft.irfft(self._diffuse_spectra(size), size, axis=0)
        response = noise[: len(envelope)] * envelope[:, None]

        points_m, patterns = self._microphones_m, np.ones((len(gains), response.shape[1]))
        to_signals = np.eye(response.shape[1])
        if self._layout.name != "array":  # with no radius, a tetrahedron is an ideal vector sensor
            towards = offsets / np.linalg.norm(offsets, axis=1, keepdims=True)
            patterns = np.insert(towards @ self._layout.to_room, 0, 1.0, axis=1) @ CAPSULES
            points_m, to_signals = self._capsules_m, np.linalg.inv(CAPSULES)
        ranges_m = np.linalg.norm(offsets[:, None] - points_m, axis=2)
        delays = (ranges_m - ranges_m.min()) / SOUND_SPEED_M_S * self._rate_hz + PULSE_HALF_TAPS
        early = np.zeros((int(delays.max()) + PULSE_HALF_TAPS + 1, response.shape[1]))
        for signal, delay, pattern in zip(early.T, delays.T, patterns.T, strict=True):
            taps, pulses = band_limited_pulses(delay[:, None])
            np.add.at(signal, taps, pulses * (gains * pattern)[:, None])
        response[: len(early)] += early @ to_signals
        return response

    def _diffuse_spectra(self, size: int) -> np.ndarray:
        """Of the internal signals in a white diffuse field whose pressure has unit power."""
        shape = (size // 2 + 1, self._layout.mix.shape[1])
        spectra = self._rng.normal(0, np.sqrt(size / 2), (*shape, 2)).view(complex)[..., 0]
        if self._layout.name != "array":
            return spectra * [1, *[3**-0.5] * 3]
        # Two microphones a distance d apart have a coherence of sin(kd) / kd.
        gaps_m = np.linalg.norm(self._microphones_m[:, None] - self._microphones_m, axis=2)
        frequencies_hz = np.fft.rfftfreq(DIFFUSE_FRAME, 1 / self._rate_hz)
        coherence = np.sinc(2 * frequencies_hz[:, None, None] * gaps_m / SOUND_SPEED_M_S)
        roots = np.linalg.cholesky(coherence + 1e-6 * np.eye(shape[1]))
        nearest = np.rint(np.arange(shape[0]) * DIFFUSE_FRAME / size).astype(int)
        return np.einsum("fij,fj->fi", roots[nearest], spectra)

    def _raw(self, spectra: NDArray[np.complex128], size: int) -> Samples:
        frequencies_hz = np.fft.rfftfreq(size, 1 / self._rate_hz)
        spectra[:, 1:] *= self._layout.velocity_response(frequencies_hz)[:, None]
        signals = np.fft.irfft(spectra, size, axis=0)
        return (signals @ np.linalg.pinv(self._layout.mix)).astype(np.float32)
