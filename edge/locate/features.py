"""Features of a cell that tell whether it holds the direct sound and little else."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edge.records import Samples

Spectra = NDArray[np.complex64]

BINS = 16  # 333 Hz apart, counted from 1
CELL_FEATURES = 16
EARLIER_HOPS = 12


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def rise(power: np.float32, echo: np.float32) -> np.float32:
    """The exponent of 1.25 favours the very start of a rise over its louder middle."""
    return power / (echo * np.sqrt(np.sqrt(echo)))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def describe(
    kept: NDArray[np.intp],
    spectra: Spectra,
    powers: Samples,
    echoes: Samples,
    clipped: Samples,
    bin_weights: Samples,
    lead: int,
    onset: int,
    hop_s: float,
) -> tuple[Spectra, NDArray[np.intp], Spectra, Samples, Samples]:
    """The first five fields of `Arrivals`. Powers and echoes are over the background's.

    The features are taken as logarithms, so the constants added to them set their floors.
    """
    count = len(kept)
    picked, exponents = np.empty((count, len(spectra)), np.complex64), np.empty(count, np.complex64)
    features, scores = np.empty((count, CELL_FEATURES), np.float32), np.empty(count, np.float32)
    bins = np.empty(count, np.intp)
    for cell in range(count):
        frame, index = divmod(kept[cell], BINS)
        at = bins[cell] = index + 1
        before, earlier = max(frame - 1, 0), max(frame - 2, 0)

        # Under a Hann window, three neighbouring bins fix a tone's frequency and its growth.
        slope, curvature = 0j, 1e-30
        for signal in range(len(spectra)):
            picked[cell, signal] = spectra[signal, frame, at]
            below, above = spectra[signal, frame, at - 1], spectra[signal, frame, at + 1]
            curve = np.complex128(below + above - 2 * picked[cell, signal])
            slope += 2 * curve.conjugate() * (above - below)
            curvature += curve.real**2 + curve.imag**2
        growth = min(max(-slope.imag / curvature, -1), 1)
        turn = at + min(max(slope.real / curvature, -0.7), 1)
        exponents[cell] = np.pi / hop_s * complex(max(growth, 0), turn)

        power, near, far = powers[frame, index], echoes[frame, 0, index], echoes[frame, 1, index]
        scores[cell] = rise(power, near) * bin_weights[index]
        all_power = all_near = all_far = np.float32(1)
        for other in range(BINS):
            all_power += bin_weights[other] * powers[frame, other]
            all_near += bin_weights[other] * echoes[frame, 0, other]
            all_far += bin_weights[other] * echoes[frame, 1, other]
        row = features[cell]
        row[0], row[1], row[2] = 0.1 + power, near, far
        row[3], row[4], row[5] = all_power, all_near, all_far
        row[6], row[7] = 1 + powers[earlier, index], 1 + powers[before, index]
        row[8] = 1 + powers[min(frame + 1, len(powers) - 1), index]
        row[9], row[10], row[11] = at, 2 + growth, 30 + max(frame - onset, -20)
        row[12], row[13] = 0.02 + clipped[frame] + clipped[before], 0.02 + clipped[earlier]
        # Whether it comes from where the sound was a moment ago, or from where an earlier sound is.
        row[14] = _change(picked[cell], spectra, earlier, earlier + 1, at)
        row[15] = _change(picked[cell], spectra, max(lead - EARLIER_HOPS, 0), lead, at)
    return picked, bins, exponents, features, scores


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _change(cell: Spectra, spectra: Spectra, start: int, stop: int, at: int) -> float:
    """From near 0, if the channels stand to one another as they did in those frames, to 1."""
    shared, then_power, power = 0.0, 1e-30, 1e-30
    for signal in range(len(cell)):
        power += cell[signal].real ** 2 + cell[signal].imag ** 2
    for frame in range(start, stop, 3):
        product = 0j
        for signal in range(len(cell)):
            then = np.complex128(spectra[signal, frame, at])
            product += cell[signal] * then.conjugate()
            then_power += then.real**2 + then.imag**2
        shared += product.real**2 + product.imag**2
    return 1.003 - shared / then_power / power
