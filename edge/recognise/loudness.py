"""How loud a sound is at the sensor, and how loud it must have been at its source."""

import math
from statistics import NormalDist

import numpy as np

from edge.detect.detector import HOP, SILENCE_DBFS
from edge.records import CLIPPED, FLAT_TOP, Bearing, Samples
from edge.site import Site
from edge.site.room import Room

LOUDEST_HOPS = 20
_LOUDEST_SPAN = np.full(LOUDEST_HOPS, 1 / LOUDEST_HOPS)
# What is assumed where the site file or the bearing does not say.
TYPICAL_RANGE_M = 5.0
TYPICAL_SIZE_M = (15.0, 12.0, 3.5)
TYPICAL_ABSORPTION = 0.24  # of a furnished room's surfaces


def decibels(power: float) -> float:
    return 10 * math.log10(power + 10 ** (SILENCE_DBFS / 10))


def hop_powers(samples: Samples) -> Samples:
    hops = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    return np.vecdot(hops, hops) / HOP


def loudest_dbfs(powers: Samples) -> float:
    """The level over the loudest 200 ms. A shorter sound is spread over as long."""
    return decibels(max(np.correlate(powers, _LOUDEST_SPAN, "full").tolist()))


def clips(frames: Samples) -> bool:
    return bool(frames.max() >= CLIPPED or frames.min() <= -CLIPPED)


def power_lost_to_clipping(channel: Samples, hops: int) -> np.ndarray:
    """For each hop, the power that there was over the power that was recorded.

    The share of samples at full scale gives it, taking the sound for Gaussian noise. Without this
    a sensitive sensor would hear no shot as louder than a slammed door.
    """
    shares = np.mean(np.abs(channel.reshape(hops, -1)) >= FLAT_TOP, axis=1)
    return np.exp(np.interp(shares, _CLIPPED_SHARES, _LOG_LOSSES))


def is_static(channel: Samples, rate_hz: int) -> bool:
    """Whether it is as strong at 15 kHz as at 1: a broken cable is, but nothing loud in air."""
    likeness = float(np.dot(channel[1:], channel[:-1]) / np.dot(channel, channel).clip(1e-30))
    return rate_hz >= 32_000 and abs(likeness) < 0.2


def _gaussian_loss(share: float) -> float:
    limit = NormalDist().inv_cdf(1 - share / 2)  # full scale, in standard deviations
    return 1 / (share * limit**2 + 1 - share - 2 * limit * NormalDist().pdf(limit))


_CLIPPED_SHARES = 1 - np.geomspace(1 - 1e-9, 0.01, 40)
_LOG_LOSSES = np.log([_gaussian_loss(share) for share in _CLIPPED_SHARES])


def source_db_spl(level_dbfs: float, bearing: Bearing, site: Site) -> float | None:
    """The level 1 m from the source, by the inverse-square law plus Sabine's reverberant field.

    Reverberation outweighs the direct sound beyond about 3 m, so a poor range costs little.
    """
    sensor, room = site.sensor, site.room
    if sensor.full_scale_db_spl is None:
        return None
    range_m = TYPICAL_RANGE_M
    if bearing.position_m and sensor.position_m:
        range_m = max(
            math.dist((*bearing.position_m, room.source_height_m), sensor.position_m), 1.0
        )
    return level_dbfs + sensor.full_scale_db_spl - 10 * math.log10(range_m**-2 + _echoes(room))


def _echoes(room: Room) -> float:
    """Their power over the loudest 200 ms, against the direct sound's at 1 m."""
    x, y, z = room.size_m or TYPICAL_SIZE_M
    sabine_m2_s, surface_m2 = 0.161 * x * y * z, 2 * (x * y + y * z + z * x)
    reverberation_s = room.reverberation_s or sabine_m2_s / (TYPICAL_ABSORPTION * surface_m2)
    built_up = 0.55 * reverberation_s**-0.35  # fitted in simulated halls of 0.4 to 4 s
    return built_up * 16 * math.pi * reverberation_s / sabine_m2_s
