"""What the differences between a sensor's channels show of how a sound reached it."""

from abc import ABC, abstractmethod

import numpy as np

from edge.capture.layouts import VECTOR_LAYOUTS, Layout
from edge.detect.detector import HOPS_PER_S
from edge.geometry import SOUND_SPEED_M_S, unit_vector
from edge.records import FLAT_TOP, Bearing, Samples

# A room answers from all sides. Even 0.5 m from the sensor, a sound leaves more than this share
# of its energy outside its strongest direction. A knock on the housing or a crackle leaves less.
LEAST_REVERBERATION = 10 ** (-18 / 10)
LOUD_HOP = 10 ** (-35 / 10)  # of the loudest. Quieter hops may hold only the room's background
LEAST_SPARED = 0.05  # a hop with fewer unclipped samples is no evidence against a sound
UNRELATED = 0.3  # a correlation; the first arrival of a sound in air exceeds it on some pair
EQUAL_POWERS = 1.5  # in air, the pressure is three times as strong as the mean velocity
HIGHEST_HZ = 7000.0


class SoundField(ABC):
    """Methods take raw frames, in whole hops from the onset."""

    def __init__(self, layout: Layout, rate_hz: int) -> None:
        self._layout, self._rate_hz, self._hop = layout, rate_hz, rate_hz // HOPS_PER_S

    @abstractmethod
    def direct_share(self, frames: Samples, bearing: Bearing) -> float | None:
        """The share of the energy that came straight from the source, if that can be told."""

    def why_not_airborne(self, frames: Samples, *, all_working: bool) -> str | None:
        """A failed channel can hide the room's answer, but cannot make a sound into garbage."""
        if self._is_garbage(frames[:, self._layout.used]):
            return "its channels are unrelated, so it was an electrical or digital fault"
        if all_working and self._lacks_reverberation(frames):
            return "no room answered it, so it was a knock on the sensor or an electrical fault"
        return None

    def _lacks_reverberation(self, frames: Samples) -> bool:
        slopes = np.diff(frames, axis=0, prepend=frames[:1]) @ self._layout.mix
        # Clipping bends each channel in its own way, which would pass for reverberation.
        clipped = (np.abs(frames[:, self._layout.used]) >= FLAT_TOP).any(axis=1)
        spared = ~(clipped | np.roll(clipped, 1)).reshape(-1, self._hop, 1)
        hops = slopes.reshape(len(spared), self._hop, -1) * spared
        components = np.linalg.eigvalsh((hops.mT @ hops).astype(float))
        totals = components.sum(axis=1) + 1e-30
        saturated = spared.mean(axis=(1, 2)) < LEAST_SPARED
        outside = np.where(saturated, 1, 1 - components[:, -1] / totals)
        # The median hop, because the first may hold all of a near shot's direct sound.
        typical = np.median(outside[saturated | (totals >= LOUD_HOP * totals.max())])
        return bool(typical < self._least_reverberation(hops.reshape(slopes.shape)))

    @abstractmethod
    def _is_garbage(self, raw: Samples) -> bool: ...

    @abstractmethod
    def _least_reverberation(self, signals: Samples) -> float: ...


class VectorField(SoundField):
    def direct_share(self, frames: Samples, bearing: Bearing) -> float | None:
        """Reverberation adds nothing to the net intensity."""
        signals = self._layout.mix.T @ frames.T
        signals -= signals.mean(axis=1, keepdims=True)
        energy = np.vecdot(signals, signals).sum() / 2
        return float(np.linalg.norm(signals[1:] @ signals[0]) / energy) if energy else None

    def _is_garbage(self, raw: Samples) -> bool:
        """Unrelated from its first moment, and equally strong on every channel."""
        sizes = np.abs(raw - raw[0]).max(axis=1)
        start = raw[int(np.argmax(sizes > sizes.max() / 2)) :][: self._hop]
        powers = start.var(axis=0)
        if not 0 < powers.max() < EQUAL_POWERS * powers.min():
            return False
        unrelated = np.abs(np.corrcoef(start.T) - np.eye(4)).max() < UNRELATED
        # So is a shot that saturates in another's reverberation, but that is never white.
        saturated = np.mean(np.abs(start) >= FLAT_TOP) > 0.1
        white = np.mean(start[1:] * start[:-1]) < UNRELATED / 2 * powers.mean()
        return bool(unrelated and (white or not saturated))

    def _least_reverberation(self, signals: Samples) -> float:
        """Zero for a panned test clip, whose velocity equals its pressure as no knock's does."""
        pressure, *velocities = np.vecdot(signals, signals, axis=0)
        return 0.0 if abs(sum(velocities) - pressure) < 0.008 * pressure else LEAST_REVERBERATION


class ArrayField(SoundField):
    """In air, microphones agree in long waves and differ in short ones."""

    def __init__(self, layout: Layout, rate_hz: int) -> None:
        super().__init__(layout, rate_hz)
        self._places_m = layout.microphones_m @ layout.to_room.T
        width_m = np.linalg.norm(self._places_m[:, None] - self._places_m, axis=2).max()
        self._half_wave_hz = SOUND_SPEED_M_S / (2 * width_m)

    def direct_share(self, frames: Samples, bearing: Bearing) -> float | None:
        """In short waves, only the direct sound adds up in phase along the bearing."""
        spectra, bins_hz = self._spectra(frames @ self._layout.mix)
        short = (self._half_wave_hz < bins_hz) & (bins_hz < HIGHEST_HZ)
        if bearing.azimuth_deg is None or bearing.elevation_deg is None or not spectra[short].any():
            return None
        toward = unit_vector(bearing.azimuth_deg, bearing.elevation_deg)
        leads_s = self._places_m @ toward / SOUND_SPEED_M_S
        steered = np.vecdot(np.exp(2j * np.pi * np.outer(bins_hz[short], leads_s)), spectra[short])
        gain = (np.linalg.norm(steered) / np.linalg.norm(spectra[short])) ** 2
        return max(float(gain - 1) / (len(leads_s) - 1), 0.0)

    def _is_garbage(self, raw: Samples) -> bool:
        """It holds long waves, and the microphones disagree even in those."""
        spectra, bins_hz = self._spectra(raw)
        long = spectra[(bins_hz > 0) & (bins_hz < self._half_wave_hz / 5)]
        components = np.linalg.eigvalsh(long.T @ long.conj())
        holds_them = components.sum() / long.size > np.mean(np.abs(spectra[1:]) ** 2) / 2
        return bool(holds_them and components[-1] < 0.55 * components.sum())

    def _least_reverberation(self, signals: Samples) -> float:
        """The longer its waves, the less even reverberation differs between the microphones."""
        steps = np.linalg.norm(np.diff(signals, axis=0)) / (np.linalg.norm(signals) + 1e-12)
        mean_hz = steps * self._rate_hz / (2 * np.pi)
        return LEAST_REVERBERATION * min(float(mean_hz / self._half_wave_hz) ** 2, 1.0)

    def _spectra(self, signals: Samples) -> tuple[np.ndarray, np.ndarray]:
        return np.fft.rfft(signals, axis=0), np.fft.rfftfreq(len(signals), 1 / self._rate_hz)


def sound_field(layout: Layout, rate_hz: int) -> SoundField | None:
    if layout.name is None:
        return None
    return (VectorField if layout.name in VECTOR_LAYOUTS else ArrayField)(layout, rate_hz)
