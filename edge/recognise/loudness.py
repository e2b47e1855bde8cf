"""How loud a sound is at the sensor, and what clipping or a limiter took off."""

import math
from statistics import NormalDist

import numpy as np

from edge.detect.detector import HOPS_PER_S, SILENCE_DBFS
from edge.records import CLIPPED, FLAT_TOP, HOP, Samples

QUIETEST_ROOM_DBFS = -105.0  # anything lower is digital silence
LOUDEST_HOPS = 20
LOUDEST_S = LOUDEST_HOPS / HOPS_PER_S
_LOUDEST_SPAN = np.full(LOUDEST_HOPS, 1 / LOUDEST_HOPS)
# Noise does not peak within this of one height in so many hops, unless a limiter holds it there.
CEILING_DB, CEILING_HOPS = 0.5, 4
NOISE_CLIPS_PER_HOP = 4
DUCKED_DB = 15.0  # more than a room's background wanders
# A tone's peaks are level too, but they stand little over its RMS, and that hardly varies.
TONE_CREST_DB, TONE_SPREAD_DB = 6.5, 1.5


def decibels(power: float) -> float:
    return 10 * math.log10(power + 10 ** (SILENCE_DBFS / 10))


def hop_powers(samples: Samples) -> Samples:
    hops = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    return np.vecdot(hops, hops) / HOP


def loudest_dbfs(powers: Samples) -> float:
    """The level over the loudest 200 ms. A shorter sound is spread over as long."""
    return decibels(np.correlate(powers, _LOUDEST_SPAN, "full").max())


def at_level(samples: Samples, level_dbfs: float) -> Samples:
    """Scaled so that its loudest 200 ms has this level."""
    gain_db = level_dbfs - loudest_dbfs(hop_powers(np.pad(samples, (0, HOP))))
    return samples * 10 ** (gain_db / 20)


def clips(frames: Samples) -> bool:
    return bool(frames.max() >= CLIPPED or frames.min() <= -CLIPPED)


def power_lost_to_clipping(frames: Samples, hops: int) -> np.ndarray:
    """For each hop, the power that there was over the power that was recorded.

    The share of samples at full scale gives it, taking the sound for Gaussian noise. Without this
    a sensitive sensor would hear no shot as louder than a slammed door.
    """
    shares = np.mean(np.abs(frames.reshape(hops, -1)) >= FLAT_TOP, axis=1)
    return np.exp(np.interp(shares, _CLIPPED_SHARES, _LOG_LOSSES))


def clips_as_noise(frames: Samples, hops: int) -> bool:
    """A thump or a door's pressure wave stays at full scale, and hides no such power."""
    clipped = np.abs(frames.reshape(hops, -1, frames.shape[1])) >= FLAT_TOP
    shares, counts = clipped.mean(axis=(1, 2)), (clipped[:, 1:] > clipped[:, :-1]).sum(axis=1)
    return bool(counts.mean(axis=1) @ shares >= NOISE_CLIPS_PER_HOP * shares.sum())


def _gaussian_loss(share: float) -> float:
    limit = NormalDist().inv_cdf(1 - share / 2)  # full scale, in standard deviations
    return 1 / (share * limit**2 + 1 - share - 2 * limit * NormalDist().pdf(limit))


_CLIPPED_SHARES = 1 - np.geomspace(1 - 1e-9, 0.01, 40)
_LOG_LOSSES = np.log([_gaussian_loss(share) for share in _CLIPPED_SHARES])


def limited_s(frames: Samples, hops: int) -> float:
    """For how long a limiter held a bang at its ceiling, from the bang's first moment."""
    by_hop = frames.reshape(hops, -1, frames.shape[1])
    peaks = np.abs(by_hop).max(axis=(1, 2))
    held = np.flatnonzero(peaks >= peaks.max() * 10 ** (-CEILING_DB / 20))
    if len(held) < CEILING_HOPS or held[0] > 1:
        return 0.0
    powers = np.square(by_hop[held]).mean(axis=1)
    powers = powers[:, powers.mean(axis=0).argmax()]  # of the strongest channel
    crest_db = decibels(peaks.max() ** 2) - decibels(powers.mean())
    is_tone = crest_db < TONE_CREST_DB and np.std(list(map(decibels, powers))) < TONE_SPREAD_DB
    return 0.0 if is_tone else min(int(held[-1]), LOUDEST_HOPS) / HOPS_PER_S


def gain_was_ducked(pressure: Samples, background_dbfs: float) -> bool:
    """Whether the room's background is missing after a bang: a limiter or AGC is still down."""
    return decibels(hop_powers(pressure)[-5:].mean()) < background_dbfs - DUCKED_DB
