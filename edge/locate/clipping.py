"""A blast that clips at once, located from the samples that it spares.

Clipping bends every frame that holds it. But a vector sensor's direction lies in the ratio of its
channels at each instant, so a few samples on the blast's foot, or where it crosses zero, are
enough. They are trusted as far as they agree with one plane wave.
"""

import math

import numpy as np

from edge.capture.layouts import CAPSULES, Layout
from edge.geometry import Vector
from edge.locate.estimate import Estimate
from edge.records import FLAT_TOP, Samples

LOWEST_OVERLOAD = 0.1  # of full scale
QUIET_S = 0.008  # before the blast, for the noise
FOOT_S, SEARCH_S = 0.0003, 0.0025  # before and after the first clipped sample
OVER_NOISE = 10
LEAST_DEG = 2.5
LATE_DEG, LATE_S = 5.0, 0.0015  # the doubt of a full-scale sample grows as the echoes gather
BENT_DEG = 35.0  # the least radius of a bearing drawn only from clipped cells


def clipped_shares(frames: Samples, layout: Layout) -> Samples:
    """For each raw frame, the share of the sensor's channels or capsules that are overloaded."""
    shares = np.zeros(len(frames), np.float32)
    if max(frames.max(), -frames.min()) < LOWEST_OVERLOAD:
        return shares
    stages = [np.eye(len(layout.mix))[:, layout.used]]
    if layout.name in ("ambix", "fuma"):  # it may have been mixed from a tetrahedron's capsules
        stages.append(layout.mix @ CAPSULES)
    for stage in stages:
        sizes = np.abs(stage.T.astype(np.float32) @ frames.T)
        peak, limit = sizes.max(), FLAT_TOP
        if LOWEST_OVERLOAD < peak < FLAT_TOP:
            # An overload below full scale has a flat top. A sine's is a fifth as flat.
            flat = np.count_nonzero(sizes > 0.999 * peak)
            if flat < max(8, np.count_nonzero(sizes > FLAT_TOP * peak) / 2):
                continue
            limit *= peak
        shares = np.maximum(shares, (sizes >= limit).mean(axis=0, dtype=np.float32))
    return shares


def allow_for_clipping(
    rough: Estimate, bent: float, signals: Samples, clipped: Samples, rate_hz: int
) -> Estimate:
    """`bent` is the share of clipped samples in the cells that `rough` was drawn from.

    `signals` are the pressure, x, y and z around the blast, and `clipped` their frames' shares.
    """
    if rough.error_deg > LEAST_DEG:
        direction, error_deg = _from_spared_samples(signals, clipped, rate_hz)
        if error_deg < rough.error_deg:
            return rough._replace(direction=direction, error_deg=error_deg)
    # One clipped channel in four may hide that all the capsules behind it were overloaded.
    return rough._replace(error_deg=max(rough.error_deg, BENT_DEG * min(4 * bent, 1)))


def _from_spared_samples(signals: Samples, clipped: Samples, rate_hz: int) -> tuple[Vector, float]:
    first = int((clipped > 0).argmax())
    start, stop = max(first - round(FOOT_S * rate_hz), 0), first + round(SEARCH_S * rate_hz)
    before = signals[max(start - round(QUIET_S * rate_hz), 0) : start, 0]
    noise = before.std() + 1e-6 if len(before) else math.inf
    audible = np.abs(signals[start:stop]).max(axis=1) > OVER_NOISE * noise
    spared = start + np.flatnonzero(audible & (clipped[start:stop] == 0))
    if not len(spared):
        return np.zeros(3), math.inf

    # Fit a plane wave to the first spared sample, to the first two, and so on.
    samples, counts = signals[spared].astype(float), np.arange(1, len(spared) + 1)
    intensities = np.cumsum(samples[:, :1] * samples[:, 1:], axis=0)
    powers = np.linalg.norm(intensities, axis=1) + 1e-30
    misfits = np.sqrt(np.abs(np.cumsum(np.vecdot(samples, samples)) - 2 * powers))
    # One or two samples may fit by chance, so their misfit counts for more.
    doubts_deg = np.degrees(misfits * (1 + 3 / counts) + 2 * noise)
    doubts_deg += LATE_DEG * (np.maximum(spared - first, 0) / rate_hz / LATE_S) ** 3 * counts**0.5
    doubts_deg = LEAST_DEG + doubts_deg / np.sqrt(powers)
    best = doubts_deg.argmin()
    return intensities[best] / powers[best], float(doubts_deg[best])
