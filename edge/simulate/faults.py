"""What a sensor's failures, and the harmless things that resemble them, do to its frames.

Each function takes raw frames shaped (frames, channels), and returns new ones.
"""

import numpy as np

from edge.records import Samples

SYLLABLES_HZ = 8


def hiss(sound: Samples, level_dbfs: float = -100.0, *, seed: int = 0) -> Samples:
    """The interface's own noise, which is all that is left when a probe is unplugged."""
    noise = np.random.default_rng(seed).standard_normal(sound.shape, np.float32)
    return gained(noise, level_dbfs)


def gained(sound: Samples, gain_db: float | np.ndarray) -> Samples:
    """An array of gains is spread evenly over the sound, with ramps between them."""
    if isinstance(gain_db, np.ndarray):
        places = np.linspace(0, len(sound), len(gain_db))
        gain_db = np.interp(np.arange(len(sound)), places, gain_db).astype(np.float32)[:, None]
    return sound * 10 ** (gain_db / 20)


def fluctuating(background: Samples, rate_hz: int, *, seed: int = 0) -> Samples:
    """A steady background made to come and go as distant talk does."""
    count = len(background) * SYLLABLES_HZ // rate_hz
    return gained(background, np.random.default_rng(seed).normal(0, 3, count))


def looped(sound: Samples, frames: int) -> Samples:
    """A stuck driver hands over its first buffer for ever."""
    return np.resize(sound[:frames], sound.shape)


def covered(sound: Samples, rate_hz: int, loss_db: float = 15.0) -> Samples:
    """Cloth or tape takes little under 500 Hz, and all of `loss_db` over 3 kHz."""
    return shaped(sound, rate_hz, {500: 0.0, 3000: -loss_db})


def draught(sound: Samples, rate_hz: int, level_dbfs: float, *, seed: int = 0) -> Samples:
    """Gusts on a probe's velocity sensors, which feel moving air that its microphone does not."""
    wind = shaped(hiss(sound, 0, seed=seed), rate_hz, {50: 0.0, 8000: -50.0})
    gusts_db = np.random.default_rng(seed).normal(level_dbfs, 4, len(sound) // rate_hz)
    wind[:, 0] = 0
    return sound + gained(wind / wind[:, 1].std(), gusts_db)


def shaped(sound: Samples, rate_hz: int, gains_db: dict[int, float]) -> Samples:
    """Filtered by the curve through these gains, by frequency in Hz."""
    at = np.log(np.maximum(np.fft.rfftfreq(len(sound), 1 / rate_hz), 1))
    curve = 10 ** (np.interp(at, np.log(list(gains_db)), list(gains_db.values())) / 20)
    spectra = np.fft.rfft(sound, axis=0) * curve.astype(np.float32)[:, None]
    return np.fft.irfft(spectra, len(sound), axis=0).astype(np.float32)
